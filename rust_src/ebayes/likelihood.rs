//! The prior by profile likelihood, for unequal residual df (Chen et al. 2024).

use super::outliers::Ratios;
use super::prior::{Prior, Trend};
use super::variances::Variances;
use crate::multitest::{Method, Scale, adjust};
use crate::numerics::dense::dot;
use crate::numerics::quantiles::{median, quantile};
use crate::numerics::search::minimise;
use crate::numerics::smooth::{adaptive_span, lowess, weighted_lowess};
use crate::numerics::special::gamma::{ln_gamma_step, log_minus_digamma, trigamma};
use crate::numerics::special::ln_1m_exp;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

/// `robustness` holds a weight from 0 to 1 for each feature's log likelihood; by default all are 1.
pub(super) fn fit(
    variances: &Variances,
    robustness: Option<&[f64]>,
    workers: &Workers,
) -> Result<Prior> {
    let Variances { s2, df, .. } = variances;
    let (len, covariate) = (variances.len(), variances.covariate.as_deref());
    let robustness_of = |g: usize| robustness.map_or(1.0, |robustness| robustness[g]);
    let (mut floor, mut weight_by_df) = (variances.floor(1e-12)?, variances.df_counts.clone());
    if let Some(robustness) = robustness {
        let mut weighted =
            memory::collect(len, (0..len).filter(|&g| robustness[g] > 0.0).map(|g| s2[g]))?;
        floor = 1e-12 * median(&mut weighted);
        weight_by_df.fill(0.0);
        (0..len).for_each(|g| weight_by_df[df[g] as usize] += robustness[g]);
    }
    let bias = variances.by_half_df(log_minus_digamma);
    let precision = variances.by_half_df(|a| 1.0 / trigamma(a));
    let e = |g: usize| s2[g].max(floor).ln() + bias[df[g] as usize];
    let weight = |g: usize| robustness_of(g) * precision[df[g] as usize];

    let (trend, mean) = match covariate {
        Some(x) => {
            let (e, weights) = (workers.tabulate(len, e)?, workers.tabulate(len, weight)?);
            (smooth(x, &e, weights, workers)?, 0.0)
        }
        None => {
            let total = dot(&weight_by_df, &precision);
            (Trend::Flat, workers.sum(len, |g| weight(g) * e(g))? / total)
        }
    };
    // a s² / exp(ē), which is all that the likelihood needs of a feature besides its a = df/2.
    let unit = (-mean).exp();
    let scaled = workers.tabulate(len, |g| {
        let unit = if covariate.is_some() { (-trend.at(covariate, g)).exp() } else { unit };
        0.5 * df[g] * s2[g].max(floor) * unit
    })?;

    let deviance = |share: f64| {
        let b = share / (1.0 - share);
        let gap = log_minus_digamma(b);
        let constants = variances.by_half_df(|a| ln_gamma_step(b, a) + a * gap);
        let kernels = workers.map(ranges(len, 4 * BLOCK), |block| {
            let robustness = robustness.map(|robustness| &robustness[block.clone()]);
            kernel_sum(&scaled[block.clone()], &df[block], robustness, b, gap.exp() / b)
        })?;
        Ok(kernels.iter().sum::<f64>() - dot(&weight_by_df, &constants))
    };
    // limma's variable, interval and tolerance, so that the search stops where limma's does.
    let share = minimise(deviance, (0.5, 0.9998), 0.5f64.powi(13))?;
    let b = share / (1.0 - share);
    Ok(Prior { df: 2.0 * b, trend, ln_scale: mean - log_minus_digamma(b), own_df: None })
}

/// Σ robustness (df/2 + b) ln(1 + scaled × unit).
fn kernel_sum(scaled: &[f64], df: &[f64], robustness: Option<&[f64]>, b: f64, unit: f64) -> f64 {
    const RUN: usize = 32;
    let run_sum = |(run, (scaled, df)): (usize, (&[f64], &[f64]))| {
        // Features that share their factor can share one logarithm.
        if robustness.is_none() && df.iter().fold(true, |same, &other| same & (other == df[0])) {
            let mut products = [1.0; 4];
            for four in scaled.chunks(4) {
                products.iter_mut().zip(four).for_each(|(product, x)| *product *= 1.0 + x * unit);
            }
            let product: f64 = products.iter().product();
            if product.is_finite() {
                return (0.5 * df[0] + b) * product.ln();
            }
        }
        let term = |k: usize| (0.5 * df[k] + b) * (1.0 + scaled[k] * unit).ln();
        (0..df.len())
            .map(|k| robustness.map_or(1.0, |robustness| robustness[run * RUN + k]) * term(k))
            .sum()
    };
    scaled.chunks(RUN).zip(df.chunks(RUN)).enumerate().map(run_sum).sum()
}

fn smooth(x: &[f64], e: &[f64], mut weights: Vec<f64>, workers: &Workers) -> Result<Trend> {
    let span = adaptive_span(x.len(), 500.0);
    let quartile = quantile(&mut memory::copy(&weights)?, 0.75).max(f64::MIN_POSITIVE);
    weights.iter_mut().for_each(|w| *w = (*w / quartile).clamp(1e-8, 100.0));
    Ok(Trend::Lowess(match weights.iter().all(|&w| w == weights[0]) {
        true => lowess(x, e, span, 0, workers)?,
        false => weighted_lowess(x, e, &weights, span, workers)?,
    }))
}

/// Refits with less weight on the variances that the first fit finds extreme. The weight of such a
/// variance is its BH-adjusted two-sided p-value under that fit.
pub(super) fn fit_robustly(variances: &Variances, workers: &Workers) -> Result<Prior> {
    const OUTLIER_FDR: f64 = 0.3;
    let (len, covariate) = (variances.len(), variances.covariate.as_deref());
    let first = fit(variances, None, workers)?;
    let f = workers.tabulate(len, |g| variances.s2[g] / first.s2(covariate, g))?;
    let ratios = Ratios::new(f, &variances.df, first.df, workers)?;
    let two_sided = workers.tabulate(len, |g| {
        let ln_upper = ratios.ln_upper[g];
        2.0 * ln_upper.min(ln_1m_exp(ln_upper)).exp()
    })?;
    let mut robustness = adjust(&two_sided, Scale::Plain, Method::Bh, None, workers)?;
    if robustness.iter().all(|&q| q > OUTLIER_FDR) || robustness.iter().all(|&q| q == 0.0) {
        return Ok(first);
    }
    workers.update(&mut robustness, |_, q| if q > OUTLIER_FDR { 1.0 } else { q })?;
    let second = fit(variances, Some(&robustness), workers)?;
    Ok(Prior { own_df: ratios.own_df(second.df, workers)?, ..second })
}
