//! Views of the caller's arrays, dense or sparse, and the vector registers that they are read into. All `unsafe`
//! vector code is here.

pub(crate) mod lanes;
pub mod matrix;
pub mod per_feature;
pub mod sparse;
pub(crate) mod tiles;
