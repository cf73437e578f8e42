//! A borrowed matrix of any layout and float width, with features in rows.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use crate::lanes::{LANES, Lanes};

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
pub struct Tiles<'a> {
    matrix: Matrix<'a>,
    /// The tiles of the features in `held`, one after another.
    panel: Vec<Lanes>,
    held: Range<usize>,
}

impl<'a> Tiles<'a> {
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
    pub fn load(&mut self, features: Range<usize>) -> &mut [Lanes] {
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
fn fill<T: Copy + Into<f64>>(view: ArrayView2<T>, features: Range<usize>, panel: &mut [Lanes]) {
    let view = view.slice(s![features, ..]);
    let (count, samples) = view.dim();
    let mut done = 0;
    if let (Some(rows), LANES) = (view.to_slice(), count) {
        for (sample, lanes) in panel[..samples].iter_mut().enumerate() {
            for lane in 0..LANES {
                // SAFETY: `rows` holds LANES rows of `samples` values.
                lanes.0[lane] = unsafe { *rows.get_unchecked(lane * samples + sample) }.into();
            }
        }
        done = LANES;
    } else if view.strides()[0] == 1 {
        for (sample, column) in view.columns().into_iter().enumerate() {
            let (runs, _) = column.to_slice().expect("unit stride").as_chunks::<LANES>();
            for (tile, run) in runs.iter().enumerate() {
                let lanes = &mut panel[tile * samples + sample].0;
                (0..LANES).for_each(|lane| lanes[lane] = run[lane].into());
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
