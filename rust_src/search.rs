//! Searches in one variable.

use crate::error::Result;

/// The minimum of `f` between `low` and `high` by Brent's (1973) method: parabolas through the
/// three best points where they behave, and golden sections where they do not.
pub fn minimise(
    mut f: impl FnMut(f64) -> Result<f64>,
    (mut low, mut high): (f64, f64),
    tolerance: f64,
) -> Result<f64> {
    let golden = 0.5 * (3.0 - 5f64.sqrt());
    let start = low + golden * (high - low);
    let [mut best, mut second, mut third] = [(start, f(start)?); 3];
    let (mut step, mut step_before) = (0.0f64, 0.0f64);
    loop {
        let (x, middle) = (best.0, 0.5 * (low + high));
        let least = f64::EPSILON.sqrt() * x.abs() + tolerance / 3.0;
        if (x - middle).abs() <= 2.0 * least - 0.5 * (high - low) {
            return Ok(x);
        }
        let r = (x - second.0) * (best.1 - third.1);
        let q = (x - third.0) * (best.1 - second.1);
        let to_vertex = ((x - second.0) * r - (x - third.0) * q) / (2.0 * (q - r));
        let vertex = x + to_vertex;
        let shrinks = step_before.abs() > least && to_vertex.abs() < 0.5 * step_before.abs();
        if shrinks && low < vertex && vertex < high {
            let is_near_end = vertex - low < 2.0 * least || high - vertex < 2.0 * least;
            step_before = step;
            step = if is_near_end { least.copysign(middle - x) } else { to_vertex };
        } else {
            step_before = if x < middle { high - x } else { low - x };
            step = golden * step_before;
        }
        let u = x + step.abs().max(least).copysign(step);
        let trial = (u, f(u)?);
        if trial.1 <= best.1 {
            *(if u < x { &mut high } else { &mut low }) = x;
            (best, second, third) = (trial, best, second);
        } else {
            *(if u < x { &mut low } else { &mut high }) = u;
            if trial.1 <= second.1 || second.0 == x {
                (second, third) = (trial, second);
            } else if trial.1 <= third.1 || third.0 == x || third.0 == second.0 {
                third = trial;
            }
        }
    }
}

/// The point between `low` and `high` up to which `holds` is true, by halving.
pub fn boundary(holds: impl Fn(f64) -> bool, (mut low, mut high): (f64, f64)) -> f64 {
    for _ in 0..48 {
        let middle = 0.5 * (low + high);
        *(if holds(middle) { &mut low } else { &mut high }) = middle;
    }
    0.5 * (low + high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_find_known_points() {
        let lowest = minimise(|x| Ok(x.cos()), (0.0, 5.0), 1e-9).unwrap();
        assert!((lowest - std::f64::consts::PI).abs() < 1e-7);
        assert!((boundary(|x| x * x < 2.0, (0.0, 2.0)) - 2f64.sqrt()).abs() < 1e-14);
    }
}
