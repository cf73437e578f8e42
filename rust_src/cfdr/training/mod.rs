//! What is counted and learned from the training tests.

pub mod counts;
pub mod enrichment;
pub mod grouped;
pub mod layout;
pub mod merge;
pub mod null;
mod odds;
