//! The `decomix._core` module: whole arrays in, whole arrays out.

mod analysis;
mod arrays;
mod cells;
mod context;
mod delimited;
mod fits;
mod gibbs;
mod logmix;
mod names;
mod published;
mod studies;
mod tables;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<context::Context>()?;
    analysis::register(module)?;
    module.add_class::<names::Names>()?;
    cells::register(module)?;
    delimited::register(module)?;
    fits::register(module)?;
    published::register(module)?;
    studies::register(module)?;
    tables::register(module)?;
    gibbs::register(module)?;
    logmix::register(module)
}
