//! Non-negative least squares (Lawson and Hanson 1974, chapter 23).

use super::{Cholesky, add_scaled, dot};

/// The shortest `start` + Σ λⱼ aⱼ with every λⱼ ≥ 0, for consecutive unit `vectors` aⱼ. Its product
/// with each of them is at least −`tolerance`.
pub fn shortest_in_cone(start: &[f64], vectors: &[f64], tolerance: f64) -> Vec<f64> {
    let mut shortest = start.to_vec();
    let mut active: Vec<(&[f64], f64)> = Vec::new();
    let mut cholesky = Cholesky::default();
    // The method ends by itself in exact arithmetic. The bound is against cycles of rounding.
    for _ in 0..3 * vectors.len() / start.len() {
        let slopes = vectors.chunks(start.len()).map(|a| (a, dot(a, &shortest)));
        match slopes.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((steepest, slope)) if slope < -tolerance => active.push((steepest, 0.0)),
            _ => break,
        }
        while !active.is_empty() {
            let gram: Vec<f64> =
                active.iter().flat_map(|a| active.iter().map(|b| dot(a.0, b.0))).collect();
            let mut free: Vec<f64> = active.iter().map(|a| -dot(a.0, start)).collect();
            cholesky.set(&gram, active.len(), |_, _| 1e-14);
            cholesky.solve(&mut free);
            // Go towards the free solution until a coefficient reaches 0, and release that one.
            let blocked = (0..free.len())
                .filter(|&k| free[k] < 0.0)
                .map(|k| (k, active[k].1 / (active[k].1 - free[k])))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            let share = blocked.map_or(1.0, |(_, share)| share);
            active.iter_mut().zip(&free).for_each(|(a, free)| a.1 += share * (free - a.1));
            let Some((released, _)) = blocked else { break };
            active.remove(released);
        }
        shortest.copy_from_slice(start);
        active.iter().for_each(|&(vector, lambda)| add_scaled(&mut shortest, lambda, vector));
    }
    shortest
}
