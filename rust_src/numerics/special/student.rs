//! Student's t distribution, through the distribution of |T|.

use std::collections::BTreeMap;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::distributions::{Distribution, Tail, ln_quotient};
use super::gamma::{LN_SQRT_2PI, ln_gamma_step};
use super::incomplete::{beta_is_direct, beta_ratio};
use super::normal;
use super::piecewise::Piecewise;

/// |T| on `df` degrees of freedom, which may be infinite. Its upper tail is the two-sided p-value.
#[derive(Clone, Copy)]
pub struct AbsT {
    df: f64,
    /// ln(2 / B(df/2, ½)).
    ln_constant: f64,
}

impl AbsT {
    pub fn new(df: f64) -> Self {
        // From 10⁴⁰ up the tails equal the normal ones wherever they exceed exp(−10²⁰).
        let df = if df > 1e40 { f64::INFINITY } else { df };
        let ln_gamma_ratio = ln_gamma_step(0.5 * df, 0.5);
        Self { df, ln_constant: ln_gamma_ratio + 0.5 * df.ln() + LN_2 - LN_SQRT_2PI }
    }
}

impl Distribution for AbsT {
    fn interior_tail(&self, t: f64) -> Tail {
        let (df, a) = (self.df, 0.5 * self.df);
        if df == f64::INFINITY {
            let ln_density = normal::ln_pdf(t) + t.ln() + LN_2;
            return match t {
                1.0.. => Tail::new(true, ln_density, normal::mills_ratio(t) / t),
                _ => Tail::new(false, ln_density, libm::erf(t * FRAC_1_SQRT_2) / ln_density.exp()),
            };
        }
        // The upper tail is I_x(df/2, ½) with x = 1/(1 + odds).
        let odds = t * t / df;
        let (x, y) = (1.0 / (1.0 + odds), 1.0 / (1.0 + 1.0 / odds));
        let ln_odds = || 2.0 * ln_quotient(t, df.sqrt());
        let ln_x = if odds < 1e300 { -odds.ln_1p() } else { -ln_odds() };
        let ln_y = if odds > 1e-300 { y.ln() } else { ln_odds() };
        let lambda = a * y - 0.5 * x;
        let is_upper = beta_is_direct(a, 0.5, lambda);
        let ratio = match is_upper {
            true => beta_ratio(a, 0.5, x, y, lambda),
            false => beta_ratio(0.5, a, y, x, -lambda),
        };
        Tail::new(is_upper, a * ln_x + (0.5 * ln_y + self.ln_constant), 0.5 * ratio)
    }
}

type Table = Piecewise<Box<dyn Fn(f64) -> f64 + Sync>>;

/// Two-sided p-values for many t. With one df, the log tail is a smooth function of |t|, so each
/// df that is common gets a table.
pub struct TwoSidedT {
    tabled_df: Vec<f64>,
    tables: Vec<Table>,
}

impl TwoSidedT {
    /// Prepares for `len` statistics, the i-th on `df(i)` degrees of freedom.
    pub fn new(len: usize, df: impl Fn(usize) -> f64) -> Self {
        // A table costs about as much as this many direct values.
        const WORTH_A_TABLE: usize = 400;
        let stride = (len / 4096) | 1;
        let mut counts = BTreeMap::new();
        for df in (0..len).step_by(stride).map(df).filter(|&df| df >= 0.5) {
            *counts.entry(df.to_bits()).or_insert(0) += 1;
        }
        counts.retain(|_, &mut seen| seen > 1 && seen * stride >= WORTH_A_TABLE);
        let tabled_df: Vec<f64> = counts.into_keys().map(f64::from_bits).collect();
        let table = |&df: &f64| {
            let distribution = AbsT::new(df);
            Table::new(4, Box::new(move |t| distribution.ln_sf(t)))
        };
        Self { tables: tabled_df.iter().map(table).collect(), tabled_df }
    }

    /// ln Pr(|T| ≥ |t|).
    #[inline(always)]
    pub fn ln_p(&self, t: f64, df: f64) -> f64 {
        let index = self.tabled_df.partition_point(|&tabled| tabled < df);
        // A table's error is absolute, so it cannot serve where the log nears 0.
        if self.tabled_df.get(index) == Some(&df) && t.abs() > 1e-2 {
            self.tables[index].at(t.abs())
        } else if df > 0.0 {
            AbsT::new(df).ln_sf(t.abs())
        } else {
            f64::NAN
        }
    }

    /// ln Pr(T ≥ t).
    #[inline]
    pub fn ln_sf(&self, t: f64, df: f64) -> f64 {
        let ln_p = self.ln_p(t, df);
        if t < 0.0 { (-0.5 * ln_p.exp()).ln_1p() + 0.0 } else { ln_p - LN_2 }
    }

    /// Pr(T ≥ t).
    #[inline]
    pub fn sf(&self, t: f64, df: f64) -> f64 {
        // The sign of t is a coin toss, so arithmetic stands in for a branch.
        let sign = 1f64.copysign(t);
        (0.5 - 0.5 * sign) + sign * 0.5 * self.ln_p(t, df).exp()
    }
}
