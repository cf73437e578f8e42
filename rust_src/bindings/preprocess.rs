use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{MatrixIn, VectorIn, VectorOut};
use super::linear::SolutionIn;
use super::threads::run;
use crate::preprocess::{self, batch, quantile, shared, stable, summary};

#[pyfunction]
fn quantile_normalize<'py>(py: Python<'py>, y: MatrixIn<'py>) -> PyResult<VectorOut<'py>> {
    let y = y.view();
    Ok(run(py, |workers| quantile::normalize(y, workers))?.into_pyarray(py))
}

#[pyfunction]
fn median_center<'py>(py: Python<'py>, y: MatrixIn<'py>) -> PyResult<VectorOut<'py>> {
    let y = y.view();
    Ok(run(py, |workers| preprocess::median_center(y, workers))?.into_pyarray(py))
}

#[pyfunction]
fn shifted_moments<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    shifts: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (y, shifts) = (y.view(), shifts.as_slice()?);
    Ok(run(py, |workers| shared::moments(y, shifts, workers))?.into_pyarray(py))
}

#[pyfunction]
fn stable_shifts<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    start: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (y, start) = (y.view(), start.as_slice()?);
    Ok(run(py, |workers| stable::shifts(y, start, workers))?.into_pyarray(py))
}

#[pyfunction]
fn robust_centre(py: Python<'_>, estimates: VectorIn<'_>, errors: VectorIn<'_>) -> PyResult<f64> {
    let (estimates, errors) = (estimates.as_slice()?, errors.as_slice()?);
    run(py, |_| stable::robust_centre(estimates, errors))
}

#[pyfunction]
fn levels_and_weights<'py>(py: Python<'py>, y: MatrixIn<'py>) -> PyResult<[VectorOut<'py>; 2]> {
    let y = y.view();
    let both = run(py, |workers| stable::levels_and_weights(y, workers))?;
    Ok(both.map(|values| values.into_pyarray(py)))
}

#[pyfunction]
fn matched_quantiles<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    levels: VectorIn<'py>,
    weights: VectorIn<'py>,
    bins: usize,
) -> PyResult<VectorOut<'py>> {
    let (y, levels, weights) = (y.view(), levels.as_slice()?, weights.as_slice()?);
    let means = run(py, |workers| shared::matched_quantiles(y, levels, weights, bins, workers))?;
    Ok(means.into_pyarray(py))
}

#[pyfunction]
fn through_knots<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    knots: VectorIn<'py>,
    shifts: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (y, knots, shifts) = (y.view(), knots.as_slice()?, shifts.as_slice()?);
    Ok(run(py, |workers| shared::through_knots(y, knots, shifts, workers))?.into_pyarray(py))
}

#[pyfunction]
fn normexp<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    background: Option<MatrixIn<'py>>,
    exact: bool,
    offset: f64,
) -> PyResult<(VectorOut<'py>, VectorOut<'py, u8>)> {
    let (y, background) = (y.view(), background.as_ref().map(MatrixIn::view));
    let (values, outcomes) =
        run(py, |workers| preprocess::normexp::correct(y, background, exact, offset, workers))?;
    let codes: Vec<u8> = outcomes.into_iter().map(|outcome| outcome as u8).collect();
    Ok((values.into_pyarray(py), codes.into_pyarray(py)))
}

#[pyfunction]
fn group_means<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    groups: VectorIn<'py, u32>,
) -> PyResult<VectorOut<'py>> {
    let (y, groups) = (y.view(), groups.as_slice()?);
    Ok(run(py, |workers| preprocess::group_means(y, groups, workers))?.into_pyarray(py))
}

#[pyfunction]
fn remove_batch<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    solution: SolutionIn<'py>,
    design: VectorIn<'py>,
    contrasts: VectorIn<'py>,
    aliases: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (y, design, contrasts) = (y.view(), design.as_slice()?, contrasts.as_slice()?);
    let removed = batch::Removed { design, contrasts, aliases: aliases.as_slice()? };
    Ok(solution.run(py, |fit, workers| batch::remove(y, fit, &removed, workers))?.into_pyarray(py))
}

#[pyfunction]
fn sample_summaries<'py>(py: Python<'py>, y: MatrixIn<'py>) -> PyResult<VectorOut<'py>> {
    let y = y.view();
    Ok(run(py, |workers| summary::samples(y, workers))?.into_pyarray(py))
}

#[pyfunction]
fn sample_medians<'py>(py: Python<'py>, y: MatrixIn<'py>) -> PyResult<VectorOut<'py>> {
    let y = y.view();
    Ok(run(py, |workers| summary::medians(y, workers))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quantile_normalize, module)?)?;
    module.add_function(wrap_pyfunction!(median_center, module)?)?;
    module.add_function(wrap_pyfunction!(shifted_moments, module)?)?;
    module.add_function(wrap_pyfunction!(stable_shifts, module)?)?;
    module.add_function(wrap_pyfunction!(robust_centre, module)?)?;
    module.add_function(wrap_pyfunction!(levels_and_weights, module)?)?;
    module.add_function(wrap_pyfunction!(matched_quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(through_knots, module)?)?;
    module.add_function(wrap_pyfunction!(normexp, module)?)?;
    module.add_function(wrap_pyfunction!(group_means, module)?)?;
    module.add_function(wrap_pyfunction!(remove_batch, module)?)?;
    module.add_function(wrap_pyfunction!(sample_medians, module)?)?;
    module.add_function(wrap_pyfunction!(sample_summaries, module)?)
}
