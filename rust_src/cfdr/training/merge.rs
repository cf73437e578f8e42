//! Several covariates merged into one order, which is learned anew without each fold.
//!
//! Tests that agree in the level of every covariate form a cell. A cell's odds of a small p-value
//! are a product of one factor for each covariate. The factors are fitted together, so that
//! covariates which tell the same story are not counted twice. Only the order of the odds is kept:
//! it takes the place of the order of q, and any estimator can then weigh it.
//!
//! An order would waste signs, which call for next to no weight on one side. So if the strongest
//! trait has signs, it *leads*: it keeps its own score, and the other covariates give each cell a
//! *class*, by how far they move the odds from those of the lead alone.

use std::f64::consts::LN_10;

use super::counts::{Bins, Tally};
use super::enrichment::deviance_term;
use super::layout::{NO_BIN, NO_FOLD};
use super::odds::{LEVELS, Odds};
use crate::cfdr::input::labels::{Codes, encode};
use crate::cfdr::input::pairs::is_small;
use crate::cfdr::input::rows::{GRADE, Rows, cell};
use crate::cfdr::input::signs::{SIDES, Signs, side};
use crate::numerics::sort::{Ranking, rank};
use crate::numerics::special::normal;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

/// Cut-offs for a small p-value run from 10⁻¹ to 10⁻⁸ in half decades.
const CUT_OFFS: usize = 15;
/// The z-score of the highest rank among 2³² tests.
const HIGHEST_Z: f64 = 6.5;
/// Classes are this far apart in log odds, and the middle one moves nothing.
const CLASS_STEP: f64 = 0.6;
pub const CLASSES: usize = 11;
const NEUTRAL: usize = CLASSES / 2;

/// What each class multiplies the odds of association by.
pub fn class_factors() -> Vec<f64> {
    (0..CLASSES).map(|class| ((class as f64 - NEUTRAL as f64) * CLASS_STEP).exp()).collect()
}

pub struct Merge<'a> {
    fold_of: &'a [u8],
    cell_of: Vec<u32>,
    rows: Rows,
    /// For each fold, the row of each cell, or with a lead its class, unless no covariate takes part.
    orders: Vec<Option<Vec<u8>>>,
    pub lead: Option<usize>,
    /// The other covariates that take part in any fold.
    pub used: Vec<usize>,
    /// For each covariate and level: the tests, and those with a small p.
    pub strata: Vec<Vec<[u32; 2]>>,
}

/// A training test with p below the first cut-off.
struct Candidate {
    cell: u32,
    fold: u8,
    /// The last cut-off that it passes.
    depth: u8,
}

impl<'a> Merge<'a> {
    /// `signs` go with the first `levels`, and cut each level into three.
    pub fn learn(
        ln_p: &[f64],
        levels: &[&[u8]],
        signs: &[Signs],
        fold_of: &'a [u8],
        train: Option<&[bool]>,
        workers: &Workers,
    ) -> Result<Self> {
        let width = levels.len();
        let sides = |j: usize| match signs.get(j) {
            Some(signs) if signs.are_given() => SIDES.len(),
            _ => 1,
        };
        let record = |i: usize, j: usize| match sides(j) {
            1 => levels[j][i],
            sides => (sides * levels[j][i] as usize + side(signs[j].of(i))) as u8,
        };
        let records = workers.tabulate(ln_p.len() * width, |k| record(k / width, k % width))?;
        let Codes { codes: cell_of, firsts } = encode(&records, width, workers)?;
        let cells = firsts.len();
        let of_cells = |j: usize| {
            memory::collect(cells, firsts.iter().map(|&i| records[i as usize * width + j]))
        };
        let levels: Vec<Vec<u8>> = workers.try_map(0..width, of_cells)?;
        drop(records);

        let (mut tested, mut trained) =
            (memory::zeros::<[u32; 2]>(cells)?, memory::zeros::<u32>(cells)?);
        let (mut members, mut candidates) = (vec![None; LEVELS], Vec::new());
        for block in ranges(ln_p.len(), 64 * BLOCK) {
            workers.stop.poll()?;
            for i in block.filter(|&i| !ln_p[i].is_nan()) {
                let (cell, fold) = (cell_of[i], fold_of[i]);
                tested[cell as usize][0] += 1;
                tested[cell as usize][1] += u32::from(is_small(ln_p[i]));
                let members: &mut Vec<u32> = members[fold as usize].get_or_insert_default();
                if train.is_none_or(|train| train[i]) {
                    trained[cell as usize] += 1;
                    memory::push(members, cell)?;
                    let depth = -2.0 * ln_p[i] / LN_10 - 2.0;
                    if depth >= 0.0 {
                        let depth = (depth as u8).min(CUT_OFFS as u8 - 1);
                        memory::push(&mut candidates, Candidate { cell, fold, depth })?;
                    }
                }
            }
        }

        let by_level = workers.map(levels.iter(), |level| {
            let mut sums = vec![[0; 2]; LEVELS];
            for (&level, [all, small]) in level.iter().zip(&tested) {
                let sum = &mut sums[level as usize];
                *sum = [sum[0] + all, sum[1] + small];
            }
            sums
        })?;
        let strength = |&j: &usize| small_p_deviance(&by_level[j]);
        let strongest = (0..signs.len()).max_by(|a, b| strength(a).total_cmp(&strength(b)));
        let lead = strongest.filter(|&j| signs[j].are_given());

        // Many associated tests miss the cut-off, so rates level off well below 1. That helps an
        // order, but odds near a ceiling grow without bound, and a lead takes them at their word.
        let headroom = if lead.is_some() { 1.0 } else { 0.5 };
        let rows = Rows::graded(cell(HIGHEST_Z), GRADE);
        let tails: Vec<f64> = rows.z().iter().map(|&z| 2.0 * normal::sf(z)).collect();
        let (mut orders, mut used) = (vec![None; LEVELS], Vec::new());
        for (fold, members) in members.into_iter().enumerate().take(NO_FOLD as usize) {
            let Some(members) = members else { continue };
            let mut sizes = memory::copy(&trained)?;
            members.iter().for_each(|&cell| sizes[cell as usize] -= 1);
            let outside = candidates.iter().filter(|test| test.fold as usize != fold);
            let depth = best_cut_off(outside.clone(), sizes.iter().sum());
            let mut hits = memory::zeros::<u32>(cells)?;
            outside.filter(|test| test.depth >= depth).for_each(|t| hits[t.cell as usize] += 1);
            let Some(mut model) = Odds::new(&sizes, &hits, headroom)? else { continue };
            model.fit(&levels, lead.into_iter().collect(), workers)?;
            let of_lead = lead.map(|_| memory::copy(&model.odds)).transpose()?;
            let others = (0..width).filter(|&j| Some(j) != lead).collect();
            let taking_part = model.fit(&levels, others, workers)?;
            if !taking_part.is_empty() {
                used.extend(taking_part);
                orders[fold] = Some(match of_lead {
                    Some(base) => workers.tabulate(cells, |k| class(model.odds[k] / base[k]))?,
                    None => rows_by_rank(&model.odds, &tested, &tails, workers)?,
                });
            }
        }
        used.sort_unstable();
        used.dedup();
        let pooled = |counts: &[[u32; 2]]| [0, 1].map(|k| counts.iter().map(|n| n[k]).sum());
        let strata = (0..width).map(|j| by_level[j].chunks(sides(j)).map(pooled).collect());
        Ok(Self { fold_of, cell_of, rows, orders, lead, used, strata: strata.collect() })
    }

    /// The lower edge of each row, as the z-score of a rank.
    pub fn z(&self) -> Vec<f64> {
        self.rows.z()
    }

    /// The function from a test to its row or class, as learned without its fold.
    pub fn own_place(&self) -> impl Fn(usize) -> u16 + Sync {
        let unplaced = self.lead.map_or(0, |_| NEUTRAL as u16);
        move |i| {
            let order = self.orders[self.fold_of[i] as usize].as_ref();
            order.map_or(unplaced, |places| places[self.cell_of[i] as usize].into())
        }
    }

    /// The tests outside `fold`, in the order that was learned for it. The rows that they have as
    /// tested points will not do, because `fold` helped to learn those.
    pub fn tally(&self, fold: usize, bin_of: &[u16], bins: &Bins) -> Result<Option<Tally>> {
        let Some(row_of) = &self.orders[fold] else { return Ok(None) };
        let width = bins.edges.len();
        let mut counts = memory::zeros::<u32>(self.rows.len() * width)?;
        for ((&cell, &bin), &own) in self.cell_of.iter().zip(bin_of).zip(self.fold_of) {
            if own as usize != fold && bin != NO_BIN {
                counts[row_of[cell as usize] as usize * width + bin as usize] += 1;
            }
        }
        Tally::of_table(&counts, bins).map(Some)
    }
}

/// The cut-off that best sets associated tests apart. With N of `size` p-values at or below a
/// cut-off c, it maximises (N − size × c)² / N among the cut-offs with an excess.
fn best_cut_off<'a>(candidates: impl Iterator<Item = &'a Candidate>, size: u32) -> u8 {
    let mut counts = [0.0; CUT_OFFS];
    candidates.for_each(|test| counts[test.depth as usize] += 1.0);
    let (mut passed, mut best) = (0.0, (0.0, 0));
    for depth in (0..CUT_OFFS).rev() {
        passed += counts[depth];
        let excess = passed - f64::from(size) * 10f64.powf(-1.0 - 0.5 * depth as f64);
        if excess > 0.0 && excess * excess / passed > best.0 {
            best = (excess * excess / passed, depth as u8);
        }
    }
    best.1
}

fn class(odds_ratio: f64) -> u8 {
    (odds_ratio.ln() / CLASS_STEP + NEUTRAL as f64).round().clamp(0.0, (CLASSES - 1) as f64) as u8
}

/// How far the levels differ in their share of small p-values.
fn small_p_deviance(counts: &[[u32; 2]]) -> f64 {
    let [all, small] = [0, 1].map(|k| counts.iter().map(|n| f64::from(n[k])).sum::<f64>());
    counts.iter().map(|n| deviance_term(f64::from(n[1]), f64::from(n[0]) * small / all)).sum()
}

/// Gives each cell the row of its mid-rank among all tests, as if that were a p-value.
fn rows_by_rank(
    odds: &[f64],
    tested: &[[u32; 2]],
    tails: &[f64],
    workers: &Workers,
) -> Result<Vec<u8>> {
    let Ranking { sorted, order } = rank(odds.len(), |cell| odds[cell], workers)?;
    let sizes = workers.tabulate(order.len(), |k| tested[order[k] as usize][0])?;
    let size = |sizes: &[u32]| f64::from(sizes.iter().sum::<u32>());
    let (all, mut rows) = (size(&sizes), memory::zeros(odds.len())?);
    let (mut above, mut start, mut row) = (all, 0, 0);
    for run in sorted.chunk_by(|a, b| a == b) {
        let own = start..start + run.len();
        let tied = size(&sizes[own.clone()]);
        (above, start) = (above - tied, own.end);
        while tails.get(row + 1).is_some_and(|tail| tail * all >= above + 0.5 * tied) {
            row += 1;
        }
        order[own].iter().for_each(|&cell| rows[cell as usize] = row as u8);
    }
    Ok(rows)
}
