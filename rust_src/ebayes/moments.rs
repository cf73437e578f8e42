//! The prior from the mean and variance of the log variances (Smyth 2004; Law et al. 2014).

use super::prior::{Prior, Trend};
use super::variances::Variances;
use crate::numerics::dense::{dot, sum};
use crate::numerics::smooth::NaturalSpline;
use crate::numerics::special::gamma::{log_minus_digamma, trigamma, trigamma_inverse};
use crate::numerics::special::ln_each;
use crate::runtime::error::Result;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

pub(super) fn fit(variances: &Variances, workers: &Workers) -> Result<Prior> {
    let Variances { s2, df, .. } = variances;
    let (len, covariate) = (variances.len(), variances.covariate.as_deref());
    let (floor, bias) = (variances.floor(1e-5)?, variances.by_half_df(log_minus_digamma));
    let e = |first: usize, run: &mut [f64]| {
        run.iter_mut().zip(&s2[first..]).for_each(|(e, s2)| *e = s2.max(floor));
        ln_each(run);
        run.iter_mut().zip(&df[first..]).for_each(|(e, &df)| *e += bias[df as u32 as usize]);
    };

    let (trend, mean, squares, rank) = match covariate {
        Some(x) => {
            let e = workers.tabulate_runs(len, e)?;
            let spline =
                NaturalSpline::fit(x, &e, 2 + usize::from(len >= 6) + usize::from(len >= 30))?;
            let squares = workers.sum(len, |g| (e[g] - spline.at(x[g])).powi(2))?;
            let rank = spline.rank;
            (Trend::Spline(spline), 0.0, squares, rank)
        }
        None => {
            // One pass will do: about one of the values themselves, the squares hardly cancel.
            let origin = s2[0].max(floor).ln() + bias[df[0] as usize];
            let blocks = workers.map(ranges(len, BLOCK), |block| {
                let mut run = vec![0.0; block.len()];
                e(block.start, &mut run);
                run.iter_mut().for_each(|e| *e -= origin);
                (sum(&run), dot(&run, &run))
            })?;
            let (sum, squares) = blocks.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            (Trend::Flat, origin + sum / len as f64, squares - sum * sum / len as f64, 1)
        }
    };
    let sampling = dot(&variances.by_half_df(trigamma), &variances.df_counts) / len as f64;
    let excess = squares / (len - rank) as f64 - sampling;

    let half_df = if excess > 0.0 { trigamma_inverse(excess) } else { f64::INFINITY };
    let ln_scale = if excess > 0.0 || covariate.is_some() {
        mean - log_minus_digamma(half_df)
    } else {
        // With one true variance, the plain mean estimates it best.
        (workers.sum(len, |g| s2[g].max(floor))? / len as f64).ln()
    };
    Ok(Prior { df: 2.0 * half_df, trend, ln_scale, own_df: None })
}
