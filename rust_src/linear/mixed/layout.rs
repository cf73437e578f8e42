//! Where the mixed-model equations are not zero, which is the same for every feature.
//!
//! The levels of the first factor, the *blocks*, are absorbed in closed form. The columns that
//! remain are the levels of the other factors, then the design's basis, then the feature. Only
//! levels that share a block, or come to through elimination, get an entry, so nested factors
//! cost no more than their number of levels.

use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;

pub const MOST_FACTORS: usize = 8;
const MOST_OTHER_LEVELS: usize = 5000;
const MOST_LEVEL_PAIRS: usize = 500_500;

pub struct Layout<'a> {
    /// Each sample's level of each factor, numbered from 0. The first should have the most levels.
    pub(super) factors: Vec<&'a [u32]>,
    /// The factor of each column that is a level.
    pub(super) owners: Vec<usize>,
    /// For each block, the samples in it, and the columns of the levels that they have.
    pub(super) members: Vec<Vec<usize>>,
    pub(super) touched: Vec<Vec<usize>>,
    /// For each column, the later rows that have an entry.
    pub(super) below: Vec<Vec<usize>>,
    first_columns: Vec<usize>,
    /// The lower triangle is stored by columns. This is where each begins, and the last ends.
    starts: Vec<usize>,
    /// For two levels, the later one's place in the column of the earlier.
    places: Vec<u16>,
}

impl<'a> Layout<'a> {
    /// `codes` holds one factor after another, and `rank` is the design's.
    pub fn new(codes: &'a [u32], samples: usize, rank: usize) -> Result<Self> {
        let factors: Vec<&[u32]> = codes.chunks(samples).collect();
        ensure!(
            codes.len().is_multiple_of(samples) && codes.iter().all(|&x| (x as usize) < samples),
            "Give one level of each random factor for each sample."
        );
        ensure!(
            (1..=MOST_FACTORS).contains(&factors.len()),
            "A model takes up to {MOST_FACTORS} random intercepts, not {}. Fit those with the \
             fewest levels as fixed terms.",
            factors.len()
        );
        let count = |codes: &[u32]| codes.iter().max().map_or(0, |&last| last as usize + 1);
        let (mut owners, mut first_columns) = (Vec::new(), Vec::new());
        for (factor, codes) in factors.iter().enumerate().skip(1) {
            first_columns.push(owners.len());
            owners.resize(owners.len() + count(codes), factor);
        }
        let levels = owners.len();
        ensure!(
            levels <= MOST_OTHER_LEVELS,
            "Besides the one with the most, the random factors have {levels} levels, and the limit \
             is {MOST_OTHER_LEVELS}. Average the samples within the finest factor, or drop one."
        );
        let mut members = vec![Vec::new(); count(factors[0])];
        (0..samples).for_each(|sample| members[factors[0][sample] as usize].push(sample));
        let (touched, below, starts) = (Vec::new(), Vec::new(), vec![0]);
        let places = memory::zeros(levels * levels)?;
        let mut layout =
            Self { factors, owners, members, touched, below, first_columns, starts, places };
        layout.find_entries(levels + rank + 1)?;
        Ok(layout)
    }

    /// Eliminating a column joins all its rows. It is enough to hand them on to the first.
    fn find_entries(&mut self, size: usize) -> Result<()> {
        let levels = self.levels();
        let distinct = |mut rows: Vec<usize>| {
            rows.sort_unstable();
            rows.dedup();
            rows
        };
        let hand_on = |rows: &[usize], below: &mut [Vec<usize>]| {
            if let [first, later @ ..] = rows {
                below[*first].extend(later);
            }
        };
        let (mut below, mut pairs) = (vec![Vec::new(); size], 0);
        for members in &self.members {
            let own =
                distinct(members.iter().flat_map(|&sample| self.columns_of(sample)).collect());
            hand_on(&own, &mut below);
            self.touched.push(own);
        }
        for column in 0..size {
            let mut rows = distinct(std::mem::take(&mut below[column]));
            hand_on(&rows, &mut below);
            pairs += rows.len();
            ensure!(
                pairs <= MOST_LEVEL_PAIRS,
                "Besides the random factor with the most levels, up to 1,000 levels can be crossed. \
                 Drop a factor, or join its levels."
            );
            for (place, &row) in rows.iter().enumerate() {
                self.places[column * levels + row] = place as u16 + 1;
            }
            rows.extend(levels.max(column + 1)..size);
            self.starts.push(self.starts[column] + 1 + rows.len());
            below[column] = rows;
        }
        self.below = below;
        Ok(())
    }

    pub fn factors(&self) -> usize {
        self.factors.len()
    }

    /// The columns that are levels.
    pub(super) fn levels(&self) -> usize {
        self.owners.len()
    }

    pub(super) fn size(&self) -> usize {
        self.below.len()
    }

    pub(super) fn entries(&self) -> usize {
        self.starts[self.size()]
    }

    /// The products that one elimination takes, roughly.
    pub(super) fn cost(&self) -> usize {
        let dense = self.size() - self.levels();
        let blocks: usize = self.touched.iter().map(|own| (own.len() + dense).pow(2)).sum();
        blocks + self.below.iter().map(|rows| rows.len().pow(2)).sum::<usize>()
    }

    /// The columns of a sample's levels, ascending.
    pub(super) fn columns_of(&self, sample: usize) -> impl Iterator<Item = usize> + Clone {
        let others = self.factors[1..].iter().zip(&self.first_columns);
        others.map(move |(codes, first)| first + codes[sample] as usize)
    }

    /// Where the diagonal entry of a column is stored. Those `below` it follow.
    #[inline]
    pub(super) fn diagonal(&self, column: usize) -> usize {
        self.starts[column]
    }

    /// Where an entry is stored, for `row` ≥ `column`.
    #[inline]
    pub(super) fn at(&self, row: usize, column: usize) -> usize {
        match row < self.levels() {
            true => self.starts[column] + usize::from(self.places[column * self.levels() + row]),
            false => self.starts[column + 1] - (self.size() - row),
        }
    }
}
