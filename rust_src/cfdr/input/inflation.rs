//! Genomic inflation: the median χ² over its null value, and p-values with χ² divided by a factor
//! (Devlin and Roeder 1999, Biometrics 55, 997).

use std::f64::consts::LN_2;

use super::pairs::z_score;
use crate::multitest::Scale;
use crate::numerics::quantiles::quantile;
use crate::numerics::special::{Piecewise, normal};
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers};

/// About so many values are sampled to bracket the median, and these quantiles of them do so.
const SAMPLE: usize = 10_000;
const BRACKET: [f64; 2] = [0.48, 0.52];

/// λ of the values that are not NaN.
pub fn lambda_gc(p: &[f64], scale: Scale, workers: &Workers) -> Result<f64> {
    let sample = p.iter().copied().step_by((p.len() / SAMPLE) | 1).filter(|p| !p.is_nan());
    let mut sample: Vec<f64> = sample.collect();
    let middle = match middle_within(p, BRACKET.map(|q| quantile(&mut sample, q)), workers)? {
        None => middle_within(p, [f64::NEG_INFINITY, f64::INFINITY], workers)?,
        found => found,
    };
    let chi_square = |ln_p: f64| normal::ln_isf(ln_p - LN_2).powi(2);
    let median =
        |middle: [f64; 2]| 0.5 * middle.map(|p| chi_square(scale.to_ln(p))).iter().sum::<f64>();
    Ok(middle.map_or(f64::NAN, median) / chi_square(-LN_2))
}

/// The two middle values, which are one value if the count is odd, if both are in the bracket. Only
/// the values in it are copied.
fn middle_within(
    values: &[f64],
    [low, high]: [f64; 2],
    workers: &Workers,
) -> Result<Option<[f64; 2]>> {
    let parts = workers.try_map(values.chunks(BLOCK), |block| {
        let below = block.iter().filter(|&&x| x < low).count();
        let above = block.iter().filter(|&&x| x > high).count();
        // Every value is written, and the place moves on for those within, so no branch is missed.
        let (mut within, mut len) = (memory::zeros(block.len() - below - above + 1)?, 0);
        for &x in block {
            within[len] = x;
            len += usize::from((x >= low) & (x <= high));
        }
        within.truncate(len);
        Ok((below, above, within))
    })?;
    let (below, above, size) =
        parts.iter().fold((0, 0, 0), |sum, x| (sum.0 + x.0, sum.1 + x.1, sum.2 + x.2.len()));
    let n = below + size + above;
    if size == 0 || (n - 1) / 2 < below || n / 2 >= below + size {
        return Ok(None);
    }
    let mut within = memory::collect(size, parts.into_iter().flat_map(|part| part.2))?;
    let at = |rank: usize| *within.select_nth_unstable_by(rank - below, f64::total_cmp).1;
    Ok(Some([(n - 1) / 2, n / 2].map(at)))
}

/// The p-values of χ² / `factor`, on the scale of `p`. `name` is the user's name for them.
pub fn divide_chi_square(
    p: &[f64],
    name: &str,
    scale: Scale,
    factor: f64,
    workers: &Workers,
) -> Result<Vec<f64>> {
    scale.check_every_test(p, name, workers)?;
    let (z, shrinkage) = (z_score(), factor.sqrt().recip());
    let ln_p = Piecewise::new(6, |z| normal::ln_sf(z) + LN_2);
    workers.tabulate(p.len(), |i| match scale.to_ln(p[i]) {
        ln if ln.is_finite() && ln < 0.0 => scale.of_ln(ln_p.at(z(ln) * shrinkage).min(0.0)),
        _ => p[i],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_misses_the_median_changes_nothing() {
        // Every third value is sampled, and those are all small.
        let p: Vec<f64> = (0..3 * SAMPLE).map(|i| if i % 3 == 0 { 0.01 } else { 0.5 }).collect();
        assert_eq!(lambda_gc(&p, Scale::Plain, &Workers::new(2)), Ok(1.0));
        assert!(lambda_gc(&[f64::NAN], Scale::Plain, &Workers::new(1)).unwrap().is_nan());
    }
}
