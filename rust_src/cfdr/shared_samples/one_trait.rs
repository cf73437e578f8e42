//! The correction for shared samples, which correlate the two z-scores under the null.
//!
//! z_q is a mixture of zero-mean normals. In the one of scale τ, a null z_p given z_q is normal
//! with mean ρ z_q / τ² and variance 1 − ρ²/τ². p is replaced by its tail given z_q. A deflated
//! z_q is first stretched, so that its noise has scale 1.

use crate::cfdr::input::pairs::{count, z_score};
use crate::cfdr::input::rows::CELL_WIDTH;
use crate::numerics::dense::dot;
use crate::numerics::search::maximise;
use crate::numerics::special::{ln_1m_exp, ln_add_exp, normal};
use crate::runtime::error::{Error, Result, ensure};
use crate::runtime::parallel::Workers;

pub const MAX_CORRELATION: f64 = 0.99;

/// Without the wide scales, a strong shared hit would be explained away as correlated noise.
const SCALES: [f64; 9] = [1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 8.0, 16.0, 32.0];
type PerScale = [f64; SCALES.len()];

const EM_STEPS: usize = 1000;
/// Histograms here have bins of this many cells.
const BIN_CELLS: usize = 10;
const BIN_WIDTH: f64 = BIN_CELLS as f64 * CELL_WIDTH;
/// ρ is estimated from z(p) < 2 and z(q) < 3, where nearly all tests are null.
const P_BINS: usize = 20;
const Q_BINS: usize = 30;
/// From n tests, the conditional mean of z_p uses √(ρ̂² + `MARGIN` / n) in place of ρ̂. The
/// estimate ρ̂² has a variance of order 1/n, and an underestimate adds more false hits than an
/// overestimate of the same size removes. The constant was set by simulation.
const MARGIN: f64 = 50.0;
/// With fewer, the estimate is mostly noise.
const MIN_TESTS: usize = 1000;
/// Bounds the stretch of a covariate that is all but constant.
const LEAST_SCALE: f64 = 0.1;

/// ρ enters the null distribution of z_p given z_q twice. Too small a ρ in the mean leaves part of
/// the shift in, and too large a ρ in the variance makes it too narrow. Both add false hits, so
/// only the ρ of the mean gets the safety margin.
#[derive(Clone, Copy)]
pub struct Correlation {
    pub for_mean: f64,
    pub for_variance: f64,
}

impl Correlation {
    pub fn known(rho: f64) -> Self {
        Self { for_mean: rho.abs(), for_variance: rho.abs() }
    }
}

pub struct ScaleMixture {
    ln_weights: PerScale,
    /// Multiplies z(q) to give the z_q of the mixture.
    pub stretch: f64,
}

/// The scale of z(q) by its median, if that is three standard errors below 1, and otherwise 1.
///
/// The first cell is left out, since q = 1 often stands for a missing or censored value.
fn null_scale(counts: &[u32]) -> f64 {
    let n: f64 = counts.iter().skip(1).map(|&count| f64::from(count)).sum();
    let mut left = 0.5 * n;
    for (cell, count) in counts.iter().map(|&count| f64::from(count)).enumerate().skip(1) {
        if count > left {
            // The median of |N(0, s²)| beyond a small w is 0.6745 s + 0.628 w.
            let scale = (cell as f64 + left / count - 0.628) * CELL_WIDTH / 0.6745;
            let standard_error = 1.166 / n.sqrt();
            return if scale < 1.0 - 3.0 * standard_error { scale.max(LEAST_SCALE) } else { 1.0 };
        }
        left -= count;
    }
    1.0
}

impl ScaleMixture {
    /// Fits the weights by EM to the counts in each cell of z(q).
    pub fn fit(counts: &[u32]) -> Self {
        let stretch = 1.0 / null_scale(counts);
        let (width, mut bins) = (BIN_WIDTH * stretch, Vec::new());
        for (bin, cells) in counts.chunks(BIN_CELLS).enumerate() {
            let count: f64 = cells.iter().map(|&count| f64::from(count)).sum();
            if count > 0.0 {
                let ln_mass = SCALES.map(|scale| {
                    let ln_tail = |edge: usize| normal::ln_sf(edge as f64 * width / scale);
                    ln_tail(bin) + ln_1m_exp(ln_tail(bin + 1) - ln_tail(bin))
                });
                bins.push((count, normalised(ln_mass).map(f64::exp)));
            }
        }
        let total: f64 = bins.iter().map(|(count, _)| count).sum();
        let mut weights = [1.0 / SCALES.len() as f64; SCALES.len()];
        for _ in 0..EM_STEPS {
            let mut gains = [0.0; SCALES.len()];
            for (count, mass) in &bins {
                let factor = count / mass.iter().zip(&weights).map(|(m, w)| m * w).sum::<f64>();
                gains.iter_mut().zip(mass).for_each(|(gain, mass)| *gain += factor * mass);
            }
            // The floor keeps unused weights out of the slow subnormal range.
            weights = std::array::from_fn(|k| (weights[k] * gains[k] / total).max(1e-100));
        }
        Self { ln_weights: weights.map(f64::ln), stretch }
    }

    /// The estimate of ρ from `n` tests, with its margin.
    pub fn null_correlation(
        &self,
        ln_p: &[f64],
        z_q: &[f64],
        n: usize,
        workers: &Workers,
    ) -> Result<Correlation> {
        if n < MIN_TESTS {
            return Err(Error::NeedsOption {
                before: format!(
                    "Too few tests to estimate the null correlation: {n}, where it takes \
                     {MIN_TESTS}. Pass "
                ),
                option: "null_correlation",
                after: ", which is 0 if the two studies share no samples.",
            });
        }
        let rho = self.ml_correlation((ln_p, z_q), z_score(), workers)?;
        ensure!(
            rho < MAX_CORRELATION,
            "p and given are nearly the same p-values: their null correlation is \
             {MAX_CORRELATION} or more. Condition on another study, or use p_adjust on p alone."
        );
        let for_mean = (rho * rho + MARGIN / n as f64).sqrt().min(MAX_CORRELATION);
        Ok(Correlation { for_mean, for_variance: rho })
    }

    /// Maximises the likelihood of `z`(p) given z(q), truncated to small z(p).
    pub fn ml_correlation(
        &self,
        pairs: (&[f64], &[f64]),
        z: impl Fn(f64) -> f64 + Sync,
        workers: &Workers,
    ) -> Result<f64> {
        let bin = |z: f64| (z / BIN_WIDTH) as u32 as usize;
        let class = |p, z_q: f64| match bin(z(p)) {
            p_bin @ ..P_BINS => bin(z_q * self.stretch).min(Q_BINS) * P_BINS + p_bin,
            _ => Q_BINS * P_BINS,
        };
        let counts = count(pairs, Q_BINS * P_BINS, class, workers)?;
        let ln_likelihood = |rho: f64| {
            let mut sum = 0.0;
            for (q_bin, counts) in counts.chunks(P_BINS).enumerate() {
                let null = self.given((q_bin as f64 + 0.5) * BIN_WIDTH, Correlation::known(rho));
                let tails: [f64; P_BINS + 1] =
                    std::array::from_fn(|edge| null.tail(edge as f64 * BIN_WIDTH, 1e-9));
                for (&count, edges) in counts.iter().zip(tails.windows(2)) {
                    let share = (edges[0] - edges[1]).max(1e-300) / (tails[0] - tails[P_BINS]);
                    sum += f64::from(count) * share.ln();
                }
            }
            sum
        };
        Ok(maximise(0.0, MAX_CORRELATION, 10, ln_likelihood))
    }

    /// Replaces each p by Pr(|Z_p| ≥ z(p) | z(q)).
    pub fn condition(
        &self,
        ln_p: &mut [f64],
        z_q: &[f64],
        rho: Correlation,
        workers: &Workers,
    ) -> Result<()> {
        let (z, table) = (z_score(), Table::new(self, rho, workers)?);
        workers.update(ln_p, |i, ln_p| {
            if ln_p.is_nan() {
                return ln_p;
            }
            let (z_p, z_q) = (z(ln_p), z_q[i] * self.stretch);
            table.at(z_p, z_q).unwrap_or_else(|| self.given(z_q, rho).ln_tail(z_p)).min(0.0)
        })
    }

    /// The mean and standard deviation of the noise in z_q, given z(q).
    pub fn noise(&self, z_q: f64) -> (f64, f64) {
        let z_q = z_q * self.stretch;
        let weights = self.given(z_q, Correlation::known(0.0)).weights;
        let moment = |power: i32| dot(&weights, &SCALES.map(|scale| scale.powi(-2 * power)));
        let variance = 1.0 - moment(1) + z_q * z_q * (moment(2) - moment(1).powi(2));
        (z_q * moment(1), variance.max(0.0).sqrt())
    }

    fn given(&self, z_q: f64, rho: Correlation) -> Conditional {
        let ln_joint =
            |k: usize| self.ln_weights[k] + normal::ln_pdf(z_q / SCALES[k]) - SCALES[k].ln();
        let ln_weights = normalised(std::array::from_fn(ln_joint));
        Conditional {
            ln_weights,
            weights: ln_weights.map(f64::exp),
            means: SCALES.map(|scale| rho.for_mean * z_q / (scale * scale)),
            precisions: SCALES.map(|scale| 1.0 / (1.0 - (rho.for_variance / scale).powi(2)).sqrt()),
        }
    }
}

/// Shifts logarithms so that their exponentials sum to 1.
fn normalised(logs: PerScale) -> PerScale {
    let largest = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
    let ln_sum = logs.iter().map(|log| (log - largest).exp()).sum::<f64>().ln();
    logs.map(|log| log - largest - ln_sum)
}

/// The null distribution of z_p at one z_q.
struct Conditional {
    weights: PerScale,
    ln_weights: PerScale,
    means: PerScale,
    /// One over the standard deviations.
    precisions: PerScale,
}

impl Conditional {
    /// The standardised distances from component `k` to z and to −z.
    fn distances(&self, k: usize, z: f64) -> [f64; 2] {
        [z - self.means[k], z + self.means[k]].map(|distance| distance * self.precisions[k])
    }

    /// Pr(|Z_p| ≥ z), without the components whose weight is `negligible` or less.
    fn tail(&self, z: f64, negligible: f64) -> f64 {
        let both_sides = |k| self.distances(k, z).map(normal::sf).iter().sum::<f64>();
        let counted = (0..SCALES.len()).filter(|&k| self.weights[k] > negligible);
        counted.map(|k| self.weights[k] * both_sides(k)).sum()
    }

    fn ln_tail(&self, z: f64) -> f64 {
        let tail = self.tail(z, 0.0);
        if tail > 1e-280 {
            return tail.ln();
        }
        let terms = (0..SCALES.len())
            .flat_map(|k| self.distances(k, z).map(|x| self.ln_weights[k] + normal::ln_sf(x)));
        terms.fold(f64::NEG_INFINITY, ln_add_exp)
    }
}

/// The log tail on a grid of (z_p, z_q) that covers all but the hits, read by bicubic
/// interpolation. The first node on each axis is one step below 0, where the formula continues.
struct Table {
    nodes_per_unit: f64,
    side: usize,
    values: Vec<f64>,
}

impl Table {
    const REACH: f64 = 8.0;

    fn new(mixture: &ScaleMixture, rho: Correlation, workers: &Workers) -> Result<Self> {
        // The tail varies on the scale of the smallest conditional standard deviation.
        let nodes_per_unit = (16.0 / (1.0 - rho.for_variance.powi(2)).sqrt()).round();
        let side = (Self::REACH * nodes_per_unit) as usize + 4;
        let z = |node: usize| (node as f64 - 1.0) / nodes_per_unit;
        let lines = workers.map(0..side, |q_node| {
            let null = mixture.given(z(q_node), rho);
            (0..side).map(|p_node| null.ln_tail(z(p_node))).collect::<Vec<_>>()
        })?;
        Ok(Self { nodes_per_unit, side, values: lines.concat() })
    }

    #[inline]
    fn at(&self, z_p: f64, z_q: f64) -> Option<f64> {
        if z_p >= Self::REACH || z_q >= Self::REACH {
            return None;
        }
        let ((p_node, p_weights), (q_node, q_weights)) = (self.stencil(z_p), self.stencil(z_q));
        let mut line = [0.0; 4];
        for (offset, weight) in q_weights.into_iter().enumerate() {
            let values = &self.values[(q_node + offset) * self.side + p_node..][..4];
            line.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
        Some(line.iter().zip(p_weights).map(|(value, weight)| value * weight).sum())
    }

    /// The first of the four nodes around `z`, and their Lagrange weights.
    #[inline]
    fn stencil(&self, z: f64) -> (usize, [f64; 4]) {
        let position = z * self.nodes_per_unit;
        let node = position as u32;
        let t = position - f64::from(node);
        let (inner, outer) = (t * (t - 1.0) * (1.0 / 6.0), (t + 1.0) * (t - 2.0) * 0.5);
        (node as usize, [inner * (2.0 - t), outer * (t - 1.0), -outer * t, inner * (t + 1.0)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_follows_the_formula() {
        let weights = [0.9, 0.03, 0.01, 0.02, 0.02, 0.01, 0.005, 0.004, 0.001];
        let mixture = ScaleMixture { ln_weights: weights.map(f64::ln), stretch: 1.0 };
        for rho in [0.1, 0.4, 0.8, MAX_CORRELATION].map(Correlation::known) {
            let table = Table::new(&mixture, rho, &Workers::new(2)).unwrap();
            for k in 0..20_000 {
                let [z_p, z_q] =
                    [0.754_877_666, 0.569_840_291].map(|x| (x * k as f64).fract() * 8.0);
                let error = table.at(z_p, z_q).unwrap() - mixture.given(z_q, rho).ln_tail(z_p);
                assert!(error.abs() < 1e-3, "{} {z_p} {z_q} {error}", rho.for_mean);
            }
        }
    }
}
