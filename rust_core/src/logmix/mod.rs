//! Linear mixing with multiplicative, heavy-tailed error, one sample at a time. docs/science/logmix.md has the model.

mod model;
mod sample;

use ndarray::ArrayView2;

use crate::batch::{Named, Outputs, map_named};
use crate::control::{Cancel, Result, require};
pub use model::{Genes, Model, Prior};
use sample::Fitter;

/// Fit each column of `y`, where NaN is a gap that says nothing, and -x a gap where about half of the genes at the
/// level x are missed. `starts` has a row for each column: its first log amounts and positions along the directions.
///
/// `points` has the log amounts and the positions along the directions, and `covariance` that of the log amounts.
pub fn fit(model: &Model, y: ArrayView2<f64>, starts: ArrayView2<f64>, cancel: &Cancel) -> Result<Named> {
    require(y.nrows() == model.genes, "the values must have a row for each gene of the model")?;
    require(y.iter().all(|value| !value.is_infinite()), "a value is infinite")?;
    require(
        starts.dim() == (y.ncols(), model.dimension()) && starts.iter().all(|value| value.is_finite()),
        "bad starts",
    )?;
    let outputs = Outputs {
        vectors: &[("points", model.dimension()), ("covariance", model.states.pow(2)), ("residuals", model.genes)],
        scalars: &["noise_factor", "steps", "converged", "one_count"],
    };
    map_named(
        y,
        &outputs,
        cancel,
        || Fitter::new(model),
        |fitter, index, column, out| {
            out.iter_mut().zip(starts.row(index)).for_each(|(value, start)| *value = *start);
            fitter.fit(column, out)
        },
    )
}

#[cfg(test)]
mod tests;
