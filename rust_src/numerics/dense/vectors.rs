//! Products, lengths and sums of vectors.

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_of_terms(a, b, |a, b| a * b)
}

#[inline(always)]
pub fn sum(a: &[f64]) -> f64 {
    sum_of_terms(a, a, |a, _| a)
}

/// Eight sums go side by side, which the compiler turns into vector instructions.
#[inline(always)]
pub fn sum_of_terms(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; 8];
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    for (a, b) in a_runs.iter().zip(b_runs) {
        for k in 0..8 {
            sums[k] += term(a[k], b[k]);
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    if a_runs.is_empty() {
        return rest + 0.0;
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7])) + rest
}

#[inline]
pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

pub fn identity(n: usize) -> Vec<f64> {
    (0..n * n).map(|k| f64::from(k % (n + 1) == 0)).collect()
}

/// y += factor × x.
#[inline(always)]
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

#[inline]
pub fn scale(y: &mut [f64], factor: f64) {
    y.iter_mut().for_each(|y| *y *= factor);
}
