//! The difference between two groups of samples, for the classical t-tests.

use std::ops::Range;

use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised};
use crate::data::matrix::Matrix;
use crate::data::tiles::Tiles;
use crate::linear::Status;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Student,
    Welch,
    /// The k-th sample of one group is paired with the k-th of the other.
    Paired,
}

#[derive(Clone, Copy)]
pub struct Difference {
    pub estimate: f64,
    pub se: f64,
    pub df: f64,
    /// The mean of the values in both groups.
    pub mean: f64,
    pub status: Status,
}

/// The mean of the samples in `first` less that of those in `second`, for each feature.
pub fn differences(
    y: Matrix,
    first: &[u32],
    second: &[u32],
    kind: Kind,
    workers: &Workers,
) -> Result<Vec<Difference>> {
    let in_range = first.iter().chain(second).all(|&sample| (sample as usize) < y.samples());
    ensure!(in_range && !first.is_empty() && !second.is_empty(), "Each group needs samples.");
    ensure!(kind != Kind::Paired || first.len() == second.len(), "Pairs must be complete.");
    workers.flat_map(ranges(y.features(), 64 * LANES), |block| {
        for_this_cpu!(differences_in(block, y, first, second, kind))
    })
}

fn differences_in<S: Simd>(
    simd: S,
    block: Range<usize>,
    y: Matrix,
    first: &[u32],
    second: &[u32],
    kind: Kind,
) -> Result<Vec<Difference>> {
    let (mut tiles, mut results) = (Tiles::new(simd, y), memory::collect(block.len(), [])?);
    let mut groups = [first, second].map(|group| vec![Lanes::zero(simd); group.len()]);
    let mut pairs = vec![Lanes::zero(simd); if kind == Kind::Paired { first.len() } else { 0 }];
    vectorised(
        simd,
        #[inline(always)]
        || {
            for start in block.clone().step_by(LANES) {
                let tile = tiles.load(start..block.end);
                for (values, samples) in groups.iter_mut().zip([first, second]) {
                    values
                        .iter_mut()
                        .zip(samples)
                        .for_each(|(y, &sample)| *y = tile[sample as usize]);
                }
                for (k, difference) in pairs.iter_mut().enumerate() {
                    *difference = groups[0][k] - groups[1][k];
                }
                let (a, b, d) = (
                    Moments::of(simd, &groups[0]),
                    Moments::of(simd, &groups[1]),
                    Moments::of(simd, &pairs),
                );
                for lane in 0..LANES.min(block.end - start) {
                    results.push(difference(kind, a.lane(lane), b.lane(lane), d.lane(lane)));
                }
            }
        },
    );
    Ok(results)
}

/// Of the finite values. Their mean is `offset + shift`, kept apart so that no digits are lost.
#[derive(Clone, Copy)]
struct Moments<T> {
    count: T,
    offset: T,
    shift: T,
    squares: T,
}

impl<S: Simd> Moments<Lanes<S>> {
    #[inline(always)]
    fn of(simd: S, values: &[Lanes<S>]) -> Self {
        let [mut count, mut offset, mut total, mut squares] = [Lanes::zero(simd); 4];
        for &y in values {
            offset = y.where_positive(Lanes::one(simd).where_finite(y), offset);
            count += Lanes::one(simd).where_finite(y);
        }
        for &y in values {
            total += (y - offset).where_finite(y);
        }
        let shift = (total / count).where_positive(count, Lanes::zero(simd));
        for &y in values {
            let deviation = (y - offset - shift).where_finite(y);
            squares += deviation * deviation;
        }
        Self { count, offset, shift, squares }
    }

    #[inline(always)]
    fn lane(&self, lane: usize) -> Moments<f64> {
        let Self { count, offset, shift, squares } = self;
        let (count, offset) = (count.0[lane], offset.0[lane]);
        Moments { count, offset, shift: shift.0[lane], squares: squares.0[lane] }
    }
}

#[inline(always)]
fn difference(kind: Kind, a: Moments<f64>, b: Moments<f64>, pairs: Moments<f64>) -> Difference {
    let between = (a.offset - b.offset) + (a.shift - b.shift);
    let mean_variance = |m: Moments<f64>| m.squares / (m.count - 1.0) / m.count;
    let (estimate, variance, df, fewest) = match kind {
        Kind::Paired => {
            (pairs.offset + pairs.shift, mean_variance(pairs), pairs.count - 1.0, pairs.count)
        }
        Kind::Student => {
            let df = a.count + b.count - 2.0;
            let pooled = (a.squares + b.squares) / df;
            (between, pooled * (1.0 / a.count + 1.0 / b.count), df, a.count.min(b.count))
        }
        Kind::Welch => {
            let variance = mean_variance(a) + mean_variance(b);
            let share = |m: Moments<f64>| (mean_variance(m) / variance).powi(2) / (m.count - 1.0);
            (between, variance, 1.0 / (share(a) + share(b)), a.count.min(b.count))
        }
    };
    let total = |m: Moments<f64>| m.count * (m.offset + m.shift);
    let mean = (total(a) + total(b)) / (a.count + b.count);
    let (se, status) = match variance.sqrt() {
        _ if a.count + b.count == 0.0 => (f64::NAN, Status::NoData),
        _ if fewest == 0.0 => (f64::NAN, Status::RankDeficient),
        _ if !(a.squares + b.squares + pairs.squares).is_finite() => (f64::NAN, Status::Overflow),
        se if se.is_nan() => (se, Status::NoResidualDf),
        se if se <= 1e-14 * a.offset.abs().max(b.offset.abs()) => (0.0, Status::ZeroVariance),
        se => (se, Status::Ok),
    };
    let has_estimate = fewest > 0.0;
    let or_nan = |x: f64| if has_estimate { x } else { f64::NAN };
    Difference { estimate: or_nan(estimate), se, df: or_nan(df), mean, status }
}
