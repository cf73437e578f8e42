//! What the fits of all features share.

use std::sync::OnceLock;

use super::absorbed::{Absorbed, height};
use super::study_sums::StudySums;
use crate::data::lanes::widest;
use crate::data::matrix::Matrix;
use crate::numerics::dense::{add_scaled, dot, norm, scale};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::Workers;
use crate::runtime::stop::Stop;

/// A word is a study_sums number with a bit for each of so many samples, which is set if it is missing.
pub const WORD: usize = 32;

/// Samples of one block, such as a donor, are equally correlated.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    /// Each sample's block, numbered from 0.
    pub of_sample: &'a [u32],
    pub correlation: f64,
}

pub struct Model<'a> {
    /// The basis vectors, one after another.
    pub(crate) vectors: &'a [f64],
    /// A sample of weight 0 takes no part, and the basis is 0 there.
    pub sample_weights: &'a [f64],
    pub blocks: Option<Blocks<'a>>,
    /// The effects of a constant 1, if the design can fit one. Each feature is then fitted less
    /// one of its own values, so that a large offset costs no digits.
    pub constant: Option<Vec<f64>>,
    /// The first of the vectors, if they are the levels of a large factor. The others are *dense*.
    pub absorbed: Absorbed,
    study_sums: OnceLock<Result<StudySums>>,
}

impl<'a> Model<'a> {
    pub fn new(
        basis: &'a [f64],
        sample_weights: &'a [f64],
        blocks: Option<Blocks<'a>>,
    ) -> Result<Self> {
        let samples = sample_weights.len();
        ensure!(
            samples > 0 && !basis.is_empty() && basis.len().is_multiple_of(samples),
            "The design must have a row for each sample, and a column that is not zero."
        );
        if let Some(Blocks { of_sample, .. }) = blocks {
            let numbered = of_sample.iter().all(|&block| (block as usize) < samples);
            ensure!(of_sample.len() == samples && numbered, "Give one block for each sample.");
        }
        // Orthogonal indicators share no sample, so their run starts at the first.
        let indicators = basis.chunks(samples).take_while(|vector| height(vector).is_some());
        let (absorbed, study_sums) = (Absorbed::longest(indicators, samples), OnceLock::new());
        let mut model =
            Self { vectors: basis, sample_weights, blocks, constant: None, absorbed, study_sums };
        let mut rest: Vec<f64> = sample_weights.iter().map(|&w| -f64::from(w > 0.0)).collect();
        let mut effects = vec![0.0; model.rank()];
        model.project(&rest, &mut effects);
        scale(&mut effects, -1.0);
        model.add_fitted(&effects, &mut rest);
        model.constant = (norm(&rest) <= 1e-13 * norm(&effects)).then_some(effects);
        Ok(model)
    }

    pub fn samples(&self) -> usize {
        self.sample_weights.len()
    }

    pub fn rank(&self) -> usize {
        self.vectors.len() / self.samples()
    }

    pub fn dense_rank(&self) -> usize {
        self.rank() - self.absorbed.levels()
    }

    /// The values of the vectors from the `first` on, for one sample after another.
    pub fn by_sample(&self, first: usize) -> Result<Vec<f64>> {
        let vectors = Matrix::from_rows(&self.vectors[first * self.samples()..], self.samples());
        vectors.by_column(0, &Workers::new(1))
    }

    /// Adds the fitted values that `effects` give.
    pub fn add_fitted(&self, effects: &[f64], values: &mut [f64]) {
        for (sample, level) in self.absorbed.members() {
            values[sample] += effects[level] * self.absorbed.heights[level];
        }
        let dense = self.basis().zip(effects).skip(self.absorbed.levels());
        widest(
            #[inline(always)]
            || {
                for (vector, &effect) in dense.filter(|(_, effect)| **effect != 0.0) {
                    add_scaled(values, effect, vector);
                }
            },
        )
    }

    /// The products of `values` with the basis.
    pub(crate) fn project(&self, values: &[f64], products: &mut [f64]) {
        let (levels, dense) = products.split_at_mut(self.absorbed.levels());
        levels.fill(0.0);
        for (sample, level) in self.absorbed.members() {
            levels[level] += values[sample] * self.absorbed.heights[level];
        }
        let vectors = self.basis().skip(levels.len());
        dense.iter_mut().zip(vectors).for_each(|(product, vector)| *product = dot(vector, values));
    }

    pub(crate) fn study_sums(&self, stop: &Stop) -> Result<&StudySums> {
        let add_up = || {
            let rows = self.by_sample(self.absorbed.levels())?;
            StudySums::new(&self.absorbed, rows, self.sample_weights, stop)
        };
        self.study_sums.get_or_init(add_up).as_ref().map_err(Clone::clone)
    }

    /// Whether complete features share one solution. With sample weights that would be dense, and
    /// so slower than each feature's own if a factor is absorbed.
    pub(crate) fn has_common_solution(&self) -> bool {
        self.is_plain() || self.blocks.is_some() || self.absorbed.levels() < 64
    }

    /// Whether complete features have independent errors of equal variance.
    pub(crate) fn is_plain(&self) -> bool {
        self.blocks.is_none() && self.sample_weights.iter().all(|&w| w == 1.0)
    }

    pub fn basis(&self) -> std::slice::ChunksExact<'a, f64> {
        self.vectors.chunks_exact(self.samples())
    }

    /// Values in the record of a feature that has its own weights or missing values. It is the
    /// factor of its covariance or, where that would outweigh the data, the weights or the gaps to
    /// redo it.
    pub fn record_len(&self, is_weighted: bool) -> usize {
        match self.records_factors() {
            true => self.rank().pow(2) + 1,
            false => self.samples().div_ceil(if is_weighted { 1 } else { WORD }),
        }
    }

    pub(crate) fn records_factors(&self) -> bool {
        self.rank().pow(2) <= self.samples().max(64)
    }
}
