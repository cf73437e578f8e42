//! How far each sample's residuals exceed what its weight predicts (Ritchie et al. 2006).

use super::block::rounding;
use super::fit::check_shapes;
use super::gram_schmidt::GramSchmidt;
use super::model::Model;
use crate::data::matrix::Matrix;
use crate::numerics::dense::add_scaled;
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{Workers, ranges};

/// For each sample, the sums over features of e²/s² and of its expectation 1 − h, where e is the
/// weighted residual and h the leverage. Their difference is REML's score for the log variance.
pub fn residual_shares(
    y: Matrix,
    weights: Option<Matrix>,
    model: &Model,
    workers: &Workers,
) -> Result<[Vec<f64>; 2]> {
    check_shapes(y, weights, model)?;
    ensure!(model.blocks.is_none(), "Sample weights are estimated without blocks.");
    let (samples, stop) = (model.samples(), &workers.stop);
    let size = y.features().div_ceil(256).max(256);
    let parts = workers.try_map(ranges(y.features(), size), |block| {
        let [mut found, mut expected, mut values, mut own, mut unexplained] =
            std::array::from_fn(|_| vec![0.0; samples]);
        let (mut fit, mut effects) = (GramSchmidt::default(), vec![0.0; model.rank()]);
        let (mut prepared, mut df) = (Vec::new(), 0.0);
        for feature in block {
            stop.poll_at(feature)?;
            y.copy_row(feature, &mut values);
            match weights {
                Some(weights) => weights.copy_row(feature, &mut own),
                None => own.fill(1.0),
            }
            for ((weight, value), shared) in
                own.iter_mut().zip(&mut values).zip(model.sample_weights)
            {
                *weight *= shared;
                if !(value.is_finite() && weight.is_finite() && *weight > 0.0) {
                    (*weight, *value) = (0.0, 0.0);
                }
            }
            if own != prepared {
                fit.prepare(model, &own, stop)?;
                prepared.clone_from(&own);
                unexplained.iter_mut().zip(&own).for_each(|(u, &w)| *u = f64::from(w > 0.0));
                df = unexplained.iter().sum::<f64>() - fit.span.rank() as f64;
                for (vector, _) in fit.span.iter() {
                    unexplained.iter_mut().zip(vector).for_each(|(u, q)| *u -= q * q);
                }
            }
            let (fitted, residual) = fit.solve(&mut values, &mut effects);
            // With one df, e²/s² = 1 − h whatever the data.
            if df >= 2.0 && residual.is_finite() && residual > rounding(0.0, fitted) {
                let precision = df / residual;
                found.iter_mut().zip(&values).for_each(|(sum, e)| *sum += e * e * precision);
                add_scaled(&mut expected, 1.0, &unexplained);
            }
        }
        Ok([found, expected])
    })?;
    Ok(std::array::from_fn(|k| {
        let mut total = vec![0.0; samples];
        parts.iter().for_each(|part| add_scaled(&mut total, 1.0, &part[k]));
        total
    }))
}
