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
