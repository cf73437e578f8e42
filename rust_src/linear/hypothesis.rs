//! Contrasts and joint hypotheses, each from the feature's own covariance.

use std::ops::Range;

use bytemuck::Zeroable;

use super::design::model::Model;
use super::least_squares::dense::block_size;
use super::solvers::choice::Solvers;
use super::solvers::factor::{Factor, Whitener};
use super::solvers::gram_schmidt::GramSchmidt;
use super::solvers::tolerances::UNOBSERVED;
use crate::data::lanes::{LANES, Simd, for_this_cpu, vectorised};
use crate::data::matrix::Matrix;
use crate::numerics::dense::{Orthonormal, dot, norm};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;

/// The parts of a `Fit` that contrasts need.
pub struct Fitted<'a> {
    pub model: Model<'a>,
    effects: &'a [f64],
    irregular: &'a [u32],
    records: &'a [f64],
    /// Records hold weights or gaps where the model says so, unless they are of a mixed model.
    holds_factors: bool,
    /// The factor of all the features that are not irregular, unless it is the identity.
    common: Option<Vec<f64>>,
}

impl<'a> Fitted<'a> {
    pub fn new(
        model: Model<'a>,
        effects: &'a [f64],
        irregular: &'a [u32],
        records: &'a [f64],
        stop: &Stop,
    ) -> Result<Self> {
        let width = model.rank() + 1;
        let holds_factors = records.len() == irregular.len() * (model.rank().pow(2) + 1);
        let fits = |is_weighted| records.len() == irregular.len() * model.record_len(is_weighted);
        ensure!(
            effects.len().is_multiple_of(width)
                && (holds_factors || [false, true].into_iter().any(fits))
                && irregular.last().is_none_or(|&last| (last as usize) < effects.len() / width),
            "The arrays of this fit do not belong together."
        );
        let mut common = None;
        if !model.is_plain() && irregular.len() < effects.len() / width {
            let mut gram_schmidt = GramSchmidt::default();
            gram_schmidt.prepare(&model, model.sample_weights, stop)?;
            common = Some(gram_schmidt.factor);
        }
        Ok(Self { model, effects, irregular, records, holds_factors, common })
    }

    pub fn features(&self) -> usize {
        self.effects.len() / (self.rank() + 1)
    }

    pub fn rank(&self) -> usize {
        self.model.rank()
    }

    pub fn common_factor(&self) -> Factor<'_> {
        self.common.as_deref().map_or(Factor::Identity(self.rank()), Factor::Rows)
    }

    /// A feature's effects, and then its offset.
    #[inline]
    pub fn effects(&self, feature: usize) -> &[f64] {
        let width = self.rank() + 1;
        &self.effects[feature * width..][..width]
    }

    /// The contrast followed by its value for a constant 1, ready for `estimate`.
    fn with_offset(&self, contrast: &[f64]) -> Vec<f64> {
        let constant = self.model.constant.as_deref().unwrap_or(&[]);
        let along = dot(constant, contrast);
        // A difference must not pick up the rounding of a large offset.
        let is_rounding = along.abs() <= 1e-13 * norm(constant) * norm(contrast);
        [contrast, &[if is_rounding { 0.0 } else { along }]].concat()
    }

    #[inline]
    fn estimate(&self, feature: usize, with_offset: &[f64]) -> f64 {
        dot(with_offset, &self.effects[feature * with_offset.len()..])
    }

    /// For each of the consecutive `contrasts`, each feature's estimate and its unscaled standard
    /// error; NaN if it has none.
    pub fn contrasts(&self, contrasts: &[f64], workers: &Workers) -> Result<Vec<[Vec<f64>; 2]>> {
        let units = units(contrasts, self.rank())?;
        let mut errors = Vec::new();
        for (unit, size) in &units {
            let common = self.common_factor().unscaled_se(unit, &mut Vec::new()) * size;
            errors.push(workers.tabulate(self.features(), |_| common)?);
        }
        let own = self.for_irregular(units.len(), workers, |scratch, _, factor, results| {
            for (se, (unit, size)) in results.iter_mut().zip(&units) {
                *se = factor.unscaled_se(unit, scratch) * size;
            }
            Ok(())
        })?;
        // A stretch of features at a time keeps the strided reads within the cache.
        for (features, own) in self.irregular.chunks(256).zip(own.chunks(256 * units.len())) {
            for (k, se) in errors.iter_mut().enumerate() {
                let each = features.iter().zip(own[k..].iter().step_by(units.len()));
                each.for_each(|(&feature, &own)| se[feature as usize] = own);
            }
        }
        let with_estimates = |((unit, size), se): (&(Vec<f64>, f64), Vec<f64>)| {
            let with_offset = self.with_offset(unit);
            let estimate = |g: usize| match se[g].is_nan() {
                true => f64::NAN,
                false => self.estimate(g, &with_offset) * size,
            };
            Ok([workers.tabulate(self.features(), estimate)?, se])
        };
        units.iter().zip(errors).map(with_estimates).collect()
    }

    /// For each feature and then each of the `groups` of consecutive contrasts, whether it can
    /// estimate any of them.
    pub fn estimates_any(&self, groups: &[&[f64]], workers: &Workers) -> Result<Vec<bool>> {
        let groups =
            groups.iter().map(|group| units(group, self.rank())).collect::<Result<Vec<_>>>()?;
        let own = self.for_irregular(groups.len(), workers, |scratch, _, factor, results| {
            for (result, group) in results.iter_mut().zip(&groups) {
                *result = factor.rank() == self.rank()
                    || group.iter().any(|(unit, _)| !factor.unscaled_se(unit, scratch).is_nan());
            }
            Ok(())
        })?;
        let mut found = memory::zeros(self.features() * groups.len())?;
        for (feature, found) in found.chunks_mut(groups.len().max(1)).enumerate() {
            match self.place_among_irregular(feature) {
                _ if self.effects(feature)[self.rank()].is_nan() => {}
                Some(place) => found.copy_from_slice(&own[place * groups.len()..][..groups.len()]),
                None => found.fill(true),
            }
        }
        Ok(found)
    }

    /// Each feature's sum of squares and df for the part that it can estimate of each hypothesis,
    /// which is that some consecutive contrasts are zero. The sum is NaN if there is no such part.
    ///
    /// Within one of the `chains`, each hypothesis is tested given that those before it are true.
    pub fn joint(&self, chains: &[Vec<&[f64]>], workers: &Workers) -> Result<Vec<[Vec<f64>; 2]>> {
        let (rank, stop) = (self.rank(), &workers.stop);
        // Each hypothesis as orthonormal rows with their offsets, and whether it starts a chain.
        let mut hypotheses: Vec<(Vec<Vec<f64>>, bool)> = Vec::new();
        for (place, contrasts) in chains.iter().flat_map(|chain| chain.iter().enumerate()) {
            let span = span_of(contrasts, rank, stop)?;
            hypotheses
                .push((span.iter().map(|(row, _)| self.with_offset(row)).collect(), place == 0));
        }

        let (mut tests, mut whitener, common) =
            (Vec::new(), Whitener::default(), self.common_factor());
        let has_regular = self.irregular.len() < self.features();
        for (rows, is_first) in &hypotheses {
            if *is_first {
                whitener.reset(common, rank, rank + 1);
            }
            let hypothesis = rows.iter().map(|row| (&row[..rank], &row[..]));
            let independent: Vec<&[f64]> = whitener.add(common, hypothesis, stop)?.collect();
            let df = workers.tabulate(self.features(), |_| independent.len() as f64)?;
            let needed = &independent[..if has_regular { independent.len() } else { 0 }];
            let ss = |g| needed.iter().map(|row| self.estimate(g, row).powi(2)).sum::<f64>();
            tests.push([workers.tabulate(self.features(), ss)?, df]);
        }

        let each_feature = |(whitener, estimates): &mut (Whitener, Vec<f64>),
                            feature,
                            factor: Factor,
                            results: &mut [[f64; 2]]| {
            for ((rows, is_first), result) in hypotheses.iter().zip(results) {
                if *is_first {
                    whitener.reset(factor, rank, 1);
                }
                estimates.clear();
                estimates.extend(rows.iter().map(|row| self.estimate(feature, row)));
                let hypothesis = rows.iter().map(|row| &row[..rank]).zip(estimates.chunks(1));
                let parts = whitener.add(factor, hypothesis, stop)?;
                let [ss, df] = parts.fold([0.0; 2], |[ss, df], z| [ss + z[0] * z[0], df + 1.0]);
                *result = [if df > 0.0 { ss } else { f64::NAN }, df];
            }
            Ok(())
        };
        let own = self.for_irregular(tests.len(), workers, each_feature)?;
        for (feature, own) in self.irregular().zip(own.chunks(tests.len().max(1))) {
            for ([ss, df], own) in tests.iter_mut().zip(own) {
                [ss[feature], df[feature]] = *own;
            }
        }
        Ok(tests)
    }

    /// The features that have a factor of their own, ascending.
    pub fn irregular(&self) -> impl Iterator<Item = usize> {
        self.irregular.iter().map(|&feature| feature as usize)
    }

    pub fn place_among_irregular(&self, feature: usize) -> Option<usize> {
        self.irregular.binary_search(&(feature as u32)).ok()
    }

    /// The `each` values that `visit(scratch, feature, factor, results)` writes for every irregular
    /// feature in turn.
    pub fn for_irregular<S: Default + Send, R: Zeroable + Send>(
        &self,
        each: usize,
        workers: &Workers,
        visit: impl Fn(&mut S, usize, Factor, &mut [R]) -> Result<()> + Sync,
    ) -> Result<Vec<R>> {
        let (size, len) = (block_size(&self.model), self.rank().pow(2) + 1);
        let mut results = memory::zeros(self.irregular.len() * each)?;
        let blocks = ranges(self.irregular.len(), size).zip(results.chunks_mut(size * each.max(1)));
        let take = |scratch: &mut S, index: usize, factor: Factor, results: &mut [R]| {
            let own = &mut results[index % size * each..][..each];
            visit(scratch, self.irregular[index] as usize, factor, own)
        };
        if self.holds_factors {
            workers.try_for_each_with(blocks, S::default, |scratch, (block, results)| {
                let records = self.records[block.start * len..].chunks(len).map(Factor::Rows);
                block.zip(records).try_for_each(|(k, factor)| take(scratch, k, factor, results))
            })?;
            return Ok(results);
        }
        let scratch = || (S::default(), for_this_cpu!(factoring_again(self)));
        let stop = &workers.stop;
        workers.try_for_each_with(blocks, scratch, |(scratch, again), (block, results)| {
            again(block, stop, &mut |index, factor| take(scratch, index, factor, results))
        })?;
        Ok(results)
    }
}

/// Each contrast over its largest entry, with that entry. This keeps squares in range, whatever the
/// units of the covariates.
fn units(contrasts: &[f64], rank: usize) -> Result<Vec<(Vec<f64>, f64)>> {
    let fits = !contrasts.is_empty() && contrasts.len().is_multiple_of(rank);
    ensure!(fits, "The contrasts do not fit the design.");
    let unit = |contrast: &[f64]| {
        let size = contrast.iter().fold(0.0, |most, x| x.abs().max(most));
        (contrast.iter().map(|x| x / size).collect(), size)
    };
    Ok(contrasts.chunks(rank).map(unit).collect())
}

pub(super) fn span_of(contrasts: &[f64], rank: usize, stop: &Stop) -> Result<Orthonormal> {
    let mut span = Orthonormal::new(rank, rank);
    for (mut unit, _) in units(contrasts, rank)? {
        span.extend(&mut unit, 1e-3 * UNOBSERVED);
        stop.poll_at(span.rank())?;
    }
    Ok(span)
}

type Take<'t> = &'t mut dyn FnMut(usize, Factor) -> Result<()>;
type Again<'a> = Box<dyn FnMut(Range<usize>, &Stop, Take) -> Result<()> + Send + 'a>;

/// The function that hands over the index and the factor of each record in a block, where records
/// hold weights or gaps.
fn factoring_again<'a, S: Simd>(simd: S, fitted: &'a Fitted) -> Again<'a> {
    let model = &fitted.model;
    let len = fitted.records.len() / fitted.irregular.len();
    let records = Matrix::from_rows(fitted.records, len);
    let mut solvers = Solvers::new(simd, model, len == model.record_len(true));
    Box::new(move |block, stop, take| {
        vectorised(
            simd,
            #[inline(always)]
            || {
                for first in block.clone().step_by(LANES) {
                    records.load(simd, first..block.end, 0, solvers.weights.renew());
                    solvers.start(stop)?;
                    for lane in 0..LANES.min(block.end - first) {
                        let solver = solvers.select(lane, stop)?;
                        take(first + lane, solvers.factor(solver, lane))?;
                    }
                }
                Ok(())
            },
        )
    })
}
