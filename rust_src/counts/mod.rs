//! Read counts: library sizes, the low-count filter, TMM, voom and structural zeros.

mod filter;
mod rows;
mod tmm;
mod voom;
mod zeros;

pub use filter::is_expressed;
pub use tmm::tmm_factors;
pub use voom::{Voom, voom};
pub use zeros::{compares_zeros, structural_zeros};
