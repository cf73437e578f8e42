//! NumPy arrays on their way in and out.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::data::matrix::Matrix;
use crate::runtime::error::Result;
use crate::runtime::memory;

pub type VectorIn<'py, T = f64> = PyReadonlyArray1<'py, T>;
pub type VectorOut<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// A matrix of either float width and any layout, borrowed as it is.
#[derive(FromPyObject)]
pub enum MatrixIn<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

impl MatrixIn<'_> {
    pub fn view(&self) -> Matrix<'_> {
        match self {
            MatrixIn::F64(array) => Matrix::F64(array.as_array()),
            MatrixIn::F32(array) => Matrix::F32(array.as_array()),
        }
    }
}

/// A vector for each field of the features' results, and then their status codes.
pub type Columns<'py> = (Vec<VectorOut<'py>>, VectorOut<'py, u8>);

pub fn columns<'py, R>(
    py: Python<'py>,
    rows: &[R],
    fields: &[fn(&R) -> f64],
    status: fn(&R) -> u8,
) -> PyResult<Columns<'py>> {
    let column = |field| Ok(memory::collect(rows.len(), rows.iter().map(field))?.into_pyarray(py));
    let codes = memory::collect(rows.len(), rows.iter().map(status))?;
    Ok((fields.iter().map(column).collect::<Result<_>>()?, codes.into_pyarray(py)))
}

#[derive(FromPyObject)]
pub enum Values<'py> {
    F32(VectorIn<'py, f32>),
    F64(VectorIn<'py, f64>),
    I32(VectorIn<'py, i32>),
    I64(VectorIn<'py, i64>),
}

#[derive(FromPyObject)]
pub enum Positions<'py> {
    I32(VectorIn<'py, i32>),
    I64(VectorIn<'py, i64>),
}

/// The values, their positions if they are sparse, and the start of each line.
pub type LinesIn<'py> = (Values<'py>, Option<Positions<'py>>, VectorIn<'py, i64>);

/// Evaluates the body with a `LinesIn` viewed as `Lines` of its own types.
macro_rules! with_lines {
    ($given:ident, $lines:ident => $body:expr) => {{
        use crate::bindings::arrays::{Positions, Values};
        match &$given.0 {
            Values::F32(values) => with_lines!($given, values, $lines => $body),
            Values::F64(values) => with_lines!($given, values, $lines => $body),
            Values::I32(values) => with_lines!($given, values, $lines => $body),
            Values::I64(values) => with_lines!($given, values, $lines => $body),
        }
    }};
    ($given:ident, $values:ident, $lines:ident => $body:expr) => {
        match &$given.1 {
            None => with_lines!($given, $values, None::<&[i32]>, $lines => $body),
            Some(Positions::I32(at)) => with_lines!($given, $values, Some(at.as_slice()?), $lines => $body),
            Some(Positions::I64(at)) => with_lines!($given, $values, Some(at.as_slice()?), $lines => $body),
        }
    };
    ($given:ident, $values:ident, $positions:expr, $lines:ident => $body:expr) => {{
        let (values, starts) = ($values.as_slice()?, $given.2.as_slice()?);
        let $lines = crate::data::sparse::Lines { values, positions: $positions, starts };
        $body
    }};
}
pub(super) use with_lines;
