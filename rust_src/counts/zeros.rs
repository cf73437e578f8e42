//! Structural zeros: the zero counts that a log-linear model fits exactly (Lun and Smyth 2017).
//!
//! With xⱼ the design's row for sample j, a zero is structural if some direction b lowers its
//! fitted value (xⱼ·b < 0), raises that of no other zero, and moves that of no positive count.

use crate::linear::Model;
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
    workers.try_for_each_with(blocks, Orthonormal::default, |fixed, (is_zero, found)| {
        let features = is_zero.chunks(design.samples).zip(found.chunks_mut(design.samples));
        for (is_zero, found) in features {
            // Samples that alone observe a direction have leverages that add up to 1 or more.
            if marked(is_zero).map(|j| design.leverages[j]).sum::<f64>() > 1.0 - ROUNDING {
                design.span_of_rest(is_zero, fixed, stop)?;
                design.separable(is_zero, fixed, stop)?.into_iter().for_each(|j| found[j] = true);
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
    let (design, stop) = (Rows::new(model, is_structural)?, &workers.stop);
    let fits = |h: &Vec<f64>| !h.is_empty() && h.len().is_multiple_of(design.rank);
    ensure!(hypotheses.iter().all(fits), "The contrasts do not fit the design.");
    workers.flat_map(is_structural.chunks(design.block_size() * design.samples), |block| {
        let mut answers = memory::collect(design.block_size(), [])?;
        let (mut rest, mut fixed) = (Orthonormal::default(), Orthonormal::default());
        for zeros in block.chunks(design.samples) {
            design.span_of_rest(zeros, &mut rest, stop)?;
            let mut answer = false;
            for hypothesis in hypotheses {
                fixed.clone_from(&rest);
                let is_unobserved = hypothesis
                    .chunks(design.rank)
                    .all(|row| fixed.extend(&mut row.to_vec(), ROUNDING * norm(row)));
                answer |= is_unobserved
                    && design.separable(zeros, &fixed, stop)?.len() == marked(zeros).count();
            }
            answers.push(answer);
        }
        Ok(answers)
    })
}

fn marked(mask: &[bool]) -> impl Iterator<Item = usize> {
    (0..mask.len()).filter(|&j| mask[j])
}

/// The orthonormal design, one sample after another.
struct Rows {
    values: Vec<f64>,
    leverages: Vec<f64>,
    samples: usize,
    rank: usize,
}

impl Rows {
    fn new(model: &Model, mask: &[bool]) -> Result<Self> {
        let (samples, rank) = (model.samples(), model.rank());
        ensure!(mask.len().is_multiple_of(samples), "The design must have a row for each sample.");
        let by_sample = (0..samples).flat_map(|j| model.basis().map(move |vector| vector[j]));
        let values = memory::collect(samples * rank, by_sample)?;
        let leverages = values.chunks(rank).map(|row| dot(row, row)).collect();
        Ok(Self { values, leverages, samples, rank })
    }

    fn block_size(&self) -> usize {
        (BLOCK / self.values.len()).max(1)
    }

    fn row(&self, sample: usize) -> &[f64] {
        &self.values[sample * self.rank..][..self.rank]
    }

    /// Makes `span` that of the rows that are not `zeros`.
    fn span_of_rest(&self, zeros: &[bool], span: &mut Orthonormal, stop: &Stop) -> Result<()> {
        span.reset(self.rank, self.rank);
        let mut row = vec![0.0; self.rank];
        for sample in (0..self.samples).filter(|&j| !zeros[j]) {
            if span.rank() == self.rank {
                break;
            }
            row.copy_from_slice(self.row(sample));
            span.extend(&mut row, ROUNDING);
            stop.poll_at(sample)?;
        }
        Ok(())
    }

    /// The `zeros` that a direction at right angles to `fixed` can lower while it raises none.
    fn separable(&self, zeros: &[bool], fixed: &Orthonormal, stop: &Stop) -> Result<Vec<usize>> {
        let (mut open, mut found) = (Vec::new(), Vec::new());
        for sample in marked(zeros).filter(|_| fixed.rank() < self.rank) {
            let mut row = self.row(sample).to_vec();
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
            let mut sum = vec![0.0; self.rank];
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
