//! A borrowed matrix of any layout and float width, with features in rows.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, s};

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
pub(super) use with_view;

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
