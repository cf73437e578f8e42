//! The sums of a whole study, from which the normal equations of each feature start.

use super::absorbed::Absorbed;
use crate::numerics::dense::{Gram, add_scaled, scale};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// Sample weights that differ by more than this would cancel when a heavy sample is taken out.
const EVEN: f64 = 1e3;

/// The weight and the number of the samples in each level.
#[derive(Default)]
pub struct Totals {
    pub weights: Vec<f64>,
    pub counts: Vec<f64>,
}

pub struct StudySums {
    /// The dense columns by sample, less their `means`.
    pub rows: Vec<f64>,
    /// Of the dense columns in each level, under the sample weights.
    pub means: Vec<f64>,
    pub totals: Totals,
    pub gram: Gram,
    pub heaviest: f64,
    is_even: bool,
}

impl StudySums {
    /// `rows` has the dense columns by sample, and `weights` the sample weights.
    pub fn new(
        absorbed: &Absorbed,
        mut rows: Vec<f64>,
        weights: &[f64],
        stop: &Stop,
    ) -> Result<Self> {
        let width = rows.len() / weights.len();
        let (mut means, mut totals) = Default::default();
        level_means(absorbed, (&rows, width), weights, &mut means, &mut totals);
        for (sample, level) in absorbed.members() {
            add_scaled(&mut rows[sample * width..][..width], -1.0, &means[level * width..]);
        }
        let mut gram = Gram::default();
        gram.reset(width);
        for (sample, weight) in weights.iter().enumerate() {
            gram.push(&rows[sample * width..][..width], weight.sqrt());
            poll(stop, sample)?;
        }
        gram.finish();
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        let is_even = weights.iter().all(|&weight| weight == 0.0 || weight * EVEN >= heaviest);
        Ok(Self { rows, means, totals, gram, heaviest, is_even })
    }

    /// Whether to take `count` of the `samples` away, rather than to add up the others.
    pub fn can_lose(&self, count: usize, samples: usize) -> bool {
        self.is_even && 2 * count <= samples
    }
}

#[inline(always)]
pub fn poll(stop: &Stop, row: usize) -> Result<()> {
    if row % 1024 == 1023 { stop.poll() } else { Ok(()) }
}

/// The weighted mean of `rows` in each level, which is 0 if it has no weight, and its totals.
#[inline(always)]
pub fn level_means(
    absorbed: &Absorbed,
    (rows, width): (&[f64], usize),
    weights: &[f64],
    means: &mut Vec<f64>,
    totals: &mut Totals,
) {
    let levels = absorbed.levels();
    for (values, each) in [(&mut *means, width), (&mut totals.weights, 1), (&mut totals.counts, 1)]
    {
        values.clear();
        values.resize(levels * each, 0.0);
    }
    for (sample, level) in absorbed.members() {
        let weight = weights[sample];
        totals.weights[level] += weight;
        totals.counts[level] += f64::from(weight > 0.0);
        add_scaled(&mut means[level * width..][..width], weight, &rows[sample * width..][..width]);
    }
    for (mean, &total) in means.chunks_exact_mut(width.max(1)).zip(&totals.weights) {
        scale(mean, if total > 0.0 { total.recip() } else { 0.0 });
    }
}
