//! From raw intensities to values that can be compared. NaN is missing, and stays so.

pub mod batch;
pub mod normexp;
pub mod quantile;
pub mod summary;

use crate::ensure;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::memory;
use crate::order::median;
use crate::parallel::{BLOCK, Workers, ranges};

/// The columns of `y`, one after another, after `spare` columns of zeros.
fn by_column(y: Matrix, spare: usize, workers: &Workers) -> Result<Vec<f64>> {
    const STRIPE: usize = 1024;
    let (features, samples) = (y.features(), y.samples());
    ensure!(features > 0 && samples > 0, "The matrix is empty.");
    let mut columns = memory::zeros(features * (spare + samples))?;
    // A stripe of rows stays in the cache while each of its columns is read.
    let mut stripes: Vec<_> =
        columns.chunks_mut(features).skip(spare).map(|column| column.chunks_mut(STRIPE)).collect();
    let blocks = ranges(features, STRIPE)
        .map(|rows| (rows, stripes.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>()));
    workers.for_each(blocks, |(rows, into)| {
        let stripe = y.part(rows, 0..samples);
        into.into_iter().enumerate().for_each(|(sample, into)| stripe.copy_column(sample, into));
    })?;
    Ok(columns)
}

/// The result of `work` for each column. The threads share one array at a time if the arrays are
/// long or few, and otherwise take an array each.
fn each_array<R: Send>(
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

fn finite(values: &[f64]) -> Result<Vec<f64>> {
    let mut kept = memory::copy(values)?;
    kept.retain(|x| x.is_finite());
    Ok(kept)
}

/// Each column less its median, by columns.
pub fn median_center(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let mut columns = by_column(y, 0, workers)?;
    workers.try_map(columns.chunks_mut(y.features()), |column| {
        let centre = median(&mut finite(column)?);
        column.iter_mut().for_each(|x| *x -= centre);
        Ok(())
    })?;
    Ok(columns)
}

/// For each column, the mean of the finite values in each group of rows.
pub fn group_means(y: Matrix, group_of_row: &[u32], workers: &Workers) -> Result<Vec<f64>> {
    ensure!(group_of_row.len() == y.features(), "Give one group for each row.");
    let groups = group_of_row.iter().max().map_or(1, |&last| last as usize + 1);
    let mut means = memory::zeros::<f64>(groups * y.samples())?;
    let band = BLOCK.div_ceil(y.features().max(1));
    workers.try_map(means.chunks_mut(groups * band).enumerate(), |(block, means)| {
        let (mut column, mut counts) =
            (memory::zeros(y.features())?, memory::zeros::<u32>(groups)?);
        for (sample, sums) in (block * band..).zip(means.chunks_mut(groups)) {
            y.copy_column(sample, &mut column);
            counts.fill(0);
            for (&x, &group) in column.iter().zip(group_of_row).filter(|(x, _)| x.is_finite()) {
                sums[group as usize] += x;
                counts[group as usize] += 1;
            }
            sums.iter_mut().zip(&counts).for_each(|(sum, &count)| *sum /= f64::from(count));
        }
        Ok(())
    })?;
    Ok(means)
}
