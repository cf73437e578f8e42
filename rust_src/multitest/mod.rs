//! Adjustment of p-values for multiple testing. NaN is no test, and stays NaN.

mod scale;

pub use scale::Scale;

use crate::ensure;
use crate::error::Result;
use crate::parallel::Workers;
use crate::sort::{Ranking, rank, unrank};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Bh,
    Bonferroni,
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
pub fn rank_by_significance(p: &[f64], scale: Scale, workers: &Workers) -> Result<Ranking> {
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
        Method::Bonferroni => workers.update(p, |_, p| scale.times(p, n)),
        Method::Bh => {
            workers.update(p, |k, p| scale.times(p, n / (k + 1) as f64))?;
            step_up(p, scale);
            Ok(())
        }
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
