//! What quality control needs to know about each sample. Values that are not finite are left out.

use super::columns::finite;
use crate::data::matrix::Matrix;
use crate::numerics::quantiles::{median, quantile};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{Workers, ranges};

/// For each sample: its count, mean and standard deviation; its minimum, quartiles and maximum;
/// and the quartiles of its relative log expression, which is each value less its feature's median.
pub fn samples(y: Matrix, workers: &Workers) -> Result<Vec<f64>> {
    let medians = workers.flat_map(ranges(y.features(), 512), |features| {
        let mut row = Vec::new();
        let of_feature = |feature| {
            row.resize(y.samples(), 0.0);
            y.copy_row(feature, &mut row);
            row.retain(|x| x.is_finite());
            median(&mut row)
        };
        memory::collect(features.len(), features.map(of_feature))
    })?;
    workers.flat_map(0..y.samples(), |sample| {
        let mut column = y.column(sample)?;
        let mut values = finite(&column)?;
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|x| (x - mean).powi(2)).sum();
        let mut row = vec![count, mean, (squares / (count - 1.0).max(0.0)).sqrt()];
        row.extend([0.0, 0.25, 0.5, 0.75, 1.0].map(|q| quantile(&mut values, q)));
        column.iter_mut().zip(&medians).for_each(|(x, median)| *x -= median);
        column.retain(|x| x.is_finite());
        row.extend([0.25, 0.5, 0.75].map(|q| quantile(&mut column, q)));
        Ok(row)
    })
}
