//! The fit of every feature of a matrix.

pub mod dense;
pub mod one_tile;
pub mod outcome;
pub mod sparse;
