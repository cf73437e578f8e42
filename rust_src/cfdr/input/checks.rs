//! The least that a study must hold.

use crate::runtime::error::{Result, ensure};

pub const MIN_TESTS: usize = 100;
/// The null is learned from the tests with p > ½: half of the true nulls.
pub const MIN_HIGH: usize = 10;
const MIN_HIGH_SHARE: f64 = 0.05;

/// Refuses a study that is too small, or was filtered by significance.
pub fn check_study(n_tests: usize, n_high: usize) -> Result<()> {
    ensure!(
        n_tests >= MIN_TESTS,
        "Too few tests: {n_tests} have both p and a covariate, and cFDR needs at least \
         {MIN_TESTS} to learn from. For a short list, use p_adjust on p alone."
    );
    ensure!(
        n_high >= MIN_HIGH && n_high as f64 >= MIN_HIGH_SHARE * n_tests as f64,
        "Only {n_high} of {n_tests} p-values exceed 0.5, so the null cannot be fitted. They look \
         filtered to the significant ones: give every test, whatever its p-value."
    );
    Ok(())
}

/// Refuses a vector that does not go with the `n` values of p.
pub fn check_lengths(n: usize, name: &str, len: usize) -> Result<()> {
    ensure!(
        n == len,
        "p has {n} values and {name} has {len}. Give one of each for every test, in one order."
    );
    ensure!(n <= u32::MAX as usize, "{n} tests are too many: the limit is {}.", u32::MAX);
    Ok(())
}
