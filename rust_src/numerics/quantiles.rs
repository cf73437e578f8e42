//! Quantiles and ranks of values that are not NaN.

/// The quantile that interpolates linearly at position (n − 1)q. Reorders `values`.
pub fn quantile(values: &mut [f64], q: f64) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let position = (values.len() - 1) as f64 * q;
    let (_, &mut low, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    if position.fract() == 0.0 {
        return low;
    }
    let high = above.iter().copied().fold(f64::INFINITY, f64::min);
    if high == low { low } else { low + position.fract() * (high - low) }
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
