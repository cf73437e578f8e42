//! The Python exception for each of the core's errors.

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::runtime::error::Error;

pyo3::create_exception!(
    borrowstat._core,
    NeedsOption,
    PyValueError,
    "An option would settle this. `args` are the text before its name, the name, and the text after."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::NeedsOption { before, option, after } => {
                NeedsOption::new_err((before, option, after))
            }
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::OutOfMemory { bytes } => PyMemoryError::new_err(format!(
                "There is no memory for another {} MB. Free some, or raise the job's limit.",
                bytes.div_ceil(1 << 20)
            )),
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let class = py.get_type::<NeedsOption>();
    // An exception with several arguments would print as a tuple. The stable ABI of Python 3.11
    // cannot subclass ValueError in Rust, so the method is a Python function.
    let join = py.eval(c"lambda self: ''.join(self.args)", Some(&PyDict::new(py)), None)?;
    class.setattr("__str__", join)?;
    module.add("NeedsOption", class)
}
