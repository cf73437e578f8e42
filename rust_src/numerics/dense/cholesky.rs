//! Small symmetric systems, such as those of Newton's method.

use super::vectors::{add_scaled, scale};

/// A = LDLᵀ. A column whose pivot is too small is left out, and gets 0 in every solution.
#[derive(Default)]
pub struct Cholesky {
    size: usize,
    /// L below the diagonal and D on it, by rows.
    factor: Vec<f64>,
}

impl Cholesky {
    /// Factorises the lower triangle of `matrix`. Pivot j must exceed `least(j, matrix[j][j])`.
    pub fn set(&mut self, matrix: &[f64], size: usize, least: impl Fn(usize, f64) -> f64) {
        self.size = size;
        self.factor.clear();
        self.factor.extend(matrix);
        for i in 0..size {
            let (above, row) = self.factor.split_at_mut(i * size);
            for j in 0..i {
                row[j] -= (0..j).map(|k| row[k] * above[j * size + k]).sum::<f64>();
            }
            for j in 0..i {
                let pivot = above[j * size + j];
                let multiplier = if pivot > 0.0 { row[j] / pivot } else { 0.0 };
                row[i] -= multiplier * row[j];
                row[j] = multiplier;
            }
            row[i] = if row[i] > least(i, matrix[i * size + i]) { row[i] } else { 0.0 };
        }
    }

    /// What is left of a diagonal entry after the columns before it; 0 if it was left out.
    pub fn pivot(&self, column: usize) -> f64 {
        self.factor[column * (self.size + 1)]
    }

    pub fn is_complete(&self) -> bool {
        (0..self.size).all(|column| self.pivot(column) > 0.0)
    }

    /// Replaces R, of one row for each column, by D^(−½)L⁻¹R. No pivot counts as less than `least`.
    pub fn whiten(&self, rows: &mut [f64], least: f64) {
        let width = rows.len() / self.size.max(1);
        for i in 0..self.size {
            let (above, row) = rows.split_at_mut(i * width);
            for (other, multiplier) in above.chunks(width).zip(&self.factor[i * self.size..]) {
                add_scaled(row, -multiplier, other);
            }
        }
        for (i, row) in rows.chunks_mut(width.max(1)).enumerate() {
            scale(row, self.pivot(i).max(least).sqrt().recip());
        }
    }

    /// Replaces b by the x with Ax = b.
    pub fn solve(&self, b: &mut [f64]) {
        let (size, l) = (self.size, &self.factor);
        for i in 0..size {
            b[i] -= (0..i).map(|j| l[i * size + j] * b[j]).sum::<f64>();
        }
        for i in (0..size).rev() {
            let later: f64 = (i + 1..size).map(|j| l[j * size + i] * b[j]).sum();
            b[i] = if self.pivot(i) > 0.0 { b[i] / self.pivot(i) - later } else { 0.0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_column_is_left_out() {
        let mut system = Cholesky::default();
        system.set(&[4.0, 0.0, 0.0, 4.0, 4.0, 0.0, 2.0, 2.0, 3.0], 3, |_, entry| 1e-12 * entry);
        let mut b = [8.0, 8.0, 8.0];
        system.solve(&mut b);
        assert_eq!((b, system.is_complete()), ([1.0, 0.0, 2.0], false));
    }
}
