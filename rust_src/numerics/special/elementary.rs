//! ln and exp of whole slices. They have no branches, so they become vector instructions, and no
//! fused steps, so every processor gives the same bits. The error is about one unit in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use crate::data::lanes::widest;

/// ln 2 in two parts, of which the first times any exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 32 << 32);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds to a whole number, and leaves that number in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

pub fn ln_each(values: &mut [f64]) {
    widest(
        #[inline(always)]
        || values.iter_mut().for_each(|x| *x = ln(*x)),
    )
}

pub fn exp_each(values: &mut [f64]) {
    widest(
        #[inline(always)]
        || values.iter_mut().for_each(|x| *x = exp(*x)),
    )
}

/// With x = 2ᵏ(1 + f) and s = f/(2 + f), ln(1 + f) = 2 atanh s = f − s(f − 2s²/3 − 2s⁴/5 − …).
#[inline(always)]
fn ln(x: f64) -> f64 {
    let is_subnormal = x < f64::MIN_POSITIVE;
    let bits = if is_subnormal { x * (1u64 << 54) as f64 } else { x }.to_bits();
    let biased = bits.wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let f = f64::from_bits(bits.wrapping_sub(biased << 52).wrapping_add(1f64.to_bits())) - 1.0;
    let bias = if is_subnormal { 1023.0 + 54.0 } else { 1023.0 };
    let k = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + bias);
    let s = f / (2.0 + f);
    let series = s * s * polynomial::<10>(s * s, |power| 2.0 / (2 * power + 3) as f64);
    let value = k * LN_2_HIGH + (f - (s * (f - series) - k * LN_2_LOW));
    let edge = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    let value = if x > 0.0 { value } else { edge };
    if x == f64::INFINITY { x } else { value }
}

/// With x = k ln 2 + r, Taylor's series in r. 2ᵏ is applied in two halves, which underflows gently.
#[inline(always)]
fn exp(x: f64) -> f64 {
    const FACTORIALS: [f64; 12] = {
        let (mut each, mut k) = ([2.0; 12], 1);
        while k < each.len() {
            (each[k], k) = (each[k - 1] * (k + 2) as f64, k + 1);
        }
        each
    };
    let x = x.clamp(-750.0, 750.0);
    let k = (x * LOG2_E + ROUNDER) - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let half = (0.5 * k + ROUNDER) - ROUNDER;
    let power = |k: f64| f64::from_bits((k + (ROUNDER + 1023.0)).to_bits() << 52);
    let series = r + r * r * polynomial::<12>(r, |power| 1.0 / FACTORIALS[power]);
    (1.0 + series) * power(half) * power(k - half)
}

/// The even and odd powers go separately, which halves the chain of dependent steps.
#[inline(always)]
fn polynomial<const TERMS: usize>(x: f64, coefficient: impl Fn(usize) -> f64) -> f64 {
    let (mut even, mut odd) = (coefficient(TERMS - 2), coefficient(TERMS - 1));
    for pair in (0..TERMS / 2 - 1).rev() {
        even = even * (x * x) + coefficient(2 * pair);
        odd = odd * (x * x) + coefficient(2 * pair + 1);
    }
    even + x * odd
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(inputs: Vec<f64>, ours: fn(&mut [f64]), theirs: fn(f64) -> f64) {
        let mut found = inputs.clone();
        ours(&mut found);
        for (x, found) in inputs.into_iter().zip(found) {
            let expected = theirs(x);
            let is_close = found.to_bits().abs_diff(expected.to_bits()) <= 1;
            assert!(is_close || (found.is_nan() && expected.is_nan()), "{x}: {found} {expected}");
        }
    }

    #[test]
    fn both_are_within_one_unit_of_the_system_library() {
        let edges =
            [0.0, -0.0, 1.0, -1.0, 5e-324, f64::MAX, f64::INFINITY, -f64::INFINITY, f64::NAN];
        let grid =
            |from: f64, to: f64| (0..200_001).map(move |k| from + (to - from) * k as f64 / 2e5);
        let exponents = grid(-760.0, 720.0).chain(grid(-1.0, 1.0)).chain(grid(-1e-9, 1e-9));
        check(exponents.clone().chain(edges).collect(), exp_each, f64::exp);
        check(exponents.map(f64::exp).chain(edges).collect(), ln_each, f64::ln);
    }
}
