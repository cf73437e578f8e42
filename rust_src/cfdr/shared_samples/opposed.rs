//! The sign of the null correlation between two covariates.
//!
//! Two-sided p-values give only |z|, and a pair of |z| shows the size of a correlation but not its
//! sign. Flipping a trait changes the signs of two of the three correlations among p and two
//! covariates, so the sign of their product is all that matters. The three |z| together identify
//! it, and a likelihood ratio decides.

use crate::runtime::error::Result;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

/// Tests are counted where all three z are below 3, and nearly all are null.
const BINS: usize = 15;
const BIN_WIDTH: f64 = 0.2;
const CUBE: usize = BINS * BINS * BINS;
/// A floor on the residual variance of z_p. Estimated correlations can imply one that is negative,
/// or narrower than a bin.
const LEAST_RESIDUAL: f64 = 0.05;
/// Added to each bin's probability, so that a few associated tests cannot decide.
const CONTAMINATION: f64 = 1e-3;
/// The log likelihood ratio that counts as evidence. Where the signs fit alike, so do their
/// regressions, and a negative one by chance would only cost power.
const CRITICAL_LN_RATIO: f64 = 1.0;

/// The log likelihoods of the two signs.
pub struct SignFit {
    pub positive: f64,
    pub negative: f64,
}

impl SignFit {
    pub fn is_negative(&self) -> bool {
        self.negative > self.positive + CRITICAL_LN_RATIO
    }
}

/// Compares the correlations ±`size` between two covariates that are oriented to have the positive
/// correlations `with_p`. `triple` gives their |z| and then that of p, for each of `len` tests.
pub fn fit_sign(
    len: usize,
    triple: impl Fn(usize) -> Option<[f64; 3]> + Sync,
    with_p: [f64; 2],
    size: f64,
    workers: &Workers,
) -> Result<SignFit> {
    let empty = || vec![0u32; CUBE];
    let parts = workers.for_each_with(ranges(len, 4 * BLOCK), empty, |counts, tests| {
        for z in tests.filter_map(&triple) {
            let [a, b, p] = z.map(|z| (z / BIN_WIDTH) as u32 as usize);
            if a.max(b).max(p) < BINS {
                counts[(a * BINS + b) * BINS + p] += 1;
            }
        }
    })?;
    let counts: Vec<u32> = (0..CUBE).map(|k| parts.iter().map(|part| part[k]).sum()).collect();
    let [positive, negative] = [size, -size].map(|r| ln_likelihood(&counts, with_p, r));
    Ok(SignFit { positive, negative })
}

/// The log likelihood of |z_p| given the covariates' |z|, if the three z are jointly normal and the
/// covariates have correlation `r`. It is a mixture of two folded normals: one for covariates of
/// the same sign, and one for opposite signs.
fn ln_likelihood(counts: &[u32], [rho_a, rho_b]: [f64; 2], r: f64) -> f64 {
    let centre = |bin: usize| (bin as f64 + 0.5) * BIN_WIDTH;
    let determinant = 1.0 - r * r;
    let [beta_a, beta_b] = [rho_a - r * rho_b, rho_b - r * rho_a].map(|x| x / determinant);
    let residual = (1.0 - beta_a * rho_a - beta_b * rho_b).max(LEAST_RESIDUAL);
    let normal_kernel = |x: f64| (-0.5 * x * x / residual).exp();
    let mut sum = 0.0;
    for (k, counts) in counts.chunks(BINS).enumerate() {
        let (a, b) = (centre(k / BINS), centre(k % BINS));
        let same_sign = 1.0 / (1.0 + (-2.0 * r * a * b / determinant).exp());
        let densities: [f64; BINS] = std::array::from_fn(|bin| {
            let folded =
                |mean: f64| normal_kernel(centre(bin) - mean) + normal_kernel(centre(bin) + mean);
            same_sign * folded(beta_a * a + beta_b * b)
                + (1.0 - same_sign) * folded(beta_a * a - beta_b * b)
        });
        let total = densities.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        for (&count, density) in counts.iter().zip(densities) {
            sum += f64::from(count) * (density / total + CONTAMINATION).ln();
        }
    }
    sum
}
