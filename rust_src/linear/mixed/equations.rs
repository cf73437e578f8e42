//! Henderson's equations at given variance ratios γᵢ = θᵢ/θ₀, solved with their derivatives.
//!
//! With H = W⁻¹ + ΣγᵢZᵢZᵢᵀ, elimination gives ln|H| + ln|XᵀH⁻¹X| and the residuals' yᵀPy, which are
//! all that REML needs.

use super::layout::Layout;
use super::sums::Sums;
use crate::numerics::dense::dot;
use crate::numerics::jet::Jet;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// A column that fixed levels leave less of than this share is spanned by them.
const SPANNED: f64 = 1e-10;

/// Each ratio is a line in its own variable. An infinite one makes its factor a fixed term.
pub(super) type Ratios<const K: usize> = [Jet<K>; K];

pub(super) struct Eliminated<const K: usize> {
    /// Less a constant.
    pub log_determinant: Jet<K>,
    pub squares: Jet<K>,
    /// Of the design together with the fixed factors.
    pub rank: usize,
}

#[derive(Default)]
pub(super) struct Equations<const K: usize> {
    entries: Vec<Jet<K>>,
    /// The lower triangle of [X y]ᵀH⁻¹[X y] by columns, from the last elimination.
    pub dense: Vec<Jet<K>>,
    /// Each block's factor and its two derivatives, and scratch of the same length.
    factors: [Vec<f64>; 3],
    scaled: Vec<f64>,
}

impl<const K: usize> Equations<K> {
    pub fn eliminate(
        &mut self,
        sums: &Sums,
        layout: &Layout,
        ratios: &Ratios<K>,
        stop: &Stop,
    ) -> Result<Eliminated<K>> {
        self.entries.clear();
        self.entries.extend(sums.within.iter().map(|&product| Jet::constant(product)));
        let (mut log_determinant, mut rank) = (Jet::constant(0.0), 0);
        if ratios[0].value.is_finite() {
            log_determinant.add_of_first(self.weigh_blocks(sums, &ratios[0]), 1.0);
            self.add_between_blocks(sums, layout, stop)?;
        } else {
            rank += sums.block_weights.iter().filter(|&&weight| weight > 0.0).count();
        }

        let has_fixed = ratios.iter().any(|ratio| ratio.value.is_infinite());
        for column in 0..layout.size() - 1 {
            if layout.below[column].len() > 32 {
                stop.poll_at(column)?;
            }
            if column == layout.levels() {
                self.dense.clear();
                self.dense.extend(&self.entries[layout.diagonal(column)..]);
            }
            let pivot = self.entries[layout.diagonal(column)];
            let ratio = layout.owners.get(column).map(|&factor| ratios[factor]);
            let multiplier = if let Some(ratio) = ratio.filter(|ratio| ratio.value.is_finite()) {
                // 1/(pivot + 1/γ), in a form that is smooth at γ = 0.
                let inflation = Jet::constant(1.0) + ratio * pivot;
                log_determinant += inflation.ln();
                ratio * inflation.recip()
            } else {
                let whole = sums.level_weights.get(column).unwrap_or(&1.0);
                if *whole == 0.0 || pivot.value <= if has_fixed { SPANNED * whole } else { 0.0 } {
                    continue;
                }
                rank += 1;
                log_determinant += pivot.ln();
                pivot.recip()
            };
            self.subtract_column(layout, column, multiplier);
        }
        Ok(Eliminated { log_determinant, squares: self.entries[layout.entries() - 1], rank })
    }

    /// A block of weight w counts as w/(1 + γw). Returns Σ ln(1 + γw) with its derivatives.
    fn weigh_blocks(&mut self, sums: &Sums, ratio: &Jet<K>) -> [f64; 3] {
        self.factors.iter_mut().for_each(Vec::clear);
        let [mut logs, mut product, mut slope, mut curvature] = [0.0, 1.0, 0.0, 0.0];
        for &weight in &sums.block_weights {
            let inflation = 1.0 + ratio.value * weight;
            let factor = weight / inflation;
            let rate = ratio.gradient[0] * factor;
            self.factors[0].push(factor);
            self.factors[1].push(-factor * rate);
            self.factors[2].push(2.0 * factor * rate * rate);
            (slope, curvature, product) =
                (slope + rate, curvature - rate * rate, product * inflation);
            if product > 1e200 {
                (logs, product) = (logs + f64::ln(product), 1.0);
            }
        }
        [logs + product.ln(), slope, curvature]
    }

    fn add_between_blocks(&mut self, sums: &Sums, layout: &Layout, stop: &Stop) -> Result<()> {
        let (blocks, levels) = (layout.members.len(), layout.levels());
        self.scaled.resize(3 * blocks, 0.0);
        for (column, means) in sums.means.chunks(blocks).enumerate() {
            stop.poll_at(column)?;
            for (scaled, factors) in self.scaled.chunks_mut(blocks).zip(&self.factors) {
                scaled.iter_mut().zip(factors).zip(means).for_each(|((x, a), b)| *x = a * b);
            }
            let entries = &mut self.entries[layout.diagonal(levels + column)..];
            for (entry, other) in entries.iter_mut().zip(sums.means.chunks(blocks).skip(column)) {
                let sum = |order: usize| dot(other, &self.scaled[order * blocks..]);
                entry.add_of_first([sum(0), sum(1), sum(2)], 1.0);
            }
        }
        let mut rest = &sums.shares[..];
        for (block, touched) in layout.touched.iter().enumerate().filter(|_| levels > 0) {
            let shares = rest.split_off(..touched.len()).expect("a share for each");
            let own = [self.factors[0][block], self.factors[1][block], self.factors[2][block]];
            for (k, (&column, share)) in touched.iter().zip(shares).enumerate() {
                for (&row, other) in touched[k..].iter().zip(&shares[k..]) {
                    self.entries[layout.at(row, column)].add_of_first(own, share * other);
                }
                let dense = layout.at(levels, column)..layout.diagonal(column + 1);
                for (row, entry) in self.entries[dense].iter_mut().enumerate() {
                    entry.add_of_first(own, share * sums.means[row * blocks + block]);
                }
            }
        }
        Ok(())
    }

    fn subtract_column(&mut self, layout: &Layout, column: usize, multiplier: Jet<K>) {
        let (rows, first) = (&layout.below[column], layout.diagonal(column) + 1);
        for (k, &later) in rows.iter().enumerate() {
            let (done, rest) = self.entries.split_at_mut(layout.diagonal(later));
            let own = &done[first + k..first + rows.len()];
            let scaled = own[0] * multiplier;
            if layout.below[later].len() + 1 == own.len() {
                for (entry, &x) in rest.iter_mut().zip(own) {
                    *entry -= scaled * x;
                }
            } else {
                for (&row, &x) in rows[k..].iter().zip(own) {
                    rest[layout.at(row, later) - done.len()] -= scaled * x;
                }
            }
        }
    }
}
