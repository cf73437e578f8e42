//! Sums over the columns that two rows share, for sixteen rows against sixteen.

use super::Metric;
use crate::data::lanes::{LANES, Lanes, Simd};

/// For each row of the first tile: the count, the metric's own sum, and for a correlation the sums
/// of x, y, x² and y².
pub(super) type Sums<S> = [[Lanes<S>; LANES]; 6];

/// Adds the columns at `places`, in which no value is missing, for the first `rows` rows of `a`.
#[inline(always)]
pub(super) fn add_complete<S: Simd>(
    simd: S,
    (a, b): (&[Lanes<S>], &[Lanes<S>]),
    places: &[u16],
    (metric, rows): (Metric, usize),
    sums: &mut Sums<S>,
) {
    for count in &mut sums[0] {
        *count = *count + places.len() as f64;
    }
    macro_rules! in_bands {
        ($term:expr) => {
            match S::F64_LANES >= 8 {
                true => add_terms::<S, 8>(simd, (a, b), places, &mut sums[1][..rows], $term),
                false => add_terms::<S, 2>(simd, (a, b), places, &mut sums[1][..rows], $term),
            }
        };
    }
    match metric {
        Metric::Euclidean => in_bands!(
            #[inline(always)]
            |sum, x, y| sum.add_product(y - x, y - x)
        ),
        Metric::Manhattan => in_bands!(
            #[inline(always)]
            |sum, x, y| sum + (y - x).abs()
        ),
        Metric::Correlation => {
            in_bands!(
                #[inline(always)]
                |sum, x, y| sum.add_scaled(y, x)
            );
            let [mut sx, mut sy, mut xx, mut yy] = [Lanes::zero(simd); 4];
            for &place in places {
                let (x, y) = (a[place as usize], b[place as usize]);
                (sx, sy, xx, yy) = (sx + x, sy + y, xx.add_product(x, x), yy.add_product(y, y));
            }
            let [_, _, of_x, of_y, of_xx, of_yy] = sums;
            for row in 0..rows {
                (of_x[row], of_y[row]) = (of_x[row] + sx.0[row], of_y[row] + sy);
                (of_xx[row], of_yy[row]) = (of_xx[row] + xx.0[row], of_yy[row] + yy);
            }
        }
    }
}

/// Holds the sums of K rows in the registers.
#[inline(always)]
fn add_terms<S: Simd, const K: usize>(
    simd: S,
    (a, b): (&[Lanes<S>], &[Lanes<S>]),
    places: &[u16],
    sums: &mut [Lanes<S>],
    add: impl Fn(Lanes<S>, f64, Lanes<S>) -> Lanes<S>,
) {
    for (band, sums) in sums.chunks_mut(K).enumerate() {
        let mut own = [Lanes::zero(simd); K];
        for &place in places {
            let (x, y) = (&a[place as usize].0.as_chunks::<K>().0[band], b[place as usize]);
            for k in 0..K {
                own[k] = add(own[k], x[k], y);
            }
        }
        for (k, &own) in own.iter().enumerate() {
            if let Some(sum) = sums.get_mut(k) {
                *sum += own;
            }
        }
    }
}

/// As `add_complete`, for columns with gaps.
#[inline(always)]
pub(super) fn add_gappy<S: Simd>(
    simd: S,
    (a, b): (&[Lanes<S>], &[Lanes<S>]),
    places: &[u16],
    (metric, rows): (Metric, usize),
    sums: &mut Sums<S>,
) {
    for row in 0..rows {
        let [mut n, mut own, mut sx, mut sy, mut xx, mut yy] = [Lanes::zero(simd); 6];
        for &place in places {
            let (x, y) = (a[place as usize].0[row], b[place as usize]);
            let gap = y - x;
            n += Lanes::one(simd).where_finite(gap);
            match metric {
                Metric::Euclidean => own += (gap * gap).where_finite(gap),
                Metric::Manhattan => own += gap.abs().where_finite(gap),
                Metric::Correlation => {
                    let (x, y) = (Lanes::splat(simd, x).where_finite(gap), y.where_finite(gap));
                    (own, xx, yy) =
                        (own.add_product(x, y), xx.add_product(x, x), yy.add_product(y, y));
                    (sx, sy) = (sx + x, sy + y);
                }
            }
        }
        for (sums, part) in sums.iter_mut().zip([n, own, sx, sy, xx, yy]) {
            sums[row] += part;
        }
    }
}

/// The distance that one pair's sums give, if the rows are `width` long.
pub(super) fn distance(metric: Metric, [n, sum, x, y, xx, yy]: [f64; 6], width: usize) -> f64 {
    match metric {
        Metric::Euclidean => (sum * (width as f64 / n)).sqrt(),
        Metric::Manhattan => sum * (width as f64 / n),
        Metric::Correlation => {
            let (spread_x, spread_y) = (xx - x * x / n, yy - y * y / n);
            let varies = spread_x > 1e-13 * xx && spread_y > 1e-13 * yy;
            let r = (sum - x * y / n) / (spread_x.sqrt() * spread_y.sqrt());
            if varies { 1.0 - r.clamp(-1.0, 1.0) } else { f64::NAN }
        }
    }
}
