//! Sixteen features at a time, one in each vector lane.

pub mod products;
pub mod weights;
