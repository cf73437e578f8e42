//! Locally weighted lines (Cleveland 1979), fitted at anchors and joined linearly.

use std::ops::Range;

use super::curve::Curve;
use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised};
use crate::numerics::quantiles::median;
use crate::numerics::sort::{Ranking, rank};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// Cleveland's shares of the radius below which a weight is 1, and above which it is 0.
const CUT_OFFS: (f64, f64) = (0.001, 0.999);

/// A span of 1 up to `few` points, which narrows towards 0.3 for many.
pub fn adaptive_span(len: usize, few: f64) -> f64 {
    (0.3 + 0.7 * (few / len as f64).cbrt()).min(1.0)
}

/// Ordinary lowess of at least one point, with `passes` of downweighting for outliers.
pub fn lowess(x: &[f64], y: &[f64], span: f64, passes: usize, workers: &Workers) -> Result<Curve> {
    let mut points = Points::sorted(x, y, None, workers)?;
    let len = x.len();
    let neighbours = ((span * len as f64 + 1e-7) as usize).max(2).min(len);
    let range = points.x[len - 1] - points.x[0];
    let mut anchors = vec![0];
    while let Some(&last) = anchors.last().filter(|&&last| points.x[last] < points.x[len - 1]) {
        let within = points.x.partition_point(|&x| x <= points.x[last] + 0.01 * range) - 1;
        anchors.push(if points.x[within] > points.x[last] { within } else { within + 1 });
    }
    let mut passes_left = passes;
    loop {
        let curve = points.curve(&anchors, workers, |anchor| {
            let reach = points.reach(anchor, |window| window.len() >= neighbours);
            let line = points.local_line(points.x[anchor], reach, reach, CUT_OFFS);
            match line.weight > 0.0 {
                true => line.value((line.spread / line.weight).sqrt() > 0.001 * range),
                false => points.y[anchor],
            }
        })?;
        if passes_left == 0 {
            return Ok(curve);
        }
        passes_left -= 1;
        let errors = workers.tabulate(len, |i| (points.y[i] - curve.at(points.x[i])).abs())?;
        let limit = 6.0 * median(&mut memory::copy(&errors)?);
        if limit <= 1e-7 * errors.iter().sum::<f64>() / len as f64 {
            return Ok(curve);
        }
        let bisquare = |share: f64| match share {
            _ if share > CUT_OFFS.1 => 0.0,
            _ if share > CUT_OFFS.0 => (1.0 - share * share).powi(2),
            _ => 1.0,
        };
        workers.update(&mut points.weights, |i, _| bisquare(errors[i] / limit))?;
    }
}

/// Lowess in which a neighbourhood holds a share of the total weight, rather than of the points.
pub fn weighted_lowess(
    x: &[f64],
    y: &[f64],
    weights: &[f64],
    span: f64,
    workers: &Workers,
) -> Result<Curve> {
    robust_weighted_lowess(x, y, weights, span, 0, workers)
}

/// As `weighted_lowess`, with `passes` of downweighting for outliers, which move no neighbourhood.
pub fn robust_weighted_lowess(
    x: &[f64],
    y: &[f64],
    weights: &[f64],
    span: f64,
    passes: usize,
    workers: &Workers,
) -> Result<Curve> {
    let (mut points, len) = (Points::sorted(x, y, Some(weights), workers)?, x.len());
    if (len as f64) < 4.0 + 1.0 / span {
        return points.curve(&[0, len - 1], workers, |anchor| {
            let line =
                points.local_line(points.x[anchor], f64::INFINITY, f64::INFINITY, (0.0, 1.0));
            line.value(line.spread > 0.0)
        });
    }
    let step = anchor_step(&points.x)?;
    let mut anchors = vec![0];
    for i in 1..len {
        if i == len - 1 || points.x[i] - points.x[anchors[anchors.len() - 1]] > step {
            anchors.push(i);
        }
    }
    let mut before = memory::zeros::<f64>(len + 1)?;
    (0..len).for_each(|i| before[i + 1] = before[i] + points.weights[i]);
    let smooth = |points: &Points| {
        points.curve(&anchors, workers, |anchor| {
            let holds_span =
                |w: Range<usize>| before[w.end] - before[w.start] >= span * before[len];
            let reach = points.reach(anchor, holds_span);
            let radius = if reach < 1e-7 { f64::INFINITY } else { reach };
            let line = points.local_line(points.x[anchor], reach, radius, (0.0, 1.0));
            match line.weight > 0.0 {
                true => line.value(reach >= 1e-7 && line.spread >= 1e-7),
                false => points.y[anchor],
            }
        })
    };
    let mut curve = smooth(&points)?;
    let given = memory::copy(if passes > 0 { &points.weights[..] } else { &[] })?;
    for _ in 0..passes {
        let errors = workers.tabulate(len, |i| (points.y[i] - curve.at(points.x[i])).abs())?;
        let limit = 6.0 * weighted_median(&errors, &given, workers)?;
        if limit <= 1e-7 * errors.iter().sum::<f64>() / len as f64 {
            break;
        }
        let bisquare = |share: f64| (1.0 - share * share).max(0.0).powi(2);
        workers.update(&mut points.weights, |i, _| given[i] * bisquare(errors[i] / limit))?;
        curve = smooth(&points)?;
    }
    Ok(curve)
}

/// The value with half of the weight on each side, or the mean of the two that the half lies between.
fn weighted_median(values: &[f64], weights: &[f64], workers: &Workers) -> Result<f64> {
    let Ranking { sorted, order } = rank(values.len(), |i| values[i], workers)?;
    let (half, mut below) = (weights.iter().sum::<f64>() / 2.0, 0.0);
    for (pair, &index) in sorted.windows(2).zip(&order) {
        below += weights[index as usize];
        if below >= half {
            return Ok(if below == half { pair[0].midpoint(pair[1]) } else { pair[0] });
        }
    }
    Ok(sorted[sorted.len() - 1])
}

/// The spacing that gives about 200 anchors, spending none on wide gaps.
fn anchor_step(sorted: &[f64]) -> Result<f64> {
    const ANCHORS: usize = 200;
    if sorted.len() <= ANCHORS {
        return Ok(0.0);
    }
    let mut gaps = memory::collect(sorted.len(), sorted.windows(2).map(|pair| pair[1] - pair[0]))?;
    let narrow = gaps.len() - ANCHORS;
    gaps.select_nth_unstable_by(narrow, f64::total_cmp);
    gaps[narrow..].sort_unstable_by(f64::total_cmp);
    let mut covered: f64 = gaps[..narrow].iter().sum();
    let steps = gaps[narrow..].iter().enumerate().map(|(k, gap)| {
        covered += gap;
        covered / (k + 1) as f64
    });
    Ok(steps.fold(f64::INFINITY, f64::min))
}

struct Points {
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
}

/// Weighted moments of a neighbourhood, with x measured from the anchor.
struct Line {
    weight: f64,
    mean_x: f64,
    mean_y: f64,
    spread: f64,
    product: f64,
}

impl Line {
    fn value(&self, has_slope: bool) -> f64 {
        self.mean_y - if has_slope { self.mean_x * self.product / self.spread } else { 0.0 }
    }
}

impl Points {
    fn sorted(x: &[f64], y: &[f64], weights: Option<&[f64]>, workers: &Workers) -> Result<Self> {
        let Ranking { sorted, order } = rank(x.len(), |i| x[i], workers)?;
        let y = workers.tabulate(x.len(), |k| y[order[k] as usize])?;
        let weights =
            workers.tabulate(x.len(), |k| weights.map_or(1.0, |w| w[order[k] as usize]))?;
        Ok(Self { x: sorted, y, weights })
    }

    fn curve(
        &self,
        anchors: &[usize],
        workers: &Workers,
        value: impl Fn(usize) -> f64 + Sync,
    ) -> Result<Curve> {
        let x = anchors.iter().map(|&anchor| self.x[anchor]).collect();
        Ok(Curve { x, y: workers.map(anchors.iter().copied(), value)? })
    }

    fn within(&self, centre: f64, reach: f64) -> Range<usize> {
        let start = self.x.partition_point(|&x| centre - x > reach);
        start..self.x.partition_point(|&x| x - centre <= reach)
    }

    /// The smallest distance from the anchor within which the points are enough.
    fn reach(&self, anchor: usize, is_enough: impl Fn(Range<usize>) -> bool) -> f64 {
        let (centre, last) = (self.x[anchor], self.x.len() - 1);
        let serves = |x: f64| is_enough(self.within(centre, (x - centre).abs()));
        let (left, right) = self.x.split_at(anchor);
        let nearest_left = left[..left.partition_point(|&x| serves(x))].last();
        let nearest_right = right.get(right.partition_point(|&x| !serves(x)));
        let furthest = (centre - self.x[0]).max(self.x[last] - centre);
        let distances = nearest_left.into_iter().chain(nearest_right).map(|x| (x - centre).abs());
        distances.fold(furthest, f64::min)
    }

    /// The line through the points within `reach`, under the tricube kernel of this `radius`.
    fn local_line(&self, centre: f64, reach: f64, radius: f64, cut_offs: (f64, f64)) -> Line {
        let window = self.within(centre, reach);
        let columns = [&self.x, &self.y, &self.weights].map(|column| &column[window.clone()]);
        let unit = if radius > 0.0 { 1.0 / radius } else { 0.0 };
        let [weight, x, y, xx, xy] = for_this_cpu!(kernel_sums(columns, centre, unit, cut_offs));
        let (mean_x, mean_y) = (x / weight, y / weight);
        Line { weight, mean_x, mean_y, spread: xx - x * mean_x, product: xy - x * mean_y }
    }
}

/// The weighted sums of 1, x, y, x² and xy, with x measured from `centre`.
fn kernel_sums<S: Simd>(
    simd: S,
    columns: [&[f64]; 3],
    centre: f64,
    unit: f64,
    (near, far): (f64, f64),
) -> [f64; 5] {
    let runs = columns.map(|column| column.as_chunks::<LANES>());
    // The last run is padded with points of weight 0.
    let last = runs.map(|(_, rest)| std::array::from_fn(|lane| *rest.get(lane).unwrap_or(&0.0)));
    let sums = vectorised(
        simd,
        #[inline(always)]
        || {
            let mut sums = [Lanes::zero(simd); 5];
            for run in 0..=runs[0].0.len() {
                let column = |k: usize| Lanes::new(simd, *runs[k].0.get(run).unwrap_or(&last[k]));
                let (x, y) = (column(0) - centre, column(1));
                let share = x.abs() * unit;
                let rest = Lanes::one(simd) - share * share * share;
                let kernel = (rest * rest * rest).where_above(
                    share,
                    Lanes::splat(simd, near),
                    Lanes::one(simd),
                );
                let w = Lanes::zero(simd).where_above(
                    share,
                    Lanes::splat(simd, far),
                    kernel * column(2),
                );
                sums[0] += w;
                sums[1] += w * x;
                sums[2] += w * y;
                sums[3] += w * x * x;
                sums[4] += w * x * y;
            }
            sums
        },
    );
    sums.map(|sum| sum.0.iter().sum())
}
