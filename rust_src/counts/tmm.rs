//! The trimmed mean of M-values (Robinson and Oshlack 2010).

use std::f64::consts::LOG2_E;

use super::rows::is_seen;
use crate::data::lanes::widest;
use crate::data::matrix::Matrix;
use crate::numerics::dense::{dot, sum};
use crate::numerics::quantiles::{mean_ranks, median};
use crate::numerics::selection::Selector;
use crate::numerics::special::ln_each;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// Logs further apart than this are in the same order, however they are rounded.
const APART: f64 = 1e-9;

/// A factor for each library size; their geometric mean is 1.
pub fn tmm_factors(counts: Matrix, sizes: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let samples = counts.samples();
    ensure!(sizes.len() == samples && samples > 0, "Give one library size for each sample.");
    let chosen = reference_sample(counts, sizes, workers)?;
    let reference = Library::new(counts.column(chosen)?, sizes[chosen])?;
    let mut logs = vec![0.0; samples];
    let each = logs.iter_mut().zip(sizes);
    counts.for_columns(each, workers, |trimmer: &mut Trimmer, column, (log, &size)| {
        *log = trimmer.log2_factor(column, size, &reference)?;
        Ok(())
    })?;
    let mean = logs.iter().sum::<f64>() / samples as f64;
    Ok(logs.iter().map(|log| (log - mean).exp2()).collect())
}

/// The sample whose upper quartile is nearest to the mean of them, among features with a count.
fn reference_sample(counts: Matrix, sizes: &[f64], workers: &Workers) -> Result<usize> {
    let is_seen = is_seen(counts, workers)?;
    let marks = workers.tabulate(is_seen.len(), |g| if is_seen[g] { 0.0 } else { f64::NAN })?;
    let mut keys = vec![0.0; sizes.len()];
    let each = keys.iter_mut().zip(sizes);
    counts.for_columns(each, workers, |selector: &mut Selector, column, (key, size)| {
        column.iter_mut().zip(&marks).for_each(|(count, mark)| *count += mark);
        *key = selector.quantiles(column, [0.75])?[0] / size;
        Ok(())
    })?;
    if median(&mut keys.clone()) < 1e-20 {
        counts.for_columns(keys.iter_mut(), workers, |(), column, key| {
            *key = -column.iter().map(|x| x.sqrt()).sum::<f64>();
            Ok(())
        })?;
    } else {
        let mean = keys.iter().sum::<f64>() / keys.len() as f64;
        keys.iter_mut().for_each(|quartile| *quartile = (*quartile - mean).abs());
    }
    Ok((0..keys.len()).min_by(|&a, &b| keys[a].total_cmp(&keys[b])).expect("a sample"))
}

struct Library {
    counts: Vec<f64>,
    size: f64,
    logs: Vec<f64>,
    variances: Vec<f64>,
}

impl Library {
    fn new(counts: Vec<f64>, size: f64) -> Result<Self> {
        let mut logs = memory::copy(&counts)?;
        ln_each(&mut logs);
        let variances = memory::collect(counts.len(), counts.iter().map(|&y| variance(y, size)))?;
        Ok(Self { counts, size, logs, variances })
    }
}

/// Of the log of a binomial count.
#[inline(always)]
fn variance(count: f64, size: f64) -> f64 {
    (size - count) / (size * count)
}

#[derive(Default)]
struct Trimmer {
    /// M, and A but for its offset and scale. They are not finite where either count is zero.
    m: Vec<f64>,
    a: Vec<f64>,
    weights: Vec<f64>,
    selector: Selector,
}

impl Trimmer {
    fn log2_factor(&mut self, counts: &[f64], size: f64, reference: &Library) -> Result<f64> {
        if self.m.is_empty() {
            let zeros = || memory::zeros(counts.len());
            (self.m, self.a, self.weights) = (zeros()?, zeros()?, zeros()?);
        }
        let Self { m, a, weights, selector } = self;
        a.copy_from_slice(counts);
        ln_each(a);
        let shift = (reference.size / size).ln();
        let differing = widest(
            #[inline(always)]
            || {
                let mut count = 0;
                for ((m, a), log) in m.iter_mut().zip(&mut *a).zip(&reference.logs) {
                    (*m, *a) = ((*a - log + shift) * LOG2_E, *a + log);
                    count += usize::from((m.abs() < f64::INFINITY) & (m.abs() >= 1e-6));
                }
                for ((weight, &y), other) in
                    weights.iter_mut().zip(counts).zip(&reference.variances)
                {
                    *weight = 1.0 / (variance(y, size) + other);
                }
                count
            },
        );
        if differing == 0 {
            return Ok(0.0);
        }
        // Rounding decides which counts tie, so these forms must stay as they are.
        let shares = |g: usize| (counts[g] / size, reference.counts[g] / reference.size);
        let exact_m = |(y, r): (f64, f64)| (y / r).log2();
        let exact_a = |(y, r): (f64, f64)| (y.log2() + r.log2()) / 2.0;
        trim(weights, m, 0.3, |g| exact_m(shares(g)), selector)?;
        trim(weights, a, 0.05, |g| exact_a(shares(g)), selector)?;
        let mean = widest(
            #[inline(always)]
            || {
                m.iter_mut().for_each(|m| *m = if m.is_finite() { *m } else { 0.0 });
                dot(weights, m) / sum(weights)
            },
        );
        Ok(if mean.is_finite() { mean } else { 0.0 })
    }
}

/// Sets the weight to 0 where a value is not finite, or where its mean rank is in the `share` at
/// either end. Only the values at the two edges need their `exact` form and their ranks.
fn trim(
    weights: &mut [f64],
    values: &[f64],
    share: f64,
    exact: impl Fn(usize) -> f64,
    selector: &mut Selector,
) -> Result<()> {
    let count = selector.narrow(values, &[share, 1.0 - share])?;
    let cut = (share * count as f64) as usize;
    let (low, high) = (selector.at(cut), selector.at(count - cut - 1));
    let (mut below, mut inside, mut at_edges) = (0, 0, Vec::new());
    let (outer, inner) = ([low - APART, high + APART], [low + APART, high - APART]);
    let is_at_edge =
        |x: f64| (x >= outer[0]) & (x <= outer[1]) & !((x > inner[0]) & (x < inner[1]));
    for (first, (weights, values)) in
        (0..).step_by(128).zip(weights.chunks_mut(128).zip(values.chunks(128)))
    {
        let counts = widest(
            #[inline(always)]
            || keep_within(weights, values, outer, inner),
        );
        (below, inside) = (below + counts[0], inside + counts[1]);
        if counts[2] > counts[1] {
            memory::reserve(&mut at_edges, values.len())?;
            let edges = (first..).zip(values).filter(|&(_, &x)| is_at_edge(x));
            at_edges.extend(edges.map(|(g, _)| g));
        }
    }
    let mut ranked = memory::collect(at_edges.len(), at_edges.iter().map(|&g| (exact(g), g)))?;
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let sorted = memory::collect(ranked.len(), ranked.iter().map(|pair| pair.0))?;
    for (&(_, g), rank) in ranked.iter().zip(mean_ranks(&sorted)) {
        let rank = rank + (below + if values[g] > low + APART { inside } else { 0 }) as f64;
        if !((cut + 1) as f64..=(count - cut) as f64).contains(&rank) {
            weights[g] = 0.0;
        }
    }
    Ok(())
}

/// Sets the weights beyond the `outer` limits to 0. Counts the finite values below them, those
/// between the `inner` limits, and those kept.
#[inline(always)]
fn keep_within(
    weights: &mut [f64],
    values: &[f64],
    outer: [f64; 2],
    inner: [f64; 2],
) -> [usize; 3] {
    let (mut below, mut inside, mut kept) = (0, 0, 0);
    for (weight, &x) in weights.iter_mut().zip(values) {
        let is_within = (x >= outer[0]) & (x <= outer[1]);
        *weight = if is_within { *weight } else { 0.0 };
        below += usize::from((x > f64::NEG_INFINITY) & (x < outer[0]));
        inside += usize::from((x > inner[0]) & (x < inner[1]));
        kept += usize::from(is_within);
    }
    [below, inside, kept]
}
