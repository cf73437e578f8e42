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
use crate::cfdr::input::labels::{Codes, encode};
use crate::cfdr::input::pairs::is_small;
use crate::cfdr::input::rows::{GRADE, Rows, cell};
use crate::cfdr::input::signs::{SIDES, Signs, side};
use crate::numerics::sort::rank;
use crate::numerics::special::{ChiSquare, Distribution, normal};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

const LEVELS: usize = 256;
/// Cut-offs for a small p-value run from 10⁻¹ to 10⁻⁸ in half decades.
const CUT_OFFS: usize = 15;
const SWEEPS: usize = 6;
/// A covariate takes part if its deviance has a tail below this.
const ENTRY_LEVEL: f64 = 1e-3;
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

/// The model Pr(small p) = ceiling × odds / (1 + odds), for each cell's `hits` among its `sizes`.
struct Odds<'a> {
    sizes: &'a [u32],
    hits: &'a [u32],
    ceiling: f64,
    odds: Vec<f64>,
}

impl<'a> Odds<'a> {
    /// The same odds for every cell, unless all tests or none are hits. The ceiling is `headroom`
    /// of the way from the mean rate to 1.
    fn new(sizes: &'a [u32], hits: &'a [u32], headroom: f64) -> Result<Option<Self>> {
        let total = |counts: &[u32]| f64::from(counts.iter().sum::<u32>());
        let rate = total(hits) / total(sizes);
        let ceiling = rate + headroom * (1.0 - rate);
        let odds = memory::collect(sizes.len(), sizes.iter().map(|_| rate / (ceiling - rate)))?;
        Ok((rate > 0.0 && rate < 1.0).then_some(Self { sizes, hits, ceiling, odds }))
    }

    /// Multiplies in a factor for each `chosen` covariate, by iterative scaling, and gives those
    /// that take part.
    fn fit(
        &mut self,
        levels: &[Vec<u8>],
        chosen: Vec<usize>,
        workers: &Workers,
    ) -> Result<Vec<usize>> {
        let Self { sizes, hits, ceiling, ref mut odds } = *self;
        let mut factors = vec![[1.0; LEVELS]; chosen.len()];
        for _ in 0..SWEEPS {
            let mut has_moved = false;
            for (level, factors) in chosen.iter().map(|&j| &levels[j]).zip(&mut factors) {
                let parts = workers.map(ranges(sizes.len(), 4 * BLOCK), |cells| {
                    let mut sums = [[0.0; 2]; LEVELS];
                    for cell in cells {
                        let [seen, expected] = &mut sums[level[cell] as usize];
                        *seen += f64::from(hits[cell]);
                        *expected += f64::from(sizes[cell]) * odds[cell] / (1.0 + odds[cell]);
                    }
                    sums
                })?;
                let sum =
                    |k: usize, side: usize| parts.iter().map(|sums| sums[k][side]).sum::<f64>();
                let next = shrunken_ratios(&std::array::from_fn(|k| {
                    [sum(k, 0), ceiling * sum(k, 1) / factors[k]]
                }));
                if next != *factors {
                    let change: [f64; LEVELS] = std::array::from_fn(|k| next[k] / factors[k]);
                    workers.update(odds, |cell, odds| odds * change[level[cell] as usize])?;
                    (*factors, has_moved) = (next, true);
                }
            }
            if !has_moved {
                break;
            }
        }
        let taking_part = chosen.into_iter().zip(factors).filter(|(_, own)| *own != [1.0; LEVELS]);
        Ok(taking_part.map(|(j, _)| j).collect())
    }
}

/// Each level's ratio of observed to expected hits, shrunk towards the common ratio by a
/// Poisson–gamma model. The gamma's shape is the moment estimate (total hits) / (χ² − df), and at
/// least 1. All ratios are 1 unless a deviance test finds that the levels differ.
fn shrunken_ratios(counts: &[[f64; 2]; LEVELS]) -> [f64; LEVELS] {
    let used = || counts.iter().filter(|[_, expected]| *expected > 0.0);
    let seen_in_all: f64 = used().map(|count| count[0]).sum();
    let common = seen_in_all / used().map(|count| count[1]).sum::<f64>();
    let (mut deviance, mut pearson, df) = (0.0, 0.0, used().count() as f64 - 1.0);
    for (seen, expected) in used().map(|count| (count[0], common * count[1])) {
        deviance += deviance_term(seen, expected);
        pearson += (seen - expected).powi(2) / expected;
    }
    if df < 1.0 || ChiSquare::new(df).ln_sf(deviance) > ENTRY_LEVEL.ln() {
        return [1.0; LEVELS];
    }
    let prior = (seen_in_all / (pearson.max(deviance) - df)).max(1.0);
    counts.map(|[seen, expected]| common * (seen + prior) / (common * expected + prior))
}

/// Gives each cell the row of its mid-rank among all tests, as if that were a p-value.
fn rows_by_rank(
    odds: &[f64],
    tested: &[[u32; 2]],
    tails: &[f64],
    workers: &Workers,
) -> Result<Vec<u8>> {
    let order = rank(odds.len(), |cell| odds[cell], workers)?.order;
    let size = |cells: &[u32]| f64::from(cells.iter().map(|&c| tested[c as usize][0]).sum::<u32>());
    let (all, mut rows) = (size(&order), memory::zeros(odds.len())?);
    let mut above = all;
    for cells in order.chunk_by(|&a, &b| odds[a as usize] == odds[b as usize]) {
        let tied = size(cells);
        above -= tied;
        let row = tails[1..].partition_point(|&tail| tail * all >= above + 0.5 * tied);
        cells.iter().for_each(|&cell| rows[cell as usize] = row as u8);
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_a_covariate_is_not_counted_twice() {
        let (sizes, hits) = ([100_000; 4], [100, 400, 200, 800]);
        let levels = [vec![0, 1, 0, 1], vec![0, 1, 0, 1], vec![0, 0, 1, 1]];
        let mut model = Odds::new(&sizes, &hits, 0.5).unwrap().unwrap();
        model.fit(&levels, vec![0, 1, 2], &Workers::new(1)).unwrap();
        let odds = model.odds;
        for (odds_ratio, expected) in odds.iter().map(|x| x / odds[0]).zip([1.0, 4.0, 2.0, 8.0]) {
            assert!((odds_ratio / expected - 1.0).abs() < 0.03, "{odds:?}");
        }
    }

    #[test]
    fn chance_differences_give_no_order() {
        let mut model = Odds::new(&[10_000; 3], &[95, 108, 101], 0.5).unwrap().unwrap();
        assert_eq!(model.fit(&[vec![0, 1, 2]], vec![0], &Workers::new(1)), Ok(vec![]));
    }
}
