//! Borrows strength for the variance that one test draws on.
//!
//! The sandwich V estimates it on ν df. What V leaves of the moderated variance, on D df, is the
//! *rest* R. The true variance is taken as κR times d₁/χ²(d₁), so that V/R follows κF(ν, d₁). Here
//! 1/d₁ = 1/(D − ν) + δ: R is itself uncertain, and features differ by δ in how far V departs from
//! it. With κ = 1 and δ = 0 the model holds, and the test is about Smyth's.

use super::own_prior;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

/// Where ν is the residual df, V is the pooled variance and has nothing to add. The own variance
/// fades in while ν falls short of them by up to this share, so that no blank cell makes a jump.
const FADE: f64 = 0.02;
/// R takes this many df of the pooled variance, so that it stays positive when V uses up all else.
const POOLED_DF: f64 = 0.05;

pub struct Evidence<'a> {
    /// The fields of `linear::sandwich::Sandwich`.
    pub variance: &'a [f64],
    pub df: &'a [f64],
    pub used_squares: &'a [f64],
    pub used_df: &'a [f64],
    /// The moderated variance under the model and its df, and the residual df.
    pub pooled: &'a [f64],
    pub pooled_df: &'a [f64],
    pub residual_df: &'a [f64],
}

/// Each test's variance and df.
pub fn moderate(evidence: &Evidence, workers: &Workers) -> Result<[Vec<f64>; 2]> {
    let Evidence { variance, df, used_squares, used_df, pooled, pooled_df, residual_df } =
        *evidence;
    let len = variance.len();
    let others = [df, used_squares, used_df, pooled, pooled_df, residual_df];
    ensure!(others.iter().all(|own| own.len() == len), "Give all the evidence for each feature.");
    let observed = |g| (evidence.ratio(g), evidence.dfs(g));
    let mut prior = own_prior::fit(len, observed, workers)?;
    // Features are correlated, so a few samples can look quiet in thousands of them by chance.
    prior.ln_scale = prior.ln_scale.max(0.0);

    let scale = prior.ln_scale.exp();
    let test = |g: usize| {
        let [own_df, rest_df] = evidence.dfs(g);
        let prior_df = rest_df / (1.0 + prior.spread * rest_df);
        let total_df = own_df + prior_df;
        let own = (prior_df * scale * evidence.rest(g) + own_df * variance[g]) / total_df;
        let share = ((1.0 - 1e-9 - df[g] / residual_df[g]) * FADE.recip()).clamp(0.0, 1.0);
        match (own + pooled_df[g]).is_finite() {
            true => (
                pooled[g] + share * (own - pooled[g]),
                pooled_df[g] + share * (total_df - pooled_df[g]).min(0.0),
            ),
            false => (pooled[g], pooled_df[g]),
        }
    };
    let (mut variances, mut dfs) = (memory::zeros(len)?, memory::zeros(len)?);
    let size = workers.stretch(len);
    let blocks = ranges(len, size).zip(variances.chunks_mut(size).zip(dfs.chunks_mut(size)));
    workers.for_each(blocks, |(features, (variances, dfs))| {
        for ((g, variance), df) in features.zip(variances).zip(dfs) {
            (*variance, *df) = test(g);
        }
    })?;
    Ok([variances, dfs])
}

impl Evidence<'_> {
    #[inline(always)]
    fn rest(&self, g: usize) -> f64 {
        let (pooled, df) = (self.pooled[g], self.pooled_df[g]);
        let squares = (df * pooled - self.used_squares[g]).max(0.0) + POOLED_DF * pooled;
        squares / ((df - self.used_df[g]).max(0.0) + POOLED_DF)
    }

    #[inline(always)]
    fn ratio(&self, g: usize) -> f64 {
        if self.pooled_df[g] > 0.0 { self.variance[g] / self.rest(g) } else { f64::NAN }
    }

    /// ν and D − ν.
    #[inline(always)]
    fn dfs(&self, g: usize) -> [f64; 2] {
        [self.df[g].min(self.pooled_df[g]), (self.pooled_df[g] - self.df[g]).max(POOLED_DF)]
    }
}
