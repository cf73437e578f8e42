//! Distances between the rows of matrices, each pair over the columns where both are finite.

mod pairs;

use std::ops::Range;
use std::sync::Mutex;

use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised};
use crate::data::matrix::Matrix;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;
use pairs::{Sums, add_complete, add_gappy, distance};

/// A panel of rows is read so many columns at a time, which then stay in the second cache.
const PANEL: usize = 256;
const DEPTH: usize = 192;
/// With fewer pairs of panels than this, long rows are cut too, so that all threads have work.
const TASKS: usize = 16;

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
    for_this_cpu!(fill((y, None), metric, n * n.saturating_sub(1) / 2, place, workers))
}

/// The distance of each row of `a` to each row of `b`, by rows.
pub fn between<'a>(
    a: Matrix<'a>,
    b: Matrix<'a>,
    metric: Metric,
    workers: &Workers,
) -> Result<Vec<f64>> {
    ensure!(a.samples() == b.samples(), "Both matrices need the same columns.");
    let n = b.features();
    for_this_cpu!(fill((a, Some(b)), metric, a.features() * n, |i, j| Some(i * n + j), workers))
}

/// Without `other`, the rows of `a` are set against the later ones.
fn fill<'a, S: Simd>(
    simd: S,
    (a, other): (Matrix<'a>, Option<Matrix<'a>>),
    metric: Metric,
    len: usize,
    place: impl Fn(usize, usize) -> Option<usize> + Sync,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let (b, width, stop) = (other.unwrap_or(a), a.samples(), &workers.stop);
    let panels: Vec<_> = ranges(a.features(), PANEL)
        .flat_map(|first| ranges(b.features(), PANEL).map(move |second| (first.clone(), second)))
        .filter(|(first, second)| place(first.start, second.end - 1).is_some())
        .collect();
    let sums_of = |(first, second): &(Range<usize>, Range<usize>), columns| {
        let second = (other.is_some() || first != second).then(|| b.part(second.clone(), 0..width));
        panel_sums(simd, (a.part(first.clone(), 0..width), second), columns, metric, stop)
    };
    let result = Mutex::new(memory::zeros(len)?);
    let write = |(first, second): &(Range<usize>, Range<usize>), sums: &[Sums<S>]| {
        let across = second.len().div_ceil(LANES);
        for (row, i) in first.clone().enumerate() {
            let Some(skipped) = second.clone().position(|j| place(i, j).is_some()) else {
                continue;
            };
            let mut found = [0.0; PANEL];
            for (column, found) in found.iter_mut().enumerate().take(second.len()).skip(skipped) {
                let own = &sums[row / LANES * across + column / LANES];
                let own = std::array::from_fn(|k| own[k][row % LANES].0[column % LANES]);
                *found = distance(metric, own, width);
            }
            let (found, start) = (&found[skipped..second.len()], place(i, second.start + skipped));
            let mut result = result.lock().expect("no writer panics");
            result[start.expect("it was found")..][..found.len()].copy_from_slice(found);
        }
    };
    if panels.len() >= TASKS {
        workers.try_map(panels.iter(), |pair| sums_of(pair, 0..width).map(|x| write(pair, &x)))?;
    } else {
        for pair in &panels {
            let stripes = ranges(width, width.div_ceil(TASKS).next_multiple_of(4 * DEPTH).max(1));
            let parts = workers.try_map(stripes, |columns| sums_of(pair, columns))?;
            let whole = parts.into_iter().reduce(|mut whole, part| {
                let each = whole.as_flattened_mut().as_flattened_mut().iter_mut();
                for (sum, part) in each.zip(part.as_flattened().as_flattened()) {
                    sum.0.iter_mut().zip(part.0).for_each(|(sum, part)| *sum += part);
                }
                whole
            });
            whole.inspect(|whole| write(pair, whole));
        }
    }
    Ok(result.into_inner().expect("no writer panics"))
}

/// The sums over some `columns` for each pair of tiles, by rows.
fn panel_sums<'a, S: Simd>(
    simd: S,
    (first, second): (Matrix<'a>, Option<Matrix<'a>>),
    columns: Range<usize>,
    metric: Metric,
    stop: &Stop,
) -> Result<Vec<Sums<S>>> {
    let mut a = Panel::new(simd, first, metric);
    let mut b = second.map(|second| Panel::new(simd, second, metric));
    let (down, across) = (a.origins.len(), b.as_ref().unwrap_or(&a).origins.len());
    let empty = std::iter::repeat_n([[Lanes::zero(simd); LANES]; 6], down * across);
    let mut sums = memory::collect(down * across, empty)?;
    let all: [u16; DEPTH] = std::array::from_fn(|place| place as u16);
    let mut places = [[0; DEPTH]; 2];
    vectorised(
        simd,
        #[inline(always)]
        || {
            for start in columns.clone().step_by(DEPTH) {
                stop.poll()?;
                let own = start..columns.end.min(start + DEPTH);
                a.load(own.clone());
                if let Some(b) = &mut b {
                    b.load(own.clone());
                }
                for (pair, sums) in sums.iter_mut().enumerate() {
                    let (i, j) = (pair / across, pair % across);
                    if b.is_none() && j < i {
                        continue;
                    }
                    let ((x, x_gaps), (y, y_gaps)) = (a.tile(i), b.as_ref().unwrap_or(&a).tile(j));
                    let task = (metric, LANES.min(first.features() - i * LANES));
                    let (mut complete, mut counts) = (&all[..own.len()], [0; 2]);
                    if x_gaps != &[false; DEPTH] || y_gaps != &[false; DEPTH] {
                        for place in 0..own.len() {
                            let kind = usize::from(x_gaps[place] | y_gaps[place]);
                            places[kind][counts[kind]] = place as u16;
                            counts[kind] += 1;
                        }
                        complete = &places[0][..counts[0]];
                        add_gappy(simd, (x, y), &places[1][..counts[1]], task, sums);
                    }
                    add_complete(simd, (x, y), complete, task, sums);
                }
            }
            Ok(())
        },
    )?;
    Ok(sums)
}

/// Some rows, and the columns of them that were last read, as tiles.
struct Panel<'a, S> {
    simd: S,
    rows: Matrix<'a>,
    /// A correlation takes each row's first finite value off it, so that an offset cannot cancel.
    origins: Vec<Lanes<S>>,
    tiles: Vec<Lanes<S>>,
    /// For each tile, the columns in which some row has no finite value.
    gaps: Vec<[bool; DEPTH]>,
}

impl<'a, S: Simd> Panel<'a, S> {
    fn new(simd: S, rows: Matrix<'a>, metric: Metric) -> Self {
        let origin = |row: usize| {
            let row = row.min(rows.features() - 1);
            let mut values = (0..rows.samples()).map(|column| rows.at(row, column));
            let first = (metric == Metric::Correlation).then(|| values.find(|x| x.is_finite()));
            first.flatten().unwrap_or(0.0)
        };
        let origins: Vec<_> = ranges(rows.features(), LANES)
            .map(|tile| Lanes::new(simd, std::array::from_fn(|lane| origin(tile.start + lane))))
            .collect();
        let tiles = vec![Lanes::zero(simd); origins.len() * DEPTH];
        Self { simd, rows, gaps: vec![[false; DEPTH]; origins.len()], origins, tiles }
    }

    #[inline(always)]
    fn load(&mut self, columns: Range<usize>) {
        let (count, depth) = (self.rows.features(), columns.len());
        for (k, (tile, gaps)) in self.tiles.chunks_mut(DEPTH).zip(&mut self.gaps).enumerate() {
            let (tile, mut all) = (&mut tile[..depth], Lanes::zero(self.simd));
            self.rows.load(self.simd, k * LANES..count, columns.start, tile);
            for x in &mut *tile {
                *x -= self.origins[k];
                all += *x * 0.0;
            }
            gaps.fill(false);
            if all.0 != [0.0; LANES] {
                for (gap, x) in gaps.iter_mut().zip(&*tile) {
                    *gap = x.0.iter().fold(false, |any, x| any | !x.is_finite());
                }
            }
        }
    }

    #[inline(always)]
    fn tile(&self, k: usize) -> (&[Lanes<S>], &[bool; DEPTH]) {
        (&self.tiles[k * DEPTH..][..DEPTH], &self.gaps[k])
    }
}
