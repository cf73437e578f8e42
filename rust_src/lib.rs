//! The numerical core of borrowstat: numbers in, numbers out.
//!
//! Only `bindings` knows Python, and it is built only with the `python` feature.

pub mod cfdr;
pub mod counts;
pub mod dense;
pub mod distance;
pub mod ebayes;
pub mod error;
pub mod fisher;
pub mod inference;
mod lanes;
pub mod linear;
pub mod matrix;
mod memory;
pub mod multitest;
pub mod order;
pub mod parallel;
pub mod per_feature;
pub mod preprocess;
pub mod search;
pub mod smooth;
pub mod sort;
pub mod special;
pub mod stop;
pub mod survival;

#[cfg(feature = "python")]
mod bindings;
#[cfg(target_os = "linux")]
mod huge_pages;
