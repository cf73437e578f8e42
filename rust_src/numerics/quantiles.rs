//! Quantiles and ranks of values that are not NaN.

/// The quantile that interpolates linearly at position (n − 1)q. Reorders `values`.
pub fn quantile(values: &mut [f64], q: f64) -> f64 {
    // After the first selection, all that can be asked for is the least of the values above.
    let mut placed = None;
    interpolated(values.len(), q, |rank| match placed.replace(rank) {
        None => *values.select_nth_unstable_by(rank, f64::total_cmp).1,
        Some(_) => values[rank..].iter().copied().fold(f64::INFINITY, f64::min),
    })
}

/// That quantile of `len` values, given the value `at` a rank and perhaps at the next.
#[inline]
pub fn interpolated(len: usize, q: f64, mut at: impl FnMut(usize) -> f64) -> f64 {
    if len == 0 {
        return f64::NAN;
    }
    let position = (len - 1) as f64 * q;
    let (rank, rest) = (position as usize, position - position as usize as f64);
    let low = at(rank);
    let high = if rest == 0.0 { low } else { at(rank + 1) };
    if high == low { low } else { low + rest * (high - low) }
}

/// Reorders `values`.
pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

/// The rank, from 1, of each of the `sorted` values. Ties share their mean rank.
pub fn mean_ranks(sorted: &[f64]) -> impl Iterator<Item = f64> {
    let mut before = 0;
    sorted.chunk_by(|a, b| a == b).flat_map(move |tied| {
        before += tied.len();
        std::iter::repeat_n(before as f64 - 0.5 * (tied.len() - 1) as f64, tied.len())
    })
}
