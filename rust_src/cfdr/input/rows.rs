//! Rows of z(q). The axis is cut into cells 0.01 wide; a row is one occupied cell, or a run of
//! empty ones, which all have the same counts.

use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

pub const CELL_WIDTH: f64 = 0.01;
/// The last cell that can be occupied starts at z = 655, or −log₁₀ q = 93,000.
pub const CELLS: usize = 1 << 16;

/// Beyond z = 40, where q has underflowed, neighbours are pooled into at most this many rows.
/// Any rows give valid v-values, and this bounds the cost.
const FAR_CELL: usize = 4000;
const FAR_ROWS: usize = 500;

#[inline]
pub fn cell(z: f64) -> usize {
    ((z / CELL_WIDTH) as u32 as usize).min(CELLS - 2)
}

/// Graded rows are this wide on the axis asinh(z / 2): 0.05 wide in z at 0, and 0.25 at 10.
pub const GRADE: f64 = 0.025;

pub fn graded_z(position: f64) -> f64 {
    2.0 * position.sinh()
}

pub struct Rows {
    /// The first cell of each row. The last row is empty and open-ended.
    starts: Vec<usize>,
}

impl Rows {
    pub fn new(counts: &[u32]) -> Self {
        let occupied: Vec<usize> = (0..counts.len()).filter(|&cell| counts[cell] > 0).collect();
        let (near, far) = occupied.split_at(occupied.partition_point(|&cell| cell < FAR_CELL));
        let groups = near.chunks(1).chain(far.chunks(far.len().div_ceil(FAR_ROWS).max(1)));
        let mut starts = vec![0];
        starts.extend(groups.flat_map(|cells| [cells[0], cells[cells.len() - 1] + 1]));
        starts.dedup();
        Self { starts }
    }

    /// Fewer and wider rows that cover the first `cells`, each `grade` wide on the graded axis.
    pub fn graded(cells: usize, grade: f64) -> Self {
        let start = |row: u32| (graded_z(f64::from(row) * grade) / CELL_WIDTH).round() as usize;
        Self {
            starts: (0..).map(start).take_while(|&start| start < cells).chain([cells]).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// The lower edge of each row.
    pub fn z(&self) -> Vec<f64> {
        self.starts.iter().map(|&cell| cell as f64 * CELL_WIDTH).collect()
    }

    pub fn of_each(&self, z: &[f64], workers: &Workers) -> Result<Vec<u16>> {
        let mut of_cell = Vec::new();
        for (row, &end) in self.starts[1..].iter().chain(&[CELLS]).enumerate() {
            of_cell.resize(end, row as u16);
        }
        workers.tabulate(z.len(), |i| of_cell[cell(z[i])])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_cells_merge() {
        assert_eq!(Rows::new(&[0, 0, 4, 1, 0, 0, 0, 2, 0]).starts, [0, 2, 3, 4, 7, 8]);
    }

    #[test]
    fn the_number_of_rows_is_bounded() {
        let rows = Rows::new(&vec![1; CELLS - 1]);
        assert!(rows.len() <= FAR_CELL + 2 * FAR_ROWS + 1);
        let top = rows.of_each(&[1e150], &Workers::new(1)).unwrap();
        assert_eq!(top[0] as usize, rows.len() - 2);
    }
}
