//! L-regions and their null probability, for any score.
//!
//! A score is given by the edge of its regions in each row. A test's level is the lowest whose
//! region holds it, so score and region cannot disagree. Levels are logarithms throughout.

use std::ops::Range;

use crate::cfdr::training::grouped::Test;
use crate::data::lanes::{Simd, for_this_cpu, vectorised};
use crate::runtime::error::Result;
use crate::runtime::memory;

/// So many levels, and the sums that go with them, stay in cache together.
const BAND: usize = 1 << 14;

/// From `level` up to the next step, the edge is at p = `slope` × exp(level).
#[derive(Clone, Copy)]
pub struct Step {
    pub level: f64,
    pub slope: f64,
    pub ln_slope: f64,
}

impl Step {
    pub const FIRST: Self = Self { level: f64::NEG_INFINITY, slope: 1.0, ln_slope: 0.0 };
}

/// The edge in one row, for a score that is still to be multiplied by the row's scale. Levels and
/// slopes ascend from `Step::FIRST`, and only the last step passes p = 1.
pub struct Edge {
    pub steps: Vec<Step>,
}

impl Default for Edge {
    fn default() -> Self {
        Self { steps: vec![Step::FIRST] }
    }
}

/// A score, read one row at a time from the top row down.
pub trait Score {
    /// The row's edge and scale.
    fn row(&mut self, row: usize) -> (&Edge, f64);
}

/// A level just above `level`. Scores have plateaus that several rows share, and a test on one
/// must be inside its own region despite rounding.
#[inline]
pub fn inclusive(level: f64) -> f64 {
    level + (1e-11 + 1e-15 * level.abs())
}

/// The lowest level whose region has taken a step at `level`.
#[inline]
fn exclusive(level: f64) -> f64 {
    -inclusive(-level)
}

impl Edge {
    /// The edge with no slope above `most`, or above that of the first step.
    pub fn capped(&self, most: f64) -> Self {
        let kept = self.steps.partition_point(|step| step.slope < most).max(1);
        let last = self.steps.get(kept).filter(|_| most > 1.0);
        let last = last.map(|&step| Step { slope: most, ln_slope: most.ln(), ..step });
        Self { steps: self.steps[..kept].iter().copied().chain(last).collect() }
    }

    /// Sets the level of each of `tests`, which ascend in p.
    pub fn score(&self, tests: &[Test], ln_scale: f64, levels: &mut [f64]) {
        let mut steps = &self.steps[..];
        for (test, level) in tests.iter().zip(levels) {
            while steps.len() > 1 && steps[1].level + steps[0].ln_slope < test.ln_p {
                steps = &steps[1..];
            }
            *level = ln_scale + steps[0].level.max(test.ln_p - steps[0].ln_slope);
        }
    }

    /// Sets ln p of the edge at each of `levels`, which ascend.
    pub fn ln_p_at(&self, levels: &[f64], ln_scale: f64, ln_p: &mut [f64]) {
        let mut cursor = 0;
        for (&level, ln_p) in levels.iter().zip(ln_p) {
            self.slope_at(inclusive(level) - ln_scale, &mut cursor);
            *ln_p = (level - ln_scale + self.steps[cursor].ln_slope).min(0.0);
        }
    }

    /// The slope at an unscaled level. `cursor` remembers the step, for a next level close by.
    #[inline]
    pub fn slope_at(&self, level: f64, cursor: &mut usize) -> f64 {
        while self.steps.get(*cursor + 1).is_some_and(|next| next.level <= level) {
            *cursor += 1;
        }
        while self.steps[*cursor].level > level {
            *cursor -= 1;
        }
        self.steps[*cursor].slope
    }
}

/// The null probability of the region at level ln c, as the function G(c) = A(c) c + B(c). A and B
/// are step functions: A changes where an edge steps, and B where it reaches p = 1.
#[derive(Default)]
pub struct NullMass {
    base_slope: f64,
    /// (level, change in A).
    steps: Vec<(f64, f64)>,
    /// The steps of each row, which ascend.
    runs: Vec<Range<usize>>,
    /// (level, change in B).
    caps: Vec<(f64, f64)>,
}

impl NullMass {
    pub fn clear(&mut self) {
        self.base_slope = 0.0;
        self.steps.clear();
        self.runs.clear();
        self.caps.clear();
    }

    /// Adds a row whose null probability is `weight`.
    pub fn add(&mut self, edge: &Edge, scale: f64, weight: f64) -> Result<()> {
        memory::reserve(&mut self.steps, edge.steps.len())?;
        let (ln_scale, factor) = (scale.ln(), weight / scale);
        let last = edge.steps[edge.steps.len() - 1];
        self.base_slope += factor;
        self.runs.push(self.steps.len()..self.steps.len() + edge.steps.len());
        self.steps.extend(
            edge.steps
                .windows(2)
                .map(|pair| (ln_scale + pair[1].level, factor * (pair[1].slope - pair[0].slope))),
        );
        let cap = ln_scale + last.level.max(-last.ln_slope);
        self.steps.push((cap, -factor * last.slope));
        self.caps.push((cap, weight));
        Ok(())
    }

    /// Replaces each level by ln G there. The changes are summed between the levels asked for, so
    /// the result is exact and they need no sorting.
    pub fn evaluate(&self, levels: &mut [f64]) -> Result<()> {
        let index = Index::new(levels)?;
        let mut slopes = memory::zeros(index.sorted.len() + 1)?;
        for_this_cpu!(add_steps(&index, &self.steps, self.runs.clone(), &mut slopes));
        let mut caps: Vec<_> = self
            .caps
            .iter()
            .map(|&(level, weight)| (index.position(exclusive(level)), weight))
            .collect();
        caps.sort_by_key(|&(position, _)| position);

        let (mut caps, mut slope, mut capped) = (caps.into_iter().peekable(), self.base_slope, 0.0);
        let mut ln_mass = slopes;
        for (position, (&level, value)) in index.sorted.iter().zip(&mut ln_mass).enumerate() {
            slope += *value;
            while let Some((_, weight)) = caps.next_if(|&(start, _)| start == position) {
                capped += weight;
            }
            // No edge reaches p = 1 at a level that could underflow.
            let ln = match capped > 0.0 {
                true => (slope.max(0.0) * level.exp() + capped).ln(),
                false => level + slope.ln(),
            };
            *value = ln.min(0.0);
        }
        for_this_cpu!(look_up(&index, &ln_mass, levels));
        Ok(())
    }
}

/// Adds each step's change to the sum at its position.
fn add_steps<S: Simd>(
    simd: S,
    index: &Index,
    steps: &[(f64, f64)],
    mut runs: Vec<Range<usize>>,
    sums: &mut [f64],
) {
    vectorised(
        simd,
        #[inline(always)]
        || {
            for end in index.band_ends() {
                for run in &mut runs {
                    for &(level, change) in &steps[run.clone()] {
                        if level > end {
                            break;
                        }
                        sums[index.position(exclusive(level))] += change;
                        run.start += 1;
                    }
                }
            }
        },
    )
}

/// Replaces each level by the value at its position.
fn look_up<S: Simd>(simd: S, index: &Index, values: &[f64], levels: &mut [f64]) {
    let mut runs: Vec<&mut [f64]> = levels.chunk_by_mut(|a, b| a <= b).collect();
    vectorised(
        simd,
        #[inline(always)]
        || {
            for end in index.band_ends() {
                for run in &mut runs {
                    let mut done = 0;
                    while done < run.len() && run[done] <= end {
                        run[done] = values[index.position(run[done])];
                        done += 1;
                    }
                    *run = &mut std::mem::take(run)[done..];
                }
            }
        },
    )
}

/// Distinct levels in order, with a table that nearly finds any level among them.
struct Index {
    sorted: Vec<f64>,
    /// Just above the highest level. Cells widen geometrically with the distance below it.
    origin: f64,
    farthest: u64,
    shift: u32,
    starts: Vec<u32>,
}

impl Index {
    fn new(levels: &[f64]) -> Result<Self> {
        let mut sorted =
            memory::collect(levels.len(), levels.chunk_by(|a, b| a == b).map(|run| run[0]))?;
        sorted.sort_unstable_by(f64::total_cmp);
        sorted.dedup();
        let (lowest, highest) = (sorted[0], sorted[sorted.len() - 1]);
        let origin = highest + (0.02 + 1e-9 * highest.abs());
        let farthest = (origin - lowest).to_bits();
        let span = farthest - (origin - highest).to_bits();
        let cells = (8 * sorted.len() as u64).clamp(1 << 12, 1 << 18);
        let shift = (span / cells + 1).next_power_of_two().ilog2();
        let starts = memory::zeros((span >> shift) as usize + 2)?;
        let mut index = Self { sorted, origin, farthest, shift, starts };
        for k in 0..index.sorted.len() {
            let cell = index.cell(index.sorted[k]);
            index.starts[cell + 1] += 1;
        }
        (1..index.starts.len()).for_each(|cell| index.starts[cell] += index.starts[cell - 1]);
        Ok(index)
    }

    #[inline(always)]
    fn cell(&self, level: f64) -> usize {
        let distance = (self.origin - level).max(0.0).to_bits();
        ((self.farthest.saturating_sub(distance) >> self.shift) as usize).min(self.starts.len() - 2)
    }

    /// The levels at which the bands end. Look-ups go one band at a time.
    fn band_ends(&self) -> impl Iterator<Item = f64> {
        self.sorted.iter().copied().step_by(BAND).skip(1).chain([f64::INFINITY])
    }

    /// The number of levels below `level`.
    #[inline(always)]
    fn position(&self, level: f64) -> usize {
        let start = self.starts[self.cell(level)] as usize;
        // Counting in a short window takes no branch, and nearly always settles it.
        if let Some(window) = self.sorted[start..].first_chunk::<8>()
            && window[7] >= level
        {
            return start + window.iter().map(|&other| usize::from(other < level)).sum::<usize>();
        }
        let end = self.starts[self.cell(level) + 1] as usize;
        start + self.sorted[start..end].partition_point(|&other| other < level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_is_a_binary_search() {
        let noise = |i: usize| ((i as f64).sin() * 1e4).fract();
        let shapes: [&dyn Fn(usize) -> f64; 4] =
            [&noise, &|_| -3.0, &|i| -(noise(i) * 690.0).exp(), &|i| -1e300 * (2.0 + noise(i))];
        for shape in shapes {
            let index = Index::new(&(0..5000).map(shape).collect::<Vec<_>>()).unwrap();
            for level in (4000..6000).map(shape).chain([-1e308, 1e3]) {
                assert_eq!(index.position(level), index.sorted.partition_point(|&x| x < level));
            }
        }
    }

    #[test]
    fn a_step_counts_from_its_own_level() {
        let step = Step { level: 0.1f64.ln(), slope: 4.0, ln_slope: 4f64.ln() };
        let mut mass = NullMass::default();
        mass.add(&Edge { steps: vec![Step::FIRST, step] }, 2.0, 0.5).unwrap();
        mass.add(&Edge::default(), 1.0, 0.5).unwrap();
        let mut levels = [0.1, 0.2, 0.6, 2.0].map(f64::ln);
        mass.evaluate(&mut levels).unwrap();
        for (ln_mass, expected) in levels.into_iter().zip([0.075, 0.3, 0.8, 1.0]) {
            assert!((ln_mass.exp() - expected).abs() < 1e-12);
        }
    }
}
