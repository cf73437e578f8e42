//! Stable parallel ranking of floats.
//!
//! One pass deals the values into buckets of about equal size, chosen from a sample. Each bucket
//! then fits in cache, where a counting sort nearly finishes it.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{BLOCK, Workers, ranges};

const BUCKET_SIZE: usize = 1 << 13;
const MAX_BUCKETS: usize = 512;
const CELL_BITS: u32 = 15;
const SAMPLES_PER_BUCKET: usize = 32;
const NAN_KEY: u64 = u64::MAX;

/// Values in ascending order with NaN last, and where each came from. Ties keep their order.
pub struct Ranking {
    pub sorted: Vec<f64>,
    pub order: Vec<u32>,
}

/// Ranks `value(0)`, …, `value(len − 1)`. Each is read more than once, so it should be cheap.
pub fn rank(len: usize, value: impl Fn(usize) -> f64 + Sync, workers: &Workers) -> Result<Ranking> {
    ensure!(len <= u32::MAX as usize, "{len} values are too many: the limit is {}.", u32::MAX);
    let buckets = Buckets::from_sample(len, &value);
    let stripes = || ranges(len, (len / 64).max(4 * BLOCK));
    let counts = workers.map(stripes(), |stripe| {
        let mut counts = vec![0; buckets.count];
        stripe.for_each(|i| counts[buckets.of(value(i))] += 1);
        counts
    })?;

    // Each stripe owns one stretch of each bucket.
    let (mut sorted, mut order) = (memory::zeros(len)?, memory::zeros(len)?);
    let mut stretches: Vec<Vec<_>> = counts.iter().map(|_| Vec::new()).collect();
    let mut rest = (&mut sorted[..], &mut order[..]);
    for bucket in 0..buckets.count {
        for (stretches, counts) in stretches.iter_mut().zip(&counts) {
            let (values, indices) = split_off(&mut rest, counts[bucket]);
            stretches.push(values.iter_mut().zip(indices));
        }
    }
    workers.for_each(stripes().zip(stretches), |(stripe, mut stretches)| {
        for i in stripe {
            let x = value(i);
            if let Some((slot, index)) = stretches[buckets.of(x)].next() {
                (*slot, *index) = (x, i as u32);
            }
        }
    })?;

    let mut rest = (&mut sorted[..], &mut order[..]);
    let size = |bucket: usize| counts.iter().map(|counts| counts[bucket]).sum();
    let filled = (0..buckets.count).map(|bucket| split_off(&mut rest, size(bucket)));
    workers.try_for_each_with(filled, Scratch::default, |scratch, (values, indices)| {
        sort_bucket(values, indices, scratch)
    })?;
    Ok(Ranking { sorted, order })
}

/// Undoes a ranking: `result[order[k]] = ranked[k]`.
pub fn unrank(ranked: &[f64], order: &[u32], workers: &Workers) -> Result<Vec<f64>> {
    // Both conversions reuse the allocation.
    let slots: Vec<_> = memory::zeros(ranked.len())?.into_iter().map(AtomicU64::new).collect();
    workers.for_each(ranked.chunks(BLOCK).zip(order.chunks(BLOCK)), |(values, indices)| {
        for (value, &index) in values.iter().zip(indices) {
            slots[index as usize].store(value.to_bits(), Ordering::Relaxed);
        }
    })?;
    Ok(slots.into_iter().map(|slot| f64::from_bits(slot.into_inner())).collect())
}

type Stretch<'a> = (&'a mut [f64], &'a mut [u32]);

fn split_off<'a>(rest: &mut Stretch<'a>, len: usize) -> Stretch<'a> {
    let (values, other_values) = std::mem::take(&mut rest.0).split_at_mut(len);
    let (indices, other_indices) = std::mem::take(&mut rest.1).split_at_mut(len);
    *rest = (other_values, other_indices);
    (values, indices)
}

/// An integer that orders as the float does, with −0 equal to 0 and NaN last.
#[inline]
fn key(x: f64) -> u64 {
    let bits = (x + 0.0).to_bits();
    if x.is_nan() { NAN_KEY } else { bits ^ (((bits as i64 >> 63) as u64) | 1 << 63) }
}

/// A monotone map from values to buckets: equal cells of the key range, grouped by a table.
struct Buckets {
    lowest: u64,
    shift: u32,
    of_cell: Vec<u16>,
    /// The last bucket holds the NaN.
    count: usize,
}

impl Buckets {
    fn from_sample(len: usize, value: impl Fn(usize) -> f64) -> Self {
        let wanted = (len / BUCKET_SIZE).min(MAX_BUCKETS);
        // Multiples of the golden ratio cover the input without falling in step with a pattern.
        let position =
            |k: usize| ((k as f64 * 0.618_033_988_749_895).fract() * len as f64) as usize;
        let mut sample: Vec<u64> =
            (0..wanted * SAMPLES_PER_BUCKET).map(|k| key(value(position(k)))).collect();
        sample.retain(|&key| key != NAN_KEY);
        sample.sort_unstable();
        let edges: Vec<u64> = sample.into_iter().step_by(SAMPLES_PER_BUCKET).skip(1).collect();
        let (Some(&lowest), Some(&highest)) = (edges.first(), edges.last()) else {
            return Self { lowest: 0, shift: 0, of_cell: vec![0], count: 2 };
        };
        let shift = bit_length(highest - lowest).saturating_sub(CELL_BITS);
        let cell = |key: u64| ((key - lowest) >> shift) as usize;
        let mut of_cell = Vec::new();
        for (bucket, &edge) in edges.iter().enumerate() {
            of_cell.resize(cell(edge) + 1, bucket as u16);
        }
        of_cell.push(edges.len() as u16);
        Self { lowest, shift, of_cell, count: edges.len() + 2 }
    }

    #[inline]
    fn of(&self, x: f64) -> usize {
        if x.is_nan() {
            return self.count - 1;
        }
        let cell = key(x).saturating_sub(self.lowest) >> self.shift;
        self.of_cell[cell.min(self.of_cell.len() as u64 - 1) as usize] as usize
    }
}

fn bit_length(x: u64) -> u32 {
    u64::BITS - x.leading_zeros()
}

#[derive(Default)]
struct Scratch {
    starts: Vec<u32>,
    entries: Vec<(f64, u32)>,
}

fn sort_bucket(values: &mut [f64], indices: &mut [u32], scratch: &mut Scratch) -> Result<()> {
    const CROWDED: u32 = 24;
    let (lowest, highest) =
        values.iter().fold((u64::MAX, 0), |(low, high), &x| (low.min(key(x)), high.max(key(x))));
    if lowest >= highest {
        return Ok(());
    }
    // Two to eight cells a value leave few values that share one.
    let cell_bits = (bit_length(values.len() as u64) + 2).min(20);
    let shift = bit_length(highest - lowest).saturating_sub(cell_bits);
    let cell = |x: f64| ((key(x) - lowest) >> shift) as usize;
    let Scratch { starts, entries } = scratch;
    starts.clear();
    starts.resize(((highest - lowest) >> shift) as usize + 1, 0);
    values.iter().for_each(|&x| starts[cell(x)] += 1);
    let fullest = starts.iter().copied().max().unwrap_or(0);
    let mut total = 0;
    for start in starts.iter_mut() {
        total += std::mem::replace(start, total);
    }
    memory::reserve(entries, values.len().saturating_sub(entries.len()))?;
    entries.resize(values.len(), (0.0, 0));
    for (&x, &index) in values.iter().zip(indices.iter()) {
        let next = &mut starts[cell(x)];
        entries[*next as usize] = (x, index);
        *next += 1;
    }
    if fullest > CROWDED {
        let mut start = 0;
        for &end in starts.iter() {
            if end - start > CROWDED {
                entries[start as usize..end as usize]
                    .sort_unstable_by_key(|&(x, index)| (key(x), index));
            }
            start = end;
        }
    }
    // Insertion sort: no value is further than `CROWDED` places from home.
    for (k, &(x, index)) in entries.iter().enumerate() {
        let mut slot = k;
        while slot > 0 && values[slot - 1] > x {
            (values[slot], indices[slot]) = (values[slot - 1], indices[slot - 1]);
            slot -= 1;
        }
        (values[slot], indices[slot]) = (x, index);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranking_is_the_stable_sort_for_any_shape_of_data() {
        let noise = |i: usize| ((i as f64).sin() * 1e4).fract();
        let odd = [f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, 5e-324, 1.0];
        let shapes: [&(dyn Fn(usize) -> f64 + Sync); 6] = [
            &noise,
            &|i| noise(i).abs().powi(200),
            &|i| (noise(i) * 20.0).round(),
            &|i| if i % 3 == 0 { odd[i % 7] } else { 1.0 + noise(i) * 1e-13 },
            &|i| -(i as f64),
            &|_| f64::NAN,
        ];
        for shape in shapes {
            for len in [0, 1, 50, 150_000] {
                let values: Vec<f64> = (0..len).map(shape).collect();
                let mut expected: Vec<u32> = (0..len as u32).collect();
                expected.sort_by_key(|&i| key(values[i as usize]));
                let workers = Workers::new(3);
                let ranking = rank(len, |i| values[i], &workers).unwrap();
                assert_eq!(ranking.order, expected);
                let restored = unrank(&ranking.sorted, &ranking.order, &workers).unwrap();
                assert!(restored.iter().zip(&values).all(|(a, b)| a.to_bits() == b.to_bits()));
            }
        }
    }
}
