//! A value with its gradient and Hessian, carried through arithmetic by the chain rule.

use std::ops::{Add, AddAssign, Mul, SubAssign};

/// A function of `K` variables, to second order at one point.
#[derive(Clone, Copy)]
pub struct Jet<const K: usize> {
    pub value: f64,
    pub gradient: [f64; K],
    pub hessian: [[f64; K]; K],
}

impl<const K: usize> Jet<K> {
    #[inline(always)]
    pub fn constant(value: f64) -> Self {
        Self { value, gradient: [0.0; K], hessian: [[0.0; K]; K] }
    }

    /// A linear function of one variable.
    pub fn line(value: f64, variable: usize, slope: f64) -> Self {
        let mut line = Self::constant(value);
        line.gradient[variable] = slope;
        line
    }

    /// Adds `times` a function of the first variable alone, given as its value and two derivatives.
    #[inline(always)]
    pub fn add_of_first(&mut self, [value, slope, curvature]: [f64; 3], times: f64) {
        self.value += times * value;
        self.gradient[0] += times * slope;
        self.hessian[0][0] += times * curvature;
    }

    #[inline(always)]
    pub fn ln(self) -> Self {
        self.through(self.value.ln(), 1.0, -1.0)
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        let inverse = self.value.recip();
        self.through(inverse, -inverse, 2.0 * inverse)
    }

    /// f of this x, given f(x), xf′(x) and x²f″(x). In that form no power of x can overflow.
    #[inline(always)]
    fn through(self, value: f64, slope: f64, curvature: f64) -> Self {
        let Self { gradient: g, hessian: h, .. } = self * self.value.recip();
        Self::of(value, |i| slope * g[i], |i, j| slope * h[i][j] + curvature * g[i] * g[j])
    }

    #[inline(always)]
    fn of(value: f64, first: impl Fn(usize) -> f64, second: impl Fn(usize, usize) -> f64) -> Self {
        let mut jet = Self::constant(value);
        for i in 0..K {
            jet.gradient[i] = first(i);
            for j in 0..K {
                jet.hessian[i][j] = second(i, j);
            }
        }
        jet
    }
}

impl<const K: usize> Add for Jet<K> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::of(
            self.value + other.value,
            |i| self.gradient[i] + other.gradient[i],
            |i, j| self.hessian[i][j] + other.hessian[i][j],
        )
    }
}

impl<const K: usize> AddAssign for Jet<K> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const K: usize> SubAssign for Jet<K> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self += other * -1.0;
    }
}

impl<const K: usize> Mul<f64> for Jet<K> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, times: f64) -> Self {
        Self::of(
            times * self.value,
            |i| times * self.gradient[i],
            |i, j| times * self.hessian[i][j],
        )
    }
}

impl<const K: usize> Mul for Jet<K> {
    type Output = Self;

    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "the product rule has sums")]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self, other);
        Self::of(
            a.value * b.value,
            |i| a.value * b.gradient[i] + b.value * a.gradient[i],
            |i, j| {
                (a.value * b.hessian[i][j] + b.value * a.hessian[i][j])
                    + (a.gradient[i] * b.gradient[j] + a.gradient[j] * b.gradient[i])
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_of_ln_x_over_y() {
        let f = Jet::<2>::line(2.0, 0, 1.0).ln() * Jet::line(4.0, 1, 1.0).recip();
        let ln = 2f64.ln();
        assert_eq!((f.value, f.gradient), (ln / 4.0, [1.0 / 8.0, -ln / 16.0]));
        assert_eq!(f.hessian, [[-1.0 / 16.0, -1.0 / 32.0], [-1.0 / 32.0, ln / 32.0]]);
    }
}
