//! Buffers that grow with the number of features or tests. If the system refuses one, the call
//! fails and the process lives. On Linux, large ones are put on huge pages.

use std::collections::HashMap;
use std::hash::Hash;

use bytemuck::Zeroable;

use crate::runtime::error::{Error, Result};

fn refused<T>(len: usize) -> Error {
    Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// Their pages are first touched by whichever thread fills them.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refused::<T>(len))?;
    #[cfg(target_os = "linux")]
    super::huge_pages::advise(&values);
    Ok(values)
}

/// Makes room for `more` values.
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() < more {
        values.try_reserve(more).map_err(|_| refused::<T>(values.len() + more))?;
        #[cfg(target_os = "linux")]
        super::huge_pages::advise(values);
    }
    Ok(())
}

/// All of `values`, of which there are at most `most`.
pub fn collect<T>(most: usize, values: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    reserve(&mut all, most)?;
    all.extend(values);
    Ok(all)
}

pub fn push<T>(values: &mut Vec<T>, value: T) -> Result<()> {
    reserve(values, 1)?;
    values.push(value);
    Ok(())
}

/// Makes room for one more entry.
pub fn reserve_entry<K: Eq + Hash, V>(map: &mut HashMap<K, V>) -> Result<()> {
    map.try_reserve(1).map_err(|_| refused::<(K, V)>(2 * map.len()))
}

pub fn copy<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    collect(values.len(), values.iter().copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_beyond_any_machine_is_an_error() {
        assert_eq!(zeros::<f64>(1 << 58), Err(Error::OutOfMemory { bytes: 1 << 61 }));
        assert!(collect(1 << 58, [0.0]).is_err());
    }
}
