//! Work on one sample at a time, in a copy of the matrix that is stored by columns.

use crate::data::matrix::Matrix;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

/// The columns of `y`, one after another, after `spare` columns of zeros.
pub fn by_column(y: Matrix, spare: usize, workers: &Workers) -> Result<Vec<f64>> {
    ensure!(y.features() > 0 && y.samples() > 0, "The matrix is empty.");
    y.by_column(spare, workers)
}

/// The result of `work` for each column. The threads share one array at a time if the arrays are
/// long or few, and otherwise take an array each.
pub fn each_array<R: Send>(
    columns: &mut [f64],
    features: usize,
    workers: &Workers,
    work: impl Fn(usize, &mut [f64], &Workers) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let each = columns.chunks_mut(features).enumerate();
    if features >= 8 * BLOCK || each.len() < 4 {
        return each.map(|(sample, column)| work(sample, column, workers)).collect();
    }
    let alone = |(sample, column)| work(sample, column, &Workers::new(1));
    workers.try_map(each, alone)
}

pub fn finite(values: &[f64]) -> Result<Vec<f64>> {
    let mut kept = memory::copy(values)?;
    kept.retain(|x| x.is_finite());
    Ok(kept)
}
