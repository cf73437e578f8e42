//! One feature's fit, from its values to the record that tests read.

use super::covariance::Covariance;
use super::equations::Equations;
use super::reml::{Point, Problem};
use super::satterthwaite::spread_len;
use super::strata::{Stratum, split};
use super::study::Study;
use super::sums::Sums;
use crate::linear::least_squares::outcome::Status;
use crate::numerics::dense::Cholesky;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// One feature's part of each array. The first five are as in `linear::Fit`.
pub(super) struct Record<'a> {
    effects: &'a mut [f64],
    s2: &'a mut [f64],
    df: &'a mut [f64],
    mean: &'a mut [f64],
    factor: &'a mut [f64],
    /// θ₀ times the mean of the inverse weights, and then each θᵢ.
    variances: &'a mut [f64],
    mean_squares: &'a mut [f64],
    stratum_df: &'a mut [f64],
    spread: &'a mut [f64],
}

impl<'a> Record<'a> {
    pub const NAMES: [&'static str; 9] = [
        "effects",
        "s2",
        "df",
        "mean",
        "records",
        "variances",
        "mean_squares",
        "stratum_df",
        "spreads",
    ];

    pub fn widths(rank: usize, factors: usize) -> [usize; 9] {
        let strata = factors + 1;
        [rank + 1, 1, 1, 1, rank * rank + 1, strata, strata, strata, spread_len(rank, factors)]
    }

    pub fn new(parts: [&'a mut [f64]; 9]) -> Self {
        let [effects, s2, df, mean, factor, variances, mean_squares, stratum_df, spread] = parts;
        Self { effects, s2, df, mean, factor, variances, mean_squares, stratum_df, spread }
    }
}

#[derive(Default)]
pub(super) struct Worker<const K: usize> {
    sums: Sums,
    equations: Equations<K>,
    strata: Vec<Stratum<K>>,
    system: Cholesky,
    covariance: Covariance<K>,
}

impl<const K: usize> Worker<K> {
    pub fn fit(
        &mut self,
        study: &Study,
        feature: usize,
        mut record: Record,
        stop: &Stop,
    ) -> Result<Status> {
        let Study { y, weights, model, layout, .. } = *study;
        let is_structural = study.is_structural.chunks(y.samples()).nth(feature).unwrap_or(&[]);
        let priors = study.priors.chunks(layout.factors() + 1).nth(feature).unwrap_or(&[]);
        self.sums.feature.read((y, weights), model, feature, is_structural);
        self.sums.take(study, stop)?;
        split(&mut self.equations, &self.sums, layout, &mut self.strata, stop)?;
        let (point, status) = self.find_variances(study, priors, &mut record, stop)?;

        if is_structural.contains(&true) {
            self.sums.feature.read((y, weights), model, feature, &[]);
            self.sums.take(study, stop)?;
            self.equations.eliminate(&self.sums, layout, &point.ratios, stop)?;
        }
        record.mean[0] = self.sums.feature.mean;
        let covariance = &mut self.covariance;
        covariance.solve(&self.sums, &self.equations, record.effects, record.factor);
        covariance.write_spread(&point, &self.strata, !priors.is_empty(), record.spread);
        if !priors.is_empty() && status == Status::Ok {
            covariance.correct(&point, record.spread, record.factor);
        }
        if status == Status::Overflow {
            record.effects.fill(f64::NAN);
        }
        Ok(match (self.sums.observed, status) {
            (0, _) => Status::NoData,
            (_, Status::Overflow | Status::NotConverged) => status,
            _ if self.sums.rank() < model.rank() => Status::RankDeficient,
            _ => status,
        })
    }

    fn find_variances(
        &mut self,
        study: &Study,
        priors: &[[f64; 2]],
        record: &mut Record,
        stop: &Stop,
    ) -> Result<(Point<K>, Status)> {
        let (sums, strata) = (&self.sums, &self.strata[..]);
        let problem = Problem { sums, layout: study.layout, strata, priors, stop };
        let all = (0..strata.len()).map(|stratum| problem.pooled(stratum));
        let (squares, df) = all.fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let mut status = match problem.pooled(0) {
            _ if !sums.squares.is_finite() => Status::Overflow,
            _ if df == 0.0 => Status::NoResidualDf,
            (0.0, within_df) if within_df > 0.0 || squares == 0.0 => Status::ZeroVariance,
            _ => Status::Ok,
        };
        let point = if status == Status::Ok {
            let (point, is_minimum) = problem.minimise(&mut self.equations, &mut self.system)?;
            status = if is_minimum { Status::Ok } else { Status::NotConverged };
            point
        } else {
            problem.at([0.0; K], &mut self.equations)?
        };

        let s2 = if status == Status::Ok { point.s2 } else { f64::NAN };
        let inverses = sums.feature.weights.iter().filter(|&&w| w > 0.0).map(|w| w.recip());
        record.variances[0] = s2 * inverses.sum::<f64>() / sums.observed as f64;
        record.variances[1..].iter_mut().zip(&point.ratios).for_each(|(x, r)| *x = s2 * r.value);
        record.s2[0] = if status == Status::ZeroVariance { 0.0 } else { s2 };
        record.df[0] = sums.df();
        for (k, Stratum { squares, df, .. }) in strata.iter().enumerate() {
            let is_known = *df > 0.0 && status != Status::Overflow;
            record.mean_squares[k] = if is_known { squares / df } else { f64::NAN };
            record.stratum_df[k] = *df;
        }
        Ok((point, status))
    }
}
