//! The Python module `borrowstat._core`. Each binding converts, releases the GIL, calls one
//! kernel and converts back.

mod cfdr;
mod counts;
mod ebayes;
mod inference;
mod linear;
mod multitest;
mod study;
mod tails;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::Workers;

type VectorIn<'py, T = f64> = PyReadonlyArray1<'py, T>;
type VectorOut<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// A matrix of either float width and any layout, borrowed as it is.
#[derive(FromPyObject)]
enum MatrixIn<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

impl MatrixIn<'_> {
    fn view(&self) -> Matrix<'_> {
        match self {
            MatrixIn::F64(array) => Matrix::F64(array.as_array()),
            MatrixIn::F32(array) => Matrix::F32(array.as_array()),
        }
    }
}

static THREADS: AtomicUsize = AtomicUsize::new(1);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::OutOfMemory { bytes } => PyMemoryError::new_err(format!(
                "There is no memory for another {} MB. Free some, or raise the job's limit.",
                bytes.div_ceil(1 << 20)
            )),
        }
    }
}

/// Runs a kernel without the GIL. A signal handler that raises, as Ctrl-C's does, stops it.
fn run<T: Send>(py: Python<'_>, kernel: impl FnOnce(&Workers) -> Result<T> + Send) -> PyResult<T> {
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

/// A vector for each field of the features' results, and then their status codes.
type Columns<'py> = (Vec<VectorOut<'py>>, VectorOut<'py, u8>);

fn columns<'py, R>(
    py: Python<'py>,
    rows: &[R],
    fields: &[fn(&R) -> f64],
    status: fn(&R) -> u8,
) -> PyResult<Columns<'py>> {
    let column = |field| Ok(memory::collect(rows.len(), rows.iter().map(field))?.into_pyarray(py));
    let codes = memory::collect(rows.len(), rows.iter().map(status))?;
    Ok((fields.iter().map(column).collect::<Result<_>>()?, codes.into_pyarray(py)))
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

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(get_threads, module)?)?;
    module.add_function(wrap_pyfunction!(allowed_cores, module)?)?;
    cfdr::register(module)?;
    counts::register(module)?;
    ebayes::register(module)?;
    inference::register(module)?;
    linear::register(module)?;
    multitest::register(module)?;
    study::register(module)?;
    tails::register(module)
}
