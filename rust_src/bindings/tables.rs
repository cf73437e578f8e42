use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{VectorIn, VectorOut};
use super::threads::run;
use crate::tables::{self, Shape};

#[pyfunction]
fn split_rows(py: Python<'_>, text: &[u8], separator: u8) -> PyResult<Vec<(Vec<String>, u64)>> {
    run(py, |_| Ok(tables::rows(text, separator)))
}

type CellsOut<'py> = (VectorOut<'py, i32>, VectorOut<'py, u8>, Option<Vec<String>>);

/// The offsets and text of the cells, and the row that does not fit, if there is one.
#[pyfunction]
fn split_cells<'py>(
    text: &[u8],
    shape: (u8, usize, bool),
    header: &[u8],
    wanted: VectorIn<'py, u32>,
) -> PyResult<CellsOut<'py>> {
    let (py, wanted) = (wanted.py(), wanted.as_slice()?);
    let (separator, width, is_trimmed) = shape;
    let shape = Shape { separator, width, is_trimmed, header };
    let (offsets, text, misfit) = match run(py, |_| tables::cells(text, &shape, wanted))? {
        Ok(cells) => (cells.offsets, cells.text, None),
        Err(row) => (Vec::new(), Vec::new(), Some(row)),
    };
    Ok((offsets.into_pyarray(py), text.into_pyarray(py), misfit))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(split_rows, module)?)?;
    module.add_function(wrap_pyfunction!(split_cells, module)?)
}
