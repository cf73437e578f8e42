//! One analysis, for any covariates.
//!
//! p is first made uniform among null tests at every value of the covariates. Those then give each
//! test a row, a score is learned without the test's fold, and the fold's own tests say how the
//! nulls are spread over the rows. So a poor order of rows, or a poor score, costs only power.

use super::adjust::Analysis;
use crate::cfdr::input::checks::{check_lengths, check_study};
use crate::cfdr::input::pairs::{Histogram, Input, count, is_high, logarithms, z_scores};
use crate::cfdr::input::rows::{GRADE, Rows};
use crate::cfdr::input::signs::{SIDES, Signs, side};
use crate::cfdr::scores::directional::Dictionary;
use crate::cfdr::scores::estimator::{Estimator, Scorer};
use crate::cfdr::scores::surface::Ratio;
use crate::cfdr::shared_samples::several_traits::{Conditioned, Trait, condition_on_all};
use crate::cfdr::training::enrichment::EnrichmentScan;
use crate::cfdr::training::layout::{Fold, Layout};
use crate::cfdr::training::merge::Merge;
use crate::cfdr::training::null::{Null, RowNull};
use crate::cfdr::v_values::folds::{self, TrainingSet, VValues};
use crate::cfdr::v_values::leave_one_out;
use crate::multitest::Scale;
use crate::runtime::error::{Error, Result, ensure};
use crate::runtime::parallel::Workers;

/// A covariate that is a p-value, and so may share noise with p.
pub struct Given<'a> {
    pub name: &'a str,
    pub q: &'a [f64],
    pub signs: Signs<'a>,
    /// The correlation of the z-scores under the null, if known.
    pub correlation: Option<f64>,
}

pub struct Study<'a> {
    /// With several traits, NaN wherever one is missing.
    pub p: &'a [f64],
    pub given: &'a [Given<'a>],
    pub scale: Scale,
    /// Each test's level of every trait and then of every annotation. One trait alone needs none.
    pub levels: &'a [&'a [u8]],
    /// Each test's fold, or `None` for leave-one-out.
    pub folds: Option<&'a [u8]>,
    /// The tests that may train, if not all.
    pub train: Option<&'a [bool]>,
    pub estimator: Estimator,
    /// The null distribution of one trait alone, for the published method.
    pub null: Option<Null>,
}

/// What was learned of the covariates.
pub struct Fit {
    /// Of p with each trait, and signed where that has signs.
    pub correlations: Vec<f64>,
    /// The name of the score, if signs chose it.
    pub signed_score: Option<&'static str>,
    /// Of one trait alone.
    pub histogram: Option<Histogram>,
    /// For each covariate with levels, and each level: the tests, and those with a small p.
    pub strata: Vec<Vec<[u32; 2]>>,
}

/// v-values, and their Benjamini–Hochberg adjustment, for every test.
pub fn analyse(study: &Study, workers: &Workers) -> Result<(Analysis, Fit)> {
    study.check()?;
    let Study { p, given, scale, levels, .. } = *study;
    let input = Input { p, q: given.first().map_or(p, |given| given.q), scale };
    scale.check_every_test(p, "p", workers)?;
    let mut traits = Vec::new();
    for &Given { name, q, signs, correlation } in given {
        traits.push(Trait { z: z_scores(q, name, p, scale, workers)?, signs, correlation });
    }
    let mut ln_p = logarithms(p, input.q, scale, workers)?;
    let halves = count(ln_p.len(), 2, |i| half(ln_p[i]), workers)?;
    let n_tests = halves[0] as usize + halves[1] as usize;
    check_study(n_tests, halves[1] as usize)?;

    let Conditioned { correlations, follows_difference } =
        condition_on_all(&mut ln_p, &traits, n_tests, workers)?;
    let merge = match (levels, study.folds) {
        ([_, ..], Some(folds)) => {
            let signs: Vec<Signs> = given.iter().map(|given| given.signs).collect();
            Some(Merge::learn(&ln_p, levels, &signs, folds, study.train, workers)?)
        }
        _ => None,
    };
    // Covariates that add nothing to one trait leave it as it would be alone.
    let only = match merge.as_ref().map_or(&[][..], |merge| &merge.used) {
        [] if given.len() == 1 => Some(0),
        &[only] if only < given.len() && !follows_difference => Some(only),
        _ => None,
    };
    let only = only.map(|only| (traits.swap_remove(only), correlations[only]));
    drop(traits);
    let signed_score = match &only {
        Some((only, _)) => only.signs.are_given().then_some("directional"),
        None => study.is_signed().then_some("local-kernel"),
    };
    let (v_values, histogram) = match (only, &merge) {
        (Some((only, correlation)), _) => {
            let histogram = Histogram::new(&ln_p, &only.z, workers)?;
            check_corrected(&histogram, correlation)?;
            let v_values = by_one_trait(study, ln_p, only, &histogram, workers)?;
            (v_values, levels.is_empty().then_some(histogram))
        }
        (None, Some(merge)) => (by_merge(study, ln_p, merge, follows_difference, workers)?, None),
        (None, None) => unreachable!("several covariates were checked to have levels and folds"),
    };
    let strata = merge.map_or_else(Vec::new, |merge| merge.strata);
    Ok((
        Analysis::new(v_values, input, n_tests, workers)?,
        Fit { correlations, signed_score, histogram, strata },
    ))
}

/// 1 for p > ½, 0 for a smaller p, and 2 for NaN.
fn half(ln_p: f64) -> usize {
    usize::from(is_high(ln_p)) + 2 * usize::from(ln_p.is_nan())
}

/// The rows are those of z(q), each cut by sign if there are signs.
fn by_one_trait(
    study: &Study,
    ln_p: Vec<f64>,
    Trait { z: z_q, signs, .. }: Trait,
    histogram: &Histogram,
    workers: &Workers,
) -> Result<VValues> {
    let is_published = study.null.is_some();
    let rows = match study.estimator {
        Estimator::Empirical if is_published => Rows::new(&histogram.all),
        _ if signs.are_given() => Rows::graded(histogram.all.len(), 2.0 * GRADE),
        _ => Rows::graded(histogram.all.len(), GRADE),
    };
    let (z, mut row_of, mut n_rows) = (rows.z(), rows.of_each(&z_q, workers)?, rows.len());
    drop(z_q);
    let mut scorer = Scorer::Plain { estimator: study.estimator, z: &z };
    if signs.are_given() {
        // The commoner sign goes on top, so that it does not matter which one means agreement.
        let class = |i: usize| if ln_p[i].is_nan() { usize::MAX } else { side(signs.of(i)) };
        let counts = count(ln_p.len(), SIDES.len(), class, workers)?;
        let (sides, top) =
            (SIDES.len() as u16, if counts[side(-1)] > counts[side(1)] { -1 } else { 1 });
        workers.update(&mut row_of, |i, row| sides * row + side(top * signs.of(i)) as u16)?;
        n_rows *= SIDES.len();
        scorer = Scorer::Directional(Dictionary::new(&z, workers)?);
    }
    let layout = Layout::new(ln_p, &row_of, n_rows, study.folds, study.train, workers)?;
    drop(row_of);

    let null = study.null.map_or(RowNull::OwnTests, |null| RowNull::Given(null.tails(&z)));
    let is_trusted = is_published || matches!(study.estimator, Estimator::Oracle(_));
    let scan = (!is_trusted).then(|| EnrichmentScan::new(&layout));
    let training_set = |fold: &Fold| {
        let own = layout.tally(fold)?;
        let is_enriched = scan.as_ref().is_none_or(|scan| scan.is_enriched_without(&own));
        Ok(is_enriched.then_some(TrainingSet::AllBut(own)))
    };
    match study.folds {
        Some(_) => folds::v_values(&layout, &scorer, &null, training_set, workers),
        None => leave_one_out::v_values(&layout, &null, scan.as_ref(), workers),
    }
}

/// The rows are ranks in the order that each fold's training tests give to the covariates.
fn by_merge(
    study: &Study,
    ln_p: Vec<f64>,
    merge: &Merge,
    keeps_p: bool,
    workers: &Workers,
) -> Result<VValues> {
    let (z, row_of) = (merge.z(), merge.own_rows(workers)?);
    let layout = Layout::new(ln_p, &row_of, z.len(), study.folds, study.train, workers)?;
    drop(row_of);
    let bin_of = layout.training_bins(workers)?;
    let training_set = |fold: &Fold| match keeps_p {
        true => Ok(None),
        false => Ok(merge.tally(fold.label, &bin_of, &layout.bins)?.map(TrainingSet::Only)),
    };
    // A sign that goes against the rest calls for next to no weight. A ratio of tails never falls
    // below its mean over all rows, so it takes a ratio of densities to give that.
    let estimator =
        if study.is_signed() { Estimator::Kernel(Ratio::Local) } else { study.estimator };
    let scorer = Scorer::Plain { estimator, z: &z };
    folds::v_values(&layout, &scorer, &RowNull::OwnTests, training_set, workers)
}

impl Study<'_> {
    fn is_signed(&self) -> bool {
        self.given.iter().any(|given| given.signs.are_given())
    }

    fn check(&self) -> Result<()> {
        let (n, is_alone) = (self.p.len(), self.given.len() == 1 && self.levels.is_empty());
        for given in self.given {
            check_lengths(n, given.name, given.q.len())?;
            check_lengths(n, "signs", given.signs.0.map_or(n, <[i8]>::len))?;
        }
        self.levels.iter().try_for_each(|level| check_lengths(n, "a covariate", level.len()))?;
        let labels = self.folds.map_or(n, <[u8]>::len);
        ensure!(labels == n, "folds has {labels} labels for {n} tests. Give one for each test.");
        check_lengths(n, "train", self.train.map_or(n, <[bool]>::len))?;
        ensure!(
            is_alone || self.levels.len() >= self.given.len().max(1),
            "Each of several covariates needs its levels."
        );
        let is_empirical = matches!(self.estimator, Estimator::Empirical);
        let is_signed = self.is_signed();
        ensure!(
            self.folds.is_some()
                || (is_alone && is_empirical && !is_signed && self.train.is_none()),
            "Leave-one-out takes a single given without signs, and only the empirical estimator, \
             trained on all tests. Independent tests can go in any folds: pass \
             folds=np.arange(len(p)) % 10."
        );
        ensure!(
            (is_alone && !is_signed)
                || !(self.null.is_some() || matches!(self.estimator, Estimator::Oracle(_))),
            "null and an Oracle describe a single given without signs. Leave them out: each \
             fold's own tests stand for the null."
        );
        if is_signed && !is_empirical {
            return Err(Error::NeedsOption {
                before: "Effect directions have a score of their own. Leave ".into(),
                option: "estimator",
                after: " at its default, or give no signs.",
            });
        }
        Ok(())
    }
}

fn check_corrected(histogram: &Histogram, correlation: f64) -> Result<()> {
    if histogram.n_high() >= 2 {
        return Ok(());
    }
    Err(Error::NeedsOption {
        before: format!(
            "With a null correlation of {correlation:.2}, next to no p-value exceeds 0.5, so the \
             null cannot be fitted. Check "
        ),
        option: "null_correlation",
        after: ", and that p and given differ.",
    })
}
