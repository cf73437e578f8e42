//! Least squares on a natural cubic spline with a few knots.

use crate::numerics::dense::{Orthonormal, norm};
use crate::numerics::quantiles::quantile;
use crate::runtime::error::Result;
use crate::runtime::memory;

pub struct NaturalSpline {
    lowest: f64,
    range: f64,
    /// Distinct and ascending, on a scale from 0 to 1.
    knots: Vec<f64>,
    coefficients: Vec<f64>,
    /// The number of coefficients that the data determine.
    pub rank: usize,
}

impl NaturalSpline {
    /// Fits `y` in a space of at most `dimension` functions, with knots at evenly spaced quantiles.
    pub fn fit(x: &[f64], y: &[f64], dimension: usize) -> Result<Self> {
        let mut distinct = Vec::new();
        for &x in x {
            if distinct.len() < dimension && !distinct.contains(&x) {
                distinct.push(x);
            }
        }
        let (mut scratch, gaps) =
            (memory::collect(x.len() + dimension, x.iter().copied())?, (distinct.len() - 1).max(1));
        let mut knots: Vec<f64> =
            (0..=gaps).map(|k| quantile(&mut scratch, k as f64 / gaps as f64)).collect();
        let (lowest, range) = (knots[0], knots[gaps] - knots[0]);
        knots.dedup();
        knots.iter_mut().for_each(|knot| *knot = (*knot - lowest) / range);
        let (len, terms) = (x.len(), knots.len());
        let mut spline = Self { lowest, range, knots, coefficients: Vec::new(), rank: 0 };

        let mut span = Orthonormal::new(len, len + terms);
        span.reserve(terms)?;
        for term in 0..terms {
            scratch.clear();
            scratch.extend(x.iter().map(|&x| spline.term(term, x)));
            let tolerance = 1e-9 * norm(&scratch);
            scratch.extend((0..terms).map(|other| f64::from(other == term)));
            span.extend(&mut scratch, tolerance);
        }
        scratch[..len].copy_from_slice(y);
        scratch[len..].fill(0.0);
        span.reduce(&mut scratch);
        spline.coefficients = scratch[len..].iter().map(|subtracted| -subtracted).collect();
        spline.rank = span.rank();
        Ok(spline)
    }

    /// The fitted value, held constant beyond the data: the slope at an end is mostly noise.
    pub fn at(&self, x: f64) -> f64 {
        self.coefficients.iter().enumerate().map(|(term, c)| c * self.term(term, x)).sum()
    }

    /// The truncated power basis (Hastie, Tibshirani and Friedman 2009, section 5.2.1).
    fn term(&self, term: usize, x: f64) -> f64 {
        let u = ((x - self.lowest) / self.range).clamp(0.0, 1.0);
        let cube = |knot: f64| (u - knot).max(0.0).powi(3);
        let divided = |knot: f64| cube(knot) / (1.0 - knot);
        match term {
            0 => 1.0,
            1 => u,
            _ => divided(self.knots[term - 2]) - divided(self.knots[self.knots.len() - 2]),
        }
    }
}
