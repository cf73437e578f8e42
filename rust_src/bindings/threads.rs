//! The number of threads, and the call that runs a kernel on them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

static THREADS: AtomicUsize = AtomicUsize::new(1);

/// Runs a kernel without the GIL. A signal handler that raises, as Ctrl-C's does, stops it.
pub fn run<T: Send>(
    py: Python<'_>,
    kernel: impl FnOnce(&Workers) -> Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let raised = OnceLock::new();
        let should_stop = || {
            let error = Python::attach(|py| py.check_signals()).err();
            error.map(|error| raised.set(error)).is_some()
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            kernel(&Workers::interruptible(get_threads(), &should_stop))
        }));
        match outcome {
            Ok(result) => raised.into_inner().map_or_else(|| Ok(result?), Err),
            Err(_) => Err(PyRuntimeError::new_err(
                "borrowstat hit a fault of its own. Please report it, with the message above.",
            )),
        }
    })
}

pub fn limited<'a>(workers: &Workers<'a>, one_thread: bool) -> Workers<'a> {
    workers.at_most(if one_thread { 1 } else { usize::MAX })
}

#[pyfunction]
fn set_threads(threads: usize) {
    THREADS.store(threads, Ordering::Relaxed);
}

#[pyfunction]
fn get_threads() -> usize {
    THREADS.load(Ordering::Relaxed)
}

/// The cores that this process may use, given its affinity and any container quota.
#[pyfunction]
fn allowed_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(get_threads, module)?)?;
    module.add_function(wrap_pyfunction!(allowed_cores, module)?)
}
