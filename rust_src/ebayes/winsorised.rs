//! The robust prior from winsorised moments of the log variances (Phipson et al. 2016).

use std::f64::consts::PI;

use super::moments;
use super::outliers::Ratios;
use super::prior::{Prior, Trend};
use super::variances::Variances;
use crate::numerics::quantiles::quantile;
use crate::numerics::search::boundary;
use crate::numerics::smooth::lowess;
use crate::numerics::special::{Distribution, FisherF};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

pub(super) fn fit(variances: &Variances, tails: (f64, f64), workers: &Workers) -> Result<Prior> {
    let (len, covariate) = (variances.len(), variances.covariate.as_deref());
    let plain = moments::fit(variances, workers)?;
    if tails.0.max(tails.1) < 1.0 / len as f64 {
        return Ok(plain);
    }
    let df = variances.most_df();
    let z = log_variances_on(df, variances, &plain, workers)?;
    let trend = match covariate {
        Some(x) => Trend::Lowess(lowess(x, &z, 0.4, 3, workers)?),
        None => Trend::Flat,
    };
    let residuals = workers.tabulate(len, |g| z[g] - trend.at(covariate, g))?;
    let mut scratch = memory::copy(&residuals)?;
    let (low, high) = (quantile(&mut scratch, tails.0), quantile(&mut scratch, 1.0 - tails.1));
    let clamped = |g: usize| residuals[g].max(low).min(high);
    let mean = workers.sum(len, clamped)? / len as f64;
    let variance = workers.sum(len, |g| (clamped(g) - mean).powi(2))? / (len - 1) as f64;

    let rule = gauss_legendre(128);
    let expected = |df_prior: f64| winsorised_log_f(FisherF::new(df, df_prior), tails, &rule);
    let df_prior = if variance <= expected(f64::INFINITY).1 {
        f64::INFINITY
    } else if plain.df == f64::INFINITY {
        return Ok(plain);
    } else {
        // The variance falls as the df rise. Outliers can only have lowered the plain estimate.
        let is_too_few = |share: f64| expected(share / (1.0 - share)).1 > variance;
        let share = boundary(is_too_few, (plain.df / (1.0 + plain.df), 1.0));
        share / (1.0 - share)
    };
    let ln_scale = mean - expected(df_prior).0;
    let f = workers.tabulate(len, |g| (residuals[g] - ln_scale).exp())?;
    let own_df = Ratios::new(f, &[df], df_prior, workers)?.own_df(df_prior, workers)?;
    Ok(Prior { df: df_prior, trend, ln_scale, own_df })
}

/// The log variances, each moved to the value with the same tail on `df` degrees of freedom.
fn log_variances_on(
    df: f64,
    variances: &Variances,
    prior: &Prior,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let (floor, target) = (variances.floor(1e-12)?, FisherF::new(df, prior.df));
    workers.tabulate(variances.len(), |g| {
        let s2 = variances.s2[g].max(floor);
        if variances.df[g] == df {
            return s2.ln();
        }
        let s2_prior = prior.s2(variances.covariate.as_deref(), g);
        let ln_upper = FisherF::new(variances.df[g], prior.df).ln_sf(s2 / s2_prior);
        (target.ln_isf(ln_upper.min(-f64::MIN_POSITIVE)) * s2_prior).ln()
    })
}

/// The mean and variance of ln F, clamped at the quantiles that cut off `tails`.
fn winsorised_log_f(f: FisherF, (lower, upper): (f64, f64), rule: &[(f64, f64)]) -> (f64, f64) {
    let (low, high) = (f.ln_isf((-lower).ln_1p()), f.ln_isf(upper.ln()));
    // The middle is integrated in u = F/(1 + F), where d ln F = du / (u(1 − u)).
    let (start, end) = (low / (1.0 + low), 1.0 / (1.0 + 1.0 / high));
    let mut masses = vec![(low.ln(), lower), (high.ln(), upper)];
    masses.extend(rule.iter().map(|&(node, weight)| {
        let u = start + node * (end - start);
        let density = f.tail(u / (1.0 - u)).ln_density.exp() / (u * (1.0 - u));
        ((u / (1.0 - u)).ln(), weight * (end - start) * density)
    }));
    masses.retain(|&(_, mass)| mass > 0.0);
    let mean: f64 = masses.iter().map(|(z, mass)| z * mass).sum();
    (mean, masses.iter().map(|(z, mass)| (z - mean).powi(2) * mass).sum())
}

/// Nodes and weights for integrals over [0, 1], by Newton's method on Legendre's polynomial.
fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let point = |k: usize| {
        let (mut x, mut slope) = ((PI * (k as f64 + 0.75) / (n + 0.5)).cos(), 0.0);
        for _ in 0..5 {
            let (below, value) = (1..count).fold((1.0, x), |(below, value), j| {
                (value, ((2 * j + 1) as f64 * x * value - j as f64 * below) / (j + 1) as f64)
            });
            slope = n * (x * value - below) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 + x), 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule_integrates_a_high_power() {
        let sum: f64 = gauss_legendre(128).iter().map(|(x, weight)| weight * x.powi(99)).sum();
        assert!((sum - 0.01).abs() < 1e-15);
    }
}
