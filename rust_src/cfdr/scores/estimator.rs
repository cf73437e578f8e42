//! The choice of score.

use super::empirical::Empirical;
use super::kernel;
use super::mixture::FourGroups;
use super::region::Score;
use super::surface::{Grid, Ratio, Surface};
use crate::cfdr::training::counts::{Bins, Training};
use crate::cfdr::training::null::FoldNull;

#[derive(Clone, Copy)]
pub enum Estimator {
    Empirical,
    Parametric(Ratio),
    Kernel(Ratio),
    /// The local score of a known model.
    Oracle(FourGroups),
}

impl Estimator {
    /// The score for one tested fold. `z` holds the lower edges of the rows, which are graded for
    /// all but the empirical score.
    pub(crate) fn fit<'a>(
        self,
        training: Training<'a>,
        bins: &'a Bins,
        grid: &'a Grid,
        z: &[f64],
        null: &'a FoldNull,
    ) -> Box<dyn Score + 'a> {
        let counts = || grid.counts(training);
        let (joint, ratio) = match self {
            Self::Empirical => return Box::new(Empirical::new(training, bins, &null.raised, true)),
            Self::Parametric(ratio) => {
                (FourGroups::fit(&counts(), &grid.z, z).joint(&grid.z, z), ratio)
            }
            Self::Kernel(ratio) => (kernel::joint(&counts(), &training.margins(), ratio), ratio),
            Self::Oracle(model) => (model.joint(&grid.z, z), Ratio::Local),
        };
        Box::new(Surface::new(joint, ratio, training.margins().size[0], grid, &null.expected_share))
    }
}
