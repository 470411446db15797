//! Bindings of `crate::gibbs`.

use std::collections::HashMap;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::Matrix;
use super::context::Context;
use crate::control::require;
use crate::gibbs::{Data, Settings, sample};

type Summaries<'py> = HashMap<&'static str, Bound<'py, PyArray2<f64>>>;

#[pyfunction]
#[pyo3(signature = (context, y, pairs, prior_means, *, iterations, burn_in, chains, overrelax, seed))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn bayesdebulk<'py>(
    context: &Bound<'py, Context>,
    y: Matrix,
    pairs: PyReadonlyArray2<isize>,
    prior_means: Matrix,
    iterations: usize,
    burn_in: usize,
    chains: usize,
    overrelax: bool,
    seed: u64,
) -> PyResult<(Summaries<'py>, Bound<'py, PyArray1<bool>>)> {
    let py = context.py();
    require(
        y.is_c_contiguous() && pairs.is_c_contiguous() && prior_means.is_c_contiguous(),
        "arrays must be in C order",
    )?;
    require(pairs.shape()[1] == 3, "a pair is a gene and two cell types")?;
    let (genes, samples, types) = (y.shape()[0], y.shape()[1], prior_means.shape()[1]);
    // A negative index wraps to one that the sampler refuses.
    let pairs: Vec<_> = pairs.as_slice()?.as_chunks().0.iter().map(|pair| pair.map(isize::cast_unsigned)).collect();
    let data = Data { genes, samples, types, y: y.as_slice()?, pairs: &pairs, prior_means: prior_means.as_slice()? };
    let settings = Settings { iterations, burn_in, chains, overrelax, seed };
    let posterior = context.get().run(py, |cancel| sample(&data, &settings, cancel))?;
    let summaries = [
        ("fractions", posterior.fractions),
        ("lower", posterior.lower),
        ("upper", posterior.upper),
        ("r_hat", posterior.r_hat),
        ("effective_size", posterior.effective_size),
        ("standard_error", posterior.standard_error),
        ("profiles", posterior.profiles),
        ("profile_deviations", posterior.profile_deviations),
    ];
    let by_type = |(name, values): (_, Vec<f64>)| {
        let rows = values.len() / types;
        Ok((name, PyArray1::from_vec(py, values).reshape([rows, types])?))
    };
    Ok((summaries.into_iter().map(by_type).collect::<PyResult<_>>()?, PyArray1::from_vec(py, posterior.contradictory)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(bayesdebulk, module)?)
}
