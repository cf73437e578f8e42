//! A matrix read sixteen features at a time, with one `Lanes` for each sample.

use std::ops::Range;

use ndarray::ArrayView2;

use super::lanes::{Float, LANES, Lanes, Simd, prefetch};
use super::matrix::{Matrix, with_view};

impl Matrix<'_> {
    /// Fills `tile` as `Tiles::load` does, with the samples from `left` on.
    #[inline(always)]
    pub(crate) fn load<S: Simd>(
        self,
        simd: S,
        features: Range<usize>,
        left: usize,
        tile: &mut [Lanes<S>],
    ) {
        with_view!(&self, view => fill(simd, view, features, left, tile))
    }
}

/// Holds one tile of consecutive features at a time.
pub(crate) struct Tiles<'a, S> {
    simd: S,
    pub matrix: Matrix<'a>,
    tile: Vec<Lanes<S>>,
    /// The first feature and the samples that `stretch` last read.
    held: (usize, Range<usize>),
}

impl<'a, S: Simd> Tiles<'a, S> {
    pub fn new(simd: S, matrix: Matrix<'a>) -> Self {
        Self { simd, matrix, tile: Vec::new(), held: (0, 0..0) }
    }

    /// The tile that starts at `features.start`. Lanes past `features.end` repeat the last feature.
    #[inline(always)]
    pub fn load(&mut self, features: Range<usize>) -> &mut [Lanes<S>] {
        self.stretch(features, 0..self.matrix.samples());
        self.held = (0, 0..0);
        &mut self.tile
    }

    /// Some `samples` of that tile.
    #[inline(always)]
    pub fn stretch(&mut self, features: Range<usize>, samples: Range<usize>) -> &[Lanes<S>] {
        let (first, len) = (samples.start, samples.len());
        if self.held != (features.start, samples.clone()) {
            self.held = (features.start, samples);
            if self.tile.len() < len {
                self.tile.resize(len, Lanes::zero(self.simd));
            }
            self.matrix.load(self.simd, features, first, &mut self.tile[..len]);
        }
        &self.tile[..len]
    }

    /// The memory that is read soon after these `samples` of the tile at `first`.
    #[inline(always)]
    pub fn upcoming(&self, first: usize, samples: Range<usize>) -> Upcoming {
        let all = self.matrix.samples();
        let (first, sample) = match samples {
            _ if samples.len() == all => (first + 2 * LANES, 0),
            _ if samples.end == all => (first + LANES, 0),
            _ => (first, samples.end),
        };
        let is_whole = samples.len() == all;
        with_view!(&self.matrix, view => Upcoming::new(view, (first, sample), is_whole))
    }
}

/// A tile's memory, as one piece for each sample. The processor does not foresee these reads, so
/// kernels ask for a piece at each step of their arithmetic, which then hides the wait.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    start: usize,
    /// From one piece to the next, and from one to the sixteenth after it.
    step: usize,
    leap: usize,
}

impl Upcoming {
    pub const NONE: Self = Self { start: 0, step: 0, leap: 0 };

    #[inline(always)]
    fn new<T>(view: &ArrayView2<T>, (first, sample): (usize, usize), is_whole: bool) -> Self {
        let offset = first as isize * view.strides()[0] + sample as isize * view.strides()[1];
        let (start, size) = (view.as_ptr().wrapping_offset(offset).addr(), size_of::<T>());
        let (step, leap) = match *view.strides() {
            [1, across @ 0..=isize::MAX] => (across as usize, LANES * across as usize),
            [_, 1] if is_whole => (LANES, LANES * LANES),
            [down @ 0..=isize::MAX, 1] => (down as usize, LANES),
            _ => (0, 0),
        };
        Self { start, step: step * size, leap: leap * size }
    }

    /// Asks for the first or second cache line of a piece.
    #[inline(always)]
    pub fn prefetch(self, piece: usize, line: usize) {
        if self.step > 0 {
            let offset = piece % LANES * self.step + piece / LANES * self.leap + 64 * line;
            prefetch(std::ptr::without_provenance::<u8>(self.start + offset));
        }
    }
}

#[inline(always)]
fn fill<S: Simd, T: Float>(
    simd: S,
    view: &ArrayView2<T>,
    features: Range<usize>,
    left: usize,
    tile: &mut [Lanes<S>],
) {
    let first = features.start;
    assert!(features.end <= view.nrows() && left + tile.len() <= view.ncols());
    if view.strides()[1] == 1 && features.len() >= LANES {
        turn_rows(simd, view, (first, left), tile);
    } else if view.strides()[0] == 1 && features.len() >= LANES {
        for (sample, lanes) in (left..).zip(tile) {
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
        let rows: [usize; LANES] = std::array::from_fn(|lane| (first + lane).min(features.end - 1));
        for (sample, lanes) in (left..).zip(tile) {
            lanes.0.iter_mut().zip(rows).for_each(|(lane, row)| *lane = view[(row, sample)].into());
        }
    }
}

/// Fills a tile from `LANES` consecutive rows, four samples at a time.
#[inline(always)]
fn turn_rows<S: Simd, T: Float>(
    simd: S,
    view: &ArrayView2<T>,
    (top, left): (usize, usize),
    tile: &mut [Lanes<S>],
) {
    let (samples, step) = (tile.len(), view.strides()[0]);
    assert!(
        top + LANES <= view.nrows() && left + samples <= view.ncols() && view.strides()[1] == 1
    );
    let (fours, rest) = tile.as_chunks_mut::<4>();
    for (four, lanes) in fours.iter_mut().enumerate() {
        for first in (0..LANES).step_by(4) {
            // SAFETY: that row is in the view, as are four neighbours in it from left + 4 four on.
            let row = |k: usize| unsafe {
                &*view
                    .as_ptr()
                    .offset((top + first + k) as isize * step)
                    .add(left + 4 * four)
                    .cast()
            };
            let square = [row(0), row(1), row(2), row(3)];
            for (lanes, column) in lanes.iter_mut().zip(simd.transpose::<T>(square)) {
                lanes.0[first..first + 4].copy_from_slice(&column);
            }
        }
    }
    for (sample, lanes) in (left + samples / 4 * 4..).zip(rest) {
        for lane in 0..LANES {
            lanes.0[lane] = view[(top + lane, sample)].into();
        }
    }
}

/// Writes the lanes of a tile as consecutive rows.
#[inline(always)]
pub(crate) fn write_rows<S: Simd>(simd: S, tile: &[Lanes<S>], rows: &mut [f64]) {
    let samples = tile.len();
    // Whole cache lines are written at a time, or rows that are 4 KB apart would evict each other.
    let (eights, rest) = tile.as_chunks::<8>();
    for (eight, lanes) in eights.iter().enumerate() {
        for first in (0..LANES).step_by(4) {
            for half in 0..2 {
                let part = |k: usize| &lanes[4 * half + k].0.as_chunks::<4>().0[first / 4];
                let square = simd.transpose::<f64>([part(0), part(1), part(2), part(3)]);
                for (lane, row) in (first..).zip(square) {
                    rows[lane * samples + 8 * eight + 4 * half..][..4].copy_from_slice(&row);
                }
            }
        }
    }
    for (sample, lanes) in (samples / 8 * 8..).zip(rest) {
        (0..LANES).for_each(|lane| rows[lane * samples + sample] = lanes.0[lane]);
    }
}
