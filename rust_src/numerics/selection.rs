//! Order statistics of the finite values in a long slice, which is left as it is.
//!
//! One pass counts the values in equal cells, and another copies those of the few cells that matter.

use super::quantiles::interpolated;
use crate::data::lanes::widest;
use crate::runtime::error::Result;
use crate::runtime::memory;

const CELLS: usize = 1024;
const SAMPLE: usize = 64;

#[derive(Default)]
pub struct Selector {
    /// Each value's cell, or `CELLS` if it is not finite.
    cell_of: Vec<u16>,
    /// For each cell that was copied: the rank after its last value, and how many before it were not.
    copied: Vec<(usize, usize)>,
    kept: Vec<f64>,
}

impl Selector {
    /// As `quantile`, for each of the ascending `shares`.
    pub fn quantiles<const N: usize>(
        &mut self,
        values: &[f64],
        shares: [f64; N],
    ) -> Result<[f64; N]> {
        let count = self.narrow(values, &shares)?;
        Ok(shares.map(|share| interpolated(count, share, |rank| self.at(rank))))
    }

    /// Prepares for the ranks within two places of the ascending `shares`. Counts the finite values.
    pub fn narrow(&mut self, values: &[f64], shares: &[f64]) -> Result<usize> {
        let sample = values.iter().step_by(values.len() / SAMPLE + 1).filter(|x| x.is_finite());
        self.kept.clear();
        self.kept.extend(sample);
        self.kept.sort_unstable_by(f64::total_cmp);
        let sampled = |share: f64| {
            let place = (share.clamp(0.0, 1.0) * self.kept.len().saturating_sub(1) as f64) as usize;
            self.kept.get(place).copied().unwrap_or(0.0)
        };
        let (low, high) = (sampled(shares[0] - 0.2), sampled(shares[shares.len() - 1] + 0.2));
        let unit = (CELLS as f64 / (high - low)).clamp(1e-300, 1e300);

        self.cell_of.clear();
        memory::reserve(&mut self.cell_of, values.len())?;
        self.cell_of.resize(values.len(), 0);
        widest(
            #[inline(always)]
            || {
                for (cell, &x) in self.cell_of.iter_mut().zip(values) {
                    let place = ((x - low) * unit).clamp(0.0, (CELLS - 1) as f64);
                    let place = if x.is_finite() { place } else { CELLS as f64 };
                    // Adding 2⁵² leaves the nearest whole number in the lowest bits.
                    *cell = (place + (1u64 << 52) as f64).to_bits() as u16;
                }
            },
        );
        // Neighbours count in different tables, so that a crowded cell makes no one wait.
        let mut tables = [[0u32; 2 * CELLS]; 2];
        for (k, &cell) in self.cell_of.iter().enumerate() {
            tables[k % 2][cell as usize % (2 * CELLS)] += 1;
        }
        let size = |cell: usize| (tables[0][cell] + tables[1][cell]) as usize;
        let count = values.len() - size(CELLS);

        let (mut is_copied, mut end, mut passed) = ([false; 2 * CELLS], 0, 0);
        self.copied.clear();
        for cell in (0..CELLS).filter(|&cell| size(cell) > 0) {
            let reach = end as f64 - 3.0..(end + size(cell)) as f64 + 3.0;
            end += size(cell);
            is_copied[cell] = shares.iter().any(|share| reach.contains(&(share * count as f64)));
            match is_copied[cell] {
                true => self.copied.push((end, passed)),
                false => passed += size(cell),
            }
        }
        self.kept.clear();
        memory::reserve(&mut self.kept, count - passed)?;
        let each = values.iter().zip(&self.cell_of);
        self.kept.extend(each.filter(|(_, c)| is_copied[**c as usize % (2 * CELLS)]).map(|x| x.0));
        Ok(count)
    }

    /// The value of a rank, from 0, that `narrow` has prepared for.
    pub fn at(&mut self, rank: usize) -> f64 {
        let (_, passed) = self.copied[self.copied.partition_point(|&(end, _)| end <= rank)];
        *self.kept.select_nth_unstable_by(rank - passed, f64::total_cmp).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::quantiles::quantile;

    #[test]
    fn quantiles_are_those_of_sorting_for_any_shape_of_data() {
        let noise = |i: usize| ((i as f64).sin() * 1e4).fract();
        let odd = [f64::NAN, 0.0, f64::MAX, f64::INFINITY, f64::MIN, 5e-324, 1.0];
        let shapes: [&dyn Fn(usize) -> f64; 6] = [
            &noise,
            &|i| noise(i).powi(200),
            &|i| (noise(i) * 3.0).round() + 0.0,
            &|i| if i % 3 == 0 { odd[i % 7] } else { 1.0 + noise(i) * 1e-13 },
            &|i| if i % 2 == 0 { f64::NAN } else { -(i as f64) },
            &|_| f64::NAN,
        ];
        let (mut selector, shares) = (Selector::default(), [0.0, 0.25, 0.5, 0.95]);
        for (shape, len) in shapes.iter().flat_map(|f| [0, 1, 2, 100, 30_001].map(|len| (f, len))) {
            let mut values: Vec<f64> = (0..len).map(shape).collect();
            let found = selector.quantiles(&values, shares).unwrap();
            values.retain(|x| x.is_finite());
            let expected = shares.map(|share| quantile(&mut values, share));
            assert_eq!(format!("{found:?}"), format!("{expected:?}"));
        }
    }
}
