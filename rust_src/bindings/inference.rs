use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{Columns, MatrixIn, VectorIn, VectorOut, columns};
use super::linear::SolutionIn;
use super::multitest::method_named;
use super::threads::run;
use crate::data::per_feature::PerFeature;
use crate::inference::two_groups::{Difference, Kind, differences};
use crate::inference::{self, Tested, calls, table};

fn arrays(py: Python<'_>, tested: Tested) -> [VectorOut<'_>; 3] {
    [tested.statistic, tested.p, tested.neg_log10_p].map(|values| values.into_pyarray(py))
}

#[pyfunction]
fn standard_errors<'py>(
    py: Python<'py>,
    unscaled: VectorIn<'py>,
    s2: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (unscaled, s2) = (unscaled.as_slice()?, s2.as_slice()?);
    Ok(run(py, |workers| inference::standard_errors(unscaled, s2, workers))?.into_pyarray(py))
}

#[pyfunction]
fn t_tests<'py>(
    py: Python<'py>,
    estimate: VectorIn<'py>,
    se: VectorIn<'py>,
    df: VectorIn<'py>,
    threshold: f64,
) -> PyResult<[VectorOut<'py>; 3]> {
    let (estimate, se, df) = (estimate.as_slice()?, se.as_slice()?, PerFeature(df.as_slice()?));
    Ok(arrays(py, run(py, |workers| inference::t_tests(estimate, se, df, threshold, workers))?))
}

#[pyfunction]
fn f_tests<'py>(
    py: Python<'py>,
    ss: VectorIn<'py>,
    df1: VectorIn<'py>,
    s2: VectorIn<'py>,
    df2: VectorIn<'py>,
) -> PyResult<[VectorOut<'py>; 3]> {
    let (ss, df1, s2, df2) = (ss.as_slice()?, df1.as_slice()?, s2.as_slice()?, df2.as_slice()?);
    Ok(arrays(py, run(py, |workers| inference::f_tests(ss, df1, s2, df2, workers))?))
}

#[pyfunction]
fn rank_and_adjust<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    neg_log10_p: VectorIn<'py>,
    method: &str,
) -> PyResult<(VectorOut<'py, u32>, VectorOut<'py>)> {
    let (p, neg_log10_p, method) = (p.as_slice()?, neg_log10_p.as_slice()?, method_named(method)?);
    let (order, adjusted) =
        run(py, |workers| table::rank_and_adjust(p, neg_log10_p, method, workers))?;
    Ok((order.into_pyarray(py), adjusted.into_pyarray(py)))
}

#[pyfunction]
fn gather<'py>(
    py: Python<'py>,
    columns: Vec<VectorIn<'py>>,
    chosen_already: usize,
    rows: VectorIn<'py, u32>,
) -> PyResult<VectorOut<'py>> {
    let columns = columns.iter().map(|column| column.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let rows = rows.as_slice()?;
    Ok(run(py, |workers| table::gather(&columns, chosen_already, rows, workers))?.into_pyarray(py))
}

#[pyfunction]
fn hierarchical_calls<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    width: usize,
    method: &str,
    level: f64,
) -> PyResult<VectorOut<'py, bool>> {
    let (p, method) = (p.as_slice()?, method_named(method)?);
    Ok(run(py, |workers| calls::hierarchical(p, width, method, level, workers))?.into_pyarray(py))
}

#[pyfunction]
fn nested_f_calls<'py>(
    py: Python<'py>,
    solution: SolutionIn<'py>,
    contrasts: VectorIn<'py>,
    t: VectorIn<'py>,
    df: VectorIn<'py>,
    level: f64,
) -> PyResult<VectorOut<'py, bool>> {
    let (contrasts, t, df) = (contrasts.as_slice()?, t.as_slice()?, df.as_slice()?);
    let calls = solution
        .run(py, |fitted, workers| calls::nested_f(fitted, contrasts, t, df, level, workers))?;
    Ok(calls.into_pyarray(py))
}

/// The estimate, its standard error, the df and the mean; then the status.
#[pyfunction]
#[pyo3(signature = (y, first, second, *, paired, pooled))]
fn two_groups<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    first: Vec<u32>,
    second: Vec<u32>,
    paired: bool,
    pooled: bool,
) -> PyResult<Columns<'py>> {
    let kind = match (paired, pooled) {
        (true, _) => Kind::Paired,
        (false, true) => Kind::Student,
        (false, false) => Kind::Welch,
    };
    let y = y.view();
    let fields: [fn(&Difference) -> f64; 4] = [|d| d.estimate, |d| d.se, |d| d.df, |d| d.mean];
    let rows = run(py, |workers| differences(y, &first, &second, kind, workers))?;
    columns(py, &rows, &fields, |d| d.status as u8)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(standard_errors, module)?)?;
    module.add_function(wrap_pyfunction!(t_tests, module)?)?;
    module.add_function(wrap_pyfunction!(f_tests, module)?)?;
    module.add_function(wrap_pyfunction!(rank_and_adjust, module)?)?;
    module.add_function(wrap_pyfunction!(gather, module)?)?;
    module.add_function(wrap_pyfunction!(hierarchical_calls, module)?)?;
    module.add_function(wrap_pyfunction!(nested_f_calls, module)?)?;
    module.add_function(wrap_pyfunction!(two_groups, module)?)
}
