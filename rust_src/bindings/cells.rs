use numpy::{IntoPyArray, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{LinesIn, VectorIn, VectorOut, with_lines};
use super::threads::{limited, run};
use crate::cells::{add_cells, add_genes};

#[pyfunction]
#[pyo3(signature = (lines, groups, sums, *, are_cells, one_thread))]
fn add_counts<'py>(
    py: Python<'py>,
    lines: LinesIn<'py>,
    groups: VectorIn<'py, i32>,
    mut sums: PyReadwriteArray2<'py, f64>,
    are_cells: bool,
    one_thread: bool,
) -> PyResult<Option<f64>> {
    let (groups, width) = (groups.as_slice()?, sums.shape()[1]);
    let sums = sums.as_slice_mut()?;
    with_lines!(lines, own => {
        let add = if are_cells { add_cells } else { add_genes };
        run(py, |workers| add(&own, groups, sums, width, &limited(workers, one_thread)))
    })
}

#[pyfunction]
fn dense_lines<'py>(
    py: Python<'py>,
    stored: LinesIn<'py>,
    lines: VectorIn<'py, u32>,
    positions: VectorIn<'py, u32>,
) -> PyResult<VectorOut<'py>> {
    let (lines, positions) = (lines.as_slice()?, positions.as_slice()?);
    let dense = with_lines!(stored, own => run(py, |workers| own.dense(lines, positions, workers)));
    Ok(dense?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dense_lines, module)?)?;
    module.add_function(wrap_pyfunction!(add_counts, module)?)
}
