//! Tails and quantiles for whole vectors.

use std::f64::consts::LN_2;

use super::{AbsT, ChiSquare, Distribution, FisherF, TwoSidedT, ln_1m_exp, normal};
use crate::ensure;
use crate::error::Result;
use crate::parallel::Workers;

/// A family with its degrees of freedom: each slice holds one value, or one for each argument.
#[derive(Clone, Copy)]
pub enum Family<'a> {
    Normal,
    T(&'a [f64]),
    ChiSquare(&'a [f64]),
    F(&'a [f64], &'a [f64]),
}

#[inline]
fn at(values: &[f64], index: usize) -> f64 {
    values[index.min(values.len() - 1)]
}

impl Family<'_> {
    fn check(self, len: usize) -> Result<()> {
        let fits = |df: &[f64]| df.len() == 1 || df.len() == len;
        let all_fit = match self {
            Family::Normal => true,
            Family::T(df) | Family::ChiSquare(df) => fits(df),
            Family::F(df1, df2) => fits(df1) && fits(df2),
        };
        ensure!(all_fit, "Give one df, or one for each of the {len} values.");
        Ok(())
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
                let tails = TwoSidedT::new(len, |i| at(df, i));
                match log {
                    true => workers.tabulate(len, |i| tails.ln_sf(x[i], at(df, i))),
                    false => workers.tabulate(len, |i| tails.sf(x[i], at(df, i))),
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
        let known = |df: &[f64]| !at(df, index).is_nan();
        match self {
            Family::Normal => ask(&AbsT::new(f64::INFINITY)),
            Family::T(df) if known(df) => ask(&AbsT::new(at(df, index))),
            Family::ChiSquare(df) if known(df) => ask(&ChiSquare::new(at(df, index))),
            Family::F(df1, df2) if known(df1) && known(df2) => {
                ask(&FisherF::new(at(df1, index), at(df2, index)))
            }
            _ => f64::NAN,
        }
    }
}
