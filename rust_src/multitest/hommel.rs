//! Hommel's (1988) procedure in O(n log n), after Meijer, Krebs and Goeman (2019).

use std::ops::{Range, RangeInclusive};

use super::scale::Scale;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

/// Adjusts ascending `p`, which are the smallest of `n` tests.
pub(super) fn adjust(p: &mut [f64], scale: Scale, n: f64, workers: &Workers) -> Result<()> {
    // simes[c] is Simes' p-value for all but the c smallest; it rises with c.
    let mut simes = memory::zeros(p.len())?;
    let search = Search { p, scale, n };
    search.fill(&mut simes, 0..p.len(), 0..=p.len().saturating_sub(1), workers)?;

    // At level α, p is rejected if (n − c) p ≤ α, for the first c whose Simes test is not. The
    // smallest such α lies where the rising and the falling bound cross.
    let mut c = p.len();
    for p in p.iter_mut() {
        let bound = |c: usize| scale.times(*p, n - c as f64);
        c = c.max(1);
        while c > 1 && !scale.is_below(simes[c - 2], bound(c - 1)) {
            c -= 1;
        }
        while c <= simes.len() && scale.is_below(simes[c - 1], bound(c)) {
            c += 1;
        }
        let falling = bound(c - 1);
        *p = simes.get(c - 1).copied().filter(|&s| scale.is_below(s, falling)).unwrap_or(falling);
    }
    Ok(())
}

struct Search<'a> {
    p: &'a [f64],
    scale: Scale,
    n: f64,
}

impl Search<'_> {
    /// simes[c] = (n − c) min over j ≥ c of p[j]/(j + 1 − c). The best j never falls as c rises,
    /// so the middle c splits the candidates between the two halves.
    fn fill(
        &self,
        simes: &mut [f64],
        skipped: Range<usize>,
        candidates: RangeInclusive<usize>,
        workers: &Workers,
    ) -> Result<()> {
        if skipped.is_empty() {
            return Ok(());
        }
        if skipped.len() > 1 << 16 {
            workers.stop.poll()?;
        }
        let (c, (first, last)) = (skipped.start + skipped.len() / 2, candidates.into_inner());
        let slope = |j: usize| self.scale.times(self.p[j], 1.0 / (j + 1 - c) as f64);
        let (mut best, mut least) = (last, slope(last));
        for j in first.max(c)..last {
            if self.scale.is_below(slope(j), least) {
                (best, least) = (j, slope(j));
            }
        }
        simes[c] = self.scale.times(self.p[best], (self.n - c as f64) / (best + 1 - c) as f64);
        self.fill(simes, skipped.start..c, first..=best, workers)?;
        self.fill(simes, c + 1..skipped.end, best..=last, workers)
    }
}
