//! Each metric, written for one lane; the compiler turns the loops over lanes into vector instructions.

use pulp::Simd;

use super::{LANES, Metric, Row};
use crate::ranks::Ranker;
use crate::simd::ln;

/// Up to this height, comparing every pair in all lanes at once is faster than sorting each lane.
const COUNTED_RANKS: usize = 128;

#[derive(Clone, Copy)]
struct Tiles<'a, const GAPS: bool>(&'a [Row], &'a [Row]);

/// The metric of each lane of two tiles, which it may overwrite.
#[inline(always)]
pub(super) fn evaluate<S: Simd>(_: S, metric: Metric, a: &mut [Row], b: &mut [Row], ranker: &mut Ranker) -> Row {
    if metric == Metric::Spearman {
        rank_pairs(a, b, ranker);
    }
    let pairs = a.as_flattened().iter().zip(b.as_flattened());
    let gaps = pairs.fold(0u64, |gaps, (x, y)| gaps | u64::from(x.is_nan() | y.is_nan()).wrapping_neg());
    if gaps == 0 { formula::<false>(metric, a, b) } else { formula::<true>(metric, a, b) }
}

/// Without `GAPS` the loops need no masks, which halves their work.
#[inline(always)]
fn formula<const GAPS: bool>(metric: Metric, a: &[Row], b: &[Row]) -> Row {
    let tiles = Tiles::<GAPS>(a, b);
    match metric {
        Metric::Pearson | Metric::Spearman | Metric::Ccc => correlation(tiles, metric == Metric::Ccc),
        Metric::Euclidean => over_shares(tiles, |p, q| (p - q) * (p - q)).map(f64::sqrt),
        Metric::TotalVariation => over_shares(tiles, |p, q| 0.5 * (p - q).abs()),
        Metric::Js => over_shares(tiles, jensen_shannon_term).map(|sum| sum.abs().sqrt()),
        Metric::SymmetricKl => over_shares(tiles, symmetric_kl_term).map(f64::sqrt),
        Metric::Ks => {
            let [p, q] = share_factors(tiles);
            let [_, largest] = fold(tiles, |[gap, largest], x, y, lane| {
                let gap = gap + (x * p[lane] - y * q[lane]);
                [gap, if gap.abs() < largest { largest } else { gap.abs() }]
            });
            std::array::from_fn(|lane| if (p[lane] + q[lane]).is_nan() { f64::NAN } else { largest[lane] })
        }
    }
}

/// Fold the complete pairs of each lane into `N` numbers that start at zero.
#[inline(always)]
fn fold<const GAPS: bool, const N: usize>(
    Tiles(a, b): Tiles<GAPS>,
    step: impl Fn([f64; N], f64, f64, usize) -> [f64; N],
) -> [Row; N] {
    let mut totals = [[0.0; LANES]; N];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            let incomplete = GAPS && (a[lane].is_nan() | b[lane].is_nan());
            let next = step(std::array::from_fn(|n| totals[n][lane]), a[lane], b[lane], lane);
            for (total, next) in totals.iter_mut().zip(next) {
                total[lane] = if incomplete { total[lane] } else { next };
            }
        }
    }
    // Storing whole rows is what leads the compiler to keep the lanes together.
    std::hint::black_box(totals)
}

#[inline(always)]
fn correlation<const GAPS: bool>(tiles: Tiles<GAPS>, concordance: bool) -> Row {
    // Measuring from one of the points leaves a constant vector exactly zero, which its rounded mean would not.
    let [count, x0, y0] = fold(tiles, |[count, ..]: [f64; 3], x, y, _| [count + 1.0, x, y]);
    let [mut x1, mut y1] = fold(tiles, |[sx, sy], x, y, lane| [sx + (x - x0[lane]), sy + (y - y0[lane])]);
    for lane in 0..LANES {
        (x1[lane], y1[lane]) = (x0[lane] + x1[lane] / count[lane], y0[lane] + y1[lane] / count[lane]);
    }
    let [xx, yy, xy] = fold(tiles, |[xx, yy, xy], x, y, lane| {
        let (x, y) = (x - x1[lane], y - y1[lane]);
        [xx + x * x, yy + y * y, xy + x * y]
    });
    std::array::from_fn(|lane| {
        let (spread, shift) = (xx[lane].sqrt() * yy[lane].sqrt(), x1[lane] - y1[lane]);
        let scale = if concordance { 0.5 * (xx[lane] + yy[lane] + count[lane] * shift * shift) } else { spread };
        if spread > 0.0 && scale.is_finite() { (xy[lane] / scale).clamp(-1.0, 1.0) } else { f64::NAN }
    })
}

/// What turns each side into shares; NaN where a value is negative or all are zero.
#[inline(always)]
fn share_factors<const GAPS: bool>(tiles: Tiles<GAPS>) -> [Row; 2] {
    let lesser = |x: f64, y: f64| if x < y { x } else { y };
    let [p, q, least] = fold(tiles, |[sx, sy, least], x, y, _| [sx + x, sy + y, lesser(lesser(x, y), least)]);
    let mut factors = [p, q];
    for side in &mut factors {
        for (sum, &least) in side.iter_mut().zip(&least) {
            let usable = (least >= 0.0) & (*sum >= f64::MIN_POSITIVE) & (*sum <= f64::MAX);
            *sum = 1.0 / if usable { *sum } else { f64::NAN };
        }
    }
    std::hint::black_box(factors)
}

#[inline(always)]
fn over_shares<const GAPS: bool>(tiles: Tiles<GAPS>, term: impl Fn(f64, f64) -> f64) -> Row {
    let [p, q] = share_factors(tiles);
    let [sum] = fold(
        tiles,
        #[inline(always)]
        |[sum], x, y, lane| [sum + term(x * p[lane], y * q[lane])],
    );
    std::array::from_fn(|lane| if (p[lane] + q[lane]).is_nan() { f64::NAN } else { sum[lane] })
}

#[inline(always)]
fn jensen_shannon_term(p: f64, q: f64) -> f64 {
    // The least normal number keeps the logarithms finite where a share is zero, and vanishes beside any other.
    let (p1, q1) = (p + f64::MIN_POSITIVE, q + f64::MIN_POSITIVE);
    let middle = 0.5 * (p1 + q1);
    0.5 * (p * ln(p1 / middle) + q * ln(q1 / middle))
}

#[inline(always)]
fn symmetric_kl_term(p: f64, q: f64) -> f64 {
    let term = 0.5 * (p - q) * ln((p + f64::MIN_POSITIVE) / (q + f64::MIN_POSITIVE));
    if (p == 0.0) != (q == 0.0) { f64::INFINITY } else { term }
}

/// Replace the complete pairs by numbers that are linear in their average ranks.
#[inline(always)]
fn rank_pairs(a: &mut [Row], b: &mut [Row], ranker: &mut Ranker) {
    for (x, y) in a.as_flattened_mut().iter_mut().zip(b.as_flattened_mut()) {
        (*x, *y) = if x.is_nan() | y.is_nan() { (f64::NAN, f64::NAN) } else { (*x, *y) };
    }
    for tile in [a, b] {
        let values = tile.to_vec();
        if tile.len() <= COUNTED_RANKS {
            for row in tile {
                let mut balance = [0i64; LANES];
                for other in &values {
                    for lane in 0..LANES {
                        balance[lane] += i64::from(other[lane] < row[lane]) - i64::from(other[lane] > row[lane]);
                    }
                }
                for (value, balance) in row.iter_mut().zip(std::hint::black_box(balance)) {
                    *value = if value.is_nan() { f64::NAN } else { f64::from(balance as i32) };
                }
            }
        } else {
            for lane in 0..LANES {
                let column: Vec<f64> = values.iter().map(|row| row[lane]).collect();
                ranker.visit(&column, |i, first, last| tile[i][lane] = (first + last) as f64);
            }
        }
    }
}
