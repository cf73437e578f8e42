//! Threads that cannot change an answer.
//!
//! Work is cut into blocks whose size never depends on the thread count, and results are combined
//! in block order. Threads live for one call only, so a forked child inherits no pool to hang on.
//! The calling thread works too, and asks between blocks whether it should stop.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use bytemuck::Zeroable;

use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::stop::{POLL_INTERVAL, Stop};

/// Values in a block, for work that costs some nanoseconds a value.
pub const BLOCK: usize = 1 << 14;
/// Values in a run, for work that makes several passes over them.
pub const RUN: usize = 512;

/// The threads that one call may use. It is not `Sync`, so parallel work cannot nest.
pub struct Workers<'a> {
    threads: usize,
    pub stop: Stop<'a>,
    not_sync: PhantomData<Cell<()>>,
}

impl<'a> Workers<'a> {
    pub fn new(threads: usize) -> Self {
        Self::interruptible(threads, &|| false)
    }

    pub fn interruptible(threads: usize, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { threads: threads.max(1), stop: Stop::new(should_stop), not_sync: PhantomData }
    }

    /// These workers, but no more than `threads` of them.
    pub fn at_most(&self, threads: usize) -> Self {
        Self::interruptible(self.threads.min(threads), self.stop.should_stop)
    }

    /// Runs `work` on every block with scratch space made once per thread, and returns the
    /// scratch spaces. Which blocks each has seen varies: keep only exact sums, such as counts.
    pub fn for_each_with<B, S: Send>(
        &self,
        blocks: impl Iterator<Item = B> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, B) + Sync,
    ) -> Result<Vec<S>> {
        self.try_for_each_with(blocks, scratch, |space, block| {
            work(space, block);
            Ok(())
        })
    }

    /// As `for_each_with`, for work that can fail. A failure stops all the threads.
    pub fn try_for_each_with<B, S: Send>(
        &self,
        blocks: impl Iterator<Item = B> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, B) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let threads = self.threads.min(blocks.size_hint().1.unwrap_or(usize::MAX));
        let queue = Mutex::new(blocks);
        let (stop, has_failed) = (&self.stop, AtomicBool::new(false));
        let drain = || {
            let mut space = scratch();
            while !has_failed.load(Ordering::Relaxed) {
                let Some(block) = queue.lock().ok().and_then(|mut blocks| blocks.next()) else {
                    break;
                };
                work(&mut space, block)
                    .and_then(|()| stop.poll())
                    .inspect_err(|_| has_failed.store(true, Ordering::Relaxed))?;
            }
            Ok(space)
        };
        thread::scope(|scope| {
            // If the system refuses a thread, the others take its share.
            let (working, all_done) = mpsc::channel::<()>();
            let spawn = |_| {
                let working = working.clone();
                let work = move || (drain(), drop(working)).0;
                thread::Builder::new().spawn_scoped(scope, work).ok()
            };
            let others: Vec<_> = (1..threads).filter_map(spawn).collect();
            drop(working);
            let mut spaces = vec![drain()?];
            // Only this thread can notice Ctrl-C, so it keeps asking while it waits.
            while all_done.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                stop.poll()?;
            }
            for other in others {
                spaces.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(spaces)
        })
    }

    pub fn for_each<B>(
        &self,
        blocks: impl Iterator<Item = B> + Send,
        work: impl Fn(B) + Sync,
    ) -> Result<()> {
        self.for_each_with(blocks, || (), |(), block| work(block)).map(drop)
    }

    /// The result of `work` for each block, in block order.
    pub fn map<B, R: Send>(
        &self,
        blocks: impl Iterator<Item = B> + Send,
        work: impl Fn(B) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.try_map(blocks, |block| Ok(work(block)))
    }

    /// As `map`, for work that can fail.
    pub fn try_map<B, R: Send>(
        &self,
        blocks: impl Iterator<Item = B> + Send,
        work: impl Fn(B) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let keep = |done: &mut Vec<_>, (index, block)| memory::push(done, (index, work(block)?));
        let per_thread = self.try_for_each_with(blocks.enumerate(), Vec::new, keep)?;
        let len = per_thread.iter().map(Vec::len).sum();
        let mut results = memory::collect(len, per_thread.into_iter().flatten())?;
        results.sort_unstable_by_key(|(index, _)| *index);
        memory::collect(len, results.into_iter().map(|(_, result)| result))
    }

    /// The results of `work` for all blocks, joined in block order.
    pub fn flat_map<B, R: Send>(
        &self,
        blocks: impl Iterator<Item = B> + Send,
        work: impl Fn(B) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let parts = self.try_map(blocks, work)?;
        let mut all = memory::collect(parts.iter().map(Vec::len).sum(), [])?;
        parts.into_iter().for_each(|mut part| all.append(&mut part));
        Ok(all)
    }

    /// Replaces each value by `update(index, value)`.
    pub fn update<T: Copy + Send>(
        &self,
        values: &mut [T],
        update: impl Fn(usize, T) -> T + Sync,
    ) -> Result<()> {
        let size = self.stretch(values.len());
        self.for_each(values.chunks_mut(size).enumerate(), |(block, values)| {
            update_from(block * size, values, &update);
        })
    }

    /// As `update`, a run at a time: `update(first, run)` is given runs that stay in the first cache.
    pub fn update_runs<T: Send>(
        &self,
        values: &mut [T],
        update: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let size = self.stretch(values.len());
        self.for_each(values.chunks_mut(size).enumerate(), |(block, values)| {
            let firsts = (block * size..).step_by(RUN);
            firsts.zip(values.chunks_mut(RUN)).for_each(|(first, run)| update(first, run));
        })
    }

    /// The vector whose runs `fill(first, run)` writes.
    pub fn tabulate_runs<T: Zeroable + Send>(
        &self,
        len: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let mut values = memory::zeros(len)?;
        self.update_runs(&mut values, fill)?;
        Ok(values)
    }

    /// A length of block for work in which values do not mix, so that no answer depends on it.
    /// Long blocks keep threads off each other's fresh pages.
    pub fn stretch(&self, len: usize) -> usize {
        (len / (2 * self.threads)).clamp(BLOCK, 16 * BLOCK) + 1
    }

    /// The length that gives each thread one block, likewise.
    pub fn share(&self, len: usize) -> usize {
        len.div_ceil(self.threads).max(1)
    }

    /// The vector of `value(0)`, …, `value(len − 1)`.
    pub fn tabulate<T: Copy + Zeroable + Send>(
        &self,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut values = memory::zeros(len)?;
        self.update(&mut values, move |index, _| value(index))?;
        Ok(values)
    }

    /// As `tabulate`, in smaller blocks, for values that cost a microsecond or more.
    pub fn tabulate_slow<T: Send>(
        &self,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.flat_map(ranges(len, 512), |range| memory::collect(range.len(), range.map(&value)))
    }

    /// The sum of `term(0)`, …, `term(len − 1)`, rounded alike for any number of threads.
    pub fn sum(&self, len: usize, term: impl Fn(usize) -> f64 + Sync) -> Result<f64> {
        let sums = self.map(ranges(len, BLOCK), |range| range.map(&term).sum::<f64>())?;
        Ok(sums.iter().sum())
    }
}

/// As arguments of their own, `values` and what `update` reads are known not to overlap, which
/// lets the compiler hoist and vectorise.
#[inline(never)]
fn update_from<T: Copy>(first: usize, values: &mut [T], update: &impl Fn(usize, T) -> T) {
    for (offset, value) in values.iter_mut().enumerate() {
        *value = update(first + offset, *value);
    }
}

/// Cuts `0..len` into consecutive ranges of `size`, the last perhaps shorter.
pub fn ranges(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_do_not_depend_on_the_thread_count() {
        let sum = |threads| Workers::new(threads).sum(200_000, |i| (i as f64).sin()).unwrap();
        assert_eq!(sum(1).to_bits(), sum(5).to_bits());
    }

    #[test]
    fn map_keeps_block_order() {
        let squares = Workers::new(4).map(0..500, |i| i * i).unwrap();
        assert_eq!(squares, (0..500).map(|i| i * i).collect::<Vec<_>>());
    }

    #[test]
    fn a_stop_request_ends_endless_work() {
        let workers = Workers::interruptible(3, &|| true);
        assert_eq!(
            workers.for_each(std::iter::repeat(()), drop),
            Err(crate::runtime::error::Error::Interrupted)
        );
    }
}
