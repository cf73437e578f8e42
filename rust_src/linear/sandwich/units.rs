//! The weight of each unit in the sandwich, and the df that follow.

use crate::numerics::dense::{dot, scale};

/// With less of its variance left in its residual, a unit is fitted exactly.
pub const EXACTLY_FITTED: f64 = 1e-8;

/// One unit's part of the design. A = aₖᵀaₖ has a row and a column for each estimate.
#[derive(Clone, Copy, Default)]
pub struct Unit {
    /// The trace of A: how much of the estimates' variance the unit gives.
    pub size: f64,
    /// The trace of A² over the squared size; 1 for a single estimate or a single sample.
    pub concentration: f64,
    /// 1 − h.
    pub unexplained: f64,
}

/// One feature's evidence.
#[derive(Clone, Copy)]
pub struct Sandwich {
    pub variance: f64,
    pub df: f64,
    /// The part of the residual sum of squares that the variance uses, and its expectation over σ².
    pub used_squares: f64,
    pub used_df: f64,
}

impl Sandwich {
    pub const NONE: Self = Self { variance: f64::NAN, df: 0.0, used_squares: 0.0, used_df: 0.0 };
}

/// What multiplies each unit's squared residual along its own direction, |uₖ|²/size.
#[derive(Default)]
pub struct Weights {
    pub in_variance: Vec<f64>,
    pub in_used: Vec<f64>,
    /// 0 if no unit has both a part in the estimate and a residual.
    df: f64,
    used_df: f64,
}

impl Weights {
    #[inline(always)]
    pub fn set(&mut self, units: impl Iterator<Item = Unit> + Clone) {
        let (mut total, mut squares) = (0.0, 0.0);
        self.in_variance.clear();
        self.in_variance.extend(units.clone().map(|unit| {
            let is_informative = unit.unexplained > EXACTLY_FITTED && unit.size > 0.0;
            if !is_informative {
                return 0.0;
            }
            let weight = unit.size / unit.unexplained;
            total += unit.size;
            squares += weight * unit.size * unit.concentration;
            weight
        }));
        // Satterthwaite's df, if each unit carries 1 − h of them. That is Welch's for groups, and
        // otherwise a lower bound, as is 1.
        let has_evidence = total > EXACTLY_FITTED;
        self.df = if has_evidence { (total * total / squares).max(1.0) } else { 0.0 };
        scale(&mut self.in_variance, total.recip());

        // No more than a unit's whole residual can be used.
        self.used_df = 0.0;
        self.in_used.clear();
        self.in_used.extend(units.zip(&self.in_variance).map(|(unit, weight)| {
            let used = (self.df * weight).min(unit.concentration.recip());
            self.used_df += used * unit.unexplained;
            used
        }));
    }

    pub fn sandwich(&self, squared_residuals: &[f64]) -> Sandwich {
        let variance = dot(&self.in_variance, squared_residuals);
        self.of_sums(variance, dot(&self.in_used, squared_residuals))
    }

    #[inline(always)]
    pub fn of_sums(&self, variance: f64, used_squares: f64) -> Sandwich {
        match self.df > 0.0 {
            true => Sandwich { variance, df: self.df, used_squares, used_df: self.used_df },
            false => Sandwich::NONE,
        }
    }
}
