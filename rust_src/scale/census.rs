//! Counts and extremes of all the values of a matrix.

use crate::data::lanes::{LANES, Lanes, Simd, for_this_cpu, in_lanes, vectorised};
use crate::data::matrix::Matrix;
use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

/// Counts and extremes of the finite values.
#[derive(Clone, Copy)]
pub struct Census {
    pub count: usize,
    pub zeros: usize,
    pub fractions: usize,
    pub lowest: f64,
    pub highest: f64,
    pub lowest_nonzero: f64,
}

pub fn census(y: Matrix, workers: &Workers) -> Result<Census> {
    let parts = y.map_values(workers, |values| for_this_cpu!(census_by_lane(values)))?;
    let each = |k: usize| parts.iter().flat_map(move |part| part[k]);
    let [count, nonzero, fractions] = [0, 1, 2].map(|k| each(k).sum::<f64>() as usize);
    let [lowest, highest, lowest_nonzero] =
        [3, 4, 5].map(|k| each(k).fold(f64::INFINITY, f64::min));
    Ok(Census {
        count,
        zeros: count - nonzero,
        fractions,
        lowest,
        highest: -highest,
        lowest_nonzero,
    })
}

fn census_by_lane<S: Simd>(simd: S, values: &[f64]) -> [[f64; LANES]; 6] {
    // Adding this rounds a smaller number to a whole one. Larger ones are whole.
    const WHOLE: f64 = (1u64 << 52) as f64;
    vectorised(
        simd,
        #[inline(always)]
        || {
            let (zero, one, infinity) =
                (Lanes::zero(simd), Lanes::one(simd), Lanes::splat(simd, f64::INFINITY));
            let ([mut count, mut nonzero, mut fractions], mut least) = ([zero; 3], [infinity; 3]);
            in_lanes(
                simd,
                values,
                #[inline(always)]
                |x| {
                    let (size, is_finite) = (x.abs(), one.where_finite(x));
                    let is_nonzero = is_finite.where_positive(size, zero);
                    let rest =
                        (size + WHOLE - WHOLE - size).abs().where_above(one * WHOLE, size, zero);
                    (count, nonzero) = (count + is_finite, nonzero + is_nonzero);
                    fractions += one.where_positive(rest, zero);
                    least[0] = least[0].in_order(x.where_positive(is_finite, infinity)).0;
                    least[1] = least[1].in_order((zero - x).where_positive(is_finite, infinity)).0;
                    least[2] = least[2].in_order(x.where_positive(is_nonzero, infinity)).0;
                },
            );
            [count.0, nonzero.0, fractions.0, least[0].0, least[1].0, least[2].0]
        },
    )
}

/// The least and the greatest value that is not NaN, the largest finite size, and how many are NaN.
pub fn extremes(y: Matrix, workers: &Workers) -> Result<[f64; 4]> {
    let parts = y.map_values(workers, |values| for_this_cpu!(extremes_by_lane(values)))?;
    let each = |k: usize| parts.iter().flat_map(move |part| part[k]);
    Ok([
        each(0).fold(f64::INFINITY, f64::min),
        each(1).fold(f64::NEG_INFINITY, f64::max),
        each(2).fold(0.0, f64::max),
        (y.features() * y.samples()) as f64 - each(3).sum::<f64>(),
    ])
}

fn extremes_by_lane<S: Simd>(simd: S, values: &[f64]) -> [[f64; LANES]; 4] {
    vectorised(
        simd,
        #[inline(always)]
        || {
            let (zero, infinity) = (Lanes::zero(simd), Lanes::splat(simd, f64::INFINITY));
            let [mut lowest, mut highest, mut largest, mut count] =
                [infinity, zero - infinity, zero, zero];
            in_lanes(
                simd,
                values,
                #[inline(always)]
                |x| {
                    (lowest, highest) =
                        (x.where_above(lowest, x, lowest), x.where_above(x, highest, highest));
                    largest = largest.in_order(x.abs().where_finite(x)).1;
                    count += Lanes::one(simd).where_positive(x.abs() + 1.0, zero);
                },
            );
            [lowest.0, highest.0, largest.0, count.0]
        },
    )
}
