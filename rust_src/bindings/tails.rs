use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{VectorIn, VectorOut};
use super::threads::run;
use crate::data::per_feature::PerFeature;
use crate::numerics::special::vector::Family;

/// Upper tails or, if `inverse`, the values that have the given upper tails.
#[pyfunction]
#[pyo3(signature = (family, x, df, *, log, inverse))]
fn tail<'py>(
    py: Python<'py>,
    family: &str,
    x: VectorIn<'py>,
    df: Vec<VectorIn<'py>>,
    log: bool,
    inverse: bool,
) -> PyResult<VectorOut<'py>> {
    let family = match (family, &df[..]) {
        ("norm", []) => Family::Normal,
        ("t", [df]) => Family::T(PerFeature(df.as_slice()?)),
        ("chi2", [df]) => Family::ChiSquare(PerFeature(df.as_slice()?)),
        ("f", [df1, df2]) => Family::F(PerFeature(df1.as_slice()?), PerFeature(df2.as_slice()?)),
        _ => return Err(PyValueError::new_err(format!("Unknown family {family:?}."))),
    };
    let x = x.as_slice()?;
    let kernel = if inverse { Family::isf } else { Family::sf };
    Ok(run(py, |workers| kernel(family, x, log, workers))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(tail, module)?)
}
