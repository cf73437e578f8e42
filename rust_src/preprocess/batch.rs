//! Removes what the columns Z explain beyond a protected design X.
//!
//! Z has a column for every level of each batch factor, and γ is the shortest of the least-squares
//! solutions. No level is special, so their order cannot matter: effects sum to zero over the
//! batches that a feature was seen in, and whatever X can explain is left in the data.

use crate::data::matrix::Matrix;
use crate::linear::{Factor, Fitted, UNOBSERVED};
use crate::numerics::dense::{Orthonormal, norm, scale};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

/// Z, and how its coefficients γ follow from the fit of [X, Z]. X spans the constant.
pub struct Removed<'a> {
    /// By sample.
    pub design: &'a [f64],
    /// For each coefficient, its contrast of the effects.
    pub contrasts: &'a [f64],
    /// The changes of γ that X can make up for, each a part of a unit vector.
    pub aliases: &'a [f64],
}

/// y − Zγ, by rows.
pub fn remove(y: Matrix, fit: &Fitted, removed: &Removed, workers: &Workers) -> Result<Vec<f64>> {
    let (samples, width) = (y.samples(), removed.contrasts.len() / fit.rank());
    ensure!(
        width > 0 && removed.design.len() == samples * width && fit.features() == y.features(),
        "The designs need a row for each sample."
    );
    let contrasts = NonZeros::new(removed.contrasts, fit.rank())?;
    let shortest = |feature: usize, aliases: &Orthonormal, is_free: &[bool], gamma: &mut [f64]| {
        gamma.fill(0.0);
        contrasts.add_times(fit.effects(feature), gamma);
        gamma.iter_mut().zip(is_free).filter(|(_, is_free)| **is_free).for_each(|(x, _)| *x = 0.0);
        aliases.reduce(gamma);
    };
    let common = span(removed.aliases.to_vec(), &vec![false; width]);
    let own = fit.for_irregular(width, workers, |parts, feature, factor, gamma| {
        if factor.rank() == fit.rank() {
            shortest(feature, &common, &[], gamma);
            return Ok(());
        }
        let mut changes = unobserved(factor, removed.contrasts, fit.rank(), parts);
        // A batch without any value is a change by itself, and there may be many.
        let mut is_free = vec![false; width];
        for change in changes.chunks(width) {
            let mut moved = (0..width).filter(|&k| change[k] != 0.0);
            if let (Some(only), None) = (moved.next(), moved.next()) {
                is_free[only] = true;
            }
        }
        changes.extend(removed.aliases);
        shortest(feature, &span(changes, &is_free), &is_free, gamma);
        Ok(())
    })?;

    let design = NonZeros::new(removed.design, width)?;
    let mut result = memory::zeros(y.features() * samples)?;
    let rows = (4 * BLOCK).div_ceil(samples);
    workers.for_each(result.chunks_mut(rows * samples).enumerate(), |(block, result)| {
        let mut gamma = vec![0.0; width];
        y.copy_rows(block * rows, result);
        for (feature, row) in (block * rows..).zip(result.chunks_mut(samples)) {
            match fit.place_among_irregular(feature) {
                Some(place) => gamma.copy_from_slice(&own[place * width..][..width]),
                None => shortest(feature, &common, &[], &mut gamma),
            }
            scale(&mut gamma, -1.0);
            design.add_times(&gamma, row);
        }
    })?;
    Ok(result)
}

/// The unit changes of γ that a feature's samples do not see, one after another.
fn unobserved(factor: Factor, contrasts: &[f64], rank: usize, parts: &mut Vec<f64>) -> Vec<f64> {
    let width = contrasts.len() / rank;
    let mut changes = vec![0.0; (rank - factor.rank()) * width];
    for (k, contrast) in contrasts.chunks(rank).enumerate() {
        parts.clear();
        factor.times(contrast, parts);
        let least = UNOBSERVED * norm(contrast);
        for (change, &part) in changes.chunks_mut(width).zip(&parts[factor.rank()..]) {
            change[k] = if part.abs() > least { part } else { 0.0 };
        }
    }
    for change in changes.chunks_mut(width) {
        scale(change, norm(change).max(f64::MIN_POSITIVE).recip());
    }
    changes
}

/// The span of consecutive `changes`, without the coefficients that are free by themselves.
fn span(mut changes: Vec<f64>, is_free: &[bool]) -> Orthonormal {
    let mut span = Orthonormal::new(is_free.len(), is_free.len());
    for change in changes.chunks_mut(is_free.len()) {
        change.iter_mut().zip(is_free).for_each(|(x, &is_free)| *x *= f64::from(!is_free));
        span.extend(change, 10.0 * UNOBSERVED);
    }
    span
}

/// The row, the column and the value of each entry of a matrix that is not zero. A factor of any
/// number of levels has one for each sample.
struct NonZeros(Vec<(u32, u32, f64)>);

impl NonZeros {
    fn new(rows: &[f64], width: usize) -> Result<Self> {
        let mut entries = Vec::new();
        for (row, values) in (0..).zip(rows.chunks(width)) {
            let each = (0..).zip(values).filter(|entry| *entry.1 != 0.0);
            for (place, (column, &value)) in each.enumerate() {
                memory::push(&mut entries, (place, (row, column, value)))?;
            }
        }
        // Neighbours then add to different rows, and need not wait for each other.
        entries.sort_unstable_by_key(|&(place, (row, ..))| (place, row));
        Ok(Self(entries.into_iter().map(|(_, entry)| entry).collect()))
    }

    fn add_times(&self, vector: &[f64], into: &mut [f64]) {
        self.0
            .iter()
            .for_each(|&(row, column, x)| into[row as usize] += x * vector[column as usize]);
    }
}
