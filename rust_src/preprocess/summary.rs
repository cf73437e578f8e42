//! What quality control needs to know about each sample. Values that are not finite are left out.

use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, in_lanes, vectorised};
use crate::data::matrix::Matrix;
use crate::data::tiles::Tiles;
use crate::numerics::quantiles::interpolated;
use crate::numerics::selection::Selector;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

const QUARTILES: [f64; 3] = [0.25, 0.5, 0.75];
const WIDTH: usize = 11;

/// For each sample: its count, mean and standard deviation; its minimum, quartiles and maximum;
/// and the quartiles of its relative log expression, which is each value less its feature's median.
pub fn samples(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let medians = for_this_cpu!(feature_medians(y, workers))?;
    let mut table = memory::zeros(WIDTH * y.samples())?;
    y.for_columns(table.chunks_mut(WIDTH), workers, |selector: &mut Selector, column, row| {
        let [count, mean, squares, lowest, highest] = for_this_cpu!(moments(column));
        let sd = (squares / (count - 1.0).max(0.0)).sqrt();
        row[..4].copy_from_slice(&[count, mean, sd, lowest]);
        row[4..7].copy_from_slice(&selector.quantiles(column, QUARTILES)?);
        row[7] = highest;
        column.iter_mut().zip(&medians).for_each(|(x, median)| *x -= median);
        row[8..].copy_from_slice(&selector.quantiles(column, QUARTILES)?);
        Ok(())
    })?;
    Ok(table)
}

/// Each sample's median.
pub fn medians(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let mut medians = memory::zeros(y.samples())?;
    y.for_columns(medians.iter_mut(), workers, |selector: &mut Selector, column, median| {
        [*median] = selector.quantiles(column, [0.5])?;
        Ok(())
    })?;
    Ok(medians)
}

/// The count, the mean, the squares about it, and the extremes.
fn moments<S: Simd>(simd: S, values: &[f64]) -> [f64; 5] {
    let add_up = |lanes: Lanes<S>| lanes.0.iter().sum::<f64>();
    vectorised(
        simd,
        #[inline(always)]
        || {
            let infinity = Lanes::splat(simd, f64::INFINITY);
            let [mut count, mut sum, mut squares] = [Lanes::zero(simd); 3];
            let (mut lowest, mut highest) = (infinity, infinity * -1.0);
            in_lanes(
                simd,
                values,
                #[inline(always)]
                |x| {
                    (count, sum) =
                        (count + Lanes::one(simd).where_finite(x), sum + x.where_finite(x));
                    lowest = lowest.in_order(x.where_above(infinity, x.abs(), lowest)).0;
                    highest = highest.in_order(x.where_above(infinity, x.abs(), highest)).1;
                },
            );
            let mean = add_up(sum) / add_up(count);
            in_lanes(
                simd,
                values,
                #[inline(always)]
                |x| {
                    squares += ((x - mean) * (x - mean)).where_finite(x);
                },
            );
            let extreme = |lanes: Lanes<S>, of: fn(f64, f64) -> f64| {
                lanes.0.into_iter().filter(|x| x.is_finite()).fold(f64::NAN, of)
            };
            let (lowest, highest) = (extreme(lowest, f64::min), extreme(highest, f64::max));
            [add_up(count), mean, add_up(squares), lowest, highest]
        },
    )
}

fn feature_medians<S: Simd>(simd: S, y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let (mut medians, network) = (memory::zeros(y.features())?, sorting_network(y.samples())?);
    let size = LANES * BLOCK.div_ceil(network.len() + 1);
    let blocks = ranges(y.features(), size).zip(medians.chunks_mut(size));
    let tiles = || Tiles::new(simd, y);
    workers.for_each_with(blocks, tiles, |tiles, (features, medians)| {
        vectorised(
            simd,
            #[inline(always)]
            || {
                let infinity = Lanes::splat(simd, f64::INFINITY);
                for (first, medians) in
                    features.clone().step_by(LANES).zip(medians.chunks_mut(LANES))
                {
                    let upcoming = tiles.upcoming(first, 0..y.samples());
                    let (tile, mut counts) = (tiles.load(first..features.end), Lanes::zero(simd));
                    for x in &mut *tile {
                        counts += Lanes::one(simd).where_finite(*x);
                        *x = x.where_above(infinity, x.abs(), infinity);
                    }
                    for (step, &[i, j]) in network.iter().enumerate() {
                        if step < 2 * tile.len() {
                            upcoming.prefetch(step / 2, step % 2);
                        }
                        let (i, j) = (i as usize, j as usize);
                        (tile[i], tile[j]) = tile[i].in_order(tile[j]);
                    }
                    for (lane, median) in medians.iter_mut().enumerate() {
                        *median = interpolated(counts.0[lane] as usize, 0.5, |k| tile[k].0[lane]);
                    }
                }
            },
        )
    })?;
    Ok(medians)
}

/// Pairs of places to put in order, which sort any values: Batcher's (1968) odd–even merges.
fn sorting_network(len: usize) -> Result<Vec<[u32; 2]>> {
    let mut pairs = Vec::new();
    for run in (0..usize::BITS).map(|bits| 1 << bits).take_while(|&run| run < len) {
        for gap in std::iter::successors(Some(run), |&gap| (gap > 1).then_some(gap / 2)) {
            let is_paired = |&i: &usize| (i / gap % 2 == 0) == (gap == run);
            let in_one_merge = |&i: &usize| i / (2 * run) == (i + gap) / (2 * run);
            for i in (0..len - gap).filter(is_paired).filter(in_one_merge) {
                memory::push(&mut pairs, [i as u32, (i + gap) as u32])?;
            }
        }
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network that sorts all zeros and ones sorts anything.
    #[test]
    fn the_network_sorts_every_pattern_of_bits() {
        for len in 0..=13 {
            let network = sorting_network(len).unwrap();
            for pattern in 0..1u32 << len {
                let mut bits: Vec<u32> = (0..len).map(|k| pattern >> k & 1).collect();
                for &[i, j] in &network {
                    if bits[i as usize] > bits[j as usize] {
                        bits.swap(i as usize, j as usize);
                    }
                }
                assert!(bits.is_sorted(), "{len} {pattern}");
            }
        }
    }
}
