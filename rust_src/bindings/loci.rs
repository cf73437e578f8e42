use pyo3::prelude::*;

use super::arrays::{Columns, VectorIn, columns};
use super::threads::run;
use crate::loci::{self, Grid, Locus, OwnEvidence};
use crate::multitest::Scale;

/// The attributes of `borrowstat.genome._places.Places`.
#[derive(FromPyObject)]
struct PlacesIn<'py> {
    codes: VectorIn<'py, i32>,
    n_chromosomes: usize,
    pos: VectorIn<'py>,
    reach: f64,
}

/// Each locus's lead, start, end, size and adjusted value, and whether it is genome-wide
/// significant. `values` and `own` come with whether they are −log₁₀.
#[pyfunction]
#[pyo3(signature = (values, own, places, *, fdr, required))]
fn find_loci<'py>(
    py: Python<'py>,
    values: (VectorIn<'py>, bool),
    own: (Vec<VectorIn<'py>>, bool),
    places: PlacesIn<'py>,
    fdr: f64,
    required: Option<f64>,
) -> PyResult<Columns<'py>> {
    let p = own.0.iter().map(|p| p.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let own = OwnEvidence { p: &p, scale: Scale::new(own.1), required };
    let (scale, values) = (Scale::new(values.1), values.0.as_slice()?);
    let (codes, pos) = (places.codes.as_slice()?, places.pos.as_slice()?);
    let (chromosomes, reach) = (places.n_chromosomes, places.reach);
    let found = run(py, |workers| {
        let grid = Grid::new(codes, chromosomes, pos, reach, workers)?;
        loci::find(values, scale, own, fdr, &grid, workers)
    })?;
    let fields: [fn(&Locus) -> f64; 5] =
        [|x| x.lead.into(), |x| x.start, |x| x.end, |x| x.size.into(), |x| x.adjusted];
    columns(py, &found, &fields, |x| x.is_genome_wide.into())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(find_loci, module)?)
}
