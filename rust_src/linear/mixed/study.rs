//! What the caller gives.

use super::layout::Layout;
use crate::data::matrix::Matrix;
use crate::linear::design::model::Model;

pub struct Study<'a> {
    pub y: Matrix<'a>,
    pub weights: Option<Matrix<'a>>,
    /// It has no blocks.
    pub model: &'a Model<'a>,
    pub layout: &'a Layout<'a>,
    /// By rows, the values that count for the effects but not for the variances; or nothing.
    pub is_structural: &'a [bool],
    /// For each feature, the df and variance of each stratum's prior; or nothing.
    pub priors: &'a [[f64; 2]],
}
