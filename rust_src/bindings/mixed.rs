use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{MatrixIn, VectorIn, VectorOut};
use super::linear::{ModelIn, SolutionIn};
use super::threads::{limited, run};
use crate::linear::mixed::{self, Layout, Study};

/// `levels` holds one factor after another. `is_structural` and `priors` may be empty.
#[pyfunction]
#[pyo3(signature = (y, weights, model, levels, *, is_structural, priors, one_thread))]
fn mixed_fit<'py>(
    y: MatrixIn<'py>,
    weights: Option<MatrixIn<'py>>,
    model: ModelIn<'py>,
    levels: VectorIn<'py, u32>,
    is_structural: VectorIn<'py, bool>,
    priors: VectorIn<'py>,
    one_thread: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, model) = (priors.py(), &model.view()?);
    let study = Study {
        y: y.view(),
        weights: weights.as_ref().map(MatrixIn::view),
        model,
        layout: &Layout::new(levels.as_slice()?, model.samples(), model.rank())?,
        is_structural: is_structural.as_slice()?,
        priors: priors.as_slice()?.as_chunks().0,
    };
    let fit = run(py, |workers| mixed::fit(&study, &limited(workers, one_thread)))?;
    let arrays = PyDict::new(py);
    for (name, values) in fit.arrays {
        arrays.set_item(name, values.into_pyarray(py))?;
    }
    arrays.set_item("status", fit.status.into_pyarray(py))?;
    Ok(arrays)
}

#[pyfunction]
fn denominator_df<'py>(
    py: Python<'py>,
    solution: SolutionIn<'py>,
    spreads: VectorIn<'py>,
    contrasts: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (spreads, contrasts) = (spreads.as_slice()?, contrasts.as_slice()?);
    let df = solution
        .run(py, |fitted, workers| mixed::denominator_df(fitted, spreads, contrasts, workers))?;
    Ok(df.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MOST_FACTORS", mixed::MOST_FACTORS)?;
    module.add_function(wrap_pyfunction!(mixed_fit, module)?)?;
    module.add_function(wrap_pyfunction!(denominator_df, module)?)
}
