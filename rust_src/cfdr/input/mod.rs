//! From what the caller gives to ln p, z(q), rows, levels, signs and fold codes.

pub mod checks;
pub mod inflation;
pub mod labels;
pub mod levels;
pub mod pairs;
pub mod rows;
pub mod signs;
