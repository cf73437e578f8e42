//! How far each sample's residuals exceed what its weight predicts (Ritchie et al. 2006).

use super::feature::Feature;
use crate::data::matrix::Matrix;
use crate::linear::design::model::Model;
use crate::linear::least_squares::dense::check_shapes;
use crate::linear::solvers::gram_schmidt::GramSchmidt;
use crate::linear::solvers::normal::Normal;
use crate::numerics::dense::{add_scaled, dot, sum};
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
        let [mut found, mut expected, mut negated, mut unexplained] =
            std::array::from_fn(|_| vec![0.0; samples]);
        let (mut normal, mut gram_schmidt) = (Normal::new(model), GramSchmidt::default());
        let (mut own, mut effects) = (Feature::default(), vec![0.0; model.rank()]);
        let (mut prepared, mut is_normal, mut df) = (Vec::new(), false, 0.0);
        for feature in block {
            stop.poll_at(feature)?;
            own.read((y, weights), model, feature, &[]);
            if own.weights != prepared {
                prepared.clone_from(&own.weights);
                is_normal = Normal::suits(model) && normal.try_weights(&prepared, stop)?;
                if is_normal {
                    normal.fitted_variances(&mut unexplained);
                    unexplained.iter_mut().zip(&prepared).for_each(|(h, w)| *h *= w);
                } else {
                    gram_schmidt.prepare(model, &prepared, stop)?;
                    unexplained.fill(0.0);
                    for (vector, _) in gram_schmidt.span.iter() {
                        unexplained.iter_mut().zip(vector).for_each(|(h, q)| *h += q * q);
                    }
                }
                unexplained
                    .iter_mut()
                    .zip(&prepared)
                    .for_each(|(h, &w)| *h = f64::from(w > 0.0) - *h);
                df = sum(&unexplained).round();
            }
            let fitted = if is_normal {
                let each = negated.iter_mut().zip(&own.values).zip(&prepared);
                each.for_each(|((into, y), w)| *into = -w * y);
                model.project(&negated, &mut effects);
                let fitted = normal.solve(&mut effects);
                model.add_fitted(&effects, &mut own.values);
                own.values.iter_mut().zip(&prepared).for_each(|(e, w)| *e *= w.sqrt());
                fitted
            } else {
                gram_schmidt.solve(&mut own.values, &mut effects).0
            };
            // With one df, e²/s² = 1 − h whatever the data.
            let squares = dot(&own.values, &own.values);
            if df >= 2.0 && squares.is_finite() && squares > own.rounding(fitted) {
                let precision = df / squares;
                found.iter_mut().zip(&own.values).for_each(|(sum, e)| *sum += e * e * precision);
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
