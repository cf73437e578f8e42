//! The Python exception for each of the core's errors.

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::runtime::error::Error;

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
