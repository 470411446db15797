//! Bindings of the kernels that analyse genes.

use pyo3::prelude::*;

use super::arrays::{Matrix, NewArrays, compute_named};
use super::context::Context;

#[pyfunction]
fn gene_mixture<'py>(
    logs: Matrix,
    relative: Matrix,
    expected: Matrix,
    weight: f64,
    context: &Bound<'py, Context>,
) -> NewArrays<'py> {
    let (logs, relative, expected) = (logs.as_array(), relative.as_array(), expected.as_array());
    compute_named(context, |cancel| crate::gene_mixture::fit(logs, relative, expected, weight, cancel))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(gene_mixture, module)?)
}
