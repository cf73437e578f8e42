//! From the p-values given to ln p and z(q), where z(q) = −Φ⁻¹(q/2).

use std::f64::consts::LN_2;

use super::checks::check_lengths;
use super::rows::{CELLS, cell};
use crate::multitest::Scale;
use crate::numerics::special::{Piecewise, normal};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{BLOCK, Workers, ranges};

/// Logarithms stop here, so that z² cannot overflow.
const LOWEST_LN: f64 = -1e300;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub p: &'a [f64],
    pub q: &'a [f64],
    pub scale: Scale,
}

/// Both vectors are NaN where either p-value was.
pub struct Pairs {
    pub ln_p: Vec<f64>,
    pub z_q: Vec<f64>,
}

/// The diagnostics count p-values up to this as small.
const SMALL_P: f64 = 1e-3;

/// Tests in each cell of z(q), up to the last occupied one: all, the high ones and the small ones.
pub struct Histogram {
    pub all: Vec<u32>,
    pub high: Vec<u32>,
    pub small: Vec<u32>,
}

#[inline]
pub fn is_small(ln_p: f64) -> bool {
    ln_p <= SMALL_P.ln()
}

/// Whether p > ½. Such tests stand in for the true nulls.
#[inline]
pub fn is_high(ln_p: f64) -> bool {
    ln_p > -LN_2
}

/// The function from ln p to z(p).
pub fn z_score() -> impl Fn(f64) -> f64 + Sync {
    let table = Piecewise::new(12, |x| normal::ln_isf(-x - LN_2));
    #[inline(always)]
    move |ln_p| table.at(-ln_p).abs()
}

impl Pairs {
    pub fn new(Input { p, q, scale }: Input, workers: &Workers) -> Result<Self> {
        check_lengths(p.len(), "given", q.len())?;
        scale.check_every_test(p, "p", workers)?;
        let z_q = z_scores(q, "given", p, scale, workers)?;
        Ok(Self { ln_p: logarithms(p, q, scale, workers)?, z_q })
    }
}

/// z(q), or NaN where `other` is. `name` is the user's name for `q`.
pub fn z_scores(
    q: &[f64],
    name: &str,
    other: &[f64],
    scale: Scale,
    workers: &Workers,
) -> Result<Vec<f64>> {
    scale.check_every_test(q, name, workers)?;
    let is_binary = q.iter().all(|&q| q == 0.0 || q == 1.0 || q.is_nan());
    ensure!(
        !(is_binary && q.contains(&0.0) && q.contains(&1.0)),
        "{name} holds only 0 and 1, so it is no p-value. Pass it to cfdr in annotations."
    );
    let mut z_q = logarithms(q, other, scale, workers)?;
    to_z_scores(&mut z_q, workers)?;
    Ok(z_q)
}

/// Replaces each ln p that is not NaN by z(p).
pub fn to_z_scores(ln_p: &mut [f64], workers: &Workers) -> Result<()> {
    let z = z_score();
    workers.update(ln_p, |_, ln_p| if ln_p.is_nan() { ln_p } else { z(ln_p) })
}

/// Counts `len` tests by `class`, ignoring classes from `classes` up.
pub fn count(
    len: usize,
    classes: usize,
    class: impl Fn(usize) -> usize + Sync,
    workers: &Workers,
) -> Result<Vec<u32>> {
    let empty = || vec![0; classes + 1];
    let parts = workers.for_each_with(ranges(len, 4 * BLOCK), empty, |counts, tests| {
        tests.for_each(|i| counts[class(i).min(classes)] += 1)
    })?;
    let mut parts = parts.into_iter();
    let mut sums = parts.next().unwrap_or_else(empty);
    parts.for_each(|part| sums.iter_mut().zip(part).for_each(|(sum, count)| *sum += count));
    sums.truncate(classes);
    Ok(sums)
}

impl Histogram {
    pub fn new(ln_p: &[f64], z_q: &[f64], workers: &Workers) -> Result<Self> {
        let class = |i: usize| match ln_p[i] {
            ln_p if ln_p.is_nan() => usize::MAX,
            ln_p => 3 * cell(z_q[i]) + usize::from(is_high(ln_p)) + 2 * usize::from(is_small(ln_p)),
        };
        let counts = count(ln_p.len(), 3 * CELLS, class, workers)?;
        let occupied = counts.iter().rposition(|&count| count > 0).map_or(0, |last| last / 3 + 1);
        let column = |of: fn(&[u32]) -> u32| counts.chunks(3).take(occupied).map(of).collect();
        Ok(Self {
            all: column(|c| c.iter().sum()),
            high: column(|c| c[1]),
            small: column(|c| c[2]),
        })
    }

    pub fn n_tests(&self) -> usize {
        self.all.iter().map(|&count| count as usize).sum()
    }

    pub fn n_high(&self) -> usize {
        self.high.iter().map(|&count| count as usize).sum()
    }
}

/// ln p, or NaN where `other` is. An exact 0 was too small to store, so it goes just below the
/// smallest positive p.
pub fn logarithms(p: &[f64], other: &[f64], scale: Scale, workers: &Workers) -> Result<Vec<f64>> {
    let mut ln_p = workers.tabulate_runs(p.len(), |first, run| {
        for ((into, &p), other) in run.iter_mut().zip(&p[first..]).zip(&other[first..]) {
            *into = if other.is_nan() { f64::NAN } else { p };
        }
        scale.each_to_ln(run);
    })?;
    let is_extreme = |range: std::ops::Range<usize>| {
        ln_p[range].iter().fold(false, |found, &ln_p| found | (ln_p < LOWEST_LN))
    };
    if workers.map(ranges(p.len(), 8 * BLOCK), is_extreme)?.contains(&true) {
        let finite = ln_p.iter().copied().filter(|ln_p| ln_p.is_finite());
        let smallest = finite.fold(0.0, f64::min).max(LOWEST_LN);
        workers.update(&mut ln_p, |_, ln_p| match ln_p {
            f64::NEG_INFINITY => smallest * (1.0 + 1e-12) - 1e-3,
            ..LOWEST_LN => LOWEST_LN,
            _ => ln_p,
        })?;
    }
    Ok(ln_p)
}
