//! The fit of a sparse matrix, from its stored values alone.

use std::ops::Range;

use super::dense::Fit;
use super::one_tile::MOST_CANCELLATION;
use super::outcome::Status;
use crate::data::lanes::widest;
use crate::data::sparse::{DAMAGED, Lines, Number};
use crate::linear::design::model::Model;
use crate::numerics::dense::dot;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;

const RUN: usize = 8;
type Run = [f64; RUN];

/// Each line of `y` is a feature if `by_feature`, and otherwise a sample. Its positions ascend.
///
/// The `irregular` features are not fitted, and have no records: they have gaps, or their residuals
/// must be formed. `model` has equal and independent errors.
pub fn fit<V: Number, I: Number>(
    y: &Lines<V, I>,
    (features, by_feature): (usize, bool),
    model: &Model,
    workers: &Workers,
) -> Result<Fit> {
    let (samples, rank, levels) = (model.samples(), model.rank(), model.absorbed.levels());
    let lines = if by_feature { features } else { samples };
    ensure!(model.is_plain() && y.starts.len() == lines + 1, "The design does not fit the matrix.");
    // For each sample: 0 to stand for the value itself, 1, and then the dense vectors.
    let runs = (2 + model.dense_rank()).div_ceil(RUN);
    let mut rows = memory::zeros::<Run>(runs * samples)?;
    rows[..samples].iter_mut().for_each(|row| row[1] = 1.0);
    for (k, vector) in (2..).zip(model.basis().skip(levels)) {
        rows[k / RUN * samples..].iter_mut().zip(vector).for_each(|(row, &x)| row[k % RUN] = x);
    }

    let mut effects = memory::zeros(features * (rank + 1))?;
    let mut moments = memory::zeros::<[f64; 2]>(features)?;
    // A feature's values are added in the order of the samples, however the features are cut.
    let size = if by_feature { 64 } else { workers.share(features) };
    let blocks = ranges(features, size).zip(effects.chunks_mut(size * (rank + 1)));
    let stop = &workers.stop;
    workers.try_map(blocks.zip(moments.chunks_mut(size)), |((own, effects), moments)| {
        let (block, mut sums) = (Part { y, own, by_feature }, memory::zeros::<Run>(moments.len())?);
        for (run, rows) in rows.chunks(samples).enumerate() {
            let squares: Run = std::array::from_fn(|k| f64::from(run + k == 0));
            sums.fill([0.0; RUN]);
            block.add(
                &mut sums,
                stop,
                #[inline(always)]
                |_, sum, sample, value| {
                    let row = rows.get(sample)?;
                    *sum = std::array::from_fn(|k| sum[k] + value * (row[k] + value * squares[k]));
                    Some(())
                },
            )?;
            for (g, sum) in sums.iter().enumerate() {
                let dense = effects[g * (rank + 1)..][levels..rank].iter_mut();
                let places = moments[g].iter_mut().chain(dense).skip(run * RUN);
                places.zip(sum).for_each(|(into, sum)| *into = *sum);
            }
        }
        if levels > 0 {
            block.add(&mut sums, stop, |g, _, sample, value| {
                if let Some(level) = model.absorbed.level(sample) {
                    effects[g * (rank + 1) + level] += value * model.absorbed.heights[level];
                }
                Some(())
            })?;
        }
        Ok(())
    })?;

    let df = (samples - rank) as f64;
    let s2 = workers.tabulate(features, |g| {
        let (own, [total, sum]) = (&effects[g * (rank + 1)..][..rank], moments[g]);
        let residual = total - dot(own, own);
        let is_settled = residual * MOST_CANCELLATION > total || (total == 0.0 && sum == 0.0);
        if is_settled && df > 0.0 { residual / df } else { f64::NAN }
    })?;
    let status = |g: usize| if s2[g] == 0.0 { Status::ZeroVariance } else { Status::Ok } as u8;
    let unsettled = (0..features as u32).filter(|&g| s2[g as usize].is_nan());
    Ok(Fit {
        effects,
        df: workers.tabulate(features, |_| df)?,
        mean: workers.tabulate(features, |g| moments[g][1] / samples as f64)?,
        status: workers.tabulate(features, status)?,
        irregular: memory::collect(features, unsettled)?,
        records: Vec::new(),
        s2,
    })
}

/// Some consecutive features.
struct Part<'a, V, I> {
    y: &'a Lines<'a, V, I>,
    own: Range<usize>,
    by_feature: bool,
}

impl<V: Number, I: Number> Part<'_, V, I> {
    /// Calls `add(feature, its sum, sample, value)` for each stored value. Features count from 0.
    fn add(
        &self,
        sums: &mut [Run],
        stop: &Stop,
        mut add: impl FnMut(usize, &mut Run, usize, f64) -> Option<()>,
    ) -> Result<()> {
        let lines = if self.by_feature { self.own.clone() } else { 0..self.y.starts.len() - 1 };
        let first = self.own.start;
        let mut add_line = |line: usize| {
            let (positions, values) = self.y.stored(line)?;
            widest(
                #[inline(always)]
                || {
                    if self.by_feature {
                        let mut sum = sums[line - first];
                        for (at, value) in positions.iter().zip(values) {
                            add(line - first, &mut sum, at.position(), value.value())?;
                        }
                        sums[line - first] = sum;
                        return Some(());
                    }
                    let skipped = positions.partition_point(|at| at.position() < first);
                    for (at, value) in positions[skipped..].iter().zip(&values[skipped..]) {
                        let feature = at.position().wrapping_sub(first);
                        let Some(sum) = sums.get_mut(feature) else { break };
                        add(feature, sum, line, value.value())?;
                    }
                    Some(())
                },
            )
        };
        for line in lines {
            ensure!(add_line(line).is_some(), "{DAMAGED}");
            stop.poll_at(line)?;
        }
        Ok(())
    }
}
