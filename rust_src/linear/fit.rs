//! The pass over the matrix.

use std::ops::{Add, Mul, Range};

use super::gram_schmidt::GramSchmidt;
use super::model::{Model, Whitening};
use super::tile::{Factors, lane_dot, project, subtract};
use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised};
use crate::data::matrix::{Matrix, Tiles, Upcoming};
use crate::numerics::dense::add_scaled;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Status {
    Ok,
    ZeroVariance,
    NoResidualDf,
    /// The observed samples cannot estimate all that the design can.
    RankDeficient,
    NoData,
    Overflow,
    /// Only of a mixed model.
    NotConverged,
}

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
    let (features, width, record_len) = (y.features(), model.rank() + 1, model.record_len());
    let mut effects = memory::zeros(features * width)?;
    let zeros = || memory::zeros(features);
    let (mut s2, mut df, mut mean) = (zeros()?, zeros()?, zeros()?);
    let mut status = memory::zeros(features)?;
    let shared = Shared::new(model, &workers.stop)?;

    let size = block_size(model);
    let summaries = s2.chunks_mut(size).zip(df.chunks_mut(size)).zip(mean.chunks_mut(size));
    let blocks = ranges(features, size)
        .zip(effects.chunks_mut(size * width).zip(status.chunks_mut(size)))
        .zip(summaries)
        .map(|((features, (effects, status)), ((s2, df), mean))| {
            let (irregular, records) = (Vec::new(), Vec::new());
            Block { features, effects, s2, df, mean, status, irregular, records }
        });
    let scratch = || {
        (
            Fitter::new(simd, &shared),
            Tiles::new(simd, y),
            weights.map(|w| Tiles::new(simd, w)),
            Vec::new(),
        )
    };
    let spaces =
        workers.try_for_each_with(blocks, scratch, |(fitter, y, weights, done), mut block| {
            vectorised(
                simd,
                #[inline(always)]
                || {
                    for first in block.features.clone().step_by(LANES) {
                        let rest = first..block.features.end;
                        fitter.upcoming = [
                            y.upcoming(first),
                            weights.as_ref().map_or(Upcoming::NONE, |w| w.upcoming(first)),
                        ];
                        #[expect(clippy::manual_map, reason = "a closure might not be inlined")]
                        let weights = match weights {
                            Some(weights) => Some(&*weights.load(rest.clone())),
                            None => None,
                        };
                        fitter.fit_tile(y.load(rest), weights, first, &mut block)?;
                    }
                    Ok(())
                },
            )?;
            if !block.irregular.is_empty() {
                memory::push(done, (block.irregular, block.records))?;
            }
            Ok(())
        })?;

    let n_parts = spaces.iter().map(|s| s.3.len()).sum();
    let mut parts: Vec<(Vec<u32>, Vec<f64>)> =
        memory::collect(n_parts, spaces.into_iter().flat_map(|s| s.3))?;
    parts.sort_unstable_by_key(|(irregular, _)| irregular[0]);
    let count = parts.iter().map(|(irregular, _)| irregular.len()).sum();
    let irregular = memory::collect(count, parts.iter().flat_map(|part| &part.0).copied())?;
    let mut records = memory::zeros(count * record_len)?;
    let mut rest = &mut records[..];
    let moves = parts.into_iter().map(|(_, part)| (rest.split_off_mut(..part.len()), part));
    workers.for_each(moves, |(into, part)| into.expect("counted").copy_from_slice(&part))?;
    Ok(Fit { effects, s2, df, mean, status, irregular, records })
}

pub(super) fn check_shapes(y: Matrix, weights: Option<Matrix>, model: &Model) -> Result<()> {
    ensure!(y.samples() == model.samples(), "The design must have one row for each sample.");
    let matches = |w: Matrix| (w.features(), w.samples()) == (y.features(), y.samples());
    ensure!(weights.is_none_or(matches), "The weights must have the shape of the matrix.");
    ensure!(y.features() <= u32::MAX as usize, "The limit is {} features.", u32::MAX);
    Ok(())
}

/// Features in a block: few enough that a large design still notices Ctrl-C.
pub(super) fn block_size(model: &Model) -> usize {
    LANES * ((1 << 20) / (model.samples() * model.rank().pow(2))).clamp(1, 128)
}

/// The largest residual sum of squares that is only the rounding of the data and of the fit, given
/// the weighted sums of squares of the offset taken off and of the fit to the rest.
#[inline(always)]
pub(super) fn rounding<T: Add<Output = T> + Mul<f64, Output = T>>(offset: T, fitted: T) -> T {
    offset * 1e-28 + fitted * 1e-24
}

/// The solution for complete data, which is the same linear map for every feature.
struct Shared<'a> {
    model: &'a Model<'a>,
    stop: &'a Stop<'a>,
    /// Takes a feature to its effects, and then to its sum.
    solver: Vec<f64>,
    /// `None` if it would change nothing.
    whitening: Option<Whitening>,
    first_used: usize,
    used: f64,
    total_weight: f64,
}

impl<'a> Shared<'a> {
    fn new(model: &'a Model, stop: &'a Stop) -> Result<Self> {
        let (samples, weights) = (model.samples(), model.sample_weights);
        let mut solver: Vec<f64> = model.vectors.to_vec();
        let mut whitening = None;
        if !model.is_plain() {
            let mut gram_schmidt = GramSchmidt::default();
            gram_schmidt.prepare(model, weights, stop)?;
            solver.fill(0.0);
            for (step, (vector, effects)) in gram_schmidt.span.iter().enumerate() {
                stop.poll_at(step)?;
                let mut vector = vector.to_vec();
                gram_schmidt.whitening.apply_transposed(&mut vector);
                let rows = solver.chunks_mut(samples).zip(effects);
                rows.for_each(|(row, &effect)| add_scaled(row, effect, &vector));
            }
            whitening = Some(gram_schmidt.whitening);
        }
        solver.extend(vec![1.0; samples]);
        Ok(Self {
            model,
            stop,
            solver,
            whitening,
            first_used: weights.iter().position(|&w| w > 0.0).unwrap_or(0),
            used: weights.iter().filter(|&&w| w > 0.0).count() as f64,
            total_weight: weights.iter().sum(),
        })
    }
}

/// One block's share of the result.
struct Block<'a> {
    features: Range<usize>,
    effects: &'a mut [f64],
    s2: &'a mut [f64],
    df: &'a mut [f64],
    mean: &'a mut [f64],
    status: &'a mut [u8],
    irregular: Vec<u32>,
    records: Vec<f64>,
}

/// The fits of one tile, less their effects.
struct Sums<S> {
    offset: Lanes<S>,
    mean: Lanes<S>,
    count: Lanes<S>,
    total_weight: Lanes<S>,
    fitted: Lanes<S>,
    residual: Lanes<S>,
}

struct Fitter<'a, S> {
    simd: S,
    shared: &'a Shared<'a>,
    factors: Factors<S>,
    values: Vec<Lanes<S>>,
    weights: Vec<Lanes<S>>,
    effects: Vec<Lanes<S>>,
    block_sums: Vec<Lanes<S>>,
    lane_values: Vec<f64>,
    /// Of the values, and of the weights.
    upcoming: [Upcoming; 2],
}

impl<'a, S: Simd> Fitter<'a, S> {
    fn new(simd: S, shared: &'a Shared) -> Self {
        let model = shared.model;
        Self {
            simd,
            shared,
            factors: Factors::new(simd, model),
            values: vec![Lanes::zero(simd); model.samples()],
            weights: vec![Lanes::zero(simd); model.samples()],
            effects: vec![Lanes::zero(simd); model.rank() + 1],
            block_sums: Vec::new(),
            lane_values: Vec::new(),
            upcoming: [Upcoming::NONE; 2],
        }
    }

    #[inline(always)]
    fn fit_tile(
        &mut self,
        y: &[Lanes<S>],
        given: Option<&[Lanes<S>]>,
        first: usize,
        block: &mut Block,
    ) -> Result<()> {
        let model = self.shared.model;
        let (rank, lanes) = (model.rank(), LANES.min(block.features.end - first));
        let at = first - block.features.start;
        let mut is_done = [false; LANES];
        if given.is_none()
            && let Some(sums) = self.complete(y)
        {
            if lanes == LANES && block.finish_ordinary(self.simd, at, &sums, &self.effects[..rank])
            {
                return Ok(());
            }
            for lane in (0..lanes).filter(|&lane| sums.mean.0[lane].is_finite()) {
                self.copy_effects(lane, &mut block.effects[(at + lane) * (rank + 1)..]);
                block.finish(at + lane, &sums, lane, rank, rank);
                is_done[lane] = true;
            }
            if is_done[..lanes].iter().all(|&is_done| is_done) {
                return Ok(());
            }
        }

        let mut sums = self.weighted(y, given)?;
        let own = is_done[..lanes].iter().filter(|&&is_done| !is_done).count();
        memory::reserve(&mut block.irregular, own)?;
        memory::reserve(&mut block.records, own * model.record_len())?;
        for lane in (0..lanes).filter(|&lane| !is_done[lane]) {
            let effects = &mut block.effects[(at + lane) * (rank + 1)..][..rank];
            if self.factors.check_or_refactor(model, &self.weights, lane, self.shared.stop)? {
                self.copy_effects(lane, effects);
            } else {
                let observed = y.iter().zip(&self.weights).map(|(y, w)| match w.0[lane] {
                    0.0 => 0.0,
                    _ => y.0[lane] - sums.offset.0[lane],
                });
                self.lane_values.clear();
                self.lane_values.extend(observed);
                let gram_schmidt = &mut self.factors.gram_schmidt;
                (sums.fitted.0[lane], sums.residual.0[lane]) =
                    gram_schmidt.solve(&mut self.lane_values, effects);
            }
            block.finish(at + lane, &sums, lane, self.factors.own_rank(lane), rank);
            block.irregular.push((first + lane) as u32);
            if model.records_factors() {
                let start = block.records.len();
                block.records.resize(start + model.record_len(), 0.0);
                self.factors.write(lane, &mut block.records[start..]);
            } else {
                block.records.extend(self.weights.iter().map(|w| w.0[lane]));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn copy_effects(&self, lane: usize, into: &mut [f64]) {
        let effects = &self.effects[..self.shared.model.rank()];
        into.iter_mut().zip(effects).for_each(|(into, effect)| *into = effect.0[lane]);
    }

    /// Fits the tile as if it were complete. The mean is finite in the lanes that are, and there
    /// is no result if none is.
    #[inline(always)]
    fn complete(&mut self, y: &[Lanes<S>]) -> Option<Sums<S>> {
        let Shared { model, solver, whitening, first_used, .. } = self.shared;
        let (simd, rank) = (self.simd, model.rank());
        let offset = if model.constant.is_some() { y[*first_used] } else { Lanes::zero(simd) };
        for (value, &y) in self.values.iter_mut().zip(y) {
            *value = y - offset;
        }
        project(simd, solver, &self.values, &mut self.effects, self.upcoming[0]);
        let mean = offset + self.effects[rank] / y.len() as f64;
        if !mean.0.iter().any(|mean| mean.is_finite()) {
            return None;
        }
        let effects = &self.effects[..rank];
        // The residuals are formed, since |y|² − |effects|² would cancel.
        subtract(simd, model.vectors, &mut self.values, effects, self.upcoming[0]);
        if let Some(whitening) = whitening {
            whitening.apply(&mut self.values, &mut self.block_sums, Lanes::zero(simd));
        }
        Some(Sums {
            offset,
            mean,
            count: Lanes::splat(simd, self.shared.used),
            total_weight: Lanes::splat(simd, self.shared.total_weight),
            fitted: lane_dot(simd, effects, effects)
                * (self.shared.total_weight / self.shared.used),
            residual: lane_dot(simd, &self.values, &self.values),
        })
    }

    /// Fits the tile with each lane's own weights, as far as the normal equations can.
    #[inline(always)]
    fn weighted(&mut self, y: &[Lanes<S>], given: Option<&[Lanes<S>]>) -> Result<Sums<S>> {
        let (simd, model) = (self.simd, self.shared.model);
        let [mut offset, mut count, mut total_weight] = [Lanes::zero(simd); 3];
        for (sample, weight) in self.weights.iter_mut().enumerate() {
            let mut nominal = Lanes::splat(simd, model.sample_weights[sample]);
            if let Some(given) = given {
                self.upcoming[1].prefetch(sample, 0);
                nominal = nominal * given[sample];
                nominal = nominal.where_positive(nominal, Lanes::zero(simd)).where_finite(nominal);
            }
            *weight = nominal.where_finite(y[sample]);
            offset = y[sample].where_positive(*weight, offset);
            count += Lanes::one(simd).where_positive(*weight, Lanes::zero(simd));
            total_weight += *weight;
        }
        if model.constant.is_none() {
            offset = Lanes::zero(simd);
        }
        // The mean includes the values of weight 0.
        let (mut total, mut present) = (Lanes::zero(simd), Lanes::zero(simd));
        for ((value, &y), &weight) in self.values.iter_mut().zip(y).zip(&self.weights) {
            total += (y - offset).where_finite(y);
            present += Lanes::one(simd).where_finite(y);
            *value = (y - offset).where_positive(weight, Lanes::zero(simd));
        }

        let effects = &mut self.effects[..model.rank()];
        self.factors.compute(model, &self.weights, self.upcoming[0], self.shared.stop)?;
        let fitted = self.factors.solve(model, &self.values, &self.weights, effects);
        subtract(simd, model.vectors, &mut self.values, effects, self.upcoming[0]);
        let mut residual = Lanes::zero(simd);
        for (sample, (&value, &weight)) in self.values.iter().zip(&self.weights).enumerate() {
            self.upcoming[1].prefetch(sample, 1);
            residual += weight * value * value;
        }
        Ok(Sums { offset, mean: offset + total / present, count, total_weight, fitted, residual })
    }
}

impl Block<'_> {
    /// Records a tile of complete features at once, if all have the status `Ok`.
    #[inline(always)]
    fn finish_ordinary<S: Simd>(
        &mut self,
        simd: S,
        at: usize,
        sums: &Sums<S>,
        effects: &[Lanes<S>],
    ) -> bool {
        let (level, rank) = (sums.offset * sums.offset * sums.total_weight, effects.len());
        let df = sums.count - rank as f64;
        let is_ok = df
            .where_above(sums.residual, rounding(level, sums.fitted), Lanes::zero(simd))
            .where_finite(level + sums.fitted + sums.residual);
        if is_ok.0.contains(&0.0) {
            return false;
        }
        self.s2[at..at + LANES].copy_from_slice(&(sums.residual / df).0);
        self.df[at..at + LANES].copy_from_slice(&df.0);
        self.mean[at..at + LANES].copy_from_slice(&sums.mean.0);
        self.status[at..at + LANES].fill(Status::Ok as u8);
        let rows = &mut self.effects[at * (rank + 1)..][..LANES * (rank + 1)];
        for (column, values) in effects.iter().chain([&sums.offset]).enumerate() {
            for lane in 0..LANES {
                rows[lane * (rank + 1) + column] = values.0[lane];
            }
        }
        true
    }

    /// Records all but the effects of the block's `index`-th feature.
    #[inline(always)]
    fn finish<S>(
        &mut self,
        index: usize,
        sums: &Sums<S>,
        lane: usize,
        own_rank: usize,
        rank: usize,
    ) {
        let (offset, residual) = (sums.offset.0[lane], sums.residual.0[lane]);
        let (level, fitted) = (offset * offset * sums.total_weight.0[lane], sums.fitted.0[lane]);
        let df = sums.count.0[lane] - own_rank as f64;
        let is_exact = residual <= rounding(level, fitted);
        let status = match () {
            _ if sums.count.0[lane] == 0.0 => Status::NoData,
            _ if !(level + fitted + residual).is_finite() => Status::Overflow,
            _ if own_rank < rank => Status::RankDeficient,
            _ if df == 0.0 => Status::NoResidualDf,
            _ if is_exact => Status::ZeroVariance,
            _ => Status::Ok,
        };
        let has_failed = matches!(status, Status::NoData | Status::Overflow);
        self.effects[index * (rank + 1) + rank] = if has_failed { f64::NAN } else { offset };
        self.df[index] = if has_failed { 0.0 } else { df };
        self.s2[index] = match () {
            _ if has_failed || df == 0.0 => f64::NAN,
            _ if is_exact => 0.0,
            _ => residual / df,
        };
        self.mean[index] = sums.mean.0[lane];
        self.status[index] = status as u8;
    }
}
