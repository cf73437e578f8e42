//! Products of a tile of sixteen features with the basis.

use std::ops::Range;

use crate::data::lanes::{Lanes, Simd, prefetch};
use crate::data::tiles::Upcoming;
use crate::linear::design::absorbed::Absorbed;
use crate::linear::design::model::{Model, WORD};
use crate::runtime::parallel::ranges;

/// Samples taken at a time, so that their part of a tile stays in the first cache.
pub const STRETCH: usize = 128;

/// About equal stretches of the samples, each of whole words.
pub fn stretches(samples: usize) -> impl Iterator<Item = Range<usize>> {
    ranges(samples, samples.div_ceil(samples.div_ceil(STRETCH)).next_multiple_of(WORD))
}

/// The indicators of absorbed levels, and then dense vectors of `samples` values each.
#[derive(Clone, Copy)]
pub struct Vectors<'a> {
    pub absorbed: Option<&'a Absorbed>,
    pub dense: &'a [f64],
    pub samples: usize,
}

/// Calls `sweep::<S, K>(simd, vectors, factors, …)` for groups of K vectors that fit in the registers.
macro_rules! in_groups {
    ($sweep:ident, $simd:ident, $vectors:expr, $first:expr, $groups:ident, $lanes:expr, $($rest:expr),*) => {
        let (most, step) = (if S::F64_LANES >= 8 { 6 } else { 3 }, $vectors.samples);
        for (vectors, lanes) in $vectors.dense.chunks(most * step).zip($lanes.$groups(most)) {
            let vectors = (&vectors[$first..], step);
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

impl<'a> Vectors<'a> {
    /// The model's basis.
    pub fn of(model: &'a Model) -> Self {
        let (levels, samples) = (model.absorbed.levels(), model.samples());
        let absorbed = (levels > 0).then_some(&model.absorbed);
        Self { absorbed, dense: &model.vectors[levels * samples..], samples }
    }

    /// Adds the products of the first `products.len()` vectors with a stretch of a tile, which
    /// begins at sample `first`.
    #[inline(always)]
    pub fn project<S: Simd>(
        self,
        simd: S,
        (first, stretch): (usize, &[Lanes<S>]),
        products: &mut [Lanes<S>],
        mut upcoming: Upcoming,
    ) {
        let (levels, dense) = products.split_at_mut(self.absorbed.map_or(0, Absorbed::levels));
        if let Some(Absorbed { level_of, heights, .. }) = self.absorbed {
            for (&y, &level) in stretch.iter().zip(&level_of[first..]) {
                if let Some(sum) = levels.get_mut(level as usize) {
                    *sum = sum.add_scaled(y, heights[level as usize]);
                }
            }
        }
        in_groups!(project_group, simd, self, first, chunks_mut, dense, stretch, &mut upcoming);
    }

    /// Subtracts the first `effects.len()` vectors, times those, from a whole tile.
    #[inline(always)]
    pub fn subtract<S: Simd>(self, simd: S, tile: &mut [Lanes<S>], effects: &[Lanes<S>]) {
        let (levels, dense) = effects.split_at(self.absorbed.map_or(0, Absorbed::levels));
        if let Some(absorbed) = self.absorbed {
            for (sample, level) in absorbed.members() {
                tile[sample] = tile[sample].add_scaled(levels[level], -absorbed.heights[level]);
            }
        }
        for (k, stretch) in tile.chunks_mut(STRETCH).enumerate() {
            in_groups!(subtract_group, simd, self, k * STRETCH, chunks, dense, stretch);
        }
    }
}

#[inline(always)]
fn project_group<S: Simd, const K: usize>(
    simd: S,
    (vectors, step): (&[f64], usize),
    products: &mut [Lanes<S>],
    stretch: &[Lanes<S>],
    upcoming: &mut Upcoming,
) {
    // So many short runs of a long basis are more than the processor foresees.
    if step > 16 * STRETCH {
        for (k, line) in (0..K).flat_map(|k| (0..STRETCH / 8).map(move |line| (k, line))) {
            prefetch(vectors.as_ptr().wrapping_add(k * step + stretch.len() + 8 * line));
        }
    }
    let vectors: [&[f64]; K] = std::array::from_fn(|k| &vectors[k * step..][..stretch.len()]);
    let (mut sums, upcoming) =
        ([Lanes::zero(simd); K], std::mem::replace(upcoming, Upcoming::NONE));
    for (sample, &y) in stretch.iter().enumerate() {
        upcoming.prefetch(sample, 1);
        for k in 0..K {
            sums[k] = sums[k].add_scaled(y, vectors[k][sample]);
        }
    }
    for k in 0..K {
        products[k] += sums[k];
    }
}

#[inline(always)]
fn subtract_group<S: Simd, const K: usize>(
    simd: S,
    (vectors, step): (&[f64], usize),
    effects: &[Lanes<S>],
    stretch: &mut [Lanes<S>],
) {
    let vectors: [&[f64]; K] = std::array::from_fn(|k| &vectors[k * step..][..stretch.len()]);
    let mut negated = [Lanes::zero(simd); K];
    for k in 0..K {
        negated[k] -= effects[k];
    }
    for (sample, y) in stretch.iter_mut().enumerate() {
        let mut rest = *y;
        for k in 0..K {
            rest = rest.add_scaled(negated[k], vectors[k][sample]);
        }
        *y = rest;
    }
}

#[inline(always)]
pub fn lane_dot<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>]) -> Lanes<S> {
    // Two sums in turn, so that neither waits for its last step.
    let (mut sum, mut other) = (Lanes::zero(simd), Lanes::zero(simd));
    for (&a, &b) in a.iter().zip(b) {
        (sum, other) = (other, sum.add_product(a, b));
    }
    sum + other
}
