//! The request to stop a call, which all its threads can hear.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::runtime::error::{Error, Result};

pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Stop<'a> {
    /// Only the thread that made the call may ask this.
    pub(crate) should_stop: &'a (dyn Fn() -> bool + Sync),
    caller: ThreadId,
    last_asked: Mutex<Instant>,
    has_stopped: AtomicBool,
}

impl<'a> Stop<'a> {
    pub fn new(should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        let (caller, last_asked) = (thread::current().id(), Mutex::new(Instant::now()));
        Self { should_stop, caller, last_asked, has_stopped: AtomicBool::new(false) }
    }

    /// Fails once the caller wants to stop. Long loops call this now and then.
    pub fn poll(&self) -> Result<()> {
        if thread::current().id() == self.caller {
            let mut last_asked = self.last_asked.lock().expect("only the caller locks it");
            if last_asked.elapsed() >= POLL_INTERVAL {
                *last_asked = Instant::now();
                self.has_stopped.fetch_or((self.should_stop)(), Ordering::Relaxed);
            }
        }
        if self.has_stopped.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// As `poll`, at every 16th step of a loop over columns, so that small designs pay nothing.
    #[inline]
    pub fn poll_at(&self, step: usize) -> Result<()> {
        if step % 16 == 15 { self.poll() } else { Ok(()) }
    }
}
