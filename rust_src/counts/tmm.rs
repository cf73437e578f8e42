//! The trimmed mean of M-values (Robinson and Oshlack 2010).

use super::rows::per_feature;
use crate::data::matrix::Matrix;
use crate::numerics::quantiles::{median, quantile};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// A factor for each library size; their geometric mean is 1.
pub fn tmm_factors(counts: Matrix, sizes: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let samples = counts.samples();
    ensure!(sizes.len() == samples && samples > 0, "Give one library size for each sample.");
    let is_seen = per_feature(counts, workers, |row| row.iter().any(|&count| count > 0.0))?;
    let column = |sample: usize| {
        let (mut column, mut is_seen) = (counts.column(sample)?, is_seen.iter());
        column.retain(|_| is_seen.next() == Some(&true));
        Ok(column)
    };

    let quartiles =
        workers.try_map(0..samples, |j| Ok(quantile(&mut column(j)?, 0.75) / sizes[j]))?;
    let unsuitability = if median(&mut quartiles.clone()) < 1e-20 {
        workers.try_map(0..samples, |j| Ok(-column(j)?.iter().map(|x| x.sqrt()).sum::<f64>()))?
    } else {
        let mean = quartiles.iter().sum::<f64>() / samples as f64;
        quartiles.iter().map(|quartile| (quartile - mean).abs()).collect()
    };
    let best = (0..samples).min_by(|&a, &b| unsuitability[a].total_cmp(&unsuitability[b]));
    let reference = best.expect("a sample");
    let reference_counts = column(reference)?;

    let logs = workers.try_map(0..samples, |j| {
        log2_factor((&column(j)?, sizes[j]), (&reference_counts, sizes[reference]))
    })?;
    let mean = logs.iter().sum::<f64>() / samples as f64;
    Ok(logs.iter().map(|log| (log - mean).exp2()).collect())
}

fn log2_factor(
    (counts, size): (&[f64], f64),
    (reference, reference_size): (&[f64], f64),
) -> Result<f64> {
    let room = || memory::collect::<f64>(counts.len(), []);
    let (mut m, mut a, mut variance) = (room()?, room()?, room()?);
    for (&y, &r) in counts.iter().zip(reference).filter(|&(&y, &r)| y > 0.0 && r > 0.0) {
        // Rounding decides which counts tie, so these forms must stay as they are.
        m.push(((y / size) / (r / reference_size)).log2());
        a.push(((y / size).log2() + (r / reference_size).log2()) / 2.0);
        variance.push((size - y) / size / y + (reference_size - r) / reference_size / r);
    }
    if m.iter().all(|m| m.abs() < 1e-6) {
        return Ok(0.0);
    }
    let (keeps_m, keeps_a) = (central(&m, 0.3)?, central(&a, 0.05)?);
    let kept = (0..m.len()).filter(|&g| keeps_m(m[g]) && keeps_a(a[g]));
    let (total, weight) = kept.fold((0.0, 0.0), |(total, weight), g| {
        (total + m[g] / variance[g], weight + 1.0 / variance[g])
    });
    Ok(if (total / weight).is_finite() { total / weight } else { 0.0 })
}

/// The test of whether a value's mean rank escapes the trimming of a share `trim` at each end.
fn central(values: &[f64], trim: f64) -> Result<impl Fn(f64) -> bool + use<>> {
    let cut = (trim * values.len() as f64) as usize;
    let (lowest, highest) = (cut + 1, values.len() - cut);
    let mut scratch = memory::copy(values)?;
    // Only a value tied with one at the edge needs its rank worked out.
    let mut edge = |rank: usize| {
        let value = *scratch.select_nth_unstable_by(rank - 1, f64::total_cmp).1;
        let count =
            |holds: fn(&f64, &f64) -> bool| values.iter().filter(|x| holds(x, &value)).count();
        let twice_mean_rank = count(f64::lt) + 1 + count(f64::le);
        (value, (2 * lowest..=2 * highest).contains(&twice_mean_rank))
    };
    let (low, high) = (edge(lowest), edge(highest));
    Ok(move |x| (low.0 < x && x < high.0) || (x, true) == low || (x, true) == high)
}
