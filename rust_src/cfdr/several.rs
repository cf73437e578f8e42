//! The analysis with annotations or several covariates, which each fold's training tests merge
//! into one.

use super::estimator::Estimator;
use super::folds::{self, Lesson};
use super::layout::{Fold, Layout};
use super::merge::Merge;
use super::null::RowNull;
use super::pairs::{Input, is_high, logarithms, z_scores};
use super::regression::{Conditioned, condition_on_all};
use super::{Analysis, check_study};
use crate::ensure;
use crate::error::Result;
use crate::multitest::Scale;
use crate::parallel::Workers;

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
    let lesson = |fold: &Fold| match follows_difference {
        true => None,
        false => merge.tally(fold.label, &bin_of, &layout.bins).map(Lesson::Only),
    };
    let scored = folds::v_values(&layout, estimator, &z, &RowNull::OwnShares, lesson, workers)?;
    drop(layout);
    let analysis = Analysis::new(scored, Input { p, q: p, scale }, n_tests, Some(folds), workers)?;
    Ok((analysis, Fit { correlations, strata: merge.strata }))
}
