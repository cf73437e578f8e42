//! The tests, grouped by fold and then by row, in ascending order of p.

use std::sync::atomic::{AtomicU64, Ordering};

use super::counts::{Bins, Margins, RowTally, Tally};
use super::grouped::{Grouped, Test, count_high};
use crate::cfdr::input::checks::MIN_TESTS;
use crate::numerics::sort::rank;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

/// The fold of a test that has no label.
pub const NO_FOLD: u8 = u8::MAX;
/// The bin of a test that does not train.
pub const NO_BIN: u16 = u16::MAX;

/// Stands in for the ln v of a test that keeps its p-value.
pub const KEEP_P: f64 = f64::INFINITY;

const STRIPE: usize = 1 << 18;
/// A larger fold is cut into pieces, which bounds each task's time and memory.
const PIECE: usize = 1 << 21;

pub struct Fold {
    pub label: usize,
    /// Each is grouped by row.
    pub pieces: Vec<Grouped>,
}

impl Fold {
    /// Of all its tests, whether they train or not.
    pub fn margins(&self) -> Margins {
        let at_or_above = |count: fn(&[Test]) -> usize| {
            let (mut sums, mut sum) = (vec![0.0; self.pieces[0].n_groups()], 0);
            for row in (0..sums.len()).rev() {
                sum += self.pieces.iter().map(|piece| count(piece.group(row))).sum::<usize>();
                sums[row] = sum as f64;
            }
            sums
        };
        Margins { size: at_or_above(<[Test]>::len), high: at_or_above(count_high) }
    }
}

pub struct Layout<'a> {
    /// The length of the input, NaN included.
    len: usize,
    pub rows: usize,
    pub bins: Bins,
    /// The folds that hold a test.
    pub folds: Vec<Fold>,
    /// The tests that may train, if not all.
    train: Option<&'a [bool]>,
    /// Their counts.
    pub total: Tally,
}

impl<'a> Layout<'a> {
    /// Without `fold_of`, all tests form one fold. Tests whose `ln_p` is NaN are left out.
    pub fn new(
        ln_p: Vec<f64>,
        row_of: &[u16],
        rows: usize,
        fold_of: Option<&[u8]>,
        train: Option<&'a [bool]>,
        workers: &Workers,
    ) -> Result<Self> {
        let len = ln_p.len();
        let labels = fold_of.map_or(len, <[u8]>::len);
        ensure!(
            labels == len,
            "folds has {labels} labels for {len} tests. Give one for each test."
        );
        let marks = train.map_or(len, <[bool]>::len);
        ensure!(marks == len, "train has {marks} values for {len} tests. Give one for each test.");
        let ranking = rank(len, |i| ln_p[i], workers)?;
        drop(ln_p);
        let tested = ranking.sorted.partition_point(|ln_p| !ln_p.is_nan());
        let tested_rows = ranking.order[..tested].iter().map(|&i| row_of[i as usize] as usize);
        let bins = Bins::new(&ranking.sorted[..tested], tested_rows);

        // Row and fold lie side by side, so that a test costs one miss of the cache.
        let places = workers.tabulate(len, |i| [row_of[i], fold_of.map_or(0, |f| f[i].into())])?;
        let stripes = workers.try_map(ranges(tested, STRIPE), |stripe| {
            let (sorted, order) = (&ranking.sorted[stripe.clone()], &ranking.order[stripe]);
            // Gathered in a loop of their own, so that many such misses overlap.
            let places = memory::collect(order.len(), order.iter().map(|&i| places[i as usize]))?;
            let bins = bins.of_ascending(sorted)?;
            let test = |k: usize| Test {
                ln_p: sorted[k],
                index: order[k],
                row: places[k][0],
                bin: bins[k],
            };
            Grouped::new(
                NO_FOLD as usize + 1,
                (0..order.len()).map(|k| (places[k][1] as usize, test(k))),
            )
        })?;
        drop((ranking, places));
        let unlabelled = || stripes.iter().flat_map(|stripe| stripe.group(NO_FOLD as usize));
        ensure!(
            unlabelled().next().is_none(),
            "{} tests have no fold label (the first is at position {}). Label them, or leave \
             them out.",
            unlabelled().count(),
            unlabelled().map(|test| test.index).min().unwrap_or(0)
        );

        let folds = cut_into_pieces(&stripes, rows, workers)?;
        drop(stripes);
        let pieces = || folds.iter().flat_map(|fold| &fold.pieces);
        let tally = |block| RowTally::of(pieces(), block, &bins, train);
        let total = Tally(workers.flat_map(ranges(rows, 16), tally)?);
        let size = total.margins().size[0];
        ensure!(
            train.is_none() || size >= MIN_TESTS as f64,
            "train marks {size} complete tests, and cFDR needs at least {MIN_TESTS} to learn \
             from. It should be True for each variant that pruning kept."
        );
        Ok(Self { len, rows, bins, folds, train, total })
    }

    pub fn tally(&self, fold: &Fold) -> Result<Tally> {
        RowTally::of(fold.pieces.iter(), 0..self.rows, &self.bins, self.train).map(Tally)
    }

    /// The bin of each test that may train, in the order of the input.
    pub fn training_bins(&self, workers: &Workers) -> Result<Vec<u16>> {
        let mut bin_of = workers.tabulate(self.len, |_| NO_BIN)?;
        for piece in self.folds.iter().flat_map(|fold| &fold.pieces) {
            workers.stop.poll()?;
            piece.tests.iter().for_each(|test| bin_of[test.index as usize] = test.bin);
        }
        if let Some(train) = self.train {
            workers.update(&mut bin_of, |i, bin| if train[i] { bin } else { NO_BIN })?;
        }
        Ok(bin_of)
    }

    /// One NaN for each position of the input.
    pub fn output(&self, workers: &Workers) -> Result<Output> {
        let nan = workers.tabulate(self.len, |_| f64::NAN.to_bits())?;
        Ok(Output(nan.into_iter().map(AtomicU64::new).collect()))
    }
}

fn cut_into_pieces(stripes: &[Grouped], rows: usize, workers: &Workers) -> Result<Vec<Fold>> {
    let mut plans: Vec<(usize, Vec<&[Test]>)> = Vec::new();
    for label in 0..NO_FOLD as usize {
        let mut filled = PIECE;
        for tests in stripes.iter().map(|stripe| stripe.group(label)).filter(|t| !t.is_empty()) {
            match plans.last_mut() {
                Some((_, parts)) if filled < PIECE => parts.push(tests),
                _ => {
                    plans.push((label, vec![tests]));
                    filled = 0;
                }
            }
            filled += tests.len();
        }
    }
    let pieces = workers.try_map(plans.iter(), |(_, parts)| {
        Grouped::new(rows, parts.iter().copied().flatten().map(|&test| (test.row as usize, test)))
    })?;
    let mut folds: Vec<Fold> = Vec::new();
    for (&(label, _), piece) in plans.iter().zip(pieces) {
        match folds.last_mut() {
            Some(fold) if fold.label == label => fold.pieces.push(piece),
            _ => folds.push(Fold { label, pieces: vec![piece] }),
        }
    }
    Ok(folds)
}

/// Values in the order of the input, which threads fill at scattered positions.
pub struct Output(Vec<AtomicU64>);

impl Output {
    pub fn set(&self, tests: &[Test], values: &[f64]) {
        for (test, value) in tests.iter().zip(values) {
            self.0[test.index as usize].store(value.to_bits(), Ordering::Relaxed);
        }
    }

    /// Marks tests to keep the p-value that they came with.
    pub fn keep_p<'a>(&self, tests: impl Iterator<Item = &'a Test>) {
        tests.for_each(|test| self.set(&[*test], &[KEEP_P]));
    }

    pub fn into_vec(self) -> Vec<f64> {
        self.0.into_iter().map(|slot| f64::from_bits(slot.into_inner())).collect()
    }
}
