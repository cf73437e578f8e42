//! One test, and tests sorted into groups.

use crate::cfdr::input::pairs::is_high;
use crate::runtime::error::Result;
use crate::runtime::memory;

#[derive(Clone, Copy, Default)]
pub struct Test {
    pub ln_p: f64,
    /// Position in the input.
    pub index: u32,
    pub row: u16,
    pub bin: u16,
}

/// Tests in groups, each of which keeps the order in which its tests came.
pub struct Grouped {
    pub tests: Vec<Test>,
    starts: Vec<usize>,
}

impl Grouped {
    pub fn new(groups: usize, keyed: impl Iterator<Item = (usize, Test)> + Clone) -> Result<Self> {
        let mut starts = vec![0; groups + 1];
        keyed.clone().for_each(|(group, _)| starts[group + 1] += 1);
        (0..groups).for_each(|group| starts[group + 1] += starts[group]);
        let (len, mut next) = (starts[groups], starts.clone());
        let mut tests = memory::collect(len, std::iter::repeat_n(Test::default(), len))?;
        keyed.for_each(|(group, test)| {
            tests[next[group]] = test;
            next[group] += 1;
        });
        Ok(Self { tests, starts })
    }

    pub fn n_groups(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn range(&self, group: usize) -> std::ops::Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }

    pub fn group(&self, group: usize) -> &[Test] {
        &self.tests[self.range(group)]
    }
}

/// The positions of `tests`, from the top row down.
pub fn by_descending_row(tests: &[Test]) -> Result<Vec<usize>> {
    let mut order = memory::collect(tests.len(), 0..tests.len())?;
    order.sort_unstable_by_key(|&k| std::cmp::Reverse(tests[k].row));
    Ok(order)
}

/// How many of `tests`, which ascend in p, have p > ½.
pub fn count_high(tests: &[Test]) -> usize {
    tests.len() - tests.partition_point(|test| !is_high(test.ln_p))
}
