//! From raw intensities to values that can be compared. NaN is missing, and stays so.

pub mod batch;
mod columns;
pub mod normexp;
pub mod quantile;
pub mod shared;
pub mod stable;
pub mod summary;

use crate::data::matrix::Matrix;
use crate::numerics::selection::Selector;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};
use columns::by_column;

/// Each column less its median, by columns.
pub fn median_center(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let mut columns = by_column(y, 0, workers)?;
    let each = columns.chunks_mut(y.features());
    workers.try_for_each_with(each, Selector::default, |selector, column| {
        let [centre] = selector.quantiles(column, [0.5])?;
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
