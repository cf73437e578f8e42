use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Columns, MatrixIn, VectorIn, VectorOut, columns, run};
use crate::distance::{self, Metric};
use crate::fisher;
use crate::preprocess::{self, batch, quantile, summary};
use crate::survival::{self, CoxFit, Study};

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
    kept: VectorIn<'py>,
    removed: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (y, kept, removed) = (y.view(), kept.as_slice()?, removed.as_slice()?);
    Ok(run(py, |workers| batch::remove(y, kept, removed, workers))?.into_pyarray(py))
}

#[pyfunction]
fn sample_summaries<'py>(py: Python<'py>, y: MatrixIn<'py>) -> PyResult<VectorOut<'py>> {
    let y = y.view();
    Ok(run(py, |workers| summary::samples(y, workers))?.into_pyarray(py))
}

#[pyfunction]
fn distances<'py>(
    py: Python<'py>,
    rows: MatrixIn<'py>,
    others: Option<MatrixIn<'py>>,
    metric: &str,
) -> PyResult<VectorOut<'py>> {
    let metric = match metric {
        "euclidean" => Metric::Euclidean,
        "manhattan" => Metric::Manhattan,
        "correlation" => Metric::Correlation,
        _ => return Err(PyValueError::new_err(format!("There is no distance {metric:?}."))),
    };
    let (rows, others) = (rows.view(), others.as_ref().map(MatrixIn::view));
    let distances = run(py, |workers| match others {
        Some(others) => distance::between(rows, others, metric, workers),
        None => distance::within(rows, metric, workers),
    })?;
    Ok(distances.into_pyarray(py))
}

#[pyfunction]
fn fisher_ln_p(
    py: Python<'_>,
    rows: Vec<usize>,
    halves: [Vec<usize>; 2],
    threshold: f64,
    budget: usize,
) -> PyResult<Option<f64>> {
    run(py, |workers| fisher::ln_p(&rows, [&halves[0], &halves[1]], threshold, budget, workers))
}

#[pyfunction]
fn cox_fit<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    time: VectorIn<'py>,
    event: VectorIn<'py, bool>,
    covariates: VectorIn<'py>,
    efron: bool,
) -> PyResult<Columns<'py>> {
    let (y, time, event) = (y.view(), time.as_slice()?, event.as_slice()?);
    let study = Study { time, event, covariates: covariates.as_slice()?, is_efron: efron };
    let fits = run(py, |workers| survival::cox(y, &study, workers))?;
    let fields: [fn(&CoxFit) -> f64; 7] = [
        |fit| fit.estimate,
        |fit| fit.se,
        |fit| fit.log_likelihood,
        |fit| fit.lr_chi2,
        |fit| fit.mean,
        |fit| fit.samples as f64,
        |fit| fit.events as f64,
    ];
    columns(py, &fits, &fields, |fit| fit.status as u8)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quantile_normalize, module)?)?;
    module.add_function(wrap_pyfunction!(median_center, module)?)?;
    module.add_function(wrap_pyfunction!(normexp, module)?)?;
    module.add_function(wrap_pyfunction!(group_means, module)?)?;
    module.add_function(wrap_pyfunction!(remove_batch, module)?)?;
    module.add_function(wrap_pyfunction!(sample_summaries, module)?)?;
    module.add_function(wrap_pyfunction!(distances, module)?)?;
    module.add_function(wrap_pyfunction!(fisher_ln_p, module)?)?;
    module.add_function(wrap_pyfunction!(cox_fit, module)?)
}
