//! Distances between the rows of matrices, each pair over the columns where both are finite.

use std::ops::Range;
use std::sync::Mutex;

use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised};
use crate::data::matrix::{Matrix, Tiles};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

/// Columns read at a time: two tiles of this depth stay in the first cache.
const DEPTH: usize = 128;

/// Sums over the shared columns are scaled up to all columns, as by R's `dist`.
#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Euclidean,
    Manhattan,
    /// 1 − Pearson's r.
    Correlation,
}

/// The distances of all pairs i < j, ordered by i and then j. NaN where one is undefined.
pub fn within(y: Matrix, metric: Metric, workers: &Workers) -> Result<Vec<f64>> {
    let n = y.features();
    let place = |i, j| (i < j).then(|| i * n - i * (i + 1) / 2 + j - i - 1);
    fill(y, y, metric, n * n.saturating_sub(1) / 2, place, workers)
}

/// The distance of each row of `a` to each row of `b`, by rows.
pub fn between(a: Matrix, b: Matrix, metric: Metric, workers: &Workers) -> Result<Vec<f64>> {
    ensure!(a.samples() == b.samples(), "Both matrices need the same columns.");
    let n = b.features();
    fill(a, b, metric, a.features() * n, |i, j| Some(i * n + j), workers)
}

fn fill(
    a: Matrix,
    b: Matrix,
    metric: Metric,
    len: usize,
    place: impl Fn(usize, usize) -> Option<usize> + Sync,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let result = Mutex::new(memory::zeros(len)?);
    let tiles = ranges(a.features(), LANES)
        .flat_map(|first| ranges(b.features(), LANES).map(move |second| (first.clone(), second)))
        .filter(|(first, second)| place(first.start, second.end - 1).is_some());
    workers.for_each(tiles, |(first, second)| {
        let distances = for_this_cpu!(tile((a, first.clone()), (b, second.clone()), metric));
        let mut result = result.lock().expect("no writer panics");
        for (i, row) in first.zip(&distances) {
            for (j, &distance) in second.clone().zip(row) {
                place(i, j).into_iter().for_each(|at| result[at] = distance);
            }
        }
    })?;
    Ok(result.into_inner().expect("no writer panics"))
}

type Rows<'a> = (Matrix<'a>, Range<usize>);

fn tile<S: Simd>(simd: S, first: Rows, second: Rows, metric: Metric) -> [[f64; LANES]; LANES] {
    let (width, count) = (first.0.samples(), first.1.len());
    let mut sums = [[Lanes::zero(simd); 6]; LANES];
    let mut origins = [Lanes::splat(simd, f64::NAN); 2];
    vectorised(
        simd,
        #[inline(always)]
        || {
            for columns in ranges(width, DEPTH) {
                let mut a = Tiles::new(simd, first.0.part(first.1.clone(), columns.clone()));
                let mut b = Tiles::new(simd, second.0.part(second.1.clone(), columns));
                let (a, b) = (a.load(0..count), b.load(0..second.1.len()));
                if metric == Metric::Correlation {
                    shift(simd, a, &mut origins[0]);
                    shift(simd, b, &mut origins[1]);
                    add_products(simd, a, b, &mut sums[..count]);
                } else {
                    add_differences(simd, a, b, metric == Metric::Euclidean, &mut sums[..count]);
                }
            }
        },
    );
    let distance = |[n, sum, x, y, xx, yy]: [f64; 6]| match metric {
        Metric::Euclidean => (sum * (width as f64 / n)).sqrt(),
        Metric::Manhattan => sum * (width as f64 / n),
        Metric::Correlation => {
            let (spread_x, spread_y) = (xx - x * x / n, yy - y * y / n);
            let varies = spread_x > 1e-13 * xx && spread_y > 1e-13 * yy;
            let r = (sum - x * y / n) / (spread_x.sqrt() * spread_y.sqrt());
            if varies { 1.0 - r.clamp(-1.0, 1.0) } else { f64::NAN }
        }
    };
    sums.map(|sums| std::array::from_fn(|lane| distance(sums.map(|sum| sum.0[lane]))))
}

/// Takes each row's first finite value off it, so that an offset cannot cancel in the moments.
#[inline(always)]
fn shift<S: Simd>(simd: S, tile: &mut [Lanes<S>], origin: &mut Lanes<S>) {
    for x in tile {
        *origin = origin.where_above(Lanes::splat(simd, f64::INFINITY), origin.abs(), *x);
        *x -= *origin;
    }
}

#[inline(always)]
fn is_complete<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>]) -> bool {
    let mut zero = Lanes::zero(simd);
    for (&a, &b) in a.iter().zip(b) {
        zero += (a - b) * 0.0;
    }
    zero.0 == [0.0; LANES]
}

#[inline(always)]
fn add_differences<S: Simd>(
    simd: S,
    a: &[Lanes<S>],
    b: &[Lanes<S>],
    is_squared: bool,
    sums: &mut [[Lanes<S>; 6]],
) {
    let is_complete = is_complete(simd, a, b);
    for (row, sums) in sums.iter_mut().enumerate() {
        let mut count = Lanes::splat(simd, if is_complete { a.len() as f64 } else { 0.0 });
        let mut sum = Lanes::zero(simd);
        for (a, &b) in a.iter().zip(b) {
            let mut gap = b - a.0[row];
            if !is_complete {
                count += Lanes::one(simd).where_finite(gap);
                gap = gap.where_finite(gap);
            }
            sum += if is_squared { gap * gap } else { gap.abs() };
        }
        sums[0] += count;
        sums[1] += sum;
    }
}

/// Adds to the count and the sums of xy, x, y, x² and y².
#[inline(always)]
fn add_products<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>], sums: &mut [[Lanes<S>; 6]]) {
    let is_complete = is_complete(simd, a, b);
    let [mut all_x, mut all_y, mut all_xx, mut all_yy] = [Lanes::zero(simd); 4];
    for (&x, &y) in a.iter().zip(b) {
        (all_x, all_y, all_xx, all_yy) = (all_x + x, all_y + y, all_xx + x * x, all_yy + y * y);
    }
    for (row, sums) in sums.iter_mut().enumerate() {
        let [mut n, mut xy, mut sx, mut sy, mut xx, mut yy] = [Lanes::zero(simd); 6];
        if is_complete {
            for (a, &y) in a.iter().zip(b) {
                xy += y * a.0[row];
            }
            (n, sy, yy) = (Lanes::splat(simd, a.len() as f64), all_y, all_yy);
            (sx, xx) = (Lanes::splat(simd, all_x.0[row]), Lanes::splat(simd, all_xx.0[row]));
        } else {
            for (a, &b) in a.iter().zip(b) {
                let both = b - a.0[row];
                let (x, y) =
                    (Lanes::splat(simd, a.0[row]).where_finite(both), b.where_finite(both));
                n += Lanes::one(simd).where_finite(both);
                (xy, sx, sy, xx, yy) = (xy + x * y, sx + x, sy + y, xx + x * x, yy + y * y);
            }
        }
        for (sum, part) in sums.iter_mut().zip([n, xy, sx, sy, xx, yy]) {
            *sum += part;
        }
    }
}
