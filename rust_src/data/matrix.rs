//! A borrowed matrix of any layout and float width, with features in rows.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use crate::data::lanes::{Float, LANES, Lanes, Simd, prefetch};
use crate::runtime::error::Result;
use crate::runtime::memory;

#[derive(Clone, Copy)]
pub enum Matrix<'a> {
    F64(ArrayView2<'a, f64>),
    F32(ArrayView2<'a, f32>),
}

macro_rules! with_view {
    ($matrix:expr, $view:ident => $body:expr) => {
        match $matrix {
            Matrix::F64($view) => $body,
            Matrix::F32($view) => $body,
        }
    };
}

impl<'a> Matrix<'a> {
    /// Views `values` as consecutive rows of length `samples`.
    pub fn from_rows(values: &'a [f64], samples: usize) -> Self {
        let shape = (values.len() / samples.max(1), samples);
        Matrix::F64(ArrayView2::from_shape(shape, values).expect("whole rows"))
    }

    pub fn features(self) -> usize {
        with_view!(self, view => view.nrows())
    }

    pub fn samples(self) -> usize {
        with_view!(self, view => view.ncols())
    }

    pub fn part(self, features: Range<usize>, samples: Range<usize>) -> Self {
        match self {
            Matrix::F64(view) => Matrix::F64(view.slice_move(s![features, samples])),
            Matrix::F32(view) => Matrix::F32(view.slice_move(s![features, samples])),
        }
    }

    pub fn column(self, sample: usize) -> Result<Vec<f64>> {
        let mut values = memory::zeros(self.features())?;
        self.copy_column(sample, &mut values);
        Ok(values)
    }

    pub fn copy_row(self, feature: usize, into: &mut [f64]) {
        with_view!(self, view => widen(view.row(feature).iter(), into))
    }

    pub fn copy_column(self, sample: usize, into: &mut [f64]) {
        with_view!(self, view => widen(view.column(sample).iter(), into))
    }
}

fn widen<'a, T: Copy + Into<f64> + 'a>(values: impl Iterator<Item = &'a T>, into: &mut [f64]) {
    values.enumerate().for_each(|(index, &value)| into[index] = value.into());
}

/// Reads a matrix as tiles: one `Lanes` for each sample, holding consecutive features.
pub(crate) struct Tiles<'a, S> {
    simd: S,
    matrix: Matrix<'a>,
    tile: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Tiles<'a, S> {
    pub fn new(simd: S, matrix: Matrix<'a>) -> Self {
        Self { simd, matrix, tile: vec![Lanes::zero(simd); matrix.samples()] }
    }

    /// The tile that starts at `features.start`. Lanes past `features.end` repeat the last feature.
    #[inline(always)]
    pub fn load(&mut self, features: Range<usize>) -> &mut [Lanes<S>] {
        with_view!(&self.matrix, view => fill(self.simd, view, features, &mut self.tile));
        &mut self.tile
    }

    /// The memory of a tile that follows soon after the one at `first`.
    #[inline(always)]
    pub fn upcoming(&self, first: usize) -> Upcoming {
        with_view!(&self.matrix, view => Upcoming::new(view, first + 2 * LANES))
    }
}

/// A tile's memory, as one piece for each sample. The processor does not foresee these reads, so
/// kernels ask for a piece at each step of their arithmetic, which then hides the wait.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    start: usize,
    step: usize,
}

impl Upcoming {
    pub const NONE: Self = Self { start: 0, step: 0 };

    #[inline(always)]
    fn new<T>(view: &ArrayView2<T>, first: usize) -> Self {
        let start = view.as_ptr().wrapping_offset(first as isize * view.strides()[0]).addr();
        match *view.strides() {
            [1, across @ 0..=isize::MAX] => Self { start, step: across as usize * size_of::<T>() },
            [_, 1] => Self { start, step: LANES * size_of::<T>() },
            _ => Self::NONE,
        }
    }

    /// Asks for the first or second cache line of a piece.
    #[inline(always)]
    pub fn prefetch(self, sample: usize, line: usize) {
        if self.step > 0 {
            prefetch(std::ptr::without_provenance::<u8>(
                self.start + sample * self.step + 64 * line,
            ));
        }
    }
}

#[inline(always)]
fn fill<S: Simd, T: Float>(
    simd: S,
    view: &ArrayView2<T>,
    features: Range<usize>,
    tile: &mut [Lanes<S>],
) {
    let (first, samples) = (features.start, tile.len());
    assert!(features.end <= view.nrows() && samples == view.ncols());
    if let (Some(rows), LANES..) = (view.as_slice(), features.len()) {
        turn_rows(simd, &rows[first * samples..][..LANES * samples], tile);
    } else if view.strides()[0] == 1 && features.len() >= LANES {
        for (sample, lanes) in tile.iter_mut().enumerate() {
            // SAFETY: the LANES features from `first` are in the view, and next to each other.
            let run = unsafe {
                let start = view.as_ptr().offset(sample as isize * view.strides()[1]).add(first);
                start.cast::<[T; LANES]>().read()
            };
            for (lane, value) in lanes.0.iter_mut().zip(run) {
                *lane = value.into();
            }
        }
    } else {
        for lane in 0..LANES {
            let row = view.row((first + lane).min(features.end - 1));
            tile.iter_mut().zip(row).for_each(|(lanes, &value)| lanes.0[lane] = value.into());
        }
    }
}

/// Fills a tile from `LANES` consecutive rows, four samples at a time.
#[inline(always)]
fn turn_rows<S: Simd, T: Float>(simd: S, rows: &[T], tile: &mut [Lanes<S>]) {
    let samples = tile.len();
    assert_eq!(rows.len(), LANES * samples);
    let (fours, rest) = tile.as_chunks_mut::<4>();
    for (four, lanes) in fours.iter_mut().enumerate() {
        for first in (0..LANES).step_by(4) {
            // SAFETY: first + k < LANES and 4 four + 4 ≤ samples.
            let row =
                |k: usize| unsafe { &*rows.as_ptr().add((first + k) * samples + 4 * four).cast() };
            let square = [row(0), row(1), row(2), row(3)];
            for (lanes, column) in lanes.iter_mut().zip(simd.transpose::<T>(square)) {
                lanes.0[first..first + 4].copy_from_slice(&column);
            }
        }
    }
    for (sample, lanes) in (samples / 4 * 4..).zip(rest) {
        for lane in 0..LANES {
            lanes.0[lane] = rows[lane * samples + sample].into();
        }
    }
}
