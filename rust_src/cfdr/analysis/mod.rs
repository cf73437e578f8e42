//! Whole analyses: in one call, and step by step as published.

pub mod adjust;
pub mod curves;
pub mod pipeline;
pub mod study;
