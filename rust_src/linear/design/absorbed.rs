//! A factor with many levels, such as pairs or plates. Its indicators share no sample, so they are
//! orthogonal under any weights, and cost one step a sample however many they are.

/// With fewer levels, plain vectors are as quick.
const FEWEST_LEVELS: usize = 8;

#[derive(Default)]
pub struct Absorbed {
    /// For each sample, its level; or the number of levels if it has none. Empty without levels.
    pub level_of: Vec<u32>,
    /// The value that each level's indicator has on its samples.
    pub heights: Vec<f64>,
    /// The position of the first indicator among the columns.
    pub first: usize,
}

impl Absorbed {
    /// The longest run of consecutive `columns` that are indicators and share no sample.
    pub fn longest<'a>(columns: impl Iterator<Item = &'a [f64]> + Clone, samples: usize) -> Self {
        // For each sample, one past the last indicator that had it.
        let (mut taken, mut start, mut best) = (Vec::new(), 0, 0..0);
        for (k, column) in columns.clone().enumerate() {
            if height(column).is_none() {
                start = k + 1;
                continue;
            }
            taken.resize(samples, 0);
            for (taken, _) in taken.iter_mut().zip(column).filter(|(_, x)| **x != 0.0) {
                start = start.max(std::mem::replace(taken, k + 1));
            }
            best = if k + 1 - start > best.len() { start..k + 1 } else { best };
        }
        if best.len() < FEWEST_LEVELS {
            return Self::default();
        }
        let (mut level_of, mut heights) = (vec![best.len() as u32; samples], Vec::new());
        for (level, column) in (0..).zip(columns.skip(best.start).take(best.len())) {
            heights.extend(height(column));
            level_of.iter_mut().zip(column).filter(|(_, x)| **x != 0.0).for_each(|x| *x.0 = level);
        }
        Self { level_of, heights, first: best.start }
    }

    pub fn levels(&self) -> usize {
        self.heights.len()
    }

    #[inline(always)]
    pub fn level(&self, sample: usize) -> Option<usize> {
        self.level_of.get(sample).map(|&level| level as usize).filter(|&k| k < self.levels())
    }

    /// Each sample that has a level, with that level.
    pub fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.level_of.len()).filter_map(|sample| Some((sample, self.level(sample)?)))
    }
}

/// The one value besides 0 that an indicator has.
pub fn height(column: &[f64]) -> Option<f64> {
    let first = column.iter().copied().find(|&x| x != 0.0)?;
    let is_plain = |run: &[f64]| run.iter().fold(true, |all, &x| all & ((x == 0.0) | (x == first)));
    column.chunks(64).all(is_plain).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_group_does_not_cut_the_run_of_its_subjects() {
        let indicator =
            |holds: &dyn Fn(usize) -> bool| (0..24).map(|i| f64::from(holds(i))).collect();
        let mut columns: Vec<Vec<f64>> = vec![indicator(&|_| true), indicator(&|i| i >= 12)];
        columns.extend((1..12).map(|subject| indicator(&|i| i / 2 == subject)));
        columns.push((0..24).map(f64::from).collect());
        let absorbed = Absorbed::longest(columns.iter().map(|column| &column[..]), 24);
        assert_eq!((absorbed.first, absorbed.levels()), (2, 11));
        assert_eq!([0, 2, 23].map(|sample| absorbed.level(sample)), [None, Some(0), Some(10)]);
    }
}
