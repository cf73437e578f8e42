use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{MatrixIn, VectorIn, VectorOut};
use super::linear::ModelIn;
use super::threads::{limited, run};
use crate::ebayes::own::{self, Evidence};
use crate::linear::sandwich::{self, Study, Subjects};

/// `design` holds the contrasts, the random factors' levels, and how many of those are nested.
/// `fitted` holds the variances, df, effects and ratios. All arrays but the contrasts may be empty.
#[pyfunction]
#[pyo3(signature = (y, weights, model, design, fitted, *, one_thread))]
fn sandwiches<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    weights: Option<MatrixIn<'py>>,
    model: ModelIn<'py>,
    design: (VectorIn<'py>, VectorIn<'py, u32>, usize),
    fitted: [VectorIn<'py>; 4],
    one_thread: bool,
) -> PyResult<[VectorOut<'py>; 5]> {
    let (contrasts, levels) = (design.0.as_slice()?, design.1.as_slice()?);
    let subjects = Subjects { levels, nested: design.2, ratios: fitted[3].as_slice()? };
    let study = Study {
        y: y.view(),
        weights: weights.as_ref().map(MatrixIn::view),
        model: &model.view()?,
        subjects: (!levels.is_empty()).then_some(subjects),
        fitted: [fitted[0].as_slice()?, fitted[1].as_slice()?],
        effects: fitted[2].as_slice()?,
    };
    let found =
        run(py, |workers| sandwich::sandwiches(&study, contrasts, &limited(workers, one_thread)))?;
    Ok(found.map(|values| values.into_pyarray(py)))
}

/// From the fields of `Evidence`, in their order: each test's variance and df.
#[pyfunction]
fn moderate_own<'py>(
    py: Python<'py>,
    sandwiches: [VectorIn<'py>; 4],
    pooled: [VectorIn<'py>; 3],
) -> PyResult<[VectorOut<'py>; 2]> {
    let evidence = Evidence {
        variance: sandwiches[0].as_slice()?,
        df: sandwiches[1].as_slice()?,
        used_squares: sandwiches[2].as_slice()?,
        used_df: sandwiches[3].as_slice()?,
        pooled: pooled[0].as_slice()?,
        pooled_df: pooled[1].as_slice()?,
        residual_df: pooled[2].as_slice()?,
    };
    let tests = run(py, |workers| own::moderate(&evidence, workers))?;
    Ok(tests.map(|values| values.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sandwiches, module)?)?;
    module.add_function(wrap_pyfunction!(moderate_own, module)?)
}
