//! The empirical score: the estimated cFDR, made monotone in p.
//!
//! T(p, r) = s_r × min over p′ ≥ p of p′ / (1 + N_r(p′)), where N_r counts the training tests in
//! row r or above with a p-value of at most p′. Its edge in a row is a Benjamini–Hochberg step-up.

use super::region::{Edge, Score, Step};
use crate::cfdr::training::counts::{Bins, Margins, Sweep, Training};

pub struct Empirical<'a> {
    bins: &'a Bins,
    sweep: Sweep<'a>,
    scales: Vec<f64>,
    edge: Edge,
}

impl<'a> Empirical<'a> {
    /// Unless `adjusted`, every row's share of nulls is taken to be 1.
    pub fn new(training: Training<'a>, bins: &'a Bins, adjusted: bool) -> Self {
        let scales = scales(&training.margins(), adjusted);
        Self { bins, sweep: Sweep::new(training, bins), scales, edge: Edge::default() }
    }
}

impl Score for Empirical<'_> {
    fn row(&mut self, row: usize) -> (&Edge, f64) {
        if self.sweep.descend_to(row) {
            step_up(&self.sweep, self.bins, 1, &mut self.edge);
        }
        (&self.edge, self.scales[row])
    }
}

/// The edge of min over p′ ≥ p of p′ / (`extra` + N(p′)).
pub fn step_up(sweep: &Sweep, bins: &Bins, extra: u32, edge: &mut Edge) {
    let ranks = sweep.ranks_descending();
    let steps = &mut edge.steps;
    steps.resize(ranks.len() + 1, Step::FIRST);
    // Every candidate is written, and kept only if it is a new minimum: no branch to mispredict.
    let (mut free, mut lowest) = (ranks.len(), f64::INFINITY);
    for (bin, rank) in ranks {
        let ln_slope = bins.ln(rank + extra);
        let level = bins.edges[bin] - ln_slope;
        steps[free] = Step { level, slope: f64::from(rank + extra), ln_slope };
        free -= usize::from(level < lowest);
        lowest = if level < lowest { level } else { lowest };
    }
    steps[free] = Step::FIRST;
    steps.drain(..free);
}

/// Estimates Pr(null | row r or above), up to a constant, from the training tests there: `size` of
/// `all_size`, and `high` of the `all_high` with p > ½. The ones count the tested point.
pub fn null_share(size: f64, high: f64, all_size: f64, all_high: f64) -> f64 {
    if all_high == 0.0 { 1.0 } else { (1.0 + all_size * (high / all_high)) / (1.0 + size) }
}

/// s_r = 1 + K_r, times the least null share up to row r if it is `adjusted`.
pub fn scales(Margins { size, high }: &Margins, adjusted: bool) -> Vec<f64> {
    let mut least = f64::INFINITY;
    let scale = |row: usize| {
        least = least.min(null_share(size[row], high[row], size[0], high[0]));
        (if adjusted { least } else { 1.0 }) * (1.0 + size[row])
    };
    (0..size.len()).map(scale).collect()
}
