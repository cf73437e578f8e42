//! Ranked tables. One sort serves both the ranking and the adjustment.

use crate::data::lanes::prefetch;
use crate::multitest::{Method, Scale, adjust_ranked};
use crate::numerics::sort::{Ranking, rank};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// The features from most to least significant, and their adjusted p-values in that order.
pub fn rank_and_adjust(
    p: &[f64],
    neg_log10_p: &[f64],
    method: Method,
    workers: &Workers,
) -> Result<(Vec<u32>, Vec<f64>)> {
    ensure!(p.len() == neg_log10_p.len(), "The p-values differ in length.");
    let Ranking { mut sorted, order } = rank(p.len(), |g| -neg_log10_p[g], workers)?;
    // The plain scale gives the very digits of `p_adjust`, and serves while nothing underflows.
    if sorted.first().is_some_and(|&log10_p| log10_p < -300.0) {
        workers.update(&mut sorted, |_, log10_p| -log10_p)?;
        adjust_ranked(&mut sorted, Scale::NegLog10, method, None, workers)?;
        workers.update_runs(&mut sorted, |_, adjusted| Scale::NegLog10.each_to_plain(adjusted))?;
    } else {
        pick(p, &order, &mut sorted, workers)?;
        adjust_ranked(&mut sorted, Scale::Plain, method, None, workers)?;
    }
    Ok((order, sorted))
}

/// The chosen `rows` of each column, one column after another. The column at `chosen_already`
/// holds just those rows, in that order.
pub fn gather(
    columns: &[&[f64]],
    chosen_already: usize,
    rows: &[u32],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let needed = rows.iter().max().map_or(0, |&last| last as usize + 1);
    let fits = |(k, column): (usize, &&[f64])| {
        column.len() >= if k == chosen_already { rows.len() } else { needed }
    };
    ensure!(columns.iter().enumerate().all(fits), "A row is out of range.");
    let mut table = memory::zeros(columns.len() * rows.len())?;
    // A column at a time keeps the random reads within the cache.
    for (k, (into, &column)) in table.chunks_mut(rows.len().max(1)).zip(columns).enumerate() {
        match k == chosen_already {
            true => workers.update(into, |row, _| column[row])?,
            false => pick(column, rows, into, workers)?,
        }
    }
    Ok(table)
}

fn pick(column: &[f64], rows: &[u32], into: &mut [f64], workers: &Workers) -> Result<()> {
    workers.update(into, |place, _| {
        if let Some(&soon) = rows.get(place + 48) {
            prefetch(column.as_ptr().wrapping_add(soon as usize));
        }
        column[rows[place] as usize]
    })
}
