//! The gamma function's relatives, each written as a small remainder so that large arguments
//! lose nothing to cancellation.

pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;

/// Bernoulli numbers B₂, B₄, …, B₁₆. With them the asymptotic series are exact from 10 up.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];
const ASYMPTOTIC: f64 = 10.0;

/// Σ B₂ₖ weight(2k) / x²ᵏ⁻².
fn bernoulli_series(x: f64, weight: impl Fn(f64) -> f64) -> f64 {
    let step = 1.0 / (x * x);
    let terms = BERNOULLI.iter().enumerate().rev();
    terms.fold(0.0, |sum, (k, b)| sum * step + b * weight(2.0 * k as f64 + 2.0))
}

/// Steps `x` up to the asymptotic range, summing `term` over the arguments passed.
fn step_up(mut x: f64, term: impl Fn(f64) -> f64) -> (f64, f64) {
    let mut sum = 0.0;
    while x < ASYMPTOTIC {
        sum += term(x);
        x += 1.0;
    }
    (x, sum)
}

/// ln Γ(x) less Stirling's approximation (x − ½) ln x − x + ½ ln 2π.
pub fn stirling_error(x: f64) -> f64 {
    if x < ASYMPTOTIC {
        return libm::lgamma(x) - (x - 0.5) * x.ln() + x - LN_SQRT_2PI;
    }
    bernoulli_series(x, |n| 1.0 / (n * (n - 1.0))) / x
}

/// ln Γ(x + step) − ln Γ(x) − step ln x, which tends to 0 as x grows.
pub fn ln_gamma_step(x: f64, step: f64) -> f64 {
    (x + step - 0.5) * (step / x).ln_1p() - step + stirling_error(x + step) - stirling_error(x)
}

/// ln x − ψ(x), which is 0 at infinity.
pub fn log_minus_digamma(x: f64) -> f64 {
    let (y, passed) = step_up(x, f64::recip);
    let shift = if y > x { (x / y).ln() + passed } else { 0.0 };
    shift + 0.5 / y + bernoulli_series(y, f64::recip) / (y * y)
}

/// ψ′(x).
pub fn trigamma(x: f64) -> f64 {
    let (y, passed) = step_up(x, |x| x.powi(-2));
    passed + (1.0 + (0.5 + bernoulli_series(y, |_| 1.0) / y) / y) / y
}

/// ψ″(x).
fn tetragamma(x: f64) -> f64 {
    let (y, passed) = step_up(x, |x| 2.0 * x.powi(-3));
    -passed - (1.0 + (1.0 + bernoulli_series(y, |n| n + 1.0) / y) / y) / (y * y)
}

/// The x > 0 with ψ′(x) = v.
pub fn trigamma_inverse(v: f64) -> f64 {
    // 1/ψ′ is convex, increasing and above x − ½, so Newton's method on it falls monotonically
    // to the root (Smyth 2004, appendix).
    let mut x = 0.5 + 1.0 / v;
    if v < 1e-8 {
        return x;
    }
    for _ in 0..200 {
        let value = trigamma(x);
        let step = value * (1.0 - value / v) / tetragamma(x);
        x += step;
        if step.abs() <= 1e-13 * x {
            break;
        }
    }
    x
}

/// u − ln(1 + u), given also a way to ln(1 + u) that stays accurate as u nears −1.
pub fn log_deficit(u: f64, ln_1p_u: impl FnOnce() -> f64) -> f64 {
    if !(-0.5..=1.0).contains(&u) {
        return u - ln_1p_u();
    }
    // With s = u/(2 + u), ln(1 + u) = 2 atanh s, and u − 2s = us.
    let s = u / (2.0 + u);
    let series = (1..=17).rev().fold(0.0, |sum, k| sum * s * s + 1.0 / (2 * k + 1) as f64);
    s * (u - 2.0 * s * s * series)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::PI;

    #[test]
    fn known_values() {
        assert!((log_minus_digamma(1.0) - 0.577_215_664_901_532_9).abs() < 1e-15);
        assert!((trigamma(1.0) - PI * PI / 6.0).abs() < 1e-15);
        assert!((tetragamma(1.0) + 2.0 * 1.202_056_903_159_594_2).abs() < 1e-14);
        assert_eq!(log_minus_digamma(f64::INFINITY), 0.0);
    }

    #[test]
    fn trigamma_inverts() {
        for power in -12..=8 {
            let v = 10f64.powi(power);
            assert!((trigamma(trigamma_inverse(v)) / v - 1.0).abs() < 1e-13, "{v}");
        }
    }
}
