//! The standard normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::gamma::LN_SQRT_2PI;
use super::log_scale::ln_1m_exp;

/// From here on the tail comes from Mills' ratio, before `erfc` underflows.
const FAR: f64 = 20.0;

pub fn ln_pdf(z: f64) -> f64 {
    -0.5 * z * z - LN_SQRT_2PI
}

pub fn sf(z: f64) -> f64 {
    0.5 * libm::erfc(z * FRAC_1_SQRT_2)
}

/// The tail over the density, by Laplace's continued fraction in the far tail.
pub fn mills_ratio(z: f64) -> f64 {
    if z < FAR {
        return sf(z) / ln_pdf(z).exp();
    }
    1.0 / (1..=10).rev().fold(z, |rest, k| z + k as f64 / rest)
}

pub fn ln_sf(z: f64) -> f64 {
    match z {
        ..0.0 => (-sf(-z)).ln_1p() + 0.0,
        FAR.. => ln_pdf(z) + mills_ratio(z).ln(),
        _ => sf(z).ln(),
    }
}

/// The z with `ln_sf(z) = ln_p`.
pub fn ln_isf(ln_p: f64) -> f64 {
    if ln_p > -LN_2 {
        return -ln_isf(ln_1m_exp(ln_p).min(-LN_2));
    }
    if ln_p == -LN_2 {
        return 0.0;
    }
    let root = std::f64::consts::SQRT_2 * (-ln_p).sqrt();
    if root > 1e10 {
        return root;
    }
    // Abramowitz and Stegun 26.2.22 is within 0.003; each of Halley's steps cubes the error.
    let mut z = root - (2.30753 + 0.27061 * root) / (1.0 + root * (0.99229 + 0.04481 * root));
    for _ in 0..2 {
        let (gap, ratio) = (ln_sf(z) - ln_p, mills_ratio(z));
        z += gap * ratio / (1.0 + 0.5 * gap * (1.0 - z * ratio));
    }
    z
}
