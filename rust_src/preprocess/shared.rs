//! The passes that compare samples on the features that they share. The model is
//! value = the feature's level + the sample's shift, and a value that is not finite is left out.

use crate::data::lanes::widest;
use crate::data::matrix::Matrix;
use crate::numerics::dense::{add_scaled, sum_of_terms};
use crate::numerics::smooth::Curve;
use crate::numerics::sort::rank;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

pub(super) const ROWS: usize = 1024;

#[inline(always)]
pub(super) fn if_finite(gate: f64, value: f64) -> f64 {
    if gate.abs() < f64::INFINITY { value } else { 0.0 }
}

#[inline(always)]
pub(super) fn count_and_mean(values: &[f64]) -> (f64, f64) {
    let count = sum_of_terms(values, values, |x, _| if_finite(x, 1.0));
    (count, sum_of_terms(values, values, if_finite) / count)
}

/// For each feature, the count, mean and sum of squared deviations of its values less `shifts`.
/// A shift of NaN leaves its sample out.
pub fn moments(y: Matrix, shifts: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    ensure!(shifts.len() == y.samples(), "Give one shift for each sample.");
    workers.flat_map(ranges(y.features(), ROWS), |features| {
        let (mut row, room) = (vec![0.0; y.samples()], 3 * features.len());
        let of_feature = |feature| {
            y.copy_row(feature, &mut row);
            widest(
                #[inline(always)]
                || {
                    add_scaled(&mut row, -1.0, shifts);
                    let (count, mean) = count_and_mean(&row);
                    [
                        count,
                        mean,
                        sum_of_terms(&row, &row, |x, _| if_finite(x, (x - mean) * (x - mean))),
                    ]
                },
            )
        };
        memory::collect(room, features.flat_map(of_feature))
    })
}

/// For each sample, the means of its values in `bins` slices of equal weight, and then those of
/// the `levels` of the same features. They are NaN if none of its features has weight.
pub fn matched_quantiles(
    y: Matrix,
    levels: &[f64],
    weights: &[f64],
    bins: usize,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let features = y.features();
    ensure!(
        levels.len() == features && weights.len() == features && bins > 0,
        "Give one for each feature."
    );
    let by_level = rank(features, |g| levels[g], workers)?.order;
    let mut means = memory::zeros(2 * bins * y.samples())?;
    y.for_columns(means.chunks_mut(2 * bins), workers, |(), column, means| {
        let by_value = rank(features, |g| column[g], &Workers::new(1))?.order;
        let sides = [(&column[..], &by_value), (levels, &by_level)];
        for ((values, order), means) in sides.into_iter().zip(means.chunks_mut(bins)) {
            let used = order
                .iter()
                .map(|&g| g as usize)
                .filter(|&g| column[g].is_finite() && weights[g] > 0.0);
            let pairs = memory::collect(features, used.map(|g| (values[g], weights[g])))?;
            means.iter_mut().zip(slice_means(&pairs, bins)).for_each(|(into, mean)| *into = mean);
        }
        Ok(())
    })?;
    Ok(means)
}

/// Each sample through the line that joins its `knots`, as `matched_quantiles` gives them, with
/// slope 1 beyond them. A sample without knots loses its shift instead. The result is by columns.
pub fn through_knots(
    y: Matrix,
    knots: &[f64],
    shifts: &[f64],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let fits = shifts.len() == y.samples()
        && !knots.is_empty()
        && knots.len().is_multiple_of(2 * y.samples());
    ensure!(fits, "Give knots and a shift for each sample.");
    let mut columns = y.by_column(0, workers)?;
    let samples = columns.chunks_mut(y.features()).zip(knots.chunks(knots.len() / y.samples()));
    workers.for_each(samples.zip(shifts), |((column, knots), shift)| {
        let mut change = Curve { x: vec![0.0], y: vec![-shift] };
        if knots.iter().all(|knot| knot.is_finite()) {
            let (own, targets) = knots.split_at(knots.len() / 2);
            let mut pairs: Vec<(f64, f64)> =
                own.iter().copied().zip(targets.iter().copied()).collect();
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let knot = |tied: &[(f64, f64)]| {
                (
                    tied[0].0,
                    tied.iter().map(|pair| pair.1).sum::<f64>() / tied.len() as f64 - tied[0].0,
                )
            };
            (change.x, change.y) = pairs.chunk_by(|a, b| a.0 == b.0).map(knot).unzip();
        }
        column.iter_mut().for_each(|x| *x += change.at(*x));
    })?;
    Ok(columns)
}

/// `sorted` holds values with their weights. One at the edge of two slices is shared by them.
fn slice_means(sorted: &[(f64, f64)], bins: usize) -> impl Iterator<Item = f64> {
    let width = sorted.iter().map(|pair| pair.1).sum::<f64>() / bins as f64;
    let (mut next, mut spent) = (0, 0.0);
    (0..bins).map(move |_| {
        // Summing from the first value keeps a slice of ties exact.
        let first = sorted.get(next).or(sorted.last()).map_or(f64::NAN, |pair| pair.0);
        let (mut room, mut sum) = (width, 0.0);
        while let Some(&(value, weight)) = sorted.get(next) {
            let taken = room.min(weight - spent);
            sum += taken * (value - first);
            if taken == room {
                spent += taken;
                break;
            }
            (room, next, spent) = (room - taken, next + 1, 0.0);
        }
        first + sum / width
    })
}
