//! Removes what the columns Z explain beyond a protected design X.
//!
//! Z has a column for every level of each batch factor, and γ is the shortest of the least-squares
//! solutions. No level is special, so their order cannot matter: effects sum to zero over the
//! batches that a feature was seen in, and whatever X can explain is left in the data.

use crate::data::matrix::Matrix;
use crate::numerics::dense::{Cholesky, Orthonormal, add_scaled, dot, identity};
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;
use crate::runtime::stop::Stop;

const ALIASED: f64 = 1e-8;

/// y − Zγ, by rows. `kept` (which spans the constant) and `removed` are the columns of X and Z,
/// one after another, each with entries of about unit size.
pub fn remove(y: Matrix, kept: &[f64], removed: &[f64], workers: &Workers) -> Result<Vec<f64>> {
    let samples = y.samples();
    let fits = |columns: &[f64]| !columns.is_empty() && columns.len().is_multiple_of(samples);
    ensure!(fits(kept) && fits(removed), "The designs need a row for each sample.");
    let stop = &workers.stop;
    let complete = Projection::new(kept, removed, &vec![0.0; samples], stop)?;
    let rank = complete.span.rank();
    let complete_gram = identity(rank);
    let by_sample: Vec<f64> =
        (0..samples).flat_map(|i| complete.span.iter().map(move |(x, _)| x[i])).collect();

    let mut result = memory::zeros(y.features() * samples)?;
    let rows = ((1 << 20) / (samples * rank * rank)).clamp(1, 512);
    workers.try_map(result.chunks_mut(rows * samples).enumerate(), |(block, result)| {
        let (mut centred, mut gamma) = (vec![0.0; samples], vec![0.0; removed.len() / samples]);
        let (mut gram, mut system, mut effects) = (vec![], Cholesky::default(), vec![]);
        for (feature, row) in (block * rows..).zip(result.chunks_mut(samples)) {
            y.copy_row(feature, row);
            // Any constant may be taken off, and a large offset would cost digits.
            let level = row.iter().copied().find(|x| !x.is_nan()).unwrap_or(0.0);
            for (centred, x) in centred.iter_mut().zip(&*row) {
                *centred = if x.is_nan() { 0.0 } else { x - level };
            }
            // Gaps take their rows out of the Gram matrix of the common basis. If that leaves it
            // nearly singular, the feature needs a basis of its own.
            let (has_gaps, mut own) = (row.iter().any(|x| x.is_nan()), None);
            if has_gaps {
                gram.clone_from(&complete_gram);
                for (b, _) in by_sample.chunks(rank).zip(&*row).filter(|(_, x)| x.is_nan()) {
                    (0..rank).for_each(|i| add_scaled(&mut gram[i * rank..][..=i], -b[i], b));
                }
                system.set(&gram, rank, |_, _| 1e-3);
                own = (!system.is_complete())
                    .then(|| Projection::new(kept, removed, row, stop))
                    .transpose()?;
            }
            let projection = own.as_ref().unwrap_or(&complete);
            effects.clear();
            effects.extend(projection.span.iter().map(|(x, _)| dot(x, &centred)));
            if has_gaps && own.is_none() {
                system.solve(&mut effects);
            }
            gamma.fill(0.0);
            for ((_, carried), &effect) in projection.span.iter().zip(&effects) {
                add_scaled(&mut gamma, effect, carried);
            }
            projection.aliases.reduce(&mut gamma);
            removed.chunks(samples).zip(&gamma).for_each(|(z, gamma)| add_scaled(row, -gamma, z));
        }
        Ok(())
    })?;
    Ok(result)
}

struct Projection {
    /// [X, Z] on the observed samples, made orthonormal. Each vector carries its share of γ.
    span: Orthonormal,
    /// The changes of γ that X can make up for.
    aliases: Orthonormal,
}

impl Projection {
    fn new(kept: &[f64], removed: &[f64], row: &[f64], stop: &Stop) -> Result<Self> {
        let (samples, width) = (row.len(), removed.len() / row.len());
        let mut span = Orthonormal::new(samples, samples + width);
        let mut vectors = Vec::new();
        for (columns, is_removed) in [(kept, false), (removed, true)] {
            vectors.clear();
            for (j, column) in columns.chunks(samples).enumerate() {
                vectors.extend(column.iter().zip(row).map(|(x, y)| x * f64::from(!y.is_nan())));
                vectors.extend((0..width).map(|k| f64::from(is_removed && k == j)));
            }
            span.extend_by_longest(&mut vectors, ALIASED, stop)?;
        }
        let mut aliases = Orthonormal::new(width, width);
        for vanished in vectors.chunks_mut(samples + width) {
            aliases.extend(&mut vanished[samples..], 0.0);
        }
        Ok(Self { span, aliases })
    }
}
