//! Satterthwaite's df: ν = 2/Var(ln v), for a contrast's estimated variance v.
//!
//! With θ₀ profiled out, 1/ν = 1/d + hᵀI⁻¹h, for the Hessian I of the criterion and the gradient h
//! of ln v along the profile. A feature's *spread* is d, and then symmetric matrices: U, and a Tₖ
//! for each factor. For its `Factor` B and z = UBc, hᵀI⁻¹h = Σ(zᵀTₖz/zᵀz)². U undoes any correction
//! of the covariance, which the df do not see.

use crate::linear::hypothesis::{Fitted, span_of};
use crate::linear::solvers::factor::Whitener;
use crate::linear::solvers::tolerances::UNOBSERVED;
use crate::numerics::dense::{add_scaled, diagonalise, dot, identity, norm};
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::Workers;

/// With fewer df, the variance of a contrast rests on a stratum that has no replicates.
const FEWEST_DF: f64 = 0.01;

/// Each matrix is a lower triangle by rows.
pub(super) fn spread_len(rank: usize, factors: usize) -> usize {
    1 + (1 + factors) * rank * (rank + 1) / 2
}

/// Each feature's denominator df for the hypothesis that the consecutive `contrasts` are zero, or
/// NaN if it has no test; and then the factor that undoes the correction of its variance.
/// Every feature of `fitted` must have a factor of its own.
pub fn denominator_df(
    fitted: &Fitted,
    spreads: &[f64],
    contrasts: &[f64],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let (rank, features, stop) = (fitted.rank(), fitted.features(), &workers.stop);
    let len = spreads.len() / features.max(1);
    ensure!(
        fitted.irregular().count() == features && len > 1 && spreads.len() == len * features,
        "The arrays of this fit do not belong together."
    );
    let span = span_of(contrasts, rank, stop)?;
    let largest = contrasts.iter().fold(0.0, |most, x| x.abs().max(most));
    let contrasts: Vec<f64> = contrasts.iter().map(|x| x / largest).collect();

    type Scratch = (Whitener, Vec<f64>);
    fitted.for_irregular(2, workers, |(whitener, axes): &mut Scratch, feature, factor, results| {
        let whitened = |contrast: &[f64], axes: &mut Vec<f64>| {
            factor.times(contrast, axes);
            axes.truncate(axes.len() - rank + factor.rank());
        };
        let is_lost = span.iter().any(|(row, _)| {
            axes.clear();
            factor.times(row, axes);
            axes[factor.rank()..].iter().any(|x| x.abs() > UNOBSERVED)
        });
        axes.clear();
        if is_lost {
            whitener.reset(factor, rank, rank);
            let parts = whitener.add(factor, span.iter().map(|(row, _)| (row, row)), stop)?;
            parts.for_each(|contrast| whitened(contrast, axes));
        } else if span.rank() == 1 {
            span.iter().for_each(|(row, _)| whitened(row, axes));
        } else {
            contrasts.chunks(rank).for_each(|contrast| whitened(contrast, axes));
            *axes = principal_axes(axes, factor.rank(), span.rank());
        }
        let spread = &spreads[feature * len..][..len];
        let axes = axes.chunks(factor.rank().max(1));
        results[0] = combined(axes.clone().map(|z| df_along(z, spread, rank)));
        let undone = |z: &[f64]| (norm(&symmetric_times(&spread[1..], z)) / norm(z)).powi(2);
        results[1] = axes.clone().map(undone).sum::<f64>() / axes.len() as f64;
        Ok(())
    })
}

fn df_along(z: &[f64], spread: &[f64], rank: usize) -> f64 {
    let mut matrices = spread[1..].chunks(rank * (rank + 1) / 2);
    let z = matrices.next().map_or(Vec::new(), |undoing| symmetric_times(undoing, z));
    let slopes = matrices.map(|slope| dot(&z, &symmetric_times(slope, &z)) / dot(&z, &z));
    let inverse = 1.0 / spread[0] + slopes.map(|slope| slope * slope).sum::<f64>();
    if inverse < 1.0 / FEWEST_DF { 1.0 / inverse } else { f64::NAN }
}

/// The place of an entry of a symmetric matrix in its lower triangle.
pub(super) fn packed(row: usize, column: usize) -> usize {
    row.max(column) * (row.max(column) + 1) / 2 + row.min(column)
}

fn symmetric_times(triangle: &[f64], x: &[f64]) -> Vec<f64> {
    let row = |i: usize| x.iter().enumerate().map(|(j, x)| triangle[packed(i, j)] * x).sum();
    (0..x.len()).map(row).collect()
}

/// The `count` uncorrelated combinations of whitened contrasts that have the largest variances.
fn principal_axes(rows: &[f64], width: usize, count: usize) -> Vec<f64> {
    let size = rows.len() / width;
    let mut covariance: Vec<f64> =
        rows.chunks(width).flat_map(|a| rows.chunks(width).map(|b| dot(a, b))).collect();
    let mut vectors = identity(size);
    let variances = diagonalise(&mut covariance, size, &mut vectors);
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let mut axes = vec![0.0; count * width];
    for (axis, k) in axes.chunks_mut(width).zip(order) {
        rows.chunks(width).zip(&vectors[k * size..]).for_each(|(row, &x)| add_scaled(axis, x, row));
    }
    axes
}

/// The df at which F has the mean of the average t² (Fai and Cornelius 1996). As the least df falls
/// to 2, so does that; below, F has no mean, and the least df stands.
fn combined(each: impl Iterator<Item = f64>) -> f64 {
    let (mut count, mut excess, mut least) = (0.0, 0.0, f64::INFINITY);
    for df in each {
        if df.is_nan() {
            return f64::NAN;
        }
        (count, excess, least) = (count + 1.0, excess + 1.0 / (df - 2.0), least.min(df));
    }
    if count == 1.0 || least <= 2.0 { least } else { 2.0 + count / excess }
}
