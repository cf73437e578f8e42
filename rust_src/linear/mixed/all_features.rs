//! The pass over the matrix.

use super::layout::MOST_FACTORS;
use super::record::{Record, Worker};
use super::study::Study;
use crate::linear::least_squares::dense::check_shapes;
use crate::linear::least_squares::outcome::Status;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

pub struct MixedFit {
    /// The arrays that `Record::NAMES` names, each with its name.
    pub arrays: Vec<(&'static str, Vec<f64>)>,
    pub status: Vec<u8>,
}

pub fn fit(study: &Study, workers: &Workers) -> Result<MixedFit> {
    check_shapes(study.y, study.weights, study.model)?;
    let (features, factors) = (study.y.features(), study.layout.factors());
    ensure!(
        [0, features * study.y.samples()].contains(&study.is_structural.len())
            && [0, features * (factors + 1)].contains(&study.priors.len()),
        "Give a mark for each value, and a prior for each stratum of each feature."
    );
    match factors {
        1 => fit_with::<1>(study, workers),
        2 => fit_with::<2>(study, workers),
        3 => fit_with::<3>(study, workers),
        4 | 5 => fit_with::<5>(study, workers),
        _ => fit_with::<MOST_FACTORS>(study, workers),
    }
}

/// `K` is at least the number of factors. The spare variables stay at zero.
fn fit_with<const K: usize>(study: &Study, workers: &Workers) -> Result<MixedFit> {
    let (features, rank) = (study.y.features(), study.model.rank());
    let widths = Record::widths(rank, study.layout.factors());
    let mut arrays = Vec::new();
    for (name, width) in Record::NAMES.into_iter().zip(widths) {
        arrays.push((name, memory::zeros(features * width)?));
    }
    let mut status = memory::zeros(features)?;

    let cost = study.layout.cost() * K * K + study.y.samples() * rank * rank;
    let size = ((1 << 20) / cost).clamp(1, 256);
    let mut parts: Vec<_> = arrays
        .iter_mut()
        .zip(widths)
        .map(|((_, all), width)| all.chunks_mut(size * width))
        .collect();
    let blocks = ranges(features, size)
        .zip(status.chunks_mut(size))
        .map(|block| (block, parts.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>()));
    let stop = &workers.stop;
    workers.try_for_each_with(
        blocks,
        Worker::<K>::default,
        |worker, ((own, codes), mut parts)| {
            for (feature, code) in own.zip(codes) {
                let next = |k: usize| parts[k].split_off_mut(..widths[k]).expect("a row for each");
                let status: Status =
                    worker.fit(study, feature, Record::new(std::array::from_fn(next)), stop)?;
                *code = status as u8;
            }
            Ok(())
        },
    )?;
    Ok(MixedFit { arrays, status })
}
