//! The weights of a tile's features, in the form that each solver reads.

use crate::data::lanes::{LANES, Lanes, Simd};
use crate::data::tiles::write_rows;
use crate::linear::design::model::{Model, WORD};
use crate::runtime::error::Result;
use crate::runtime::memory;

pub struct TileWeights<'a, S> {
    simd: S,
    model: &'a Model<'a>,
    /// Whether they are held as words, and are otherwise the sample weights.
    pub are_gaps: bool,
    /// The words, or a weight for each sample.
    held: Vec<Lanes<S>>,
    /// The other form for the whole tile, once it is needed: weights from words, or else rows.
    expanded: Vec<Lanes<S>>,
    rows: Vec<f64>,
    is_converted: bool,
    gaps: Vec<u32>,
}

impl<'a, S: Simd> TileWeights<'a, S> {
    pub fn new(simd: S, model: &'a Model<'a>, are_gaps: bool) -> Self {
        let (held, expanded, rows, is_converted, gaps) = Default::default();
        Self { simd, model, are_gaps, held, expanded, rows, is_converted, gaps }
    }

    /// The place to write the next tile's words or weights.
    #[inline(always)]
    pub fn renew(&mut self) -> &mut [Lanes<S>] {
        let len = self.model.samples().div_ceil(if self.are_gaps { WORD } else { 1 });
        self.held.resize(len, Lanes::zero(self.simd));
        self.is_converted = false;
        &mut self.held
    }

    #[inline(always)]
    pub fn lanes(&mut self) -> &[Lanes<S>] {
        if !self.are_gaps {
            return &self.held;
        }
        if !std::mem::replace(&mut self.is_converted, true) {
            let (simd, zero) = (self.simd, Lanes::zero(self.simd));
            self.expanded.resize(self.model.samples(), zero);
            let runs = self.expanded.chunks_mut(WORD).zip(self.model.sample_weights.chunks(WORD));
            for ((own, common), &(mut word)) in runs.zip(&self.held) {
                for (k, (own, &common)) in own.iter_mut().zip(common).enumerate().rev() {
                    let bit = Lanes::splat(simd, f64::from(1u32 << k));
                    *own = Lanes::splat(simd, common).where_above(bit, word, zero);
                    word = word.where_above(bit, word, word - bit);
                }
            }
        }
        &self.expanded
    }

    /// How many samples a lane has, counting those that only have no weight.
    #[inline(always)]
    pub fn observed(&self, lane: usize) -> usize {
        let each = self.held.iter().map(|held| held.0[lane]);
        match self.are_gaps {
            true => {
                self.model.samples() - each.map(|x| (x as u32).count_ones() as usize).sum::<usize>()
            }
            false => self.model.samples(),
        }
    }

    /// The samples that a lane lacks, if the weights `are_gaps`.
    #[inline(always)]
    pub fn gaps(&mut self, lane: usize) -> Result<&[u32]> {
        self.gaps.clear();
        memory::reserve(&mut self.gaps, self.model.samples())?;
        for (first, word) in (0..).step_by(WORD).zip(&self.held) {
            let mut bits = word.0[lane] as u32;
            while bits != 0 {
                self.gaps.push(first + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        Ok(&self.gaps)
    }

    #[inline(always)]
    pub fn row(&mut self, lane: usize) -> Result<&[f64]> {
        let samples = self.model.samples();
        if self.rows.is_empty() {
            self.rows = memory::zeros(samples * if self.are_gaps { 1 } else { LANES })?;
        }
        if self.are_gaps {
            self.gaps(lane)?;
            self.rows.copy_from_slice(self.model.sample_weights);
            self.gaps.iter().for_each(|&sample| self.rows[sample as usize] = 0.0);
            return Ok(&self.rows);
        }
        if !std::mem::replace(&mut self.is_converted, true) {
            write_rows(self.simd, &self.held, &mut self.rows);
        }
        Ok(&self.rows[lane * samples..][..samples])
    }

    /// Appends a lane's words or weights.
    #[inline(always)]
    pub fn record(&mut self, lane: usize, records: &mut Vec<f64>) -> Result<()> {
        match self.are_gaps {
            true => records.extend(self.held.iter().map(|word| word.0[lane])),
            false => records.extend(self.row(lane)?),
        }
        Ok(())
    }
}
