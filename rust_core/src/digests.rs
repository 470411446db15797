//! A short digest of each column of a table, which is quicker to hash than the table.

use ndarray::{Array2, ArrayView2};
use xxhash_rust::xxh3::xxh3_128;

use crate::batch::map_columns;
use crate::control::{Cancel, Result};

/// For each column, a row: the XXH3 of its bytes, as four whole numbers.
pub fn digests(table: ArrayView2<f64>, cancel: &Cancel) -> Result<Array2<f64>> {
    map_columns(
        table,
        4,
        cancel,
        || (),
        |(), _, column, out| {
            let digest = xxh3_128(bytemuck::cast_slice(column));
            out.iter_mut().enumerate().for_each(|(part, out)| *out = f64::from((digest >> (32 * part)) as u32));
        },
    )
}
