//! The orthonormal basis of a design, and how its coefficients relate to it.

use crate::data::matrix::Matrix;
use crate::numerics::dense::{Orthonormal, norm};
use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

pub struct Basis {
    /// `rank` vectors of one value for each sample.
    pub vectors: Vec<f64>,
    /// For each basis vector, the combination of the design's columns that gives it. These rows
    /// also take a contrast of coefficients to a contrast of effects.
    pub combinations: Vec<f64>,
    /// Combinations of the columns that vanish. An estimable contrast is orthogonal to them.
    pub aliases: Vec<f64>,
}

impl Basis {
    pub fn new(design: Matrix, workers: &Workers) -> Result<Self> {
        let (samples, columns) = (design.features(), design.samples());
        let mut vector = vec![0.0; samples + columns];
        let spreads: Vec<f64> = (0..columns)
            .map(|column| {
                design.copy_column(column, &mut vector);
                spread(&vector[..samples])
            })
            .collect();
        // Indicators go first: removing them takes the offset off a timestamp almost exactly.
        let mut order: Vec<usize> = (0..columns).collect();
        order.sort_by_key(|&column| spreads[column] > 0.0);

        let (mut span, mut aliases) = (Orthonormal::new(samples, samples + columns), Vec::new());
        for column in order {
            workers.stop.poll()?;
            vector.fill(0.0);
            design.copy_column(column, &mut vector);
            vector[samples + column] = 1.0;
            // limma's 10⁻⁷, but of the column's variation, so that an offset aliases nothing.
            let values = &vector[..samples];
            let tolerance = (1e-7 * spread(values)).max(1e-12 * norm(values));
            if !span.extend(&mut vector, tolerance) {
                aliases.extend(&vector[samples..]);
            }
        }
        Ok(Self {
            vectors: span.iter().flat_map(|(vector, _)| vector).copied().collect(),
            combinations: span.iter().flat_map(|(_, combination)| combination).copied().collect(),
            aliases,
        })
    }
}

/// The length of the non-zero values about their mean: exactly 0 for an indicator.
fn spread(column: &[f64]) -> f64 {
    let present = || column.iter().filter(|&&x| x != 0.0);
    let first = present().next().unwrap_or(&0.0);
    let mean = present().map(|x| x - first).sum::<f64>() / present().count() as f64;
    present().map(|x| (x - first - mean).powi(2)).sum::<f64>().sqrt()
}
