//! Scores that order the (p, q) plane, and the null probability of their L-regions.

pub mod directional;
pub mod empirical;
pub mod estimator;
pub mod kernel;
pub mod mixture;
pub mod region;
pub mod surface;
