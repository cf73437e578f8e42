//! Distributions on the positive half-line: their tails, and one quantile search for all.

use std::f64::consts::LN_2;

use super::gamma::{LN_SQRT_2PI, log_deficit, stirling_error};
use super::incomplete::{beta_is_direct, beta_ratio, lower_gamma_ratio, upper_gamma_ratio};
use super::log_scale::ln_1m_exp;

/// The tail that was computed directly, which is never close to 1.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    pub is_upper: bool,
    /// ln of x times the density at x.
    pub ln_density: f64,
    /// ln of the tail over x times the density.
    pub ln_ratio: f64,
}

impl Tail {
    pub(super) fn new(is_upper: bool, ln_density: f64, ratio: f64) -> Self {
        Self { is_upper, ln_density, ln_ratio: ratio.ln() }
    }

    /// The tail at x = ∞ or, if not `is_upper`, at x ≤ 0.
    fn empty(is_upper: bool) -> Self {
        Self::new(is_upper, f64::NEG_INFINITY, 1.0)
    }

    fn ln_side(self, upper: bool) -> f64 {
        let direct = (self.ln_density + self.ln_ratio).clamp(f64::NEG_INFINITY, 0.0);
        if upper == self.is_upper { direct } else { ln_1m_exp(direct) + 0.0 }
    }
}

pub trait Distribution {
    /// The tail at a finite x > 0.
    fn interior_tail(&self, x: f64) -> Tail;

    /// A value in the bulk, from which to search for quantiles.
    fn centre(&self) -> f64 {
        1.0
    }

    fn tail(&self, x: f64) -> Tail {
        match x {
            _ if x.is_nan() => Tail::new(true, x, x),
            f64::INFINITY => Tail::empty(true),
            ..=0.0 => Tail::empty(false),
            _ => self.interior_tail(x),
        }
    }

    fn ln_sf(&self, x: f64) -> f64 {
        self.tail(x).ln_side(true)
    }

    /// The x with `ln_sf(x) = ln_p`.
    fn ln_isf(&self, ln_p: f64) -> f64 {
        match ln_p {
            _ if ln_p.is_nan() => return ln_p,
            f64::NEG_INFINITY => return f64::INFINITY,
            0.0.. => return 0.0,
            _ => {}
        }
        // Newton's method in ln x on the smaller tail, kept inside a bracket. The function solved
        // is ln(−ln tail), which is close to a line where the tail falls exponentially.
        let upper = ln_p < -LN_2;
        let target = if upper { ln_p } else { ln_1m_exp(ln_p) };
        let (mut low, mut high) = (f64::from_bits(1), f64::MAX);
        let mut x = self.centre();
        for _ in 0..200 {
            let tail = self.tail(x);
            let value = tail.ln_side(upper);
            if (value > target) == upper {
                low = x;
            } else {
                high = x;
            }
            let ln_ratio =
                if tail.is_upper == upper { tail.ln_ratio } else { value - tail.ln_density };
            let outward = (target / value).ln() * -value * ln_ratio.exp();
            let step = if upper { outward } else { -outward };
            let next = x * step.exp();
            if step.abs() < 1e-10 && (value / target - 1.0).abs() < 1e-7 {
                return next;
            }
            x = if low < next && next < high { next } else { low.sqrt() * high.sqrt() };
            if high <= low * (1.0 + 4.0 * f64::EPSILON) {
                break;
            }
        }
        if high == f64::MAX { f64::INFINITY } else { x }
    }
}

#[derive(Clone, Copy)]
pub struct ChiSquare {
    df: f64,
    ln_constant: f64,
}

impl ChiSquare {
    pub fn new(df: f64) -> Self {
        Self { df, ln_constant: 0.5 * (0.5 * df).ln() - LN_SQRT_2PI - stirling_error(0.5 * df) }
    }
}

impl Distribution for ChiSquare {
    fn centre(&self) -> f64 {
        self.df
    }

    fn interior_tail(&self, x: f64) -> Tail {
        let (df, a) = (self.df, 0.5 * self.df);
        // Stirling's form of (x/2)ᵃ exp(−x/2) / Γ(a): the large terms cancel on paper.
        let deficit = match (x - df) / df {
            f64::INFINITY => 0.5 * x,
            u => a * log_deficit(u, || ln_quotient(x, df)),
        };
        let is_upper = x >= df + 2.0;
        let ratio = if is_upper { upper_gamma_ratio } else { lower_gamma_ratio };
        Tail::new(is_upper, self.ln_constant - deficit, ratio(a, 0.5 * x))
    }
}

/// ln(a/b), even where the quotient leaves the range of floats.
pub(super) fn ln_quotient(a: f64, b: f64) -> f64 {
    if (a / b).is_normal() { (a / b).ln() } else { a.ln() - b.ln() }
}

/// The F distribution. The denominator's df may be infinite.
#[derive(Clone, Copy)]
pub struct FisherF {
    a: f64,
    b: f64,
    ln_constant: f64,
}

impl FisherF {
    pub fn new(df1: f64, df2: f64) -> Self {
        // From 10⁴⁰ up the tails equal their chi-square limit wherever they exceed exp(−10²⁰).
        let (a, b) = (0.5 * if df2 > 1e40 { f64::INFINITY } else { df2 }, 0.5 * df1);
        let errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b);
        Self { a, b, ln_constant: 0.5 * (b / (1.0 + b / a)).ln() - LN_SQRT_2PI - errors }
    }
}

impl Distribution for FisherF {
    fn interior_tail(&self, f: f64) -> Tail {
        let Self { a, b, ln_constant } = *self;
        if a == f64::INFINITY {
            return ChiSquare { df: 2.0 * b, ln_constant }.tail(2.0 * b * f);
        }
        // The upper tail is I_x(a, b) with x = a/(a + bf). Dividing through by a large f keeps
        // every term in range.
        let scale = f.max(1.0);
        let total = a / scale + b * (f / scale);
        let (x, y) = (a / scale / total, b * (f / scale) / total);
        let excess = (f - 1.0) / scale / total;
        // Stirling's form of xᵃyᵇ / B(a, b), about the mode where x = a/(a + b).
        let deficit = a * log_deficit(-b * excess, || ln_quotient((a + b) / total, scale))
            + b * log_deficit(a * excess, || ln_quotient(f / scale, total / (a + b)));
        let lambda = a * b * excess;
        let is_upper = beta_is_direct(a, b, lambda);
        let ratio =
            if is_upper { beta_ratio(a, b, x, y, lambda) } else { beta_ratio(b, a, y, x, -lambda) };
        Tail::new(is_upper, ln_constant - deficit, ratio)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closed_forms() {
        for x in [1e-9, 0.3, 2.0, 50.0, 1e5] {
            assert!((ChiSquare::new(2.0).ln_sf(x) / (-x / 2.0) - 1.0).abs() < 1e-13);
            assert!((FisherF::new(2.0, 2.0).ln_sf(x) / -x.ln_1p() - 1.0).abs() < 1e-13);
        }
    }

    #[test]
    fn quantiles_invert_tails() {
        for ln_p in [-1e-30, -1e-3, -0.7, -5.0, -900.0] {
            let f = FisherF::new(3.0, 40.0);
            assert!((f.ln_sf(f.ln_isf(ln_p)) / ln_p - 1.0).abs() < 1e-12, "{ln_p}");
        }
    }
}
