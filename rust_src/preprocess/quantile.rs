//! Quantile normalisation with ties and missing values (Bolstad et al. 2003).
//!
//! Each column is sorted once, and its ranking waits in the result, one column to the right of
//! where its values will go. So little memory is needed beyond the result.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::columns::{by_column, each_array};
use crate::data::matrix::Matrix;
use crate::numerics::dense::add_scaled;
use crate::numerics::sort::rank;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

/// About how many sorted values are held at once.
const HELD: usize = 1 << 19;

/// The normalised columns, one after another.
pub fn normalize(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let features = y.features();
    ensure!(features < 1 << 31, "{features} features are too many: the limit is 2³¹ − 1.");
    if y.samples() == 1 {
        return by_column(y, 0, workers);
    }
    let mut columns = by_column(y, 1, workers)?;

    let (mut target, mut observed) = (memory::zeros(features)?, Vec::new());
    for wave in columns[features..].chunks_mut(HELD.div_ceil(features) * features) {
        let mut sorted = each_array(wave, features, workers, |_, x, workers| sort(x, workers))?;
        observed.extend(sorted.iter().map(Vec::len));
        sorted.retain(|values| !values.is_empty());
        workers.for_each(target.chunks_mut(BLOCK).enumerate(), |(block, sums)| {
            for values in &sorted {
                if values.len() == features {
                    add_scaled(sums, 1.0, &values[block * BLOCK..]);
                    continue;
                }
                for (i, sum) in (block * BLOCK..).zip(&mut *sums) {
                    *sum += stretched(values, i as f64, features);
                }
            }
        })?;
    }
    let arrays = observed.iter().filter(|&&count| count > 0).count() as f64;
    workers.update(&mut target, |_, sum| sum / arrays)?;

    // Both conversions reuse the allocation.
    let mut slots: Vec<_> = columns.into_iter().map(|x| AtomicU64::new(x.to_bits())).collect();
    for (pair, &count) in slots.windows(2 * features).step_by(features).zip(&observed) {
        let (column, ranking) = pair.split_at(features);
        workers.for_each(ranking.chunks(BLOCK).enumerate(), |(block, ranking)| {
            for (k, packed) in (block * BLOCK..).zip(ranking) {
                let packed = packed.load(Relaxed);
                let (twice_rank, row) = ((packed >> 32) as u32, packed as u32);
                let value = match k < count {
                    true if count == features && twice_rank as usize == 2 * k => target[k],
                    true => stretched(&target, 0.5 * f64::from(twice_rank), count),
                    false => f64::NAN,
                };
                column[row as usize].store(value.to_bits(), Relaxed);
            }
        })?;
    }
    slots.truncate(features * y.samples());
    Ok(slots.into_iter().map(|slot| f64::from_bits(slot.into_inner())).collect())
}

/// Returns the observed values in order. The k-th slot of `column` is left with the bits of twice
/// the k-th value's mean rank (from 0), followed by those of its row.
fn sort(column: &mut [f64], workers: &Workers) -> Result<Vec<f64>> {
    let mut ranking = rank(column.len(), |feature| column[feature], workers)?;
    let (sorted, order) = (&ranking.sorted[..], &ranking.order[..]);
    workers.for_each(column.chunks_mut(BLOCK).enumerate(), |(block, slots)| {
        // The run of values tied with the k-th. It may reach into other blocks.
        let (first, end) = (block * BLOCK, block * BLOCK + slots.len());
        let mut run = 0..sorted[..first].partition_point(|&x| x < sorted[first]);
        for (k, slot) in (first..).zip(slots) {
            if k >= run.end {
                run = run.end..k + 1;
                while run.end < end && sorted[run.end] == sorted[k] {
                    run.end += 1;
                }
                if run.end == end {
                    run.end += sorted[end..].partition_point(|&x| x == sorted[k]);
                }
            }
            *slot = f64::from_bits(((run.start + run.end - 1) as u64) << 32 | u64::from(order[k]));
        }
    })?;
    ranking.sorted.truncate(ranking.sorted.partition_point(|x| !x.is_nan()));
    Ok(ranking.sorted)
}

/// The line through `sorted`, read at `position` on a grid of `points` that spans it.
#[inline]
fn stretched(sorted: &[f64], position: f64, points: usize) -> f64 {
    let last = sorted.len() - 1;
    let at = match points {
        _ if points == sorted.len() => position,
        1 => 0.5 * last as f64,
        _ => position * last as f64 / (points - 1) as f64,
    };
    let below = (at as u32 as usize).min(last);
    let (low, high) = (sorted[below], sorted[(below + 1).min(last)]);
    low + (at - below as f64) * (high - low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_with_a_gap_is_stretched_over_the_target() {
        let rows = [1.0, 2.0, 2.0, f64::NAN, 3.0, 4.0, 4.0, 6.0];
        let ours = normalize(Matrix::from_rows(&rows, 2), &Workers::new(2)).unwrap();
        let rounded: Vec<_> = ours.iter().map(|x| format!("{x:.3}")).collect();
        assert_eq!(rounded.join(" "), "1.500 2.667 3.833 5.000 1.500 NaN 3.250 5.000");
    }
}
