//! Smoothers of one variable against another.

mod curve;
mod lowess;
mod spline;

pub use curve::Curve;
pub use lowess::{adaptive_span, lowess, robust_weighted_lowess, weighted_lowess};
pub use spline::NaturalSpline;
