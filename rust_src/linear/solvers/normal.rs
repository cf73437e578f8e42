//! The normal equations of one feature in a large design.
//!
//! An absorbed factor is taken out by centring the dense columns within its levels. A feature that
//! only lacks some samples starts from the sums of all of them, and takes those out again.

use super::tolerances::{ILL_CONDITIONED, UNOBSERVED};
use crate::data::lanes::{prefetch, widest};
use crate::linear::design::model::Model;
use crate::linear::design::study_sums::{StudySums, Totals, level_means, poll};
use crate::numerics::dense::{Gram, add_scaled, dot, norm, scale};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// What sets a feature apart from the whole study.
#[derive(Clone, Copy)]
pub enum Own<'a> {
    /// The samples that it lacks. It has the sample weights elsewhere.
    Gaps(&'a [u32]),
    /// 0 where a value is missing.
    Weights(&'a [f64]),
}

pub struct Normal<'a> {
    model: &'a Model<'a>,
    /// Of the dense columns less their means.
    gram: Gram,
    /// For each level, how far its means have moved from those of the whole study.
    shifts: Vec<f64>,
    /// For each dense column, its mean in each level over the height of that level's indicator.
    slopes: Vec<f64>,
    totals: Totals,
    /// For each effect: 1 if it is observed given those before it, and otherwise 0.
    is_observed: Vec<f64>,
    /// The standard error of each level's mean as an effect. For the dense columns it is 1, or one
    /// over the length of an unobserved direction.
    units: Vec<f64>,
    rank: usize,
    /// An estimate of the condition number; NaN where the rank is in doubt.
    pub(crate) condition: f64,
    row: Vec<f64>,
}

impl<'a> Normal<'a> {
    pub(crate) fn new(model: &'a Model<'a>) -> Self {
        let (gram, shifts, slopes, totals, is_observed, units, row) = Default::default();
        let (rank, condition) = (0, f64::NAN);
        Self { model, gram, shifts, slopes, totals, is_observed, units, rank, condition, row }
    }

    /// About the cycles that `prepare` takes, if it must add or take away so many samples.
    pub(crate) fn cost(model: &Model, changes: usize) -> usize {
        let (levels, width) = (model.absorbed.levels(), model.dense_rank());
        let fixed = 500 + model.samples() / 4 + (12 + 2 * width) * levels + 120 * width;
        fixed + width.pow(3) / 64 + changes * Gram::row_cost(width)
    }

    /// Whether it beats Gram–Schmidt, which has less to set up.
    pub(crate) fn suits(model: &Model) -> bool {
        model.samples() * model.rank().pow(2) > 1 << 14
    }

    pub(crate) fn rank(&self) -> usize {
        self.rank
    }

    /// Prepares for these weights, and tells whether the result is accurate.
    pub(crate) fn try_weights(&mut self, weights: &[f64], stop: &Stop) -> Result<bool> {
        let (study, common) = (self.model.study_sums(stop)?, self.model.sample_weights);
        let differing = (0..weights.len()).filter(|&sample| weights[sample] != common[sample]);
        let gaps: Option<Vec<u32>> =
            differing.map(|j| (weights[j] == 0.0).then_some(j as u32)).collect();
        let gaps = gaps.filter(|gaps| study.can_lose(gaps.len(), self.model.samples()));
        self.prepare(gaps.as_deref().map_or(Own::Weights(weights), Own::Gaps), study, stop)?;
        self.confirm_unobserved(weights, study, stop)?;
        Ok(self.is_accurate())
    }

    pub(crate) fn is_accurate(&self) -> bool {
        self.condition < ILL_CONDITIONED
    }

    /// If it then `leaves_out_columns`, that must be confirmed.
    pub(crate) fn prepare(&mut self, own: Own, study: &StudySums, stop: &Stop) -> Result<()> {
        widest(
            #[inline(always)]
            // A known width lets the compiler unroll the loops over the few columns beside pairs.
            || match self.model.dense_rank() {
                1 => self.prepare_for(1, own, study, stop),
                2 => self.prepare_for(2, own, study, stop),
                width => self.prepare_for(width, own, study, stop),
            },
        )
    }

    #[inline(always)]
    fn prepare_for(
        &mut self,
        width: usize,
        own: Own,
        study: &StudySums,
        stop: &Stop,
    ) -> Result<()> {
        // The size of the sums, to which their rounding is relative.
        let size = match own {
            Own::Gaps(gaps) => self.take_away(width, gaps, study, stop)?,
            Own::Weights(weights) => self.add_observed(width, weights, study, stop)?,
        };
        self.gram.factorise(1e-7 * size);
        self.condition = size * self.gram.inverse_norm(&mut self.row).max(0.0);

        let (heights, Totals { weights, counts }) = (&self.model.absorbed.heights, &self.totals);
        self.is_observed.resize(heights.len() + width, 0.0);
        self.units.resize(heights.len() + width, 0.0);
        self.slopes.resize(heights.len() * width, 0.0);
        let levels = heights.iter().zip(weights).zip(counts);
        let results = self.is_observed.iter_mut().zip(&mut self.units);
        for ((is_observed, unit), ((height, weight), &count)) in results.zip(levels) {
            *is_observed = if count > 0.0 { 1.0 } else { 0.0 };
            *unit = 1.0 / if count > 0.0 { height * weight.sqrt() } else { 1.0 };
        }
        for (k, &is_kept) in (heights.len()..).zip(&self.gram.is_kept) {
            (self.is_observed[k], self.units[k]) = (f64::from(is_kept), 1.0);
        }
        self.rank = dot(&self.is_observed, &self.is_observed) as usize;
        for (k, slopes) in self.slopes.chunks_mut(heights.len().max(1)).enumerate() {
            let means = self.shifts.chunks_exact(width).zip(study.means.chunks_exact(width));
            for ((slope, (shift, mean)), height) in slopes.iter_mut().zip(means).zip(heights) {
                *slope = (shift[k] + mean[k]) / height;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take_away(
        &mut self,
        width: usize,
        gaps: &[u32],
        study: &StudySums,
        stop: &Stop,
    ) -> Result<f64> {
        let (model, Totals { weights, counts }) = (self.model, &mut self.totals);
        self.gram.reset_to(&study.gram);
        weights.clone_from(&study.totals.weights);
        counts.clone_from(&study.totals.counts);
        self.shifts.clear();
        self.shifts.resize(study.means.len(), 0.0);
        for (step, &sample) in gaps.iter().enumerate() {
            if let Some(&soon) = gaps.get(step + 8) {
                let row = &study.rows[soon as usize * width..][..width];
                row.iter().step_by(8).chain(row.last()).for_each(|x| prefetch(x));
            }
            let sample = sample as usize;
            let (row, weight) =
                (&study.rows[sample * width..][..width], model.sample_weights[sample]);
            self.gram.push(row, weight.sqrt());
            if let Some(level) = model.absorbed.level(sample) {
                (weights[level], counts[level]) = (weights[level] - weight, counts[level] - 1.0);
                add_scaled(&mut self.shifts[level * width..][..width], weight, row);
            }
            poll(stop, step)?;
        }
        // The rows of a level add up to 0, so what is left adds up to minus what was taken.
        self.row.clear();
        self.row.resize(weights.len(), 0.0);
        for level in gaps.iter().filter_map(|&sample| model.absorbed.level(sample as usize)) {
            if std::mem::replace(&mut self.row[level], 1.0) == 0.0 {
                let inverse = if counts[level] > 0.0 { weights[level].recip() } else { 0.0 };
                let taken = &mut self.shifts[level * width..][..width];
                self.gram.push(taken, inverse.sqrt());
                scale(taken, -inverse);
            }
        }
        Ok(study.heaviest)
    }

    #[inline(always)]
    fn add_observed(
        &mut self,
        width: usize,
        weights: &[f64],
        study: &StudySums,
        stop: &Stop,
    ) -> Result<f64> {
        let model = self.model;
        level_means(
            &model.absorbed,
            (&study.rows, width),
            weights,
            &mut self.shifts,
            &mut self.totals,
        );
        self.gram.reset(width);
        self.row.resize(width, 0.0);
        let (mut heaviest, mut total) = (0.0, 0.0);
        for (sample, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            let mut row = &study.rows[sample * width..][..width];
            if let Some(level) = model.absorbed.level(sample) {
                let (centred, mean) =
                    (&mut self.row[..width], &self.shifts[level * width..][..width]);
                (0..width).for_each(|k| centred[k] = row[k] - mean[k]);
                row = centred;
            }
            self.gram.push(row, weight.sqrt());
            (heaviest, total) = (if weight > heaviest { weight } else { heaviest }, total + weight);
            poll(stop, sample)?;
        }
        // A few samples of a large study hold only their share of each unit vector.
        Ok(f64::min(heaviest, total * model.rank() as f64 / weights.len() as f64))
    }

    pub(crate) fn leaves_out_columns(&self) -> bool {
        self.gram.is_kept.contains(&false)
    }

    /// A pivot is a square, so it cannot tell small from zero. The samples can.
    pub(crate) fn confirm_unobserved(
        &mut self,
        weights: &[f64],
        study: &StudySums,
        stop: &Stop,
    ) -> Result<()> {
        let (absorbed, width) = (&self.model.absorbed, self.model.dense_rank());
        for column in (0..width).filter(|&column| !self.gram.is_kept[column]) {
            let direction = &mut self.row;
            direction.clear();
            direction.extend((0..width).map(|k| f64::from(k == column)));
            self.gram.backward(direction);
            let shifts: Vec<f64> =
                self.shifts.chunks(width).map(|own| dot(own, direction)).collect();
            let (mut seen, length) = (0.0, norm(direction));
            for sample in (0..weights.len()).filter(|&sample| weights[sample] > 0.0) {
                let shift = absorbed.level(sample).map_or(0.0, |level| shifts[level]);
                seen += (dot(direction, &study.rows[sample * width..]) - shift).powi(2);
            }
            self.units[absorbed.levels() + column] = length.recip();
            if seen.sqrt() > 0.1 * UNOBSERVED * length {
                self.condition = f64::NAN;
                break;
            }
            stop.poll_at(column)?;
        }
        Ok(())
    }

    /// Replaces a by Ba, with the entries in the order of the effects.
    #[inline(always)]
    fn forward(&self, contrast: &mut [f64]) {
        let (levels, dense) = contrast.split_at_mut(self.model.absorbed.levels());
        if levels.iter().any(|&weight| weight != 0.0) {
            for (weight, slopes) in dense.iter_mut().zip(self.slopes.chunks(levels.len())) {
                *weight -= dot(levels, slopes);
            }
        }
        self.gram.forward(dense);
        contrast.iter_mut().zip(&self.units).for_each(|(x, unit)| *x *= unit);
    }

    /// Appends Ba, as `Factor` describes it.
    pub(crate) fn whiten(&self, contrast: &[f64], into: &mut Vec<f64>) {
        let (start, size) = (into.len(), contrast.len());
        into.extend(contrast);
        self.forward(&mut into[start..]);
        if self.rank < size {
            into.resize(start + 2 * size, 0.0);
            let (mut next, both) = ([self.rank, 0], &mut into[start..]);
            for (k, &is_observed) in self.is_observed.iter().enumerate() {
                let place = &mut next[usize::from(is_observed > 0.0)];
                (both[size + *place], *place) = (both[k], *place + 1);
            }
            into.drain(start..start + size);
        }
    }

    /// Replaces the products XᵀWy by the effects, and gives the fitted sum of squares.
    pub(crate) fn solve(&self, products: &mut [f64]) -> f64 {
        self.forward(products);
        products.iter_mut().zip(&self.is_observed).for_each(|(z, is_observed)| *z *= is_observed);
        let fitted = dot(products, products);
        self.backward(products);
        fitted
    }

    /// Replaces z by Bᵀz, where z is 0 for what is unobserved.
    pub(crate) fn backward(&self, z: &mut [f64]) {
        let (levels, dense) = z.split_at_mut(self.model.absorbed.levels());
        self.gram.backward(dense);
        levels.iter_mut().zip(&self.units).for_each(|(effect, unit)| *effect *= unit);
        for (effect, slopes) in dense.iter().zip(self.slopes.chunks(levels.len().max(1))) {
            add_scaled(levels, -effect, slopes);
        }
    }

    /// Writes the unscaled variance of each sample's fitted value.
    pub(crate) fn fitted_variances(&self, variances: &mut [f64]) {
        let (model, absorbed) = (self.model, &self.model.absorbed);
        variances.fill(0.0);
        for (sample, level) in absorbed.members() {
            variances[sample] = (self.units[level] * absorbed.heights[level]).powi(2);
        }
        let (mut effects, mut fitted) = (vec![0.0; model.rank()], vec![0.0; variances.len()]);
        for column in (absorbed.levels()..model.rank()).filter(|&k| self.is_observed[k] > 0.0) {
            effects.fill(0.0);
            effects[column] = 1.0;
            self.backward(&mut effects);
            fitted.fill(0.0);
            model.add_fitted(&effects, &mut fitted);
            variances.iter_mut().zip(&fitted).for_each(|(variance, x)| *variance += x * x);
        }
    }
}
