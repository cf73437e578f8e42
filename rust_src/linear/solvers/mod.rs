//! The ways to solve for a feature that has gaps or weights of its own, and the choice among them.

pub mod choice;
pub mod factor;
pub mod gram_schmidt;
pub mod normal;
pub mod tile_normal;
pub mod tolerances;
