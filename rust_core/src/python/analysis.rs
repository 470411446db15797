//! Bindings of the kernels that analyse genes.

use pyo3::prelude::*;

use super::arrays::{Indices, Matrix, NewArrays, Vector, compute_named, positions};
use super::context::Context;
use crate::linear::{self, Model, Rows};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ModelArrays<'py> {
    tested: Matrix<'py>,
    covariates: Matrix<'py>,
    contrasts: Matrix<'py>,
    weights: Vector<'py>,
    groups: Indices<'py>,
    patients: bool,
}

impl ModelArrays<'_> {
    fn view(&self) -> PyResult<Model<'_>> {
        Ok(Model {
            tested: self.tested.as_array(),
            covariates: self.covariates.as_array(),
            contrasts: self.contrasts.as_array(),
            weights: self.weights.as_array().to_vec(),
            groups: positions(&self.groups)?,
            patients: self.patients,
        })
    }
}

#[pyfunction]
fn linear_fit<'py>(
    model: ModelArrays,
    responses: Matrix,
    covariate: Option<Matrix>,
    scale: Option<Matrix>,
    correlations: Option<Vector>,
    context: &Bound<'py, Context>,
) -> NewArrays<'py> {
    let model = model.view()?;
    let rows = Rows {
        responses: responses.as_array(),
        covariate: covariate.as_ref().map(|each| each.as_array()),
        scale: scale.as_ref().map(|each| each.as_array()),
        correlations: correlations.as_ref().map(|each| each.as_array()),
    };
    compute_named(context, |cancel| linear::fit(&model, &rows, cancel))
}

#[pyfunction]
fn residual_squares<'py>(model: ModelArrays, responses: Matrix, context: &Bound<'py, Context>) -> NewArrays<'py> {
    let model = model.view()?;
    let rows = Rows { responses: responses.as_array(), covariate: None, scale: None, correlations: None };
    compute_named(context, |cancel| linear::squares(&model, &rows, cancel))
}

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
    module.add_function(wrap_pyfunction!(linear_fit, module)?)?;
    module.add_function(wrap_pyfunction!(residual_squares, module)?)?;
    module.add_function(wrap_pyfunction!(gene_mixture, module)?)
}
