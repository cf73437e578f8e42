use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{MatrixIn, VectorIn, VectorOut};
use super::linear::ModelIn;
use super::threads::run;
use crate::counts;

/// `least` is the counts per million, the samples that must reach it, and the total count.
#[pyfunction]
fn is_expressed<'py>(
    py: Python<'py>,
    counts: MatrixIn<'py>,
    sizes: Vec<f64>,
    least: (f64, f64, f64),
) -> PyResult<VectorOut<'py, bool>> {
    let counts = counts.view();
    Ok(run(py, |workers| counts::is_expressed(counts, &sizes, least, workers))?.into_pyarray(py))
}

#[pyfunction]
fn tmm_factors<'py>(
    py: Python<'py>,
    counts: MatrixIn<'py>,
    sizes: Vec<f64>,
) -> PyResult<VectorOut<'py>> {
    let counts = counts.view();
    Ok(run(py, |workers| counts::tmm_factors(counts, &sizes, workers))?.into_pyarray(py))
}

#[pyfunction]
fn voom<'py>(
    py: Python<'py>,
    counts: MatrixIn<'py>,
    sizes: Vec<f64>,
    model: ModelIn<'py>,
    span: Option<f64>,
    is_structural: Option<VectorIn<'py, bool>>,
) -> PyResult<[VectorOut<'py>; 5]> {
    let (counts, model) = (counts.view(), model.view()?);
    let zeros = is_structural.as_ref().map(|mask| mask.as_slice()).transpose()?;
    let voom = run(py, |workers| counts::voom(counts, &sizes, &model, span, zeros, workers))?;
    let arrays = [voom.log_cpm, voom.weights, voom.mean_log_count, voom.root_sd, voom.trend];
    Ok(arrays.map(|values| values.into_pyarray(py)))
}

#[pyfunction]
fn structural_zeros<'py>(
    py: Python<'py>,
    is_zero: VectorIn<'py, bool>,
    model: ModelIn<'py>,
) -> PyResult<VectorOut<'py, bool>> {
    let (is_zero, model) = (is_zero.as_slice()?, model.view()?);
    Ok(run(py, |workers| counts::structural_zeros(is_zero, &model, workers))?.into_pyarray(py))
}

#[pyfunction]
fn compares_zeros<'py>(
    py: Python<'py>,
    is_structural: VectorIn<'py, bool>,
    model: ModelIn<'py>,
    hypotheses: Vec<Vec<f64>>,
) -> PyResult<VectorOut<'py, bool>> {
    let (zeros, model) = (is_structural.as_slice()?, model.view()?);
    let answers = run(py, |workers| counts::compares_zeros(zeros, &model, &hypotheses, workers))?;
    Ok(answers.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(structural_zeros, module)?)?;
    module.add_function(wrap_pyfunction!(compares_zeros, module)?)?;
    module.add_function(wrap_pyfunction!(is_expressed, module)?)?;
    module.add_function(wrap_pyfunction!(tmm_factors, module)?)?;
    module.add_function(wrap_pyfunction!(voom, module)?)
}
