//! From estimates and variances to p-values, ranked tables and calls.

pub mod calls;
pub mod table;
pub mod two_groups;

use crate::data::per_feature::PerFeature;
use crate::multitest::Scale;
use crate::numerics::special::{Distribution, FisherF, TwoSidedT, exp_each, ln_add_exp};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{RUN, Workers, ranges};

/// A statistic for each feature, with its p-value on both scales.
pub struct Tested {
    pub statistic: Vec<f64>,
    pub p: Vec<f64>,
    pub neg_log10_p: Vec<f64>,
}

impl Tested {
    /// `test` gives a feature's statistic and ln p.
    fn new(
        len: usize,
        test: impl Fn(usize) -> (f64, f64) + Sync,
        workers: &Workers,
    ) -> Result<Self> {
        let zeros = || memory::zeros::<f64>(len);
        let (mut statistic, mut p, mut neg_log10_p) = (zeros()?, zeros()?, zeros()?);
        let size = workers.stretch(len);
        let columns =
            statistic.chunks_mut(size).zip(p.chunks_mut(size)).zip(neg_log10_p.chunks_mut(size));
        workers.for_each(
            ranges(len, size).zip(columns),
            |(features, ((statistic, p), logs))| {
                let runs =
                    statistic.chunks_mut(RUN).zip(p.chunks_mut(RUN)).zip(logs.chunks_mut(RUN));
                for (first, ((statistic, p), logs)) in features.step_by(RUN).zip(runs) {
                    for (g, (statistic, ln_p)) in (first..).zip(statistic.iter_mut().zip(&mut *p)) {
                        (*statistic, *ln_p) = test(g);
                    }
                    logs.iter_mut()
                        .zip(&*p)
                        .for_each(|(log, &ln_p)| *log = Scale::NegLog10.of_ln(ln_p));
                    exp_each(p);
                }
            },
        )?;
        Ok(Self { statistic, p, neg_log10_p })
    }
}

/// A variance of zero supports no test.
#[inline]
fn positive_or_nan(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

pub fn standard_errors(unscaled: &[f64], s2: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    ensure!(unscaled.len() == s2.len(), "Give one variance for each estimate.");
    workers.tabulate(s2.len(), |g| unscaled[g] * s2[g].sqrt())
}

/// Tests whether each true value is further than `threshold` from 0 (McCarthy and Smyth 2009).
/// At a threshold of 0 this is the two-sided t-test.
pub fn t_tests(
    estimate: &[f64],
    se: &[f64],
    df: PerFeature,
    threshold: f64,
    workers: &Workers,
) -> Result<Tested> {
    let len = estimate.len();
    ensure!(se.len() == len, "Give one standard error for each estimate.");
    df.check(len)?;
    let tails = TwoSidedT::new(len, |g| df.at(g));
    let test = |g: usize| {
        let (size, se, df) = (estimate[g].abs(), positive_or_nan(se[g]), df.at(g));
        if threshold == 0.0 {
            return (estimate[g] / se, tails.ln_p(size / se, df));
        }
        let t = (size - threshold).clamp(0.0, f64::INFINITY).copysign(estimate[g]) / se + 0.0;
        let tail = |edge: f64| tails.ln_sf((size - edge) / se, df);
        (t, ln_add_exp(tail(threshold), tail(-threshold)).clamp(f64::NEG_INFINITY, 0.0))
    };
    Tested::new(len, test, workers)
}

/// Tests sums of squares `ss` on `df1` against variances `s2` on `df2` degrees of freedom.
pub fn f_tests(
    ss: &[f64],
    df1: &[f64],
    s2: &[f64],
    df2: &[f64],
    workers: &Workers,
) -> Result<Tested> {
    let len = ss.len();
    ensure!([df1.len(), s2.len(), df2.len()] == [len; 3], "The statistics differ in length.");
    let usual = (len > 0).then(|| ((df1[0], df2[0]), FisherF::new(df1[0], df2[0])));
    let test = |g: usize| {
        let f = ss[g] / df1[g] / positive_or_nan(s2[g]);
        match usual {
            Some((df, distribution)) if df == (df1[g], df2[g]) => (f, distribution.ln_sf(f)),
            _ => (f, FisherF::new(df1[g], df2[g]).ln_sf(f)),
        }
    };
    Tested::new(len, test, workers)
}
