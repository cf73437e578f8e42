use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{MatrixIn, VectorOut};
use super::threads::run;
use crate::distance::{self, Metric};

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

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(distances, module)?)
}
