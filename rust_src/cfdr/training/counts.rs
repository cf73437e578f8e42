//! Counts of training tests by row and by p.

use std::ops::Range;

use super::grouped::{Grouped, Test, count_high};
use crate::cfdr::input::pairs::is_high;
use crate::runtime::error::Result;
use crate::runtime::memory;

/// The smallest p-values each have a bin of their own. After them, a bin holds this share of the
/// tests below it.
const EXACT_RANKS: usize = 1000;
const RANK_GROWTH: f64 = 0.002;
/// A small study is not rounded at all, if that takes at most so many bins, and so many steps in
/// one sweep of the rows.
const UNROUNDED_TESTS: usize = 30_000;
const UNROUNDED_WORK: usize = 5_000_000;
const TABLED_LOGS: usize = 1 << 16;

/// Training p-values are rounded up to the edge of their bin. A tested p-value never is.
pub struct Bins {
    /// ln p, ascending.
    pub edges: Vec<f64>,
    pub is_exact: bool,
    ln_counts: Vec<f64>,
}

impl Bins {
    /// `rows` holds the row of each test.
    pub fn new(sorted: &[f64], rows: impl Iterator<Item = usize>) -> Self {
        let is_exact = sorted.len() <= UNROUNDED_TESTS && rows.sum::<usize>() <= UNROUNDED_WORK;
        let step = |rank: usize| match is_exact || rank < EXACT_RANKS {
            true => 1,
            false => (rank as f64 * RANK_GROWTH) as usize,
        };
        let ranks = std::iter::successors(Some(0), |&rank| Some(rank + step(rank)));
        let mut edges: Vec<f64> = ranks.map_while(|rank| sorted.get(rank).copied()).collect();
        edges.extend(sorted.last());
        edges.dedup();
        let ln_counts = (0..TABLED_LOGS.min(sorted.len() + 2)).map(|k| (k as f64).ln()).collect();
        Self { edges, is_exact, ln_counts }
    }

    pub fn of(&self, ln_p: f64) -> u16 {
        self.edges.partition_point(|&edge| edge < ln_p) as u16
    }

    pub fn of_ascending(&self, sorted: &[f64]) -> Result<Vec<u16>> {
        let mut bins = memory::collect(sorted.len(), [])?;
        while let Some(&next) = sorted.get(bins.len()) {
            let bin = self.of(next);
            bins.resize(sorted.partition_point(|&ln_p| ln_p <= self.edges[bin as usize]), bin);
        }
        Ok(bins)
    }

    #[inline]
    pub fn ln(&self, count: u32) -> f64 {
        self.ln_counts.get(count as usize).copied().unwrap_or_else(|| f64::from(count).ln())
    }
}

/// The tests of one row.
#[derive(Default)]
pub struct RowTally {
    /// The occupied bins and their counts, in any order.
    cells: Vec<(u16, u32)>,
    size: u32,
    high: u32,
}

impl RowTally {
    /// Counts the tests that `train` allows.
    pub fn of<'a>(
        pieces: impl Iterator<Item = &'a Grouped> + Clone,
        rows: Range<usize>,
        bins: &Bins,
        train: Option<&[bool]>,
    ) -> Result<Vec<Self>> {
        let mut counts = vec![0; bins.edges.len()];
        let mut seen = vec![0; bins.edges.len() + 1];
        let mut allowed: Vec<Test> = Vec::new();
        let tally = |row| {
            let (mut size, mut high, mut distinct) = (0, 0, 0);
            for mut tests in pieces.clone().map(|piece| piece.group(row)) {
                if let Some(train) = train {
                    allowed.clear();
                    memory::reserve(&mut allowed, tests.len())?;
                    allowed.extend(tests.iter().filter(|test| train[test.index as usize]));
                    tests = &allowed;
                }
                size += tests.len() as u32;
                high += count_high(tests) as u32;
                for test in tests {
                    seen[distinct] = test.bin;
                    distinct += usize::from(counts[test.bin as usize] == 0);
                    counts[test.bin as usize] += 1;
                }
            }
            let take = |&bin: &u16| (bin, std::mem::take(&mut counts[bin as usize]));
            Ok(Self {
                cells: memory::collect(distinct, seen[..distinct].iter().map(take))?,
                size,
                high,
            })
        };
        rows.map(tally).collect()
    }
}

pub struct Tally(pub Vec<RowTally>);

/// Tests in each row or above: all of them, and those with p > ½.
pub struct Margins {
    pub size: Vec<f64>,
    pub high: Vec<f64>,
}

impl Tally {
    /// From the count in every bin of the first row, then of the second, and so on.
    pub fn of_table(counts: &[u32], bins: &Bins) -> Result<Self> {
        let low = bins.edges.partition_point(|&edge| !is_high(edge));
        let row = |counts: &[u32]| {
            let occupied = (0..).zip(counts.iter().copied()).filter(|cell| cell.1 > 0);
            let cells = memory::collect(occupied.clone().count(), occupied)?;
            Ok(RowTally { cells, size: counts.iter().sum(), high: counts[low..].iter().sum() })
        };
        counts.chunks(bins.edges.len()).map(row).collect::<Result<_>>().map(Self)
    }

    /// The row, bin and count of each occupied cell.
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize, u32)> {
        self.0.iter().enumerate().flat_map(|(row, tally)| {
            tally.cells.iter().map(move |&(bin, count)| (row, bin as usize, count))
        })
    }

    pub fn margins(&self) -> Margins {
        Training { total: self, removed: None }.margins()
    }
}

/// The tests that train: all, less those of a removed fold.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub total: &'a Tally,
    pub removed: Option<&'a Tally>,
}

impl Training<'_> {
    pub fn margins(self) -> Margins {
        let at_or_above = |count: fn(&RowTally) -> u32| {
            let (mut sums, mut sum) = (vec![0.0; self.total.0.len()], 0);
            for (row, total) in self.total.0.iter().enumerate().rev() {
                sum += count(total) - self.removed.map_or(0, |removed| count(&removed.0[row]));
                sums[row] = f64::from(sum);
            }
            sums
        };
        Margins { size: at_or_above(|row| row.size), high: at_or_above(|row| row.high) }
    }
}

/// The training tests in the current row or above, by bin, as the row moves down from the top.
pub struct Sweep<'a> {
    training: Training<'a>,
    /// The lowest row taken in so far.
    row: usize,
    counts: Vec<u32>,
    is_listed: Vec<bool>,
    /// The bins with a test, ascending.
    occupied: Vec<u16>,
    size: u32,
}

impl<'a> Sweep<'a> {
    pub fn new(training: Training<'a>, bins: &Bins) -> Self {
        let (counts, is_listed) = (vec![0; bins.edges.len()], vec![false; bins.edges.len()]);
        Self { training, row: training.total.0.len(), counts, is_listed, occupied: vec![], size: 0 }
    }

    /// Takes in the rows down to `row`, and tells whether they held a training test.
    pub fn descend_to(&mut self, row: usize) -> bool {
        let (size_before, mut fresh) = (self.size, Vec::new());
        for row in (row..self.row).rev() {
            let total = &self.training.total.0[row];
            total.cells.iter().for_each(|&(bin, count)| self.counts[bin as usize] += count);
            self.size += total.size;
            if let Some(removed) = self.training.removed.map(|removed| &removed.0[row]) {
                removed.cells.iter().for_each(|&(bin, count)| self.counts[bin as usize] -= count);
                self.size -= removed.size;
            }
            for &(bin, _) in &total.cells {
                if !self.is_listed[bin as usize] && self.counts[bin as usize] > 0 {
                    self.is_listed[bin as usize] = true;
                    fresh.push(bin);
                }
            }
        }
        self.list(fresh);
        self.row = row;
        self.size > size_before
    }

    /// Merges bins into `occupied` from the back, so that no entry moves twice.
    fn list(&mut self, mut fresh: Vec<u16>) {
        fresh.sort_unstable();
        let mut end = self.occupied.len();
        self.occupied.resize(end + fresh.len(), 0);
        for (earlier, &bin) in fresh.iter().enumerate().rev() {
            let start = self.occupied[..end].partition_point(|&other| other < bin);
            self.occupied.copy_within(start..end, start + earlier + 1);
            self.occupied[start + earlier] = bin;
            end = start;
        }
    }

    /// Each occupied bin with the number of tests in it or below, from the largest p down.
    pub fn ranks_descending(&self) -> impl ExactSizeIterator<Item = (usize, u32)> {
        let mut below = self.size;
        self.occupied.iter().rev().map(move |&bin| {
            let rank = below;
            below -= self.counts[bin as usize];
            (bin as usize, rank)
        })
    }

    /// Sets `below[b]` to the number of tests in the bins before b, for b up to the bin count.
    pub fn cumulate(&self, below: &mut Vec<u32>) {
        let mut sum = 0;
        below.clear();
        below.push(0);
        below.extend(self.counts.iter().map(|count| {
            sum += count;
            sum
        }));
    }
}
