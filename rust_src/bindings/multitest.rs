use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{VectorIn, VectorOut};
use super::threads::run;
use crate::multitest::{self, Method, Scale};

pub fn method_named(name: &str) -> PyResult<Method> {
    match name {
        "bh" => Ok(Method::Bh),
        "by" => Ok(Method::By),
        "sidak" => Ok(Method::Sidak),
        "holm" => Ok(Method::Holm),
        "hochberg" => Ok(Method::Hochberg),
        "hommel" => Ok(Method::Hommel),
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

#[pyfunction]
#[pyo3(signature = (p, name, *, neg_log10, of_every_test))]
fn check_p(
    py: Python,
    p: VectorIn,
    name: &str,
    neg_log10: bool,
    of_every_test: bool,
) -> PyResult<()> {
    let check = if of_every_test { Scale::check_every_test } else { Scale::check };
    let p = p.as_slice()?;
    run(py, |workers| check(Scale::new(neg_log10), p, name, workers))
}

#[pyfunction]
#[pyo3(signature = (p, cuts, *, neg_log10))]
fn count_at_least(py: Python, p: VectorIn, cuts: Vec<f64>, neg_log10: bool) -> PyResult<Vec<u64>> {
    let p = p.as_slice()?;
    run(py, |workers| multitest::count_at_least(p, Scale::new(neg_log10), &cuts, workers))
}

#[pyfunction]
#[pyo3(signature = (p, groups, *, neg_log10))]
fn density_step(
    py: Python,
    p: VectorIn,
    groups: Option<VectorIn<u8>>,
    neg_log10: bool,
) -> PyResult<Option<(f64, f64)>> {
    let (p, groups) = (p.as_slice()?, groups.as_ref().map(|g| g.as_slice()).transpose()?);
    run(py, |workers| multitest::filtering::find_step(p, Scale::new(neg_log10), groups, workers))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_p, module)?)?;
    module.add_function(wrap_pyfunction!(density_step, module)?)?;
    module.add_function(wrap_pyfunction!(count_at_least, module)?)?;
    module.add_function(wrap_pyfunction!(p_adjust, module)?)
}
