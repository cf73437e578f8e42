//! Scores from a smooth estimate of the joint distribution of p and the row.
//!
//! Each has the form T(p, r) = p / D_r(p), with D_r a step function that rises with p. D_r is the
//! joint mass over the null mass: in the tails for the cFDR, or per unit of ln p for its local form.

use std::f64::consts::LN_2;

use super::region::{Edge, Score, Step};
use crate::cfdr::input::rows::{GRADE, graded_z};
use crate::cfdr::training::counts::{Bins, Training};
use crate::numerics::special::normal;

/// z(p) is graded as the rows are, and twice as finely. The last column starts at p = 10⁻²⁶.
pub const COLUMNS: usize = 192;
pub const COLUMN_GRADE: f64 = 0.5 * GRADE;
/// The width in ln p that stands for the last column, which has no end.
const LAST_WIDTH: f64 = 60.0;
/// The top rows are pooled until they hold this many training tests.
const TOP_TESTS: f64 = 5.0;
/// A pseudo-count for each row, spread as the marginal distribution of p, so that no ratio is 0/0.
const PRIOR_TESTS: f64 = 0.5;

/// One value for each column, from p = 1 down.
pub type Line = [f64; COLUMNS];

#[derive(Clone, Copy, PartialEq)]
pub enum Ratio {
    /// p Pr(Q ≤ q | null) / Pr(P ≤ p, Q ≤ q).
    Tails,
    /// The null density over the joint density.
    Local,
}

/// The lower edge of each column in z(p).
pub fn column_edges() -> Line {
    std::array::from_fn(|k| graded_z(k as f64 * COLUMN_GRADE))
}

pub struct Grid {
    /// The lower edge of each column in z(p).
    pub z: Line,
    /// The same edges as ln p.
    ln_p: Line,
    column_of_bin: Vec<u8>,
}

impl Grid {
    pub fn new(bins: &Bins) -> Self {
        let z: Line = column_edges();
        let ln_p = z.map(|z| normal::ln_sf(z) + LN_2);
        let column = |&edge: &f64| ln_p[1..].partition_point(|&start| start >= edge) as u8;
        Self { z, ln_p, column_of_bin: bins.edges.iter().map(column).collect() }
    }

    /// The training tests in each row and column.
    pub fn counts(&self, training: Training) -> Vec<Line> {
        let mut counts = vec![[0.0; COLUMNS]; training.total.0.len()];
        for (tally, sign) in [(Some(training.total), 1.0), (training.removed, -1.0)] {
            for (row, bin, count) in tally.iter().flat_map(|tally| tally.cells()) {
                counts[row][self.column_of_bin[bin] as usize] += sign * f64::from(count);
            }
        }
        counts
    }

    fn width(&self, column: usize) -> f64 {
        self.ln_p.get(column + 1).map_or(LAST_WIDTH, |end| self.ln_p[column] - end)
    }
}

/// Probabilities: of each row and column among all tests, and of each row among null tests.
pub struct Joint {
    pub all: Vec<Line>,
    pub null: Vec<f64>,
}

pub struct Surface<'a> {
    joint: Joint,
    ratio: Ratio,
    /// The probability of one training test.
    unit: f64,
    /// The rows from here up are v_values as one.
    top: usize,
    marginal: Line,
    grid: &'a Grid,
    edge: Edge,
}

impl<'a> Surface<'a> {
    /// `size` counts the training tests.
    pub fn new(mut joint: Joint, ratio: Ratio, size: f64, grid: &'a Grid) -> Self {
        let (unit, mut top) = (1.0 / (1.0 + size), None);
        let (mut above, mut null_above) = ([0.0; COLUMNS], 0.0);
        for (row, (all, null)) in joint.all.iter_mut().zip(&mut joint.null).enumerate().rev() {
            above.iter_mut().zip(&*all).for_each(|(sum, mass)| *sum += mass);
            null_above += *null;
            if ratio == Ratio::Tails || top.is_none() {
                (*all, *null) = (above, null_above);
            }
            top = top.or((above.iter().sum::<f64>() >= TOP_TESTS * unit).then_some(row));
        }
        let top = top.unwrap_or(0);
        Self { joint, ratio, unit, top, marginal: above, grid, edge: Edge::default() }
    }

    /// D in each column. One test's probability is added for the tested point, so D is positive and
    /// T goes to 0 with p.
    fn denominators(&self, row: usize) -> Line {
        let (all, null) = (&self.joint.all[row.min(self.top)], self.joint.null[row.min(self.top)]);
        let prior = PRIOR_TESTS * self.unit;
        let mut mass: Line =
            std::array::from_fn(|k| (all[k] + prior * self.marginal[k]) / (null + prior));
        match self.ratio {
            Ratio::Tails => (1..COLUMNS).rev().for_each(|k| mass[k - 1] += mass[k]),
            Ratio::Local => decreasing_density(&mut mass, |column| self.grid.width(column)),
        }
        mass.map(|mass| mass + self.unit)
    }
}

impl Score for Surface<'_> {
    fn row(&mut self, row: usize) -> (&Edge, f64) {
        let denominators = self.denominators(row);
        let least = denominators[COLUMNS - 1];
        let steps = &mut self.edge.steps;
        steps.clear();
        for (column, denominator) in denominators.into_iter().enumerate() {
            let inset =
                if self.ratio == Ratio::Local { 0.5 * self.grid.width(column) } else { 0.0 };
            let slope = denominator / least;
            let ln_slope = slope.ln();
            let level = self.grid.ln_p[column] - inset - ln_slope;
            if steps.last().is_none_or(|lowest| level < lowest.level) {
                steps.push(Step { level, slope, ln_slope });
            }
        }
        steps.push(Step::FIRST);
        steps.reverse();
        (&self.edge, least.recip())
    }
}

/// Replaces masses by the nearest density that never rises, by pooling adjacent violators.
pub fn decreasing_density(values: &mut [f64], width: impl Fn(usize) -> f64) {
    // (first column, mass, width)
    let mut pools: Vec<(usize, f64, f64)> = Vec::with_capacity(values.len());
    for (column, &mass) in values.iter().enumerate() {
        let mut pool = (column, mass, width(column));
        while let Some(last) = pools.pop_if(|last| last.1 / last.2 < pool.1 / pool.2) {
            pool = (last.0, last.1 + pool.1, last.2 + pool.2);
        }
        pools.push(pool);
    }
    let mut end = values.len();
    for &(start, mass, width) in pools.iter().rev() {
        values[start..end].fill(mass / width);
        end = start;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rises_are_pooled() {
        let mut values = [8.0, 1.0, 0.0, 8.0, 2.0];
        decreasing_density(&mut values, |k| [1.0, 1.0, 1.0, 2.0, 4.0][k]);
        assert_eq!(values, [8.0, 2.25, 2.25, 2.25, 0.5]);
    }
}
