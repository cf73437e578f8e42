//! A smooth function fitted once by short polynomials, and then read in a few nanoseconds.

use std::f64::consts::PI;
use std::sync::OnceLock;

const TERMS: usize = 10;
/// Each doubling of 1 + x is cut into 2⁴ pieces, so the bits of 1 + x name the piece.
const PIECE_BITS: u32 = 4;
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - PIECE_BITS;
const FIRST: u64 = 1f64.to_bits() >> SHIFT;

/// Interpolates `function` on 0 ≤ x < 2^`doublings` − 1, and calls it elsewhere. The result is
/// good to rounding if no singularity is nearer to x than (1 + x)/2. Pieces are fitted when first
/// used, so a short call pays for few.
pub struct Piecewise<F> {
    function: F,
    pieces: Vec<OnceLock<[f64; TERMS]>>,
}

impl<F: Fn(f64) -> f64> Piecewise<F> {
    pub fn new(doublings: usize, function: F) -> Self {
        Self { function, pieces: vec![OnceLock::new(); doublings << PIECE_BITS] }
    }

    #[inline(always)]
    pub fn at(&self, x: f64) -> f64 {
        let leading = (1.0 + x).to_bits() >> SHIFT;
        let Some(piece) = self.pieces.get(leading.wrapping_sub(FIRST) as usize) else {
            return (self.function)(x);
        };
        let start = f64::from_bits(leading << SHIFT) - 1.0;
        let centre = f64::from_bits(leading << SHIFT | 1 << (SHIFT - 1)) - 1.0;
        let c = piece.get_or_init(|| self.fit(centre, centre - start));
        // Estrin's scheme has a shorter chain of dependent steps than Horner's.
        let u = x - centre;
        let (u2, u4) = (u * u, (u * u) * (u * u));
        let low = (c[1] + c[2] * u) + (c[3] + c[4] * u) * u2;
        let high = (c[5] + c[6] * u) + (c[7] + c[8] * u) * u2;
        c[0] + u * (low + (high + c[9] * u4) * u4)
    }

    /// Coefficients, in powers of x − centre, of the interpolant at Chebyshev's nodes.
    #[cold]
    fn fit(&self, centre: f64, half_width: f64) -> [f64; TERMS] {
        let node = |k: usize| centre + half_width * (PI * (k as f64 + 0.5) / TERMS as f64).cos();
        let nodes: [f64; TERMS] = std::array::from_fn(node);
        let mut c = nodes.map(&self.function);
        // Newton's divided differences, then their expansion (Björck and Pereyra 1970).
        for order in 1..TERMS {
            for k in (order..TERMS).rev() {
                c[k] = (c[k] - c[k - 1]) / (nodes[k] - nodes[k - order]);
            }
        }
        for order in (0..TERMS - 1).rev() {
            for k in order..TERMS - 1 {
                c[k] -= (nodes[order] - centre) * c[k + 1];
            }
        }
        c
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smooth_function_is_matched_to_rounding() {
        let table = Piecewise::new(6, f64::ln_1p);
        for x in (0..10_000).map(|k| k as f64 * 0.0101) {
            assert!((table.at(x) - x.ln_1p()).abs() < 4e-15, "{x}");
        }
        assert!(table.at(f64::NAN).is_nan());
        assert_eq!(table.at(-0.5), (-0.5f64).ln_1p());
    }
}
