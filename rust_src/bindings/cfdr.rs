use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{VectorIn, VectorOut, run};
use crate::cfdr::curves::{self, Request};
use crate::cfdr::{self, Input, Null, Options, labels};
use crate::multitest::Scale;

#[pyfunction]
#[pyo3(signature = (p, q, folds, *, neg_log10, null, correlation))]
fn cfdr_analyse<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    q: VectorIn<'py>,
    folds: Option<VectorIn<'py, u8>>,
    neg_log10: bool,
    null: Option<(f64, f64)>,
    correlation: Option<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let input = Input { p: p.as_slice()?, q: q.as_slice()?, scale: Scale::new(neg_log10) };
    let folds = folds.as_ref().map(|folds| folds.as_slice()).transpose()?;
    let null = null.map(|(pi0, sigma)| Null { pi0, sigma });
    let options = Options { folds, null, correlation };
    let analysis = run(py, |workers| cfdr::analyse(input, options, workers))?;
    let fields = PyDict::new(py);
    fields.set_item("neg_log10_v", analysis.neg_log10_v.into_pyarray(py))?;
    fields.set_item("neg_log10_adj_v", analysis.neg_log10_adj_v.into_pyarray(py))?;
    fields.set_item("null", (analysis.null.pi0, analysis.null.sigma))?;
    fields.set_item("correlation", analysis.correlation)?;
    fields.set_item("n_tests", analysis.n_tests)?;
    fields.set_item("n_folds", analysis.n_folds)?;
    fields.set_item("widened", analysis.widened)?;
    Ok(fields)
}

#[pyfunction]
#[pyo3(signature = (q, *, neg_log10))]
fn cfdr_fit_null(py: Python<'_>, q: VectorIn<'_>, neg_log10: bool) -> PyResult<(f64, f64)> {
    let q = q.as_slice()?;
    let null = run(py, |workers| cfdr::fit_null(q, Scale::new(neg_log10), workers))?;
    Ok((null.pi0, null.sigma))
}

/// The rows' edges in z, the curves' ln levels, and their ln p, flattened.
#[pyfunction]
#[pyo3(signature = (p, q, *, neg_log10, points, levels, removed, each))]
#[allow(clippy::too_many_arguments)]
fn cfdr_curves<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    q: VectorIn<'py>,
    neg_log10: bool,
    points: Option<VectorIn<'py, usize>>,
    levels: Option<VectorIn<'py>>,
    removed: Option<VectorIn<'py, u8>>,
    each: bool,
) -> PyResult<(VectorOut<'py>, VectorOut<'py>, VectorOut<'py>)> {
    let input = Input { p: p.as_slice()?, q: q.as_slice()?, scale: Scale::new(neg_log10) };
    let removed = removed.as_ref().map(|removed| removed.as_slice()).transpose()?;
    let request = match (&points, &levels, each) {
        (Some(points), None, true) => Request::EachLeftOut { points: points.as_slice()? },
        (Some(points), None, false) => Request::Through { points: points.as_slice()?, removed },
        (None, Some(levels), false) => Request::At { levels: levels.as_slice()?, removed },
        _ => return Err(PyValueError::new_err("Give either points or levels.")),
    };
    let curves = run(py, |workers| curves::l_curves(input, request, workers))?;
    Ok((curves.z.into_pyarray(py), curves.levels.into_pyarray(py), curves.ln_p.into_pyarray(py)))
}

#[pyfunction]
fn cfdr_integrate<'py>(
    py: Python<'py>,
    z: VectorIn<'py>,
    ln_p: VectorIn<'py>,
    pi0: f64,
    sigma: f64,
) -> PyResult<VectorOut<'py>> {
    let (z, ln_p, null) = (z.as_slice()?, ln_p.as_slice()?, Null { pi0, sigma });
    Ok(run(py, |workers| curves::integrate(z, ln_p, null, workers))?.into_pyarray(py))
}

/// A code for each record of `width` bytes, and where each code first appears.
#[pyfunction]
fn cfdr_encode<'py>(
    py: Python<'py>,
    records: VectorIn<'py, u8>,
    width: usize,
) -> PyResult<(VectorOut<'py, u32>, VectorOut<'py, u32>)> {
    let records = records.as_slice()?;
    let encoded = run(py, |workers| labels::encode(records, width, workers))?;
    Ok((encoded.codes.into_pyarray(py), encoded.firsts.into_pyarray(py)))
}

/// p from −log₁₀ p.
#[pyfunction]
fn cfdr_plain<'py>(py: Python<'py>, neg_log10: VectorIn<'py>) -> PyResult<VectorOut<'py>> {
    let values = neg_log10.as_slice()?;
    let plain = |i: usize| Scale::NegLog10.to_plain(values[i]);
    Ok(run(py, |workers| workers.tabulate(values.len(), plain))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("CFDR_NO_FOLD", cfdr::NO_FOLD)?;
    module.add("CFDR_MAX_CORRELATION", cfdr::MAX_CORRELATION)?;
    module.add_function(wrap_pyfunction!(cfdr_analyse, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_fit_null, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_curves, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_integrate, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_encode, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_plain, module)?)
}
