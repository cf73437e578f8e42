//! The pass over the matrix.

use super::one_tile::{Shared, TileFitter};
use super::outcome::Block;
use crate::data::lanes::{LANES, Simd, for_this_cpu, vectorised};
use crate::data::matrix::Matrix;
use crate::linear::design::model::Model;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

pub struct Fit {
    /// For each feature, its `rank` effects and then the offset that was taken off before fitting.
    pub effects: Vec<f64>,
    /// The residual variance: exactly 0 if only rounding is left, and NaN without residual df.
    pub s2: Vec<f64>,
    pub df: Vec<f64>,
    pub mean: Vec<f64>,
    pub status: Vec<u8>,
    /// The features with their own weights or missing values, ascending.
    pub irregular: Vec<u32>,
    /// One record of `Model::record_len` for each of those.
    pub records: Vec<f64>,
}

/// Fits every row of `y`. A value is left out if it is not finite, or if its weight is not a
/// positive finite number.
pub fn fit(y: Matrix, weights: Option<Matrix>, model: &Model, workers: &Workers) -> Result<Fit> {
    check_shapes(y, weights, model)?;
    for_this_cpu!(fit_with(y, weights, model, workers))
}

fn fit_with<S: Simd>(
    simd: S,
    y: Matrix,
    weights: Option<Matrix>,
    model: &Model,
    workers: &Workers,
) -> Result<Fit> {
    let (features, width, record_len) =
        (y.features(), model.rank() + 1, model.record_len(weights.is_some()));
    let mut effects = memory::zeros(features * width)?;
    let zeros = || memory::zeros(features);
    let (mut s2, mut df, mut mean) = (zeros()?, zeros()?, zeros()?);
    let mut status = memory::zeros(features)?;
    let stop = &workers.stop;
    let is_shared = weights.is_none() && model.has_common_solution();
    let shared = is_shared.then(|| Shared::new(model, stop)).transpose()?;

    let size = block_size(model);
    let summaries = s2.chunks_mut(size).zip(df.chunks_mut(size)).zip(mean.chunks_mut(size));
    let blocks = ranges(features, size)
        .zip(effects.chunks_mut(size * width).zip(status.chunks_mut(size)))
        .zip(summaries)
        .map(|((features, (effects, status)), ((s2, df), mean))| {
            let (irregular, records) = (Vec::new(), Vec::new());
            Block { features, effects, s2, df, mean, status, irregular, records }
        });
    let scratch =
        || (TileFitter::new(simd, (y, weights), model, shared.as_ref(), stop), Vec::new());
    let spaces = workers.try_for_each_with(blocks, scratch, |(fitter, done), mut block| {
        vectorised(
            simd,
            #[inline(always)]
            || {
                for first in block.features.clone().step_by(LANES) {
                    fitter.fit_tile(first..block.features.end, &mut block)?;
                }
                Ok(())
            },
        )?;
        if !block.irregular.is_empty() {
            memory::push(done, (block.irregular, block.records))?;
        }
        Ok(())
    })?;

    let n_parts = spaces.iter().map(|s| s.1.len()).sum();
    let mut parts: Vec<(Vec<u32>, Vec<f64>)> =
        memory::collect(n_parts, spaces.into_iter().flat_map(|s| s.1))?;
    parts.sort_unstable_by_key(|(irregular, _)| irregular[0]);
    let count = parts.iter().map(|(irregular, _)| irregular.len()).sum();
    let irregular = memory::collect(count, parts.iter().flat_map(|part| &part.0).copied())?;
    let mut records = memory::zeros(count * record_len)?;
    let mut rest = &mut records[..];
    let moves = parts.into_iter().map(|(_, part)| (rest.split_off_mut(..part.len()), part));
    workers.for_each(moves, |(into, part)| into.expect("counted").copy_from_slice(&part))?;
    Ok(Fit { effects, s2, df, mean, status, irregular, records })
}

pub fn check_shapes(y: Matrix, weights: Option<Matrix>, model: &Model) -> Result<()> {
    ensure!(y.samples() == model.samples(), "The design must have one row for each sample.");
    let matches = |w: Matrix| (w.features(), w.samples()) == (y.features(), y.samples());
    ensure!(weights.is_none_or(matches), "The weights must have the shape of the matrix.");
    ensure!(y.features() <= u32::MAX as usize, "The limit is {} features.", u32::MAX);
    Ok(())
}

/// Features in a block: few enough that a large design still notices Ctrl-C.
pub fn block_size(model: &Model) -> usize {
    LANES * ((1 << 21) / (model.samples() * model.dense_rank().pow(2).max(1))).clamp(1, 128)
}
