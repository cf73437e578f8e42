//! The covariance of one feature's effects, held as a square root B with BᵀB = (XᵀWX)⁻¹.

use crate::numerics::dense::{Orthonormal, dot, norm};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// A direction counts as unobserved, and a contrast as free of it, to this relative tolerance.
pub(super) const UNOBSERVED: f64 = 1e-8;

/// A square matrix B followed by the feature's rank k. For a contrast a, the first k entries of Ba
/// have the unscaled variance of its estimate as their sum of squares. The other rows are
/// unit directions that the feature does not observe: a is estimable if it has no part there.
#[derive(Clone, Copy)]
pub struct Factor<'a>(pub &'a [f64]);

impl<'a> Factor<'a> {
    pub fn rank(self) -> usize {
        self.0[self.0.len() - 1] as usize
    }

    /// The entries of Ba.
    #[inline]
    pub fn times(self, contrast: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        self.0.chunks_exact(contrast.len()).take(contrast.len()).map(|row| dot(row, contrast))
    }

    /// The standard error of a contrast over the residual standard deviation; NaN if the contrast
    /// is not estimable.
    #[inline]
    pub fn unscaled_se(self, contrast: &'a [f64]) -> f64 {
        let mut squares = self.times(contrast).map(|x| x * x);
        let variance: f64 = squares.by_ref().take(self.rank()).sum();
        let unobserved: f64 = squares.sum();
        let is_estimable = unobserved == 0.0 || unobserved.sqrt() <= UNOBSERVED * norm(contrast);
        if is_estimable { variance.sqrt() } else { f64::NAN }
    }

    /// Splits the estimable part of a hypothesis into independent contrasts of unit variance, and
    /// hands each to `visit` as a combination of `carried` values.
    ///
    /// The hypothesis is given as orthonormal contrasts, each with the values that it carries.
    pub fn whiten<'h: 'a>(
        self,
        hypothesis: impl Iterator<Item = (&'h [f64], &'h [f64])>,
        scratch: &mut (Orthonormal, Vec<f64>),
        stop: &Stop,
        mut visit: impl FnMut(&[f64]),
    ) -> Result<()> {
        let (span, vectors) = scratch;
        let (mut unobserved, mut width) = (0, 1);
        vectors.clear();
        for (contrast, carried) in hypothesis {
            (unobserved, width) = (contrast.len() - self.rank(), contrast.len() + carried.len());
            let start = vectors.len();
            vectors.extend(self.times(contrast));
            vectors[start..].rotate_right(unobserved);
            vectors.extend(carried);
        }
        // Some contrasts are spent on cancelling the unobserved parts of the others.
        span.reset(unobserved, width);
        span.extend_by_longest(vectors, UNOBSERVED, stop)?;
        span.reset(self.rank(), width - unobserved);
        for vector in vectors.chunks_exact_mut(width) {
            span.extend(&mut vector[unobserved..], 0.0);
            stop.poll_at(span.rank())?;
        }
        span.iter().for_each(|(_, carried)| visit(carried));
        Ok(())
    }
}
