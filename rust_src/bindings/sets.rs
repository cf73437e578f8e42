use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{VectorIn, VectorOut};
use super::threads::run;
use crate::sets::{self, Lists};

/// Starts, and then items.
type ListsIn<'py> = (VectorIn<'py, i64>, VectorIn<'py, u32>);

fn view<'a>((starts, items): &'a ListsIn, limit: usize) -> PyResult<Lists<'a>> {
    Ok(Lists::new(starts.as_slice()?, items.as_slice()?, limit)?)
}

#[pyfunction]
fn set_members<'py>(
    py: Python<'py>,
    sets: ListsIn<'py>,
    features_of: ListsIn<'py>,
    features: usize,
) -> PyResult<(VectorOut<'py, i64>, VectorOut<'py, u32>)> {
    let features_of = view(&features_of, features)?;
    let sets = view(&sets, features_of.count())?;
    let (starts, items) = run(py, |workers| sets::members(sets, features_of, features, workers))?;
    Ok((starts.into_pyarray(py), items.into_pyarray(py)))
}

#[pyfunction]
fn set_means<'py>(
    py: Python<'py>,
    sets: ListsIn<'py>,
    rows: VectorIn<'py>,
    width: std::num::NonZeroUsize,
) -> PyResult<VectorOut<'py>> {
    let rows = rows.as_slice()?;
    let sets = view(&sets, rows.len() / width)?;
    Ok(run(py, |workers| sets::means(sets, rows, width.get(), workers))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(set_members, module)?)?;
    module.add_function(wrap_pyfunction!(set_means, module)?)
}
