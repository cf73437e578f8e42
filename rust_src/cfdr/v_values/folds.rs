//! v-values by fold removal: each fold is scored by the tests outside it.

use crate::cfdr::scores::estimator::Scorer;
use crate::cfdr::scores::region::{NullMass, Score};
use crate::cfdr::scores::surface::Grid;
use crate::cfdr::training::counts::{Tally, Training};
use crate::cfdr::training::grouped::Grouped;
use crate::cfdr::training::layout::{Fold, Layout};
use crate::cfdr::training::null::{FoldNull, RowNull, Sizes};
use crate::numerics::special::{exp_each, ln_each};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{RUN, Workers};

/// p is at most this many times its score. A few large clumps of training tests could otherwise pass
/// for proof that a row holds no nulls, and a test there would be a hit whatever its p.
const MOST_P_OVER_SCORE: f64 = 2.0;

/// The tests that train for one fold: all but the fold's own, or exactly those counted.
pub enum TrainingSet {
    AllBut(Tally),
    Only(Tally),
}

impl TrainingSet {
    fn training<'a>(&'a self, layout: &'a Layout) -> Training<'a> {
        match self {
            Self::AllBut(own) => Training { total: &layout.total, removed: Some(own) },
            Self::Only(total) => Training { total, removed: None },
        }
    }
}

pub struct VValues {
    /// In the order of the input.
    pub ln_v: Vec<f64>,
    pub keeps_any_p: bool,
    pub n_folds: usize,
    pub p_alone: Vec<usize>,
}

/// A fold for which `training_set` has nothing keeps its p-values.
pub fn v_values(
    layout: &Layout,
    scorer: &Scorer,
    null: &RowNull,
    training_set: impl Fn(&Fold) -> Result<Option<TrainingSet>> + Sync,
    workers: &Workers,
) -> Result<VValues> {
    check_folds(layout)?;
    let margins = workers.map(layout.folds.iter(), Fold::margins)?;
    let sizes = Sizes::of(&margins);
    let prepared = workers.try_map(layout.folds.iter().zip(&margins), |(fold, own)| {
        let Some(training_set) = training_set(fold)? else { return Ok(None) };
        let training = training_set.training(layout).margins();
        let null = null.for_fold(own, &training, scorer.classes(), sizes);
        Ok(Some((training_set, null)))
    })?;
    let folds = || layout.folds.iter().zip(&prepared);
    let tasks: Vec<_> =
        folds().flat_map(|(fold, plan)| fold.pieces.iter().map(move |p| (p, plan))).collect();
    let (grid, output) = (Grid::new(&layout.bins), layout.output(workers)?);
    workers.try_for_each_with(tasks.into_iter(), NullMass::default, |mass, (piece, plan)| {
        let Some((training_set, null)) = plan else {
            output.keep_p(piece.tests.iter());
            return Ok(());
        };
        let mut score = scorer.fit(training_set.training(layout), &layout.bins, &grid);
        output.set(&piece.tests, &ln_v(piece, &mut *score, null, mass)?);
        Ok(())
    })?;
    Ok(VValues {
        ln_v: output.into_vec(),
        keeps_any_p: prepared.iter().any(Option::is_none),
        n_folds: layout.folds.len(),
        p_alone: folds().filter(|(_, plan)| plan.is_none()).map(|(fold, _)| fold.label).collect(),
    })
}

pub fn check_folds(layout: &Layout) -> Result<()> {
    ensure!(
        layout.folds.len() > 1,
        "All tests are in one fold, which leaves none to train on. Give two or more folds, such \
         as chromosomes, or folds=\"leave-one-out\" if the tests are independent."
    );
    Ok(())
}

/// ln v for the tests of a piece, under any score that was fitted without them.
fn ln_v(
    piece: &Grouped,
    score: &mut dyn Score,
    null: &FoldNull,
    mass: &mut NullMass,
) -> Result<Vec<f64>> {
    let mut levels = memory::zeros(piece.tests.len())?;
    let mut own_edges = memory::zeros(null.sample_size.map_or(0, |_| levels.len()))?;
    mass.clear();
    for (row, &weight) in null.weights.iter().enumerate().rev() {
        let (counts, range) = (is_material(weight), piece.range(row));
        if counts || !range.is_empty() {
            let (edge, scale) = score.row(row);
            let scale = scale * null.crowding[row];
            let scale = null.sample_size.map_or(scale, |_| scale.max(MOST_P_OVER_SCORE.recip()));
            let capped = null.sample_size.map(|_| edge.capped(MOST_P_OVER_SCORE * scale));
            let edge = capped.as_ref().unwrap_or(edge);
            edge.score(piece.group(row), scale.ln(), &mut levels[range.clone()]);
            if null.sample_size.is_some() {
                edge.ln_p_at(&levels[range.clone()], scale.ln(), &mut own_edges[range]);
            }
            if counts {
                mass.add(edge, scale, weight)?;
            }
        }
    }
    mass.evaluate(&mut levels)?;
    if let Some(size) = null.sample_size {
        // The tested point joins the sample. If it is null, its row is exchangeable with theirs,
        // so the mean of their edges is its exact null probability, however few they are.
        let (ln_others, ln_own) = ((size / (size + 1.0)).ln(), -size.ln_1p());
        for (ln_v, parts) in levels.chunks_mut(RUN).zip(own_edges.chunks_mut(RUN)) {
            for (ln_v, part) in ln_v.iter_mut().zip(&mut *parts) {
                let (others, own) = (*ln_v + ln_others, *part + ln_own);
                (*ln_v, *part) = (if own > others { own } else { others }, -(others - own).abs());
            }
            exp_each(parts);
            parts.iter_mut().for_each(|part| *part += 1.0);
            ln_each(parts);
            ln_v.iter_mut().zip(parts).for_each(|(ln_v, part)| *ln_v = (*ln_v + *part).min(0.0));
        }
    }
    Ok(levels)
}

/// Whether a row's null probability can show in a v-value. Edges in two rows differ by a factor
/// of at most about n², which is below 2⁶⁴.
pub fn is_material(weight: f64) -> bool {
    weight > 1e-30
}
