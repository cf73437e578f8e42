//! A quantity that may be shared by all features, or differ between them.

use crate::runtime::error::{Result, ensure};

/// One value for all, or one for each.
#[derive(Clone, Copy)]
pub struct PerFeature<'a>(pub &'a [f64]);

impl PerFeature<'_> {
    #[inline]
    pub fn at(self, feature: usize) -> f64 {
        self.0[feature.min(self.0.len() - 1)]
    }

    pub fn check(self, len: usize) -> Result<()> {
        let given = self.0.len();
        ensure!(given == 1 || given == len, "Give 1 value or {len}, not {given}.");
        Ok(())
    }
}
