//! Conditional false discovery rate (Liley and Wallace 2021, Biometrical Journal 63, 1096).
//!
//! - `pairs`, `overlap`, `rows` and `null` turn (p, q) into ln p, a row, and the rows' null tails.
//!   Nothing after them knows that the covariate was a p-value.
//! - `layout` groups the tests by fold and row, and `counts` counts the training tests.
//! - `score` draws the edge of the L-regions in each row, and `region` integrates any such edges.
//! - `folds`, `leave_one_out` and `curves` choose which tests train.

mod counts;
pub mod curves;
mod folds;
pub mod labels;
mod layout;
mod leave_one_out;
mod maximise;
mod null;
mod overlap;
mod pairs;
mod region;
mod rows;
mod score;

pub use layout::NO_FOLD;
pub use null::Null;
pub use overlap::MAX_CORRELATION;
pub use pairs::Input;

use crate::ensure;
use crate::error::Result;
use crate::multitest::{self, Method, Scale};
use crate::parallel::Workers;
use layout::Layout;
use null::RowNull;
use pairs::Pairs;
use rows::Rows;

const MIN_TESTS: usize = 100;
/// With fewer, the estimate is mostly noise.
const MIN_TESTS_FOR_CORRELATION: usize = 1000;
/// The null is learned from the tests with p > ½: half of the true nulls.
const MIN_HIGH: usize = 10;
const MIN_HIGH_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Each test's fold, or `None` for leave-one-out.
    pub folds: Option<&'a [u8]>,
    /// A null to use as it is. Otherwise it is fitted, and widened for folds that exceed it.
    pub null: Option<Null>,
    /// The correlation of the z-scores under the null, if known.
    pub correlation: Option<f64>,
}

pub struct Analysis {
    pub neg_log10_v: Vec<f64>,
    pub neg_log10_adj_v: Vec<f64>,
    pub null: Null,
    pub correlation: f64,
    pub n_tests: usize,
    pub n_folds: usize,
    /// The folds whose q exceed the fitted null.
    pub widened: Vec<usize>,
}

/// v-values, and their Benjamini–Hochberg adjustment, for every test.
pub fn analyse(input: Input, options: Options, workers: &Workers) -> Result<Analysis> {
    let mut pairs = Pairs::new(input, workers)?;
    let mut histogram = pairs.histogram(workers)?;
    let n_tests = histogram.n_tests();
    ensure!(
        n_tests >= MIN_TESTS,
        "Too few tests: {n_tests} have both p and given, and cFDR needs at least {MIN_TESTS} to \
         learn from. For a short list, use p_adjust on p alone."
    );
    let n_high = histogram.n_high();
    ensure!(
        n_high >= MIN_HIGH && n_high as f64 >= MIN_HIGH_SHARE * n_tests as f64,
        "Only {n_high} of {n_tests} p-values exceed 0.5, so the null cannot be fitted. They look \
         filtered to the significant ones: give every test, whatever its p-value."
    );

    let mut correlation = options.correlation.unwrap_or(0.0).abs();
    if options.correlation != Some(0.0) {
        let mixture = overlap::ScaleMixture::fit(&histogram.all);
        if options.correlation.is_none() {
            ensure!(
                n_tests >= MIN_TESTS_FOR_CORRELATION,
                "Too few tests to estimate the null correlation: {n_tests}, where it takes \
                 {MIN_TESTS_FOR_CORRELATION}. Pass null_correlation, which is 0 if the two \
                 studies share no samples."
            );
            correlation = mixture.estimate_correlation(&pairs, n_tests, workers)?;
        }
        if correlation > 0.0 {
            mixture.condition(&mut pairs, correlation, workers)?;
            histogram = pairs.histogram(workers)?;
            ensure!(
                histogram.n_high() >= 2,
                "With a null correlation of {correlation:.2}, next to no p-value exceeds 0.5, so \
                 the null cannot be fitted. Check null_correlation, and that p and given differ."
            );
        }
    }

    let null = options.null.unwrap_or_else(|| Null::fit(&histogram.high));
    let rows = Rows::new(&histogram.all);
    let row_null = RowNull::new(null.tails(&rows.z()), options.null.is_none());
    let row_of = rows.of_each(&pairs.z_q, workers)?;
    drop(pairs.z_q);
    let layout = Layout::new(pairs.ln_p, &row_of, rows.len(), options.folds, workers)?;
    drop(row_of);

    let n_folds = layout.folds.len();
    let (ln_v, widened) = match options.folds {
        Some(_) => folds::v_values(&layout, &row_null, workers)?,
        None => leave_one_out::v_values(&layout, &row_null, workers)?,
    };
    drop(layout);
    let mut neg_log10_v = ln_v;
    workers.update(&mut neg_log10_v, |_, ln_v| Scale::NegLog10.of_ln(ln_v))?;
    let neg_log10_adj_v =
        multitest::adjust(&neg_log10_v, Scale::NegLog10, Method::Bh, None, workers)?;
    Ok(Analysis { neg_log10_v, neg_log10_adj_v, null, correlation, n_tests, n_folds, widened })
}

/// Fits the null to all of `q`.
pub fn fit_null(q: &[f64], scale: Scale, workers: &Workers) -> Result<Null> {
    scale.check(q, "q", workers)?;
    let histogram = Pairs::new(Input { p: q, q, scale }, workers)?.histogram(workers)?;
    let n = histogram.n_tests();
    ensure!(
        n >= MIN_HIGH,
        "The null cannot be fitted to {n} values: it needs at least {MIN_HIGH}. Give the q of \
         every test whose p exceeds 0.5, from a study that was not filtered by significance."
    );
    Ok(Null::fit(&histogram.all))
}
