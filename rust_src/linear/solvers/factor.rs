//! The covariance of one feature's effects, held as a square root B with BᵀB = (XᵀWX)⁻¹.

use super::normal::Normal;
use super::tolerances::UNOBSERVED;
use crate::numerics::dense::{Orthonormal, dot, norm};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// A square matrix B and the feature's rank k. For a contrast a, the first k entries of Ba have the
/// unscaled variance of its estimate as their sum of squares. The other rows are directions that
/// the feature does not observe: a is estimable if it has no part there.
#[derive(Clone, Copy)]
pub enum Factor<'a> {
    Identity(usize),
    /// The rows of B, followed by k.
    Rows(&'a [f64]),
    Normal(&'a Normal<'a>),
}

impl Factor<'_> {
    #[inline]
    pub fn rank(self) -> usize {
        match self {
            Self::Identity(rank) => rank,
            Self::Rows(record) => record[record.len() - 1] as usize,
            Self::Normal(normal) => normal.rank(),
        }
    }

    /// Appends the entries of Ba.
    #[inline]
    pub fn times(self, contrast: &[f64], into: &mut Vec<f64>) {
        match self {
            Self::Identity(_) => into.extend(contrast),
            Self::Rows(record) => {
                let rows = record.chunks_exact(contrast.len()).take(contrast.len());
                into.extend(rows.map(|row| dot(row, contrast)));
            }
            Self::Normal(normal) => normal.whiten(contrast, into),
        }
    }

    /// Writes the record that `Rows` reads.
    pub(crate) fn write(self, record: &mut [f64], scratch: &mut Vec<f64>) {
        let size = (record.len() - 1).isqrt();
        let mut unit = vec![0.0; size];
        for column in 0..size {
            scratch.clear();
            unit[column] = 1.0;
            self.times(&unit, scratch);
            unit[column] = 0.0;
            record[column..].iter_mut().step_by(size).zip(&*scratch).for_each(|(to, x)| *to = *x);
        }
        record[size * size] = self.rank() as f64;
    }

    /// The standard error of a contrast over the residual standard deviation; NaN if the contrast
    /// is not estimable.
    #[inline]
    pub fn unscaled_se(self, contrast: &[f64], scratch: &mut Vec<f64>) -> f64 {
        scratch.clear();
        self.times(contrast, scratch);
        let (observed, unobserved) = scratch.split_at(self.rank());
        let is_estimable = unobserved.is_empty() || norm(unobserved) <= UNOBSERVED * norm(contrast);
        if is_estimable { norm(observed) } else { f64::NAN }
    }
}

/// Splits the estimable part of hypotheses into independent contrasts of unit variance.
#[derive(Default)]
pub struct Whitener {
    unobserved: Orthonormal,
    observed: Orthonormal,
    vectors: Vec<f64>,
}

impl Whitener {
    /// Forgets the hypotheses so far. Those to come are of `size` effects, and each of their
    /// contrasts carries `carried` values.
    pub fn reset(&mut self, factor: Factor, size: usize, carried: usize) {
        self.unobserved.reset(size - factor.rank(), size + carried);
        self.observed.reset(factor.rank(), factor.rank() + carried);
    }

    /// Writes the independent contrasts of one whole `hypothesis`, and gives the length of each.
    pub fn independent(
        &mut self,
        factor: Factor,
        hypothesis: &Orthonormal,
        contrasts: &mut Vec<f64>,
        stop: &Stop,
    ) -> Result<usize> {
        let size = hypothesis.iter().next().map_or(1, |(row, _)| row.len());
        self.reset(factor, size, size);
        let rows = hypothesis.iter().map(|(row, _)| (row, row));
        contrasts.clear();
        contrasts.extend(self.add(factor, rows, stop)?.flatten());
        Ok(size)
    }

    /// The independent contrasts that a hypothesis adds to those so far, each as a combination of
    /// the carried values. It is given as orthonormal contrasts, each with the values that it carries.
    pub fn add<'h>(
        &mut self,
        factor: Factor,
        hypothesis: impl Iterator<Item = (&'h [f64], &'h [f64])>,
        stop: &Stop,
    ) -> Result<impl Iterator<Item = &[f64]>> {
        let (mut unobserved, mut width, before) = (0, 1, self.observed.rank());
        self.vectors.clear();
        for (contrast, carried) in hypothesis {
            (unobserved, width) = (contrast.len() - factor.rank(), contrast.len() + carried.len());
            let start = self.vectors.len();
            factor.times(contrast, &mut self.vectors);
            self.vectors[start..].rotate_right(unobserved);
            self.vectors.extend(carried);
        }
        if unobserved > 0 {
            // Some contrasts are spent on cancelling the unobserved parts of the others.
            self.unobserved.extend_by_longest(&mut self.vectors, UNOBSERVED, stop)?;
        }
        for (step, vector) in self.vectors.chunks_exact_mut(width).enumerate() {
            self.observed.extend(&mut vector[unobserved..], 0.0);
            stop.poll_at(step)?;
        }
        Ok(self.observed.iter().skip(before).map(|(_, carried)| carried))
    }
}
