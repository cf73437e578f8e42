//! The slope of each feature on each of several covariates, taken one at a time.

use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised};
use crate::data::matrix::Matrix;
use crate::data::tiles::Tiles;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

/// For one feature after another, over the samples where both it and the covariates are finite.
/// `covariates` are consecutive, each about centred, and all have their gaps in the same samples.
pub fn slopes(y: Matrix, covariates: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let fits = !covariates.is_empty() && covariates.len().is_multiple_of(y.samples());
    ensure!(fits, "The covariates need a value for each sample.");
    for_this_cpu!(slopes_with(y, covariates, workers))
}

fn slopes_with<S: Simd>(simd: S, y: Matrix, all: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let (samples, zero) = (y.samples(), Lanes::zero(simd));
    let (count, size) = (all.len() / samples, LANES * (16 * BLOCK).div_ceil(all.len()));
    let covariates: Vec<f64> = all.iter().map(|&x| if x.is_finite() { x } else { 0.0 }).collect();
    let mut slopes = memory::zeros(y.features() * count)?;
    let blocks = ranges(y.features(), size).zip(slopes.chunks_mut(size * count));
    let scratch = || (Tiles::new(simd, y), vec![zero; samples]);
    workers.for_each_with(blocks, scratch, |(tiles, is_seen), (features, slopes)| {
        vectorised(
            simd,
            #[inline(always)]
            || {
                let firsts = features.clone().step_by(LANES);
                for (first, slopes) in firsts.zip(slopes.chunks_mut(LANES * count)) {
                    let upcoming = tiles.upcoming(first, 0..samples);
                    let (tile, mut n, mut sum) = (tiles.load(first..features.end), zero, zero);
                    for ((y, is_seen), &x) in tile.iter_mut().zip(&mut *is_seen).zip(all) {
                        *is_seen = Lanes::one(simd).where_finite(*y + x * 0.0);
                        (n, sum) = (n + *is_seen, sum + y.where_positive(*is_seen, zero));
                    }
                    let mean = sum / n;
                    for (y, &is_seen) in tile.iter_mut().zip(&*is_seen) {
                        *y = (*y - mean).where_positive(is_seen, zero);
                    }
                    for (k, covariate) in covariates.chunks(samples).enumerate() {
                        let [mut sx, mut xx, mut xy] = [zero; 3];
                        for (sample, &x) in covariate.iter().enumerate() {
                            if k < 2 {
                                upcoming.prefetch(sample, k);
                            }
                            sx = sx.add_scaled(is_seen[sample], x);
                            xx = xx.add_scaled(is_seen[sample], x * x);
                            xy = xy.add_scaled(tile[sample], x);
                        }
                        let slope = xy / (xx - sx * sx / n);
                        slopes.chunks_mut(count).zip(slope.0).for_each(|(row, own)| row[k] = own);
                    }
                }
            },
        )
    })?;
    Ok(slopes)
}
