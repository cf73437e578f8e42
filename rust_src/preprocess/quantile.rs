//! Quantile normalisation with ties and missing values (Bolstad et al. 2003).
//!
//! Each column is sorted once. Until the target is known, the column's own place in the result
//! holds its ranking, so little memory is needed beyond the result.

use super::{by_column, each_array};
use crate::ensure;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::order::mean_ranks;
use crate::parallel::{BLOCK, Workers};
use crate::sort::{rank, unrank};

/// About how many sorted values are held at once.
const HELD: usize = 1 << 19;

/// The normalised columns, one after another.
pub fn normalize(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let features = y.features();
    ensure!(features < 1 << 31, "{features} features are too many: the limit is 2³¹ − 1.");
    let mut columns = by_column(y, workers)?;
    if y.samples() == 1 {
        return Ok(columns);
    }

    let (mut target, mut observed) = (vec![0.0; features], Vec::new());
    for wave in columns.chunks_mut(HELD.div_ceil(features) * features) {
        let mut sorted = each_array(wave, features, workers, |_, x, workers| sort(x, workers))?;
        observed.extend(sorted.iter().map(Vec::len));
        sorted.retain(|values| !values.is_empty());
        workers.update(&mut target, |i, sum| {
            sorted.iter().fold(sum, |sum, values| sum + stretched(values, i as f64, features))
        })?;
    }
    let arrays = observed.iter().filter(|&&count| count > 0).count() as f64;
    workers.update(&mut target, |_, sum| sum / arrays)?;

    each_array(&mut columns, features, workers, |sample, column, workers| {
        let order = workers.tabulate(features, |k| column[k].to_bits() as u32)?;
        workers.update(column, |k, packed| match k < observed[sample] {
            true => stretched(&target, 0.5 * (packed.to_bits() >> 32) as f64, observed[sample]),
            false => f64::NAN,
        })?;
        let values = unrank(column, &order, workers)?;
        workers.update(column, |feature, _| values[feature])
    })?;
    Ok(columns)
}

/// Returns the observed values in order. The k-th slot of `column` is left with the bits of twice
/// the k-th value's mean rank (from 0), followed by those of its row.
fn sort(column: &mut [f64], workers: &Workers) -> Result<Vec<f64>> {
    let mut ranking = rank(column.len(), |feature| column[feature], workers)?;
    let mut ranks = mean_ranks(&ranking.sorted);
    for (slots, rows) in column.chunks_mut(BLOCK).zip(ranking.order.chunks(BLOCK)) {
        for ((slot, &row), rank) in slots.iter_mut().zip(rows).zip(&mut ranks) {
            *slot = f64::from_bits(u64::from((2.0 * rank - 2.0) as u32) << 32 | u64::from(row));
        }
        workers.poll()?;
    }
    drop(ranks);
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
