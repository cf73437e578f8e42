//! The effects at the fitted variance ratios, their covariance, and how well that is known.
//!
//! The covariance is θ₀M⁻¹ for M = XᵀH⁻¹X. Its derivatives are taken in the coordinates in which M
//! is the identity.

use std::array::from_fn;

use super::equations::Equations;
use super::reml::{FLAT, Point};
use super::satterthwaite::packed;
use super::strata::Stratum;
use super::sums::Sums;
use crate::numerics::dense::{Cholesky, add_scaled, diagonalise, dot, identity};
use crate::numerics::jet::Jet;

/// A correction is a first step, and may overshoot. It leaves at least this much of a variance.
const LEAST_SHARE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Covariance<const K: usize> {
    /// Of the feature, and of the design.
    rank: usize,
    width: usize,
    products: Vec<Jet<K>>,
    factorised: Cholesky,
    /// For each factor, the slope of M⁻¹.
    slopes: Vec<Vec<f64>>,
    /// The Hessian of the criterion.
    information: Cholesky,
}

impl<const K: usize> Covariance<K> {
    /// Writes the generalised least-squares effects and their `Factor`.
    pub fn solve(
        &mut self,
        sums: &Sums,
        equations: &Equations<K>,
        effects: &mut [f64],
        factor: &mut [f64],
    ) {
        let (rank, width) = (sums.rank(), sums.effects.len());
        (self.rank, self.width) = (rank, width);
        let entry = |i: usize, j: usize| {
            let (row, column) = (i.max(j), i.min(j));
            equations.dense[column * (2 * width + 1 - column) / 2 + row]
        };
        self.products.clear();
        self.products.extend((0..rank * rank).map(|k| entry(k / rank, k % rank)));
        let values: Vec<f64> = self.products.iter().map(|product| product.value).collect();
        self.factorised.set(&values, rank, |_, _| 0.0);
        let mut coefficients: Vec<f64> = (0..rank).map(|k| entry(width, k).value).collect();
        self.factorised.solve(&mut coefficients);
        sums.write_effects(&coefficients, effects);
        factor.copy_from_slice(&sums.gram_schmidt.factor);
        self.factorised.whiten(&mut factor[..rank * width], 0.0);
    }

    /// One part of each entry of M, as a whitened matrix.
    fn whitened(&self, part: impl Fn(&Jet<K>) -> f64) -> Vec<f64> {
        let (mut square, rank) = (self.products.iter().map(part).collect::<Vec<_>>(), self.rank);
        self.factorised.whiten(&mut square, 0.0);
        (0..rank).for_each(|i| (0..i).for_each(|j| square.swap(i * rank + j, j * rank + i)));
        self.factorised.whiten(&mut square, 0.0);
        square
    }

    /// An ordinary fit has the observed information of the ratios that are not zero, as in
    /// lmerTest. A moderated one has the expected information of all, so that its df do not jump
    /// at the boundary. A ratio that the feature cannot estimate always counts: a contrast that
    /// depends on it then has no df.
    pub fn write_spread(
        &mut self,
        point: &Point<K>,
        strata: &[Stratum<K>],
        is_moderated: bool,
        spread: &mut [f64],
    ) {
        let (rank, count) = (self.rank, strata.len() - 1);
        let counts: [bool; K] = from_fn(|i| {
            i < count && (is_moderated || point.ratios[i].value > 0.0 || strata[i + 1].df == 0.0)
        });
        let (df, matrices) = spread.split_first_mut().expect("d has a place");
        let (undoing, triangles) = matrices.split_at_mut(packed(self.width, 0));
        (0..rank).for_each(|i| undoing[packed(i, i)] = 1.0);
        *df = if point.s2 > 0.0 { point.df } else { f64::NAN };
        self.slopes = (0..count).map(|i| self.whitened(|entry| -entry.gradient[i])).collect();
        let rows = triangles.chunks_mut(triangles.len() / count).enumerate();
        for (factor, own) in rows.filter(|&(factor, _)| counts[factor]) {
            for i in 0..rank {
                let row = &mut own[packed(i, 0)..][..=i];
                row.copy_from_slice(&self.slopes[factor][i * rank..][..=i]);
                // The slope of ln θ₀ along the profile.
                row[i] -= point.log_determinant.gradient[factor] / point.df;
            }
        }
        let entry = |i: usize, j: usize| match (counts[i] && counts[j], is_moderated) {
            (true, true) => point.expected(i, j),
            (true, false) => point.criterion.hessian[i][j],
            (false, _) => 0.0,
        };
        let hessian: Vec<f64> = (0..count * count).map(|k| entry(k / count, k % count)).collect();
        self.information.set(&hessian, count, |_, _| FLAT * point.df);
        self.information.whiten(triangles, FLAT * point.df);
    }

    /// Corrects a moderated covariance for two biases.
    ///
    /// The effects vary more because the ratios are estimated, and a covariance taken at those
    /// estimates is too small by as much again: in all by −ΣWᵢⱼ∂ᵢ∂ⱼM⁻¹, for their covariance W
    /// (Kenward and Roger 1997). And a ratio held at zero pools two strata just when the upper one
    /// is the smaller. The step of Fisher scoring that would cross the boundary undoes that.
    pub fn correct(&mut self, point: &Point<K>, spread: &mut [f64], factor: &mut [f64]) {
        let (rank, width, known) = (self.rank, self.width, point.can_estimate);
        let hessian: [[f64; K]; K] =
            from_fn(|i| from_fn(|j| if known[i] && known[j] { point.expected(i, j) } else { 0.0 }));
        self.information.set(hessian.as_flattened(), K, |_, _| FLAT * point.df);
        let solved = |mut right: [f64; K]| {
            self.information.solve(&mut right);
            right
        };
        let ratio_covariance: [[f64; K]; K] =
            from_fn(|i| solved(from_fn(|j| 2.0 * f64::from(i == j))));
        let step = solved(from_fn(|i| match point.ratios[i].value {
            0.0 => -point.criterion.gradient[i].max(0.0),
            _ => 0.0,
        }));

        let mut inflation = self
            .whitened(|entry| dot(entry.hessian.as_flattened(), ratio_covariance.as_flattened()));
        for (i, own) in self.slopes.iter().enumerate() {
            let mut weighted = vec![0.0; rank * rank];
            for (slope, &covariance) in self.slopes.iter().zip(&ratio_covariance[i]) {
                add_scaled(&mut weighted, covariance, slope);
            }
            for (k, entry) in inflation.iter_mut().enumerate() {
                let (row, column) = (k / rank, k % rank);
                let of_scale = if row == column { point.log_determinant.gradient[i] } else { 0.0 };
                *entry += step[i] * (own[k] - of_scale / point.df)
                    - 2.0 * dot(&own[row * rank..][..rank], &weighted[column * rank..]);
            }
        }
        if !inflation.iter().all(|x| x.is_finite()) {
            return;
        }
        // The symmetric root, which is the same in every coding of the design.
        let (mut axes, undoing) = (identity(rank), &mut spread[1..]);
        let excesses = diagonalise(&mut inflation, rank, &mut axes);
        for (axis, excess) in axes.chunks(rank.max(1)).zip(excesses) {
            let mut along = vec![0.0; width];
            factor.chunks(width).zip(axis).for_each(|(row, &x)| add_scaled(&mut along, x, row));
            let growth = (1.0 + excess).max(LEAST_SHARE).sqrt() - 1.0;
            for (i, x) in axis.iter().enumerate() {
                add_scaled(&mut undoing[packed(i, 0)..][..=i], -growth / (1.0 + growth) * x, axis);
            }
            factor
                .chunks_mut(width)
                .zip(axis)
                .for_each(|(row, x)| add_scaled(row, growth * x, &along));
        }
    }
}
