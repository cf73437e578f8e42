//! The choice of score.

use super::directional::Dictionary;
use super::empirical::Empirical;
use super::kernel;
use super::mixture::FourGroups;
use super::region::Score;
use super::surface::{Grid, Ratio, Surface};
use crate::cfdr::training::counts::{Bins, Training};

#[derive(Clone, Copy)]
pub enum Estimator {
    Empirical,
    Parametric(Ratio),
    Kernel(Ratio),
    /// The local score of a known model.
    Oracle(FourGroups),
}

/// What is needed to fit a score to any fold's training tests.
pub enum Scorer<'a> {
    /// `z` holds the lower edges of the rows, which only the empirical score takes ungraded.
    Plain {
        estimator: Estimator,
        z: &'a [f64],
    },
    Directional(Dictionary),
}

impl Scorer<'_> {
    /// So many neighbouring rows differ only in their class.
    pub fn classes(&self) -> usize {
        match self {
            Self::Plain { .. } => 1,
            Self::Directional(dictionary) => dictionary.classes(),
        }
    }

    pub fn fit<'a>(
        &self,
        training: Training<'a>,
        bins: &'a Bins,
        grid: &'a Grid,
    ) -> Box<dyn Score + 'a> {
        let counts = || grid.counts(training);
        let (joint, ratio) = match *self {
            Self::Directional(ref dictionary) => {
                return Box::new(dictionary.score(&counts(), grid));
            }
            Self::Plain { estimator, z } => match estimator {
                Estimator::Empirical => {
                    return Box::new(Empirical::new(training, bins, true));
                }
                Estimator::Parametric(ratio) => {
                    (FourGroups::fit(&counts(), &grid.z, z).joint(&grid.z, z), ratio)
                }
                Estimator::Kernel(ratio) => {
                    (kernel::joint(&counts(), &training.margins(), ratio), ratio)
                }
                Estimator::Oracle(model) => (model.joint(&grid.z, z), Ratio::Local),
            },
        };
        Box::new(Surface::new(joint, ratio, training.margins().size[0], grid))
    }
}
