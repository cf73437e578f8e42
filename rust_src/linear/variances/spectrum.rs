//! The residuals of a fit with one factor of blocks, split into parts of equal variance.
//!
//! For block indicators Z and the projector P on the residuals, those parts are the eigenspaces of
//! PZZᵀP, whose non-zero eigenvalues are those of ZᵀPZ = diag(sizes) − UUᵀ. U holds the block sums
//! of the design's basis. Among blocks of one size, whatever is orthogonal to U is an eigenvector
//! already, so the eigenproblem does not grow with the number of blocks.

use crate::linear::design::model::Model;
use crate::linear::solvers::gram_schmidt::GramSchmidt;
use crate::numerics::dense::{Orthonormal, add_scaled, diagonalise_until, dot, identity};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// Below this share of the largest block, an eigenvalue is zero.
const NO_EIGENVALUE: f64 = 1e-9;

/// `count` residual coordinates that share the variance θ₁ + θ₂ `eigenvalue`.
pub struct Stratum {
    pub eigenvalue: f64,
    pub count: f64,
    pub squares: f64,
}

/// The blocks of one size, and the span of U among them.
#[derive(Clone)]
struct Class {
    size: usize,
    blocks: Vec<usize>,
    span: Orthonormal,
}

#[derive(Default, Clone)]
pub struct Spectrum {
    pub gram_schmidt: GramSchmidt,
    /// The observed samples in each block.
    pub sizes: Vec<usize>,
    classes: Vec<Class>,
    /// Of ZᵀPZ within the classes' spans.
    eigenvalues: Vec<f64>,
    eigenvectors: Vec<f64>,
}

impl Spectrum {
    pub fn prepare(
        &mut self,
        model: &Model,
        weights: &[f64],
        blocks: &[u32],
        stop: &Stop,
    ) -> Result<()> {
        self.gram_schmidt.prepare(model, weights, stop)?;
        self.sizes = vec![0; blocks.iter().max().map_or(0, |&last| last as usize + 1)];
        for (&block, &weight) in blocks.iter().zip(weights) {
            self.sizes[block as usize] += usize::from(weight > 0.0);
        }
        let basis = self.gram_schmidt.span.iter();
        let columns: Vec<Vec<f64>> = basis.map(|(x, _)| self.block_sums(x, blocks)).collect();

        let mut order: Vec<usize> = (0..self.sizes.len()).filter(|&b| self.sizes[b] > 0).collect();
        order.sort_by_key(|&block| self.sizes[block]);
        self.classes.clear();
        for members in order.chunk_by(|&a, &b| self.sizes[a] == self.sizes[b]) {
            let mut span = Orthonormal::new(members.len(), members.len());
            for (step, column) in columns.iter().enumerate() {
                stop.poll_at(step)?;
                span.extend(&mut among(column, members), 1e-10);
            }
            let size = self.sizes[members[0]];
            self.classes.push(Class { size, blocks: members.to_vec(), span });
        }

        let diagonal = self.classes.iter().flat_map(|class| vec![class.size; class.span.rank()]);
        let count = diagonal.clone().count();
        let mut products = vec![0.0; count * count];
        diagonal.enumerate().for_each(|(k, size)| products[k * (count + 1)] = size as f64);
        for (step, column) in columns.iter().enumerate() {
            stop.poll_at(step)?;
            let coordinates = self.coordinates(column);
            for (row, &own) in products.chunks_mut(count.max(1)).zip(&coordinates) {
                add_scaled(row, -own, &coordinates);
            }
        }
        self.eigenvectors = identity(count);
        self.eigenvalues = diagonalise_until(&mut products, count, &mut self.eigenvectors, stop)?;
        Ok(())
    }

    pub fn largest_block(&self) -> f64 {
        self.classes.last().map_or(0.0, |class| class.size as f64)
    }

    /// The strata of whitened `residuals` that lie between blocks.
    pub fn between_blocks(&self, residuals: &[f64], blocks: &[u32]) -> Vec<Stratum> {
        let sums = self.block_sums(residuals, blocks);
        let coordinates = self.coordinates(&sums);
        let stratum = |eigenvalue: f64, count: usize, length: f64| Stratum {
            eigenvalue,
            count: count as f64,
            squares: length * length / eigenvalue,
        };
        let pairs = self.eigenvalues.iter().zip(self.eigenvectors.chunks(coordinates.len().max(1)));
        let inside = pairs
            .filter(|(eigenvalue, _)| **eigenvalue > NO_EIGENVALUE * self.largest_block())
            .map(|(&eigenvalue, vector)| stratum(eigenvalue, 1, dot(vector, &coordinates)));
        let outside = self.classes.iter().map(|Class { size, blocks, span }| {
            stratum(
                *size as f64,
                blocks.len() - span.rank(),
                span.reduce(&mut among(&sums, blocks)),
            )
        });
        inside.chain(outside.filter(|stratum| stratum.count > 0.0)).collect()
    }

    fn block_sums(&self, values: &[f64], blocks: &[u32]) -> Vec<f64> {
        let mut sums = vec![0.0; self.sizes.len()];
        blocks.iter().zip(values).for_each(|(&block, value)| sums[block as usize] += value);
        sums
    }

    /// A value for each block, in the bases of the classes' spans.
    fn coordinates(&self, by_block: &[f64]) -> Vec<f64> {
        let mut coordinates = Vec::new();
        for class in &self.classes {
            let own = among(by_block, &class.blocks);
            coordinates.extend(class.span.iter().map(|(vector, _)| dot(vector, &own)));
        }
        coordinates
    }
}

fn among(by_block: &[f64], blocks: &[usize]) -> Vec<f64> {
    blocks.iter().map(|&block| by_block[block]).collect()
}
