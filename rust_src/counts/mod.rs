//! Read counts: library sizes, the low-count filter, TMM and voom.

mod tmm;
mod voom;

pub use tmm::tmm_factors;
pub use voom::{Voom, voom};

use crate::error::Result;
use crate::lanes::LANES;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::{BLOCK, Workers, ranges};

/// Features in a block of about `BLOCK` values.
fn block_size(counts: Matrix) -> usize {
    (BLOCK / counts.samples().max(1)).max(LANES)
}

/// `summary` of each feature's counts.
fn per_feature<R: Send>(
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

/// Whether each feature has at least `min_cpm` counts per million in `min_samples` samples, and
/// `min_total` counts in all.
pub fn is_expressed(
    counts: Matrix,
    library_sizes: &[f64],
    (min_cpm, min_samples, min_total): (f64, f64, f64),
    workers: &Workers,
) -> Result<Vec<bool>> {
    per_feature(counts, workers, |row| {
        let reaches = |(count, size): &(&f64, &f64)| *count / *size * 1e6 >= min_cpm;
        row.iter().zip(library_sizes).filter(reaches).count() as f64 >= min_samples
            && row.iter().sum::<f64>() >= min_total
    })
}
