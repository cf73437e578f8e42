//! The distribution of the covariate among tests that are null for the trait of interest.

use super::counts::Margins;
use crate::cfdr::input::rows::CELL_WIDTH;
use crate::numerics::search::boundary;
use crate::numerics::search::maximise;
use crate::numerics::special::gamma::{LN_SQRT_2PI, ln_gamma_step};
use crate::numerics::special::{AbsT, Distribution, normal};

const PI0_MARGIN: f64 = 1e-5;
const MAX_SIGMA: f64 = 100.0;
/// A test joins its fold's sample of nulls together with its clump, whose size is this share of the
/// design effect. The whole of it would be exact for clumps of identical tests, but leaves the FDR
/// far below nominal, as Benjamini–Hochberg has slack among those. The share was set by simulation.
const CLUMP_SHARE: f64 = 0.25;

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

/// How the null tests are spread over the rows.
pub enum RowNull {
    /// The mass in each row or above.
    Given(Vec<f64>),
    /// No model: the tested fold's tests with p > ½ are a sample of its nulls.
    OwnTests,
}

/// The null for one tested fold.
pub struct FoldNull {
    /// The mass in each row.
    pub weights: Vec<f64>,
    /// If the weights are shares in a sample, its size, in clumps of tests.
    pub sample_size: Option<f64>,
    /// Multiplies the score in each row.
    pub crowding: Vec<f64>,
}

/// What all folds together show.
#[derive(Clone, Copy)]
pub struct Sizes {
    tests: f64,
    /// How many tests act as one: the variance between the folds' counts of p > ½, over that of
    /// independent tests (Kish's design effect).
    design_effect: f64,
}

impl Sizes {
    pub fn of(folds: &[Margins]) -> Self {
        let tests: f64 = folds.iter().map(|fold| fold.size[0]).sum();
        let share = folds.iter().map(|fold| fold.high[0]).sum::<f64>() / tests;
        let term = |fold: &Margins| (fold.high[0] - share * fold.size[0]).powi(2) / fold.size[0];
        let variance = folds.iter().map(term).sum::<f64>() / (folds.len() - 1) as f64;
        Self { tests, design_effect: variance / 0.25 }
    }
}

impl RowNull {
    /// `own` counts the tested fold, and `training` its training tests. Each run of
    /// `classes` rows is compared as one, since the folds differ in what a class is.
    pub fn for_fold(
        &self,
        own: &Margins,
        training: &Margins,
        classes: usize,
        sizes: Sizes,
    ) -> FoldNull {
        let rows = 0..own.size.len();
        if let Self::Given(tails) = self {
            let (weights, crowding) = (masses(tails), vec![1.0; rows.len()]);
            return FoldNull { weights, sample_size: None, crowding };
        }
        // The score counts the tested point as one more test in its row. Here its whole fold is
        // counted, so that an MHC does not take all of the fold's weight. No p-value enters.
        let thinning = training.size[0] / (sizes.tests - own.size[0]);
        let crowding = |row: usize| 1.0 + thinning * own.size[row] / (1.0 + training.size[row]);
        let tails: Vec<f64> = own.high.iter().map(|count| count / own.high[0].max(1.0)).collect();
        FoldNull {
            weights: masses(&tails),
            sample_size: Some(own.high[0] / (CLUMP_SHARE * sizes.design_effect).max(1.0)),
            crowding: rows.map(|row| crowding(row - row % classes)).collect(),
        }
    }

    /// The mass in each row for leave-one-out. A sample gets one more test in its top row, to stand
    /// for the tested one.
    pub fn for_all(&self, Margins { size, high }: &Margins) -> Vec<f64> {
        let tail = |(size, count): (&f64, &f64)| (count + size.min(1.0)) / (1.0 + high[0]);
        match self {
            Self::Given(tails) => masses(tails),
            Self::OwnTests => masses(&size.iter().zip(high).map(tail).collect::<Vec<_>>()),
        }
    }
}

/// From the mass in each row or above to that in each row.
fn masses(tails: &[f64]) -> Vec<f64> {
    (0..tails.len()).map(|row| (tails[row] - tails.get(row + 1).unwrap_or(&0.0)).max(0.0)).collect()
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
}
