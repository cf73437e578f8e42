//! How far each sample's residuals exceed what its weight predicts (Ritchie et al. 2006).

use super::feature::Feature;
use super::residuals::Residuals;
use crate::data::matrix::Matrix;
use crate::linear::design::model::Model;
use crate::linear::least_squares::dense::check_shapes;
use crate::numerics::dense::{add_scaled, dot};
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
    let size = y.features().div_ceil(256).max((1 << 14) / samples).max(16);
    let parts = workers.try_map(ranges(y.features(), size), |block| {
        let (mut found, mut expected) = (vec![0.0; samples], vec![0.0; samples]);
        let (mut own, mut residuals) = (Feature::default(), Residuals::new(model));
        for feature in block {
            stop.poll_at(feature)?;
            own.read((y, weights), model, feature, &[]);
            residuals.prepare(&own.weights, stop)?;
            let fitted = residuals.take(&mut own.values);
            // With one df, e²/s² = 1 − h whatever the data.
            let squares = dot(&own.values, &own.values);
            if residuals.df >= 2.0 && squares.is_finite() && squares > own.rounding(fitted) {
                let precision = residuals.df / squares;
                found.iter_mut().zip(&own.values).for_each(|(sum, e)| *sum += e * e * precision);
                add_scaled(&mut expected, 1.0, &residuals.unexplained);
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
