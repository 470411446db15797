//! Mean errors. They are so little arithmetic that memory sets their speed, so they read the matrices in place.

use ndarray::{ArrayView2, Axis, s};
use pulp::Simd;
use rayon::prelude::*;

use crate::control::{Cancel, Result};
use crate::simd::dispatch;

/// The running sums of this many columns fit the first-level cache.
const BLOCK: usize = 2048;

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
        // Several rows at a time keep more requests to memory in flight.
        let whole = a.nrows() / 4 * 4;
        for first in (0..whole).step_by(4) {
            add_rows::<4>(a, b, first, &loss, sums);
        }
        for first in whole..a.nrows() {
            add_rows::<1>(a, b, first, &loss, sums);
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

#[inline(always)]
fn add_rows<const N: usize>(
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
    first: usize,
    loss: impl Fn(f64) -> f64,
    sums: &mut [f64],
) {
    fn row(matrix: ArrayView2<'_, f64>, i: usize) -> &[f64] {
        matrix.index_axis_move(Axis(0), i).to_slice().expect("the stride is one")
    }
    let rows: [_; N] = std::array::from_fn(|i| (&row(a, first + i)[..sums.len()], &row(b, first + i)[..sums.len()]));
    assert!(rows.iter().all(|(a, b)| a.len() == sums.len() && b.len() == sums.len()));
    for (j, sum) in sums.iter_mut().enumerate() {
        *sum = rows.iter().fold(*sum, |sum, (a, b)| sum + loss(a[j] - b[j]));
    }
}
