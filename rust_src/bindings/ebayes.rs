use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{VectorIn, VectorOut};
use super::threads::run;
use crate::data::per_feature::PerFeature;
use crate::ebayes::log_odds::{self, Statistics};
use crate::ebayes::{self, Estimator, Options};

/// The estimator used, then the prior variance and df, and the posterior variance and df.
#[pyfunction]
#[pyo3(signature = (s2, df, *, likelihood, covariate, robust))]
fn moderate<'py>(
    py: Python<'py>,
    s2: VectorIn<'py>,
    df: VectorIn<'py>,
    likelihood: bool,
    covariate: Option<VectorIn<'py>>,
    robust: Option<(f64, f64)>,
) -> PyResult<(&'static str, [VectorOut<'py>; 4])> {
    let (s2, df) = (s2.as_slice()?, df.as_slice()?);
    let options = Options {
        estimator: if likelihood { Estimator::Likelihood } else { Estimator::Moments },
        covariate: covariate.as_ref().map(|covariate| covariate.as_slice()).transpose()?,
        robust,
    };
    let posterior = run(py, |workers| ebayes::moderate(s2, df, &options, workers))?;
    let name = match posterior.estimator {
        Some(Estimator::Moments) => "moments",
        Some(Estimator::Likelihood) => "likelihood",
        None => "none",
    };
    let arrays = [posterior.s2_prior, posterior.df_prior, posterior.s2, posterior.df];
    Ok((name, arrays.map(|values| values.into_pyarray(py))))
}

/// `statistics` are t, the unscaled standard error, the df and −log₁₀ p; `prior` is s² and df.
#[pyfunction]
fn b_statistic<'py>(
    py: Python<'py>,
    statistics: [VectorIn<'py>; 4],
    order: VectorIn<'py, u32>,
    prior: [VectorIn<'py>; 2],
    proportion: f64,
    effect_sd: (f64, f64),
) -> PyResult<VectorOut<'py>> {
    let tests = Statistics {
        t: statistics[0].as_slice()?,
        unscaled_se: statistics[1].as_slice()?,
        df: statistics[2].as_slice()?,
        neg_log10_p: statistics[3].as_slice()?,
        order: order.as_slice()?,
        s2_prior: prior[0].as_slice()?,
        df_prior: PerFeature(prior[1].as_slice()?),
    };
    let b = run(py, |workers| log_odds::log_odds(&tests, proportion, effect_sd, workers))?;
    Ok(b.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(moderate, module)?)?;
    module.add_function(wrap_pyfunction!(b_statistic, module)?)
}
