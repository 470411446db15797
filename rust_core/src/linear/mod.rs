//! One weighted linear model for each row of a table, with the row's own gaps. `analysis/linear.py` states the model.

mod basis;
mod solution;

use ndarray::{ArrayView1, ArrayView2};

use crate::batch::{Named, Outputs, map_named};
use crate::control::{Cancel, Result, require};
use solution::Solution;

pub struct Model<'a> {
    /// Observations x columns.
    pub tested: ArrayView2<'a, f64>,
    pub covariates: ArrayView2<'a, f64>,
    /// Contrasts x tested.
    pub contrasts: ArrayView2<'a, f64>,
    pub weights: Vec<f64>,
    /// Each observation's group, from 0. Every group has an intercept.
    pub groups: Vec<usize>,
    /// The groups are patients, whose observations are not independent.
    pub patients: bool,
}

/// Rows x observations, but for the correlations.
pub struct Rows<'a> {
    pub responses: ArrayView2<'a, f64>,
    /// A further covariate of each row, and factors for its tested columns.
    pub covariate: Option<ArrayView2<'a, f64>>,
    pub scale: Option<ArrayView2<'a, f64>>,
    /// Within groups, if their intercepts are random.
    pub correlations: Option<ArrayView1<'a, f64>>,
}

/// The fields of `LinearFit`.
pub fn fit(model: &Model, rows: &Rows, cancel: &Cancel) -> Result<Named> {
    let (contrasts, tested) = model.contrasts.dim();
    let outputs = Outputs {
        vectors: &[
            ("coefficients", tested),
            ("information", tested * tested),
            ("unscaled", contrasts),
            ("sandwich", contrasts + 1),
            ("sandwich_df", contrasts + 1),
        ],
        scalars: &["tested_df", "variance", "residual_df", "free", "likelihood"],
    };
    for_each_row(model, rows, &outputs, cancel, |solution, out| solution.summarise(out))
}

/// For each observation, its squared residual over the row's variance, and what that is expected to be.
pub fn squares(model: &Model, rows: &Rows, cancel: &Cancel) -> Result<Named> {
    let count = model.groups.len();
    let outputs = Outputs { vectors: &[("squares", count), ("expected", count)], scalars: &[] };
    for_each_row(model, rows, &outputs, cancel, |solution, out| solution.squares(out))
}

fn for_each_row(
    model: &Model,
    rows: &Rows,
    outputs: &Outputs,
    cancel: &Cancel,
    report: impl Fn(&mut Solution, &mut [f64]) + Sync + Send,
) -> Result<Named> {
    let (count, observations) = rows.responses.dim();
    let heights = [model.tested.nrows(), model.covariates.nrows(), model.weights.len(), model.groups.len()];
    require(
        heights == [observations; 4]
            && model.tested.ncols() == model.contrasts.ncols()
            && model.tested.ncols() > 0
            && model.groups.iter().all(|&group| group < observations)
            && rows.covariate.iter().chain(&rows.scale).all(|own| own.dim() == (count, observations))
            && rows.correlations.iter().all(|each| each.len() == count),
        "the model and the rows must match",
    )?;
    let new_state = || Solution::new(model);
    map_named(rows.responses.t(), outputs, cancel, new_state, |solution, row, values, out| {
        solution.solve(values, rows, row);
        report(solution, out);
    })
}
