//! The residual variances from which a prior is estimated.

use std::borrow::Cow;

use crate::numerics::quantiles::median;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

/// A feature without residual df, or without residuals, says nothing about the others.
pub(super) fn is_informative(s2: f64, df: f64) -> bool {
    (df > 0.0) & (s2 > 0.0)
}

pub(super) struct Variances<'a> {
    pub s2: Cow<'a, [f64]>,
    pub df: Cow<'a, [f64]>,
    pub covariate: Option<Cow<'a, [f64]>>,
    /// How many features have 0, 1, 2, … residual df.
    pub df_counts: Vec<f64>,
    smallest: f64,
    total: f64,
}

impl<'a> Variances<'a> {
    pub fn informative(
        s2: &'a [f64],
        df: &'a [f64],
        covariate: Option<&'a [f64]>,
        workers: &Workers,
    ) -> Result<Self> {
        let blocks = workers.map(s2.chunks(BLOCK).zip(df.chunks(BLOCK)), |(s2, df)| {
            let (mut is_uniform, mut least, mut sums) = (true, [f64::INFINITY; 4], [0.0; 4]);
            for (s2, own) in s2.as_chunks::<4>().0.iter().zip(df.as_chunks::<4>().0) {
                for k in 0..4 {
                    is_uniform &= (own[k] == df[0]) & is_informative(s2[k], own[k]);
                    (least[k], sums[k]) =
                        (if s2[k] < least[k] { s2[k] } else { least[k] }, sums[k] + s2[k]);
                }
            }
            // Complete data, the usual case, need no count of each feature.
            if is_uniform && df.len().is_multiple_of(4) {
                let mut counts = vec![0; df[0] as usize];
                counts.push(df.len());
                return (
                    counts,
                    least.into_iter().fold(f64::INFINITY, f64::min),
                    sums.iter().sum(),
                );
            }
            let mut counts = vec![0usize; df.iter().fold(0, |most, &df| most.max(df as usize)) + 1];
            let (mut smallest, mut total) = (f64::INFINITY, 0.0);
            for (&s2, &df) in s2.iter().zip(df).filter(|&(&s2, &df)| is_informative(s2, df)) {
                counts[df as usize] += 1;
                (smallest, total) = (if s2 < smallest { s2 } else { smallest }, total + s2);
            }
            (counts, smallest, total)
        })?;
        let (mut df_counts, mut smallest, mut total) = (Vec::new(), f64::INFINITY, 0.0);
        for block in blocks {
            df_counts.resize(df_counts.len().max(block.0.len()), 0.0);
            df_counts.iter_mut().zip(block.0).for_each(|(count, more)| *count += more as f64);
            (smallest, total) = (smallest.min(block.1), total + block.2);
        }
        let keeps_all = df_counts.iter().sum::<f64>() == s2.len() as f64;
        let keep = |values: &'a [f64]| match keeps_all {
            true => Ok(Cow::Borrowed(values)),
            false => {
                let kept = (0..s2.len()).filter(|&g| is_informative(s2[g], df[g]));
                memory::collect(s2.len(), kept.map(|g| values[g])).map(Cow::Owned)
            }
        };
        let covariate = covariate.map(keep).transpose()?;
        let is_finite = covariate.iter().all(|x| x.iter().all(|x| x.is_finite()));
        ensure!(is_finite, "The trend's covariate must be finite for every feature with data.");
        Ok(Self { s2: keep(s2)?, df: keep(df)?, covariate, df_counts, smallest, total })
    }

    pub fn len(&self) -> usize {
        self.s2.len()
    }

    pub fn most_df(&self) -> f64 {
        self.df_counts.iter().rposition(|&count| count > 0.0).unwrap_or(0) as f64
    }

    pub fn total_df(&self) -> f64 {
        self.df_counts.iter().enumerate().map(|(df, count)| df as f64 * count).sum()
    }

    /// `f(df/2)` at index df, for each df that occurs, and 0 elsewhere.
    pub fn by_half_df(&self, f: impl Fn(f64) -> f64) -> Vec<f64> {
        let entry = |(df, &count)| if count > 0.0 { f(0.5 * df as f64) } else { 0.0 };
        self.df_counts.iter().enumerate().map(entry).collect()
    }

    /// A floor of `share` times the median, or 0 if it would raise nothing.
    pub fn floor(&self, share: f64) -> Result<f64> {
        // The median of positive values is at most twice their mean.
        if self.smallest >= share * 2.0 * self.total / self.len() as f64 {
            return Ok(0.0);
        }
        Ok(share * median(&mut memory::copy(&self.s2)?))
    }
}
