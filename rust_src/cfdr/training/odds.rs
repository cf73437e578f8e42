//! The odds of a small p-value in each cell, as a product of one factor for each covariate.

use super::enrichment::deviance_term;
use crate::data::lanes::widest;
use crate::numerics::special::{ChiSquare, Distribution};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

pub const LEVELS: usize = 256;
const SWEEPS: usize = 6;
/// A covariate takes part if its deviance has a tail below this.
const ENTRY_LEVEL: f64 = 1e-3;

/// The model Pr(small p) = ceiling × odds / (1 + odds), for each cell's `hits` among its `sizes`.
pub struct Odds<'a> {
    sizes: &'a [u32],
    hits: &'a [u32],
    ceiling: f64,
    pub odds: Vec<f64>,
}

impl<'a> Odds<'a> {
    /// The same odds for every cell, unless all tests or none are hits. The ceiling is `headroom`
    /// of the way from the mean rate to 1.
    pub fn new(sizes: &'a [u32], hits: &'a [u32], headroom: f64) -> Result<Option<Self>> {
        let total = |counts: &[u32]| f64::from(counts.iter().sum::<u32>());
        let rate = total(hits) / total(sizes);
        let ceiling = rate + headroom * (1.0 - rate);
        let odds = memory::collect(sizes.len(), sizes.iter().map(|_| rate / (ceiling - rate)))?;
        Ok((rate > 0.0 && rate < 1.0).then_some(Self { sizes, hits, ceiling, odds }))
    }

    /// Multiplies in a factor for each `chosen` covariate, by iterative scaling, and gives those
    /// that take part.
    pub fn fit(
        &mut self,
        levels: &[Vec<u8>],
        chosen: Vec<usize>,
        workers: &Workers,
    ) -> Result<Vec<usize>> {
        let Self { sizes, hits, ceiling, ref mut odds } = *self;
        let mut factors = vec![[1.0; LEVELS]; chosen.len()];
        let with_hits =
            memory::collect(hits.len(), (0..hits.len()).filter(|&cell| hits[cell] > 0))?;
        let seen = workers.map(chosen.iter(), |&j| {
            let mut seen = [0.0; LEVELS];
            with_hits
                .iter()
                .for_each(|&cell| seen[levels[j][cell] as usize] += f64::from(hits[cell]));
            seen
        })?;
        // The hits that each cell expects, over the ceiling. A change of factors is applied by the
        // next pass, while the cells are in the cache.
        let mut expected = memory::zeros::<f64>(sizes.len())?;
        let start = memory::copy(odds)?;
        let mut pending = chosen.first().map(|&j| (&levels[j], [1.0; LEVELS]));
        for _ in 0..SWEEPS {
            let mut has_moved = false;
            for ((&j, factors), seen) in chosen.iter().zip(&mut factors).zip(&seen) {
                let blocks = odds.chunks_mut(2 * BLOCK).zip(expected.chunks_mut(2 * BLOCK));
                let parts = workers.map(blocks.enumerate(), |(block, (odds, expected))| {
                    let first = block * 2 * BLOCK;
                    if let Some((level, change)) = &pending {
                        rescale(odds, &level[first..], change);
                        expect(expected, odds, &sizes[first..]);
                    }
                    sums_by_level(expected, &levels[j][first..][..expected.len()])
                })?;
                let sum = |k: usize| parts.iter().map(|sums| sums[k]).sum::<f64>();
                let next = shrunken_ratios(&std::array::from_fn(|k| {
                    [seen[k], ceiling * sum(k) / factors[k]]
                }));
                pending = (next != *factors)
                    .then(|| (&levels[j], std::array::from_fn(|k| next[k] / factors[k])));
                (*factors, has_moved) = (next, has_moved || pending.is_some());
            }
            if !has_moved {
                break;
            }
        }
        // Multiplied afresh, since the rounding left by a covariate that dropped out would break ties.
        *odds = start;
        let taking_part = chosen.into_iter().zip(factors).filter(|(_, own)| *own != [1.0; LEVELS]);
        let taking_part: Vec<_> = taking_part.collect();
        workers.map(odds.chunks_mut(BLOCK).enumerate(), |(block, odds)| {
            taking_part
                .iter()
                .for_each(|(j, own)| rescale(odds, &levels[*j][block * BLOCK..], own));
        })?;
        Ok(taking_part.into_iter().map(|(j, _)| j).collect())
    }
}

fn rescale(odds: &mut [f64], levels: &[u8], change: &[f64; LEVELS]) {
    odds.iter_mut().zip(levels).for_each(|(odds, &level)| *odds *= change[level as usize]);
}

fn expect(expected: &mut [f64], odds: &[f64], sizes: &[u32]) {
    widest(
        #[inline(always)]
        || {
            for ((expected, odds), &size) in expected.iter_mut().zip(odds).zip(sizes) {
                *expected = f64::from(size) * odds / (1.0 + odds);
            }
        },
    )
}

fn sums_by_level(values: &[f64], levels: &[u8]) -> [f64; LEVELS] {
    // Neighbours add to different sums, so that a common level makes no one wait.
    let mut sums = [[0.0; 8]; LEVELS];
    let ((values, last_values), (levels, last_levels)) =
        (values.as_chunks::<8>(), levels.as_chunks::<8>());
    for (values, levels) in values.iter().zip(levels) {
        (0..8).for_each(|k| sums[levels[k] as usize][k] += values[k]);
    }
    last_values
        .iter()
        .zip(last_levels)
        .for_each(|(value, &level)| sums[level as usize][0] += value);
    sums.map(|sums| sums.iter().sum())
}

/// Each level's ratio of observed to expected hits, shrunk towards the common ratio by a
/// Poisson–gamma model. The gamma's shape is the moment estimate (total hits) / (χ² − df), and at
/// least 1. All ratios are 1 unless a deviance test finds that the levels differ.
fn shrunken_ratios(counts: &[[f64; 2]; LEVELS]) -> [f64; LEVELS] {
    let used = || counts.iter().filter(|[_, expected]| *expected > 0.0);
    let seen_in_all: f64 = used().map(|count| count[0]).sum();
    let common = seen_in_all / used().map(|count| count[1]).sum::<f64>();
    let (mut deviance, mut pearson, df) = (0.0, 0.0, used().count() as f64 - 1.0);
    for (seen, expected) in used().map(|count| (count[0], common * count[1])) {
        deviance += deviance_term(seen, expected);
        pearson += (seen - expected).powi(2) / expected;
    }
    if df < 1.0 || ChiSquare::new(df).ln_sf(deviance) > ENTRY_LEVEL.ln() {
        return [1.0; LEVELS];
    }
    let prior = (seen_in_all / (pearson.max(deviance) - df)).max(1.0);
    counts.map(|[seen, expected]| common * (seen + prior) / (common * expected + prior))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_a_covariate_is_not_counted_twice() {
        let (sizes, hits) = ([100_000; 4], [100, 400, 200, 800]);
        let levels = [vec![0, 1, 0, 1], vec![0, 1, 0, 1], vec![0, 0, 1, 1]];
        let mut model = Odds::new(&sizes, &hits, 0.5).unwrap().unwrap();
        model.fit(&levels, vec![0, 1, 2], &Workers::new(1)).unwrap();
        let odds = model.odds;
        for (odds_ratio, expected) in odds.iter().map(|x| x / odds[0]).zip([1.0, 4.0, 2.0, 8.0]) {
            assert!((odds_ratio / expected - 1.0).abs() < 0.03, "{odds:?}");
        }
    }

    #[test]
    fn chance_differences_give_no_order() {
        let mut model = Odds::new(&[10_000; 3], &[95, 108, 101], 0.5).unwrap().unwrap();
        assert_eq!(model.fit(&[vec![0, 1, 2]], vec![0], &Workers::new(1)), Ok(vec![]));
    }
}
