//! The mathematics that the methods share.

pub mod dense;
pub mod jet;
pub mod quantiles;
pub mod search;
pub mod selection;
pub mod smooth;
pub mod sort;
pub mod special;
