//! The numerical core of borrowstat: numbers in, numbers out.
//!
//! Imports point one way: `bindings` → the methods → `numerics` → `data` → `runtime`. Only
//! `bindings` knows Python, and it is built only with the `python` feature.

pub mod data;
pub mod numerics;
pub mod runtime;

pub mod cells;
pub mod cfdr;
pub mod counts;
pub mod distance;
pub mod ebayes;
pub mod fisher;
pub mod inference;
pub mod linear;
pub mod loci;
pub mod multitest;
pub mod preprocess;
pub mod scale;
pub mod sets;
pub mod survival;
pub mod tables;

#[cfg(feature = "python")]
mod bindings;
