//! From the p-values given to ln p and z(q), where z(q) = −Φ⁻¹(q/2).

use std::f64::consts::LN_2;

use super::rows::{CELLS, cell};
use crate::ensure;
use crate::error::Result;
use crate::multitest::Scale;
use crate::parallel::{BLOCK, Workers, ranges};
use crate::special::{Piecewise, normal};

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

/// Tests in each cell of z(q): all of them, and the high ones.
pub struct Histogram {
    pub all: Vec<u32>,
    pub high: Vec<u32>,
}

/// Whether p > ½. Such tests stand in for the true nulls.
#[inline]
pub fn is_high(ln_p: f64) -> bool {
    ln_p > -LN_2
}

/// The function from ln p to z(p).
pub fn z_score() -> impl Fn(f64) -> f64 + Sync {
    let table = Piecewise::new(12, |x| normal::ln_isf(-x - LN_2));
    move |ln_p| table.at(-ln_p).abs()
}

impl Pairs {
    pub fn new(Input { p, q, scale }: Input, workers: &Workers) -> Result<Self> {
        let len = p.len();
        ensure!(
            len == q.len(),
            "p has {len} values and given has {}. Give one of each for every test, in one order.",
            q.len()
        );
        ensure!(len <= u32::MAX as usize, "{len} tests are too many: the limit is {}.", u32::MAX);
        scale.check(p, "p", workers)?;
        scale.check(q, "given", workers)?;
        let ln_p = logarithms(p, q, scale, workers)?;
        let mut z_q = logarithms(q, p, scale, workers)?;
        let z = z_score();
        workers.update(&mut z_q, |_, ln_q| if ln_q.is_nan() { ln_q } else { z(ln_q) })?;
        Ok(Self { ln_p, z_q })
    }

    /// Counts the complete pairs by `class(ln p, z(q))`, ignoring classes from `classes` up.
    pub fn count(
        &self,
        classes: usize,
        class: impl Fn(f64, f64) -> usize + Sync,
        workers: &Workers,
    ) -> Result<Vec<u32>> {
        let blocks = self.ln_p.chunks(4 * BLOCK).zip(self.z_q.chunks(4 * BLOCK));
        let empty = || vec![0; classes + 1];
        let parts = workers.for_each_with(blocks, empty, |counts, (ln_p, z_q)| {
            for (&ln_p, &z_q) in ln_p.iter().zip(z_q).filter(|(ln_p, _)| !ln_p.is_nan()) {
                counts[class(ln_p, z_q).min(classes)] += 1;
            }
        })?;
        Ok((0..classes).map(|k| parts.iter().map(|counts| counts[k]).sum()).collect())
    }

    pub fn histogram(&self, workers: &Workers) -> Result<Histogram> {
        let class = |ln_p, z_q| 2 * cell(z_q) + usize::from(is_high(ln_p));
        let counts = self.count(2 * CELLS, class, workers)?;
        let (all, high) = counts.chunks(2).map(|pair| (pair[0] + pair[1], pair[1])).unzip();
        Ok(Histogram { all, high })
    }
}

impl Histogram {
    pub fn n_tests(&self) -> usize {
        self.all.iter().map(|&count| count as usize).sum()
    }

    pub fn n_high(&self) -> usize {
        self.high.iter().map(|&count| count as usize).sum()
    }
}

/// ln p, or NaN where `other` is. An exact 0 was too small to store, so it goes just below the
/// smallest positive p.
fn logarithms(p: &[f64], other: &[f64], scale: Scale, workers: &Workers) -> Result<Vec<f64>> {
    let ln = |i: usize| if other[i].is_nan() { f64::NAN } else { scale.to_ln(p[i]) };
    let mut ln_p = workers.tabulate(p.len(), ln)?;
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
