//! Sums of single cells' counts by group. Whole numbers add exactly, so no order changes a bit.

use crate::data::sparse::{DAMAGED, Lines, Number};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

enum Fault {
    NotACount(f64),
    Damaged,
}

impl<V: Number, I: Number> Lines<'_, V, I> {
    /// Hands each position and count of a line to `add`, which fails if there is no such position.
    #[inline(always)]
    fn visit(&self, line: usize, mut add: impl FnMut(usize, f64) -> Option<()>) -> Option<Fault> {
        let range = self.range(line);
        let Some(values) = self.values.get(range.clone()) else { return Some(Fault::Damaged) };
        let mut take = |position: usize, value: f64| match is_count(value) {
            true => add(position, value).is_none().then_some(Fault::Damaged),
            false => Some(Fault::NotACount(value)),
        };
        match self.positions.map(|positions| positions.get(range)) {
            None => values.iter().enumerate().find_map(|(at, v)| take(at, v.value())),
            Some(None) => Some(Fault::Damaged),
            Some(Some(at)) => {
                at.iter().zip(values).find_map(|(at, v)| take(at.position(), v.value()))
            }
        }
    }
}

/// Adding 2⁵² rounds to a whole number, which `trunc` does by a slow call on older processors.
#[inline(always)]
fn is_count(value: f64) -> bool {
    const SHIFT: f64 = (1u64 << 52) as f64;
    (value + SHIFT) - SHIFT == value.abs() && value < SHIFT
}

/// Adds each line, a cell, to the row of `sums` for its group. A negative group is left out.
/// Returns a value that is no count, if there is one.
pub fn add_cells<V: Number, I: Number>(
    cells: &Lines<V, I>,
    groups: &[i32],
    sums: &mut [f64],
    genes: usize,
    workers: &Workers,
) -> Result<Option<f64>> {
    let count = sums.len() / genes.max(1);
    ensure!(
        genes > 0 && cells.starts.len() == groups.len() + 1 && are_below(groups, count),
        "Give each cell one of the groups."
    );
    // A group's cells are taken together, so that its sums stay in cache and have one writer.
    let mut ends = memory::zeros::<usize>(count + 1)?;
    let kept = || groups.iter().enumerate().filter(|(_, group)| **group >= 0);
    kept().for_each(|(_, group)| ends[group.position() + 1] += 1);
    (0..count).for_each(|group| ends[group + 1] += ends[group]);
    let mut members = memory::zeros::<usize>(ends[count])?;
    for (cell, group) in kept() {
        members[ends[group.position()]] = cell;
        ends[group.position()] += 1;
    }
    let stop = &workers.stop;
    first_fault(workers.try_map(sums.chunks_exact_mut(genes).enumerate(), |(group, sums)| {
        let start = group.checked_sub(1).map_or(0, |before| ends[before]);
        for (step, &cell) in members[start..ends[group]].iter().enumerate() {
            let fault = cells.visit(cell, |gene, count| sums.get_mut(gene).map(|s| *s += count));
            if fault.is_some() {
                return Ok(fault);
            }
            stop.poll_at(step)?;
        }
        Ok(None)
    })?)
}

/// As `add_cells`, where each line is a gene and has a row of `sums` with a place for each group.
pub fn add_genes<V: Number, I: Number>(
    genes: &Lines<V, I>,
    groups: &[i32],
    sums: &mut [f64],
    count: usize,
    workers: &Workers,
) -> Result<Option<f64>> {
    ensure!(
        count > 0 && genes.starts.len() == sums.len() / count + 1 && are_below(groups, count),
        "Give each cell one of the groups."
    );
    first_fault(workers.map(sums.chunks_exact_mut(count).enumerate(), |(gene, sums)| {
        genes.visit(gene, |cell, count| {
            if let Some(sum) = sums.get_mut(groups.get(cell)?.position()) {
                *sum += count;
            }
            Some(())
        })
    })?)
}

fn are_below(groups: &[i32], count: usize) -> bool {
    groups.iter().all(|&group| group < 0 || group.position() < count)
}

fn first_fault(faults: Vec<Option<Fault>>) -> Result<Option<f64>> {
    let first = faults.into_iter().flatten().next();
    ensure!(!matches!(first, Some(Fault::Damaged)), "{DAMAGED}");
    Ok(if let Some(Fault::NotACount(value)) = first { Some(value) } else { None })
}
