//! Ranked tables. One sort serves both the ranking and the adjustment.

use crate::ensure;
use crate::error::Result;
use crate::multitest::{Method, Scale, adjust_ranked, rank_by_significance};
use crate::parallel::{BLOCK, Workers};
use crate::sort::Ranking;

/// The features from most to least significant, and their adjusted p-values in that order.
pub fn rank_and_adjust(
    p: &[f64],
    neg_log10_p: &[f64],
    method: Method,
    workers: &Workers,
) -> Result<(Vec<u32>, Vec<f64>)> {
    ensure!(p.len() == neg_log10_p.len(), "The p-values differ in length.");
    let Ranking { mut sorted, order } =
        rank_by_significance(neg_log10_p, Scale::NegLog10, workers)?;
    // The plain scale gives the very digits of `p_adjust`, and serves while nothing underflows.
    if sorted.first().is_some_and(|&largest| largest > 300.0) {
        adjust_ranked(&mut sorted, Scale::NegLog10, method, None, workers)?;
        workers.update(&mut sorted, |_, adjusted| Scale::NegLog10.to_plain(adjusted))?;
    } else {
        workers.update(&mut sorted, |k, _| p[order[k] as usize])?;
        adjust_ranked(&mut sorted, Scale::Plain, method, None, workers)?;
    }
    Ok((order, sorted))
}

/// The chosen `rows` of each column, one column after another.
pub fn gather(columns: &[&[f64]], rows: &[u32], workers: &Workers) -> Result<Vec<f64>> {
    let shortest = columns.iter().map(|column| column.len()).min().unwrap_or(0);
    ensure!(rows.iter().all(|&row| (row as usize) < shortest), "A row is out of range.");
    let mut table = vec![0.0; columns.len() * rows.len()];
    // A column at a time keeps the random reads within the cache.
    let blocks = table.chunks_mut(rows.len().max(1)).zip(columns).flat_map(|(into, column)| {
        into.chunks_mut(4 * BLOCK).zip(rows.chunks(4 * BLOCK)).map(move |block| (block, column))
    });
    let copy = |((into, rows), column): ((&mut [f64], &[u32]), &&[f64])| {
        into.iter_mut().zip(rows).for_each(|(into, &row)| *into = column[row as usize]);
    };
    match rows.len() < BLOCK {
        true => blocks.for_each(copy),
        false => workers.for_each(blocks, copy)?,
    }
    Ok(table)
}
