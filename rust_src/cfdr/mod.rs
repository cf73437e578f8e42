//! Conditional false discovery rate (Liley and Wallace 2021, Biometrical Journal 63, 1096).
//!
//! - `single` turns (p, q) into ln p, a row, and the rows' null tails, with `pairs`, `overlap`,
//!   `rows` and `null`. `several` does so for any covariates, with `regression`,
//!   `levels` and `merge`.
//! - `layout` groups the tests by fold and row, and `counts` counts the training tests.
//! - `evidence` asks whether they show any enrichment.
//! - An `estimator` draws the edge of the L-regions in each row: `score` from the counts, or
//!   `surface` from a `mixture` or a `kernel` estimate. `region` integrates any such edges.
//! - `folds`, `leave_one_out` and `curves` choose which tests train.
//! - `clumps` decides whether a hit needs a small p of its own.

mod clumps;
mod counts;
pub mod curves;
mod estimator;
mod evidence;
mod folds;
mod kernel;
pub mod labels;
mod layout;
mod leave_one_out;
pub mod levels;
mod maximise;
mod merge;
mod mixture;
mod null;
mod overlap;
mod pairs;
mod region;
mod regression;
mod rows;
mod score;
pub mod several;
mod signs;
pub mod single;
mod surface;

pub use estimator::Estimator;
pub use layout::NO_FOLD;
pub use mixture::FourGroups;
pub use null::Null;
pub use overlap::MAX_CORRELATION;
pub use pairs::Input;
pub use rows::CELL_WIDTH;
pub use surface::Ratio;

use crate::ensure;
use crate::error::Result;
use crate::multitest::{self, Method, Scale};
use crate::parallel::Workers;
use folds::Scored;
use layout::KEEP_P;

const MIN_TESTS: usize = 100;
/// The null is learned from the tests with p > ½: half of the true nulls.
const MIN_HIGH: usize = 10;
const MIN_HIGH_SHARE: f64 = 0.05;

pub struct Analysis {
    pub neg_log10_v: Vec<f64>,
    pub neg_log10_adj_v: Vec<f64>,
    pub n_tests: usize,
    pub n_folds: usize,
    /// The folds whose covariate exceeds the null.
    pub widened: Vec<usize>,
    /// The folds whose training tests show no enrichment.
    pub p_alone: Vec<usize>,
    /// If so, a hit needs a small p of its own.
    pub is_clumped: bool,
}

impl Analysis {
    /// `input` supplies the p-values that are kept. They are not corrected for shared samples: with
    /// no weight on q they are uniform as they stand, and a noisy correction would only spoil that.
    ///
    /// Clumps are looked for only if there are `folds`.
    fn new(
        scored: Scored,
        input: Input,
        n_tests: usize,
        folds: Option<&[u8]>,
        workers: &Workers,
    ) -> Result<Self> {
        let Scored { ln_v: mut neg_log10_v, keeps_any_p, n_folds, widened, p_alone } = scored;
        if keeps_any_p {
            let ln_p = pairs::logarithms(input.p, input.q, input.scale, workers)?;
            workers
                .update(&mut neg_log10_v, |i, ln_v| if ln_v == KEEP_P { ln_p[i] } else { ln_v })?;
        }
        workers.update(&mut neg_log10_v, |_, ln_v| Scale::NegLog10.of_ln(ln_v))?;
        let mut neg_log10_adj_v =
            multitest::adjust(&neg_log10_v, Scale::NegLog10, Method::Bh, None, workers)?;
        let is_clumped = match folds {
            Some(folds) => clumps::are_clumped(&neg_log10_adj_v, folds, workers)?,
            None => false,
        };
        if is_clumped {
            clumps::require_own_evidence(&mut neg_log10_adj_v, input.p, input.scale, workers)?;
        }
        Ok(Self { neg_log10_v, neg_log10_adj_v, n_tests, n_folds, widened, p_alone, is_clumped })
    }
}

/// The adjusted v-values of a conjunction, from the larger v and the larger p of each test.
///
/// A false hit can be null for either trait, and each kind can use up the whole rate.
pub fn adjust_conjunction(
    neg_log10_v: &[f64],
    p: &[f64],
    scale: Scale,
    is_clumped: bool,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let mut adjusted = multitest::adjust(neg_log10_v, Scale::NegLog10, Method::Bh, None, workers)?;
    workers.update(&mut adjusted, |_, value| Scale::NegLog10.times(value, 2.0))?;
    if is_clumped {
        clumps::require_own_evidence(&mut adjusted, p, scale, workers)?;
    }
    Ok(adjusted)
}

/// Refuses a study that is too small, or was filtered by significance.
fn check_study(n_tests: usize, n_high: usize) -> Result<()> {
    ensure!(
        n_tests >= MIN_TESTS,
        "Too few tests: {n_tests} have both p and a covariate, and cFDR needs at least \
         {MIN_TESTS} to learn from. For a short list, use p_adjust on p alone."
    );
    ensure!(
        n_high >= MIN_HIGH && n_high as f64 >= MIN_HIGH_SHARE * n_tests as f64,
        "Only {n_high} of {n_tests} p-values exceed 0.5, so the null cannot be fitted. They look \
         filtered to the significant ones: give every test, whatever its p-value."
    );
    Ok(())
}
