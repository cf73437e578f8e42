use pyo3::prelude::*;

use super::arrays::MatrixIn;
use super::threads::run;
use crate::scale;

/// The fields of `scale::Census`, in order.
#[pyfunction]
fn census(py: Python<'_>, y: MatrixIn<'_>) -> PyResult<(usize, usize, usize, f64, f64, f64)> {
    let y = y.view();
    let all = run(py, |workers| scale::census(y, workers))?;
    Ok((all.count, all.zeros, all.fractions, all.lowest, all.highest, all.lowest_nonzero))
}

/// The fields of `scale::Shape`, in order.
#[pyfunction]
fn value_shape(py: Python<'_>, y: MatrixIn<'_>) -> PyResult<([f64; 5], f64, f64)> {
    let y = y.view();
    let shape = run(py, |_| scale::shape(y))?;
    Ok((shape.quantiles, shape.spread_correlation, shape.spread_ratio))
}

#[pyfunction]
fn extremes(py: Python<'_>, y: MatrixIn<'_>) -> PyResult<[f64; 4]> {
    let y = y.view();
    run(py, |workers| scale::extremes(y, workers))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(extremes, module)?)?;
    module.add_function(wrap_pyfunction!(census, module)?)?;
    module.add_function(wrap_pyfunction!(value_shape, module)?)
}
