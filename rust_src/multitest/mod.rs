//! Adjustment of p-values for multiple testing. NaN is no test, and stays NaN.

pub mod filtering;
mod hommel;
mod scale;

pub use scale::Scale;

use crate::numerics::sort::{Ranking, rank, unrank};
use crate::numerics::special::gamma::log_minus_digamma;
use crate::numerics::special::ln_1m_exp;
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{BLOCK, RUN, Workers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Bh,
    By,
    Bonferroni,
    Sidak,
    Holm,
    Hochberg,
    Hommel,
}

/// Adjusted p-values, in the order and on the scale of `p`. `n_tests` counts also tests that are
/// not in `p`, which are taken to have p = 1.
pub fn adjust(
    p: &[f64],
    scale: Scale,
    method: Method,
    n_tests: Option<usize>,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let Ranking { mut sorted, order } = rank_by_significance(p, scale, workers)?;
    adjust_ranked(&mut sorted, scale, method, n_tests, workers)?;
    unrank(&sorted, &order, workers)
}

/// Ranks p-values with the most significant first and NaN last.
fn rank_by_significance(p: &[f64], scale: Scale, workers: &Workers) -> Result<Ranking> {
    if scale == Scale::Plain {
        return rank(p.len(), |i| p[i], workers);
    }
    let mut ranking = rank(p.len(), |i| -p[i], workers)?;
    workers.update(&mut ranking.sorted, |_, x| -x)?;
    Ok(ranking)
}

/// Adjusts, in place, p-values that are ranked by significance.
pub fn adjust_ranked(
    ranked: &mut [f64],
    scale: Scale,
    method: Method,
    n_tests: Option<usize>,
    workers: &Workers,
) -> Result<()> {
    let tested = ranked.partition_point(|p| !p.is_nan());
    let p = &mut ranked[..tested];
    let n = n_tests.unwrap_or(tested);
    ensure!(n >= tested, "n_tests is {n}, but {tested} p-values were given. Count them all.");
    let n = n as f64;
    match method {
        Method::Bh => scale_by(p, scale, |rank| n / rank, workers)?,
        Method::By => {
            let harmonic = harmonic_number(n);
            scale_by(p, scale, |rank| harmonic * n / rank, workers)?
        }
        Method::Bonferroni => scale_by(p, scale, |_| n, workers)?,
        Method::Sidak => workers.update(p, |_, p| sidak(p, scale, n))?,
        Method::Holm | Method::Hochberg => scale_by(p, scale, |rank| n + 1.0 - rank, workers)?,
        Method::Hommel => hommel::adjust(p, scale, n, workers)?,
    }
    match method {
        Method::Bh | Method::By | Method::Hochberg => step_up(p, scale),
        Method::Holm => step_down(p, scale),
        Method::Bonferroni | Method::Sidak | Method::Hommel => {}
    }
    Ok(())
}

/// Multiplies each p by the `factor` of its rank, from 1.
fn scale_by(
    p: &mut [f64],
    scale: Scale,
    factor: impl Fn(f64) -> f64 + Sync,
    workers: &Workers,
) -> Result<()> {
    workers.update_runs(p, |first, run| {
        let mut factors = [0.0; RUN];
        let factors = &mut factors[..run.len()];
        (1u32..).zip(&mut *factors).for_each(|(k, x)| *x = factor(first as f64 + f64::from(k)));
        scale.each_times(run, factors);
    })
}

/// For each of the ascending `cuts`, the number of p-values at or above it.
pub fn count_at_least(
    p: &[f64],
    scale: Scale,
    cuts: &[f64],
    workers: &Workers,
) -> Result<Vec<u64>> {
    let empty = || vec![0; cuts.len() + 1];
    let histograms = workers.for_each_with(p.chunks(BLOCK), empty, |counts, block| {
        for p in block.iter().map(|&p| scale.to_plain(p)) {
            counts[cuts.partition_point(|&cut| cut <= p)] += 1;
        }
    })?;
    Ok((1..=cuts.len()).map(|k| histograms.iter().flat_map(|counts| &counts[k..]).sum()).collect())
}

/// 1 + 1/2 + … + 1/n.
fn harmonic_number(n: f64) -> f64 {
    ((n + 1.0).ln() - log_minus_digamma(n + 1.0) + log_minus_digamma(1.0)).max(1.0)
}

/// 1 − (1 − p)ⁿ.
fn sidak(p: f64, scale: Scale, n: f64) -> f64 {
    match scale {
        Scale::Plain => -(n * (-p).ln_1p()).exp_m1(),
        // This far out it is np to rounding, and p itself may underflow.
        Scale::NegLog10 if p > 100.0 => scale.times(p, n),
        Scale::NegLog10 => scale.of_ln(ln_1m_exp(n * ln_1m_exp(scale.to_ln(p)))),
    }
}

/// Raises each value to the largest of those before it.
fn step_down(p: &mut [f64], scale: Scale) {
    for k in 1..p.len() {
        p[k] = if scale.is_below(p[k], p[k - 1]) { p[k - 1] } else { p[k] };
    }
}

/// Lowers each value to the smallest of those after it.
fn step_up(p: &mut [f64], scale: Scale) {
    let mut best = scale.one();
    for p in p.iter_mut().rev() {
        best = if scale.is_below(*p, best) { *p } else { best };
        *p = best;
    }
}
