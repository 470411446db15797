//! The least and the greatest value of a table, in one pass.

use ndarray::ArrayView2;
use pulp::Simd;
use rayon::prelude::*;

use crate::simd::dispatch;

const NOTHING: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);
const CHUNK: usize = 1 << 16;

/// NaN is passed over; both are NaN if there is nothing else.
pub fn extremes(table: ArrayView2<f64>) -> (f64, f64) {
    let (low, high) = match table.as_slice_memory_order() {
        Some(values) => values.par_chunks(CHUNK).map(|chunk| dispatch!(scan(chunk))).reduce(|| NOTHING, widen),
        None => table.fold(NOTHING, |range, &value| widen(range, (value, value))),
    };
    if low > high { (f64::NAN, f64::NAN) } else { (low, high) }
}

#[inline(always)]
fn widen((low, high): (f64, f64), (least, most): (f64, f64)) -> (f64, f64) {
    (if least < low { least } else { low }, if most > high { most } else { high })
}

#[inline(always)]
fn scan<S: Simd>(_: S, values: &[f64]) -> (f64, f64) {
    const LANES: usize = 16;
    let (mut lows, mut highs) = ([NOTHING.0; LANES], [NOTHING.1; LANES]);
    let (rows, rest) = values.as_chunks::<LANES>();
    for row in rows {
        for lane in 0..LANES {
            (lows[lane], highs[lane]) = widen((lows[lane], highs[lane]), (row[lane], row[lane]));
        }
    }
    // Storing whole rows is what leads the compiler to keep the lanes together.
    let [lows, highs] = std::hint::black_box([lows, highs]);
    lows.into_iter().zip(highs).chain(rest.iter().map(|&value| (value, value))).fold(NOTHING, widen)
}
