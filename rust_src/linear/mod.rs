//! One least-squares fit for each feature.
//!
//! Everything works in an orthonormal basis of the design. A feature's coordinates in it are its
//! *effects*, and a contrast is a vector in the same space. No answer depends on the coding.

mod basis;
pub mod correlation;
mod factor;
mod feature;
mod fit;
mod gram_schmidt;
pub mod hypothesis;
pub mod mixed;
mod model;
mod sample_variances;
mod spectrum;
mod tile;

pub use basis::Basis;
pub use factor::Factor;
pub use fit::{Fit, Status, fit};
pub use hypothesis::Fitted;
pub use model::{Blocks, Model};
pub use sample_variances::residual_shares;
