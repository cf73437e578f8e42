//! The correlation within blocks (Smyth, Michaud and Scott 2005).

use super::feature::Feature;
use super::spectrum::{Spectrum, Stratum};
use crate::data::matrix::Matrix;
use crate::linear::design::model::Model;
use crate::linear::least_squares::dense::check_shapes;
use crate::numerics::dense::{dot, scale};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{Workers, ranges};

/// Each feature's REML estimate, NaN where it has none; or `None` if the blocks leave nothing to
/// estimate. `model` has no blocks; `blocks` numbers them from 0.
pub fn estimates(
    y: Matrix,
    weights: Option<Matrix>,
    model: &Model,
    blocks: &[u32],
    workers: &Workers,
) -> Result<Option<Vec<f64>>> {
    check_shapes(y, weights, model)?;
    ensure!(blocks.len() == model.samples(), "Give one block for each sample.");
    let (mut complete, stop) = (Spectrum::default(), &workers.stop);
    complete.prepare(model, model.sample_weights, blocks, stop)?;
    let largest = complete.largest_block();
    if largest < 2.0 || complete.between_blocks(model.sample_weights, blocks).is_empty() {
        // Single samples have no correlation, and blocks that the design spans leave none.
        return Ok(None);
    }

    let lowest = 0.01 - 1.0 / (largest - 1.0);
    let size = ((1 << 22) / (model.samples() * model.rank().pow(2))).clamp(1, 128);
    let each = workers.flat_map(ranges(y.features(), size), |features| {
        let (mut own, mut shared) = (Spectrum::default(), complete.clone());
        let (mut feature, mut effects) = (Feature::default(), vec![0.0; model.rank()]);
        let estimate = |index| {
            feature.read((y, weights), model, index, &[]);
            let is_complete = feature.weights == model.sample_weights;
            if !is_complete {
                own.prepare(model, &feature.weights, blocks, stop)?;
            }
            let spectrum = if is_complete { &mut shared } else { &mut own };
            let (fitted, squares) = spectrum.gram_schmidt.solve(&mut feature.values, &mut effects);
            let observed: usize = spectrum.sizes.iter().sum();
            let observed_blocks = spectrum.sizes.iter().filter(|&&size| size > 0).count();
            if observed <= model.rank() + 2
                || !(2..=observed - 2).contains(&observed_blocks)
                || squares <= feature.rounding(fitted)
            {
                return Ok(f64::NAN);
            }
            scale(&mut feature.values, squares.sqrt().recip());
            let mut strata = spectrum.between_blocks(&feature.values, blocks);
            let df = (observed - spectrum.gram_schmidt.span.rank()) as f64;
            let count = df - strata.iter().map(|stratum| stratum.count).sum::<f64>();
            if count > 0.0 {
                let squares = 1.0 - strata.iter().map(|stratum| stratum.squares).sum::<f64>();
                strata.push(Stratum { eigenvalue: 0.0, count, squares: squares.max(0.0) });
            }
            Ok(reml(&strata).clamp(lowest, 0.99))
        };
        features.map(estimate).collect()
    })?;
    Ok(Some(each))
}

/// Weighted sums over the strata: xxᵀ as [a, b, c], and x times the residual, for x = (1, λ).
fn normal_equations(
    strata: &[Stratum],
    mean: impl Fn(&Stratum) -> f64,
    variance: impl Fn(f64) -> f64,
) -> ([f64; 3], [f64; 2]) {
    strata.iter().fold(([0.0; 3], [0.0; 2]), |([a, b, c], [u, v]), stratum| {
        let (l, mean) = (stratum.eigenvalue, mean(stratum));
        let w = stratum.count / variance(mean);
        let residual = w * (stratum.squares / stratum.count - mean);
        ([a + w, b + w * l, c + w * l * l], [u + residual, v + residual * l])
    })
}

fn solve([a, b, c]: [f64; 3], [u, v]: [f64; 2], damping: f64) -> [f64; 2] {
    let (a, c) = (a + damping, c + damping);
    [c * u - b * v, a * v - b * u].map(|x| x / (a * c - b * b))
}

/// θ₂/(θ₁ + θ₂) by damped Fisher scoring, with the start and the stop that give limma's values.
fn reml(strata: &[Stratum]) -> f64 {
    let mean = |theta: [f64; 2], stratum: &Stratum| theta[0] + theta[1] * stratum.eigenvalue;
    // NaN where a variance is negative, so that no step to there is taken.
    let deviance = |theta| -> f64 {
        strata.iter().map(|s| s.squares / mean(theta, s) + s.count * mean(theta, s).ln()).sum()
    };
    let (products @ [a, b, c], moments) = normal_equations(strata, |_| 0.0, |_| 1.0);
    if a * c - b * b <= 1e-10 * a * c {
        return f64::NAN;
    }
    let mut theta = solve(products, moments, 0.0);
    if deviance(theta).is_nan() {
        theta = [moments[0] / a, 0.0];
    }
    let (mut current, mut damping) = (deviance(theta), f64::NAN);
    'steps: for step_number in 0..21 {
        let floor = 1e-3 * strata.iter().map(|s| mean(theta, s).powi(2)).fold(0.0, f64::max);
        let (information @ [a, _, c], score) =
            normal_equations(strata, |s| mean(theta, s), |mean| (mean * mean).max(floor));
        if step_number == 0 {
            damping = (a + c) / 4.0;
        }
        let mut was_doubled = false;
        let step = loop {
            let step = solve(information, score, damping);
            let trial = [theta[0] + step[0], theta[1] + step[1]];
            let value = deviance(trial);
            if value <= current {
                (theta, current) = (trial, value);
                break step;
            }
            (damping, was_doubled) = (2.0 * damping, true);
            if damping > 1e15 * a.max(c) || !damping.is_normal() {
                break 'steps;
            }
        };
        if dot(&score, &step) < 1e-6 {
            break;
        }
        damping /= if was_doubled { 1.0 } else { 10.0 };
    }
    theta[1] / (theta[0] + theta[1])
}
