//! The distribution of the covariate among tests that are null for the trait of interest.

use super::counts::Margins;
use crate::cfdr::input::rows::CELL_WIDTH;
use crate::numerics::search::boundary;
use crate::numerics::search::maximise;
use crate::numerics::special::gamma::{LN_SQRT_2PI, ln_gamma_step};
use crate::numerics::special::{AbsT, Distribution, FisherF, normal};

const PI0_MARGIN: f64 = 1e-5;
const MAX_SIGMA: f64 = 100.0;
/// A fold exceeds the null in a row if its count there has a binomial tail below this.
const EXCESS_LEVEL: f64 = 1e-3;
/// The largest Kolmogorov distance of a good fit to n tests is `MISFIT` + `MISFIT_NOISE` / √n.
const MISFIT: f64 = 0.01;
const MISFIT_NOISE: f64 = 1.6;

/// z(q) is |N(0, 1)| with weight `pi0`, and otherwise `sigma` × |t| on `df` degrees of freedom,
/// which may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Null {
    pub pi0: f64,
    pub sigma: f64,
    pub df: f64,
}

impl Null {
    /// Maximum likelihood from the counts in each cell. The likelihood is flat near σ = 1 and may
    /// have several peaks, so π₀ is profiled out and σ is searched for.
    pub fn fit(counts: &[u32], df: f64) -> Self {
        let cells: Vec<(f64, f64)> = (counts.iter().enumerate())
            .filter(|&(_, &count)| count > 0)
            .map(|(cell, &count)| ((cell as f64 + 0.5) * CELL_WIDTH, f64::from(count)))
            .collect();
        let ln_sigma = maximise(0.0, MAX_SIGMA.ln(), 40, |x| profile(&cells, x.exp(), df).1);
        let sigma = ln_sigma.exp().min(MAX_SIGMA);
        Self { pi0: profile(&cells, sigma, df).0, sigma, df }
    }

    /// Pr(z(Q) ≥ z) for each z.
    pub fn tails(self, z: &[f64]) -> Vec<f64> {
        let t = AbsT::new(self.df);
        let wide = |x: f64| match self.df {
            f64::INFINITY => 2.0 * normal::sf(x),
            _ => t.ln_sf(x).exp(),
        };
        let tail =
            |z: f64| 2.0 * self.pi0 * normal::sf(z) + (1.0 - self.pi0) * wide(z / self.sigma);
        z.iter().map(|&z| tail(z)).collect()
    }

    /// Whether it is close to the counts in each cell. It is not if q was filtered or deflated, and
    /// would then spend its mass on rows without tests.
    pub fn fits(self, counts: &[u32]) -> bool {
        let ends: Vec<f64> = (1..=counts.len()).map(|cell| cell as f64 * CELL_WIDTH).collect();
        let n: f64 = counts.iter().map(|&count| f64::from(count)).sum();
        let mut above = n;
        self.tails(&ends).iter().zip(counts).all(|(tail, &count)| {
            above -= f64::from(count);
            (above / n - tail).abs() <= MISFIT + MISFIT_NOISE / n.sqrt()
        })
    }
}

/// The best π₀ for this σ, and its log likelihood.
fn profile(cells: &[(f64, f64)], sigma: f64, df: f64) -> (f64, f64) {
    let ln_height = ln_gamma_step(0.5 * df, 0.5) - LN_SQRT_2PI;
    let ln_pdf = |x: f64| match df {
        f64::INFINITY => normal::ln_pdf(x),
        _ => ln_height - 0.5 * (df + 1.0) * (x * x / df).ln_1p(),
    };
    // The density is wide(z) (1 + π₀ excess), where 1 + excess = narrow(z) / wide(z) is bounded.
    let term = |&(z, n): &(f64, f64)| {
        let ln_wide = ln_pdf(z / sigma) - sigma.ln();
        (n, ln_wide, (normal::ln_pdf(z) - ln_wide).exp() - 1.0)
    };
    let terms: Vec<(f64, f64, f64)> = cells.iter().map(term).collect();
    // The log likelihood is concave in π₀.
    let rises =
        |pi0: f64| terms.iter().map(|(n, _, e)| n * e / (1.0 + pi0 * e)).sum::<f64>() >= 0.0;
    let pi0 = boundary(rises, (PI0_MARGIN, 1.0 - PI0_MARGIN));
    (pi0, terms.iter().map(|(n, ln_wide, e)| n * (ln_wide + (pi0 * e).ln_1p())).sum())
}

/// The null distribution of the covariate over the rows. A vector holds Pr(row r or above).
pub enum RowNull {
    Given(Vec<f64>),
    /// Widened for a fold that exceeds it.
    Fitted(Vec<f64>),
    /// No model: the tested fold's tests with p > ½ are a sample of its nulls.
    OwnShares,
}

/// The null for one tested fold.
pub struct FoldNull {
    /// The mass in each row.
    pub weights: Vec<f64>,
    /// Pr(row r or above) where the fold's own share replaced the model's, and 0 elsewhere.
    pub raised: Vec<f64>,
    /// The model's Pr(row r or above) over the raised one: the share of the fold's null tests there
    /// that the model expects. It is 1 where nothing was raised.
    pub expected_share: Vec<f64>,
    /// If the weights are shares in a sample, its size.
    pub sample_size: Option<f64>,
}

impl RowNull {
    /// `high[r]` counts the fold's tests in row r or above with p > ½, and `training[r]` those
    /// among its training tests.
    pub fn for_fold(&self, high: &[f64], training: &[f64]) -> FoldNull {
        match self {
            Self::Given(tails) => FoldNull::widened(tails, &vec![0.0; tails.len()]),
            Self::Fitted(tails) => FoldNull::widened(tails, high),
            Self::OwnShares => {
                let expected: Vec<f64> =
                    training.iter().map(|count| (1.0 + count) / (1.0 + training[0])).collect();
                let share =
                    |row: usize| (high[row] - high.get(row + 1).unwrap_or(&0.0)) / high[0].max(1.0);
                FoldNull {
                    weights: (0..high.len()).map(share).collect(),
                    sample_size: Some(high[0]),
                    ..FoldNull::widened(&expected, high)
                }
            }
        }
    }

    /// For leave-one-out. A sample gets one more test in its top row, to stand for the tested one.
    pub fn for_all(&self, Margins { size, high }: &Margins) -> FoldNull {
        let Self::OwnShares = self else { return self.for_fold(high, high) };
        let tail = |(size, count): (&f64, &f64)| (count + size.min(1.0)) / (1.0 + high[0]);
        Self::Given(size.iter().zip(high).map(tail).collect()).for_fold(high, high)
    }
}

impl FoldNull {
    /// Where the counts in `high` are too many for `tails`, as in the MHC, their own share
    /// replaces the tail.
    fn widened(tails: &[f64], high: &[f64]) -> Self {
        let rows = tails.len();
        let (mut weights, mut raised) = (vec![0.0; rows], vec![0.0; rows]);
        let (mut expected_share, mut share, mut above) = (vec![1.0; rows], 0.0, 0.0);
        for (row, &tail) in tails.iter().enumerate().rev() {
            if is_excess(high[row], high[0], tail) {
                share = high[row] / high[0];
            }
            if share > tail {
                (raised[row], expected_share[row]) = (share, tail / share);
            }
            let tail = tail.max(share).max(above);
            weights[row] = tail - above;
            above = tail;
        }
        Self { weights, raised, expected_share, sample_size: None }
    }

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
        let truth = Null { pi0: 0.9, sigma: 2.5, df: f64::INFINITY };
        let tails = truth.tails(&(0..2000).map(|k| k as f64 * CELL_WIDTH).collect::<Vec<_>>());
        let counts: Vec<u32> = tails.windows(2).map(|t| ((t[0] - t[1]) * 4e9) as u32).collect();
        let fitted = Null::fit(&counts, truth.df);
        assert!((fitted.pi0 - 0.9).abs() < 1e-4 && (fitted.sigma - 2.5).abs() < 1e-3);
    }

    #[test]
    fn excess_is_a_binomial_test() {
        // Of 10 fair tosses, 10 heads have chance 1/1024, and 9 or more have 11/1024.
        assert!(is_excess(10.0, 10.0, 0.5) && !is_excess(9.0, 10.0, 0.5));
        assert!(is_excess(1.0, 10.0, 0.0) && !is_excess(0.0, 0.0, 0.5));
    }
}
