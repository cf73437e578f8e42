//! The sandwich where each sample is a unit.

use std::ops::Range;

use super::units::{Sandwich, Unit, Weights};
use crate::data::lanes::{Lanes, Simd};
use crate::data::tiles::Tiles;
use crate::linear::design::model::Model;
use crate::linear::solvers::factor::Whitener;
use crate::linear::tiles::products::Vectors;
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
    pub weights: Weights,
    /// For each sample, what multiplies its squared residual in the three sums.
    factors: Vec<[f64; 3]>,
    /// The dense vectors of the basis, for one sample after another.
    rows: Vec<f64>,
}

impl Complete {
    pub fn new(model: &Model, hypothesis: &Orthonormal, stop: &Stop) -> Result<Self> {
        let mut by_sample = BySample::new(model);
        by_sample.prepare(model.sample_weights, hypothesis, stop)?;
        let weights = by_sample.weights;
        let each = model.sample_weights.iter().zip(&weights.in_variance).zip(&weights.in_used);
        let factors = each.map(|((&w, variance), used)| [w * variance, w * used, w]).collect();
        Ok(Self { weights, factors, rows: model.by_sample(model.absorbed.levels())? })
    }

    /// The variance, the used sum of squares and the whole one; NaN in a lane with missing values.
    #[inline(always)]
    pub fn sums<S: Simd>(
        &self,
        simd: S,
        model: &Model,
        (y, effects): (&mut Tiles<S>, &mut Tiles<S>),
        features: Range<usize>,
    ) -> [Lanes<S>; 3] {
        let upcoming = y.upcoming(features.start, 0..model.samples());
        let (residuals, effects) = (y.load(features.clone()), effects.load(features));
        let (levels, dense) = effects[..model.rank()].split_at(model.absorbed.levels());
        Vectors::of(model).subtract(simd, residuals, levels);
        // One loop does the rest, so that its arithmetic hides the wait for the next tile.
        let [mut variance, mut used, mut whole] = [Lanes::zero(simd); 3];
        for (sample, (&y, factors)) in residuals.iter().zip(&self.factors).enumerate() {
            upcoming.prefetch(sample, 0);
            upcoming.prefetch(sample, 1);
            let mut negated = effects[model.rank()] - y;
            for (&effect, &x) in dense.iter().zip(&self.rows[sample * dense.len()..]) {
                negated = negated.add_scaled(effect, x);
            }
            let square = negated * negated;
            variance = variance.add_scaled(square, factors[0]);
            used = used.add_scaled(square, factors[1]);
            whole = whole.add_scaled(square, factors[2]);
        }
        [variance, used, whole]
    }
}
