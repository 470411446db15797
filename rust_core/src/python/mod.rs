//! The `decomix._core` module: whole arrays in, whole arrays out.

mod context;
mod gibbs;
mod logmix;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<context::Context>()?;
    gibbs::register(module)?;
    logmix::register(module)
}
