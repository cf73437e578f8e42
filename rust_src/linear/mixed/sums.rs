//! All that a mixed model needs of one feature: means by block, and products within blocks.

use super::layout::Layout;
use super::study::Study;
use crate::linear::design::model::Model;
use crate::linear::solvers::gram_schmidt::GramSchmidt;
use crate::linear::variances::feature::Feature;
use crate::numerics::dense::{add_scaled, dot};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// The dense columns are the feature's own orthonormal basis of the design, and then its residuals
/// from that. So neither an offset nor a covariate's units can cost digits.
#[derive(Default)]
pub(super) struct Sums {
    pub feature: Feature,
    pub gram_schmidt: GramSchmidt,
    /// Of weighted least squares.
    pub effects: Vec<f64>,
    pub squares: f64,
    pub observed: usize,
    pub block_weights: Vec<f64>,
    /// For each dense column, its weighted mean in each block.
    pub means: Vec<f64>,
    /// For each block in turn, the share of its weight in each level that it touches.
    pub shares: Vec<f64>,
    /// The weighted products of all the columns, less their block means.
    pub within: Vec<f64>,
    pub level_weights: Vec<f64>,
    /// For each factor, the mean weight of the levels that were observed.
    pub typical_weights: Vec<f64>,
    /// What `gram_schmidt` and the weights above were made for.
    prepared_for: Vec<f64>,
    roots: Vec<f64>,
    centred: Vec<f64>,
}

impl Sums {
    /// Takes the sums of `self.feature`. Features with the same weights share the design's part.
    pub fn take(&mut self, study: &Study, stop: &Stop) -> Result<()> {
        let Study { model, layout, .. } = *study;
        if self.feature.weights != self.prepared_for {
            self.prepared_for.clone_from(&self.feature.weights);
            self.gram_schmidt.prepare(model, &self.prepared_for, stop)?;
            self.take_weights(model, layout);
            for column in 0..model.rank() {
                stop.poll_at(column)?;
                let own = &mut self.centred[column * model.samples()..][..model.samples()];
                match self.gram_schmidt.span.iter().nth(column) {
                    Some((vector, _)) => own.copy_from_slice(vector),
                    None => own.fill(0.0),
                }
                self.take_dense(column, layout);
            }
        }
        self.effects.resize(model.rank(), 0.0);
        let residuals = &mut self.centred[model.rank() * model.samples()..];
        residuals.copy_from_slice(&self.feature.values);
        let (fitted, squares) = self.gram_schmidt.solve(residuals, &mut self.effects);
        self.squares = squares;
        if squares.is_finite() && squares <= self.feature.rounding(fitted) {
            residuals.fill(0.0);
            self.squares = 0.0;
        }
        self.take_dense(model.rank(), layout);
        Ok(())
    }

    pub fn rank(&self) -> usize {
        self.gram_schmidt.span.rank()
    }

    pub fn df(&self) -> f64 {
        (self.observed - self.rank()) as f64
    }

    fn take_weights(&mut self, model: &Model, layout: &Layout) {
        let weights = &self.prepared_for;
        self.observed = weights.iter().filter(|&&weight| weight > 0.0).count();
        self.roots.clear();
        self.roots.extend(weights.iter().map(|weight| weight.sqrt()));
        self.centred.resize((model.rank() + 1) * model.samples(), 0.0);
        self.means.resize((model.rank() + 1) * layout.members.len(), 0.0);
        self.block_weights.clear();
        self.shares.clear();
        reset(&mut self.within, layout.entries());
        reset(&mut self.level_weights, layout.levels());

        for (members, touched) in layout.members.iter().zip(&layout.touched) {
            let total: f64 = members.iter().map(|&sample| weights[sample]).sum();
            self.block_weights.push(total);
            let first = self.shares.len();
            self.shares.resize(first + touched.len(), 0.0);
            let shares = &mut self.shares[first..];
            for &sample in members.iter().filter(|&&sample| weights[sample] > 0.0) {
                for (k, row) in layout.columns_of(sample).enumerate() {
                    shares[touched.partition_point(|&own| own < row)] += weights[sample] / total;
                    self.level_weights[row] += weights[sample];
                    for column in layout.columns_of(sample).take(k + 1) {
                        self.within[layout.at(row, column)] += weights[sample];
                    }
                }
            }
            for (k, &row) in touched.iter().enumerate() {
                for (&column, share) in touched[..=k].iter().zip(&*shares) {
                    self.within[layout.at(row, column)] -= total * shares[k] * share;
                }
            }
        }

        let mut counts = vec![0usize; layout.factors()];
        counts[0] = self.block_weights.iter().filter(|&&weight| weight > 0.0).count();
        for (&owner, &weight) in layout.owners.iter().zip(&self.level_weights) {
            counts[owner] += usize::from(weight > 0.0);
        }
        let total: f64 = self.block_weights.iter().sum();
        let typical = |&count: &usize| if count > 0 { total / count as f64 } else { 1.0 };
        self.typical_weights = counts.iter().map(typical).collect();
    }

    /// Centres a whitened dense column, and takes its products with the columns up to it.
    fn take_dense(&mut self, dense: usize, layout: &Layout) {
        let (samples, blocks) = (self.roots.len(), layout.members.len());
        let (earlier, own) = self.centred.split_at_mut(dense * samples);
        let (own, means) = (&mut own[..samples], &mut self.means[dense * blocks..][..blocks]);
        for ((mean, members), &weight) in
            means.iter_mut().zip(&layout.members).zip(&self.block_weights)
        {
            let sum: f64 = members.iter().map(|&sample| self.roots[sample] * own[sample]).sum();
            *mean = if weight > 0.0 { sum / weight } else { 0.0 };
            members.iter().for_each(|&sample| own[sample] -= self.roots[sample] * *mean);
        }
        let row = layout.levels() + dense;
        for (k, other) in earlier.chunks(samples).chain([&*own]).enumerate() {
            self.within[layout.at(row, layout.levels() + k)] = dot(own, other);
        }
        if layout.levels() > 0 {
            (0..layout.levels()).for_each(|level| self.within[layout.at(row, level)] = 0.0);
            for (sample, (value, root)) in own.iter().zip(&self.roots).enumerate() {
                for level in layout.columns_of(sample) {
                    self.within[layout.at(row, level)] += root * value;
                }
            }
        }
    }

    /// The effects of weighted least squares, moved by these coefficients of the own basis.
    pub fn write_effects(&self, coefficients: &[f64], effects: &mut [f64]) {
        let (offset, effects) = effects.split_last_mut().expect("the offset has a place");
        *offset = self.feature.offset;
        effects.copy_from_slice(&self.effects);
        for ((_, carried), &coefficient) in self.gram_schmidt.span.iter().zip(coefficients) {
            add_scaled(effects, coefficient, carried);
        }
    }
}

fn reset(values: &mut Vec<f64>, len: usize) {
    values.clear();
    values.resize(len, 0.0);
}
