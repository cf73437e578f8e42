//! Linear algebra at the size of one feature's problem, without allocation in the loops.

mod cholesky;
mod cone;
mod eigen;
mod orthonormal;
mod vectors;

pub use cholesky::Cholesky;
pub use cone::shortest_in_cone;
pub use eigen::{diagonalise, diagonalise_until};
pub use orthonormal::Orthonormal;
pub use vectors::{add_scaled, dot, identity, norm, scale};
