//! The lines of a compressed sparse matrix, in whichever types it was stored.

use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

pub const DAMAGED: &str =
    "The sparse matrix is damaged: its indices lie outside it. Write it again.";

/// A stored value or position.
pub trait Number: Copy + Sync {
    fn value(self) -> f64;
    /// A negative number lands beyond any length.
    fn position(self) -> usize;
}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl Number for $kind {
            #[inline(always)]
            fn value(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn position(self) -> usize {
                self as usize
            }
        }
    )*};
}
numbers!(f32, f64, i32, i64);

/// Consecutive rows, or consecutive columns, of a compressed sparse or a dense matrix.
pub struct Lines<'a, V, I> {
    pub values: &'a [V],
    /// Where each value lies along its line; `None` if the lines are dense.
    pub positions: Option<&'a [I]>,
    /// Where each line starts among the values, and then where the last ends.
    pub starts: &'a [i64],
}

impl<V, I> Lines<'_, V, I> {
    #[inline(always)]
    pub fn range(&self, line: usize) -> std::ops::Range<usize> {
        self.starts[line].position()..self.starts[line + 1].position()
    }

    /// The positions and values of a sparse line, unless they lie outside the matrix.
    #[inline(always)]
    pub fn stored(&self, line: usize) -> Option<(&[I], &[V])> {
        self.positions?.get(self.range(line)).zip(self.values.get(self.range(line)))
    }
}

impl<V: Number, I: Number> Lines<'_, V, I> {
    /// The chosen `lines` at the chosen `positions`, as one dense line after another. The positions
    /// ascend, both these and the stored ones.
    pub fn dense(&self, lines: &[u32], positions: &[u32], workers: &Workers) -> Result<Vec<f64>> {
        let (Some(&first), Some(&last)) = (positions.first(), positions.last()) else {
            return Ok(Vec::new());
        };
        ensure!(
            positions.is_sorted()
                && lines.iter().all(|&line| line as usize + 1 < self.starts.len()),
            "A row is out of range."
        );
        let span = (last - first) as usize + 1;
        let mut places = memory::collect(span, std::iter::repeat_n(u32::MAX, span))?;
        (0..).zip(positions).for_each(|(place, at)| places[(at - first) as usize] = place);
        let (width, first) = (positions.len(), first as usize);
        let (mut dense, size) = (memory::zeros(lines.len() * width)?, BLOCK.div_ceil(width));
        workers.try_map(
            lines.chunks(size).zip(dense.chunks_mut(size * width)),
            |(lines, dense)| {
                let mut hits = Vec::new();
                for (&line, into) in lines.iter().zip(dense.chunks_mut(width)) {
                    let stored = self.stored(line as usize);
                    ensure!(stored.is_some(), "{DAMAGED}");
                    let (at, values) = stored.unwrap_or_default();
                    // The hits are listed first, so that the reads of their values overlap.
                    hits.resize(hits.len().max(at.len()), (0, 0));
                    let mut count = 0;
                    let skipped = at.partition_point(|at| at.position() < first);
                    for (k, at) in (skipped..).zip(&at[skipped..]) {
                        let Some(&place) = places.get(at.position().wrapping_sub(first)) else {
                            break;
                        };
                        hits[count] = (k as u32, place);
                        count += usize::from(place != u32::MAX);
                    }
                    for &(k, place) in &hits[..count] {
                        into[place as usize] = values[k as usize].value();
                    }
                }
                Ok(())
            },
        )?;
        Ok(dense)
    }
}
