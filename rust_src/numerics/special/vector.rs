//! Tails and quantiles for whole vectors.

use std::f64::consts::LN_2;

use super::distributions::{ChiSquare, Distribution, FisherF};
use super::log_scale::ln_1m_exp;
use super::normal;
use super::student::{AbsT, TwoSidedT};
use crate::data::per_feature::PerFeature;
use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

/// A family with its degrees of freedom.
#[derive(Clone, Copy)]
pub enum Family<'a> {
    Normal,
    T(PerFeature<'a>),
    ChiSquare(PerFeature<'a>),
    F(PerFeature<'a>, PerFeature<'a>),
}

impl Family<'_> {
    fn check(self, len: usize) -> Result<()> {
        match self {
            Family::Normal => Ok(()),
            Family::T(df) | Family::ChiSquare(df) => df.check(len),
            Family::F(df1, df2) => df1.check(len).and(df2.check(len)),
        }
    }

    /// Upper tails at `x`, or their logarithms.
    pub fn sf(self, x: &[f64], log: bool, workers: &Workers) -> Result<Vec<f64>> {
        let len = x.len();
        self.check(len)?;
        let scaled = |ln_p: f64| if log { ln_p } else { ln_p.exp() };
        match self {
            Family::Normal if log => workers.tabulate(len, |i| normal::ln_sf(x[i])),
            Family::Normal => workers.tabulate(len, |i| normal::sf(x[i])),
            Family::T(df) => {
                let tails = TwoSidedT::new(len, |i| df.at(i));
                match log {
                    true => workers.tabulate(len, |i| tails.ln_sf(x[i], df.at(i))),
                    false => workers.tabulate(len, |i| tails.sf(x[i], df.at(i))),
                }
            }
            Family::ChiSquare(_) | Family::F(..) => workers.tabulate_slow(len, |i| {
                scaled(self.with_positive(i, |distribution| distribution.ln_sf(x[i])))
            }),
        }
    }

    /// The values whose upper tails are `p`, or exp(`p`) if `log`.
    pub fn isf(self, p: &[f64], log: bool, workers: &Workers) -> Result<Vec<f64>> {
        self.check(p.len())?;
        workers.tabulate_slow(p.len(), |i| {
            let p = p[i];
            if let Family::ChiSquare(_) | Family::F(..) = self {
                let ln_p = if log { p } else { p.ln() };
                return self.with_positive(i, |distribution| distribution.ln_isf(ln_p));
            }
            // By symmetry, solve for |x| from twice the smaller tail.
            let (sign, ln_two_sided) = match log {
                true if p > -LN_2 => (-1.0, ln_1m_exp(p) + LN_2),
                true => (1.0, p + LN_2),
                false if p > 0.5 => (-1.0, (2.0 * (1.0 - p)).ln()),
                false => (1.0, (2.0 * p).ln()),
            };
            sign * self.with_positive(i, |distribution| distribution.ln_isf(ln_two_sided))
        })
    }

    /// Calls `ask` with the distribution of the `index`-th |X|, unless a df is NaN.
    fn with_positive(self, index: usize, ask: impl Fn(&dyn Distribution) -> f64) -> f64 {
        let known = |df: PerFeature| !df.at(index).is_nan();
        match self {
            Family::Normal => ask(&AbsT::new(f64::INFINITY)),
            Family::T(df) if known(df) => ask(&AbsT::new(df.at(index))),
            Family::ChiSquare(df) if known(df) => ask(&ChiSquare::new(df.at(index))),
            Family::F(df1, df2) if known(df1) && known(df2) => {
                ask(&FisherF::new(df1.at(index), df2.at(index)))
            }
            _ => f64::NAN,
        }
    }
}
