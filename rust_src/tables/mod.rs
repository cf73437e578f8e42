//! The loops of reading, joining and writing tables. What their cells mean is not known here.

pub mod keys;
mod splitting;
pub mod writing;

pub use splitting::{Shape, cells, rows};
