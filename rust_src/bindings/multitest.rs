use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{VectorIn, VectorOut, run};
use crate::multitest::{self, Method, Scale};

pub fn method_named(name: &str) -> PyResult<Method> {
    match name {
        "bh" => Ok(Method::Bh),
        "bonferroni" => Ok(Method::Bonferroni),
        _ => Err(PyValueError::new_err(format!("Unknown adjustment {name:?}."))),
    }
}

#[pyfunction]
#[pyo3(signature = (p, method, *, neg_log10, n_tests))]
fn p_adjust<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    method: &str,
    neg_log10: bool,
    n_tests: Option<usize>,
) -> PyResult<VectorOut<'py>> {
    let (p, method, scale) = (p.as_slice()?, method_named(method)?, Scale::new(neg_log10));
    let adjusted = run(py, |workers| {
        scale.check(p, "p", workers)?;
        multitest::adjust(p, scale, method, n_tests, workers)
    })?;
    Ok(adjusted.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(p_adjust, module)?)
}
