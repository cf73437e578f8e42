//! The normal equations of sixteen features at once. In an orthonormal basis these are well
//! conditioned unless the weights make them otherwise, and that is checked.

use super::tolerances::UNOBSERVED;
use crate::data::lanes::{LANES, Lanes, Simd};
use crate::data::tiles::Upcoming;
use crate::linear::design::model::Model;
use crate::linear::tiles::products::{STRETCH, Vectors, lane_dot};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

pub struct TileNormal<S> {
    simd: S,
    rank: usize,
    /// The inverse of the Cholesky factor: row j, of j + 1 entries, starts at j(j + 1)/2.
    inverse: Vec<Lanes<S>>,
    /// For each row, 1; or 0 where it is instead a unit direction that the lane does not observe.
    is_observed: Vec<Lanes<S>>,
    /// An estimate of the condition number; NaN where the rank is in doubt.
    pub condition: Lanes<S>,
    pub ranks: Lanes<S>,
    weighted: Vec<Lanes<S>>,
    row: Vec<Lanes<S>>,
}

impl<S: Simd> TileNormal<S> {
    pub fn new(simd: S, model: &Model) -> Self {
        let (inverse, is_observed, weighted, row) = Default::default();
        let (condition, ranks) = (Lanes::splat(simd, f64::NAN), Lanes::zero(simd));
        Self { simd, rank: model.rank(), inverse, is_observed, condition, ranks, weighted, row }
    }

    /// About the cycles that `prepare` takes for each lane.
    pub fn cost(model: &Model) -> usize {
        let rank = model.rank();
        (model.samples() * rank * (rank + 6) * 5 / 8 + rank.pow(3)) / LANES
    }

    #[inline(always)]
    pub fn prepare(&mut self, model: &Model, weights: &[Lanes<S>], stop: &Stop) -> Result<()> {
        let (simd, zero) = (self.simd, Lanes::zero(self.simd));
        let vectors = Vectors { absorbed: None, dense: model.vectors, samples: weights.len() };
        self.inverse.clear();
        self.inverse.resize(self.rank * (self.rank + 1) / 2, zero);
        self.is_observed.resize(self.rank, zero);
        self.row.resize(self.rank, zero);
        self.weighted.resize(weights.len().min(STRETCH), zero);
        let [mut heaviest, mut largest, mut inverse_trace] = [zero; 3];
        for (first, weights) in (0..).step_by(STRETCH).zip(weights.chunks(STRETCH)) {
            for &weight in weights {
                heaviest = weight.where_above(weight, heaviest, heaviest);
            }
            for (j, vector) in model.basis().enumerate() {
                stop.poll_at(j)?;
                for ((into, &w), &x) in self.weighted.iter_mut().zip(weights).zip(&vector[first..])
                {
                    *into = w * x;
                }
                let gram = &mut self.inverse[j * (j + 1) / 2..][..=j];
                vectors.project(
                    simd,
                    (first, &self.weighted[..weights.len()]),
                    gram,
                    Upcoming::NONE,
                );
            }
        }

        self.ranks = zero;
        for j in 0..self.rank {
            stop.poll_at(j)?;
            // Gram–Schmidt of the j-th unit vector, in the inner product that the weights give.
            let (earlier, rest) = self.inverse.split_at_mut(j * (j + 1) / 2);
            let (new, gram) = (&mut rest[..=j], &mut self.row[..=j]);
            for (gram, new) in gram.iter_mut().zip(&mut *new) {
                *gram = std::mem::replace(new, zero);
            }
            new[j] = Lanes::one(simd);
            largest = largest.where_above(largest, gram[j], gram[j]);
            let mut pivot = gram[j];
            for k in 0..j {
                let row = &earlier[k * (k + 1) / 2..][..=k];
                let along = lane_dot(simd, row, gram) * self.is_observed[k];
                pivot -= along * along;
                for (new, &entry) in new.iter_mut().zip(row) {
                    *new -= along * entry;
                }
            }
            let length = lane_dot(simd, new, new);
            let is_observed = Lanes::one(simd).where_above(pivot, heaviest * length * 1e-12, zero);
            if is_observed.0.contains(&0.0) {
                // A pivot is a square, so it cannot tell small from zero. The samples can.
                self.weighted.clear();
                self.weighted.resize(weights.len(), zero);
                vectors.subtract(simd, &mut self.weighted, new);
                let mut seen = zero;
                for (&x, &weight) in self.weighted.iter().zip(weights) {
                    seen += (x * x).where_positive(weight, zero);
                }
                let (doubt, limit) =
                    (Lanes::splat(simd, f64::NAN), length * (0.1 * UNOBSERVED).powi(2));
                inverse_trace +=
                    doubt.where_above(seen * (Lanes::one(simd) - is_observed), limit, zero);
            }
            self.is_observed[j] = is_observed;
            self.ranks += is_observed;
            inverse_trace += (length / pivot).where_positive(is_observed, zero);
            let unit = Lanes::one(simd) / pivot.where_positive(is_observed, length).sqrt();
            for entry in new {
                *entry = *entry * unit;
            }
        }
        self.condition = largest * inverse_trace;
        Ok(())
    }

    /// The first k + 1 effects of the k-th vector that is orthonormal under the weights.
    #[inline(always)]
    pub fn row(&self, k: usize) -> &[Lanes<S>] {
        &self.inverse[k * (k + 1) / 2..][..=k]
    }

    /// Writes the effects for the `products` XᵀWy, and gives the fitted sum of squares.
    #[inline(always)]
    pub fn solve(&self, products: &[Lanes<S>], effects: &mut [Lanes<S>]) -> Lanes<S> {
        let mut fitted = Lanes::zero(self.simd);
        effects.fill(fitted);
        for k in 0..self.rank {
            let row = self.row(k);
            let along = lane_dot(self.simd, row, products) * self.is_observed[k];
            fitted += along * along;
            for (effect, &entry) in effects.iter_mut().zip(row) {
                *effect += along * entry;
            }
        }
        fitted
    }

    /// Writes the record that `Factor::Rows` reads.
    #[inline(always)]
    pub fn write(&self, lane: usize, record: &mut [f64]) {
        record.fill(0.0);
        let mut next = [self.ranks.0[lane] as usize, 0];
        for j in 0..self.rank {
            let row = &self.inverse[j * (j + 1) / 2..][..=j];
            let place = &mut next[usize::from(self.is_observed[j].0[lane] > 0.0)];
            *place += 1;
            for (slot, entry) in record[(*place - 1) * self.rank..].iter_mut().zip(row) {
                *slot = entry.0[lane];
            }
        }
        record[self.rank * self.rank] = next[1] as f64;
    }
}
