//! Maximisation in one variable, where there may be several peaks.

use crate::search::minimise;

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

#[cfg(test)]
mod tests {
    use super::*;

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
