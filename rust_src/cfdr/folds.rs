//! v-values by fold removal: each fold is scored by the tests outside it.

use super::counts::Training;
use super::layout::{Grouped, Layout};
use super::null::RowNull;
use super::region::{Mass, Score};
use super::score::Empirical;
use crate::ensure;
use crate::error::Result;
use crate::parallel::Workers;

/// ln v in the order of the input, and the folds whose null was widened.
pub fn v_values(
    layout: &Layout,
    null: &RowNull,
    workers: &Workers,
) -> Result<(Vec<f64>, Vec<usize>)> {
    ensure!(
        layout.folds.len() > 1,
        "All tests are in one fold, which leaves none to train on. Give two or more folds, such \
         as chromosomes, or folds=\"leave-one-out\" if the tests are independent."
    );
    let prepared = workers.map(layout.folds.iter(), |fold| {
        let tally = layout.tally(fold);
        let null = null.for_fold(&tally.margins().high);
        (fold, tally, null)
    })?;
    let tasks: Vec<_> = (prepared.iter())
        .flat_map(|(fold, tally, null)| fold.pieces.iter().map(move |piece| (piece, tally, null)))
        .collect();
    let output = layout.output(workers)?;
    workers.for_each_with(tasks.into_iter(), Mass::default, |mass, (piece, tally, null)| {
        let training = Training { total: &layout.total, removed: Some(tally) };
        let score = Empirical::new(training, &layout.bins, &null.raised);
        output.set(&piece.tests, &ln_v(piece, score, &null.weights, mass));
    })?;
    let widened = prepared.iter().filter(|(.., null)| null.is_widened());
    Ok((output.into_vec(), widened.map(|(fold, ..)| fold.label).collect()))
}

/// ln v for the tests of a piece, under any score that was fitted without them.
fn ln_v(piece: &Grouped, mut score: impl Score, weights: &[f64], mass: &mut Mass) -> Vec<f64> {
    let mut levels = vec![0.0; piece.tests.len()];
    mass.clear();
    for (row, &weight) in weights.iter().enumerate().rev() {
        let counts = matters(weight);
        if counts || !piece.group(row).is_empty() {
            let (edge, scale) = score.row(row);
            edge.score(piece.group(row), scale.ln(), &mut levels[piece.range(row)]);
            if counts {
                mass.add(edge, scale, weight);
            }
        }
    }
    mass.evaluate(&mut levels);
    levels
}

/// Whether a row's null probability can show in a v-value. Edges in two rows differ by a factor
/// of at most n², which is below 2⁶⁴.
pub fn matters(weight: f64) -> bool {
    weight > 1e-30
}
