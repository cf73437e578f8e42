//! One feature's values and weights, for the kernels that take features one at a time.

use crate::data::matrix::Matrix;
use crate::linear::design::model::Model;
use crate::linear::least_squares::outcome::rounding;

#[derive(Default)]
pub struct Feature {
    /// Less the `offset`, and 0 where there is no weight.
    pub values: Vec<f64>,
    /// 0 where a value is missing.
    pub weights: Vec<f64>,
    pub offset: f64,
    /// Of the finite values, whatever their weights.
    pub mean: f64,
}

impl Feature {
    /// Takes the samples marked in `left_out` as missing.
    pub fn read(
        &mut self,
        (y, given): (Matrix, Option<Matrix>),
        model: &Model,
        feature: usize,
        left_out: &[bool],
    ) {
        let Self { values, weights, .. } = self;
        values.resize(model.samples(), 0.0);
        weights.clear();
        weights.resize(model.samples(), 1.0);
        y.copy_row(feature, values);
        given.inspect(|given| given.copy_row(feature, weights));
        let (mut sum, mut count) = (0.0, 0.0);
        for ((weight, &value), own) in weights.iter_mut().zip(&*values).zip(model.sample_weights) {
            let is_usable = value.is_finite() && weight.is_finite() && *weight > 0.0;
            *weight = if is_usable { *weight * own } else { 0.0 };
            if value.is_finite() {
                (sum, count) = (sum + value, count + 1.0);
            }
        }
        weights.iter_mut().zip(left_out).filter(|(_, out)| **out).for_each(|(w, _)| *w = 0.0);
        let first = weights.iter().position(|&w| w > 0.0).filter(|_| model.constant.is_some());
        (self.offset, self.mean) = (first.map_or(0.0, |first| values[first]), sum / count);
        for (value, &weight) in values.iter_mut().zip(&*weights) {
            *value = if weight > 0.0 { *value - self.offset } else { 0.0 };
        }
    }

    /// The largest residual sum of squares that is only rounding, given the fitted one.
    pub fn rounding(&self, fitted: f64) -> f64 {
        rounding(self.offset * self.offset * self.weights.iter().sum::<f64>(), fitted)
    }
}
