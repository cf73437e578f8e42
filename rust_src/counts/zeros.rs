//! Structural zeros: the zero counts that a log-linear model fits exactly (Lun and Smyth 2017).
//!
//! With xⱼ the design's row for sample j, a zero is structural if some direction b lowers its
//! fitted value (xⱼ·b < 0), raises that of no other zero, and moves that of no positive count.

use crate::linear::{Absorbed, Model};
use crate::numerics::dense::{Orthonormal, add_scaled, dot, norm, scale, shortest_in_cone};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};
use crate::runtime::stop::Stop;

/// Rows of the orthonormal design are at most 1 long, and what is left below this is rounding.
const ROUNDING: f64 = 1e-7;

/// Which zeros are structural. Both masks hold one feature after another.
pub fn structural_zeros(is_zero: &[bool], model: &Model, workers: &Workers) -> Result<Vec<bool>> {
    let (design, stop) = (Rows::new(model, is_zero)?, &workers.stop);
    let mut is_structural = memory::zeros(is_zero.len())?;
    let size = design.block_size() * design.samples;
    let blocks = is_zero.chunks(size).zip(is_structural.chunks_mut(size));
    workers.try_for_each_with(blocks, Rest::default, |rest, (is_zero, found)| {
        let features = is_zero.chunks(design.samples).zip(found.chunks_mut(design.samples));
        for (is_zero, found) in features {
            // Samples that alone observe a direction have leverages that add up to 1 or more.
            if marked(is_zero).map(|j| design.leverages[j]).sum::<f64>() > 1.0 - ROUNDING {
                design.take_rest(is_zero, rest, stop)?;
                design
                    .separable(is_zero, rest, (&rest.span, &[]), stop)?
                    .into_iter()
                    .for_each(|j| found[j] = true);
            }
        }
        Ok(())
    })?;
    Ok(is_structural)
}

/// For each feature, whether any of the `hypotheses` only sets structural zeros against each other:
/// the other samples estimate no part of it, and the zeros are still fitted exactly if it is true.
///
/// A hypothesis is independent contrasts of the effects, one after another.
pub fn compares_zeros(
    is_structural: &[bool],
    model: &Model,
    hypotheses: &[Vec<f64>],
    workers: &Workers,
) -> Result<Vec<bool>> {
    let (rank, levels, stop) = (model.rank(), model.absorbed.levels(), &workers.stop);
    let fits = |h: &Vec<f64>| !h.is_empty() && h.len().is_multiple_of(rank);
    ensure!(hypotheses.iter().all(fits), "The contrasts do not fit the design.");
    let design = Rows::new(model, is_structural)?;
    let split = |row: &[f64]| {
        let (length, of_levels) = (norm(row), row[..levels].iter().copied().enumerate());
        let levels = of_levels.filter(|(_, x)| x.abs() > 1e-3 * ROUNDING * length).collect();
        Contrast { levels, dense: row[rank - design.rank..].to_vec(), length }
    };
    let hypotheses: Vec<Vec<Contrast>> =
        hypotheses.iter().map(|h| h.chunks(rank).map(split).collect()).collect();
    workers.flat_map(is_structural.chunks(design.block_size() * design.samples), |block| {
        let (mut answers, mut rest) = (memory::collect(design.block_size(), [])?, Rest::default());
        for zeros in block.chunks(design.samples) {
            design.take_rest(zeros, &mut rest, stop)?;
            let mut answer = false;
            for (step, hypothesis) in hypotheses.iter().enumerate() {
                answer = answer || design.compares_zeros(zeros, &rest, hypothesis, stop)?;
                stop.poll_at(step)?;
            }
            answers.push(answer);
        }
        Ok(answers)
    })
}

/// Its weights for the absorbed levels that have any, and for the other columns.
struct Contrast {
    levels: Vec<(usize, f64)>,
    dense: Vec<f64>,
    length: f64,
}

fn marked(mask: &[bool]) -> impl Iterator<Item = usize> {
    (0..mask.len()).filter(|&j| mask[j])
}

/// What the counts that are not zero hold fixed.
#[derive(Default)]
struct Rest {
    span: Orthonormal,
    /// One of them in each absorbed level.
    anchors: Vec<Option<usize>>,
}

/// The orthonormal design, one sample after another.
///
/// An absorbed level has no column. It can move all its samples alike, so each of them counts only
/// as its difference from the level's anchor. Without an anchor, all are structural, unless a
/// hypothesis ties the level to something else. It then gets a column, as a *tied* level.
struct Rows<'a> {
    values: Vec<f64>,
    absorbed: &'a Absorbed,
    leverages: Vec<f64>,
    samples: usize,
    rank: usize,
}

impl<'a> Rows<'a> {
    fn new(model: &'a Model, mask: &[bool]) -> Result<Self> {
        let (samples, absorbed, levels) =
            (model.samples(), &model.absorbed, model.absorbed.levels());
        ensure!(mask.len().is_multiple_of(samples), "The design must have a row for each sample.");
        let mut leverages = vec![0.0; samples];
        for vector in model.basis() {
            leverages.iter_mut().zip(vector).for_each(|(leverage, x)| *leverage += x * x);
        }
        let values = model.by_sample(levels)?;
        Ok(Self { values, absorbed, leverages, samples, rank: model.rank() - levels })
    }

    fn block_size(&self) -> usize {
        (BLOCK / (self.samples + self.values.len())).max(1)
    }

    /// `None` in a level that has no anchor and is not `tied`.
    fn row(&self, sample: usize, anchors: &[Option<usize>], tied: &[usize]) -> Option<Vec<f64>> {
        let mut row = self.values[sample * self.rank..][..self.rank].to_vec();
        row.resize(self.rank + tied.len(), 0.0);
        if let Some(level) = self.absorbed.level(sample) {
            match anchors[level] {
                Some(anchor) => {
                    add_scaled(&mut row[..self.rank], -1.0, &self.values[anchor * self.rank..])
                }
                None => {
                    row[self.rank + tied.binary_search(&level).ok()?] = self.absorbed.heights[level]
                }
            }
        }
        Some(row)
    }

    fn take_rest(&self, zeros: &[bool], rest: &mut Rest, stop: &Stop) -> Result<()> {
        let Rest { span, anchors } = rest;
        span.reset(self.rank, self.rank);
        anchors.clear();
        anchors.resize(self.absorbed.levels(), None);
        for sample in (0..self.samples).filter(|&j| !zeros[j]) {
            if let Some(level) = self.absorbed.level(sample) {
                anchors[level].get_or_insert(sample);
            }
            if span.rank() < self.rank {
                span.extend(&mut self.row(sample, anchors, &[]).expect("it is anchored"), ROUNDING);
                stop.poll_at(sample)?;
            }
        }
        Ok(())
    }

    fn compares_zeros(
        &self,
        zeros: &[bool],
        rest: &Rest,
        hypothesis: &[Contrast],
        stop: &Stop,
    ) -> Result<bool> {
        let levels = hypothesis.iter().flat_map(|contrast| &contrast.levels).map(|entry| entry.0);
        let mut tied: Vec<usize> = levels.filter(|&level| rest.anchors[level].is_none()).collect();
        tied.sort_unstable();
        tied.dedup();
        let width = self.rank + tied.len();
        if rest.span.rank() + hypothesis.len() > width {
            return Ok(false);
        }
        let mut fixed = Orthonormal::new(width, width);
        for (vector, _) in rest.span.iter() {
            fixed.push(vector.iter().copied().chain(tied.iter().map(|_| 0.0)));
        }
        for contrast in hypothesis {
            let mut row = contrast.dense.clone();
            row.resize(width, 0.0);
            for &(level, weight) in &contrast.levels {
                match rest.anchors[level] {
                    Some(anchor) => {
                        let factor = -weight / self.absorbed.heights[level];
                        add_scaled(
                            &mut row[..self.rank],
                            factor,
                            &self.values[anchor * self.rank..],
                        );
                    }
                    None => row[self.rank + tied.partition_point(|&other| other < level)] = weight,
                }
            }
            if !fixed.extend(&mut row, ROUNDING * contrast.length) {
                return Ok(false);
            }
        }
        Ok(self.separable(zeros, rest, (&fixed, &tied), stop)?.len() == marked(zeros).count())
    }

    /// The `zeros` that a direction at right angles to `fixed` can lower while it raises none.
    fn separable(
        &self,
        zeros: &[bool],
        rest: &Rest,
        (fixed, tied): (&Orthonormal, &[usize]),
        stop: &Stop,
    ) -> Result<Vec<usize>> {
        let is_free =
            |level: usize| rest.anchors[level].is_none() && tied.binary_search(&level).is_err();
        let is_free = |&sample: &usize| self.absorbed.level(sample).is_some_and(is_free);
        let (mut open, mut found) = (Vec::new(), marked(zeros).filter(is_free).collect::<Vec<_>>());
        let width = self.rank + tied.len();
        for sample in marked(zeros).filter(|_| fixed.rank() < width) {
            let Some(mut row) = self.row(sample, &rest.anchors, tied) else { continue };
            let length = fixed.reduce(&mut row);
            if length > ROUNDING {
                scale(&mut row, 1.0 / length);
                open.push((sample, row));
            }
            stop.poll_at(sample)?;
        }
        // The shortest r = Σ(1 + λⱼ)xⱼ with λ ≥ 0 has every xⱼ·r ≥ 0, so −r is such a direction. If
        // r = 0 there is none. Enough of −r keeps the zeros that it lowers down whatever is added
        // to it, so the search goes on without them.
        while !open.is_empty() {
            let mut sum = vec![0.0; width];
            open.iter().for_each(|(_, row)| add_scaled(&mut sum, 1.0, row));
            let rows: Vec<f64> = open.iter().flat_map(|(_, row)| row).copied().collect();
            let direction = shortest_in_cone(&sum, &rows, 1e-3 * ROUNDING);
            let before = found.len();
            let lowered = open.extract_if(.., |(_, row)| dot(row, &direction) > ROUNDING);
            found.extend(lowered.map(|(sample, _)| sample));
            if found.len() == before {
                break;
            }
            stop.poll_at(found.len())?;
        }
        Ok(found)
    }
}
