//! The choice, for each feature with weights of its own, of the quickest solver that is accurate.
//! It rests on that feature alone, so no answer depends on its neighbours.

use super::factor::Factor;
use super::gram_schmidt::GramSchmidt;
use super::normal::{Normal, Own};
use super::tile_normal::TileNormal;
use super::tolerances::ILL_CONDITIONED;
use crate::data::lanes::{LANES, Simd};
use crate::linear::design::model::Model;
use crate::linear::tiles::weights::TileWeights;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

#[derive(Clone, Copy, PartialEq)]
pub enum Solver {
    Tile,
    Normal,
    GramSchmidt,
}

pub struct Solvers<'a, S> {
    model: &'a Model<'a>,
    pub weights: TileWeights<'a, S>,
    pub tile: TileNormal<S>,
    pub normal: Normal<'a>,
    pub gram_schmidt: GramSchmidt,
    /// Whether the design is large enough for `normal` to be the quicker for some features.
    is_large: bool,
    /// The first choice for each lane.
    choices: [Solver; LANES],
    record: Vec<f64>,
}

impl<'a, S: Simd> Solvers<'a, S> {
    /// Unless the values are weighted, features only lack some of the samples.
    pub fn new(simd: S, model: &'a Model<'a>, is_weighted: bool) -> Self {
        let is_large = TileNormal::<S>::cost(model) > Normal::cost(model, 0);
        let are_gaps = !is_weighted && (is_large || !model.records_factors());
        let first = if model.blocks.is_some() { Solver::GramSchmidt } else { Solver::Tile };
        Self {
            model,
            weights: TileWeights::new(simd, model, are_gaps),
            tile: TileNormal::new(simd, model),
            normal: Normal::new(model),
            gram_schmidt: GramSchmidt::default(),
            is_large: is_large && model.blocks.is_none(),
            choices: [first; LANES],
            record: Vec::new(),
        }
    }

    /// Takes up new `weights`. Tells whether `tile` is prepared, which it is if a lane needs it.
    #[inline(always)]
    pub fn start(&mut self, stop: &Stop) -> Result<bool> {
        let model = self.model;
        for lane in (0..LANES).filter(|_| self.is_large) {
            let observed = self.weights.observed(lane);
            let missing = if self.weights.are_gaps { model.samples() - observed } else { observed };
            let is_quicker =
                Normal::cost(model, observed.min(missing)) < TileNormal::<S>::cost(model);
            self.choices[lane] = if is_quicker { Solver::Normal } else { Solver::Tile };
        }
        let needs_tile = self.choices.contains(&Solver::Tile);
        if needs_tile {
            self.tile.prepare(model, self.weights.lanes(), stop)?;
        }
        Ok(needs_tile)
    }

    /// Prepares the solver that serves one lane.
    #[inline(always)]
    pub fn select(&mut self, lane: usize, stop: &Stop) -> Result<Solver> {
        let (model, weights, choice) = (self.model, &mut self.weights, self.choices[lane]);
        if choice == Solver::Tile && self.tile.condition.0[lane] < ILL_CONDITIONED {
            return Ok(choice);
        }
        if choice == Solver::Normal {
            let study = model.study_sums(stop)?;
            if weights.are_gaps
                && study.can_lose(model.samples() - weights.observed(lane), model.samples())
            {
                self.normal.prepare(Own::Gaps(weights.gaps(lane)?), study, stop)?;
            } else {
                self.normal.prepare(Own::Weights(weights.row(lane)?), study, stop)?;
            }
            if self.normal.leaves_out_columns() {
                self.normal.confirm_unobserved(weights.row(lane)?, study, stop)?;
            }
            if self.normal.is_accurate() {
                return Ok(choice);
            }
        }
        self.gram_schmidt.prepare(model, weights.row(lane)?, stop)?;
        Ok(Solver::GramSchmidt)
    }

    /// The factor of the lane that `solver` was last selected for.
    #[inline(always)]
    pub fn factor(&mut self, solver: Solver, lane: usize) -> Factor<'_> {
        match solver {
            Solver::Tile => {
                self.record.resize(self.model.rank().pow(2) + 1, 0.0);
                self.tile.write(lane, &mut self.record);
                Factor::Rows(&self.record)
            }
            Solver::Normal => Factor::Normal(&self.normal),
            Solver::GramSchmidt => Factor::Rows(&self.gram_schmidt.factor),
        }
    }

    /// Writes that factor as the record that `Factor::Rows` reads.
    #[inline(always)]
    pub fn write(&mut self, solver: Solver, lane: usize, record: &mut [f64]) {
        match solver {
            Solver::Tile => self.tile.write(lane, record),
            Solver::Normal => Factor::Normal(&self.normal).write(record, &mut self.record),
            Solver::GramSchmidt => record.copy_from_slice(&self.gram_schmidt.factor),
        }
    }
}
