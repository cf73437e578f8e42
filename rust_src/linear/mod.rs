//! One least-squares fit for each feature.
//!
//! Everything works in an orthonormal basis of the design. A feature's coordinates in it are its
//! *effects*, and a contrast is a vector in the same space. No answer depends on the coding.

mod absorbed;
mod basis;
mod block;
pub mod correlation;
mod factor;
mod feature;
mod fit;
mod fitter;
mod gram_schmidt;
pub mod hypothesis;
pub mod mixed;
mod model;
mod normal;
mod sample_variances;
mod slopes;
mod solvers;
pub mod sparse;
mod spectrum;
mod sweeps;
mod tile;
mod tile_weights;
mod whole;

pub use absorbed::Absorbed;
pub use basis::Basis;
pub use block::Status;
pub use factor::{Factor, UNOBSERVED};
pub use fit::{Fit, fit};
pub use hypothesis::Fitted;
pub use model::{Blocks, Model};
pub use sample_variances::residual_shares;
pub use slopes::slopes;
