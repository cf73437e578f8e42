//! The published steps, for inspection and plots: estimates of the cFDR, L-curves as arrays, and
//! their integrals.

use crate::cfdr::input::checks::{MIN_HIGH, check_study};
use crate::cfdr::input::pairs::{Histogram, Input, Pairs, count, z_scores};
use crate::cfdr::input::rows::{CELLS, Rows, cell};
use crate::cfdr::scores::empirical::Empirical;
use crate::cfdr::scores::region::{Score, inclusive};
use crate::cfdr::training::counts::Training;
use crate::cfdr::training::grouped::{Test, by_descending_row};
use crate::cfdr::training::layout::Layout;
use crate::cfdr::training::null::Null;
use crate::cfdr::v_values::folds::check_folds;
use crate::cfdr::v_values::leave_one_out::LeftOut;
use crate::multitest::Scale;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// 800 MB of curves.
const MAX_VALUES: usize = 100_000_000;
const BATCH: usize = 2048;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// At these ln c. `removed` is 1 for each test that does not train, and otherwise 0.
    At { levels: &'a [f64], removed: Option<&'a [u8]> },
    /// Through the tests at these positions.
    Through { points: &'a [usize], removed: Option<&'a [u8]> },
    /// Through these tests, each left out of its own curve.
    EachLeftOut { points: &'a [usize] },
}

pub struct Curves {
    /// The lower edge of each row in z(q).
    pub z: Vec<f64>,
    /// ln c for each curve.
    pub levels: Vec<f64>,
    /// ln p of the edge: all rows of the first curve, then of the second, and so on.
    pub ln_p: Vec<f64>,
}

/// Fits the null to all of `q`, with t tails on `df` degrees of freedom.
pub fn fit_null(q: &[f64], scale: Scale, df: f64, workers: &Workers) -> Result<Null> {
    let z = z_scores(q, "given", q, scale, workers)?;
    let counts =
        count(z.len(), CELLS, |i| if z[i].is_nan() { CELLS } else { cell(z[i]) }, workers)?;
    let n: usize = counts.iter().map(|&count| count as usize).sum();
    ensure!(
        n >= MIN_HIGH,
        "The null cannot be fitted to {n} values: it needs at least {MIN_HIGH}. Give the q of \
         every test whose p exceeds 0.5, from a study that was not filtered by significance."
    );
    Ok(Null::fit(&counts, df))
}

pub fn l_curves(input: Input, request: Request, workers: &Workers) -> Result<Curves> {
    let (count, points, removed) = match request {
        Request::At { levels, removed } => (levels.len(), &[][..], removed),
        Request::Through { points, removed } => (points.len(), points, removed),
        Request::EachLeftOut { points } => (points.len(), points, None),
    };
    let pairs = Pairs::new(input, workers)?;
    let rows = Rows::new(&Histogram::new(&pairs.ln_p, &pairs.z_q, workers)?.all);
    ensure!(
        count * rows.len() <= MAX_VALUES,
        "{count} curves of {} rows are too many: the limit is {MAX_VALUES} values. Ask for fewer \
         at a time, or use cfdr, which gives every v-value without storing curves.",
        rows.len()
    );
    for &point in points {
        ensure!(
            pairs.ln_p.get(point).is_some_and(|ln_p| !ln_p.is_nan()),
            "No curve passes through position {point}, where p or given is missing. Leave it out."
        );
    }
    let row_of = rows.of_each(&pairs.z_q, workers)?;
    let test = |&i: &usize| Test { ln_p: pairs.ln_p[i], index: i as u32, row: row_of[i], bin: 0 };
    let mut tests = memory::collect(points.len(), points.iter().map(test))?;
    let layout = Layout::new(pairs.ln_p, &row_of, rows.len(), removed, None, workers)?;
    tests.iter_mut().for_each(|test| test.bin = layout.bins.of(test.ln_p));

    let removed = layout
        .folds
        .iter()
        .find(|fold| fold.label == 1)
        .map(|fold| layout.tally(fold))
        .transpose()?;
    let training = Training { total: &layout.total, removed: removed.as_ref() };
    let size = training.margins().size[0];
    ensure!(size >= 2.0, "{size} tests are left to train on. Give more, or leave fewer out.");
    let score = || Empirical::new(training, &layout.bins, true);
    let left_out = LeftOut::new(&layout, true);
    let levels = match request {
        Request::At { levels, .. } => memory::copy(levels)?,
        Request::Through { .. } => levels_of(&tests, score())?,
        Request::EachLeftOut { .. } => left_out.levels(&tests)?,
    };

    let mut ln_p = memory::zeros(count * rows.len())?;
    let mut curves = memory::collect(count, ln_p.chunks_mut(rows.len()).enumerate())?;
    curves.sort_unstable_by(|a, b| levels[a.0].total_cmp(&levels[b.0]));
    workers.for_each(curves.chunks_mut(BATCH), |curves| {
        let chosen: Vec<usize> = curves.iter().map(|&(curve, _)| curve).collect();
        let mut set = |row: usize, k: usize, slope: f64| {
            curves[k].1[row] = (levels[chosen[k]] + slope.ln()).min(0.0);
        };
        if let Request::EachLeftOut { .. } = request {
            let batch: Vec<_> = chosen.iter().map(|&curve| (tests[curve], levels[curve])).collect();
            return left_out.trace(&batch, |_| true, set);
        }
        let mut score = score();
        for row in (0..rows.len()).rev() {
            let (edge, scale) = score.row(row);
            let (ln_scale, mut cursor) = (scale.ln(), 0);
            for (k, &curve) in chosen.iter().enumerate() {
                set(
                    row,
                    k,
                    edge.slope_at(inclusive(levels[curve]) - ln_scale, &mut cursor) / scale,
                );
            }
        }
    })?;
    Ok(Curves { z: rows.z(), levels, ln_p })
}

fn levels_of(tests: &[Test], mut score: impl Score) -> Result<Vec<f64>> {
    let mut levels = memory::zeros(tests.len())?;
    for k in by_descending_row(tests)? {
        let (edge, scale) = score.row(tests[k].row as usize);
        edge.score(&tests[k..=k], scale.ln(), &mut levels[k..=k]);
    }
    Ok(levels)
}

/// ln of each test's estimated cFDR, from the tests outside its fold or from all the others.
pub fn estimates(
    input: Input,
    folds: Option<&[u8]>,
    adjusted: bool,
    workers: &Workers,
) -> Result<Vec<f64>> {
    let pairs = Pairs::new(input, workers)?;
    let histogram = Histogram::new(&pairs.ln_p, &pairs.z_q, workers)?;
    check_study(histogram.n_tests(), histogram.n_high())?;
    let rows = Rows::new(&histogram.all);
    let row_of = rows.of_each(&pairs.z_q, workers)?;
    let layout = Layout::new(pairs.ln_p, &row_of, rows.len(), folds, None, workers)?;
    let output = layout.output(workers)?;
    if folds.is_none() {
        let left_out = LeftOut::new(&layout, adjusted);
        let pieces = layout.folds[0].pieces.iter();
        workers.try_map(pieces, |piece| {
            left_out.levels_in(piece).map(|levels| output.set(&piece.tests, &levels))
        })?;
        return Ok(output.into_vec());
    }
    check_folds(&layout)?;
    let tallies = workers.try_map(layout.folds.iter(), |fold| layout.tally(fold))?;
    let folds = layout.folds.iter().zip(&tallies);
    let tasks = folds.flat_map(|(fold, own)| fold.pieces.iter().map(move |piece| (piece, own)));
    workers.try_map(tasks, |(piece, own)| {
        let training = Training { total: &layout.total, removed: Some(own) };
        let mut score = Empirical::new(training, &layout.bins, adjusted);
        let mut levels = memory::zeros(piece.tests.len())?;
        for row in (0..rows.len()).rev().filter(|&row| !piece.group(row).is_empty()) {
            let (edge, scale) = score.row(row);
            edge.score(piece.group(row), scale.ln(), &mut levels[piece.range(row)]);
        }
        output.set(&piece.tests, &levels);
        Ok(())
    })?;
    Ok(output.into_vec())
}

/// ln of the null probability inside each curve, laid out as in `Curves`.
pub fn integrate(z: &[f64], ln_p: &[f64], null: Null, workers: &Workers) -> Result<Vec<f64>> {
    ensure!(
        !z.is_empty() && ln_p.len().is_multiple_of(z.len()),
        "Each curve needs one p-value for each of the {} rows.",
        z.len()
    );
    let mut tails = null.tails(z);
    tails.push(0.0);
    workers.tabulate_slow(ln_p.len() / z.len(), |curve| {
        let ln_p = &ln_p[curve * z.len()..][..z.len()];
        let largest = ln_p.iter().copied().fold(f64::MIN, f64::max);
        let term = |(ln_p, tails): (&f64, &[f64])| (tails[0] - tails[1]) * (ln_p - largest).exp();
        (largest + ln_p.iter().zip(tails.windows(2)).map(term).sum::<f64>().ln()).min(0.0)
    })
}
