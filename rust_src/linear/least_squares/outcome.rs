//! From the sums of a fit to each feature's variance and status.

use std::ops::{Add, Mul, Range};

use crate::data::lanes::{LANES, Lanes, Simd};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Status {
    Ok,
    ZeroVariance,
    NoResidualDf,
    /// The observed samples cannot estimate all that the design can.
    RankDeficient,
    NoData,
    Overflow,
    /// Only of a mixed model.
    NotConverged,
}

/// The largest residual sum of squares that is only the rounding of the data and of the fit, given
/// the weighted sums of squares of the offset taken off and of the fit to the rest.
#[inline(always)]
pub fn rounding<T: Add<Output = T> + Mul<f64, Output = T>>(offset: T, fitted: T) -> T {
    offset * 1e-28 + fitted * 1e-24
}

/// One block's share of the result.
pub struct Block<'a> {
    pub features: Range<usize>,
    pub effects: &'a mut [f64],
    pub s2: &'a mut [f64],
    pub df: &'a mut [f64],
    pub mean: &'a mut [f64],
    pub status: &'a mut [u8],
    pub irregular: Vec<u32>,
    pub records: Vec<f64>,
}

/// The fits of one tile, less their effects.
pub struct Sums<S> {
    pub offset: Lanes<S>,
    pub mean: Lanes<S>,
    pub count: Lanes<S>,
    pub rank: Lanes<S>,
    pub total_weight: Lanes<S>,
    pub fitted: Lanes<S>,
    pub residual: Lanes<S>,
}

impl Block<'_> {
    /// Records a tile of complete features at once, if all have the status `Ok`.
    #[inline(always)]
    pub fn finish_ordinary<S: Simd>(
        &mut self,
        simd: S,
        at: usize,
        sums: &Sums<S>,
        effects: &[Lanes<S>],
    ) -> bool {
        let (level, rank) = (sums.offset * sums.offset * sums.total_weight, effects.len());
        let df = sums.count - rank as f64;
        let is_ok = df
            .where_above(sums.residual, rounding(level, sums.fitted), Lanes::zero(simd))
            .where_finite(level + sums.fitted + sums.residual);
        if is_ok.0.contains(&0.0) {
            return false;
        }
        self.s2[at..at + LANES].copy_from_slice(&(sums.residual / df).0);
        self.df[at..at + LANES].copy_from_slice(&df.0);
        self.mean[at..at + LANES].copy_from_slice(&sums.mean.0);
        self.status[at..at + LANES].fill(Status::Ok as u8);
        let rows = &mut self.effects[at * (rank + 1)..][..LANES * (rank + 1)];
        for (column, values) in effects.iter().chain([&sums.offset]).enumerate() {
            for lane in 0..LANES {
                rows[lane * (rank + 1) + column] = values.0[lane];
            }
        }
        true
    }

    /// Records one lane as the block's `index`-th feature.
    #[inline(always)]
    pub fn finish<S>(&mut self, index: usize, sums: &Sums<S>, lane: usize, effects: &[Lanes<S>]) {
        let (own_rank, rank) = (sums.rank.0[lane], effects.len());
        let row = &mut self.effects[index * (rank + 1)..];
        row.iter_mut().zip(effects).for_each(|(into, effect)| *into = effect.0[lane]);
        let (offset, residual) = (sums.offset.0[lane], sums.residual.0[lane]);
        let (level, fitted) = (offset * offset * sums.total_weight.0[lane], sums.fitted.0[lane]);
        let df = sums.count.0[lane] - own_rank;
        let is_exact = residual <= rounding(level, fitted);
        let status = match () {
            _ if sums.count.0[lane] == 0.0 => Status::NoData,
            _ if !(level + fitted + residual).is_finite() => Status::Overflow,
            _ if own_rank < rank as f64 => Status::RankDeficient,
            _ if df == 0.0 => Status::NoResidualDf,
            _ if is_exact => Status::ZeroVariance,
            _ => Status::Ok,
        };
        let has_failed = matches!(status, Status::NoData | Status::Overflow);
        self.effects[index * (rank + 1) + rank] = if has_failed { f64::NAN } else { offset };
        self.df[index] = if has_failed { 0.0 } else { df };
        self.s2[index] = match () {
            _ if has_failed || df == 0.0 => f64::NAN,
            _ if is_exact => 0.0,
            _ => residual / df,
        };
        self.mean[index] = sums.mean.0[lane];
        self.status[index] = status as u8;
    }
}
