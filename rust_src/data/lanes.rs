//! Sixteen features side by side, so that scalar formulas become vector instructions.
//!
//! Lanes never mix, so a feature's answer depends neither on its neighbours nor on the width of
//! the processor's vectors.
//!
//! A kernel is generic over `S: Simd`, and is entered through `for_this_cpu!`. That macro is the
//! only source of such a type, which is what proves that the processor has the instructions.

use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

pub use pulp::Simd;

pub const LANES: usize = 16;

/// Calls `function::<S>(arguments)` with the widest instruction set `S` of this processor.
macro_rules! for_this_cpu {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match pulp::Arch::new() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(_) => $function::<pulp::x86::V4>($($argument),*),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(_) => $function::<pulp::x86::V3>($($argument),*),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(_) => $function::<pulp::aarch64::Neon>($($argument),*),
            _ => $function::<pulp::Scalar>($($argument),*),
        }
    };
}
pub(crate) use for_this_cpu;

#[inline(always)]
fn simd<S: Simd>() -> S {
    const { assert!(size_of::<S>() == 0) };
    // SAFETY: `S` has no data, and `for_this_cpu!` names it only after finding its instructions.
    unsafe { std::mem::zeroed() }
}

/// Runs `work` compiled for `S`. That applies only to code inlined into `work`, and lanes are very
/// slow elsewhere: mark the closure and what it calls `#[inline(always)]`, and use plain loops.
#[inline(always)]
pub(crate) fn vectorised<S: Simd, R>(work: impl FnOnce() -> R) -> R {
    simd::<S>().vectorize(work)
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Lanes<S>(pub [f64; LANES], PhantomData<S>);

/// Applies the body to each register's worth of the arguments.
macro_rules! by_register {
    (|$simd:ident, $first:ident $(, $other:ident)*| $body:expr) => {{
        let ($simd, mut result) = (simd::<S>(), Self::ZERO);
        for (k, register) in S::as_mut_simd_f64s(&mut result.0).0.iter_mut().enumerate() {
            let $first = S::as_simd_f64s(&$first.0).0[k];
            $(let $other = S::as_simd_f64s(&$other.0).0[k];)*
            *register = $body;
        }
        result
    }};
}

impl<S: Simd> Lanes<S> {
    pub const ZERO: Self = Self::splat(0.0);
    pub const ONE: Self = Self::splat(1.0);

    #[inline(always)]
    pub const fn new(values: [f64; LANES]) -> Self {
        Self(values, PhantomData)
    }

    #[inline(always)]
    pub const fn splat(value: f64) -> Self {
        Self::new([value; LANES])
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        let x = self;
        by_register!(|simd, x| simd.abs_f64s(x))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let x = self;
        by_register!(|simd, x| simd.sqrt_f64s(x))
    }

    /// `self + x × factor`, rounded once where the processor can.
    #[inline(always)]
    pub fn add_scaled(self, x: Self, factor: f64) -> Self {
        let sum = self;
        by_register!(|simd, sum, x| simd.mul_add_e_f64s(x, simd.splat_f64s(factor), sum))
    }

    /// `self + a × b`, rounded once where the processor can.
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        let sum = self;
        by_register!(|simd, sum, a, b| simd.mul_add_e_f64s(a, b, sum))
    }

    /// `self` where `a > b`, and `otherwise` elsewhere, which includes where either is NaN.
    #[inline(always)]
    pub fn where_above(self, a: Self, b: Self, otherwise: Self) -> Self {
        let x = self;
        by_register!(|simd, x, a, b, otherwise| {
            simd.select_f64s(simd.greater_than_f64s(a, b), x, otherwise)
        })
    }

    /// `self` where `gate` is positive, and `otherwise` elsewhere.
    #[inline(always)]
    pub fn where_positive(self, gate: Self, otherwise: Self) -> Self {
        self.where_above(gate, Self::ZERO, otherwise)
    }

    /// `self` where `gate` is finite, and 0 elsewhere.
    #[inline(always)]
    pub fn where_finite(self, gate: Self) -> Self {
        self.where_above(Self::splat(f64::INFINITY), gate.abs(), Self::ZERO)
    }
}

impl<S: Simd> Default for Lanes<S> {
    #[inline(always)]
    fn default() -> Self {
        Self::ZERO
    }
}

macro_rules! lanewise {
    ($($trait:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $trait for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, b: Self) -> Self {
                let a = self;
                by_register!(|simd, a, b| simd.$instruction(a, b))
            }
        }
        impl<S: Simd> $trait<f64> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, b: f64) -> Self {
                let a = self;
                by_register!(|simd, a| simd.$instruction(a, simd.splat_f64s(b)))
            }
        }
    )*};
}
lanewise!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd> AddAssign for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Simd> SubAssign for Lanes<S> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// The element type of a matrix.
pub(crate) trait Float: Copy + Into<f64> {}
impl Float for f32 {}
impl Float for f64 {}

#[inline(always)]
pub(crate) fn transpose<S: Simd, T: Float>(rows: [&[T; 4]; 4]) -> [[f64; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    if S::F64_LANES >= 4 {
        use std::arch::x86_64::*;
        // SAFETY: registers of four doubles mean AVX, and `T` is the float of its size.
        unsafe {
            let mut wide = [_mm256_setzero_pd(); 4];
            for (wide, row) in wide.iter_mut().zip(rows) {
                *wide = match size_of::<T>() {
                    4 => _mm256_cvtps_pd(_mm_loadu_ps(row.as_ptr().cast())),
                    _ => _mm256_loadu_pd(row.as_ptr().cast()),
                };
            }
            let [a, b, c, d] = wide;
            let (ab_even, ab_odd) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let (cd_even, cd_odd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            return pulp::cast([
                _mm256_permute2f128_pd::<0x20>(ab_even, cd_even),
                _mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd),
                _mm256_permute2f128_pd::<0x31>(ab_even, cd_even),
                _mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd),
            ]);
        }
    }
    std::array::from_fn(|column| rows.map(|row| row[column].into()))
}

/// Asks for memory that will be read soon. Any address is allowed.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
