//! Eigenvalues of a symmetric matrix, and given vectors in the basis of its eigenvectors.
//!
//! Most callers want one vector's coordinates, which cost far less than the eigenvectors
//! (Golub and Van Loan 2013, section 8.3).

use super::vectors::{add_scaled, dot, norm, scale};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// Returns the eigenvalues of the `n × n` `matrix`, which it destroys. `carried`, of `n` rows, is
/// multiplied by the transposed eigenvectors; the identity thus becomes one eigenvector a row.
pub fn diagonalise(matrix: &mut [f64], n: usize, carried: &mut [f64]) -> Vec<f64> {
    diagonalise_until(matrix, n, carried, &Stop::new(&|| false)).expect("nothing stops it")
}

/// As `diagonalise`, for a matrix large enough that the caller may want to stop.
pub fn diagonalise_until(
    matrix: &mut [f64],
    n: usize,
    carried: &mut [f64],
    stop: &Stop,
) -> Result<Vec<f64>> {
    if n == 0 {
        return Ok(Vec::new());
    }
    let width = carried.len() / n;
    let mut beside = tridiagonalise(matrix, n, carried, stop)?;
    let mut diagonal: Vec<f64> = (0..n).map(|i| matrix[i * n + i]).collect();
    let negligible = f64::EPSILON * diagonal.iter().chain(&beside).fold(0.0, |m, x| x.abs().max(m));
    let mut last = n - 1;
    for k in 0..60 * n {
        while last > 0 && beside[last - 1].abs() <= negligible {
            last -= 1;
        }
        if last == 0 {
            break;
        }
        stop.poll_at(k)?;
        let first = (0..last).rfind(|&i| beside[i].abs() <= negligible).map_or(0, |i| i + 1);
        let rows = &mut carried[first * width..(last + 1) * width];
        qr_step(&mut diagonal[first..=last], &mut beside[first..last], rows, width);
    }
    Ok(diagonal)
}

/// Householder's reduction. The diagonal stays in `matrix`; the entries beside it are returned.
fn tridiagonalise(
    matrix: &mut [f64],
    n: usize,
    carried: &mut [f64],
    stop: &Stop,
) -> Result<Vec<f64>> {
    let width = carried.len() / n;
    let (mut beside, mut w, mut along) = (Vec::new(), Vec::new(), vec![0.0; width]);
    for k in 1..n {
        stop.poll_at(k)?;
        let (above, rest) = matrix.split_at_mut(k * n);
        let v = &mut above[(k - 1) * n + k..];
        let length = norm(v).copysign(v[0]);
        beside.push(-length);
        if length.abs() < 1e-150 {
            continue;
        }
        // With |v|² = 2 the reflection is I − vvᵀ, and it takes A to A − vwᵀ − wvᵀ.
        v[0] += length;
        scale(v, 1.0 / (length * v[0]).sqrt());
        w.clear();
        w.extend(rest.chunks_exact(n).map(|row| dot(&row[k..], v)));
        let half = 0.5 * dot(&w, v);
        add_scaled(&mut w, -half, v);
        for (i, row) in rest.chunks_exact_mut(n).enumerate() {
            for ((entry, w_j), v_j) in row[k..].iter_mut().zip(&w).zip(v.iter()) {
                *entry -= v[i] * w_j + w[i] * v_j;
            }
        }
        along.fill(0.0);
        let rows = &mut carried[k * width..];
        rows.chunks_exact(width).zip(v.iter()).for_each(|(row, &v)| add_scaled(&mut along, v, row));
        rows.chunks_exact_mut(width)
            .zip(v.iter())
            .for_each(|(row, &v)| add_scaled(row, -v, &along));
    }
    Ok(beside)
}

/// One implicit QR step with Wilkinson's shift, on a tridiagonal block with no zero beside it.
fn qr_step(diagonal: &mut [f64], beside: &mut [f64], carried: &mut [f64], width: usize) {
    let last = beside.len();
    let (gap, corner) = (0.5 * (diagonal[last - 1] - diagonal[last]), beside[last - 1]);
    let shift = diagonal[last] - corner * corner / (gap + gap.hypot(corner).copysign(gap));
    let (mut x, mut bulge) = (diagonal[0] - shift, beside[0]);
    for k in 0..last {
        let length = (x * x + bulge * bulge).sqrt();
        let (c, s) = if length > 1e-150 { (x / length, bulge / length) } else { (1.0, 0.0) };
        if k > 0 {
            beside[k - 1] = length;
        }
        let (a, b, d) = (diagonal[k], beside[k], diagonal[k + 1]);
        let moved = s * (s * (d - a) + 2.0 * c * b);
        (diagonal[k], diagonal[k + 1]) = (a + moved, d - moved);
        beside[k] = c * s * (d - a) + (c * c - s * s) * b;
        if k + 1 < last {
            (x, bulge) = (beside[k], s * beside[k + 1]);
            beside[k + 1] *= c;
        }
        let (upper, lower) = carried[k * width..(k + 2) * width].split_at_mut(width);
        for (u, l) in upper.iter_mut().zip(lower) {
            (*u, *l) = (c * *u + s * *l, c * *l - s * *u);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eigenpairs_rebuild_the_matrix() {
        let entries: [fn(usize, usize) -> f64; 3] = [
            |i, j| ((i * j + i + j) as f64).sin(),
            |i, j| if i == j { 1.5 } else { -0.5 },
            |_, _| 0.0,
        ];
        for (entry, n) in entries.into_iter().flat_map(|entry| [1, 2, 7, 30].map(|n| (entry, n))) {
            let mut matrix: Vec<f64> = (0..n * n).map(|k| entry(k / n, k % n)).collect();
            let mut vectors = super::super::vectors::identity(n);
            let values = diagonalise(&mut matrix, n, &mut vectors);
            for (i, j) in (0..n * n).map(|k| (k / n, k % n)) {
                let sum: f64 = vectors.chunks(n).zip(&values).map(|(v, l)| l * v[i] * v[j]).sum();
                assert!((sum - entry(i, j)).abs() < 1e-13);
            }
        }
    }
}
