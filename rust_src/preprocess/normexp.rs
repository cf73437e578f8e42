//! Background correction for an intensity that is N(μ, σ²) plus an exponential signal of mean α
//! (Ritchie et al. 2007; Silver et al. 2009).
//!
//! With u = (x − μ)/σ, r = σ/α and z = u − r, both likelihoods have the form
//! ln f = −ln α − ur + r²/2 + ψ(z). The exact one has ψ = ln Φ; the saddlepoint approximates it.

use super::columns::{by_column, each_array, finite};
use crate::data::matrix::Matrix;
use crate::numerics::dense::{Cholesky, dot};
use crate::numerics::quantiles::quantile;
use crate::numerics::special::gamma::LN_SQRT_2PI;
use crate::numerics::special::normal;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// Above this z, Φ is 1 to rounding.
const ALL_SIGNAL: f64 = 8.5;
/// The search stops at this σ/α: the likelihood then rises all the way to σ = 0.
const NO_NOISE: f64 = 1e-7;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Outcome {
    Ok,
    TooFewValues,
    /// The values are not skewed to the right, so the likelihood peaks at α = 0 (Waldman 1982).
    NoSignal,
    NoNoise,
    NotConverged,
}

/// The corrected columns, one after another, and how each fit ended.
pub fn correct(
    y: Matrix,
    background: Option<Matrix>,
    is_exact: bool,
    offset: f64,
    workers: &Workers,
) -> Result<(Vec<f64>, Vec<Outcome>)> {
    let shape = |m: Matrix| (m.features(), m.samples());
    ensure!(background.is_none_or(|b| shape(b) == shape(y)), "Give a background for each value.");
    let mut columns = by_column(y, 0, workers)?;
    let outcomes = each_array(&mut columns, y.features(), workers, |sample, column, workers| {
        if let Some(background) = background {
            let local = background.column(sample)?;
            column.iter_mut().zip(local).for_each(|(x, local)| *x -= local);
        }
        let x = finite(column)?;
        let start = match starting_point(&x, &mut memory::copy(&x)?) {
            Ok(start) => start,
            Err(outcome) => return Ok(outcome),
        };
        let (Model { mu, sigma, alpha }, outcome) = match is_exact {
            true => maximise(&x, start, exact, workers)?,
            false => maximise(&x, start, saddlepoint, workers)?,
        };
        let signal = |x: f64| sigma * mean_excess((x - mu) / sigma - sigma / alpha);
        workers.update(column, |_, x| signal(x) + offset)?;
        Ok(outcome)
    })?;
    Ok((columns, outcomes))
}

#[derive(Clone, Copy)]
struct Model {
    mu: f64,
    sigma: f64,
    alpha: f64,
}

/// z + φ(z)/Φ(z). The sum cancels for negative z, where Laplace's continued fraction takes over.
fn mean_excess(z: f64) -> f64 {
    match z {
        ALL_SIGNAL.. => z,
        ..-8.0 => (1..=20).rev().fold(0.0, |rest, k| f64::from(k) / (rest - z)),
        _ => z + 1.0 / normal::mills_ratio(-z),
    }
}

/// ln Φ and its first two derivatives.
fn exact(z: f64) -> [f64; 3] {
    if z >= ALL_SIGNAL {
        return [0.0; 3];
    }
    let excess = mean_excess(z);
    let slope = excess - z;
    [normal::ln_sf(-z), slope, -slope * excess]
}

/// As `exact`, to second order at the saddlepoint θ = 1/α − t/σ, where t² + zt = 1.
fn saddlepoint(z: f64) -> [f64; 3] {
    let larger = 0.5 * ((z * z + 4.0).sqrt() + z.abs());
    let t = if z > 0.0 { 1.0 / larger } else { larger };
    let w = 1.0 / (1.0 + t * t);
    let (v, w2) = (t * t * w, w * w);
    let p = 1.0 + w + w2 * w * (3.0 - 5.0 * w);
    let p_slope = 1.0 + w2 * (9.0 - 20.0 * w);
    [
        1.0 - LN_SQRT_2PI + 0.5 * (w.ln() - t * t) + w2 * (0.75 - 5.0 / 6.0 * w),
        t * v * p,
        v * v * (2.0 * v * w * p_slope - (1.0 + 2.0 * w) * p),
    ]
}

/// `shuffled` is a copy of `x` to reorder.
fn starting_point(x: &[f64], shuffled: &mut [f64]) -> std::result::Result<Model, Outcome> {
    let (low, high) = x.iter().fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)));
    if x.len() < 4 || low == high {
        return Err(Outcome::TooFewValues);
    }
    let (mean, range) = (x.iter().sum::<f64>() / x.len() as f64, high - low);
    let moment = |k| x.iter().map(|x| ((x - mean) / range).powi(k)).sum::<f64>() / x.len() as f64;
    if moment(3) <= 1e-6 * moment(2).powf(1.5) {
        return Err(Outcome::NoSignal);
    }
    let mut quantiles = [0.05, 0.1].into_iter().map(|q| quantile(shuffled, q));
    let mu = quantiles.find(|&mu| low < mu && mu < mean).unwrap_or(low + 0.05 * (mean - low));
    let below = x.iter().filter(|&&x| x < mu);
    let (count, squares) = below.fold((0.0, 0.0), |(n, s), x| (n + 1.0, s + (x - mu).powi(2)));
    let alpha = mean - mu;
    Ok(Model { mu, sigma: f64::sqrt(squares / count).max(1e-4 * alpha), alpha })
}

/// The mean log likelihood, with its derivatives in steps of (μ/σ, ln σ, ln α).
struct Local {
    value: f64,
    gradient: [f64; 3],
    /// The lower triangle of minus the Hessian.
    information: [f64; 9],
}

fn evaluate(
    x: &[f64],
    Model { mu, sigma, alpha }: Model,
    psi: &(impl Fn(f64) -> [f64; 3] + Sync),
    workers: &Workers,
) -> Result<Local> {
    let (r, precision) = (sigma / alpha, 1.0 / sigma);
    let add = |a: [f64; 7], b: [f64; 7]| std::array::from_fn(|k| a[k] + b[k]);
    let terms = |&x: &f64| {
        let u = (x - mu) * precision;
        let ([value, slope, bend], s) = (psi(u - r), u + r);
        [u, value, slope, slope * u, bend, bend * s, bend * s * s]
    };
    let blocks = workers.map(x.chunks(4096), |x| x.iter().map(terms).fold([0.0; 7], add))?;
    let means = blocks.into_iter().fold([0.0; 7], add).map(|sum| sum / x.len() as f64);
    let [u, value, slope, slope_u, bend, bend_s, bend_ss] = means;
    // The derivatives of z are −1, −(u + r) and r.
    let (rr, ur, sr) = (r * r, u * r, slope * r);
    let hessian = [
        [bend, 0.0, 0.0],
        [bend_s + slope, 2.0 * rr + bend_ss + slope_u - sr, 0.0],
        [-r - r * bend, -2.0 * rr - r * bend_s + sr, 2.0 * rr - ur + rr * bend - sr],
    ];
    Ok(Local {
        value: value - alpha.ln() - ur + 0.5 * rr,
        gradient: [r - slope, rr - slope_u - sr, ur - 1.0 - rr + sr],
        information: std::array::from_fn(|k| -hessian[k / 3][k % 3]),
    })
}

/// Newton's method, damped as by Marquardt (1963) wherever a full step is unsafe or fails.
fn maximise(
    x: &[f64],
    mut model: Model,
    psi: impl Fn(f64) -> [f64; 3] + Sync,
    workers: &Workers,
) -> Result<(Model, Outcome)> {
    let mut here = evaluate(x, model, &psi, workers)?;
    let (mut system, mut damping) = (Cholesky::default(), 0.0f64);
    for _ in 0..3000 {
        let (mut damped, mut step) = (here.information, here.gradient);
        (0..3).for_each(|k| damped[4 * k] += damping * damped[4 * k].abs().max(1e-12));
        system.set(&damped, 3, |_, _| 0.0);
        system.solve(&mut step);
        if !system.is_complete() || step[1].abs().max(step[2].abs()) > 1.5 {
            damping = (4.0 * damping).max(1e-6);
            continue;
        }
        let trial = Model {
            mu: model.mu + model.sigma * step[0],
            sigma: model.sigma * step[1].exp(),
            alpha: model.alpha * step[2].exp(),
        };
        let is_small = step.iter().all(|step| step.abs() < 1e-6);
        if damping == 0.0 && is_small || dot(&step, &here.gradient) < 1e-22 {
            return Ok((trial, Outcome::Ok));
        }
        let there = evaluate(x, trial, &psi, workers)?;
        let rounding = 1e-14 * (here.value.abs() + (model.sigma / model.alpha).powi(2) + 1.0);
        if there.value >= here.value - rounding {
            (model, here) = (trial, there);
            damping = if damping > 1e-6 { damping / 16.0 } else { 0.0 };
        } else {
            damping = (8.0 * damping).max(1e-4);
        }
        if model.sigma < NO_NOISE * model.alpha {
            return Ok((model, Outcome::NoNoise));
        }
        if model.alpha < 1e-3 * model.sigma {
            return Ok((model, Outcome::NoSignal));
        }
    }
    Ok((model, Outcome::NotConverged))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_match_differences() {
        for psi in [exact, saddlepoint] {
            for z in [-30.0, -8.0, -1.0, 0.0, 0.7, 5.0, 100.0] {
                let (below, at, above) = (psi(z - 1e-4), psi(z), psi(z + 1e-4));
                for k in 0..2 {
                    assert!(((above[k] - below[k]) / 2e-4 - at[k + 1]).abs() < 1e-7, "{z}");
                }
            }
        }
    }

    #[test]
    fn the_signal_stays_positive_far_below_the_background() {
        assert!((mean_excess(-1e9) * 1e9 - 1.0).abs() < 1e-15);
        assert!((mean_excess(-8.0 - 1e-13) / mean_excess(-8.0) - 1.0).abs() < 1e-11);
    }
}
