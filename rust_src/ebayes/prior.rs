//! A fitted prior for the residual variances.

use crate::numerics::smooth::{Curve, NaturalSpline};

/// The location of the log variances as a function of the covariate.
pub enum Trend {
    Flat,
    Spline(NaturalSpline),
    Lowess(Curve),
}

impl Trend {
    #[inline]
    pub fn at(&self, covariate: Option<&[f64]>, feature: usize) -> f64 {
        match (self, covariate) {
            (Trend::Spline(spline), Some(x)) => spline.at(x[feature]),
            (Trend::Lowess(curve), Some(x)) => curve.at(x[feature]),
            _ => 0.0,
        }
    }
}

/// s²/s₀² follows F(d, `df`), with ln s₀² = `trend` + `ln_scale`.
pub struct Prior {
    pub df: f64,
    pub trend: Trend,
    pub ln_scale: f64,
    /// A robust prior's df for each informative feature, if any is an outlier.
    pub own_df: Option<Vec<f64>>,
}

impl Prior {
    #[inline]
    pub fn s2(&self, covariate: Option<&[f64]>, feature: usize) -> f64 {
        (self.trend.at(covariate, feature) + self.ln_scale).exp()
    }
}
