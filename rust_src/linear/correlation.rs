//! The correlation within blocks (Smyth, Michaud and Scott 2005).

use super::fit::{check_shapes, rounding};
use super::gram_schmidt::GramSchmidt;
use super::model::Model;
use crate::data::matrix::Matrix;
use crate::numerics::dense::{add_scaled, diagonalise_until, dot, identity};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;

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
    let largest = complete.sizes.iter().copied().fold(0.0, f64::max);
    let count = complete.sizes.len();
    let mut eigenvectors = identity(count);
    let eigenvalues = diagonalise_until(&mut complete.products, count, &mut eigenvectors, stop)?;
    if largest < 2.0 || eigenvalues.iter().all(|&value| value <= NO_EIGENVALUE * largest) {
        // Single samples have no correlation, and blocks that the design spans leave none.
        return Ok(None);
    }

    let lowest = 0.01 - 1.0 / (largest - 1.0);
    let size = ((1 << 24) / (count.pow(3) + model.samples() * model.rank().pow(2))).clamp(1, 128);
    let each = workers.flat_map(ranges(y.features(), size), |features| {
        let (mut own, mut shared) = (Spectrum::default(), complete.gram_schmidt.clone());
        let [mut values, mut w] = [(); 2].map(|()| vec![0.0; model.samples()]);
        let mut effects = vec![0.0; model.rank()];
        let estimate = |feature| {
            let offset = read_feature(y, weights, model, feature, &mut values, &mut w);
            let is_complete = w == model.sample_weights;
            if !is_complete {
                own.prepare(model, &w, blocks, stop)?;
            }
            let gram_schmidt = if is_complete { &mut shared } else { &mut own.gram_schmidt };
            let (fitted, residual) = gram_schmidt.solve(&mut values, &mut effects);
            let rank = gram_schmidt.span.rank();
            let sizes = if is_complete { &complete.sizes } else { &own.sizes };
            let observed = sizes.iter().sum::<f64>() as usize;
            let observed_blocks = sizes.iter().filter(|&&size| size > 0.0).count();
            if observed <= model.rank() + 2
                || !(2..=observed - 2).contains(&observed_blocks)
                || residual <= rounding(offset * offset * w.iter().sum::<f64>(), fitted)
            {
                return Ok(f64::NAN);
            }
            // The coordinates of Zᵀe, for residuals e of unit length.
            let mut sums = vec![0.0; count];
            for (&block, value) in blocks.iter().zip(&values) {
                sums[block as usize] += value / residual.sqrt();
            }
            let own_values;
            let eigenvalues = if is_complete {
                sums = eigenvectors.chunks(count).map(|vector| dot(vector, &sums)).collect();
                &eigenvalues
            } else {
                own_values = diagonalise_until(&mut own.products, count, &mut sums, stop)?;
                &own_values
            };
            Ok(reml(&strata(eigenvalues, &sums, observed - rank, largest)).clamp(lowest, 0.99))
        };
        features.map(estimate).collect()
    })?;
    Ok(Some(each))
}

/// Reads a feature less an offset, with zeros where it is missing, and returns the offset.
fn read_feature(
    y: Matrix,
    given: Option<Matrix>,
    model: &Model,
    feature: usize,
    values: &mut [f64],
    weights: &mut [f64],
) -> f64 {
    y.copy_row(feature, values);
    weights.fill(1.0);
    given.inspect(|given| given.copy_row(feature, weights));
    for ((weight, &value), nominal) in weights.iter_mut().zip(&*values).zip(model.sample_weights) {
        let is_usable = value.is_finite() && weight.is_finite() && *weight > 0.0;
        *weight = if is_usable { *weight * nominal } else { 0.0 };
    }
    let first = weights.iter().position(|&w| w > 0.0).filter(|_| model.constant.is_some());
    let offset = first.map_or(0.0, |first| values[first]);
    for (value, &weight) in values.iter_mut().zip(&*weights) {
        *value = if weight > 0.0 { *value - offset } else { 0.0 };
    }
    offset
}

/// Below this share of the largest block, an eigenvalue is zero.
const NO_EIGENVALUE: f64 = 1e-9;

/// ZᵀPZ for block indicators Z and the projector P on the residuals. It has the non-zero
/// eigenvalues of PZZᵀP, at the size of the blocks rather than of the samples.
#[derive(Default)]
struct Spectrum {
    gram_schmidt: GramSchmidt,
    sizes: Vec<f64>,
    products: Vec<f64>,
}

impl Spectrum {
    fn prepare(
        &mut self,
        model: &Model,
        weights: &[f64],
        blocks: &[u32],
        stop: &Stop,
    ) -> Result<()> {
        let count = blocks.iter().max().map_or(0, |&last| last as usize + 1);
        let sum_by_block = |value: &dyn Fn(usize) -> f64| {
            let mut sums = vec![0.0; count];
            (0..blocks.len()).for_each(|sample| sums[blocks[sample] as usize] += value(sample));
            sums
        };
        self.gram_schmidt.prepare(model, weights, stop)?;
        self.sizes = sum_by_block(&|sample| f64::from(weights[sample] > 0.0));
        self.products.clear();
        self.products.resize(count * count, 0.0);
        (0..count).for_each(|block| self.products[block * (count + 1)] = self.sizes[block]);
        for (step, (vector, _)) in self.gram_schmidt.span.iter().enumerate() {
            stop.poll_at(step)?;
            let sums = sum_by_block(&|sample| vector[sample]);
            for (row, &sum) in self.products.chunks_mut(count).zip(&sums) {
                add_scaled(row, -sum, &sums);
            }
        }
        Ok(())
    }
}

/// `count` residual coordinates that share the variance θ₁ + θ₂ `eigenvalue`.
struct Stratum {
    eigenvalue: f64,
    count: f64,
    squares: f64,
}

fn strata(eigenvalues: &[f64], coordinates: &[f64], df: usize, largest: f64) -> Vec<Stratum> {
    let between =
        eigenvalues.iter().zip(coordinates).filter(|(l, _)| **l > NO_EIGENVALUE * largest);
    let mut strata: Vec<_> = between
        .map(|(&eigenvalue, x)| Stratum { eigenvalue, count: 1.0, squares: x * x / eigenvalue })
        .collect();
    if df > strata.len() {
        let squares = (1.0 - strata.iter().map(|stratum| stratum.squares).sum::<f64>()).max(0.0);
        strata.push(Stratum { eigenvalue: 0.0, count: (df - strata.len()) as f64, squares });
    }
    strata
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
