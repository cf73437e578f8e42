//! Linear algebra at the size of one feature's problem, without allocation in the loops.

mod cholesky;
mod cone;
mod eigen;
mod gram;
mod orthonormal;
mod vectors;

pub use cholesky::Cholesky;
pub use cone::shortest_in_cone;
pub use eigen::{diagonalise, diagonalise_until};
pub use gram::Gram;
pub use orthonormal::Orthonormal;
pub use vectors::{add_scaled, dot, identity, norm, scale, sum, sum_of_terms};
