//! The sandwich where each sample is a unit.

use std::ops::Range;

use super::units::{Sandwich, Unit, Weights};
use crate::data::lanes::{Lanes, Simd};
use crate::data::tiles::Tiles;
use crate::linear::design::model::Model;
use crate::linear::least_squares::one_tile::Shared;
use crate::linear::solvers::factor::Whitener;
use crate::linear::tiles::products::{Vectors, stretches};
use crate::linear::variances::feature::Feature;
use crate::linear::variances::residuals::Residuals;
use crate::numerics::dense::{Orthonormal, sum};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// For one feature at a time, whatever its weights and missing values.
pub struct BySample<'m> {
    residuals: Residuals<'m>,
    whitener: Whitener,
    weights: Weights,
    contrasts: Vec<f64>,
    estimator: Vec<f64>,
    sizes: Vec<f64>,
}

impl<'m> BySample<'m> {
    pub fn new(model: &'m Model<'m>) -> Self {
        Self {
            residuals: Residuals::new(model),
            whitener: Whitener::default(),
            weights: Weights::default(),
            contrasts: Vec::new(),
            estimator: vec![0.0; model.samples()],
            sizes: vec![0.0; model.samples()],
        }
    }

    #[inline(always)]
    fn prepare(&mut self, weights: &[f64], hypothesis: &Orthonormal, stop: &Stop) -> Result<()> {
        if !self.residuals.prepare(weights, stop)? {
            return Ok(());
        }
        let factor = self.residuals.factor();
        let rank = self.whitener.independent(factor, hypothesis, &mut self.contrasts, stop)?;
        self.sizes.fill(0.0);
        for contrast in self.contrasts.chunks(rank) {
            self.residuals.estimator(contrast, &mut self.estimator);
            self.sizes.iter_mut().zip(&self.estimator).for_each(|(size, a)| *size += a * a);
        }
        let each = self.sizes.iter().zip(&self.residuals.unexplained);
        let unit = |(&size, &unexplained)| Unit { size, concentration: 1.0, unexplained };
        self.weights.set(each.map(unit));
        Ok(())
    }

    /// The sandwich, and the sums of squares of the fitted values and of the residuals.
    #[inline(always)]
    pub fn of(
        &mut self,
        feature: &mut Feature,
        hypothesis: &Orthonormal,
        stop: &Stop,
    ) -> Result<(Sandwich, [f64; 2])> {
        self.prepare(&feature.weights, hypothesis, stop)?;
        let fitted = self.residuals.take(&mut feature.values);
        feature.values.iter_mut().for_each(|e| *e *= *e);
        Ok((self.weights.sandwich(&feature.values), [fitted, sum(&feature.values)]))
    }
}

/// For sixteen features at a time that are complete, and have no weights of their own.
pub struct Complete {
    solution: Shared,
    pub weights: Weights,
    /// For each sample, what multiplies its squared residual in the three sums.
    factors: Vec<[f64; 3]>,
}

impl Complete {
    pub fn new(model: &Model, hypothesis: &Orthonormal, stop: &Stop) -> Result<Self> {
        let mut by_sample = BySample::new(model);
        by_sample.prepare(model.sample_weights, hypothesis, stop)?;
        let weights = by_sample.weights;
        let each = model.sample_weights.iter().zip(&weights.in_variance).zip(&weights.in_used);
        let factors = each.map(|((&w, variance), used)| [w * variance, w * used, w]).collect();
        Ok(Self { solution: Shared::new(model, stop)?, weights, factors })
    }

    /// The variance, the used sum of squares and the whole one; NaN in a lane with missing values.
    #[inline(always)]
    pub fn sums<S: Simd>(
        &self,
        simd: S,
        model: &Model,
        (tiles, features): (&mut Tiles<S>, Range<usize>),
        scratch: &mut Vec<Lanes<S>>,
    ) -> [Lanes<S>; 3] {
        let zero = Lanes::zero(simd);
        scratch.resize(model.samples() + model.rank(), zero);
        let (residuals, effects) = scratch.split_at_mut(model.samples());
        let offset = self.solution.offset(simd, model, tiles, &features);
        effects.fill(zero);
        for samples in stretches(model.samples()) {
            let (first, upcoming) =
                (samples.start, tiles.upcoming(features.start, samples.clone()));
            let stretch = &mut residuals[samples.clone()];
            let y = tiles.stretch(features.clone(), samples);
            for (sample, (value, &y)) in stretch.iter_mut().zip(y).enumerate() {
                upcoming.prefetch(sample, 0);
                *value = y - offset;
            }
            self.solution.solver(model).project(simd, (first, stretch), effects, upcoming);
        }
        Vectors::of(model).subtract(simd, residuals, effects);
        let [mut variance, mut used, mut whole] = [zero; 3];
        for (&residual, factors) in residuals.iter().zip(&self.factors) {
            let square = residual * residual;
            variance = variance.add_scaled(square, factors[0]);
            used = used.add_scaled(square, factors[1]);
            whole = whole.add_scaled(square, factors[2]);
        }
        [variance, used, whole]
    }
}
