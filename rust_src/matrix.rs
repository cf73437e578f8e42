//! A borrowed matrix of any layout and float width, with features in rows.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use crate::lanes::{LANES, Lanes, Simd, prefetch, transpose};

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

    pub fn copy_row(self, feature: usize, into: &mut [f64]) {
        with_view!(self, view => widen(view.row(feature).iter(), into))
    }

    pub fn copy_column(self, sample: usize, into: &mut [f64]) {
        with_view!(self, view => widen(view.column(sample).iter(), into))
    }

    fn is_column_major(self) -> bool {
        with_view!(self, view => view.strides()[0] == 1)
    }
}

fn widen<'a, T: Copy + Into<f64> + 'a>(values: impl Iterator<Item = &'a T>, into: &mut [f64]) {
    values.enumerate().for_each(|(index, &value)| into[index] = value.into());
}

/// Reads a matrix as tiles: one `Lanes` for each sample, holding consecutive features.
pub(crate) struct Tiles<'a, S> {
    matrix: Matrix<'a>,
    /// The tiles of the features in `held`, one after another.
    panel: Vec<Lanes<S>>,
    held: Range<usize>,
}

impl<'a, S: Simd> Tiles<'a, S> {
    pub fn new(matrix: Matrix<'a>) -> Self {
        // Column-major memory is fast only in long runs, so read as many tiles as the cache holds.
        let tiles = match matrix.is_column_major() {
            true => (4096 / matrix.samples().max(1)).clamp(1, 32),
            false => 1,
        };
        let tiles = tiles.min(matrix.features().div_ceil(LANES));
        Self { matrix, panel: vec![Lanes::ZERO; tiles * matrix.samples()], held: 0..0 }
    }

    /// The tile that starts at `features.start`, a multiple of `LANES`. Tiles are asked for in
    /// order, once each, up to `features.end`; lanes past it repeat the last feature.
    #[inline(always)]
    pub fn load(&mut self, features: Range<usize>) -> &mut [Lanes<S>] {
        let samples = self.matrix.samples();
        if !self.held.contains(&features.start) {
            let room = self.panel.len() / samples * LANES;
            self.held = features.start..features.end.min(features.start + room);
            with_view!(self.matrix, view => fill(view, self.held.clone(), &mut self.panel));
        }
        &mut self.panel[(features.start - self.held.start) / LANES * samples..][..samples]
    }
}

#[inline(always)]
fn fill<S: Simd, T: Copy + Into<f64>>(
    view: ArrayView2<T>,
    features: Range<usize>,
    panel: &mut [Lanes<S>],
) {
    let view = view.slice(s![features, ..]);
    let (count, samples) = view.dim();
    let mut done = 0;
    if let (Some(rows), LANES) = (view.to_slice(), count) {
        turn_rows(rows, &mut panel[..samples]);
        done = LANES;
    } else if view.strides()[0] == 1 {
        for (sample, column) in view.columns().into_iter().enumerate() {
            let (runs, _) = column.to_slice().expect("unit stride").as_chunks::<LANES>();
            for (tile, run) in runs.iter().enumerate() {
                let lanes = &mut panel[tile * samples + sample].0;
                for lane in 0..LANES {
                    lanes[lane] = run[lane].into();
                }
            }
        }
        done = count / LANES * LANES;
    }
    for feature in done..count.next_multiple_of(LANES) {
        let tile = &mut panel[feature / LANES * samples..][..samples];
        for (lanes, &value) in tile.iter_mut().zip(view.row(feature.min(count - 1))) {
            lanes.0[feature % LANES] = value.into();
        }
    }
}

/// Fills a tile from `LANES` consecutive rows, four samples at a time.
#[inline(always)]
fn turn_rows<S: Simd, T: Copy + Into<f64>>(rows: &[T], tile: &mut [Lanes<S>]) {
    let samples = tile.len();
    assert_eq!(rows.len(), LANES * samples);
    let (fours, rest) = tile.as_chunks_mut::<4>();
    for (four, lanes) in fours.iter_mut().enumerate() {
        // The processor does not foresee the next tile from these scattered reads.
        for ahead in (0..4 * LANES).step_by(64 / size_of::<T>()) {
            prefetch(rows.as_ptr().wrapping_add(rows.len() + 4 * LANES * four + ahead));
        }
        for first in (0..LANES).step_by(4) {
            let mut square = [[0.0; 4]; 4];
            for (k, row) in square.iter_mut().enumerate() {
                let start = (first + k) * samples + 4 * four;
                // SAFETY: first + k < LANES and 4 four + 4 ≤ samples.
                let x = unsafe { rows.get_unchecked(start..start + 4) };
                *row = [x[0].into(), x[1].into(), x[2].into(), x[3].into()];
            }
            for (lanes, column) in lanes.iter_mut().zip(transpose::<S>(square)) {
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
