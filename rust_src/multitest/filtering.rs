//! Finds the step that a filter on p leaves in the density of p-values.
//!
//! Signal makes that density fall, but smoothly, and never faster than 1/p. A filter at t keeps more
//! of the tests below t than above it, so it drops there at once. Rounding and strong loci make
//! spikes and gaps instead. So the lowest of three bins below a threshold is held against the
//! highest of three above it, and the chromosomes must agree.

use std::f64::consts::LOG10_E;

use super::scale::Scale;
use crate::runtime::error::{Result, ensure};
use crate::runtime::parallel::{BLOCK, RUN, Workers, ranges};

/// Cells in a decade of p.
const PER_DECADE: usize = 64;
const CELLS: usize = 8 * PER_DECADE;
/// Thresholds run from 0.25, above which discrete tests have steps of their own, to 10⁻⁶, below
/// which a filter keeps next to no null test.
const THRESHOLDS: std::ops::RangeInclusive<usize> = 38..=6 * PER_DECADE;
/// Cells in a bin: narrow bins find a mild step, and wide ones a step among few tests.
const WIDTHS: [usize; 3] = [3, 12, 40];
/// The density must drop by this much more than 1/p would, across narrow bins and across wider
/// ones, which rounding to one digit fills unevenly.
const MARGINS: [f64; 2] = [1.25, 1.75];
/// In standard errors: of the counts, and of the differences between groups.
const POISSON_Z: f64 = 4.0;
const GROUP_Z: f64 = 2.5;
const GROUPS: usize = 256;

type Histogram = [u32; CELLS];

/// The p-values between which the density drops, if it does. Linked tests must share a group;
/// without `groups`, all tests are independent.
pub fn find_step(
    p: &[f64],
    scale: Scale,
    groups: Option<&[u8]>,
    workers: &Workers,
) -> Result<Option<(f64, f64)>> {
    ensure!(groups.is_none_or(|g| g.len() == p.len()), "Give one label for each test.");
    let empty = || vec![[0; CELLS]; GROUPS];
    let parts = workers.for_each_with(ranges(p.len(), 8 * BLOCK), empty, |counts, rows| {
        let mut buffer = [0.0; RUN];
        for (first, run) in rows.clone().step_by(RUN).zip(p[rows].chunks(RUN)) {
            let logs = &mut buffer[..run.len()];
            logs.copy_from_slice(run);
            scale.each_to_ln(logs);
            for (row, ln_p) in (first..).zip(logs) {
                // A p-value that was rounded to a power of ten belongs to the cell that starts there.
                let cell = *ln_p * -(LOG10_E * PER_DECADE as f64) + 1e-9;
                if (0.0..CELLS as f64).contains(&cell) {
                    let group = groups.map_or(row % 16, |groups| groups[row] as usize);
                    counts[group][cell as u32 as usize] += 1;
                }
            }
        }
    })?;
    let of_group = |g: usize| std::array::from_fn(|k| parts.iter().map(|part| part[g][k]).sum());
    let is_used = |&g: &usize| parts.iter().any(|part| part[g].iter().any(|&count| count > 0));
    let groups: Vec<Histogram> = (0..GROUPS).filter(is_used).map(of_group).collect();
    let total: Histogram = std::array::from_fn(|k| groups.iter().map(|counts| counts[k]).sum());

    for width in WIDTHS {
        let steps = THRESHOLDS.filter(|&cell| is_step(&total, &groups, cell, width));
        // The filter's threshold is where the cells on either side differ the most.
        let drop = |&cell: &usize| {
            let [below, above] = [cell + 1..cell + 1 + width, cell - width..cell]
                .map(|cells| (count(&total, &cells) + 1.0) / mass(&cells));
            below / above
        };
        if let Some(cell) = steps.max_by(|a, b| drop(a).total_cmp(&drop(b))) {
            let doubt = (width / 2).max(3);
            return Ok(Some((edge(cell + 1 + doubt), edge(cell - doubt))));
        }
    }
    Ok(None)
}

type Cells = std::ops::Range<usize>;

fn edge(cell: usize) -> f64 {
    10f64.powf(-(cell as f64) / PER_DECADE as f64)
}

fn mass(cells: &Cells) -> f64 {
    edge(cells.start) - edge(cells.end)
}

fn count(counts: &Histogram, cells: &Cells) -> f64 {
    f64::from(counts[cells.clone()].iter().sum::<u32>())
}

/// The cell itself is left out, since the threshold cuts it.
fn is_step(total: &Histogram, groups: &[Histogram], cell: usize, width: usize) -> bool {
    // Rounding to one digit leaves gaps as wide as the narrowest bins, so those cannot judge it.
    if cell < 3 * width || (width == WIDTHS[0] && total[cell + 1..][..3 * width].contains(&0)) {
        return false;
    }
    let by_density =
        |a: &Cells, b: &Cells| (count(total, a) / mass(a)).total_cmp(&(count(total, b) / mass(b)));
    let bins = |first: usize| (0..3).map(move |k| first + k * width..first + (k + 1) * width);
    let below = bins(cell + 1).min_by(by_density).expect("three bins");
    let above = bins(cell - 3 * width).max_by(by_density).expect("three bins");
    let factor =
        MARGINS[usize::from(width > WIDTHS[0])] / edge(width + 1) * mass(&below) / mass(&above);
    // The counts below, less what those above allow, in Poisson standard errors. Within a group
    // that grows only as the root of the count, so that no single locus outweighs the rest.
    let excess = |counts: &Histogram| {
        let (below, above) = (count(counts, &below), count(counts, &above));
        (below - factor * above) / (below + factor * factor * above + 1.0).sqrt()
    };
    if excess(total) <= POISSON_Z {
        return false;
    }
    let n = groups.len() as f64;
    let mean = groups.iter().map(excess).sum::<f64>() / n;
    let squares: f64 = groups.iter().map(|counts| (excess(counts) - mean).powi(2)).sum();
    // One chromosome cannot tell a filter from a locus, except where null tests are the bulk.
    if n < 2.0 { edge(cell) > 5e-3 } else { mean > GROUP_Z * (squares / (n - 1.0) / n).sqrt() }
}
