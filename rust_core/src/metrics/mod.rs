//! Correlations and distances between the matching columns of two matrices.

mod formulas;

use ndarray::{ArrayView2, s};
use rayon::prelude::*;

use crate::control::{Cancel, Error, Result, require};
use crate::ranks::Ranker;
use crate::simd::dispatch;
use formulas::evaluate;

/// Columns are compared this many at a time, one in each vector lane.
const LANES: usize = 8;
type Row = [f64; LANES];

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Pearson,
    Spearman,
    Ccc,
    Rmse,
    Mse,
    Mae,
    Euclidean,
    Js,
    SymmetricKl,
    Ks,
    TotalVariation,
}

impl std::str::FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "pearson" => Self::Pearson,
            "spearman" => Self::Spearman,
            "ccc" => Self::Ccc,
            "rmse" => Self::Rmse,
            "mse" => Self::Mse,
            "mae" => Self::Mae,
            "euclidean" => Self::Euclidean,
            "js" => Self::Js,
            "symmetric_kl" => Self::SymmetricKl,
            "ks" => Self::Ks,
            "total_variation" => Self::TotalVariation,
            _ => return Err(Error::Invalid(format!("no metric is called {name}"))),
        })
    }
}

/// One value a column, NaN where it is undefined. Pairs with a NaN are left out.
pub fn compare(metric: Metric, a: ArrayView2<f64>, b: ArrayView2<f64>, cancel: &Cancel) -> Result<Vec<f64>> {
    require(a.dim() == b.dim(), "the two matrices must have the same shape")?;
    let (height, count) = a.dim();
    let mut results = vec![f64::NAN; count];
    if height == 0 {
        return Ok(results);
    }
    // A block of short columns fills the first-level cache.
    let block = LANES * (256 / height).max(1);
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
        for (i, row) in columns.rows().into_iter().enumerate() {
            let (whole, rest) = row.to_slice().expect("the stride is one").as_chunks();
            whole.iter().enumerate().for_each(|(number, lanes)| tiles[number * height + i] = *lanes);
            if !rest.is_empty() {
                tiles[whole.len() * height + i][..rest.len()].copy_from_slice(rest);
            }
        }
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
