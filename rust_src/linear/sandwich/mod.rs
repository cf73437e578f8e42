//! The variance that a hypothesis draws on, from each feature's own residuals.
//!
//! In whitened coordinates an estimate is aᵀy, with |a| = 1. The *units* are the independent
//! pieces of a study. Unit k gives the residual uₖ = aₖᵀeₖ, whose variance under the model is
//! σ²|aₖ|²(1 − hₖ) for its leverage hₖ along aₖ. The sandwich V = Σuₖ²/(1 − hₖ) thus has mean σ² if
//! the model holds, and estimates the true variance if it does not. It is HC2 for single samples
//! (MacKinnon and White 1985), and CR2 for balanced subjects (Bell and McCaffrey 2002). For an
//! F-test it is the mean over orthonormal estimates.
//!
//! The stages, each of which uses only those above it:
//!
//! 1. `units` weighs the units, and gives V and its df.
//! 2. `samples` finds the uₖ where units are samples, and `subjects` where they hold several.
//!    `weighted` is a quicker way to the first, for small designs.
//! 3. `all_features` makes the pass over the matrix.
//!
//! `ebayes::own` then borrows strength for V.

mod all_features;
mod samples;
mod subjects;
mod units;
mod weighted;

pub use all_features::{Sandwiches, Study, sandwiches};
pub use subjects::Subjects;
