//! Mean errors. They are so little arithmetic that memory sets their speed, so they read the matrices in place.

use ndarray::{ArrayView2, s};
use pulp::Simd;
use rayon::prelude::*;

use crate::control::{Cancel, Result};
use crate::simd::dispatch;

/// The running sums of this many columns fit the first-level cache.
const BLOCK: usize = 1024;

/// The mean of `loss(a - b)` over the complete pairs of each column.
pub fn mean_loss(
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
    loss: impl Fn(f64) -> f64 + Copy + Sync,
    cancel: &Cancel,
) -> Result<Vec<f64>> {
    let mut means = vec![0.0; a.ncols()];
    means.par_chunks_mut(BLOCK).enumerate().try_for_each(|(number, sums)| {
        let columns = s![.., number * BLOCK..number * BLOCK + sums.len()];
        dispatch!(block(a.slice(columns), b.slice(columns), loss, sums));
        cancel.check()
    })?;
    Ok(means)
}

#[inline(always)]
fn block<S: Simd>(_: S, a: ArrayView2<f64>, b: ArrayView2<f64>, loss: impl Fn(f64) -> f64, sums: &mut [f64]) {
    let by_rows = a.strides()[1] == 1 && b.strides()[1] == 1;
    if by_rows {
        for (a, b) in a.rows().into_iter().zip(b.rows()) {
            let (a, b) = (a.to_slice().expect("the stride is one"), b.to_slice().expect("the stride is one"));
            for ((sum, x), y) in sums.iter_mut().zip(a).zip(b) {
                *sum += loss(x - y);
            }
        }
    }
    for (j, mean) in sums.iter_mut().enumerate() {
        let (mut sum, mut count) = (*mean, a.nrows());
        // A gap has made the sum NaN, and the column is still cached.
        if !by_rows || sum.is_nan() {
            (sum, count) = ndarray::Zip::from(a.column(j)).and(b.column(j)).fold((0.0, 0), |(sum, count), x, y| {
                let complete = !(x.is_nan() | y.is_nan());
                let term = f64::from_bits(loss(x - y).to_bits() & u64::from(complete).wrapping_neg());
                (sum + term, count + usize::from(complete))
            });
        }
        *mean = sum / count as f64;
    }
}
