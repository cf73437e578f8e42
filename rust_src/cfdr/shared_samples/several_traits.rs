//! The correction for samples that p shares with several traits at once.

use super::one_trait::{Correlation, DOUBT, MAX_CORRELATION, NULL_SHARE, ScaleMixture};
use super::opposed::fit_sign;
use crate::cfdr::input::pairs::{Histogram, to_z_scores};
use crate::cfdr::input::rows::{CELL_WIDTH, cell};
use crate::cfdr::input::signs::Signs;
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
/// Signs that explain less of a correlation than this do not settle its direction.
const LEAST_KAPPA: f64 = 0.5;

pub struct Trait<'a> {
    /// z(q).
    pub z: Vec<f64>,
    pub signs: Signs<'a>,
    /// With p under the null, if known. Only its size counts.
    pub correlation: Option<f64>,
}

pub struct Conditioned {
    /// Of p with each trait: the size, or with signs the correlation of the signed z-scores.
    pub correlations: Vec<f64>,
    /// Whether z_p follows a difference of traits. The correction then costs more power than they
    /// bring.
    pub follows_difference: bool,
}

/// Conditions the `n` values of p that are not NaN on all the traits at once.
pub fn condition_on_all(
    ln_p: &mut [f64],
    traits: &[Trait],
    n: usize,
    workers: &Workers,
) -> Result<Conditioned> {
    let width = traits.len();
    ensure!(
        width <= MAX_GIVEN,
        "given has {width} traits, and the limit is {MAX_GIVEN}. Keep the most closely related."
    );
    if traits.iter().all(|given| given.correlation == Some(0.0)) {
        return Ok(Conditioned { correlations: vec![0.0; width], follows_difference: false });
    }
    let cells_of = |given: &Trait| Ok(Histogram::new(ln_p, &given.z, workers)?.all);
    let histograms = traits.iter().map(cells_of).collect::<Result<Vec<_>>>()?;
    to_z_scores(ln_p, workers)?;
    let (z_p, mut fits, mut correlations) = (ln_p, Vec::new(), Vec::new());
    for (given, cells) in traits.iter().zip(histograms) {
        // The regression on several traits errs on the safe side as it is.
        let mixture = ScaleMixture::fit(&cells, if width == 1 { NULL_SHARE } else { 1.0 });
        let test = |i: usize| (z_p[i], given.z[i], given.signs.of(i));
        let rho = match given.correlation {
            Some(rho) if !given.signs.are_given() => Correlation::known(rho),
            known => {
                mixture.null_correlation(|| mixture.centre(z_p.len(), test, workers), known, n)?
            }
        };
        correlations.push(match (given.signs.are_given(), given.correlation) {
            (false, _) => rho.for_mean,
            (true, None) => rho.kappa * rho.for_mean + 0.0,
            (true, Some(_)) => rho.for_mean.copysign(rho.kappa) + 0.0,
        });
        fits.push(TraitFit { given, mixture, rho, cells: cells.len() });
    }
    if let [TraitFit { given, mixture, rho, .. }] = &fits[..] {
        mixture.condition(z_p, &given.z, given.signs, *rho, workers)?;
        return Ok(Conditioned { correlations, follows_difference: false });
    }
    let among = correlations_among(z_p, &fits, workers)?;
    Ok(Conditioned { correlations, follows_difference: regress(z_p, &fits, &among, workers)? })
}

struct TraitFit<'a> {
    given: &'a Trait<'a>,
    mixture: ScaleMixture,
    rho: Correlation,
    /// The cells of z(q) up to the last occupied one.
    cells: usize,
}

impl TraitFit<'_> {
    fn z(&self, test: usize) -> f64 {
        self.given.z[test] * self.mixture.stretch
    }

    /// The test's sign, once the trait is oriented so that its correlation with p is positive.
    fn sign(&self, test: usize) -> i8 {
        if self.rho.kappa < 0.0 { -self.given.signs.of(test) } else { self.given.signs.of(test) }
    }
}

/// The null correlations of the oriented traits with each other.
fn correlations_among(z_p: &[f64], fits: &[TraitFit], workers: &Workers) -> Result<Vec<f64>> {
    let width = fits.len();
    let mut among = vec![1.0; width * width];
    for (j, k) in (0..width).flat_map(|j| (0..j).map(move |k| (j, k))) {
        let of = |a: &TraitFit, b: &TraitFit| {
            let test = |i: usize| (a.z(i), b.given.z[i], a.sign(i) * b.sign(i));
            Ok(b.mixture.ml_correlation(&b.mixture.centre(z_p.len(), test, workers)?))
        };
        // The mean of both directions does not depend on the order of the traits.
        let (a, b) = (&fits[j], &fits[k]);
        let (forth, back) = (of(a, b)?, of(b, a)?);
        let (size, kappa) = (0.5 * (forth.0 + back.0), 0.5 * (forth.1 + back.1));
        let triple = |i: usize| (!z_p[i].is_nan()).then(|| [a.z(i), b.z(i), z_p[i]]);
        let with_p = [a.rho.for_variance, b.rho.for_variance];
        let is_negative = match kappa.abs() >= LEAST_KAPPA {
            true => kappa < 0.0,
            false => fit_sign(z_p.len(), triple, with_p, size, workers)?.is_negative(),
        };
        let r = if is_negative { -size } else { size };
        (among[j * width + k], among[k * width + j]) = (r, r);
    }
    Ok(among)
}

/// Replaces z(p) by ln of its null tail in a regression of z_p on the traits' noise, and tells whether z_p
/// follows their difference.
///
/// Traits whose signs are unknown are all taken to push z_p the same way, which errs on the safe
/// side. With probability 1 − κ, the signs that are given count as unknown too.
fn regress(z_p: &mut [f64], fits: &[TraitFit], among: &[f64], workers: &Workers) -> Result<bool> {
    let width = fits.len();
    let for_mean: Vec<f64> = fits.iter().map(|fit| fit.rho.for_mean).collect();
    let for_variance: Vec<f64> = fits.iter().map(|fit| fit.rho.for_variance).collect();
    let beta = regression(among, &for_mean);
    // What a difference of traits explains beyond Σρ² magnifies the errors in the correlations,
    // and too small a residual adds false hits. So it is not counted.
    let explained = dot(&regression(among, &for_variance), &for_variance);
    let separately = dot(&for_variance, &for_variance);
    let residual = (1.0 - explained.min(separately)).max(1.0 - MAX_CORRELATION.powi(2));
    // The mean κ of the traits with signs, each weighted by ρ².
    let signed = fits.iter().filter(|fit| fit.given.signs.are_given()).map(|fit| fit.rho);
    let weight = |rho: Correlation| rho.for_mean.powi(2);
    let kappa = signed.clone().map(|rho| rho.kappa.abs() * weight(rho)).sum::<f64>()
        / signed.map(weight).sum::<f64>().max(f64::MIN_POSITIVE);

    let mut noises = Vec::new();
    for fit in fits {
        let noise = |cell: usize| fit.mixture.noise((cell as f64 + 0.5) * CELL_WIDTH);
        noises.push(workers.tabulate_slow(fit.cells, noise)?);
    }
    workers.update(z_p, |i, z_p| {
        if z_p.is_nan() {
            return z_p;
        }
        let (mut variance, mut spreads) = (residual, [0.0; MAX_GIVEN]);
        // The shifts from the traits that push z_p inwards, either way, and outwards.
        let mut shifts = [0.0; 3];
        for (j, fit) in fits.iter().enumerate() {
            let (noise, sd) = noises[j][cell(fit.given.z[i])];
            let push = if beta[j] < 0.0 { -fit.sign(i) } else { fit.sign(i) };
            shifts[(push + 1) as usize] += beta[j].abs() * noise;
            spreads[j] = beta[j] * sd;
            let earlier: f64 = (0..j).map(|k| among[j * width + k] * spreads[k]).sum();
            variance += spreads[j] * (spreads[j] + 2.0 * earlier);
        }
        let [inwards, unknown, outwards] = shifts;
        let (known, most) = (outwards - inwards, inwards + unknown + outwards);
        let kappa = if inwards > 0.0 { DOUBT * kappa } else { kappa };
        let sd = variance.max(residual).sqrt();
        let parts = [
            (1.0 - kappa, most),
            (1.0 - kappa, -most),
            (kappa, known + unknown),
            (kappa, known - unknown),
        ];
        let ln_tail = match unknown == most {
            true => ln_tail(&[(1.0, most), (1.0, -most)], z_p, sd),
            false => ln_tail(&parts, z_p, sd) - ln_tail(&parts, 0.0, sd),
        };
        ln_tail.min(0.0)
    })?;
    Ok(explained > separately + MOST_BY_DIFFERENCE)
}

/// ln Σ weight × Pr(N(mean, sd²) ≥ z), over `parts` of (weight, mean).
#[inline]
fn ln_tail(parts: &[(f64, f64)], z: f64, sd: f64) -> f64 {
    match parts.iter().map(|(weight, mean)| weight * normal::sf((z - mean) / sd)).sum::<f64>() {
        ..1e-280 => (parts.iter())
            .map(|(weight, mean)| weight.ln() + normal::ln_sf((z - mean) / sd))
            .fold(f64::NEG_INFINITY, ln_add_exp),
        tail => tail.ln(),
    }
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
