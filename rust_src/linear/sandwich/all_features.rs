//! The pass over the matrix.

use std::ops::Range;

use super::samples::{BySample, Complete};
use super::subjects::{BySubject, Subjects};
use super::units::Sandwich;
use super::weighted::Weighted;
use crate::data::lanes::{LANES, Simd, for_this_cpu, vectorised};
use crate::data::matrix::Matrix;
use crate::data::tiles::Tiles;
use crate::linear::design::model::Model;
use crate::linear::hypothesis::span_of;
use crate::linear::least_squares::dense::{block_size, check_shapes};
use crate::linear::variances::feature::Feature;
use crate::numerics::dense::Orthonormal;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};
use crate::runtime::stop::Stop;

pub struct Study<'a> {
    pub y: Matrix<'a>,
    pub weights: Option<Matrix<'a>>,
    pub model: &'a Model<'a>,
    /// `None` if the samples are independent.
    pub subjects: Option<Subjects<'a>>,
    /// The residual variances and df of the fit, to notice values that have changed; or nothing.
    pub fitted: [&'a [f64]; 2],
    /// Its effects and offsets, which spare complete features a second fit; or nothing.
    pub effects: &'a [f64],
}

/// The fields of each feature's `Sandwich`, in their order, and then its nonsphericity. That is
/// known only for subjects.
pub type Sandwiches = [Vec<f64>; 5];

/// The evidence on the variance of the hypothesis that the consecutive `contrasts` are zero.
pub fn sandwiches(study: &Study, contrasts: &[f64], workers: &Workers) -> Result<Sandwiches> {
    check_shapes(study.y, study.weights, study.model)?;
    let (features, samples) = (study.y.features(), study.y.samples());
    let [s2, df] = study.fitted.map(<[f64]>::len);
    ensure!(s2 == df && [0, features].contains(&df), "Give a variance and df for each feature.");
    let effects = features * (study.model.rank() + 1);
    ensure!([0, effects].contains(&study.effects.len()), "Give the effects of each feature.");
    if let Some(Subjects { levels, nested, ratios }) = study.subjects {
        let factors = levels.len() / samples;
        ensure!(
            (1..=factors).contains(&nested)
                && levels.len() == factors * samples
                && levels.iter().all(|&level| (level as usize) < samples)
                && [0, features * factors].contains(&ratios.len()),
            "Give a level of each factor for each sample, and a ratio for each feature."
        );
    }
    ensure!(study.subjects.is_some() || study.model.blocks.is_none(), "Blocks must be the units.");
    let hypothesis = span_of(contrasts, study.model.rank(), &workers.stop)?;
    for_this_cpu!(sandwiches_with(study, &hypothesis, workers))
}

fn sandwiches_with<S: Simd>(
    simd: S,
    study: &Study,
    hypothesis: &Orthonormal,
    workers: &Workers,
) -> Result<Sandwiches> {
    let (features, model, stop) = (study.y.features(), study.model, &workers.stop);
    let is_shared =
        study.weights.is_none() && study.subjects.is_none() && !study.effects.is_empty();
    let complete = is_shared.then(|| Complete::new(model, hypothesis, stop)).transpose()?;
    let zeros = || memory::zeros(features);
    let mut results = [zeros()?, zeros()?, zeros()?, zeros()?, zeros()?];
    let size = block_size(model);
    let mut parts = results.each_mut().map(|values| values.chunks_mut(size));
    let blocks = ranges(features, size)
        .map(|own| (own, parts.each_mut().map(|part| part.next().expect("a part for each"))));
    let worker = || Worker {
        simd,
        study,
        hypothesis,
        complete: complete.as_ref(),
        stop,
        tiles: Tiles::new(simd, study.y),
        given: study.weights.map(|weights| Tiles::new(simd, weights)),
        weighted: study.subjects.is_none().then(|| Weighted::new(simd, model)).flatten(),
        effects: Tiles::new(simd, Matrix::from_rows(study.effects, model.rank() + 1)),
        feature: Feature::default(),
        by_sample: BySample::new(model),
        by_subject: BySubject::default(),
    };
    workers.try_for_each_with(blocks, worker, |worker, (own, results)| {
        vectorised(
            simd,
            #[inline(always)]
            || worker.block(own, results),
        )
    })?;
    Ok(results)
}

struct Worker<'a, 'y, S> {
    simd: S,
    study: &'a Study<'y>,
    hypothesis: &'a Orthonormal,
    complete: Option<&'a Complete>,
    stop: &'a Stop<'a>,
    tiles: Tiles<'y, S>,
    given: Option<Tiles<'y, S>>,
    weighted: Option<Weighted<'y, S>>,
    effects: Tiles<'y, S>,
    feature: Feature,
    by_sample: BySample<'y>,
    by_subject: BySubject,
}

impl<S: Simd> Worker<'_, '_, S> {
    #[inline(always)]
    fn block(&mut self, features: Range<usize>, results: [&mut [f64]; 5]) -> Result<()> {
        let [variance, df, used_squares, used_df, nonsphericity] = results;
        for first in features.clone().step_by(LANES) {
            let tile = first..features.end.min(first + LANES);
            let found = self.tile(tile.clone())?;
            for (feature, found) in tile.zip(found) {
                let at = feature - features.start;
                let own = match found {
                    Some(own) => own,
                    None => self.one(feature, &mut nonsphericity[at])?,
                };
                (variance[at], df[at]) = (own.variance, own.df);
                (used_squares[at], used_df[at]) = (own.used_squares, own.used_df);
            }
        }
        Ok(())
    }

    /// The sandwich of each feature that one of the quick ways can serve.
    #[inline(always)]
    fn tile(&mut self, features: Range<usize>) -> Result<[Option<Sandwich>; LANES]> {
        let (study, mut found) = (self.study, [None; LANES]);
        if let Some(complete) = self.complete {
            let tiles = (&mut self.tiles, &mut self.effects);
            let [variance, used, squares] =
                complete.sums(self.simd, study.model, tiles, features.clone());
            for (lane, feature) in features.clone().enumerate() {
                if study.is_as_fitted(feature, squares.0[lane], 0.0) {
                    found[lane] = Some(complete.weights.of_sums(variance.0[lane], used.0[lane]));
                }
            }
        }
        if let Some(weighted) = &mut self.weighted
            && found[..features.len()].iter().any(Option::is_none)
        {
            let tiles = (&mut self.tiles, self.given.as_mut());
            weighted.take(tiles, features.clone(), self.hypothesis, self.stop)?;
            for (lane, feature) in features.enumerate() {
                let own = weighted.lane(lane).filter(|own| study.is_as_fitted(feature, own.1, 0.0));
                found[lane] = found[lane].or(own.map(|own| own.0));
            }
        }
        Ok(found)
    }

    #[inline(always)]
    fn one(&mut self, feature: usize, nonsphericity: &mut f64) -> Result<Sandwich> {
        let Study { y, weights, model, subjects, fitted: [s2, _], .. } = *self.study;
        if s2.get(feature).is_some_and(|s2| s2.is_nan()) {
            return Ok(Sandwich::NONE);
        }
        self.feature.read((y, weights), model, feature, &[]);
        let (sandwich, [fitted, squares]) = match subjects {
            None => self.by_sample.of(&mut self.feature, self.hypothesis, self.stop)?,
            Some(all @ Subjects { ratios, .. }) => {
                let factors = ratios.len() / y.features();
                let own = Subjects { ratios: &ratios[feature * factors..][..factors], ..all };
                if !own.ratios.iter().all(|ratio| ratio.is_finite()) {
                    return Ok(Sandwich::NONE);
                }
                let question = (model, self.hypothesis);
                let found = self.by_subject.of(&mut self.feature, question, own, self.stop)?;
                *nonsphericity = found.1;
                (found.0, found.2)
            }
        };
        let rounding = self.feature.rounding(fitted);
        ensure!(
            s2.is_empty() || self.study.is_as_fitted(feature, squares, 1e12 * rounding + 1e-290),
            "The values have changed since they were fitted, and the tests need their residuals. \
             Fit them again, or give lm_fit a copy."
        );
        Ok(if squares > rounding { sandwich } else { Sandwich::NONE })
    }
}

impl Study<'_> {
    /// Whether a residual sum of squares is the fit's, give or take some `slack`.
    #[inline(always)]
    fn is_as_fitted(&self, feature: usize, squares: f64, slack: f64) -> bool {
        let [s2, df] = self.fitted;
        let expected = if s2.is_empty() { squares } else { s2[feature] * df[feature] };
        (squares - expected).abs() < 1e-6 * expected + slack
    }
}
