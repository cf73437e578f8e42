//! The two scales on which p-values travel.

use std::f64::consts::{LN_10, LOG10_E};

use crate::numerics::dense::scale;
use crate::numerics::special::{exp_each, ln_each};
use crate::runtime::error::{Error, Result, ensure};
use crate::runtime::parallel::{BLOCK, Workers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Plain,
    /// −log₁₀ p, which does not underflow.
    NegLog10,
}

impl Scale {
    pub fn new(neg_log10: bool) -> Self {
        if neg_log10 { Scale::NegLog10 } else { Scale::Plain }
    }

    /// p = 1.
    #[inline]
    pub fn one(self) -> f64 {
        if self == Scale::Plain { 1.0 } else { 0.0 }
    }

    /// Whether `a` stands for a smaller p-value than `b`.
    #[inline]
    pub fn is_below(self, a: f64, b: f64) -> bool {
        if self == Scale::Plain { a < b } else { a > b }
    }

    /// min(1, p × factor).
    #[inline]
    pub fn times(self, p: f64, factor: f64) -> f64 {
        let product = if self == Scale::Plain { p * factor } else { p - factor.ln() * LOG10_E };
        if self.is_below(self.one(), product) { self.one() } else { product }
    }

    #[inline]
    pub fn to_ln(self, p: f64) -> f64 {
        if self == Scale::Plain { p.ln() } else { -LN_10 * p }
    }

    /// `to_ln` of many values, in place.
    pub fn each_to_ln(self, p: &mut [f64]) {
        match self {
            Scale::Plain => ln_each(p),
            Scale::NegLog10 => scale(p, -LN_10),
        }
    }

    /// `to_plain` likewise.
    pub fn each_to_plain(self, p: &mut [f64]) {
        if self == Scale::NegLog10 {
            self.each_to_ln(p);
            exp_each(p);
        }
    }

    /// `times` likewise. It uses up the `factors`.
    pub fn each_times(self, p: &mut [f64], factors: &mut [f64]) {
        if self == Scale::NegLog10 {
            ln_each(factors);
        }
        for (p, &factor) in p.iter_mut().zip(&*factors) {
            let product = if self == Scale::Plain { *p * factor } else { *p - factor * LOG10_E };
            *p = if self.is_below(self.one(), product) { self.one() } else { product };
        }
    }

    #[inline]
    pub fn of_ln(self, ln_p: f64) -> f64 {
        if self == Scale::Plain { ln_p.exp() } else { 0.0 - LOG10_E * ln_p }
    }

    #[inline]
    pub fn to_neg_log10(self, p: f64) -> f64 {
        if self == Scale::Plain { 0.0 - p.log10() } else { p }
    }

    #[inline]
    pub fn to_plain(self, p: f64) -> f64 {
        if self == Scale::Plain { p } else { (-LN_10 * p).exp() }
    }

    /// Refuses values that are no p-values on this scale. `name` is the user's name for them.
    pub fn check(self, p: &[f64], name: &str, workers: &Workers) -> Result<()> {
        let highest = if self == Scale::Plain { 1.0 } else { f64::INFINITY };
        let is_bad = |p: f64| p < 0.0 || p > highest;
        let count_bad = |block: &[f64]| block.iter().filter(|&&p| is_bad(p)).count();
        let counts = workers.map(p.chunks(8 * BLOCK), count_bad)?;
        let count: usize = counts.iter().sum();
        let Some(first) = (count > 0).then(|| p.iter().position(|&p| is_bad(p))).flatten() else {
            return Ok(());
        };
        let (fault, advice) = match self {
            Scale::Plain => ("outside [0, 1]", "If they are -log10 p, pass neg_log10=True."),
            Scale::NegLog10 => {
                ("negative", "neg_log10=True takes -log10 p: change the sign of a plain log10 p.")
            }
        };
        Err(Error::Invalid(format!(
            "{count} of {} values of {name} are {fault} (the first is {:?}, at position {first}). \
             {advice}",
            p.len(),
            p[first]
        )))
    }

    /// As `check`, for all the tests of a study, where a tenth of null values of −log₁₀ p exceed 1.
    pub fn check_every_test(self, p: &[f64], name: &str, workers: &Workers) -> Result<()> {
        const ENOUGH_TO_TELL: usize = 1000;
        self.check(p, name, workers)?;
        let looks_plain = self == Scale::NegLog10
            && !p.iter().any(|&p| p > 1.0)
            && p.iter().filter(|p| !p.is_nan()).count() >= ENOUGH_TO_TELL;
        ensure!(
            !looks_plain,
            "neg_log10=True, but no value of {name} is above 1, so they look like plain p-values. \
             Pass -np.log10 of them, or pass plain p-values throughout and leave neg_log10 out."
        );
        Ok(())
    }
}
