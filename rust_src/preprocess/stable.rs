//! Each sample's shift against the stable features: those that vary least once it is taken off.
//!
//! A log value is its feature's level plus its sample's shift. The shifts are fitted by reweighted
//! least squares over the observed values, so a sample is compared only with those that have the
//! same features. A feature's weight falls as its variance grows, which leaves almost no say to
//! those that truly change.

use super::shared::{ROWS, count_and_mean, if_finite, moments};
use crate::data::lanes::widest;
use crate::data::matrix::Matrix;
use crate::numerics::dense::{add_scaled, dot, scale, sum, sum_of_terms};
use crate::numerics::quantiles::median;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

/// A fixed number, so that the shifts are a continuous function of the values.
const ROUNDS: usize = 12;
const TOLERANCE: f64 = 1e-9;
/// In robust standard deviations.
const BIWEIGHT_REACH: f64 = 3.0;

/// Goes from `start`, and keeps its mean within each set of samples that share features.
pub fn shifts(y: Matrix, start: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    ensure!(start.len() == y.samples(), "Give one shift for each sample.");
    let blocks = workers.try_map(ranges(y.features(), ROWS), |own| Block::of(y, own))?;
    let mut shifts = start.to_vec();
    let mut typical_variance = Round::of(&blocks, &shifts, 1.0, workers)?.typical_variance;
    for _ in 0..ROUNDS {
        let round = Round::of(&blocks, &shifts, typical_variance, workers)?;
        add_scaled(&mut shifts, 1.0, &round.least_squares_step(&blocks, workers)?);
        typical_variance = round.typical_variance;
    }
    Ok(shifts)
}

/// Where the bulk of the `estimates` lies, by Tukey's biweight. It is 0 if there is no bulk.
///
/// Each is judged in its standard errors. Precise ones count more, but none more than the median.
pub fn robust_centre(estimates: &[f64], errors: &[f64]) -> Result<f64> {
    ensure!(estimates.len() == errors.len(), "Give one standard error for each estimate.");
    let pairs = estimates.iter().copied().zip(errors.iter().copied());
    let known = pairs.filter(|&(estimate, se)| (estimate / se).is_finite() && se.is_finite());
    let known = memory::collect(estimates.len(), known)?;
    if known.is_empty() {
        return Ok(0.0);
    }
    let median_of = |value: &dyn Fn(f64, f64) -> f64| -> Result<f64> {
        let values = known.iter().map(|&(estimate, se)| value(estimate, se));
        Ok(median(&mut memory::collect(known.len(), values)?))
    };
    let mut centre = median_of(&|estimate, _| estimate)?;
    let typical_se = median_of(&|_, se| se)?;
    let spread = 1.4826 * median_of(&|estimate, se| (estimate - centre).abs() / se)?;
    for _ in 0..ROUNDS {
        let (mut total, mut weighted) = (0.0, 0.0);
        for &(estimate, se) in &known {
            let distance = (estimate - centre) / (BIWEIGHT_REACH * spread * se);
            let root_weight = (1.0 - distance * distance).max(0.0) / se.max(typical_se);
            total += root_weight * root_weight;
            weighted += root_weight * root_weight * estimate;
        }
        if total > 0.0 {
            centre = weighted / total;
        }
    }
    Ok(centre)
}

/// Each feature's level and weight, in values whose shifts have been taken off.
pub fn levels_and_weights(y: Matrix, workers: &Workers) -> Result<[Vec<f64>; 2]> {
    let moments = moments(y, &vec![0.0; y.samples()], workers)?;
    let (each, features) = (moments.as_chunks::<3>().0, y.features());
    let varying = each.iter().filter(|[_, _, squares]| *squares > 0.0);
    let variances = varying.map(|[count, _, squares]| squares / (count - 1.0));
    let typical = typical(&mut memory::collect(features, variances)?);
    let weights = each.iter().map(|&[count, _, squares]| weight(count, squares, typical));
    let levels = each.iter().map(|&[_, mean, _]| mean);
    Ok([memory::collect(features, levels)?, memory::collect(features, weights)?])
}

fn typical(variances: &mut [f64]) -> f64 {
    let middle = if variances.is_empty() { 0.0 } else { median(variances) };
    middle.max(1e-12)
}

/// The weight of a feature with `count` values and these `squares` about their mean.
///
/// It is flat at the top, so that a few very quiet features cannot draw the shifts after them, and
/// never zero, so that no sample is cut off.
#[inline(always)]
fn weight(count: f64, squares: f64, typical_variance: f64) -> f64 {
    // Two df of the typical variance keep a feature with few values from looking stable by luck.
    let ratio = (squares / typical_variance + 2.0) / (count + 1.0);
    (1.0 + ratio * ratio).powi(-2)
}

/// Some features that vary, row after row. A constant one is a floor, and no measurement.
#[derive(Default)]
struct Block {
    complete: Vec<f64>,
    with_gaps: Vec<f64>,
}

impl Block {
    fn of(y: Matrix, features: std::ops::Range<usize>) -> Result<Self> {
        let mut rows = memory::zeros(features.len() * y.samples())?;
        y.copy_rows(features.start, &mut rows);
        let mut block = Self::default();
        memory::reserve(&mut block.complete, rows.len())?;
        for row in rows.chunks(y.samples()) {
            let mut seen = row.iter().filter(|x| x.is_finite());
            let first = seen.next();
            if seen.any(|x| Some(x) != first) {
                let is_complete = sum(row).is_finite();
                let into = if is_complete { &mut block.complete } else { &mut block.with_gaps };
                memory::reserve(into, row.len())?;
                into.extend_from_slice(row);
            }
        }
        Ok(block)
    }
}

/// What one block adds to a `Round`.
struct Sums {
    residuals: Vec<f64>,
    variances: Vec<f64>,
    complete_weight: f64,
    weights_with_gaps: Vec<f64>,
}

impl Sums {
    #[inline(always)]
    fn of(block: &Block, shifts: &[f64], typical_variance: f64) -> Self {
        let samples = shifts.len();
        let (mut residuals, mut row) = (vec![0.0; samples], vec![0.0; samples]);
        let (mut variances, mut weights) = (Vec::new(), Vec::new());
        for values in block.complete.chunks(samples).chain(block.with_gaps.chunks(samples)) {
            row.iter_mut().zip(values).zip(shifts).for_each(|((x, y), shift)| *x = y - shift);
            let (count, mean) = count_and_mean(&row);
            row.iter_mut().for_each(|x| *x = if_finite(*x, *x - mean));
            let squares = dot(&row, &row);
            let own = weight(count, squares, typical_variance);
            add_scaled(&mut residuals, own, &row);
            variances.push(squares / (count - 1.0));
            weights.push(own);
        }
        let weights_with_gaps = weights.split_off(block.complete.len() / samples);
        Self { residuals, variances, complete_weight: sum(&weights), weights_with_gaps }
    }
}

/// One pass over the features, at given shifts.
struct Round {
    parts: Vec<Sums>,
    typical_variance: f64,
    samples: usize,
}

impl Round {
    fn of(blocks: &[Block], shifts: &[f64], variance: f64, workers: &Workers) -> Result<Self> {
        let parts = workers.map(blocks.iter(), |block| {
            widest(
                #[inline(always)]
                || Sums::of(block, shifts, variance),
            )
        })?;
        let each = parts.iter().flat_map(|part| part.variances.iter().copied());
        let mut variances = memory::collect(parts.len() * ROWS, each)?;
        Ok(Self { parts, typical_variance: typical(&mut variances), samples: shifts.len() })
    }

    /// What takes the shifts to weighted least squares, by conjugate gradients.
    fn least_squares_step(&self, blocks: &[Block], workers: &Workers) -> Result<Vec<f64>> {
        let (mut step, mut residual) = (vec![0.0; self.samples], vec![0.0; self.samples]);
        let mut total_weight = 0.0;
        for part in &self.parts {
            add_scaled(&mut residual, 1.0, &part.residuals);
            total_weight += part.complete_weight + sum(&part.weights_with_gaps);
        }
        let mut direction = residual.clone();
        let mut size = dot(&residual, &residual);
        for _ in 0..2 * self.samples {
            if !size.is_finite() || size.sqrt() <= TOLERANCE * total_weight {
                break;
            }
            let product = self.normal_product(blocks, &direction, workers)?;
            let curvature = dot(&direction, &product);
            if curvature <= 0.0 {
                break;
            }
            add_scaled(&mut step, size / curvature, &direction);
            add_scaled(&mut residual, -size / curvature, &product);
            let before = std::mem::replace(&mut size, dot(&residual, &residual));
            scale(&mut direction, size / before);
            add_scaled(&mut direction, 1.0, &residual);
        }
        Ok(step)
    }

    /// The matrix of the normal equations times `x`. Each feature adds its weight times `x`,
    /// centred over the samples that it has. For the complete ones that takes no pass.
    fn normal_product(&self, blocks: &[Block], x: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        let parts = workers.map(blocks.iter().zip(&self.parts), |(block, part)| {
            widest(
                #[inline(always)]
                || {
                    let mean = sum(x) / x.len() as f64;
                    let mut product: Vec<f64> =
                        x.iter().map(|x| part.complete_weight * (x - mean)).collect();
                    let rows = block.with_gaps.chunks(x.len());
                    for (row, weight) in rows.zip(&part.weights_with_gaps) {
                        add_centred(&mut product, *weight, x, row);
                    }
                    product
                },
            )
        })?;
        let mut product = vec![0.0; x.len()];
        parts.iter().for_each(|part| add_scaled(&mut product, 1.0, part));
        Ok(product)
    }
}

/// Adds `weight` times `x` less its mean, both over the samples in which `row` is finite.
#[inline(always)]
fn add_centred(sums: &mut [f64], weight: f64, x: &[f64], row: &[f64]) {
    let count = sum_of_terms(row, row, |value, _| if_finite(value, 1.0));
    let mean = sum_of_terms(row, x, if_finite) / count;
    for ((sum, x), value) in sums.iter_mut().zip(x).zip(row) {
        *sum += if_finite(*value, weight * (x - mean));
    }
}
