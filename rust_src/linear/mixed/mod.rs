//! Random intercepts, with each feature's own variance components by REML (Bates et al. 2015).
//!
//! The covariance is θ₀W⁻¹ + ΣθᵢZᵢZᵢᵀ. The result has the form of a weighted fit in which every
//! feature has its own `Factor`, so contrasts and F-tests are those of any fit, on other df.
//!
//! The stages, each of which uses only those above it:
//!
//! 1. `layout` says where the equations are not zero, and `study` holds what the caller gives.
//! 2. `sums` reduces one feature to means by block, and products within blocks.
//! 3. `equations` solves Henderson's equations at given variance ratios.
//! 4. `strata` splits the residuals as an analysis of variance does.
//! 5. `reml` finds the variance ratios.
//! 6. `satterthwaite` gives a contrast's df from a feature's *spread*, and `covariance` gives that
//!    spread, the effects and their covariance.
//! 7. `record` runs these stages for one feature, and `all_features` for the matrix.

mod all_features;
mod covariance;
mod equations;
mod layout;
mod record;
mod reml;
mod satterthwaite;
mod strata;
mod study;
mod sums;

pub use all_features::{MixedFit, fit};
pub use layout::{Layout, MOST_FACTORS};
pub use satterthwaite::denominator_df;
pub use study::Study;
