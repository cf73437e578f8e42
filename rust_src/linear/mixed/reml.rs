//! The variance ratios that minimise the REML criterion, with or without priors on the strata.
//!
//! A prior (d₀, s₀²) on a stratum of variance σ² adds d₀(ln σ² + s₀²/σ²), as d₀ more residuals of
//! that stratum would. θ₀ is then profiled out as before. In a balanced design the minimum has each
//! stratum at its moderated variance (Smyth 2004).

use std::array::from_fn;

use super::equations::{Equations, Ratios};
use super::layout::Layout;
use super::strata::Stratum;
use super::sums::Sums;
use crate::numerics::dense::{Cholesky, dot};
use crate::numerics::jet::Jet;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// The search is in xᵢ = ln(1 + γᵢ × the typical weight of a level), where the criterion of a
/// balanced design is convex. At this limit a factor has 10¹⁰ times the residual variance.
const LARGEST_X: f64 = 23.0;
const MOST_STEPS: usize = 100;
/// The least information, as a share of the df, in a direction that is not flat.
pub(super) const FLAT: f64 = 1e-11;

pub(super) struct Problem<'a, const K: usize> {
    pub sums: &'a Sums,
    pub layout: &'a Layout<'a>,
    pub strata: &'a [Stratum<K>],
    /// The df and variance of each stratum's prior, or nothing.
    pub priors: &'a [[f64; 2]],
    pub stop: &'a Stop<'a>,
}

/// The criterion at one point. Derivatives are in variables that are linear in γ, and have slope 1
/// in x there.
pub(super) struct Point<const K: usize> {
    x: [f64; K],
    pub ratios: Ratios<K>,
    pub log_determinant: Jet<K>,
    pub criterion: Jet<K>,
    pub can_estimate: [bool; K],
    /// θ₀.
    pub s2: f64,
    pub df: f64,
}

impl<const K: usize> Point<K> {
    /// The expected Hessian, less what θ₀ accounts for. The second derivatives of the log
    /// determinant are −tr(PKᵢPKⱼ).
    pub fn expected(&self, i: usize, j: usize) -> f64 {
        let Jet { gradient, hessian, .. } = &self.log_determinant;
        -hessian[i][j] - gradient[i] * gradient[j] / self.df
    }
}

impl<const K: usize> Problem<'_, K> {
    /// A stratum's sum of squares and df, with those of its prior.
    pub fn pooled(&self, stratum: usize) -> (f64, f64) {
        let [df, s2] = self.priors.get(stratum).copied().unwrap_or_default();
        (self.strata[stratum].squares + df * s2, self.strata[stratum].df + df)
    }

    /// Whether a factor's stratum, and the residual one below the finest, have any df. If not, only
    /// uneven weights could tell the two apart, and its ratio stays at zero.
    fn can_estimate(&self, factor: usize) -> bool {
        let has_df = |stratum: usize| stratum < self.strata.len() && self.pooled(stratum).1 > 0.0;
        has_df(factor + 1) && (factor > 0 || has_df(0))
    }

    pub fn at(&self, x: [f64; K], equations: &mut Equations<K>) -> Result<Point<K>> {
        let ratios = from_fn(|i| {
            let unit = self.sums.typical_weights.get(i).map_or(0.0, |weight| weight.recip());
            let excess = x[i].exp_m1();
            Jet::line(excess * unit, i, (1.0 + excess) * unit)
        });
        let own = equations.eliminate(self.sums, self.layout, &ratios, self.stop)?;
        let (mut log_determinant, mut squares) = (own.log_determinant, own.squares);
        let mut df = self.sums.df();
        for (stratum, &[prior_df, s2]) in self.strata.iter().zip(self.priors) {
            let inflation = stratum.inflation(&ratios);
            log_determinant += inflation.ln() * prior_df;
            squares += inflation.recip() * (prior_df * s2);
            df += prior_df;
        }
        let criterion = log_determinant + squares.ln() * df;
        let can_estimate = from_fn(|factor| self.can_estimate(factor));
        Ok(Point {
            x,
            ratios,
            log_determinant,
            criterion,
            can_estimate,
            s2: squares.value / df,
            df,
        })
    }

    /// Equates the mean squares to their expectations, which is REML in a balanced design.
    fn start(&self) -> [f64; K] {
        let mean_square = |(squares, df): (f64, f64)| squares / df;
        let mut ratios = [0.0; K];
        for (factor, stratum) in self.strata[1..].iter().enumerate() {
            let inflation = mean_square(self.pooled(factor + 1)) / mean_square(self.pooled(0));
            let excess = inflation - 1.0 - dot(&stratum.replication, &ratios);
            let ratio = excess / stratum.replication[factor];
            ratios[factor] = if ratio.is_finite() { ratio.max(0.0) } else { 0.0 };
        }
        let typical = |i: usize| self.sums.typical_weights.get(i).unwrap_or(&0.0);
        from_fn(|i| (ratios[i] * typical(i)).ln_1p().min(LARGEST_X))
    }

    /// Projected Newton steps, or Fisher's where the criterion is not convex. The second value
    /// says whether the point is a minimum. `equations` are left at that point.
    pub fn minimise(
        &self,
        equations: &mut Equations<K>,
        system: &mut Cholesky,
    ) -> Result<(Point<K>, bool)> {
        let mut point = self.at(self.start(), equations)?;
        for _ in 0..MOST_STEPS {
            let (mut step, is_newton) = self.step(&point, system);
            let gain = -dot(&step, &point.criterion.gradient);
            if gain < 1e-14 || gain.is_nan() {
                return Ok((point, !gain.is_nan()));
            }
            // So close to the minimum, rounding can hide the gain of a step that is right.
            let is_close = is_newton && gain < 1e-6;
            let mut length = step.iter().fold(0.0, |most, x| x.abs().max(most));
            let mut shrink = (2.0 / length).min(1.0);
            loop {
                (step, length) = (step.map(|x| x * shrink), length * shrink);
                let x = from_fn(|i| (point.x[i] + step[i]).clamp(0.0, LARGEST_X));
                let trial = self.at(x, equations)?;
                if trial.criterion.value < point.criterion.value || (is_close && length < 0.01) {
                    point = trial;
                    break;
                }
                if length < 1e-9 {
                    return Ok((self.at(point.x, equations)?, gain < 1e-6));
                }
                shrink = 0.25;
            }
            if gain < 1e-11 {
                return Ok((point, true));
            }
        }
        Ok((point, false))
    }

    /// Variables stay at a bound that the gradient, or else the step, would take them across.
    fn step(&self, point: &Point<K>, system: &mut Cholesky) -> ([f64; K], bool) {
        let Jet { gradient, hessian, .. } = &point.criterion;
        let leaves = |i: usize, direction: f64| {
            (point.x[i] == 0.0 && direction <= 0.0) || (point.x[i] == LARGEST_X && direction >= 0.0)
        };
        let mut is_free: [bool; K] = from_fn(|i| point.can_estimate[i] && !leaves(i, -gradient[i]));
        loop {
            let mut factorise = |entry: &dyn Fn(usize, usize) -> f64| {
                let held = |i, j| if is_free[i] && is_free[j] { entry(i, j) } else { 0.0 };
                let matrix: [[f64; K]; K] = from_fn(|i| from_fn(|j| held(i, j)));
                system.set(matrix.as_flattened(), K, |_, _| FLAT * point.df);
                (0..K).all(|i| !is_free[i] || system.pivot(i) > 0.0)
            };
            let is_newton =
                factorise(&|i, j| hessian[i][j] + if i == j { gradient[i] } else { 0.0 });
            if !is_newton {
                factorise(&|i, j| point.expected(i, j));
            }
            let mut step = gradient.map(|slope| -slope);
            system.solve(&mut step);
            match (0..K).find(|&i| is_free[i] && step[i] != 0.0 && leaves(i, step[i])) {
                Some(blocked) => is_free[blocked] = false,
                None => return (step, is_newton),
            }
        }
    }
}
