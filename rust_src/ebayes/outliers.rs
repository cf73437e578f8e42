//! Smaller prior df for features whose variance is too large for the bulk (Phipson et al. 2016).

use std::f64::consts::LN_2;

use crate::data::per_feature::PerFeature;
use crate::numerics::quantiles::mean_ranks;
use crate::numerics::sort::{Ranking, rank, unrank};
use crate::numerics::special::{Distribution, FisherF};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// Each variance over its prior value, with its upper tail under the prior.
pub(super) struct Ratios<'a> {
    f: Vec<f64>,
    df: PerFeature<'a>,
    pub ln_upper: Vec<f64>,
}

impl<'a> Ratios<'a> {
    pub fn new(f: Vec<f64>, df: &'a [f64], df_prior: f64, workers: &Workers) -> Result<Self> {
        let most = df.iter().copied().fold(0.0, f64::max) as usize;
        let by_df: Vec<_> = (0..=most).map(|df| FisherF::new(df as f64, df_prior)).collect();
        let df = PerFeature(df);
        let ln_upper = workers.tabulate(f.len(), |g| by_df[df.at(g) as usize].ln_sf(f[g]))?;
        Ok(Self { f, df, ln_upper })
    }

    /// Each feature's prior df, or `None` if all keep the bulk's.
    pub fn own_df(&self, bulk: f64, workers: &Workers) -> Result<Option<Vec<f64>>> {
        let len = self.f.len();
        // The chance of being no outlier: the tail under the prior over the observed tail.
        let Ranking { sorted, order } = rank(len, |g| self.f[g], workers)?;
        let tails = mean_ranks(&sorted).map(|rank| (len as f64 - rank + 0.5) / len as f64);
        let observed = memory::collect(len, tails)?;
        let mut ordinary = unrank(&observed, &order, workers)?;
        workers
            .update(&mut ordinary, |g, observed| (self.ln_upper[g].exp() / observed).min(1.0))?;
        if ordinary.iter().all(|&chance| chance == 1.0) {
            return Ok(None);
        }

        let order = rank(len, |g| self.ln_upper[g], workers)?.order;
        let ranked = |k: usize| ordinary[order[k] as usize];
        let most_extreme = order[0] as usize;
        let mut own;
        if bulk == f64::INFINITY {
            let pooled = len as f64 * self.df.at(most_extreme);
            own = workers
                .tabulate(len, |k| if ranked(k) < 1.0 { ranked(k) * pooled } else { bulk })?;
        } else {
            let outlier = self.df_for_median(most_extreme, bulk);
            own = workers.tabulate(len, |k| ranked(k) * bulk + (1.0 - ranked(k)) * outlier)?;
            level_leading_run(&mut own);
        }
        (1..len).for_each(|k| own[k] = own[k].max(own[k - 1]));
        unrank(&own, &order, workers).map(Some)
    }

    /// Two steps towards the prior df under which this feature's ratio would be the median.
    fn df_for_median(&self, feature: usize, bulk: f64) -> f64 {
        let first = bulk * -LN_2 / self.ln_upper[feature];
        if first == 0.0 {
            return 0.0;
        }
        first * -LN_2 / FisherF::new(self.df.at(feature), first).ln_sf(self.f[feature])
    }
}

/// Sets the leading run that has the smallest mean to that mean.
fn level_leading_run(values: &mut [f64]) {
    let (mut total, mut smallest, mut len) = (0.0, f64::INFINITY, 0);
    for (index, value) in values.iter().enumerate() {
        total += value;
        if total / ((index + 1) as f64) < smallest {
            (smallest, len) = (total / (index + 1) as f64, index + 1);
        }
    }
    values[..len].fill(smallest);
}
