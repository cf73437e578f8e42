//! Contrasts and joint hypotheses, each from the feature's own covariance.

use std::ops::Range;

use super::factor::{Factor, UNOBSERVED};
use super::fit::block_size;
use super::gram_schmidt::GramSchmidt;
use super::model::Model;
use super::tile::Factors;
use crate::data::lanes::{LANES, Simd, for_this_cpu, vectorised};
use crate::data::matrix::{Matrix, Tiles, Upcoming};
use crate::numerics::dense::{Orthonormal, dot, identity, norm};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;

/// The parts of a `Fit` that contrasts need.
pub struct Fitted<'a> {
    model: Model<'a>,
    effects: &'a [f64],
    irregular: &'a [u32],
    records: &'a [f64],
    /// Records hold weights where the model says so, unless they are of a mixed model.
    holds_factors: bool,
    /// The factor of all the features that are not irregular.
    common: Vec<f64>,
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
        ensure!(
            effects.len().is_multiple_of(width)
                && (holds_factors || records.len() == irregular.len() * model.record_len())
                && irregular.last().is_none_or(|&last| (last as usize) < effects.len() / width),
            "The arrays of this fit do not belong together."
        );
        let (mut gram_schmidt, rank) = (GramSchmidt::default(), model.rank());
        if model.is_plain() {
            gram_schmidt.factor = identity(rank);
            gram_schmidt.factor.push(rank as f64);
        } else {
            gram_schmidt.prepare(&model, model.sample_weights, stop)?;
        }
        Ok(Self { model, effects, irregular, records, holds_factors, common: gram_schmidt.factor })
    }

    pub fn features(&self) -> usize {
        self.effects.len() / (self.rank() + 1)
    }

    pub fn rank(&self) -> usize {
        self.model.rank()
    }

    pub fn common_factor(&self) -> Factor<'_> {
        Factor(&self.common)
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
        let effects = &self.effects[feature * with_offset.len()..];
        with_offset.iter().zip(effects).fold(0.0, |sum, (a, effect)| sum + a * effect)
    }

    /// For each of the consecutive `contrasts`, each feature's estimate and its unscaled standard
    /// error; NaN if it has none.
    pub fn contrasts(&self, contrasts: &[f64], workers: &Workers) -> Result<Vec<[Vec<f64>; 2]>> {
        let units = self.units(contrasts)?;
        let se_of =
            |factor: Factor, (unit, size): &(Vec<f64>, f64)| factor.unscaled_se(unit) * size;
        let mut errors = Vec::new();
        for unit in &units {
            let common = se_of(self.common_factor(), unit);
            errors.push(workers.tabulate(self.features(), |_| common)?);
        }
        let own = self.for_irregular(units.len(), workers, |(), _, factor, results| {
            results.extend(units.iter().map(|unit| se_of(factor, unit)));
            Ok(())
        })?;
        for (feature, own) in self.irregular().zip(own.chunks(units.len())) {
            errors.iter_mut().zip(own).for_each(|(se, &own)| se[feature] = own);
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

    /// Each contrast over its largest entry, with that entry. This keeps squares in range,
    /// whatever the units of the covariates.
    fn units(&self, contrasts: &[f64]) -> Result<Vec<(Vec<f64>, f64)>> {
        let fits = !contrasts.is_empty() && contrasts.len().is_multiple_of(self.rank());
        ensure!(fits, "The contrasts do not fit the design.");
        let unit = |contrast: &[f64]| {
            let size = contrast.iter().fold(0.0, |most, x| x.abs().max(most));
            (contrast.iter().map(|x| x / size).collect(), size)
        };
        Ok(contrasts.chunks(self.rank()).map(unit).collect())
    }

    pub(super) fn span_of(&self, contrasts: &[f64], stop: &Stop) -> Result<Orthonormal> {
        let mut span = Orthonormal::new(self.rank(), self.rank());
        for (mut unit, _) in self.units(contrasts)? {
            span.extend(&mut unit, 1e-3 * UNOBSERVED);
            stop.poll_at(span.rank())?;
        }
        Ok(span)
    }

    /// Each feature's sum of squares and df for the part that it can estimate of the hypothesis
    /// that all the consecutive `contrasts` are zero. The sum is NaN if there is no such part.
    pub fn joint(&self, contrasts: &[f64], workers: &Workers) -> Result<(Vec<f64>, Vec<f64>)> {
        let (rank, stop) = (self.rank(), &workers.stop);
        let span = self.span_of(contrasts, stop)?;
        let rows: Vec<Vec<f64>> = span.iter().map(|(row, _)| self.with_offset(row)).collect();

        let mut independent = Vec::new();
        let hypothesis = rows.iter().map(|row| (&row[..rank], &row[..]));
        let keep = |row: &[f64]| independent.push(row.to_vec());
        self.common_factor().whiten(hypothesis, &mut Default::default(), stop, keep)?;
        let mut df = workers.tabulate(self.features(), |_| independent.len() as f64)?;
        let mut ss = workers.tabulate(self.features(), |feature| {
            independent.iter().map(|row| self.estimate(feature, row).powi(2)).sum::<f64>()
        })?;

        type Scratch = ((Orthonormal, Vec<f64>), Vec<f64>);
        let own =
            self.for_irregular(1, workers, |scratch: &mut Scratch, feature, factor, results| {
                let (space, estimates) = scratch;
                estimates.clear();
                estimates.extend(rows.iter().map(|row| self.estimate(feature, row)));
                let hypothesis = rows.iter().map(|row| &row[..rank]).zip(estimates.chunks(1));
                let (mut ss, mut df) = (0.0, 0.0);
                factor
                    .whiten(hypothesis, space, stop, |z| (ss, df) = (ss + z[0] * z[0], df + 1.0))?;
                results.push((if df > 0.0 { ss } else { f64::NAN }, df));
                Ok(())
            })?;
        self.irregular().zip(own).for_each(|(feature, own)| (ss[feature], df[feature]) = own);
        Ok((ss, df))
    }

    /// The features that have a factor of their own, ascending.
    pub fn irregular(&self) -> impl Iterator<Item = usize> {
        self.irregular.iter().map(|&feature| feature as usize)
    }

    /// The values, `each` at a time, that `visit(scratch, feature, factor, results)` adds to
    /// `results` for the irregular features in turn.
    pub fn for_irregular<S: Default, R: Send>(
        &self,
        each: usize,
        workers: &Workers,
        visit: impl Fn(&mut S, usize, Factor, &mut Vec<R>) -> Result<()> + Sync,
    ) -> Result<Vec<R>> {
        let (model, len) = (&self.model, self.common.len());
        let stop = &workers.stop;
        workers.flat_map(ranges(self.irregular.len(), block_size(model)), |block| {
            let (mut scratch, mut results) =
                (S::default(), memory::collect(block.len() * each, [])?);
            let mut take = |index: usize, record: &[f64]| {
                visit(&mut scratch, self.irregular[index] as usize, Factor(record), &mut results)
            };
            if self.holds_factors {
                block
                    .into_iter()
                    .try_for_each(|index| take(index, &self.records[index * len..][..len]))?;
            } else {
                for_this_cpu!(factor_again(self, block, stop, &mut take))?;
            }
            Ok(results)
        })
    }
}

/// Hands `take` the index and the factor of each record in `block`, where records hold weights.
fn factor_again<S: Simd>(
    simd: S,
    fitted: &Fitted,
    block: Range<usize>,
    stop: &Stop,
    take: &mut dyn FnMut(usize, &[f64]) -> Result<()>,
) -> Result<()> {
    let model = &fitted.model;
    let mut tiles = Tiles::new(simd, Matrix::from_rows(fitted.records, model.samples()));
    let (mut factors, mut record) = (Factors::new(simd, model), vec![0.0; fitted.common.len()]);
    vectorised(
        simd,
        #[inline(always)]
        || {
            for first in block.clone().step_by(LANES) {
                let weights = tiles.load(first..block.end);
                factors.compute(model, weights, Upcoming::NONE, stop)?;
                for lane in 0..LANES.min(block.end - first) {
                    factors.check_or_refactor(model, weights, lane, stop)?;
                    factors.write(lane, &mut record);
                    take(first + lane, &record)?;
                }
            }
            Ok(())
        },
    )
}
