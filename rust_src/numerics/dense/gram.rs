//! Sums of outer products and their Cholesky factor, for one problem of tens or hundreds of columns.
//!
//! Both are the same product of columns. Matrices are stored as strips of `LANES` columns, so that
//! it reads memory in order. Every entry is summed in one order, whatever the processor.

use super::vectors::dot;
use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, vectorised, widest};

/// One row of a strip.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Run([f64; LANES]);

const ZERO: Run = Run([0.0; LANES]);
const IDENTITY: [[f64; LANES]; LANES] = {
    let (mut rows, mut k) = ([[0.0; LANES]; LANES], 0);
    while k < LANES {
        (rows[k][k], k) = (1.0, k + 1);
    }
    rows
};
/// Rows wait until there are this many.
const DEPTH: usize = 96;
/// The most rows of the result that are held in registers.
const BAND: usize = 8;

/// The upper triangle of Σxxᵀ and, after `factorise`, of the U with UᵀU equal to that. U's square
/// blocks along the diagonal are then held as their inverses, so that solving has few steps in turn.
#[derive(Default, Clone)]
pub struct Gram {
    size: usize,
    /// Strip s has the rows up to its last column, and starts at `start(s)`.
    upper: Vec<Run>,
    /// `DEPTH` rows for each strip, of which the first `held` are waiting.
    waiting: Vec<Run>,
    held: usize,
    sign: f64,
    /// One over the diagonal of U. It is 1 where a column is left out.
    units: Vec<f64>,
    pub is_kept: Vec<bool>,
}

fn start(strip: usize) -> usize {
    LANES * strip * (strip + 1) / 2
}

impl Gram {
    /// Starts a sum at zero.
    pub fn reset(&mut self, size: usize) {
        self.upper.clear();
        self.upper.resize(start(size.div_ceil(LANES)), ZERO);
        self.begin(size, 1.0);
    }

    /// Starts at the finished sum `whole`, from which the rows to come are taken away.
    pub fn reset_to(&mut self, whole: &Self) {
        self.upper.clone_from(&whole.upper);
        self.begin(whole.size, -1.0);
    }

    fn begin(&mut self, size: usize, sign: f64) {
        if size != self.size {
            self.waiting.clear();
        }
        self.waiting.resize(size.div_ceil(LANES) * DEPTH, ZERO);
        (self.size, self.held, self.sign) = (size, 0, sign);
    }

    /// About the cycles that one row costs.
    pub fn row_cost(size: usize) -> usize {
        start(size.div_ceil(LANES)) + 12
    }

    /// Adds the outer product of `row` times `factor`.
    #[inline(always)]
    pub fn push(&mut self, row: &[f64], factor: f64) {
        let (whole, rest) = row.as_chunks::<LANES>();
        for (strip, run) in whole.iter().enumerate() {
            let into = &mut self.waiting[strip * DEPTH + self.held].0;
            (0..LANES).for_each(|k| into[k] = run[k] * factor);
        }
        if !rest.is_empty() {
            let into = &mut self.waiting[whole.len() * DEPTH + self.held].0;
            into.iter_mut().zip(rest).for_each(|(into, x)| *into = x * factor);
        }
        self.held += 1;
        if self.held == DEPTH {
            self.finish();
        }
    }

    /// Takes in the rows that are waiting. Call it before reading the sum.
    #[inline(never)]
    pub fn finish(&mut self) {
        if self.held > 0 {
            for_this_cpu!(add_waiting(self));
        }
        self.held = 0;
    }

    /// The entry at `row` ≤ `column`.
    #[inline]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.upper[start(column / LANES) + row].0[column % LANES]
    }

    /// Factorises the sum. A column whose pivot is not above `least` is left out.
    pub fn factorise(&mut self, least: f64) {
        self.finish();
        self.units.clear();
        self.is_kept.clear();
        for_this_cpu!(factorise(self, least));
    }

    /// Replaces b by U⁻ᵀb. A column that was left out gets the product of b with its null vector.
    pub fn forward(&self, b: &mut [f64]) {
        for_this_cpu!(forward(self, b));
    }

    /// Replaces z by U⁻¹z. The unit vector of a column that was left out gives its null vector.
    pub fn backward(&self, z: &mut [f64]) {
        widest(
            #[inline(always)]
            || {
                for strip in (0..self.size.div_ceil(LANES)).rev() {
                    let end = self.size.min(LANES * (strip + 1));
                    let (earlier, own) = z[..end].split_at_mut(LANES * strip);
                    let (above, inverse) = self.upper[start(strip)..].split_at(earlier.len());
                    let given = padded(own);
                    own.iter_mut().zip(inverse).for_each(|(z, row)| *z = dot(&given, &row.0));
                    let solved = padded(own);
                    for (z, row) in earlier.iter_mut().zip(above) {
                        *z -= dot(&solved, &row.0);
                    }
                }
            },
        )
    }

    /// An estimate of one over the least eigenvalue of the columns kept, by a step of inverse
    /// iteration. Its start has no pattern that a design could share.
    pub fn inverse_norm(&self, scratch: &mut Vec<f64>) -> f64 {
        let noise = |k: u32| f64::from(k.wrapping_mul(k).wrapping_mul(0x9E37_79B9).cast_signed());
        scratch.clear();
        scratch.extend((1..=self.size as u32).map(noise));
        self.forward(scratch);
        scratch.iter_mut().zip(&self.is_kept).for_each(|(z, &is_kept)| *z *= f64::from(is_kept));
        let before = dot(scratch, scratch);
        self.backward(scratch);
        let kept = self.units.iter().zip(&self.is_kept).filter(|(_, is_kept)| **is_kept);
        kept.map(|(unit, _)| unit * unit).fold(dot(scratch, scratch) / before, f64::max)
    }
}

/// Adds to each row of `into` the product of one column of `left`, from `first` on, with `right`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    into: &mut [Run],
    (left, first): (&[Run], usize),
    right: &[Run],
    sign: f64,
) {
    if S::F64_LANES >= 8 && into.len() > BAND / 2 {
        return add_band::<S, BAND>(simd, into, (left, first), right, sign);
    }
    for (k, into) in into.chunks_mut(2).enumerate() {
        add_band::<S, 2>(simd, into, (left, first + 2 * k), right, sign);
    }
}

#[inline(always)]
fn add_band<S: Simd, const K: usize>(
    simd: S,
    into: &mut [Run],
    (left, first): (&[Run], usize),
    right: &[Run],
    sign: f64,
) {
    assert!(first <= LANES - K);
    let mut sums = [Lanes::zero(simd); K];
    for (left, right) in left.iter().zip(right) {
        let right = Lanes::new(simd, right.0);
        for (k, sum) in sums.iter_mut().enumerate() {
            *sum = sum.add_scaled(right, left.0[first + k]);
        }
    }
    for (k, &sum) in sums.iter().enumerate() {
        if let Some(row) = into.get_mut(k) {
            row.0 = Lanes::new(simd, row.0).add_scaled(sum, sign).0;
        }
    }
}

fn add_waiting<S: Simd>(simd: S, gram: &mut Gram) {
    let Gram { size, held, sign, ref waiting, ref mut upper, .. } = *gram;
    vectorised(
        simd,
        #[inline(always)]
        || {
            for strip in 0..size.div_ceil(LANES) {
                let right = &waiting[strip * DEPTH..][..held];
                let rows = &mut upper[start(strip)..][..size.min(LANES * (strip + 1))];
                for (band, into) in rows.chunks_mut(BAND).enumerate() {
                    let left = (&waiting[band * BAND / LANES * DEPTH..], band * BAND % LANES);
                    add_products(simd, into, left, right, sign);
                }
            }
        },
    )
}

fn factorise<S: Simd>(simd: S, gram: &mut Gram, least: f64) {
    let Gram { size, ref mut upper, ref mut units, ref mut is_kept, .. } = *gram;
    vectorised(
        simd,
        #[inline(always)]
        || {
            for first in (0..size).step_by(BAND) {
                let (own, end) = (first / LANES, size.min(first + BAND));
                for strip in own..size.div_ceil(LANES) {
                    let (done, rows) = upper.split_at_mut(start(strip) + first);
                    let left = (&done[start(own)..][..first], first % LANES);
                    add_products(simd, &mut rows[..end - first], left, &done[start(strip)..], -1.0);
                }
                for j in first..end {
                    for strip in own..size.div_ceil(LANES) {
                        let mut row = Lanes::new(simd, upper[start(strip) + j].0);
                        for k in first..j {
                            let above = Lanes::new(simd, upper[start(strip) + k].0);
                            row = row.add_scaled(above, -upper[start(own) + k].0[j % LANES]);
                        }
                        if strip == own {
                            let pivot = row.0[j % LANES];
                            is_kept.push(pivot > least);
                            units.push(if pivot > least { pivot.sqrt().recip() } else { 1.0 });
                            let column = Lanes::new(simd, std::array::from_fn(|k| k as f64));
                            let diagonal = Lanes::splat(simd, (j % LANES) as f64);
                            row = row.where_above(column, diagonal, Lanes::zero(simd));
                        }
                        upper[start(strip) + j].0 = (row * (units[j] * f64::from(is_kept[j]))).0;
                    }
                }
            }
            for (strip, units) in units.chunks(LANES).enumerate() {
                let block = &mut upper[start(strip) + strip * LANES..][..units.len()];
                for j in (0..units.len()).rev() {
                    let mut row = Lanes::new(simd, IDENTITY[j]);
                    for k in (j + 1..units.len()).rev() {
                        row = row.add_scaled(Lanes::new(simd, block[k].0), -block[j].0[k]);
                    }
                    block[j].0 = (row * units[j]).0;
                }
            }
        },
    )
}

fn forward<S: Simd>(simd: S, gram: &Gram, b: &mut [f64]) {
    vectorised(
        simd,
        #[inline(always)]
        || {
            // Contrasts tend to begin with zeros.
            let skipped = b.iter().take_while(|&&b| b == 0.0).count();
            for strip in skipped / LANES..gram.size.div_ceil(LANES) {
                let end = gram.size.min(LANES * (strip + 1));
                let (earlier, own) = b[..end].split_at_mut(LANES * strip);
                let (above, inverse) = gram.upper[start(strip)..].split_at(earlier.len());
                let first = skipped.min(earlier.len());
                let known = combination(simd, &earlier[first..], &above[first..]);
                own.iter_mut().zip(known.0).for_each(|(b, known)| *b -= known);
                let solved = combination(simd, own, inverse);
                own.iter_mut().zip(solved.0).for_each(|(b, z)| *b = z);
            }
        },
    )
}

#[inline(always)]
fn combination<S: Simd>(simd: S, factors: &[f64], rows: &[Run]) -> Lanes<S> {
    let [mut a, mut b, mut c] = [Lanes::zero(simd); 3];
    for (&factor, row) in factors.iter().zip(rows) {
        (a, b, c) = (b, c, a.add_scaled(Lanes::new(simd, row.0), factor));
    }
    a + b + c
}

#[inline(always)]
fn padded(values: &[f64]) -> [f64; LANES] {
    std::array::from_fn(|k| values.get(k).copied().unwrap_or(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::dense::add_scaled;

    /// Rows of noise, in which the last column repeats the first.
    fn rows(count: usize, size: usize) -> Vec<f64> {
        let noise = |k: usize| ((k as f64).sin() * 1e4).fract();
        (0..count * size)
            .map(|k| noise(if k % size == size - 1 { k + 1 - size } else { k }))
            .collect()
    }

    #[test]
    fn rows_taken_away_leave_the_system_of_the_rest() {
        for size in [2, 5, 16, 17, 45] {
            let (rows, mut whole, mut gram) = (rows(300, size), Gram::default(), Gram::default());
            whole.reset(size);
            rows.chunks(size).for_each(|row| whole.push(row, 2.0));
            whole.finish();
            gram.reset_to(&whole);
            rows.chunks(size).take(100).for_each(|row| gram.push(row, 2.0));
            gram.factorise(1e-8);
            assert_eq!(gram.is_kept.iter().position(|is_kept| !is_kept), Some(size - 1));

            let x: Vec<f64> = (0..size).map(|k| ((k + 1) % size) as f64).collect();
            let mut b = vec![0.0; size];
            rows.chunks(size).skip(100).for_each(|row| add_scaled(&mut b, 4.0 * dot(row, &x), row));
            gram.forward(&mut b);
            gram.backward(&mut b);
            assert!(b.iter().zip(&x).all(|(b, x)| (b - x).abs() < 1e-9), "{size}: {b:?}");
        }
    }

    #[test]
    fn a_small_eigenvalue_behind_large_pivots_is_found() {
        // U has 1 on its diagonal and −1 above, so its inverse holds powers of 2.
        let (size, mut gram) = (20, Gram::default());
        gram.reset(size);
        for i in 0..size {
            let row: Vec<f64> = (0..size).map(|j| f64::from(j == i) - f64::from(j > i)).collect();
            gram.push(&row, 1.0);
        }
        gram.factorise(0.5);
        assert!(gram.inverse_norm(&mut Vec::new()) > 4f64.powi(18));
    }
}
