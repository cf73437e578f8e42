//! B, the log odds that a coefficient is not zero (Lönnstedt and Speed 2002; Smyth 2004).

use crate::data::lanes::widest;
use crate::data::per_feature::PerFeature;
use crate::multitest::Scale;
use crate::numerics::quantiles::median;
use crate::numerics::special::{AbsT, Distribution, ln_each};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, RUN, Workers};

pub struct Statistics<'a> {
    pub t: &'a [f64],
    pub unscaled_se: &'a [f64],
    pub df: &'a [f64],
    pub neg_log10_p: &'a [f64],
    /// The features from most to least significant, with the untested last.
    pub order: &'a [u32],
    pub df_prior: PerFeature<'a>,
    pub s2_prior: &'a [f64],
}

/// B for each feature, if a share `proportion` has a true coefficient, with a standard deviation
/// that lies within `effect_sd`.
pub fn log_odds(
    statistics: &Statistics,
    proportion: f64,
    effect_sd: (f64, f64),
    workers: &Workers,
) -> Result<Vec<f64>> {
    let Statistics { t, unscaled_se, df, neg_log10_p, order, df_prior, .. } = *statistics;
    let lens = [unscaled_se.len(), df.len(), neg_log10_p.len(), order.len()];
    ensure!(lens.iter().all(|&len| len == t.len()), "The statistics differ in length.");
    df_prior.check(t.len())?;
    let v0 = effect_variance(statistics, proportion, effect_sd, workers)?;
    let prior_odds = (proportion / (1.0 - proportion)).ln();
    workers.tabulate_runs(t.len(), |first, b| {
        let (mut ratios, mut quotients) = ([0.0; RUN], [0.0; RUN]);
        let (ratios, quotients) = (&mut ratios[..b.len()], &mut quotients[..b.len()]);
        let (t, se, df) =
            (&t[first..][..b.len()], &unscaled_se[first..][..b.len()], &df[first..][..b.len()]);
        widest(
            #[inline(always)]
            || {
                for k in 0..b.len() {
                    let (ratio, square) =
                        (1.0 + v0 / (se[k] * se[k]), (t[k] * t[k]).clamp(0.0, 1e300));
                    (ratios[k], quotients[k]) =
                        (ratio, (square + df[k]) / (square / ratio + df[k]));
                }
            },
        );
        b.copy_from_slice(ratios);
        ln_each(b);
        ln_each(quotients);
        for k in 0..b.len() {
            let kernel = match df_prior.at(first + k) > 1e6 {
                true => 0.5 * (t[k] * t[k]) * (1.0 - 1.0 / ratios[k]),
                false => 0.5 * (1.0 + df[k]) * quotients[k],
            };
            b[k] = prior_odds - 0.5 * b[k] + kernel;
        }
    })
}

/// v₀, the unscaled variance of true coefficients, by matching the largest |t| to their ranks.
fn effect_variance(
    statistics: &Statistics,
    proportion: f64,
    effect_sd: (f64, f64),
    workers: &Workers,
) -> Result<f64> {
    let Statistics { t, unscaled_se, df, neg_log10_p, order, s2_prior, .. } = *statistics;
    let tested = order.partition_point(|&g| !neg_log10_p[g as usize].is_nan()) as f64;
    let top = (0.5 * proportion * tested).ceil();
    let share = proportion.max(top / tested);
    let blocks = workers.map(df.chunks(8 * BLOCK).zip(t.chunks(8 * BLOCK)), |(df, t)| {
        // Positive floats order as their bits do, and a maximum of integers is quicker.
        df.iter().zip(t).map(|(df, t)| if t.is_nan() { 0 } else { df.to_bits() }).max()
    })?;
    let most_df = f64::from_bits(blocks.into_iter().flatten().max().unwrap_or(0));
    let distribution = AbsT::new(most_df);
    let known = s2_prior.iter().copied().filter(|&s2| s2 > 0.0);
    let typical = median(&mut memory::collect(s2_prior.len(), known)?);
    let (least, most) = (effect_sd.0.powi(2) / typical, effect_sd.1.powi(2) / typical);

    let estimates = workers.tabulate_slow(top as usize, |rank| {
        let g = order[rank] as usize;
        let ln_p = Scale::NegLog10.to_ln(neg_log10_p[g]);
        let true_tail = ((rank as f64 + 0.5) / tested - (1.0 - share) * ln_p.exp()) / share;
        if true_tail <= ln_p.exp() {
            return least;
        }
        let size = if df[g] == most_df { t[g] } else { distribution.ln_isf(ln_p) };
        let inflation = (size / distribution.ln_isf(true_tail.ln())).powi(2) - 1.0;
        (unscaled_se[g].powi(2) * inflation).max(least).min(most)
    })?;
    Ok(estimates.iter().sum::<f64>() / top)
}
