use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{LinesIn, MatrixIn, VectorIn, VectorOut, with_lines};
use super::threads::{limited, run};
use crate::linear::{self, Basis, Blocks, Fit, Fitted, Model, correlation, sparse};
use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

/// The attributes of `borrowstat._design.model.Model`.
#[derive(FromPyObject)]
pub struct ModelIn<'py> {
    basis: VectorIn<'py>,
    sample_weights: VectorIn<'py>,
    blocks: Option<VectorIn<'py, u32>>,
    correlation: f64,
}

impl ModelIn<'_> {
    pub fn view(&self) -> PyResult<Model<'_>> {
        let of_sample = self.blocks.as_ref().map(|blocks| blocks.as_slice()).transpose()?;
        let blocks = of_sample.map(|of_sample| Blocks { of_sample, correlation: self.correlation });
        Ok(Model::new(self.basis.as_slice()?, self.sample_weights.as_slice()?, blocks)?)
    }
}

/// The attributes of `borrowstat._design.model.Solution`.
#[derive(FromPyObject)]
pub struct SolutionIn<'py> {
    model: ModelIn<'py>,
    effects: VectorIn<'py>,
    irregular: VectorIn<'py, u32>,
    records: VectorIn<'py>,
}

impl SolutionIn<'_> {
    /// Runs a kernel on the fit, whose common factor may itself take long to compute.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        kernel: impl FnOnce(&Fitted, &Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (model, irregular) = (self.model.view()?, self.irregular.as_slice()?);
        let (effects, records) = (self.effects.as_slice()?, self.records.as_slice()?);
        run(py, |workers| {
            kernel(&Fitted::new(model, effects, irregular, records, &workers.stop)?, workers)
        })
    }
}

#[pyfunction]
fn design_basis<'py>(py: Python<'py>, design: MatrixIn<'py>) -> PyResult<[VectorOut<'py>; 3]> {
    let design = design.view();
    let basis = run(py, |workers| Basis::new(design, workers))?;
    Ok([basis.vectors, basis.combinations, basis.aliases].map(|values| values.into_pyarray(py)))
}

#[pyfunction]
#[pyo3(signature = (y, weights, model, *, one_thread))]
fn lm_fit<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    weights: Option<MatrixIn<'py>>,
    model: ModelIn<'py>,
    one_thread: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let (y, weights, model) = (y.view(), weights.as_ref().map(MatrixIn::view), model.view()?);
    let fit = run(py, |workers| linear::fit(y, weights, &model, &limited(workers, one_thread)))?;
    named_arrays(py, fit)
}

#[pyfunction]
#[pyo3(signature = (y, features, model, *, by_feature))]
fn lm_fit_sparse<'py>(
    py: Python<'py>,
    y: LinesIn<'py>,
    features: usize,
    model: ModelIn<'py>,
    by_feature: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let (shape, model) = ((features, by_feature), model.view()?);
    let fit =
        with_lines!(y, lines => run(py, |workers| sparse::fit(&lines, shape, &model, workers)));
    named_arrays(py, fit?)
}

fn named_arrays(py: Python<'_>, fit: Fit) -> PyResult<Bound<'_, PyDict>> {
    let arrays = PyDict::new(py);
    arrays.set_item("effects", fit.effects.into_pyarray(py))?;
    arrays.set_item("s2", fit.s2.into_pyarray(py))?;
    arrays.set_item("df", fit.df.into_pyarray(py))?;
    arrays.set_item("mean", fit.mean.into_pyarray(py))?;
    arrays.set_item("status", fit.status.into_pyarray(py))?;
    arrays.set_item("irregular", fit.irregular.into_pyarray(py))?;
    arrays.set_item("records", fit.records.into_pyarray(py))?;
    Ok(arrays)
}

#[pyfunction]
#[pyo3(signature = (y, weights, model, blocks, *, one_thread))]
fn block_correlation<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    weights: Option<MatrixIn<'py>>,
    model: ModelIn<'py>,
    blocks: VectorIn<'py, u32>,
    one_thread: bool,
) -> PyResult<Option<VectorOut<'py>>> {
    let (y, weights, model) = (y.view(), weights.as_ref().map(MatrixIn::view), model.view()?);
    let blocks = blocks.as_slice()?;
    let each = run(py, |workers| {
        correlation::estimates(y, weights, &model, blocks, &limited(workers, one_thread))
    })?;
    Ok(each.map(|each| each.into_pyarray(py)))
}

#[pyfunction]
#[pyo3(signature = (y, weights, model, *, one_thread))]
fn residual_shares<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    weights: Option<MatrixIn<'py>>,
    model: ModelIn<'py>,
    one_thread: bool,
) -> PyResult<[VectorOut<'py>; 2]> {
    let (y, weights, model) = (y.view(), weights.as_ref().map(MatrixIn::view), model.view()?);
    let sums = run(py, |workers| {
        linear::residual_shares(y, weights, &model, &limited(workers, one_thread))
    })?;
    Ok(sums.map(|sums| sums.into_pyarray(py)))
}

#[pyfunction]
fn slopes<'py>(
    py: Python<'py>,
    y: MatrixIn<'py>,
    covariates: VectorIn<'py>,
) -> PyResult<VectorOut<'py>> {
    let (y, covariates) = (y.view(), covariates.as_slice()?);
    Ok(run(py, |workers| linear::slopes(y, covariates, workers))?.into_pyarray(py))
}

#[pyfunction]
fn contrasts<'py>(
    py: Python<'py>,
    solution: SolutionIn<'py>,
    contrasts: VectorIn<'py>,
) -> PyResult<Vec<[VectorOut<'py>; 2]>> {
    let contrasts = contrasts.as_slice()?;
    let pairs = solution.run(py, |fitted, workers| fitted.contrasts(contrasts, workers))?;
    Ok(pairs.into_iter().map(|pair| pair.map(|values| values.into_pyarray(py))).collect())
}

#[pyfunction]
fn estimates_any<'py>(
    py: Python<'py>,
    solution: SolutionIn<'py>,
    groups: Vec<VectorIn<'py>>,
) -> PyResult<VectorOut<'py, bool>> {
    let groups =
        groups.iter().map(|rows| rows.as_slice()).collect::<std::result::Result<Vec<_>, _>>()?;
    Ok(solution.run(py, |fitted, workers| fitted.estimates_any(&groups, workers))?.into_pyarray(py))
}

#[pyfunction]
fn joint_hypotheses<'py>(
    py: Python<'py>,
    solution: SolutionIn<'py>,
    chains: Vec<Vec<VectorIn<'py>>>,
) -> PyResult<Vec<[VectorOut<'py>; 2]>> {
    let chains = chains.iter().map(|chain| chain.iter().map(|rows| rows.as_slice()).collect());
    let chains = chains.collect::<std::result::Result<Vec<Vec<_>>, _>>()?;
    let pairs = solution.run(py, |fitted, workers| fitted.joint(&chains, workers))?;
    Ok(pairs.into_iter().map(|pair| pair.map(|values| values.into_pyarray(py))).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(design_basis, module)?)?;
    module.add_function(wrap_pyfunction!(lm_fit, module)?)?;
    module.add_function(wrap_pyfunction!(lm_fit_sparse, module)?)?;
    module.add_function(wrap_pyfunction!(block_correlation, module)?)?;
    module.add_function(wrap_pyfunction!(residual_shares, module)?)?;
    module.add_function(wrap_pyfunction!(slopes, module)?)?;
    module.add_function(wrap_pyfunction!(estimates_any, module)?)?;
    module.add_function(wrap_pyfunction!(contrasts, module)?)?;
    module.add_function(wrap_pyfunction!(joint_hypotheses, module)?)
}
