//! A borrowed matrix of any layout and float width, with features in rows.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, s};

use crate::data::lanes::{Float, LANES, Lanes, Simd, prefetch};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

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

    /// The columns, one after another, after `spare` columns of zeros.
    pub fn by_column(self, spare: usize, workers: &Workers) -> Result<Vec<f64>> {
        let (features, samples) = (self.features(), self.samples());
        let mut columns = memory::zeros(features * (spare + samples))?;
        // A stripe of rows stays in the cache while each of its columns is read.
        let size = (4 * BLOCK / samples.max(1)).max(64);
        let each = columns.chunks_mut(features.max(1)).skip(spare);
        let mut stripes: Vec<_> = each.map(|column| column.chunks_mut(size)).collect();
        let blocks = ranges(features, size)
            .map(|rows| (rows, stripes.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>()));
        workers.for_each(blocks, |(rows, into)| {
            let stripe = self.part(rows, 0..samples);
            into.into_iter()
                .enumerate()
                .for_each(|(sample, into)| stripe.copy_column(sample, into));
        })?;
        Ok(columns)
    }

    /// `summary` of the values in blocks, which follow the layout in memory.
    pub fn map_values<R: Send>(
        self,
        workers: &Workers,
        summary: impl Fn(&[f64]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let lines = match self {
            _ if self.is_by_row() => self,
            Matrix::F64(view) => Matrix::F64(view.reversed_axes()),
            Matrix::F32(view) => Matrix::F32(view.reversed_axes()),
        };
        let width = lines.samples().clamp(1, 4 * BLOCK);
        let blocks: Vec<_> = ranges(lines.features(), 4 * BLOCK / width)
            .flat_map(|rows| ranges(lines.samples(), width).map(move |own| (rows.clone(), own)))
            .collect();
        workers.try_map(blocks.into_iter(), |(rows, columns)| {
            let part = lines.part(rows, columns);
            if let Matrix::F64(view) = part
                && let Some(values) = view.as_slice()
            {
                return Ok(summary(values));
            }
            let mut values = memory::zeros(part.features() * part.samples())?;
            part.copy_rows(0, &mut values);
            Ok(summary(&values))
        })
    }

    /// Whether a row's values are nearer to each other than a column's.
    fn is_by_row(self) -> bool {
        self.samples() > 1
            && with_view!(self, view => view.strides()[0].abs() >= view.strides()[1].abs())
            || self.features() == 1
    }

    /// Hands each column, with its item of `each`, to `work`, which has scratch space for each thread.
    pub fn for_columns<T: Send, S: Default + Send>(
        self,
        mut each: impl Iterator<Item = T> + Send,
        workers: &Workers,
        work: impl Fn(&mut S, &mut [f64], T) -> Result<()> + Sync,
    ) -> Result<()> {
        let features = self.features();
        // Columns that share cache lines are copied together.
        let is_by_row = self.is_by_row();
        let together = if is_by_row { workers.share(self.samples()).min(8) } else { 1 };
        let groups = ranges(self.samples(), together)
            .map(|group| (each.by_ref().take(group.len()).collect::<Vec<_>>(), group));
        let scratch = || (S::default(), Vec::new());
        workers.try_for_each_with(groups, scratch, |(scratch, columns), (items, group)| {
            if columns.is_empty() {
                *columns = memory::zeros(together * features)?;
            }
            for rows in ranges(features, if is_by_row { 256 } else { features.max(1) }) {
                let stripe = self.part(rows.clone(), group.clone());
                for k in 0..group.len() {
                    stripe.copy_column(k, &mut columns[k * features + rows.start..]);
                }
            }
            let mut own = items.into_iter().enumerate();
            own.try_for_each(|(k, item)| {
                work(scratch, &mut columns[k * features..][..features], item)
            })
        })?;
        Ok(())
    }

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

    pub fn at(self, feature: usize, sample: usize) -> f64 {
        match self {
            Matrix::F64(view) => view[(feature, sample)],
            Matrix::F32(view) => view[(feature, sample)].into(),
        }
    }

    pub fn copy_row(self, feature: usize, into: &mut [f64]) {
        with_view!(self, view => widen(view.row(feature), into))
    }

    /// Fills `into` with whole rows, from the `first` on.
    pub fn copy_rows(self, first: usize, into: &mut [f64]) {
        into.chunks_mut(self.samples()).zip(first..).for_each(|(row, g)| self.copy_row(g, row));
    }

    pub fn copy_column(self, sample: usize, into: &mut [f64]) {
        with_view!(self, view => widen(view.column(sample), into))
    }
}

fn widen<T: Copy + Into<f64>>(line: ArrayView1<T>, into: &mut [f64]) {
    let into = into[..line.len()].iter_mut();
    match line.as_slice() {
        Some(values) => into.zip(values).for_each(|(into, &value)| *into = value.into()),
        None => into.enumerate().for_each(|(index, into)| *into = line[index].into()),
    }
}

/// Reads a matrix as tiles: one `Lanes` for each sample, holding consecutive features.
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
