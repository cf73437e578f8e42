//! Whether hits come in clumps, as linkage disequilibrium makes them.
//!
//! The score counts a clump as so many independent tests. A few shared loci then pass for proof that
//! every test with such a q is associated, and a locus of the other trait alone becomes a hit
//! whatever its p. So among clumps, a hit at level α must also have p ≤ max(α, 0.001). A null
//! test meets that with no greater chance, however wrong the score is.

use crate::cfdr::training::enrichment::deviance_term;
use crate::multitest::Scale;
use crate::numerics::special::{ChiSquare, Distribution};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{BLOCK, Workers};

/// Hits are counted at an adjusted v of 0.1.
const NEG_LOG10_RATE: f64 = 1.0;
/// A p of 0.001 or less is evidence enough at any level.
const NEG_LOG10_SMALL_P: f64 = 3.0;
/// The folds differ if their deviance has a tail below this.
const LEVEL: f64 = 1e-3;

/// Whether the folds differ in their share of hits by more than independent tests would.
pub fn are_clumped(neg_log10_adj_v: &[f64], folds: &[u8], workers: &Workers) -> Result<bool> {
    let blocks = neg_log10_adj_v.chunks(8 * BLOCK).zip(folds.chunks(8 * BLOCK));
    let empty = || [[0u32; 2]; 256];
    let parts = workers.for_each_with(blocks, empty, |counts, (values, folds)| {
        let mut rest = values;
        for run in folds.chunk_by(|a, b| a == b) {
            let values = rest.split_off(..run.len()).expect("a value for each label");
            let [tests, hits] = &mut counts[run[0] as usize];
            *tests += values.iter().filter(|value| !value.is_nan()).count() as u32;
            *hits += values.iter().filter(|&&value| value >= NEG_LOG10_RATE).count() as u32;
        }
    })?;
    let total = |fold: usize, k: usize| parts.iter().map(|part| f64::from(part[fold][k])).sum();
    let counts: Vec<(f64, f64)> =
        (0..256).map(|fold| (total(fold, 0), total(fold, 1))).filter(|sums| sums.0 > 0.0).collect();
    let (tests, hits) =
        counts.iter().fold((0.0, 0.0), |sums, own| (sums.0 + own.0, sums.1 + own.1));
    let deviance =
        counts.iter().map(|&(size, seen)| deviance_term(seen, size * hits / tests)).sum();
    Ok(ChiSquare::new(counts.len() as f64 - 1.0).ln_sf(deviance) < LEVEL.ln())
}

/// Raises each adjusted value to its test's own p, unless that is small.
pub fn require_own_evidence(
    neg_log10_adj_v: &mut [f64],
    p: &[f64],
    scale: Scale,
    workers: &Workers,
) -> Result<()> {
    ensure!(p.len() == neg_log10_adj_v.len(), "Give one p-value for each test.");
    workers.update(neg_log10_adj_v, |i, adjusted| {
        let own = scale.to_neg_log10(p[i]);
        if own < adjusted && own < NEG_LOG10_SMALL_P { own } else { adjusted }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_clump_is_told_from_scattered_hits() {
        let folds: Vec<u8> = (0..2200).map(|i| (i / 100) as u8).collect();
        let clumped = |is_hit: fn(usize) -> bool| {
            let values: Vec<f64> = (0..2200).map(|i| 2.0 * f64::from(is_hit(i))).collect();
            are_clumped(&values, &folds, &Workers::new(2)).unwrap()
        };
        assert!(clumped(|i| i < 20) && !clumped(|i| i % 110 == 0) && !clumped(|_| false));
    }
}
