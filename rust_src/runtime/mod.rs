//! What every kernel needs in order to run: threads, stopping, memory and errors.

pub mod error;
#[cfg(target_os = "linux")]
mod huge_pages;
pub(crate) mod memory;
pub mod parallel;
pub mod stop;
