//! The correction of p for samples that its study shares with those of the covariates.

pub mod one_trait;
pub mod several_traits;
pub mod signs;
