//! The limits of accuracy on which all solvers agree.

/// A direction counts as unobserved, and a contrast as free of it, to this relative tolerance.
pub const UNOBSERVED: f64 = 1e-8;
/// Below this condition number, the normal equations give ten digits or more.
pub const ILL_CONDITIONED: f64 = 1e6;
