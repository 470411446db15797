//! Bindings of `crate::logmix`. Groups of arguments arrive as objects with the attributes named here.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Indices, Matrix, NewMatrix, Vector, compute, positions};
use super::context::Context;
use crate::logmix::cohort::Start;
use crate::logmix::types::Types;
use crate::logmix::{Settings, average, cohort};

#[derive(FromPyObject)]
struct TypeArrays<'py> {
    levels: Matrix<'py>,
    variability: Matrix<'py>,
    drift: Matrix<'py>,
    drifting: Indices<'py>,
}

impl TypeArrays<'_> {
    fn types(&self) -> PyResult<Types> {
        let drifting = positions(&self.drifting)?;
        Ok(Types::new(self.levels.as_array(), self.variability.as_array(), self.drift.as_array(), drifting)?)
    }
}

#[derive(FromPyObject)]
struct CohortArrays<'py> {
    y: Matrix<'py>,
    sizes: Vector<'py>,
    teachers: Indices<'py>,
    settings: Settings,
}

#[derive(FromPyObject)]
struct StartArrays<'py> {
    types: TypeArrays<'py>,
    point: Vector<'py>,
    covariance: Matrix<'py>,
    baseline: Vector<'py>,
    baseline_variance: Vector<'py>,
    weights: Vector<'py>,
}

#[pyfunction]
fn logmix_average<'py>(
    types: TypeArrays,
    mean: Vector,
    settings: Settings,
    restricted: Option<PyReadonlyArray1<bool>>,
    context: &Bound<'py, Context>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, types, mean) = (context.py(), types.types()?, mean.as_array().to_vec());
    let restricted = restricted.map(|flags| flags.as_array().to_vec());
    let fitted =
        context.get().run(py, |cancel| average::fit(&types, &mean, &settings, restricted.as_deref(), cancel))?;
    let answer = PyDict::new(py);
    answer.set_item("point", fitted.point.into_pyarray(py))?;
    answer.set_item("variances", fitted.variances.into_pyarray(py))?;
    answer.set_item("floor", fitted.floor)?;
    answer.set_item("misfit", fitted.misfit)?;
    answer.set_item("log_likelihood", fitted.log_likelihood)?;
    answer.set_item("baseline_odds", fitted.baseline_odds.into_pyarray(py))?;
    answer.set_item("baseline_variance", fitted.baseline_variance.into_pyarray(py))?;
    Ok(answer)
}

#[pyfunction]
fn logmix_cohort<'py>(cohort: CohortArrays, start: StartArrays, context: &Bound<'py, Context>) -> NewMatrix<'py> {
    let settings = cohort.settings;
    let (types, y, teachers) = (start.types.types()?, cohort.y.as_array(), positions(&cohort.teachers)?);
    let [sizes, point, baseline, baseline_variance, weights] =
        [&cohort.sizes, &start.point, &start.baseline, &start.baseline_variance, &start.weights]
            .map(|each| each.as_array().to_vec());
    let covariance = start.covariance.as_array();
    let start = Start {
        point: &point,
        covariance,
        baseline: &baseline,
        baseline_variance: &baseline_variance,
        weights: &weights,
    };
    compute(context, |cancel| cohort::fit(types, y, &sizes, &teachers, &start, &settings, cancel))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(logmix_average, module)?)?;
    module.add_function(wrap_pyfunction!(logmix_cohort, module)?)
}
