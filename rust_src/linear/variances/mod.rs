//! What the residuals of all features say about the samples.

pub mod correlation;
pub mod feature;
pub mod residuals;
pub mod samples;
mod spectrum;
