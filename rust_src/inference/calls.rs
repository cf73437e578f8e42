//! Which of a feature's contrasts differ from zero, once the feature is known to have one that does.

use crate::linear::{Factor, Fitted};
use crate::multitest::{Method, Scale, adjust_ranked};
use crate::numerics::dense::{diagonalise, dot, identity, norm, scale};
use crate::numerics::special::{Distribution, FisherF};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

/// Whether each p-value, adjusted among the `width` of its own feature, is at most `level`.
pub fn hierarchical(
    p: &[f64],
    width: usize,
    method: Method,
    level: f64,
    workers: &Workers,
) -> Result<Vec<bool>> {
    ensure!(width > 0 && p.len().is_multiple_of(width), "Give each feature all its p-values.");
    workers.flat_map(p.chunks(512 * width), |block| {
        let (alone, mut calls) = (Workers::new(1), memory::zeros(block.len())?);
        for (p, calls) in block.chunks(width).zip(calls.chunks_mut(width)) {
            let order = descending(p, |p| -p);
            let mut ranked: Vec<f64> = order.iter().map(|&k| p[k]).collect();
            adjust_ranked(&mut ranked, Scale::Plain, method, None, &alone)?;
            order.iter().zip(ranked).for_each(|(&k, adjusted)| calls[k] = adjusted <= level);
        }
        Ok(calls)
    })
}

/// Calls contrasts in order of decreasing |t|, while F stays within `level` with every larger |t|
/// shrunk to the current one. `t` holds each feature's statistics in turn, and NaN is no test.
pub fn nested_f(
    fitted: &Fitted,
    contrasts: &[f64],
    t: &[f64],
    df: &[f64],
    level: f64,
    workers: &Workers,
) -> Result<Vec<bool>> {
    let (features, width) = (fitted.features(), contrasts.len() / fitted.rank());
    ensure!(
        width > 0 && t.len() == features * width && df.len() == features,
        "Give each feature all its statistics."
    );
    let own_t = |feature: usize| &t[feature * width..][..width];
    let test_for = |factor: Factor, t: &[f64]| JointTest::new(factor, contrasts, fitted.rank(), t);
    let common = test_for(fitted.common_factor(), &vec![0.0; width]);
    let mut calls = workers.flat_map(ranges(features, 512), |block| {
        memory::collect(
            block.len() * width,
            block.flat_map(|g| common.calls(own_t(g), df[g], level)),
        )
    })?;
    let own = fitted.for_irregular(width, workers, |(), g, factor, results| {
        results.copy_from_slice(&test_for(factor, own_t(g)).calls(own_t(g), df[g], level));
        Ok(())
    })?;
    for (g, own) in fitted.irregular().zip(own.chunks(width)) {
        calls[g * width..][..width].copy_from_slice(own);
    }
    Ok(calls)
}

/// The positions of the values that are not NaN, by decreasing `size`.
fn descending(values: &[f64], size: impl Fn(f64) -> f64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).filter(|&k| !values[k].is_nan()).collect();
    order.sort_by(|&a, &b| size(values[b]).total_cmp(&size(values[a])));
    order
}

/// F = tᵀΩ⁺t / rank, for the correlations Ω of the contrasts.
struct JointTest {
    /// The eigenvectors of Ω, each over the root of its non-zero eigenvalue.
    axes: Vec<Vec<f64>>,
}

impl JointTest {
    /// Leaves out the contrasts whose `t` is NaN.
    fn new(factor: Factor, contrasts: &[f64], rank: usize, t: &[f64]) -> Self {
        let width = t.len();
        let unit = |(contrast, t): (&[f64], &f64)| {
            let kept = if t.is_nan() { 0 } else { factor.rank() };
            let mut unit = Vec::new();
            factor.times(contrast, &mut unit);
            unit.truncate(kept);
            let length = norm(&unit);
            scale(&mut unit, 1.0 / length);
            unit.resize(rank, 0.0);
            unit
        };
        let units: Vec<Vec<f64>> = contrasts.chunks(rank).zip(t).map(unit).collect();
        let cells = || (0..width * width).map(|k| (k / width, k % width));
        let mut correlations: Vec<f64> = cells().map(|(i, j)| dot(&units[i], &units[j])).collect();
        let mut vectors = identity(width);
        let values = diagonalise(&mut correlations, width, &mut vectors);
        let least = 1e-8 * values.iter().copied().fold(0.0, f64::max);
        let kept = vectors.chunks(width).zip(values).filter(|&(_, value)| value > least);
        Self { axes: kept.map(|(v, value)| v.iter().map(|x| x / value.sqrt()).collect()).collect() }
    }

    fn calls(&self, t: &[f64], df: f64, level: f64) -> Vec<bool> {
        let (mut calls, rank) = (vec![false; t.len()], self.axes.len() as f64);
        for current in descending(t, f64::abs) {
            let cap = t[current].abs();
            let shrunk: Vec<f64> =
                t.iter().map(|&t| if t.is_nan() { 0.0 } else { t.clamp(-cap, cap) }).collect();
            let f = self.axes.iter().map(|axis| dot(axis, &shrunk).powi(2)).sum::<f64>() / rank;
            calls[current] = FisherF::new(rank, df).ln_sf(f) <= level.ln();
            if !calls[current] {
                break;
            }
        }
        calls
    }
}
