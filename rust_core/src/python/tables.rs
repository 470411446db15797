//! Bindings of the kernels that score, normalise and impute a table.

use pyo3::prelude::*;

use super::arrays::{Indices, Matrix, NewArrays, NewMatrix, compute, compute_named, positions};
use super::context::Context;
use crate::{gene_sets, knn, quantiles};

#[pyfunction]
fn set_means<'py>(table: Matrix, sets: Vec<Indices>, context: &Bound<'py, Context>) -> NewArrays<'py> {
    let (table, sets) = (table.as_array(), sets.iter().map(positions).collect::<PyResult<Vec<_>>>()?);
    compute_named(context, |cancel| gene_sets::set_means(table, &sets, cancel))
}

#[pyfunction]
fn enrichment<'py>(table: Matrix, sets: Vec<Indices>, context: &Bound<'py, Context>) -> NewMatrix<'py> {
    let (table, sets) = (table.as_array(), sets.iter().map(positions).collect::<PyResult<Vec<_>>>()?);
    compute(context, |cancel| gene_sets::enrichment(table, &sets, cancel))
}

#[pyfunction]
fn quantile_normalise<'py>(table: Matrix, context: &Bound<'py, Context>) -> NewMatrix<'py> {
    let table = table.as_array();
    compute(context, |cancel| Ok(quantiles::quantile_normalise(table, cancel)?.reversed_axes()))
}

#[pyfunction]
fn impute<'py>(table: Matrix, rows: Indices, k: usize, context: &Bound<'py, Context>) -> NewMatrix<'py> {
    let (table, rows) = (table.as_array(), positions(&rows)?);
    compute(context, |cancel| knn::impute(table, &rows, k, cancel))
}

#[pyfunction]
fn extremes(table: Matrix, context: &Bound<'_, Context>) -> PyResult<(f64, f64)> {
    let table = table.as_array();
    context.get().run(context.py(), |_| Ok(crate::extremes::extremes(table)))
}

#[pyfunction]
fn digests<'py>(table: Matrix, context: &Bound<'py, Context>) -> NewMatrix<'py> {
    let table = table.as_array();
    compute(context, |cancel| crate::digests::digests(table, cancel))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(digests, module)?)?;
    module.add_function(wrap_pyfunction!(extremes, module)?)?;
    module.add_function(wrap_pyfunction!(set_means, module)?)?;
    module.add_function(wrap_pyfunction!(enrichment, module)?)?;
    module.add_function(wrap_pyfunction!(quantile_normalise, module)?)?;
    module.add_function(wrap_pyfunction!(impute, module)?)
}
