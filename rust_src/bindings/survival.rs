use pyo3::prelude::*;

use super::arrays::{Columns, MatrixIn, VectorIn, columns};
use super::threads::run;
use crate::survival::{self, CoxFit, Study};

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
    module.add_function(wrap_pyfunction!(cox_fit, module)?)
}
