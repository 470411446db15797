//! Bindings of the kernels that fit profiles to samples.

use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, compute};
use super::context::Context;

#[pyfunction]
fn nnls<'py>(profiles: Matrix, y: Matrix, context: &Bound<'py, Context>) -> NewMatrix<'py> {
    let (profiles, y) = (profiles.as_array(), y.as_array());
    compute(context, |cancel| crate::least_squares::nnls(profiles, y, cancel))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(nnls, module)?)
}
