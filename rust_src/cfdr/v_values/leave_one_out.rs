//! v-values by leave-one-out.
//!
//! Leaving a test out lowers counts by one, in its own row and those below. Its own level is always
//! computed so. Its region is too in a small study, or if it has few tests beyond it. Otherwise the
//! change is slight, and the regions of the whole data serve.

use super::folds::{VValues, is_material};
use crate::cfdr::input::pairs::is_high;
use crate::cfdr::scores::empirical::{null_share, scales, step_up};
use crate::cfdr::scores::region::{Edge, NullMass, inclusive};
use crate::cfdr::training::counts::{Bins, Margins, Sweep, Training};
use crate::cfdr::training::enrichment::EnrichmentScan;
use crate::cfdr::training::grouped::{Grouped, Test, by_descending_row};
use crate::cfdr::training::layout::{Layout, Output};
use crate::cfdr::training::null::RowNull;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// A test gets its own region if fewer tests than this have both p and q as small.
const FEW: u32 = 2000;
/// Tests whose own regions are traced in one sweep.
const BATCH: usize = 4096;

/// A test with its level.
type ScoredTest = (Test, f64);

/// All tests form fold 0. A test keeps its p-value if `scan` finds no enrichment without it.
pub fn v_values(
    layout: &Layout,
    null: &RowNull,
    scan: Option<&EnrichmentScan>,
    workers: &Workers,
) -> Result<VValues> {
    let enriched =
        scan.map(EnrichmentScan::each_left_out).filter(|enriched| !enriched.all_are(true));
    let (output, mut p_alone) = (layout.output(workers)?, vec![]);
    if enriched.as_ref().is_some_and(|enriched| enriched.all_are(false)) {
        p_alone.push(0);
    } else {
        integrate(layout, null, &output, workers)?;
    }
    if let Some(enriched) = &enriched {
        workers.for_each(layout.folds[0].pieces.iter(), |piece| {
            output.keep_p(piece.tests.iter().filter(|test| !enriched.is_enriched_without(test)))
        })?;
    }
    Ok(VValues { ln_v: output.into_vec(), keeps_any_p: enriched.is_some(), n_folds: 1, p_alone })
}

fn integrate(layout: &Layout, null: &RowNull, output: &Output, workers: &Workers) -> Result<()> {
    let weights = null.for_all(&layout.total.margins());
    let left_out = LeftOut::new(layout, true);
    let pieces = layout.folds[0].pieces.iter();
    let mut rare = workers.flat_map(pieces, |piece| {
        let (ln_v, rare) = left_out.in_shared_regions(piece, &weights)?;
        output.set(&piece.tests, &ln_v);
        Ok(rare)
    })?;
    rare.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    workers.for_each(rare.chunks(BATCH), |batch| {
        // Sums are of edge / c, which cannot underflow.
        let caps: Vec<f64> = batch.iter().map(|(_, level)| (-level).exp()).collect();
        let mut sums = vec![0.0; batch.len()];
        let wanted = |row: usize| is_material(weights[row]);
        left_out.trace(batch, wanted, |row, k, slope| sums[k] += weights[row] * slope.min(caps[k]));
        for (&(test, level), sum) in batch.iter().zip(sums) {
            output.set(&[test], &[(level + sum.ln()).min(0.0)]);
        }
    })
}

/// The edges of the whole data in the current row.
struct Edges<'a> {
    bins: &'a Bins,
    sweep: Sweep<'a>,
    /// Of p / (1 + N): right at p-values below that of the test left out.
    plain: Edge,
    /// Of p / N: right from its p-value up, in its row and those below.
    reduced: Edge,
    /// Tests in the bins before each.
    below: Vec<u32>,
}

impl<'a> Edges<'a> {
    fn new(layout: &'a Layout) -> Self {
        let bins = &layout.bins;
        let sweep = Sweep::new(Training { total: &layout.total, removed: None }, bins);
        let below = vec![0; bins.edges.len() + 1];
        Self { bins, sweep, plain: Edge::default(), reduced: Edge::default(), below }
    }

    fn descend_to(&mut self, row: usize) {
        if self.sweep.descend_to(row) {
            step_up(&self.sweep, self.bins, 1, &mut self.plain);
            step_up(&self.sweep, self.bins, 0, &mut self.reduced);
            self.sweep.cumulate(&mut self.below);
        }
    }

    /// The slope at an unscaled level, with one test in `bin` removed.
    #[inline]
    fn slope_without(&self, bin: usize, level: f64, cursors: &mut [usize; 2]) -> f64 {
        let rank = f64::from(self.below[bin + 1]);
        // The first step stands for no test at all, although its slope is 1.
        let reduced = self.reduced.slope_at(level, &mut cursors[0]);
        if reduced >= rank && cursors[0] > 0 {
            return reduced;
        }
        let plain = self.plain.slope_at(level, &mut cursors[1]);
        if plain <= rank {
            return plain;
        }
        // The step-up ended beyond the test only thanks to it: redo it on the bins before.
        let mut end = bin;
        loop {
            let count = self.below[end];
            let reach = level + self.bins.ln(count + 1);
            end = self.bins.edges[..end].partition_point(|&edge| edge <= reach);
            if self.below[end] == count {
                return f64::from(count + 1);
            }
        }
    }
}

/// The empirical score with any one test left out.
pub struct LeftOut<'a> {
    layout: &'a Layout<'a>,
    margins: Margins,
    /// The least null share up to each row, for a test left out there or above: with p ≤ ½, then
    /// with p > ½.
    least_shares: [Vec<f64>; 2],
}

impl<'a> LeftOut<'a> {
    /// Only `levels` and `levels_in` heed a score that is not `adjusted`.
    pub fn new(layout: &'a Layout, adjusted: bool) -> Self {
        let margins = layout.total.margins();
        let Margins { size, high } = &margins;
        let least_shares = [0.0, 1.0].map(|own: f64| {
            let mut least = f64::INFINITY;
            let less = |count: f64, own: f64| (count - own).max(0.0);
            let share = |row: usize| {
                let (all_size, all_high) = (size[0] - 1.0, less(high[0], own));
                let share =
                    null_share(less(size[row], 1.0), less(high[row], own), all_size, all_high);
                least = least.min(share);
                if adjusted { least } else { 1.0 }
            };
            (0..layout.rows).map(share).collect()
        });
        Self { layout, margins, least_shares }
    }

    /// The scale of `row` without a test in that row or above.
    fn scale_within(&self, row: usize, high: usize) -> f64 {
        self.least_shares[high][row] * self.margins.size[row].max(1.0)
    }

    /// Sets `scales[own]` to (ln s, 1/s) of `row` without a test in row `own`, up to `row` itself.
    fn scales_of(&self, row: usize, high: usize, scales: &mut [(f64, f64)]) {
        let Margins { size, high: highs } = &self.margins;
        let mut scale = self.scale_within(row, high);
        scales[row] = (scale.ln(), scale.recip());
        let (all_size, all_high) = (size[0] - 1.0, (highs[0] - high as f64).max(0.0));
        let mut least = f64::INFINITY;
        for own in (0..row).rev() {
            least = least.min(null_share(size[own + 1], highs[own + 1], all_size, all_high));
            let share = least.min(self.least_shares[high][own]);
            let next = share * (1.0 + size[row]);
            scales[own] = if next == scale { scales[own + 1] } else { (next.ln(), next.recip()) };
            scale = next;
        }
    }

    /// Sets the level of each of `tests`, which are in the current row and ascend in p.
    fn score(&self, edges: &Edges, row: usize, tests: &[Test], levels: &mut [f64]) {
        edges.reduced.score(tests, 0.0, levels);
        let ln_scales = [0, 1].map(|high| self.scale_within(row, high).ln());
        let mut levels = levels.iter_mut();
        for tests in tests.chunk_by(|a, b| a.bin == b.bin) {
            // At its own unrounded p, a test has only the earlier bins below it.
            let ln_count = edges.bins.ln(edges.below[tests[0].bin as usize] + 1);
            for (test, level) in tests.iter().zip(&mut levels) {
                *level =
                    level.min(test.ln_p - ln_count) + ln_scales[usize::from(is_high(test.ln_p))];
            }
        }
    }

    /// The levels of any tests.
    pub fn levels(&self, tests: &[Test]) -> Result<Vec<f64>> {
        let (mut edges, mut levels) = (Edges::new(self.layout), memory::zeros(tests.len())?);
        for k in by_descending_row(tests)? {
            let row = tests[k].row as usize;
            edges.descend_to(row);
            self.score(&edges, row, &tests[k..=k], &mut levels[k..=k]);
        }
        Ok(levels)
    }

    /// The levels of all tests in a piece.
    pub fn levels_in(&self, piece: &Grouped) -> Result<Vec<f64>> {
        let (mut edges, mut levels) = (Edges::new(self.layout), memory::zeros(piece.tests.len())?);
        for row in (0..self.layout.rows).rev().filter(|&row| !piece.group(row).is_empty()) {
            edges.descend_to(row);
            self.score(&edges, row, piece.group(row), &mut levels[piece.range(row)]);
        }
        Ok(levels)
    }

    /// ln v from the regions of the whole data, and the tests that need their own, with levels.
    fn in_shared_regions(
        &self,
        piece: &Grouped,
        weights: &[f64],
    ) -> Result<(Vec<f64>, Vec<ScoredTest>)> {
        let scales = scales(&self.margins, true);
        let (mut edges, mut mass) = (Edges::new(self.layout), NullMass::default());
        let (mut levels, mut rare) = (memory::zeros(piece.tests.len())?, Vec::new());
        for (row, &weight) in weights.iter().enumerate().rev() {
            let (tests, levels) = (piece.group(row), &mut levels[piece.range(row)]);
            if is_material(weight) || !tests.is_empty() {
                edges.descend_to(row);
                self.score(&edges, row, tests, levels);
                let has_few = |test: &Test| edges.below[test.bin as usize + 1] < FEW;
                let few = tests.partition_point(|test| edges.bins.is_exact || has_few(test));
                memory::reserve(&mut rare, few)?;
                rare.extend(tests[..few].iter().copied().zip(levels.iter().copied()));
            }
            if is_material(weight) {
                mass.add(&edges.plain, scales[row], weight)?;
            }
        }
        mass.evaluate(&mut levels)?;
        Ok((levels, rare))
    }

    /// Calls `visit(row, k, slope)` for each wanted row and each (test, level), where the edge
    /// without that test is at p = slope × exp(level). It is fastest if the levels are in order.
    pub fn trace(
        &self,
        tests: &[ScoredTest],
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        let mut edges = Edges::new(self.layout);
        let mut scales = [0, 1].map(|_| vec![(0.0, 0.0); self.layout.rows]);
        for row in (0..self.layout.rows).rev().filter(|&row| wanted(row)) {
            edges.descend_to(row);
            (0..2).for_each(|high| self.scales_of(row, high, &mut scales[high]));
            let mut cursors = [0; 2];
            for (k, &(test, level)) in tests.iter().enumerate() {
                let own = test.row as usize;
                let (ln_scale, inverse) = scales[usize::from(is_high(test.ln_p))][own.min(row)];
                let level = inclusive(level) - ln_scale;
                let slope = match own >= row {
                    true => edges.slope_without(test.bin as usize, level, &mut cursors),
                    false => edges.plain.slope_at(level, &mut cursors[1]),
                };
                visit(row, k, slope * inverse);
            }
        }
    }
}
