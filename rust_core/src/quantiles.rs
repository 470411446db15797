//! Quantile normalisation.

use ndarray::{Array2, ArrayView2};

use crate::batch::map_columns;
use crate::control::{Cancel, Result};
use crate::ranks::Ranker;

/// Samples x genes: each sample given the mean distribution of all. Ties share a value, and missing stays missing.
pub fn quantile_normalise(table: ArrayView2<f64>, cancel: &Cancel) -> Result<Array2<f64>> {
    let genes = table.nrows();
    let curves =
        map_columns(table, genes, cancel, <(Ranker, Vec<f64>)>::default, |(ranker, sorted), _, sample, out| {
            sorted.clear();
            if ranker.visit(sample, |row, _, _| sorted.push(sample[row])) > 1 {
                let stretch = (sorted.len() - 1) as f64 / (genes - 1) as f64;
                out.iter_mut()
                    .enumerate()
                    .for_each(|(rank, value)| *value = interpolate(sorted, rank as f64 * stretch));
            }
        })?;
    let (mut target, mut count) = (ndarray::Array1::zeros(genes), 0.0);
    for curve in curves.rows().into_iter().filter(|curve| curve.first().is_some_and(|least| !least.is_nan())) {
        target += &curve;
        count += 1.0;
    }
    drop(curves);
    let target = (target / count).to_vec();
    map_columns(table, genes, cancel, Ranker::default, |ranker, _, sample, out| {
        let observed = sample.iter().filter(|value| !value.is_nan()).count();
        if observed > 1 {
            let stretch = (genes - 1) as f64 / (observed - 1) as f64;
            ranker.visit(sample, |row, first, last| {
                out[row] = interpolate(&target, (first + last) as f64 / 2.0 * stretch)
            });
        }
    })
}

fn interpolate(values: &[f64], position: f64) -> f64 {
    let below = (position as usize).min(values.len() - 2);
    values[below] + (position - below as f64) * (values[below + 1] - values[below])
}
