//! Codes for fold labels that are stored as records of equal width, such as integers or NumPy text.

use std::collections::HashMap;

use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::{RUN, Workers};

const BLOCK: usize = 1 << 17;

pub struct Codes {
    /// For each record, the number of its label in order of first appearance.
    pub codes: Vec<u32>,
    /// Where each label first appears.
    pub firsts: Vec<u32>,
}

pub fn encode(bytes: &[u8], width: usize, workers: &Workers) -> Result<Codes> {
    ensure!(width > 0 && bytes.len().is_multiple_of(width), "Labels must have one width.");
    let len = bytes.len() / width;
    ensure!(len <= u32::MAX as usize, "{len} tests are too many: the limit is {}.", u32::MAX);
    let mut codes = memory::zeros(len)?;
    let blocks = bytes.chunks(BLOCK * width).zip(codes.chunks_mut(BLOCK));
    let local_firsts = workers.try_map(blocks, |(bytes, codes)| {
        let mut seen = Dictionary::default();
        for (run, (labels, codes)) in
            bytes.chunks(RUN * width).zip(codes.chunks_mut(RUN)).enumerate()
        {
            // Sorted files have long runs of one chromosome.
            if labels[width..] == labels[..labels.len() - width] {
                codes.fill(seen.code(&labels[..width], run * RUN)?);
                continue;
            }
            for (k, (label, code)) in (run * RUN..).zip(labels.chunks_exact(width).zip(codes)) {
                *code = seen.code(label, k)?;
            }
        }
        Ok(seen.firsts)
    })?;

    let mut seen = Dictionary::default();
    // Each block's first positions give way to the codes that its labels have overall.
    let mut renumberings = local_firsts;
    for (block, firsts) in renumberings.iter_mut().enumerate() {
        workers.stop.poll()?;
        for first in firsts {
            let i = block * BLOCK + *first as usize;
            *first = seen.code(&bytes[i * width..][..width], i)?;
        }
    }
    workers.update(&mut codes, |i, code| renumberings[i / BLOCK][code as usize])?;
    Ok(Codes { codes, firsts: seen.firsts })
}

struct Dictionary<'a> {
    codes: HashMap<&'a [u8], u32>,
    firsts: Vec<u32>,
    /// Labels are few as a rule, so a small cache under a cheap hash answers nearly every time.
    recent: Vec<(&'a [u8], u32)>,
}

impl Default for Dictionary<'_> {
    fn default() -> Self {
        Self { codes: HashMap::new(), firsts: Vec::new(), recent: vec![(&[], 0); 1 << 12] }
    }
}

impl<'a> Dictionary<'a> {
    #[inline]
    fn code(&mut self, label: &'a [u8], position: usize) -> Result<u32> {
        let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let (words, rest) = label.as_chunks::<4>();
        let words = words.iter().map(|&word| u64::from(u32::from_le_bytes(word)));
        let hash = words.chain(rest.iter().map(|&byte| u64::from(byte))).fold(0, mix);
        let slot = &mut self.recent[(hash >> 52) as usize];
        if slot.0 != label {
            memory::reserve_entry(&mut self.codes)?;
            memory::reserve(&mut self.firsts, 1)?;
            let code = *self.codes.entry(label).or_insert_with(|| {
                self.firsts.push(position as u32);
                self.firsts.len() as u32 - 1
            });
            *slot = (label, code);
        }
        Ok(slot.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_agree_across_blocks() {
        let labels: Vec<u16> = (0..3 * BLOCK).map(|i| (i * 7 % 5000 + i / BLOCK) as u16).collect();
        let bytes: Vec<u8> = labels.iter().flat_map(|label| label.to_le_bytes()).collect();
        let Codes { codes, firsts } = encode(&bytes, 2, &Workers::new(3)).unwrap();
        assert_eq!(firsts.len(), 5002);
        assert!(codes.iter().zip(&labels).all(|(&c, &l)| labels[firsts[c as usize] as usize] == l));
    }
}
