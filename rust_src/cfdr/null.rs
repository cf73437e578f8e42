//! The distribution of the covariate among tests that are null for the trait of interest.

use super::maximise::maximise;
use super::rows::CELL_WIDTH;
use crate::special::{Distribution, FisherF, normal};

const PI0_MARGIN: f64 = 1e-5;
const MAX_SIGMA: f64 = 100.0;
/// A fold exceeds the null in a row if its count there has a binomial tail below this.
const EXCESS_LEVEL: f64 = 1e-3;

/// z(q) is |N(0, 1)| with weight `pi0`, and otherwise |N(0, `sigma`²)|.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Null {
    pub pi0: f64,
    pub sigma: f64,
}

impl Null {
    /// Maximum likelihood from the counts in each cell. The likelihood is flat near σ = 1 and may
    /// have several peaks, so π₀ is profiled out and σ is searched for.
    pub fn fit(counts: &[u32]) -> Self {
        let cells: Vec<(f64, f64)> = (counts.iter().enumerate())
            .filter(|&(_, &count)| count > 0)
            .map(|(cell, &count)| ((cell as f64 + 0.5) * CELL_WIDTH, f64::from(count)))
            .collect();
        let ln_sigma = maximise(0.0, MAX_SIGMA.ln(), 40, |x| profile(&cells, x.exp()).1);
        let sigma = ln_sigma.exp().min(MAX_SIGMA);
        Self { pi0: profile(&cells, sigma).0, sigma }
    }

    /// Pr(z(Q) ≥ z) for each z.
    pub fn tails(self, z: &[f64]) -> Vec<f64> {
        let tail =
            |z: f64| self.pi0 * normal::sf(z) + (1.0 - self.pi0) * normal::sf(z / self.sigma);
        z.iter().map(|&z| 2.0 * tail(z)).collect()
    }
}

/// The best π₀ for this σ, and its log likelihood.
fn profile(cells: &[(f64, f64)], sigma: f64) -> (f64, f64) {
    // The density is wide(z) (1 + π₀ excess), where 1 + excess = narrow(z) / wide(z) ≤ σ.
    let decay = 0.5 * (1.0 - sigma.powi(-2));
    let excess: Vec<f64> =
        cells.iter().map(|&(z, _)| sigma * (-decay * z * z).exp() - 1.0).collect();
    let terms = || cells.iter().zip(&excess);
    // The log likelihood is concave in π₀: bisect on its slope.
    let (mut low, mut high) = (PI0_MARGIN, 1.0 - PI0_MARGIN);
    for _ in 0..32 {
        let middle = 0.5 * (low + high);
        let slope: f64 = terms().map(|(&(_, n), e)| n * e / (1.0 + middle * e)).sum();
        *(if slope >= 0.0 { &mut low } else { &mut high }) = middle;
    }
    let ln_sigma = sigma.ln();
    let ln_density = |z: f64, e: f64| normal::ln_pdf(z / sigma) - ln_sigma + (low * e).ln_1p();
    (low, terms().map(|(&(z, n), &e)| n * ln_density(z, e)).sum())
}

/// The null as the engine sees it: the mass in each row or above.
pub struct RowNull {
    tails: Vec<f64>,
    may_widen: bool,
}

/// The null for one tested fold.
pub struct FoldNull {
    /// The mass in each row.
    pub weights: Vec<f64>,
    /// The mass in each row or above where it was raised, and 0 elsewhere.
    pub raised: Vec<f64>,
}

impl RowNull {
    pub fn new(tails: Vec<f64>, may_widen: bool) -> Self {
        Self { tails, may_widen }
    }

    /// `high[r]` counts the fold's tests in row r or above with p > ½. Where they are too many for
    /// the null, as in the MHC, their own share replaces its tail.
    pub fn for_fold(&self, high: &[f64]) -> FoldNull {
        let rows = self.tails.len();
        let (mut weights, mut raised) = (vec![0.0; rows], vec![0.0; rows]);
        let (mut share, mut above) = (0.0, 0.0);
        for (row, &tail) in self.tails.iter().enumerate().rev() {
            if self.may_widen && is_excess(high[row], high[0], tail) {
                share = high[row] / high[0];
            }
            raised[row] = if share > tail { share } else { 0.0 };
            let tail = tail.max(share).max(above);
            weights[row] = tail - above;
            above = tail;
        }
        FoldNull { weights, raised }
    }
}

impl FoldNull {
    pub fn is_widened(&self) -> bool {
        self.raised.iter().any(|&tail| tail > 0.0)
    }
}

/// Whether Pr(Binomial(n, chance) ≥ k) is below `EXCESS_LEVEL`.
fn is_excess(k: f64, n: f64, chance: f64) -> bool {
    // The binomial tail is an incomplete beta ratio, and so a tail of F.
    let rest = n - k + 1.0;
    k > n * chance * (1.0 + 1e-12)
        && FisherF::new(2.0 * rest, 2.0 * k).ln_sf(k * (1.0 - chance) / (rest * chance))
            < EXCESS_LEVEL.ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_counts_give_back_their_null() {
        let truth = Null { pi0: 0.9, sigma: 2.5 };
        let tails = truth.tails(&(0..2000).map(|k| k as f64 * CELL_WIDTH).collect::<Vec<_>>());
        let counts: Vec<u32> = tails.windows(2).map(|t| ((t[0] - t[1]) * 4e9) as u32).collect();
        let fitted = Null::fit(&counts);
        assert!((fitted.pi0 - 0.9).abs() < 1e-4 && (fitted.sigma - 2.5).abs() < 1e-3);
    }

    #[test]
    fn excess_is_a_binomial_test() {
        // Of 10 fair tosses, 10 heads have chance 1/1024, and 9 or more have 11/1024.
        assert!(is_excess(10.0, 10.0, 0.5) && !is_excess(9.0, 10.0, 0.5));
        assert!(is_excess(1.0, 10.0, 0.0) && !is_excess(0.0, 0.0, 0.5));
    }
}
