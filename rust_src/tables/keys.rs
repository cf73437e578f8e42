//! Rows with equal keys, within one table or between two. Keys that are in order cost one pass.

use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;

/// Keys in ascending order, and the row of each unless that is its place.
struct Ordered<'a> {
    keys: std::borrow::Cow<'a, [i64]>,
    rows: Option<Vec<i32>>,
}

impl<'a> Ordered<'a> {
    fn new(keys: &'a [i64]) -> Result<Self> {
        ensure!(keys.len() <= i32::MAX as usize, "The limit is {} rows.", i32::MAX);
        if keys.is_sorted() {
            return Ok(Self { keys: keys.into(), rows: None });
        }
        let mut pairs = memory::collect(keys.len(), keys.iter().copied().zip(0..))?;
        pairs.sort_unstable();
        let rows = Some(memory::collect(keys.len(), pairs.iter().map(|pair| pair.1))?);
        Ok(Self {
            keys: memory::collect(keys.len(), pairs.iter().map(|pair| pair.0))?.into(),
            rows,
        })
    }

    /// Each distinct key, with its rows.
    fn runs(&self) -> impl Iterator<Item = (i64, impl ExactSizeIterator<Item = i32> + Clone)> {
        let mut end = 0;
        self.keys.chunk_by(|a, b| a == b).map(move |run| {
            end += run.len();
            let row = |place: usize| self.rows.as_ref().map_or(place as i32, |rows| rows[place]);
            (run[0], (end - run.len()..end).map(row))
        })
    }
}

/// The rows whose key another row has too, in ascending order.
pub fn repeated(keys: &[i64]) -> Result<Vec<i32>> {
    let mut found = Vec::new();
    for (_, rows) in Ordered::new(keys)?.runs().filter(|(_, rows)| rows.len() > 1) {
        memory::reserve(&mut found, rows.len())?;
        found.extend(rows);
    }
    found.sort_unstable();
    Ok(found)
}

/// Pairs of rows with equal keys.
#[derive(Default, Debug, PartialEq)]
pub struct Pairs {
    pub left: Vec<i32>,
    pub right: Vec<i32>,
}

/// All the pairs: those whose rows are in no other pair, and then the rest. A negative key matches
/// nothing, nor does one that more than `most` rows on the right have.
pub fn equal(left: &[i64], right: &[i64], most: usize) -> Result<[Pairs; 2]> {
    let room = || memory::collect(left.len().min(right.len()), []);
    let (mut alone, mut shared) = (Pairs { left: room()?, right: room()? }, Pairs::default());
    let (left, right) = (Ordered::new(left)?, Ordered::new(right)?);
    let mut others = right.runs().peekable();
    for (key, rows) in left.runs().filter(|(key, _)| *key >= 0) {
        while others.next_if(|(other, _)| *other < key).is_some() {}
        let Some((_, partners)) = others.next_if(|(other, own)| *other == key && own.len() <= most)
        else {
            continue;
        };
        let count = rows.len() * partners.len();
        let pairs = if count == 1 { &mut alone } else { &mut shared };
        memory::reserve(&mut pairs.left, count)?;
        memory::reserve(&mut pairs.right, count)?;
        for row in rows {
            for partner in partners.clone() {
                pairs.left.push(row);
                pairs.right.push(partner);
            }
        }
    }
    Ok([alone, shared])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_those_of_comparing_every_two_rows() {
        let keys =
            |seed: usize| (0..60).map(|k| (k * k * seed % 97) as i64 - 3).collect::<Vec<_>>();
        for is_sorted in [false, true] {
            let (mut left, mut right) = (keys(4), keys(36));
            if is_sorted {
                left.sort_unstable();
                right.sort_unstable();
            }
            let count = |keys: &[i64], key: i64| keys.iter().filter(|&&x| x == key).count();
            for (kind, pairs) in equal(&left, &right, 60).unwrap().into_iter().enumerate() {
                let mut found: Vec<_> = pairs.left.into_iter().zip(pairs.right).collect();
                found.sort_unstable();
                let fits = |&(i, j): &(i32, i32)| {
                    let key = left[i as usize];
                    let is_shared = count(&left, key) * count(&right, key) > 1;
                    key >= 0 && key == right[j as usize] && usize::from(is_shared) == kind
                };
                let all = (0..60).flat_map(|i| (0..60).map(move |j| (i, j)));
                assert!(!found.is_empty() && found == all.filter(fits).collect::<Vec<_>>());
            }
            let twice: Vec<i32> = (0..60).filter(|&i| count(&left, left[i as usize]) > 1).collect();
            assert_eq!(repeated(&left).unwrap(), twice);
        }
        assert_eq!(equal(&[7], &[7, 7, 7], 2).unwrap(), [Pairs::default(), Pairs::default()]);
    }
}
