use numpy::{PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::VectorIn;
use super::threads::run;
use crate::cells::{Lines, add_cells, add_genes};

#[derive(FromPyObject)]
enum Values<'py> {
    F32(VectorIn<'py, f32>),
    F64(VectorIn<'py, f64>),
    I32(VectorIn<'py, i32>),
    I64(VectorIn<'py, i64>),
}

#[derive(FromPyObject)]
enum Positions<'py> {
    I32(VectorIn<'py, i32>),
    I64(VectorIn<'py, i64>),
}

/// `lines` is the values, their positions if they are sparse, and the start of each line.
#[pyfunction]
#[pyo3(signature = (lines, groups, sums, *, are_cells))]
fn add_counts<'py>(
    py: Python<'py>,
    lines: (Values<'py>, Option<Positions<'py>>, VectorIn<'py, i64>),
    groups: VectorIn<'py, i32>,
    mut sums: PyReadwriteArray2<'py, f64>,
    are_cells: bool,
) -> PyResult<Option<f64>> {
    let (starts, groups, width) = (lines.2.as_slice()?, groups.as_slice()?, sums.shape()[1]);
    let sums = sums.as_slice_mut()?;
    macro_rules! add {
        ($values:expr) => {
            match &lines.1 {
                None => add!($values, None::<&[i32]>),
                Some(Positions::I32(at)) => add!($values, Some(at.as_slice()?)),
                Some(Positions::I64(at)) => add!($values, Some(at.as_slice()?)),
            }
        };
        ($values:expr, $positions:expr) => {{
            let lines = Lines { values: $values.as_slice()?, positions: $positions, starts };
            let add = if are_cells { add_cells } else { add_genes };
            run(py, |workers| add(&lines, groups, sums, width, workers))
        }};
    }
    match &lines.0 {
        Values::F32(values) => add!(values),
        Values::F64(values) => add!(values),
        Values::I32(values) => add!(values),
        Values::I64(values) => add!(values),
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(add_counts, module)?)
}
