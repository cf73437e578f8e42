//! The prior of `own`, by maximum likelihood: the ratios V/R follow κF(ν, d₁).
//!
//! V is no exact χ², and its lower tail can be far from one. Moments of logs rest on that tail. The
//! likelihood does not, and follows the upper tail, which is where false hits come from.

use std::collections::BTreeMap;

use crate::data::lanes::widest;
use crate::numerics::dense::{sum, sum_of_terms};
use crate::numerics::special::gamma::{log_minus_digamma, trigamma};
use crate::numerics::special::ln_each;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, RUN, Workers, ranges};

/// Added to 1/d₁, since the likelihood's terms cancel as d₁ grows, and it no longer matters.
const LEAST_INVERSE_DF: f64 = 1e-3;
const MOST_LN_SCALE: f64 = 20.0;
const MOST_SPREAD: f64 = 2.0;
/// Features whose df share this many leading bits, or differ by up to 3%, are taken at their mean.
const LEADING_BITS: u32 = 17;

/// ln κ and δ.
#[derive(Clone, Copy)]
pub struct Prior {
    pub ln_scale: f64,
    pub spread: f64,
}

/// Features of about the same ν and D − ν, which share the special functions.
#[derive(Default)]
struct Group {
    df_sums: [f64; 2],
    ratios: Vec<f64>,
}

/// `observed` gives a feature's ratio, which is NaN if it has none, and its ν and D − ν.
pub fn fit(
    len: usize,
    observed: impl Fn(usize) -> (f64, [f64; 2]) + Sync,
    workers: &Workers,
) -> Result<Prior> {
    let blocks = workers.try_map(ranges(len, 4 * BLOCK), |block| {
        let mut groups = BTreeMap::<_, Group>::new();
        let mut each = Vec::with_capacity(RUN);
        for first in block.clone().step_by(RUN) {
            each.clear();
            each.extend((first..block.end.min(first + RUN)).map(&observed));
            each.retain(|(ratio, _)| ratio.is_finite());
            for alike in each.chunk_by(|a, b| a.1 == b.1) {
                let (dfs, count) = (alike[0].1, alike.len() as f64);
                let key = dfs.map(|df| df.to_bits() >> (64 - LEADING_BITS));
                let group = groups.entry(key).or_default();
                memory::reserve(&mut group.ratios, alike.len())?;
                group.ratios.extend(alike.iter().map(|(ratio, _)| ratio));
                group.df_sums.iter_mut().zip(dfs).for_each(|(sum, df)| *sum += count * df);
            }
        }
        Ok(groups.into_values().collect::<Vec<_>>())
    })?;

    // Fisher scoring. A step that turns back halves those that follow.
    let mut prior = Prior { ln_scale: 0.0, spread: 0.0 };
    let (mut length, mut last) = (1.0, [0.0; 2]);
    for _ in 0..200 {
        let of_block = |groups: &Vec<Group>| Scores::sum(groups.iter().map(|x| x.scores(prior)));
        let scores = Scores::sum(workers.map(blocks.iter(), of_block)?.into_iter());
        let step = scores.step(prior);
        if scores.product(step, last) < -0.5 * scores.product(last, last) {
            length /= 2.0;
        }
        prior.ln_scale += length * step[0];
        prior.spread += length * step[1];
        last = step;
        if step[0].abs().max(step[1].abs()) < 1e-6 {
            break;
        }
    }
    Ok(prior)
}

impl Group {
    /// The odds z = (a/b)V/κR are beta prime, with a = ν/2 and b = d₁/2, and δ moves b by −2b².
    fn scores(&self, prior: Prior) -> Scores {
        let count = self.ratios.len() as f64;
        let a = 0.5 * self.df_sums[0] / count;
        let b = 0.5 / (count / self.df_sums[1] + prior.spread + LEAST_INVERSE_DF);
        let factor = a / b * (-prior.ln_scale).exp();
        // The sums of z/(1 + z) and of ln(1 + z).
        let (mut shares, mut logs, mut run) = (0.0, 0.0, Vec::new());
        for ratios in self.ratios.chunks(RUN) {
            run.clear();
            run.extend(ratios.iter().map(|ratio| 1.0 + factor * ratio));
            shares += factor
                * widest(
                    #[inline(always)]
                    || sum_of_terms(ratios, &run, |x, y| x / y),
                );
            ln_each(&mut run);
            logs += sum(&run);
        }

        let by_scale = (a + b) * shares - count * a;
        let digammas = (a / b).ln_1p() - log_minus_digamma(a + b) + log_minus_digamma(b);
        let by_df = count * digammas - logs + by_scale / b;
        let of_scale = a * b / (a + b + 1.0);
        let of_both = -a / ((a + b) * (a + b + 1.0));
        let of_df = trigamma(b) - trigamma(a + b) - 2.0 * a / (b * (a + b)) + of_scale / (b * b);
        let slope = -2.0 * b * b;
        let information = [of_scale, slope * of_both, slope * slope * of_df];
        Scores { gradient: [by_scale, slope * by_df], information: information.map(|x| count * x) }
    }
}

/// The gradient of the log-likelihood in (ln κ, δ), and its expected information.
#[derive(Default)]
struct Scores {
    gradient: [f64; 2],
    /// For ln κ, for both, and for δ.
    information: [f64; 3],
}

impl Scores {
    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.gradient.iter_mut().zip(part.gradient).for_each(|(sum, x)| *sum += x);
            all.information.iter_mut().zip(part.information).for_each(|(sum, x)| *sum += x);
        }
        all
    }

    fn product(&self, x: [f64; 2], y: [f64; 2]) -> f64 {
        let [first, both, second] = self.information;
        first * x[0] * y[0] + both * (x[0] * y[1] + x[1] * y[0]) + second * x[1] * y[1]
    }

    /// Newton's step, with δ kept within its bounds, and ln κ the best for that δ.
    fn step(&self, from: Prior) -> [f64; 2] {
        let ([by_scale, by_spread], [first, both, second]) = (self.gradient, self.information);
        let free = (first * by_spread - both * by_scale) / (first * second - both * both);
        if !free.is_finite() {
            return [0.0; 2];
        }
        let spread = (from.spread + free.min(0.5)).clamp(0.0, MOST_SPREAD) - from.spread;
        let ln_scale = from.ln_scale + ((by_scale - both * spread) / first).clamp(-1.0, 1.0);
        [ln_scale.clamp(-MOST_LN_SCALE, MOST_LN_SCALE) - from.ln_scale, spread]
    }
}
