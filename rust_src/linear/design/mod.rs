//! What the fits of all features share.

pub mod absorbed;
pub mod basis;
pub mod model;
pub mod study_sums;
pub mod whitening;
