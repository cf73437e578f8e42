//! The arithmetic of sixteen fits at once.

use super::factor::{Factor, UNOBSERVED};
use super::gram_schmidt::GramSchmidt;
use super::model::Model;
use crate::data::lanes::{LANES, Lanes, Simd};
use crate::data::matrix::Upcoming;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// Calls `sweep::<S, K>(simd, vectors, factors, …)` for groups of K vectors that fit in the registers.
macro_rules! in_groups {
    ($sweep:ident, $simd:ident, $vectors:expr, $samples:expr, $groups:ident, $lanes:expr, $($rest:expr),*) => {
        let most = if S::F64_LANES >= 8 { 6 } else { 3 };
        for (vectors, lanes) in $vectors.chunks(most * $samples).zip($lanes.$groups(most)) {
            match lanes.len() {
                1 => $sweep::<S, 1>($simd, vectors, lanes, $($rest),*),
                2 => $sweep::<S, 2>($simd, vectors, lanes, $($rest),*),
                3 => $sweep::<S, 3>($simd, vectors, lanes, $($rest),*),
                4 => $sweep::<S, 4>($simd, vectors, lanes, $($rest),*),
                5 => $sweep::<S, 5>($simd, vectors, lanes, $($rest),*),
                _ => $sweep::<S, 6>($simd, vectors, lanes, $($rest),*),
            }
        }
    };
}

/// The products of the tile with the first `products.len()` of the consecutive `vectors`.
#[inline(always)]
pub(super) fn project<S: Simd>(
    simd: S,
    vectors: &[f64],
    tile: &[Lanes<S>],
    products: &mut [Lanes<S>],
    upcoming: Upcoming,
) {
    in_groups!(project_group, simd, vectors, tile.len(), chunks_mut, products, tile, upcoming);
}

/// Subtracts from the tile the consecutive `vectors` times `effects`.
#[inline(always)]
pub(super) fn subtract<S: Simd>(
    simd: S,
    vectors: &[f64],
    tile: &mut [Lanes<S>],
    effects: &[Lanes<S>],
    upcoming: Upcoming,
) {
    in_groups!(subtract_group, simd, vectors, tile.len(), chunks, effects, tile, upcoming);
}

#[inline(always)]
fn project_group<S: Simd, const K: usize>(
    simd: S,
    vectors: &[f64],
    products: &mut [Lanes<S>],
    tile: &[Lanes<S>],
    upcoming: Upcoming,
) {
    let vectors: [&[f64]; K] = std::array::from_fn(|k| &vectors[k * tile.len()..][..tile.len()]);
    let mut sums = [Lanes::zero(simd); K];
    for (sample, &y) in tile.iter().enumerate() {
        upcoming.prefetch(sample, 0);
        for k in 0..K {
            sums[k] = sums[k].add_scaled(y, vectors[k][sample]);
        }
    }
    products[..K].copy_from_slice(&sums);
}

#[inline(always)]
fn subtract_group<S: Simd, const K: usize>(
    simd: S,
    vectors: &[f64],
    effects: &[Lanes<S>],
    tile: &mut [Lanes<S>],
    upcoming: Upcoming,
) {
    let vectors: [&[f64]; K] = std::array::from_fn(|k| &vectors[k * tile.len()..][..tile.len()]);
    let mut negated = [Lanes::zero(simd); K];
    for k in 0..K {
        negated[k] -= effects[k];
    }
    for (sample, y) in tile.iter_mut().enumerate() {
        upcoming.prefetch(sample, 1);
        let mut rest = *y;
        for k in 0..K {
            rest = rest.add_scaled(negated[k], vectors[k][sample]);
        }
        *y = rest;
    }
}

/// Factors for sixteen sets of weights, from the normal equations. In an orthonormal basis these
/// are well conditioned unless the weights make them otherwise, and that is checked.
pub(super) struct Factors<S> {
    simd: S,
    rank: usize,
    /// The inverse of the Cholesky factor: row j, of j + 1 entries, starts at j(j + 1)/2.
    inverse: Vec<Lanes<S>>,
    /// For each row, 1; or 0 where it is instead a unit direction that the lane does not observe.
    is_observed: Vec<Lanes<S>>,
    /// An estimate of the condition number; NaN where the rank is in doubt.
    condition: Lanes<S>,
    weighted: Vec<Lanes<S>>,
    row: Vec<Lanes<S>>,
    lane_weights: Vec<f64>,
    pub gram_schmidt: GramSchmidt,
}

impl<S: Simd> Factors<S> {
    pub fn new(simd: S, model: &Model) -> Self {
        Self {
            simd,
            rank: model.rank(),
            inverse: Vec::new(),
            is_observed: vec![Lanes::zero(simd); model.rank()],
            condition: Lanes::splat(simd, f64::NAN),
            weighted: vec![Lanes::zero(simd); model.samples()],
            row: vec![Lanes::zero(simd); model.rank()],
            lane_weights: Vec::new(),
            gram_schmidt: GramSchmidt::default(),
        }
    }

    #[inline(always)]
    pub fn compute(
        &mut self,
        model: &Model,
        weights: &[Lanes<S>],
        upcoming: Upcoming,
        stop: &Stop,
    ) -> Result<()> {
        if model.blocks.is_some() {
            return Ok(());
        }
        let simd = self.simd;
        self.inverse.resize(self.rank * (self.rank + 1) / 2, Lanes::zero(simd));
        let (mut largest, mut inverse_trace) = (Lanes::zero(simd), Lanes::zero(simd));
        let mut heaviest = Lanes::zero(simd);
        for &weight in weights {
            heaviest = weight.where_above(weight, heaviest, heaviest);
        }
        for (j, vector) in model.basis().enumerate() {
            stop.poll_at(j)?;
            for ((weighted, &w), &x) in self.weighted.iter_mut().zip(weights).zip(vector) {
                *weighted = w * x;
            }
            let gram = &mut self.row[..=j];
            project(simd, model.vectors, &self.weighted, gram, upcoming);
            largest = largest.where_above(largest, gram[j], gram[j]);

            // Gram–Schmidt of the j-th unit vector, in the inner product that the weights give.
            let (earlier, rest) = self.inverse.split_at_mut(j * (j + 1) / 2);
            let new = &mut rest[..=j];
            new.fill(Lanes::zero(simd));
            new[j] = Lanes::one(simd);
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
            let is_observed =
                Lanes::one(simd).where_above(pivot, heaviest * length * 1e-12, Lanes::zero(simd));
            if is_observed.0.contains(&0.0) {
                // A pivot is a square, so it cannot tell small from zero. The samples can.
                self.weighted.fill(Lanes::zero(simd));
                subtract(simd, model.vectors, &mut self.weighted, new, Upcoming::NONE);
                let mut seen = Lanes::zero(simd);
                for (&x, &weight) in self.weighted.iter().zip(weights) {
                    seen += (x * x).where_positive(weight, Lanes::zero(simd));
                }
                let (doubt, limit) =
                    (Lanes::splat(simd, f64::NAN), length * (0.1 * UNOBSERVED).powi(2));
                inverse_trace += doubt.where_above(
                    seen * (Lanes::one(simd) - is_observed),
                    limit,
                    Lanes::zero(simd),
                );
            }
            self.is_observed[j] = is_observed;
            inverse_trace += (length / pivot).where_positive(is_observed, Lanes::zero(simd));
            let unit = Lanes::one(simd) / pivot.where_positive(is_observed, length).sqrt();
            for entry in new {
                *entry = *entry * unit;
            }
        }
        self.condition = largest * inverse_trace;
        Ok(())
    }

    /// The effects of a tile that is 0 where missing, and the fitted sum of squares.
    #[inline(always)]
    pub fn solve(
        &mut self,
        model: &Model,
        tile: &[Lanes<S>],
        weights: &[Lanes<S>],
        effects: &mut [Lanes<S>],
    ) -> Lanes<S> {
        let simd = self.simd;
        let mut fitted = Lanes::zero(simd);
        if self.inverse.is_empty() {
            return fitted;
        }
        for ((weighted, &w), &y) in self.weighted.iter_mut().zip(weights).zip(tile) {
            *weighted = w * y;
        }
        project(simd, model.vectors, &self.weighted, &mut self.row, Upcoming::NONE);
        effects.fill(Lanes::zero(simd));
        for k in 0..self.rank {
            let row = &self.inverse[k * (k + 1) / 2..][..=k];
            let along = lane_dot(simd, row, &self.row) * self.is_observed[k];
            fitted += along * along;
            for (effect, &entry) in effects.iter_mut().zip(row) {
                *effect += along * entry;
            }
        }
        fitted
    }

    /// Whether the normal equations gave this lane ten digits or more. If not, `gram_schmidt` is
    /// prepared for it instead.
    #[inline(always)]
    pub fn check_or_refactor(
        &mut self,
        model: &Model,
        weights: &[Lanes<S>],
        lane: usize,
        stop: &Stop,
    ) -> Result<bool> {
        let is_accurate = self.is_accurate(lane);
        if !is_accurate {
            self.lane_weights.clear();
            self.lane_weights.extend(weights.iter().map(|w| w.0[lane % LANES]));
            self.gram_schmidt.prepare(model, &self.lane_weights, stop)?;
        }
        Ok(is_accurate)
    }

    fn is_accurate(&self, lane: usize) -> bool {
        self.condition.0[lane] < 1e6
    }

    /// The number of effects that the lane last checked can estimate.
    #[inline(always)]
    pub fn own_rank(&self, lane: usize) -> usize {
        match self.is_accurate(lane) {
            true => self.is_observed.iter().filter(|is_observed| is_observed.0[lane] > 0.0).count(),
            false => Factor(&self.gram_schmidt.factor).rank(),
        }
    }

    /// Writes the record that `Factor` reads, for the lane last checked.
    #[inline(always)]
    pub fn write(&self, lane: usize, record: &mut [f64]) {
        if !self.is_accurate(lane) {
            return record.copy_from_slice(&self.gram_schmidt.factor);
        }
        record.fill(0.0);
        let mut next = [self.own_rank(lane), 0];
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

#[inline(always)]
pub(super) fn lane_dot<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>]) -> Lanes<S> {
    // Two sums in turn, so that neither waits for its last step.
    let (mut sum, mut other) = (Lanes::zero(simd), Lanes::zero(simd));
    for (&a, &b) in a.iter().zip(b) {
        (sum, other) = (other, sum.add_product(a, b));
    }
    sum + other
}
