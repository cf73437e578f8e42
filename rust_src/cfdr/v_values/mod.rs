//! v-values, each from a score that was learned without the test.

pub mod folds;
pub mod leave_one_out;
