use numpy::{Element, IntoPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{VectorIn, VectorOut};
use super::threads::run;
use crate::cfdr::curves::{self, Request};
use crate::cfdr::several::{self, Given, Study};
use crate::cfdr::single::{self, NullChoice, Options};
use crate::cfdr::{
    self, Analysis, Estimator, FourGroups, Input, Null, Ratio, labels, levels, signs,
};
use crate::multitest::Scale;

/// π₀, σ and the degrees of freedom.
type NullIn = (f64, f64, f64);

fn null_of((pi0, sigma, df): NullIn) -> Null {
    Null { pi0, sigma, df }
}

#[derive(FromPyObject)]
enum EstimatorIn {
    Name(String),
    /// The shares of the four groups, and their scales of z_p and of z_q.
    Model([[f64; 4]; 3]),
}

impl EstimatorIn {
    fn parse(&self) -> PyResult<Estimator> {
        Ok(match self {
            &Self::Model([shares, p_scales, q_scales]) => {
                Estimator::Oracle(FourGroups { shares, p_scales, q_scales })
            }
            Self::Name(name) => match name.as_str() {
                "empirical" => Estimator::Empirical,
                "parametric" => Estimator::Parametric(Ratio::Tails),
                "kernel" => Estimator::Kernel(Ratio::Tails),
                "local-parametric" => Estimator::Parametric(Ratio::Local),
                "local-kernel" => Estimator::Kernel(Ratio::Local),
                _ => return Err(PyValueError::new_err(format!("Unknown estimator {name:?}."))),
            },
        })
    }
}

fn slice_of<'a, T: Element>(vector: &'a Option<VectorIn<'_, T>>) -> PyResult<Option<&'a [T]>> {
    Ok(vector.as_ref().map(|vector| vector.as_slice()).transpose()?)
}

fn fields_of(py: Python<'_>, analysis: Analysis) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("neg_log10_v", analysis.neg_log10_v.into_pyarray(py))?;
    fields.set_item("neg_log10_adj_v", analysis.neg_log10_adj_v.into_pyarray(py))?;
    fields.set_item("n_tests", analysis.n_tests)?;
    fields.set_item("n_folds", analysis.n_folds)?;
    fields.set_item("widened", analysis.widened)?;
    fields.set_item("p_alone", analysis.p_alone)?;
    fields.set_item("is_clumped", analysis.is_clumped)?;
    Ok(fields)
}

#[pyfunction]
#[pyo3(signature = (p, q, folds, *, train, estimator, neg_log10, null, null_df, correlation))]
#[allow(clippy::too_many_arguments)]
fn cfdr_single<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    q: VectorIn<'py>,
    folds: Option<VectorIn<'py, u8>>,
    train: Option<VectorIn<'py, bool>>,
    estimator: EstimatorIn,
    neg_log10: bool,
    null: Option<NullIn>,
    null_df: Option<f64>,
    correlation: Option<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let input = Input { p: p.as_slice()?, q: q.as_slice()?, scale: Scale::new(neg_log10) };
    let null = match null {
        Some(null) => NullChoice::Given(null_of(null)),
        None => null_df.map_or(NullChoice::Automatic, NullChoice::WithTails),
    };
    let (folds, train, estimator) = (slice_of(&folds)?, slice_of(&train)?, estimator.parse()?);
    let options = Options { folds, train, estimator, null, correlation };
    let (analysis, fit) = run(py, |workers| single::analyse(input, options, workers))?;
    let (fields, histogram) = (fields_of(py, analysis)?, fit.histogram);
    fields.set_item("null", (fit.null.pi0, fit.null.sigma, fit.null.df))?;
    fields.set_item("is_null_used", fit.is_null_used)?;
    fields.set_item("correlation", fit.correlation)?;
    let counts = [histogram.all, histogram.high, histogram.small];
    fields.set_item("histogram", counts.map(|counts| counts.into_pyarray(py)))?;
    Ok(fields)
}

/// `given` holds the name, values and known null correlation of each covariate that is a p-value.
#[pyfunction]
#[pyo3(signature = (p, given, levels, folds, *, train, estimator, neg_log10))]
#[allow(clippy::too_many_arguments)]
fn cfdr_several<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    given: Vec<(String, VectorIn<'py>, Option<f64>)>,
    levels: Vec<VectorIn<'py, u8>>,
    folds: VectorIn<'py, u8>,
    train: Option<VectorIn<'py, bool>>,
    estimator: EstimatorIn,
    neg_log10: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let given = (given.iter())
        .map(|(name, q, rho)| Ok(Given { name, q: q.as_slice()?, correlation: *rho }))
        .collect::<PyResult<Vec<_>>>()?;
    let levels = levels.iter().map(|level| level.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let study = Study {
        p: p.as_slice()?,
        given: &given,
        scale: Scale::new(neg_log10),
        levels: &levels,
        folds: folds.as_slice()?,
        train: slice_of(&train)?,
    };
    let estimator = estimator.parse()?;
    let (analysis, fit) = run(py, |workers| several::analyse(study, estimator, workers))?;
    let fields = fields_of(py, analysis)?;
    fields.set_item("correlations", fit.correlations)?;
    fields.set_item("strata", fit.strata)?;
    Ok(fields)
}

#[pyfunction]
#[pyo3(signature = (neg_log10_v, p, *, neg_log10, is_clumped))]
fn cfdr_adjust_conjunction<'py>(
    py: Python<'py>,
    neg_log10_v: VectorIn<'py>,
    p: VectorIn<'py>,
    neg_log10: bool,
    is_clumped: bool,
) -> PyResult<VectorOut<'py>> {
    let (v, p, scale) = (neg_log10_v.as_slice()?, p.as_slice()?, Scale::new(neg_log10));
    Ok(run(py, |workers| cfdr::adjust_conjunction(v, p, scale, is_clumped, workers))?
        .into_pyarray(py))
}

/// The smallest and the largest value in each level.
type Ranges = Vec<(f64, f64)>;

#[pyfunction]
#[pyo3(signature = (values, p, *, both_ends))]
fn cfdr_levels<'py>(
    py: Python<'py>,
    values: VectorIn<'py>,
    p: VectorIn<'py>,
    both_ends: bool,
) -> PyResult<(VectorOut<'py, u8>, Ranges)> {
    let (values, p) = (values.as_slice()?, p.as_slice()?);
    let levels = run(py, |workers| levels::cut(values, p, both_ends, workers))?;
    Ok((levels.of_each.into_pyarray(py), levels.ranges))
}

#[pyfunction]
#[pyo3(signature = (q, *, neg_log10, df))]
fn cfdr_fit_null(py: Python<'_>, q: VectorIn<'_>, neg_log10: bool, df: f64) -> PyResult<NullIn> {
    let q = q.as_slice()?;
    let null = run(py, |workers| single::fit_null(q, Scale::new(neg_log10), df, workers))?;
    Ok((null.pi0, null.sigma, null.df))
}

#[pyfunction]
fn cfdr_null_tails(z: Vec<f64>, null: NullIn) -> Vec<f64> {
    null_of(null).tails(&z)
}

/// ln of each test's estimated cFDR.
#[pyfunction]
#[pyo3(signature = (p, q, folds, *, adjusted, neg_log10))]
fn cfdr_estimates<'py>(
    py: Python<'py>,
    p: VectorIn<'py>,
    q: VectorIn<'py>,
    folds: Option<VectorIn<'py, u8>>,
    adjusted: bool,
    neg_log10: bool,
) -> PyResult<VectorOut<'py>> {
    let input = Input { p: p.as_slice()?, q: q.as_slice()?, scale: Scale::new(neg_log10) };
    let folds = slice_of(&folds)?;
    Ok(run(py, |workers| curves::estimates(input, folds, adjusted, workers))?.into_pyarray(py))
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
    let removed = slice_of(&removed)?;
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
    null: NullIn,
) -> PyResult<VectorOut<'py>> {
    let null = null_of(null);
    let (z, ln_p) = (z.as_slice()?, ln_p.as_slice()?);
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

/// The log likelihoods of a positive and a negative correlation between two covariates, and whether
/// the negative one is chosen. `z` holds their |z| and that of p. No result shows this step alone,
/// so this is how it is compared with its twin.
#[pyfunction]
fn cfdr_fit_sign(
    py: Python<'_>,
    z: [VectorIn<'_>; 3],
    with_p: [f64; 2],
    size: f64,
) -> PyResult<(f64, f64, bool)> {
    let z = [z[0].as_slice()?, z[1].as_slice()?, z[2].as_slice()?];
    let len = z[2].len();
    if z.iter().any(|z| z.len() != len) {
        return Err(PyValueError::new_err("The z-scores differ in length."));
    }
    let triple = |i: usize| (!z[2][i].is_nan()).then(|| z.map(|z| z[i]));
    let fit = run(py, |workers| signs::fit_sign(len, triple, with_p, size, workers))?;
    Ok((fit.positive, fit.negative, fit.is_negative()))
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
    module.add("CFDR_CELL_WIDTH", cfdr::CELL_WIDTH)?;
    module.add_function(wrap_pyfunction!(cfdr_single, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_several, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_adjust_conjunction, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_levels, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_null_tails, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_estimates, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_fit_null, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_fit_sign, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_curves, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_integrate, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_encode, module)?)?;
    module.add_function(wrap_pyfunction!(cfdr_plain, module)?)
}
