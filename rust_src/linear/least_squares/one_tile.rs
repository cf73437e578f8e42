//! The fit of one tile of sixteen features.

use std::ops::Range;

use super::outcome::{Block, Sums};
use crate::data::lanes::{LANES, Lanes, Simd};
use crate::data::matrix::Matrix;
use crate::data::tiles::{Tiles, Upcoming};
use crate::linear::design::model::{Model, WORD};
use crate::linear::design::whitening::Whitening;
use crate::linear::solvers::choice::{Solver, Solvers};
use crate::linear::solvers::gram_schmidt::GramSchmidt;
use crate::linear::tiles::products::{STRETCH, Vectors, lane_dot, stretches};
use crate::numerics::dense::add_scaled;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::stop::Stop;

/// The residual sum of squares is the total less the fitted one, unless that cancels more than
/// this. Then the residuals are formed.
pub const MOST_CANCELLATION: f64 = 256.0;

/// The solution for complete data, which is the same linear map for every feature.
pub struct Shared {
    /// With unequal or correlated errors: what takes a feature to its effects, and their whitening.
    general: Option<(Vec<f64>, Whitening)>,
    first_used: usize,
    used: f64,
    total_weight: f64,
}

impl Shared {
    pub fn new(model: &Model, stop: &Stop) -> Result<Self> {
        let (samples, weights) = (model.samples(), model.sample_weights);
        let mut general = None;
        if !model.is_plain() {
            let mut gram_schmidt = GramSchmidt::default();
            gram_schmidt.prepare(model, weights, stop)?;
            let mut solver = memory::zeros(model.vectors.len())?;
            for (step, (vector, effects)) in gram_schmidt.span.iter().enumerate() {
                stop.poll_at(step)?;
                let mut vector = vector.to_vec();
                gram_schmidt.whitening.apply_transposed(&mut vector);
                let rows = solver.chunks_mut(samples).zip(effects).filter(|(_, x)| **x != 0.0);
                rows.for_each(|(row, &effect)| add_scaled(row, effect, &vector));
            }
            general = Some((solver, gram_schmidt.whitening));
        }
        Ok(Self {
            general,
            first_used: weights.iter().position(|&w| w > 0.0).unwrap_or(0),
            used: weights.iter().filter(|&&w| w > 0.0).count() as f64,
            total_weight: weights.iter().sum(),
        })
    }
}

pub struct TileFitter<'a, 'b, 'm, S> {
    simd: S,
    model: &'m Model<'m>,
    /// `None` if every feature is to have a solution of its own.
    shared: Option<&'m Shared>,
    stop: &'m Stop<'m>,
    y: Tiles<'a, S>,
    given: Option<Tiles<'b, S>>,
    solvers: Solvers<'m, S>,
    stretch: Vec<Lanes<S>>,
    residuals: Vec<Lanes<S>>,
    products: Vec<Lanes<S>>,
    effects: Vec<Lanes<S>>,
    block_sums: Vec<Lanes<S>>,
    lane_values: Vec<f64>,
}

impl<'a, 'b, 'm, S: Simd> TileFitter<'a, 'b, 'm, S> {
    pub fn new(
        simd: S,
        (y, given): (Matrix<'a>, Option<Matrix<'b>>),
        model: &'m Model,
        shared: Option<&'m Shared>,
        stop: &'m Stop,
    ) -> Self {
        Self {
            simd,
            model,
            shared,
            stop,
            y: Tiles::new(simd, y),
            given: given.map(|given| Tiles::new(simd, given)),
            solvers: Solvers::new(simd, model, given.is_some()),
            stretch: vec![Lanes::zero(simd); model.samples().min(STRETCH)],
            residuals: Vec::new(),
            products: vec![Lanes::zero(simd); model.rank()],
            effects: vec![Lanes::zero(simd); model.rank()],
            block_sums: Vec::new(),
            lane_values: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn fit_tile(&mut self, features: Range<usize>, block: &mut Block) -> Result<()> {
        let (model, rank, first) = (self.model, self.model.rank(), features.start);
        let (at, lanes) = (first - block.features.start, LANES.min(features.len()));
        let mut is_open: [bool; LANES] = std::array::from_fn(|lane| lane < lanes);
        if let Some(shared) = self.shared
            && let Some(sums) = self.complete(shared, &features)
        {
            if lanes == LANES && block.finish_ordinary(self.simd, at, &sums, &self.effects) {
                return Ok(());
            }
            for lane in (0..lanes).filter(|&lane| sums.mean.0[lane].is_finite()) {
                block.finish(at + lane, &sums, lane, &self.effects);
                is_open[lane] = false;
            }
            if !is_open.contains(&true) {
                return Ok(());
            }
        }

        let (mut sums, total) = self.weighted(&features);
        // The factor by which each lane's fitted sum of squares magnifies rounding.
        let mut condition = Lanes::zero(self.simd);
        if self.solvers.start(self.stop)? {
            sums.fitted = self.solvers.tile.solve(&self.products, &mut self.effects);
            (sums.rank, condition) = (self.solvers.tile.ranks, self.solvers.tile.condition);
            condition = condition / rank as f64;
        }
        let own = is_open.iter().filter(|&&is_open| is_open).count();
        memory::reserve(&mut block.irregular, own)?;
        let record_len = model.record_len(self.given.is_some());
        memory::reserve(&mut block.records, own * record_len)?;
        let mut cancels = [false; LANES];
        for lane in (0..lanes).filter(|&lane| is_open[lane]) {
            let solver = self.solvers.select(lane, self.stop)?;
            if solver != Solver::Tile {
                self.solve_lane(solver, &features, lane, &mut sums)?;
            }
            if solver != Solver::GramSchmidt {
                let normal = (solver == Solver::Normal).then_some(self.solvers.normal.condition);
                let rounding = total.0[lane] * normal.unwrap_or(condition.0[lane]).max(1.0);
                sums.residual.0[lane] = total.0[lane] - sums.fitted.0[lane];
                let is_accurate = rounding < MOST_CANCELLATION * sums.residual.0[lane];
                cancels[lane] = !is_accurate;
            }
            block.irregular.push((first + lane) as u32);
            if model.records_factors() {
                let start = block.records.len();
                block.records.resize(start + record_len, 0.0);
                self.solvers.write(solver, lane, &mut block.records[start..]);
            } else {
                self.solvers.weights.record(lane, &mut block.records)?;
            }
        }
        let mut formed = Lanes::zero(self.simd);
        if cancels.contains(&true) {
            self.form_residuals(&features, sums.offset);
            for (&residual, &weight) in self.residuals.iter().zip(self.solvers.weights.lanes()) {
                formed +=
                    (weight * residual * residual).where_positive(weight, Lanes::zero(self.simd));
            }
        }
        for lane in (0..lanes).filter(|&lane| is_open[lane]) {
            if cancels[lane] {
                sums.residual.0[lane] = formed.0[lane];
            }
            block.finish(at + lane, &sums, lane, &self.effects);
        }
        Ok(())
    }

    /// Puts one lane's effects, rank and sums of squares in place, by a solver of its own.
    fn solve_lane(
        &mut self,
        solver: Solver,
        features: &Range<usize>,
        lane: usize,
        sums: &mut Sums<S>,
    ) -> Result<()> {
        let values = &mut self.lane_values;
        values.clear();
        values.extend(self.products.iter().map(|product| product.0[lane]));
        if solver == Solver::Normal {
            sums.fitted.0[lane] = self.solvers.normal.solve(values);
        } else {
            values.resize(self.effects.len() + self.model.samples(), 0.0);
            let (effects, observed) = values.split_at_mut(self.effects.len());
            self.y.matrix.copy_row(features.start + lane, observed);
            for (y, &weight) in observed.iter_mut().zip(self.solvers.weights.row(lane)?) {
                *y = if weight > 0.0 { *y - sums.offset.0[lane] } else { 0.0 };
            }
            (sums.fitted.0[lane], sums.residual.0[lane]) =
                self.solvers.gram_schmidt.solve(observed, effects);
        }
        self.effects.iter_mut().zip(&*values).for_each(|(into, &effect)| into.0[lane] = effect);
        sums.rank.0[lane] = self.solvers.factor(solver, lane).rank() as f64;
        Ok(())
    }

    #[inline(always)]
    fn form_residuals(&mut self, features: &Range<usize>, offset: Lanes<S>) {
        self.residuals.resize(self.model.samples(), offset);
        for samples in stretches(self.model.samples()) {
            let y = self.y.stretch(features.clone(), samples.clone());
            for (residual, &y) in self.residuals[samples].iter_mut().zip(y) {
                *residual = y - offset;
            }
        }
        Vectors::of(self.model).subtract(self.simd, &mut self.residuals, &self.effects);
    }

    /// Fits the tile as if it were complete. The mean is finite in the lanes that are, and there
    /// is no result if none is.
    #[inline(always)]
    fn complete(&mut self, shared: &Shared, features: &Range<usize>) -> Option<Sums<S>> {
        let (simd, model, zero) = (self.simd, self.model, Lanes::zero(self.simd));
        let mut offset = zero;
        if model.constant.is_some() {
            let own = stretches(model.samples()).find(|own| own.contains(&shared.first_used))?;
            offset = self.y.stretch(features.clone(), own.clone())[shared.first_used - own.start];
        }
        let solver = match &shared.general {
            Some((solver, _)) => {
                Vectors { absorbed: None, dense: solver, samples: model.samples() }
            }
            None => Vectors::of(model),
        };
        self.effects.fill(zero);
        let (mut sum, mut total, mut other) = (zero, zero, zero);
        for samples in stretches(model.samples()) {
            let (first, upcoming) =
                (samples.start, self.y.upcoming(features.start, samples.clone()));
            let stretch = &mut self.stretch[..samples.len()];
            let y = self.y.stretch(features.clone(), samples);
            for (sample, (value, &y)) in stretch.iter_mut().zip(y).enumerate() {
                upcoming.prefetch(sample, 0);
                *value = y - offset;
                (sum, total, other) = (sum + *value, other, total.add_product(*value, *value));
            }
            if !sum.0.iter().any(|sum| sum.is_finite()) {
                return None;
            }
            solver.project(simd, (first, stretch), &mut self.effects, upcoming);
        }
        let (total, fitted) = (total + other, lane_dot(simd, &self.effects, &self.effects));
        let (mut residual, least) = (total - fitted, total / MOST_CANCELLATION);
        // 0 marks a difference that cannot serve. A lane with gaps is fitted again anyway.
        let serves = Lanes::one(simd).where_above(residual, least, sum * 0.0);
        if shared.general.is_some() || serves.0.contains(&0.0) {
            self.form_residuals(features, offset);
            if let Some((_, whitening)) = &shared.general {
                whitening.apply(&mut self.residuals, &mut self.block_sums, zero);
                residual = zero;
            }
            let formed = lane_dot(simd, &self.residuals, &self.residuals);
            residual = residual.where_above(residual, least, formed);
        }
        Some(Sums {
            offset,
            mean: offset + sum / model.samples() as f64,
            count: Lanes::splat(simd, shared.used),
            rank: Lanes::splat(simd, model.rank() as f64),
            total_weight: Lanes::splat(simd, shared.total_weight),
            fitted: fitted * (shared.total_weight / shared.used),
            residual,
        })
    }

    /// Takes each lane's own weights and its products with the basis. Gives the sums that need no
    /// solver, and the total sum of squares.
    #[inline(always)]
    fn weighted(&mut self, features: &Range<usize>) -> (Sums<S>, Lanes<S>) {
        let (simd, model, are_gaps) = (self.simd, self.model, self.solvers.weights.are_gaps);
        let (zero, one) = (Lanes::zero(simd), Lanes::one(simd));
        let [mut offset, mut count, mut total_weight, mut sum, mut present, mut total] = [zero; 6];
        let mut has_offset = if model.constant.is_some() { zero } else { one };
        let held = self.solvers.weights.renew();
        self.products.fill(zero);
        for samples in stretches(model.samples()) {
            let (first, common) = (samples.start, &model.sample_weights[samples.clone()]);
            let (mut upcoming, mut given) = ([Upcoming::NONE; 2], None);
            if let Some(tiles) = &mut self.given {
                upcoming[1] = tiles.upcoming(features.start, samples.clone());
                given = Some(tiles.stretch(features.clone(), samples.clone()));
            }
            upcoming[0] = self.y.upcoming(features.start, samples.clone());
            let y = self.y.stretch(features.clone(), samples);
            // The offset is a lane's first value with a weight.
            for sample in 0..y.len() {
                if !has_offset.0.contains(&0.0) {
                    break;
                }
                let weight = weight_at(simd, common, y, given, sample);
                let found = y[sample].where_above(weight * (one - has_offset), zero, zero);
                (offset, sum) = (offset + found, sum - present * found);
                has_offset = one.where_positive(weight, has_offset);
            }
            let stretch = &mut self.stretch[..y.len()];
            for (start, run) in (0..).step_by(WORD).zip(stretch.chunks_mut(WORD)) {
                let (mut word, mut bit) = (zero, one);
                for (sample, weighted) in (start..).zip(run) {
                    upcoming[0].prefetch(sample, 0);
                    upcoming[1].prefetch(sample, 0);
                    upcoming[1].prefetch(sample, 1);
                    let weight = weight_at(simd, common, y, given, sample);
                    if are_gaps {
                        word += bit.where_above(Lanes::splat(simd, common[sample]), weight, zero);
                        bit += bit;
                    } else {
                        held[first + sample] = weight;
                    }
                    count += one.where_positive(weight, zero);
                    total_weight += weight;
                    // The mean includes the values of weight 0.
                    let value = (y[sample] - offset).where_finite(y[sample]);
                    (sum, present) = (sum + value, present + one.where_finite(y[sample]));
                    *weighted = weight * value;
                    total = total.add_product(*weighted, value);
                }
                if are_gaps {
                    held[(first + start) / WORD] = word;
                }
            }
            Vectors::of(model).project(simd, (first, stretch), &mut self.products, upcoming[0]);
        }
        let mean = offset + sum / present;
        (
            Sums { offset, mean, count, rank: zero, total_weight, fitted: zero, residual: zero },
            total,
        )
    }
}

/// 0 where a value is left out.
#[inline(always)]
pub fn weight_at<S: Simd>(
    simd: S,
    common: &[f64],
    y: &[Lanes<S>],
    given: Option<&[Lanes<S>]>,
    sample: usize,
) -> Lanes<S> {
    let mut nominal = Lanes::splat(simd, common[sample]);
    if let Some(given) = given {
        nominal = nominal * given[sample];
        nominal = nominal.where_positive(nominal, Lanes::zero(simd)).where_finite(nominal);
    }
    nominal.where_finite(y[sample])
}
