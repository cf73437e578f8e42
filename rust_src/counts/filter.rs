//! The filter for features with too few reads.

use super::rows::per_feature;
use crate::data::matrix::Matrix;
use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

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
