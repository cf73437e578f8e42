//! Log counts per million, with precision weights from their mean–variance trend (Law et al. 2014).

use std::f64::consts::LOG2_E;

use super::rows::{block_size, is_seen};
use crate::data::matrix::Matrix;
use crate::linear::{self, Model};
use crate::numerics::dense::scale;
use crate::numerics::smooth::{Curve, adaptive_span, lowess, robust_weighted_lowess};
use crate::numerics::special::ln_each;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

pub struct Voom {
    /// This and `weights` hold one feature after another.
    pub log_cpm: Vec<f64>,
    pub weights: Vec<f64>,
    /// Each feature's mean log count, and the square root of its residual standard deviation.
    /// Features without any count take no part in the trend, and have NaN.
    pub mean_log_count: Vec<f64>,
    pub root_sd: Vec<f64>,
    /// The smoothed `root_sd` at each feature's `mean_log_count`.
    pub trend: Vec<f64>,
}

/// `sizes` are the effective library sizes. Without a `span`, it adapts to the number of features.
/// The trend leaves out the counts that `is_structural` marks, one feature after another.
pub fn voom(
    counts: Matrix,
    sizes: &[f64],
    model: &Model,
    span: Option<f64>,
    is_structural: Option<&[bool]>,
    workers: &Workers,
) -> Result<Voom> {
    let (features, samples) = (counts.features(), counts.samples());
    ensure!(sizes.len() == samples && samples > 0, "Give one library size for each sample.");
    ensure!(is_structural.is_none_or(|mask| mask.len() == features * samples), "Mark each count.");
    let fill_rows = |fill: &(dyn Fn(usize, &mut [f64]) + Sync)| {
        let (mut rows, size) = (memory::zeros(features * samples)?, block_size(counts));
        workers.for_each(rows.chunks_mut(size * samples).enumerate(), |(block, rows)| {
            rows.chunks_mut(samples).enumerate().for_each(|(k, row)| fill(block * size + k, row));
        })?;
        Ok(rows)
    };
    let per_million: Vec<f64> = sizes.iter().map(|size| 1e6 / (size + 1.0)).collect();
    let log_cpm = fill_rows(&|feature, row| {
        counts.copy_row(feature, row);
        row.iter_mut().zip(&per_million).for_each(|(y, factor)| *y = (*y + 0.5) * factor);
        ln_each(row);
        scale(row, LOG2_E);
    })?;
    let fit = linear::fit(Matrix::from_rows(&log_cpm, samples), None, model, workers)?;

    let to_log_count: Vec<f64> = sizes.iter().map(|size| ((size + 1.0) / 1e6).log2()).collect();
    let mean_shift = to_log_count.iter().sum::<f64>() / samples as f64;
    let is_seen = is_seen(counts, workers)?;
    let if_seen = |g: usize, value: f64| if is_seen[g] { value } else { f64::NAN };
    let mut mean_log_count =
        workers.tabulate(features, |g| if_seen(g, fit.mean[g] + mean_shift))?;
    let mut root_sd = workers.tabulate(features, |g| if_seen(g, fit.s2[g].sqrt().sqrt()))?;

    let zeros_of = |g: usize| is_structural.map_or(&[][..], |mask| &mask[g * samples..][..samples]);
    let has_zeros = |&g: &usize| is_seen[g] && zeros_of(g).contains(&true);
    let partial = memory::collect(features, (0..features).filter(has_zeros))?;
    let mut df = memory::copy(&fit.df)?;
    if !partial.is_empty() {
        let values = partial.iter().flat_map(|&g| log_cpm[g * samples..].iter().zip(zeros_of(g)));
        let rest = values.map(|(&y, &is_zero)| if is_zero { f64::NAN } else { y });
        let rest = memory::collect(partial.len() * samples, rest)?;
        let own = linear::fit(Matrix::from_rows(&rest, samples), None, model, workers)?;
        for (k, &g) in partial.iter().enumerate() {
            mean_log_count[g] = own.mean[k] + mean_shift;
            (root_sd[g], df[g]) = (own.s2[k].sqrt().sqrt(), own.df[k]);
        }
    }
    let smoothed = |values: &[f64]| {
        memory::collect(
            features,
            (0..features).filter(|&g| !root_sd[g].is_nan()).map(|g| values[g]),
        )
    };
    let (x, y) = (smoothed(&mean_log_count)?, smoothed(&root_sd)?);
    let span = span.unwrap_or(adaptive_span(features, 50.0));
    let curve = match x.len() {
        ..2 => Curve { x: vec![0.0], y: vec![1.0] },
        _ if partial.is_empty() => lowess(&x, &y, span, 3, workers)?,
        _ => robust_weighted_lowess(&x, &y, &smoothed(&df)?, span, 3, workers)?,
    };
    ensure!(
        curve.y.iter().all(|&root_sd| root_sd > 0.0),
        "The mean-variance trend falls to zero, so it gives no weights. Remove the features with \
         low or constant counts (see is_expressed), and check that no sample is there twice."
    );

    let trend_at = curve.indexed();
    let weights = fill_rows(&|feature, row| {
        let (effects, offset) = fit.effects[feature * (model.rank() + 1)..].split_at(model.rank());
        row.iter_mut().zip(&to_log_count).for_each(|(x, shift)| *x = offset[0] + shift);
        model.add_fitted(effects, row);
        row.iter_mut().for_each(|x| *x = trend_at(*x));
        row.iter_mut().for_each(|x| *x = 1.0 / ((*x * *x) * (*x * *x)));
    })?;
    let trend = workers.tabulate(features, |g| curve.at(mean_log_count[g]))?;
    Ok(Voom { log_cpm, weights, mean_log_count, root_sd, trend })
}
