//! A numeric covariate cut into levels by rank. They narrow towards the ends, where enrichment is
//! usually found.

use crate::numerics::sort::rank;
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::Workers;

/// Up to this many distinct values each have a level of their own.
const FEW_VALUES: usize = 32;
/// Cuts leave 1/3, 1/9, … of the tests beyond them, and never fewer than `LEAST_SIZE`.
const NARROWING: usize = 3;
const LEAST_SIZE: usize = 30;

pub struct Levels {
    pub of_each: Vec<u8>,
    /// The smallest and the largest value in each level.
    pub ranges: Vec<(f64, f64)>,
}

/// Tests whose `p` is NaN have no say. Unless `both_ends`, only the high end is cut finely.
pub fn cut(values: &[f64], p: &[f64], both_ends: bool, workers: &Workers) -> Result<Levels> {
    ensure!(values.len() == p.len(), "A covariate must have one value for every test.");
    let value = |i: usize| if p[i].is_nan() { f64::NAN } else { values[i] };
    let sorted = rank(values.len(), value, workers)?.sorted;
    let sorted = &sorted[..sorted.partition_point(|x| !x.is_nan())];
    let n = sorted.len();
    let start_of_ties = |k: usize| sorted.partition_point(|&x| x < sorted[k]);
    let end_of_ties = |k: usize| sorted.partition_point(|&x| x <= sorted[k]);

    let runs = std::iter::successors(Some(0), |&k| (k < n).then(|| end_of_ties(k)));
    let mut cuts: Vec<usize> = runs.take(FEW_VALUES + 1).collect();
    if cuts.last() != Some(&n) {
        let sizes = std::iter::successors(Some(n / NARROWING), |size| Some(size / NARROWING));
        let sizes = sizes.take_while(|&size| size >= LEAST_SIZE);
        let ranks = sizes.flat_map(|size| [Some(n - size), both_ends.then_some(size)]).flatten();
        // A long run of ties, such as the zeros of a signal track, is a level by itself.
        let around = |k: usize| match (start_of_ties(k), end_of_ties(k)) {
            (start, end) if end - start >= LEAST_SIZE.max(k.min(n - k) / 2) => [start, end],
            (start, _) => [start, start],
        };
        cuts = ranks.flat_map(around).chain([0, n]).collect();
        cuts.sort_unstable();
        cuts.dedup();
    }
    let ranges: Vec<_> = cuts.windows(2).map(|cut| (sorted[cut[0]], sorted[cut[1] - 1])).collect();
    let level = |i: usize| ranges.iter().skip(1).filter(|range| range.0 <= value(i)).count() as u8;
    Ok(Levels { of_each: workers.tabulate(values.len(), level)?, ranges })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(values: &[f64], both_ends: bool) -> Vec<(f64, f64)> {
        cut(values, values, both_ends, &Workers::new(1)).unwrap().ranges
    }

    #[test]
    fn levels_narrow_towards_the_ends() {
        let values: Vec<f64> = (0..270).map(f64::from).collect();
        assert_eq!(ranges(&values, false), [(0.0, 179.0), (180.0, 239.0), (240.0, 269.0)]);
        assert_eq!(ranges(&values, true)[..3], [(0.0, 29.0), (30.0, 89.0), (90.0, 179.0)]);
    }

    #[test]
    fn ties_and_rare_values_keep_their_levels() {
        let track: Vec<f64> = (0..270).map(|k| f64::from(k - 220).max(0.0)).collect();
        assert_eq!(ranges(&track, true), [(0.0, 0.0), (1.0, 19.0), (20.0, 49.0)]);
        assert_eq!(ranges(&[0.0, 0.0, f64::NAN, 1.0, -0.0], true), [(0.0, 0.0), (1.0, 1.0)]);
        assert_eq!(ranges(&[], true), []);
    }
}
