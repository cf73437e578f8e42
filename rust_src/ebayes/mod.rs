//! The prior for the residual variances, and the posterior that it gives (Smyth 2004).

mod likelihood;
pub mod log_odds;
mod moments;
mod outliers;
pub mod own;
mod own_prior;
mod prior;
mod variances;
mod winsorised;

use crate::data::per_feature::PerFeature;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;
use variances::{Variances, is_informative};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimator {
    Moments,
    Likelihood,
}

pub struct Options<'a> {
    pub estimator: Estimator,
    /// What the prior variance may depend on.
    pub covariate: Option<&'a [f64]>,
    /// For a robust prior, the lower and upper tails at which moments are winsorised.
    pub robust: Option<(f64, f64)>,
}

pub struct Posterior {
    /// `None` if there were too few features to borrow from.
    pub estimator: Option<Estimator>,
    /// This and `df_prior` hold one value, or one for each feature.
    pub s2_prior: Vec<f64>,
    pub df_prior: Vec<f64>,
    /// NaN where neither the feature nor the prior gives a variance.
    pub s2: Vec<f64>,
    pub df: Vec<f64>,
}

/// Shrinks each residual variance `s2`, on `df` whole degrees of freedom, towards a common prior.
pub fn moderate(s2: &[f64], df: &[f64], options: &Options, workers: &Workers) -> Result<Posterior> {
    let (len, covariate) = (s2.len(), options.covariate);
    ensure!(
        df.len() == len && covariate.is_none_or(|x| x.len() == len),
        "Give one df and one covariate value for each variance."
    );
    let variances = Variances::informative(s2, df, covariate, workers)?;
    let (estimator, s2_prior, df_prior) = if variances.len() < 3 {
        (None, workers.tabulate(len, |g| if s2[g] > 0.0 { s2[g] } else { f64::NAN })?, vec![0.0])
    } else {
        let prior = match (options.estimator, options.robust) {
            (Estimator::Moments, None) => moments::fit(&variances, workers)?,
            (Estimator::Moments, Some(tails)) => winsorised::fit(&variances, tails, workers)?,
            (Estimator::Likelihood, None) => likelihood::fit(&variances, None, workers)?,
            (Estimator::Likelihood, Some(_)) => likelihood::fit_robustly(&variances, workers)?,
        };
        let count = if covariate.is_some() { len } else { 1 };
        let s2_prior = workers.tabulate(count, |feature| prior.s2(covariate, feature))?;
        let df_prior = prior.own_df.map_or(Ok(vec![prior.df]), |own| {
            let mut own = own.into_iter();
            let next = |(&s2, &df)| is_informative(s2, df).then(|| own.next()).flatten();
            memory::collect(len, s2.iter().zip(df).map(next).map(|own| own.unwrap_or(prior.df)))
        })?;
        (Some(options.estimator), s2_prior, df_prior)
    };

    let (s0, d0) = (PerFeature(&s2_prior), PerFeature(&df_prior));
    let posterior =
        workers.tabulate(len, |g| posterior_variance(s2[g], df[g], s0.at(g), d0.at(g)))?;
    // No feature can borrow more df than all have together.
    let pooled = variances.total_df();
    let total_df = workers.tabulate(len, |g| (d0.at(g) + df[g]).min(pooled))?;
    Ok(Posterior { estimator, s2_prior, df_prior, s2: posterior, df: total_df })
}

#[inline]
fn posterior_variance(s2: f64, df: f64, s2_prior: f64, df_prior: f64) -> f64 {
    // Either limit leaves only the prior, and the general form would give NaN.
    if df_prior == f64::INFINITY || df == 0.0 {
        return s2_prior;
    }
    (df_prior * s2_prior + df * s2) / (df_prior + df)
}
