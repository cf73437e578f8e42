//! Smoothers of one variable against another.

mod lowess;
mod spline;

pub use lowess::{Curve, adaptive_span, lowess, robust_weighted_lowess, weighted_lowess};
pub use spline::NaturalSpline;
