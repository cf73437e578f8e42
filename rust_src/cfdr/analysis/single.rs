//! The analysis with one covariate that is a p-value, whose order and null model are known.

use super::adjust::Analysis;
use crate::cfdr::input::checks::{MIN_HIGH, check_study};
use crate::cfdr::input::pairs::{Histogram, Input, Pairs, count, z_scores};
use crate::cfdr::input::rows::{CELLS, Rows, cell};
use crate::cfdr::scores::estimator::Estimator;
use crate::cfdr::shared_samples::one_trait::{Correlation, ScaleMixture};
use crate::cfdr::training::enrichment::EnrichmentScan;
use crate::cfdr::training::layout::{Fold, Layout};
use crate::cfdr::training::null::{Null, RowNull};
use crate::cfdr::v_values::folds::{self, TrainingSet};
use crate::cfdr::v_values::leave_one_out;
use crate::multitest::Scale;
use crate::runtime::error::{Error, Result, ensure};
use crate::runtime::parallel::Workers;

#[derive(Clone, Copy)]
pub enum NullChoice {
    /// Fitted, and replaced by each fold's own shares if it fits badly.
    Automatic,
    /// Fitted with t tails on these degrees of freedom.
    WithTails(f64),
    /// Used as it is, with no test for enrichment. With a correlation of 0, there is none for
    /// clumps either: the published method.
    Given(Null),
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Each test's fold, or `None` for leave-one-out.
    pub folds: Option<&'a [u8]>,
    /// The tests that may train, if not all.
    pub train: Option<&'a [bool]>,
    pub estimator: Estimator,
    pub null: NullChoice,
    /// The correlation of the z-scores under the null, if known.
    pub correlation: Option<f64>,
}

/// What was learned of the covariate.
pub struct Fit {
    pub null: Null,
    pub is_null_used: bool,
    pub correlation: f64,
    pub histogram: Histogram,
}

/// v-values, and their Benjamini–Hochberg adjustment, for every test.
pub fn analyse(input: Input, options: Options, workers: &Workers) -> Result<(Analysis, Fit)> {
    let is_empirical = matches!(options.estimator, Estimator::Empirical);
    ensure!(
        options.folds.is_some() || (is_empirical && options.train.is_none()),
        "Leave-one-out takes only the empirical estimator, trained on all tests. Independent \
         tests can go in any folds: pass folds=np.arange(len(p)) % 10."
    );
    let mut pairs = Pairs::new(input, workers)?;
    let mut histogram = Histogram::new(&pairs.ln_p, &pairs.z_q, workers)?;
    let n_tests = histogram.n_tests();
    check_study(n_tests, histogram.n_high())?;

    let mut correlation = 0.0;
    if options.correlation != Some(0.0) {
        let mixture = ScaleMixture::fit(&histogram.all);
        let rho = match options.correlation {
            Some(rho) => Correlation::known(rho),
            None => mixture.null_correlation(&pairs.ln_p, &pairs.z_q, n_tests, workers)?,
        };
        mixture.condition(&mut pairs.ln_p, &pairs.z_q, rho, workers)?;
        correlation = rho.for_mean;
        histogram = Histogram::new(&pairs.ln_p, &pairs.z_q, workers)?;
        if histogram.n_high() < 2 {
            return Err(Error::NeedsOption {
                before: format!(
                    "With a null correlation of {correlation:.2}, next to no p-value exceeds 0.5, \
                     so the null cannot be fitted. Check "
                ),
                option: "null_correlation",
                after: ", and that p and given differ.",
            });
        }
    }

    let rows = match is_empirical {
        true => Rows::new(&histogram.all),
        false => Rows::graded(histogram.all.len()),
    };
    let z = rows.z();
    let null = match options.null {
        NullChoice::Automatic => Null::fit(&histogram.high, f64::INFINITY),
        NullChoice::WithTails(df) => Null::fit(&histogram.high, df),
        NullChoice::Given(null) => null,
    };
    let row_null = match options.null {
        NullChoice::Given(_) => RowNull::Given(null.tails(&z)),
        NullChoice::Automatic if !null.fits(&histogram.high) => RowNull::OwnShares,
        _ => RowNull::Fitted(null.tails(&z)),
    };
    let row_of = rows.of_each(&pairs.z_q, workers)?;
    drop(pairs.z_q);
    let layout =
        Layout::new(pairs.ln_p, &row_of, rows.len(), options.folds, options.train, workers)?;
    drop(row_of);

    let is_trusted =
        matches!(row_null, RowNull::Given(_)) || matches!(options.estimator, Estimator::Oracle(_));
    let scan = (!is_trusted).then(|| EnrichmentScan::new(&layout));
    let training_set = |fold: &Fold| {
        let own = layout.tally(fold)?;
        let is_enriched = scan.as_ref().is_none_or(|scan| scan.is_enriched_without(&own));
        Ok(is_enriched.then_some(TrainingSet::AllBut(own)))
    };
    let v_values = match options.folds {
        Some(_) => {
            folds::v_values(&layout, options.estimator, &z, &row_null, training_set, workers)?
        }
        None => leave_one_out::v_values(&layout, &row_null, scan.as_ref(), workers)?,
    };
    drop(layout);
    let is_null_used = !matches!(row_null, RowNull::OwnShares);
    let fit = Fit { null, is_null_used, correlation, histogram };
    let is_published =
        matches!(options.null, NullChoice::Given(_)) && options.correlation == Some(0.0);
    let folds = options.folds.filter(|_| !is_published);
    Ok((Analysis::new(v_values, input, n_tests, folds, workers)?, fit))
}

/// Fits the null to all of `q`, with t tails on `df` degrees of freedom.
pub fn fit_null(q: &[f64], scale: Scale, df: f64, workers: &Workers) -> Result<Null> {
    let z = z_scores(q, "given", q, scale, workers)?;
    let counts = count((&z, &z), CELLS, |z, _| cell(z), workers)?;
    let n: usize = counts.iter().map(|&count| count as usize).sum();
    ensure!(
        n >= MIN_HIGH,
        "The null cannot be fitted to {n} values: it needs at least {MIN_HIGH}. Give the q of \
         every test whose p exceeds 0.5, from a study that was not filtered by significance."
    );
    Ok(Null::fit(&counts, df))
}
