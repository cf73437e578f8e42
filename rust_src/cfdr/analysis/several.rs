//! The analysis with annotations or several covariates, which each fold's training tests merge
//! into one.

use super::adjust::Analysis;
use crate::cfdr::input::checks::check_study;
use crate::cfdr::input::pairs::{Input, is_high, logarithms, z_scores};
use crate::cfdr::scores::estimator::Estimator;
use crate::cfdr::shared_samples::several_traits::{Conditioned, condition_on_all};
use crate::cfdr::training::layout::{Fold, Layout};
use crate::cfdr::training::merge::Merge;
use crate::cfdr::training::null::RowNull;
use crate::cfdr::v_values::folds::{self, TrainingSet};
use crate::multitest::Scale;
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::Workers;

/// A covariate that is a p-value, and so may share noise with p.
pub struct Given<'a> {
    pub name: &'a str,
    pub q: &'a [f64],
    pub correlation: Option<f64>,
}

pub struct Study<'a> {
    /// NaN wherever a covariate is missing.
    pub p: &'a [f64],
    pub given: &'a [Given<'a>],
    pub scale: Scale,
    /// Each test's level of every covariate, those in `given` included.
    pub levels: &'a [&'a [u8]],
    pub folds: &'a [u8],
    pub train: Option<&'a [bool]>,
}

/// What was learned of the covariates.
pub struct Fit {
    pub correlations: Vec<f64>,
    /// For each covariate and level: the tests, and those with a small p.
    pub strata: Vec<Vec<[u32; 2]>>,
}

pub fn analyse(study: Study, estimator: Estimator, workers: &Workers) -> Result<(Analysis, Fit)> {
    let Study { p, given, scale, levels, folds, train } = study;
    let lengths = given.iter().map(|given| given.q.len()).chain(levels.iter().map(|l| l.len()));
    ensure!(
        lengths.chain([folds.len()]).chain(train.map(<[bool]>::len)).all(|len| len == p.len()),
        "The covariates, folds and train must each have one value for every test."
    );
    scale.check_every_test(p, "p", workers)?;
    let mut ln_p = logarithms(p, p, scale, workers)?;
    let n_tests = ln_p.iter().filter(|ln_p| !ln_p.is_nan()).count();
    check_study(n_tests, ln_p.iter().filter(|&&ln_p| is_high(ln_p)).count())?;

    let mut z = Vec::new();
    for given in given {
        z.push(z_scores(given.q, given.name, p, scale, workers)?);
    }
    let known: Vec<_> = given.iter().map(|given| given.correlation).collect();
    let Conditioned { correlations, follows_difference } =
        condition_on_all(&mut ln_p, &z, &known, workers)?;
    drop(z);

    let merge = Merge::learn(&ln_p, levels, folds, train, workers)?;
    let z = merge.z();
    let layout =
        Layout::new(ln_p, &merge.own_rows(workers)?, z.len(), Some(folds), train, workers)?;
    let bin_of = layout.training_bins(workers)?;
    let training_set = |fold: &Fold| match follows_difference {
        true => Ok(None),
        false => Ok(merge.tally(fold.label, &bin_of, &layout.bins)?.map(TrainingSet::Only)),
    };
    let v_values =
        folds::v_values(&layout, estimator, &z, &RowNull::OwnShares, training_set, workers)?;
    drop(layout);
    let analysis =
        Analysis::new(v_values, Input { p, q: p, scale }, n_tests, Some(folds), workers)?;
    Ok((analysis, Fit { correlations, strata: merge.strata }))
}
