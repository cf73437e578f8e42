//! Whole analyses: with one covariate, with several, and step by step as published.

pub mod adjust;
pub mod clumps;
pub mod curves;
pub mod several;
pub mod single;
