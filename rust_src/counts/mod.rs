//! Read counts: library sizes, the low-count filter, TMM and voom.

mod filter;
mod rows;
mod tmm;
mod voom;

pub use filter::is_expressed;
pub use tmm::tmm_factors;
pub use voom::{Voom, voom};
