//! One feature's weighted residuals and leverages, for independent samples.

use crate::linear::design::model::Model;
use crate::linear::solvers::factor::Factor;
use crate::linear::solvers::gram_schmidt::GramSchmidt;
use crate::linear::solvers::normal::Normal;
use crate::numerics::dense::{add_scaled, dot, sum};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// Features with the same weights share all but the last step.
pub struct Residuals<'m> {
    model: &'m Model<'m>,
    weights: Vec<f64>,
    normal: Normal<'m>,
    gram_schmidt: GramSchmidt,
    is_normal: bool,
    /// 1 − h for the leverage h, and 0 where a value is missing.
    pub unexplained: Vec<f64>,
    pub df: f64,
    effects: Vec<f64>,
    negated: Vec<f64>,
}

impl<'m> Residuals<'m> {
    pub fn new(model: &'m Model<'m>) -> Self {
        Self {
            model,
            weights: Vec::new(),
            normal: Normal::new(model),
            gram_schmidt: GramSchmidt::default(),
            is_normal: false,
            unexplained: vec![0.0; model.samples()],
            df: 0.0,
            effects: vec![0.0; model.rank()],
            negated: vec![0.0; model.samples()],
        }
    }

    /// Prepares for features with these weights, and tells whether they are new.
    pub fn prepare(&mut self, weights: &[f64], stop: &Stop) -> Result<bool> {
        if weights == self.weights {
            return Ok(false);
        }
        weights.clone_into(&mut self.weights);
        self.is_normal = Normal::suits(self.model) && self.normal.try_weights(weights, stop)?;
        let leverages = &mut self.unexplained;
        if self.is_normal {
            self.normal.fitted_variances(leverages);
            leverages.iter_mut().zip(weights).for_each(|(h, w)| *h *= w);
        } else {
            self.gram_schmidt.prepare(self.model, weights, stop)?;
            leverages.fill(0.0);
            for (vector, _) in self.gram_schmidt.span.iter() {
                leverages.iter_mut().zip(vector).for_each(|(h, q)| *h += q * q);
            }
        }
        leverages.iter_mut().zip(weights).for_each(|(h, &w)| *h = f64::from(w > 0.0) - *h);
        self.df = sum(&self.unexplained).round();
        Ok(true)
    }

    /// Turns `values` into weighted residuals, and gives the fitted sum of squares.
    pub fn take(&mut self, values: &mut [f64]) -> f64 {
        if !self.is_normal {
            return self.gram_schmidt.solve(values, &mut self.effects).0;
        }
        let each = self.negated.iter_mut().zip(&*values).zip(&self.weights);
        each.for_each(|((into, y), w)| *into = -w * y);
        self.model.project(&self.negated, &mut self.effects);
        let fitted = self.normal.solve(&mut self.effects);
        self.model.add_fitted(&self.effects, values);
        values.iter_mut().zip(&self.weights).for_each(|(e, w)| *e *= w.sqrt());
        fitted
    }

    pub fn factor(&self) -> Factor<'_> {
        match self.is_normal {
            true => Factor::Normal(&self.normal),
            false => Factor::Rows(&self.gram_schmidt.factor),
        }
    }

    /// Writes the vector whose product with the weighted values estimates a `contrast`.
    pub fn estimator(&mut self, contrast: &[f64], vector: &mut [f64]) {
        vector.fill(0.0);
        if self.is_normal {
            self.effects.copy_from_slice(contrast);
            self.normal.solve(&mut self.effects);
            self.model.add_fitted(&self.effects, vector);
            vector.iter_mut().zip(&self.weights).for_each(|(a, w)| *a *= w.sqrt());
        } else {
            for (own, effects) in self.gram_schmidt.span.iter() {
                add_scaled(vector, dot(effects, contrast), own);
            }
        }
    }
}
