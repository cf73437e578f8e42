//! Whether the training tests show any enrichment. Where they do not, a fitted score would be
//! noise, which costs power, and the tests keep their p-values.
//!
//! The scan asks if small p-values gather in the top half of the rows, the top quarter, and so on.

use super::counts::Tally;
use super::grouped::Test;
use super::layout::Layout;

const CUT_OFFS: [f64; 5] = [1e-1, 1e-2, 1e-3, 1e-4, 1e-6];
const CLASSES: usize = CUT_OFFS.len() + 1;
const STRATA: usize = 33;
/// The binomial deviance that counts as evidence. Chance reaches it about one time in ten.
const CRITICAL_DEVIANCE: f64 = 7.0;

/// Tests by stratum, and by the number of cut-offs that they pass.
type Table = [[u32; CLASSES]; STRATA];

pub struct EnrichmentScan {
    stratum_of_row: Vec<u8>,
    class_of_bin: Vec<u8>,
    total: Table,
}

impl EnrichmentScan {
    pub fn new(layout: &Layout) -> Self {
        let size = layout.total.margins().size;
        let stratum = |above: &f64| (size[0] as u64 / (*above as u64).max(1)).max(1).ilog2() as u8;
        let cut_offs = CUT_OFFS.map(f64::ln);
        let class = |&ln_p: &f64| cut_offs.partition_point(|&cut_off| ln_p <= cut_off) as u8;
        let mut scan = Self {
            stratum_of_row: size.iter().map(stratum).collect(),
            class_of_bin: layout.bins.edges.iter().map(class).collect(),
            total: [[0; CLASSES]; STRATA],
        };
        scan.total = scan.table(&layout.total);
        scan
    }

    fn place(&self, row: usize, bin: usize) -> (usize, usize) {
        (self.stratum_of_row[row] as usize, self.class_of_bin[bin] as usize)
    }

    fn table(&self, tally: &Tally) -> Table {
        let mut table = [[0; CLASSES]; STRATA];
        tally.cells().for_each(|(row, bin, count)| {
            let (stratum, class) = self.place(row, bin);
            table[stratum][class] += count;
        });
        table
    }

    pub fn is_enriched_without(&self, fold: &Tally) -> bool {
        let (mut rest, own) = (self.total, self.table(fold));
        rest.as_flattened_mut().iter_mut().zip(own.as_flattened()).for_each(|(n, own)| *n -= own);
        is_enriched(&rest)
    }

    /// Whether there is enrichment with any one test left out.
    pub fn each_left_out(&self) -> LeaveOneOutScan<'_> {
        let is_found = |stratum: usize, class: usize| {
            let mut rest = self.total;
            rest[stratum][class] = rest[stratum][class].checked_sub(1)?;
            Some(is_enriched(&rest))
        };
        let table = std::array::from_fn(|s| std::array::from_fn(|class| is_found(s, class)));
        LeaveOneOutScan { scan: self, table }
    }
}

pub struct LeaveOneOutScan<'a> {
    scan: &'a EnrichmentScan,
    /// `None` where there is no test.
    table: [[Option<bool>; CLASSES]; STRATA],
}

impl LeaveOneOutScan<'_> {
    pub fn all_are(&self, is_found: bool) -> bool {
        !self.table.as_flattened().contains(&Some(!is_found))
    }

    pub fn is_enriched_without(&self, test: &Test) -> bool {
        let (stratum, class) = self.scan.place(test.row as usize, test.bin as usize);
        self.table[stratum][class] == Some(true)
    }
}

/// One count's part in the deviance of counts whose expected values have the same total.
pub fn deviance_term(seen: f64, expected: f64) -> f64 {
    if seen > 0.0 { 2.0 * seen * (seen / expected).ln() } else { 0.0 }
}

fn is_enriched(table: &Table) -> bool {
    // From here on, a count includes the strata above and the smaller p-values.
    let mut counts = table.map(|line| line.map(f64::from));
    for line in &mut counts {
        (1..CLASSES).rev().for_each(|class| line[class - 1] += line[class]);
    }
    for stratum in (1..STRATA).rev() {
        (0..CLASSES).for_each(|class| counts[stratum - 1][class] += counts[stratum][class]);
    }
    counts[1..].iter().any(|top| {
        (1..CLASSES).any(|class| {
            let (seen, all) = (top[class], counts[0][class]);
            let expected = all * top[0] / counts[0][0];
            seen > expected
                && deviance_term(seen, expected) + deviance_term(all - seen, all - expected)
                    > CRITICAL_DEVIANCE
        })
    })
}
