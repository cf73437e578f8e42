//! The mean square of each error stratum, as in a sequential analysis of variance.
//!
//! The factors are fitted as fixed terms after the design, from the fewest levels to the most. What
//! each adds is its stratum, with expected mean square θ₀ + Σmⱼθⱼ over itself and the later factors
//! (Henderson 1953, method 3). What is left at the end estimates θ₀.

use std::array::from_fn;

use super::equations::{Equations, Ratios};
use super::layout::Layout;
use super::sums::Sums;
use crate::numerics::jet::Jet;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// A sum of squares below this share of the residuals' is rounding.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Stratum<const K: usize> {
    pub squares: f64,
    pub df: f64,
    /// The mⱼ.
    pub replication: [f64; K],
}

impl<const K: usize> Stratum<K> {
    /// The expected mean square over θ₀.
    pub fn inflation(&self, ratios: &Ratios<K>) -> Jet<K> {
        ratios.iter().zip(self.replication).fold(Jet::constant(1.0), |sum, (&x, m)| sum + x * m)
    }
}

/// Fills `strata` with the residual stratum, and then that of each factor.
pub(super) fn split<const K: usize>(
    equations: &mut Equations<K>,
    sums: &Sums,
    layout: &Layout,
    strata: &mut Vec<Stratum<K>>,
    stop: &Stop,
) -> Result<()> {
    let (count, typical) = (layout.factors(), &sums.typical_weights);
    let unit = |factor: usize| typical.get(factor).map_or(0.0, |weight| weight.recip());
    let cleaned = |squares: f64| if squares > ROUNDING * sums.squares { squares } else { 0.0 };
    // At γⱼ = 0, the slope of the log determinant is tr(ZⱼᵀPZⱼ), the multiple of θⱼ in the squares.
    let mut fixing_from = |first: usize| {
        let ratio = |j: usize| match (first..count).contains(&j) {
            true => Jet::constant(f64::INFINITY),
            false => Jet::line(0.0, j, unit(j)),
        };
        equations.eliminate(sums, layout, &from_fn(ratio), stop)
    };
    strata.clear();
    let mut before = fixing_from(count)?;
    for factor in (0..count).rev() {
        let after = fixing_from(factor)?;
        let df = after.rank.saturating_sub(before.rank) as f64;
        let replication = |j: usize| {
            let taken = before.log_determinant.gradient[j] - after.log_determinant.gradient[j];
            match j <= factor {
                true => typical[j] * if df > 0.0 { taken.max(0.0) / df } else { 1.0 },
                false => 0.0,
            }
        };
        let squares = cleaned(before.squares.value - after.squares.value);
        strata.push(Stratum { squares, df, replication: from_fn(replication) });
        before = after;
    }
    let df = sums.observed.saturating_sub(before.rank) as f64;
    strata.push(Stratum { squares: cleaned(before.squares.value), df, replication: [0.0; K] });
    strata.reverse();
    Ok(())
}
