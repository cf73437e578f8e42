//! Generalised least squares for one feature at a time, by Gram–Schmidt (QR) on the whitened
//! design. It is slower than the normal equations, and serves where those are ill conditioned,
//! where a feature has both blocks and weights of its own, or where its own basis is needed.

use super::normal::Normal;
use super::tolerances::UNOBSERVED;
use crate::linear::design::model::Model;
use crate::linear::design::whitening::Whitening;
use crate::numerics::dense::{Orthonormal, add_scaled, dot};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

#[derive(Default, Clone)]
pub struct GramSchmidt {
    pub whitening: Whitening,
    /// The whitened design made orthonormal. Each vector carries the effects that give it.
    pub span: Orthonormal,
    /// The record that `Factor` reads.
    pub factor: Vec<f64>,
    directions: Orthonormal,
    vectors: Vec<f64>,
    sums: Vec<f64>,
}

impl GramSchmidt {
    /// Prepares for features with these weights, which are 0 where a value is missing.
    pub fn prepare(&mut self, model: &Model, weights: &[f64], stop: &Stop) -> Result<()> {
        let (samples, rank) = (model.samples(), model.rank());
        self.whitening.set(weights, model.blocks);
        self.span.reset(samples, samples + rank);
        self.directions.reset(rank, rank);

        let mut normal = Normal::suits(model).then(|| Normal::new(model));
        let is_whole = match &mut normal {
            Some(normal) => normal.try_weights(weights, stop)? && normal.rank() == rank,
            None => false,
        };
        let normal = normal.filter(|_| is_whole);
        self.vectors.clear();
        match &normal {
            Some(normal) => self.start_from(normal, model),
            None => self.find_observed(model, weights, stop)?,
        }

        let is_orthonormal = model.blocks.is_none() && normal.is_some_and(|x| x.condition < 100.0);
        self.span.reset(samples, samples + rank);
        for vector in self.vectors.chunks_exact_mut(samples + rank) {
            self.whitening.apply(&mut vector[..samples], &mut self.sums, 0.0);
            if is_orthonormal {
                self.span.push(vector.iter().copied());
            } else {
                self.span.extend(vector, 0.0);
            }
            stop.poll_at(self.span.rank())?;
        }

        self.factor.clear();
        self.span.iter().for_each(|(_, effects)| self.factor.extend(effects));
        self.directions.iter().for_each(|(direction, _)| self.factor.extend(direction));
        self.factor.resize(rank * rank, f64::NAN);
        self.factor.push(self.span.rank() as f64);
        Ok(())
    }

    /// The normal equations give a basis that is nearly orthonormal under the weights (Cholesky QR).
    fn start_from(&mut self, normal: &Normal, model: &Model) {
        let (samples, rank) = (model.samples(), model.rank());
        self.vectors.resize(rank * (samples + rank), 0.0);
        for (k, vector) in self.vectors.chunks_exact_mut(samples + rank).enumerate() {
            let (values, effects) = vector.split_at_mut(samples);
            effects[k] = 1.0;
            normal.backward(effects);
            model.add_fitted(effects, values);
        }
    }

    /// Which directions are observed depends on the samples, and not on their weights.
    fn find_observed(&mut self, model: &Model, weights: &[f64], stop: &Stop) -> Result<()> {
        let (samples, rank) = (model.samples(), model.rank());
        for (effect, vector) in model.basis().enumerate() {
            let observed = vector.iter().zip(weights).map(|(&x, &w)| if w > 0.0 { x } else { 0.0 });
            self.vectors.extend(observed);
            self.vectors.extend((0..rank).map(|other| f64::from(other == effect)));
        }
        self.span.extend_by_longest(&mut self.vectors, UNOBSERVED, stop)?;
        for vanished in self.vectors.chunks_exact_mut(samples + rank) {
            self.directions.extend(&mut vanished[samples..], 0.0);
        }
        self.vectors.clear();
        self.span.iter().for_each(|(x, effects)| self.vectors.extend(x.iter().chain(effects)));
        Ok(())
    }

    /// Writes the effects of `values`, which are 0 where missing, and turns `values` into whitened
    /// residuals. Returns the sums of squares of the fitted values and of the residuals.
    pub fn solve(&mut self, values: &mut [f64], effects: &mut [f64]) -> (f64, f64) {
        self.whitening.apply(values, &mut self.sums, 0.0);
        effects.fill(0.0);
        let mut fitted = 0.0;
        for (vector, carried) in self.span.iter() {
            let along = dot(vector, values);
            add_scaled(values, -along, vector);
            add_scaled(effects, along, carried);
            fitted += along * along;
        }
        (fitted, dot(values, values))
    }
}
