//! Correlations and distances between the matching columns of two matrices.

mod errors;
mod formulas;

use ndarray::{ArrayView2, Axis, s};
use pulp::Simd;
use rayon::prelude::*;

use crate::control::{Cancel, Error, Result, require};
use crate::ranks::Ranker;
use crate::simd::dispatch;
use errors::mean_loss;
use formulas::evaluate;

/// Columns are compared this many at a time, one in each vector lane.
const LANES: usize = 8;
type Row = [f64; LANES];

#[derive(Clone, Copy, PartialEq)]
enum Metric {
    Pearson,
    Spearman,
    Ccc,
    Euclidean,
    Js,
    SymmetricKl,
    Ks,
    TotalVariation,
}

/// One value a column, NaN where it is undefined. Pairs with a NaN are left out.
pub fn compare(name: &str, a: ArrayView2<f64>, b: ArrayView2<f64>, cancel: &Cancel) -> Result<Vec<f64>> {
    require(a.dim() == b.dim(), "the two matrices must have the same shape")?;
    let (in_tiles, square) = (|metric| compare_tiles(metric, a, b, cancel), |error: f64| error * error);
    match name {
        "pearson" => in_tiles(Metric::Pearson),
        "spearman" => in_tiles(Metric::Spearman),
        "ccc" => in_tiles(Metric::Ccc),
        "rmse" => Ok(mean_loss(a, b, square, cancel)?.into_iter().map(f64::sqrt).collect()),
        "mse" => mean_loss(a, b, square, cancel),
        "mae" => mean_loss(a, b, f64::abs, cancel),
        "euclidean" => in_tiles(Metric::Euclidean),
        "js" => in_tiles(Metric::Js),
        "symmetric_kl" => in_tiles(Metric::SymmetricKl),
        "ks" => in_tiles(Metric::Ks),
        "total_variation" => in_tiles(Metric::TotalVariation),
        _ => Err(Error::Invalid(format!("no metric is called {name}"))),
    }
}

fn compare_tiles(metric: Metric, a: ArrayView2<f64>, b: ArrayView2<f64>, cancel: &Cancel) -> Result<Vec<f64>> {
    let (height, count) = a.dim();
    let mut results = vec![f64::NAN; count];
    if height == 0 {
        return Ok(results);
    }
    // A block of short columns fits the second-level cache, and is wide enough for memory to be read ahead.
    let block = LANES * (1500 / height).max(1);
    results.par_chunks_mut(block).enumerate().try_for_each_init(
        <(Vec<Row>, Vec<Row>, Ranker)>::default,
        |(left, right, ranker), (number, out)| {
            cancel.check()?;
            let columns = s![.., number * block..number * block + out.len()];
            tile(a.slice(columns), left);
            tile(b.slice(columns), right);
            for ((a, b), out) in left.chunks_mut(height).zip(right.chunks_mut(height)).zip(out.chunks_mut(LANES)) {
                out.copy_from_slice(&dispatch!(evaluate(metric, a, b, ranker))[..out.len()]);
            }
            Ok(())
        },
    )?;
    Ok(results)
}

/// Copy columns into tiles of `LANES` columns each; spare lanes are NaN.
fn tile(columns: ArrayView2<f64>, tiles: &mut Vec<Row>) {
    let (height, count) = columns.dim();
    tiles.resize(count.div_ceil(LANES) * height, [f64::NAN; LANES]);
    if count % LANES != 0 {
        tiles[count / LANES * height..].fill([f64::NAN; LANES]);
    }
    if columns.strides()[1] == 1 {
        dispatch!(tile_rows(columns, tiles));
    } else if let Some(values) = columns.reversed_axes().to_slice() {
        for (columns, tile) in values.chunks(LANES * height).zip(tiles.chunks_mut(height)) {
            for (lane, column) in (0..LANES).zip(columns.chunks(height)) {
                tile.iter_mut().zip(column).for_each(|(row, &value)| row[lane] = value);
            }
        }
    } else {
        columns.indexed_iter().for_each(|((i, j), &value)| tiles[j / LANES * height + i][j % LANES] = value);
    }
}

#[inline(always)]
fn tile_rows<S: Simd>(_: S, columns: ArrayView2<f64>, tiles: &mut [Row]) {
    // Several rows at a time keep more requests to memory in flight.
    const BAND: usize = 8;
    let (height, whole) = (columns.nrows(), columns.ncols() / LANES);
    for top in (0..height).step_by(BAND) {
        let bottom = height.min(top + BAND);
        let row = |i: usize| columns.index_axis_move(Axis(0), (top + i).min(bottom - 1)).to_slice();
        let rows: [_; BAND] = std::array::from_fn(|i| row(i).expect("the stride is one").as_chunks::<LANES>());
        for (number, tile) in tiles.chunks_exact_mut(height).enumerate() {
            for (out, (full, rest)) in tile[top..bottom].iter_mut().zip(&rows) {
                if number < whole { *out = full[number] } else { out[..rest.len()].copy_from_slice(rest) }
            }
        }
    }
}
