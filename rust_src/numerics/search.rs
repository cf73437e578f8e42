//! Searches in one variable.

use crate::runtime::error::Result;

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

/// The maximiser of `f` on [low, high]. A grid finds the best of several peaks, and Brent's method
/// refines it. An end of the interval is returned exactly, and `low` wins a tie.
pub fn maximise(low: f64, high: f64, grid: usize, f: impl Fn(f64) -> f64) -> f64 {
    let at = |x: f64| (x, f(x));
    let better = |a: (f64, f64), b: (f64, f64)| if b.1 > a.1 { b } else { a };
    let step = (high - low) / grid as f64;
    let inner = (1..grid).map(|k| low + step * k as f64);
    let best = inner.chain([high]).map(at).fold(at(low), better);
    let around = (low.max(best.0 - step), high.min(best.0 + step));
    let refined = minimise(|x| Ok(-f(x)), around, 1e-5).map_or(best, at);
    // A gain within rounding does not move the answer off the grid.
    if refined.1 - best.1 > 1e-13 * best.1.abs() { refined.0 } else { best.0 }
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

    #[test]
    fn the_higher_of_two_peaks_is_found() {
        let peak = |x: f64, centre: f64| (-(x - centre).powi(2) * 50.0).exp();
        let best = maximise(0.0, 4.0, 20, |x| peak(x, 1.0) + 1.5 * peak(x, 3.13));
        assert!((best - 3.13).abs() < 1e-4);
    }

    #[test]
    fn the_ends_are_exact() {
        assert_eq!(maximise(0.0, 0.7, 9, |x| -1.0 - x * x), 0.0);
        assert_eq!(maximise(0.0, 0.7, 9, |x| x), 0.7);
    }
}
