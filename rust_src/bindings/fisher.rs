use pyo3::prelude::*;

use super::threads::run;
use crate::fisher;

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

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fisher_ln_p, module)?)
}
