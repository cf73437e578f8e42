//! A pass over each feature's counts.

use crate::data::lanes::LANES;
use crate::data::matrix::Matrix;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

/// Features in a block of about `BLOCK` values.
pub fn block_size(counts: Matrix) -> usize {
    (BLOCK / counts.samples().max(1)).max(LANES)
}

/// `summary` of each feature's counts.
pub fn per_feature<R: Send>(
    counts: Matrix,
    workers: &Workers,
    summary: impl Fn(&[f64]) -> R + Sync,
) -> Result<Vec<R>> {
    workers.flat_map(ranges(counts.features(), block_size(counts)), |block| {
        let mut row = vec![0.0; counts.samples()];
        let summarise = |feature| {
            counts.copy_row(feature, &mut row);
            summary(&row)
        };
        memory::collect(block.len(), block.map(summarise))
    })
}

/// Whether each feature has any count.
pub fn is_seen(counts: Matrix, workers: &Workers) -> Result<Vec<bool>> {
    workers.tabulate(counts.features(), |g| (0..counts.samples()).any(|j| counts.at(g, j) > 0.0))
}
