//! What the values of a matrix look like, from which the caller tells logs from raw values.

mod census;

pub use census::{Census, census, extremes};

use crate::data::matrix::Matrix;
use crate::numerics::quantiles::{mean_ranks, median, quantile};
use crate::runtime::error::Result;
use crate::runtime::memory;

/// With fewer features, nothing is said of how their spread follows their level.
const FEWEST_FEATURES: usize = 30;

/// The distribution of the finite values. What cannot be told is NaN.
pub struct Shape {
    /// At 0.001, 0.01, 0.25, 0.5 and 0.99.
    pub quantiles: [f64; 5],
    /// Spearman's correlation of the features' standard deviations with their least values, which
    /// a difference between groups does not raise as it does the mean. Logs at an array's floor
    /// vary little too, so only the upper half is used.
    pub spread_correlation: f64,
    /// The median standard deviation of the top twentieth of the means, over that of the features
    /// at a third to two thirds of their level. It is √2 for counts, and 2 for intensities.
    pub spread_ratio: f64,
}

pub fn shape(y: Matrix) -> Result<Shape> {
    let mut values: Vec<f64> = memory::collect(y.features() * y.samples(), [])?;
    let mut moments = memory::collect(y.features(), [])?;
    let mut floors = memory::collect(y.features(), [])?;
    let mut row = vec![0.0; y.samples()];
    for feature in 0..y.features() {
        y.copy_row(feature, &mut row);
        let start = values.len();
        values.extend(row.iter().filter(|x| x.is_finite()));
        if let own @ [_, _, ..] = &values[start..] {
            let mean = own.iter().sum::<f64>() / own.len() as f64;
            let squares = own.iter().map(|x| (x - mean).powi(2)).sum::<f64>();
            let sd = (squares / own.len() as f64).sqrt();
            moments.push((mean, sd));
            floors.push((own.iter().copied().fold(f64::INFINITY, f64::min), sd));
        }
    }
    for pairs in [&mut moments, &mut floors] {
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    }
    Ok(Shape {
        quantiles: [0.001, 0.01, 0.25, 0.5, 0.99].map(|share| quantile(&mut values, share)),
        spread_correlation: spread_correlation(&floors),
        spread_ratio: spread_ratio(&moments),
    })
}

/// `moments` holds the features' levels, ascending, with their standard deviations.
fn spread_correlation(moments: &[(f64, f64)]) -> f64 {
    let middle = moments.get(moments.len().saturating_sub(1) / 2).map_or(0.0, |pair| pair.0);
    let upper = &moments[moments.partition_point(|pair| pair.0 <= middle)..];
    if upper.len() < FEWEST_FEATURES {
        return f64::NAN;
    }
    let levels: Vec<f64> = upper.iter().map(|pair| pair.0).collect();
    let mut by_spread: Vec<_> = upper.iter().map(|pair| pair.1).zip(mean_ranks(&levels)).collect();
    by_spread.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let spreads: Vec<f64> = by_spread.iter().map(|pair| pair.0).collect();
    let centre = 0.5 * (upper.len() + 1) as f64;
    let (mut cross, mut of_spread, mut of_level) = (0.0, 0.0, 0.0);
    for (spread_rank, (_, level_rank)) in mean_ranks(&spreads).zip(by_spread) {
        let (a, b) = (spread_rank - centre, level_rank - centre);
        (cross, of_spread, of_level) = (cross + a * b, of_spread + a * a, of_level + b * b);
    }
    cross / f64::sqrt(of_spread * of_level)
}

fn spread_ratio(moments: &[(f64, f64)]) -> f64 {
    let top = &moments[moments.len() - moments.len().div_ceil(20)..];
    let level = top.get(top.len() / 2).map_or(0.0, |pair| pair.0);
    let at_half = |pair: &&(f64, f64)| (level / 3.0..level / 1.5).contains(&pair.0);
    let mut lower: Vec<f64> = moments.iter().filter(at_half).map(|pair| pair.1).collect();
    if top.len().min(lower.len()) < FEWEST_FEATURES / 3 {
        return f64::NAN;
    }
    median(&mut top.iter().map(|pair| pair.1).collect::<Vec<_>>()) / median(&mut lower)
}
