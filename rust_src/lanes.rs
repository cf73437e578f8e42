//! Sixteen features side by side, so that scalar formulas become vector instructions.
//!
//! Lanes never mix and no multiply is fused with an add. A feature's answer therefore depends
//! neither on its neighbours nor on the instructions that the processor has.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

pub const LANES: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn map(self, f: impl Fn(f64) -> f64) -> Self {
        self.zip(self, |a, _| f(a))
    }

    #[inline(always)]
    pub fn zip(mut self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..LANES {
            self.0[lane] = f(self.0[lane], other.0[lane]);
        }
        self
    }

    /// `self` where `gate` is positive, and `otherwise` elsewhere.
    #[inline(always)]
    pub fn where_positive(mut self, gate: Self, otherwise: Self) -> Self {
        for lane in 0..LANES {
            self.0[lane] = if gate.0[lane] > 0.0 { self.0[lane] } else { otherwise.0[lane] };
        }
        self
    }

    /// 1 where finite, and 0 elsewhere.
    #[inline(always)]
    pub fn finite(self) -> Self {
        self.map(|x| if x.abs() < f64::INFINITY { 1.0 } else { 0.0 })
    }
}

macro_rules! lanewise {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f64::$method)
            }
        }
        impl $trait<f64> for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.zip(Self::splat(other), f64::$method)
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Lanes {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// Runs `work` compiled for the widest vectors that this processor has. It applies only to code
/// inlined into `work`, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
