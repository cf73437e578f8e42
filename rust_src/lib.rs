//! The numerical core of borrowstat: numbers in, numbers out.
//!
//! Only `bindings` knows Python, and it is built only with the `python` feature.

pub mod cfdr;
pub mod error;
pub mod multitest;
pub mod parallel;
pub mod sort;
pub mod special;

#[cfg(feature = "python")]
mod bindings;
#[cfg(target_os = "linux")]
mod huge_pages;
