//! The linear map that makes one feature's errors independent and of equal variance.

use std::ops::{AddAssign, Mul, SubAssign};

use super::model::Blocks;

#[derive(Default, Clone)]
pub struct Whitening {
    root_weights: Vec<f64>,
    /// Each observed sample with its block; empty without blocks.
    members: Vec<(usize, usize)>,
    /// For each block, the multiple of its sum that is subtracted from each member. What is left is
    /// uncorrelated, with standard deviation √(1 − ρ).
    shrinkage: Vec<f64>,
    inverse_sd: f64,
}

impl Whitening {
    pub fn set(&mut self, weights: &[f64], blocks: Option<Blocks>) {
        self.root_weights.clear();
        self.root_weights.extend(weights.iter().map(|w| w.sqrt()));
        self.members.clear();
        let Some(Blocks { of_sample, correlation }) = blocks else { return };
        let observed = (0..weights.len()).filter(|&sample| weights[sample] > 0.0);
        self.members.extend(observed.map(|sample| (sample, of_sample[sample] as usize)));
        self.shrinkage.clear();
        self.shrinkage.resize(of_sample.iter().max().map_or(0, |&last| last as usize + 1), 0.0);
        self.members.iter().for_each(|&(_, block)| self.shrinkage[block] += 1.0);
        // A block of m has eigenvalue 1 + (m − 1)ρ along its mean, and 1 − ρ across it.
        for m in self.shrinkage.iter_mut().filter(|m| **m > 0.0) {
            *m = (1.0 - ((1.0 - correlation) / (1.0 + (*m - 1.0) * correlation)).sqrt()) / *m;
        }
        self.inverse_sd = 1.0 / (1.0 - correlation).sqrt();
    }

    /// Whitens finite `values`. `sums` is scratch space.
    #[inline(always)]
    pub fn apply<T>(&self, values: &mut [T], sums: &mut Vec<T>, zero: T)
    where
        T: Copy + AddAssign + SubAssign + Mul<f64, Output = T>,
    {
        for (value, &root) in values.iter_mut().zip(&self.root_weights) {
            *value = *value * root;
        }
        self.decorrelate(values, sums, zero);
    }

    /// The transpose of `apply`.
    pub fn apply_transposed(&self, values: &mut [f64]) {
        self.decorrelate(values, &mut Vec::new(), 0.0);
        values.iter_mut().zip(&self.root_weights).for_each(|(value, root)| *value *= root);
    }

    #[inline(always)]
    fn decorrelate<T>(&self, values: &mut [T], sums: &mut Vec<T>, zero: T)
    where
        T: Copy + AddAssign + SubAssign + Mul<f64, Output = T>,
    {
        sums.clear();
        sums.resize(self.shrinkage.len(), zero);
        for &(sample, block) in &self.members {
            sums[block] += values[sample];
        }
        for &(sample, block) in &self.members {
            values[sample] -= sums[block] * self.shrinkage[block];
            values[sample] = values[sample] * self.inverse_sd;
        }
    }
}
