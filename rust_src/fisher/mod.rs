//! Fisher's exact test for r × c tables (Freeman and Halton 1951), by meeting in the middle.
//!
//! Given the margins, a table's probability is proportional to 1/Πn!. The columns are cut into two
//! halves. Once the row sums of one half are fixed the halves are independent, so their fillings
//! are listed apart and then paired by a search: about the square root of the work of listing
//! whole tables.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::numerics::special::ln_add_exp;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// The log of the total probability of the tables whose Σ ln n! is at least `threshold`, or `None`
/// if that takes more than `budget` steps. The `right` half of the column sums is held in memory.
pub fn ln_p(
    rows: &[usize],
    [left, right]: [&[usize]; 2],
    threshold: f64,
    budget: usize,
    workers: &Workers,
) -> Result<Option<f64>> {
    let sum = |counts: &[usize]| counts.iter().sum::<usize>();
    let total = sum(rows);
    ensure!(
        total == sum(left) + sum(right) && ![rows, left, right].iter().any(|x| x.is_empty()),
        "The margins do not belong to one table."
    );
    let ln_factorial =
        memory::collect(total + 1, (0..=total).map(|n| libm::lgamma(n as f64 + 1.0)))?;
    let tables = Tables { ln_factorial: &ln_factorial };

    let (mut splits, mut spent) = (Vec::new(), 0);
    let is_listed = tables.column(&mut rows.to_vec(), 0, sum(right), 0.0, &mut |rest, _| {
        splits.extend_from_slice(rest);
        spent += 2 * rows.len();
        spent <= budget
    });
    let spent = AtomicUsize::new(spent);
    if !is_listed {
        return Ok(None);
    }
    let parts = workers.map(splits.chunks(8 * rows.len()), |splits| {
        let mut steps = 0;
        let mut step = || {
            steps += 1;
            steps % 1024 != 0 || spent.fetch_add(1024, Ordering::Relaxed) + 1024 <= budget
        };
        let mut ln_sum = f64::NEG_INFINITY;
        for split in splits.chunks(rows.len()) {
            if spent.load(Ordering::Relaxed) > budget {
                break;
            }
            let part = tables.pair(rows, split, [left, right], threshold, &mut step);
            ln_sum = ln_add_exp(ln_sum, part);
        }
        spent.fetch_add(steps % 1024, Ordering::Relaxed);
        ln_sum
    })?;
    let margins: f64 = [rows, left, right].concat().iter().map(|&n| ln_factorial[n]).sum();
    let ln_sum = parts.into_iter().fold(f64::NEG_INFINITY, ln_add_exp);
    Ok((spent.into_inner() <= budget).then(|| (ln_sum + margins - ln_factorial[total]).min(0.0)))
}

struct Tables<'a> {
    ln_factorial: &'a [f64],
}

/// Takes what is left of the row sums, and Σ ln n! so far. Returns whether to go on.
type Visit<'a> = dyn FnMut(&mut [usize], f64) -> bool + 'a;

impl Tables<'_> {
    /// ln Σ 1/Πn! over the extreme tables whose left half has the row sums `split`.
    fn pair(
        &self,
        rows: &[usize],
        split: &[usize],
        [left, right]: [&[usize]; 2],
        threshold: f64,
        step: &mut impl FnMut() -> bool,
    ) -> f64 {
        let mut others: Vec<_> = rows.iter().zip(split).map(|(all, left)| all - left).collect();
        let mut held = Vec::new();
        self.fillings(&mut others, right, 0.0, &mut |_, cost| {
            held.push((cost, 1.0));
            step()
        });
        // Beside each cost goes the mass of it and all higher costs, in units of its own.
        held.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for k in (1..held.len()).rev() {
            held[k - 1].1 += held[k].1 * (held[k - 1].0 - held[k].0).exp();
        }
        // Terms are in units of exp(−threshold), which none of the tables exceeds.
        let mut mass = 0.0;
        self.fillings(&mut split.to_vec(), left, 0.0, &mut |_, cost| {
            let first = held.partition_point(|other| cost + other.0 < threshold);
            if let Some((other, tail)) = held.get(first) {
                mass += tail * (threshold - cost - other).exp();
            }
            step()
        });
        mass.ln() - threshold
    }

    /// Visits every table with these margins.
    fn fillings(
        &self,
        rows: &mut [usize],
        columns: &[usize],
        cost: f64,
        visit: &mut Visit,
    ) -> bool {
        if columns.len() == 1 {
            let last: f64 = rows.iter().map(|&n| self.ln_factorial[n]).sum();
            return visit(rows, cost + last);
        }
        self.column(rows, 0, columns[0], cost, &mut |rows, cost| {
            self.fillings(rows, &columns[1..], cost, visit)
        })
    }

    /// Visits every way to take `count` from the rows from `row` on.
    fn column(
        &self,
        rows: &mut [usize],
        row: usize,
        count: usize,
        cost: f64,
        visit: &mut Visit,
    ) -> bool {
        let (here, later) = (rows[row], rows[row + 1..].iter().sum::<usize>());
        let goes_on = (count.saturating_sub(later)..=count.min(here)).all(|n| {
            rows[row] = here - n;
            let cost = cost + self.ln_factorial[n];
            match row + 1 == rows.len() {
                true => visit(rows, cost),
                false => self.column(rows, row + 1, count - n, cost, visit),
            }
        });
        rows[row] = here;
        goes_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lady_tastes_tea() {
        let test = |budget| {
            ln_p(&[4, 4], [&[4], &[4]], 2.0 * 24f64.ln() - 1e-7, budget, &Workers::new(2)).unwrap()
        };
        assert!((test(1000).unwrap().exp() - 2.0 / 70.0).abs() < 1e-14);
        assert_eq!(test(22), None);
    }
}
