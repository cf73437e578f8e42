//! The Python module `borrowstat._core`. Each binding converts, releases the GIL, calls one
//! kernel and converts back.

mod arrays;
mod cells;
mod cfdr;
mod counts;
mod distance;
mod ebayes;
mod errors;
mod fisher;
mod inference;
mod linear;
mod loci;
mod mixed;
mod multitest;
mod preprocess;
mod sandwich;
mod scale;
mod sets;
mod survival;
mod tables;
mod tails;
mod threads;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    cells::register(module)?;
    cfdr::register(module)?;
    counts::register(module)?;
    distance::register(module)?;
    ebayes::register(module)?;
    errors::register(module)?;
    fisher::register(module)?;
    inference::register(module)?;
    linear::register(module)?;
    loci::register(module)?;
    mixed::register(module)?;
    multitest::register(module)?;
    preprocess::register(module)?;
    sandwich::register(module)?;
    scale::register(module)?;
    sets::register(module)?;
    survival::register(module)?;
    tables::register(module)?;
    tails::register(module)?;
    threads::register(module)
}
