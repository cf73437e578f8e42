//! The correction for samples that p shares with several traits at once.

use super::one_trait::{Correlation, MAX_CORRELATION, ScaleMixture};
use super::signs::fit_sign;
use crate::cfdr::input::pairs::{Histogram, z_score};
use crate::cfdr::input::rows::{CELL_WIDTH, cell};
use crate::numerics::dense::{add_scaled, diagonalise, dot, identity};
use crate::numerics::special::{ln_add_exp, normal};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::Workers;

/// Each pair of covariates costs a pass over the tests.
const MAX_GIVEN: usize = 16;
/// Eigenvalues of the covariates' correlation matrix are raised to this, which bounds the
/// coefficients of covariates that are nearly collinear.
const LEAST_EIGENVALUE: f64 = 0.1;
/// If R² exceeds Σρ² by this much, the covariates act as suppressors: they predict z_p by their
/// difference.
const MOST_BY_DIFFERENCE: f64 = 0.1;

pub struct Conditioned {
    /// Of p with each covariate.
    pub correlations: Vec<f64>,
    /// Whether z_p follows a difference of covariates. Without their signs, the correction then
    /// costs more power than they bring.
    pub follows_difference: bool,
}

/// Conditions p on all the covariates `z` at once.
///
/// A null z_p is a regression on their noise. The signs of a test's z-scores are unknown, so all
/// are taken to push it the same way, which errs on the safe side if the coefficients are right.
/// Those depend on the signs of the correlations, which are inferred.
pub fn condition_on_all(
    ln_p: &mut [f64],
    z: &[Vec<f64>],
    known: &[Option<f64>],
    workers: &Workers,
) -> Result<Conditioned> {
    let width = z.len();
    ensure!(
        width <= MAX_GIVEN,
        "given has {width} traits, and the limit is {MAX_GIVEN}. Keep the most closely related."
    );
    if known.iter().all(|&rho| rho == Some(0.0)) {
        return Ok(Conditioned { correlations: vec![0.0; width], follows_difference: false });
    }
    let (mut mixtures, mut noises, mut rho) = (Vec::new(), Vec::new(), Vec::new());
    for (z_q, known) in z.iter().zip(known) {
        let histogram = Histogram::new(ln_p, z_q, workers)?;
        let mixture = ScaleMixture::fit(&histogram.all);
        rho.push(match known {
            Some(rho) => Correlation::known(*rho),
            None => mixture.null_correlation(ln_p, z_q, histogram.n_tests(), workers)?,
        });
        let noise = |cell: usize| mixture.noise((cell as f64 + 0.5) * CELL_WIDTH);
        noises.push(workers.tabulate_slow(histogram.all.len(), noise)?);
        mixtures.push(mixture);
    }
    let for_mean: Vec<f64> = rho.iter().map(|rho| rho.for_mean).collect();
    let for_variance: Vec<f64> = rho.iter().map(|rho| rho.for_variance).collect();
    if width == 1 {
        mixtures[0].condition(ln_p, &z[0], rho[0], workers)?;
        return Ok(Conditioned { correlations: for_mean, follows_difference: false });
    }

    let z_of = z_score();
    // Each covariate is oriented so that its correlation with p is positive.
    let mut among = vec![1.0; width * width];
    for (j, k) in (0..width).flat_map(|j| (0..j).map(move |k| (j, k))) {
        // The mean of both directions does not depend on the order of the covariates.
        let of = |j: usize, k: usize| {
            mixtures[k].ml_correlation((&z[j], &z[k]), |z| z * mixtures[j].stretch, workers)
        };
        let size = 0.5 * (of(j, k)? + of(k, j)?);
        let triple = |i: usize| {
            let [a, b] = [j, k].map(|j| z[j][i] * mixtures[j].stretch);
            (!ln_p[i].is_nan()).then(|| [a, b, z_of(ln_p[i])])
        };
        let with_p = [for_variance[j], for_variance[k]];
        let sign = fit_sign(ln_p.len(), triple, with_p, size, workers)?;
        let r = if sign.is_negative() { -size } else { size };
        (among[j * width + k], among[k * width + j]) = (r, r);
    }
    let beta = regression(&among, &for_mean);
    // What a difference of covariates explains beyond Σρ² magnifies the errors in the correlations,
    // and too small a residual adds false hits. So it is not counted.
    let explained = dot(&regression(&among, &for_variance), &for_variance);
    let separately = dot(&for_variance, &for_variance);
    let follows_difference = explained > separately + MOST_BY_DIFFERENCE;
    let residual = (1.0 - explained.min(separately)).max(1.0 - MAX_CORRELATION.powi(2));
    workers.update(ln_p, |i, ln_p| {
        if ln_p.is_nan() {
            return ln_p;
        }
        let (mut mean, mut variance, mut spreads) = (0.0, residual, [0.0; MAX_GIVEN]);
        for j in 0..width {
            let (noise, sd) = noises[j][cell(z[j][i])];
            mean += beta[j].abs() * noise;
            spreads[j] = beta[j] * sd;
            let earlier: f64 = (0..j).map(|k| among[j * width + k] * spreads[k]).sum();
            variance += spreads[j] * (spreads[j] + 2.0 * earlier);
        }
        let (z_p, sd) = (z_of(ln_p), variance.max(residual).sqrt());
        let sides = [(z_p - mean) / sd, (z_p + mean) / sd];
        let ln_tail = match normal::sf(sides[0]) + normal::sf(sides[1]) {
            ..1e-280 => ln_add_exp(normal::ln_sf(sides[0]), normal::ln_sf(sides[1])),
            tail => tail.ln(),
        };
        ln_tail.min(0.0)
    })?;
    Ok(Conditioned { correlations: for_mean, follows_difference })
}

/// The coefficients on variables with correlations `among` themselves and `rho` with the outcome.
fn regression(among: &[f64], rho: &[f64]) -> Vec<f64> {
    let n = rho.len();
    let mut vectors = identity(n);
    let values = diagonalise(&mut among.to_vec(), n, &mut vectors);
    let mut beta = vec![0.0; n];
    for (vector, value) in vectors.chunks(n).zip(values) {
        add_scaled(&mut beta, dot(vector, rho) / value.max(LEAST_EIGENVALUE), vector);
    }
    beta
}
