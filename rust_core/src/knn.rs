//! Imputation from the nearest genes (Troyanskaya et al. 2001).

use ndarray::{Array2, ArrayView2, Axis};
use pulp::Simd;
use rayon::prelude::*;

use crate::control::{Cancel, Result, require};
use crate::design::Design;
use crate::simd::{Lanes, dispatch};

/// Genes imputed together, so that each pass over the table serves several.
const GROUP: usize = 4;
/// Nearly every gap is filled from among this many nearest genes, so the rest are sorted only on demand.
const SHORTLIST: usize = 128;

/// The chosen `rows`, each gap filled with the mean of the `k` nearest genes that were observed in that sample.
/// Distance is the mean squared difference over the samples that two genes share; ties go to the earlier row.
/// A gap with no such gene stays.
pub fn impute(table: ArrayView2<f64>, rows: &[usize], k: usize, cancel: &Cancel) -> Result<Array2<f64>> {
    require(k > 0 && rows.iter().all(|&row| row < table.nrows()), "k must be positive, and the rows in the table")?;
    let mut genes = Design::new(table.t());
    (0..genes.width()).for_each(|gene| genes.column_mut(gene)[table.ncols()..].fill(f64::NAN));
    let mut filled = table.select(Axis(0), rows);
    let mut incomplete: Vec<_> =
        rows.iter().zip(filled.rows_mut()).filter(|(_, values)| values.iter().any(|value| value.is_nan())).collect();
    incomplete.par_chunks_mut(GROUP).try_for_each_init(<[Vec<(u64, usize)>; GROUP]>::default, |lists, group| {
        cancel.check()?;
        let targets = std::array::from_fn(|at| genes.column(*group[at.min(group.len() - 1)].0));
        dispatch!(distances(&genes, targets, lists));
        for ((_, values), neighbours) in group.iter_mut().zip(lists) {
            let mut sorted = SHORTLIST.min(neighbours.len());
            if sorted < neighbours.len() {
                neighbours.select_nth_unstable(sorted);
            }
            neighbours[..sorted].sort_unstable();
            for (sample, value) in values.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
                let (mut sum, mut found, mut next) = (0.0, 0, 0);
                while found < k && next < neighbours.len() {
                    if next == sorted {
                        neighbours[sorted..].sort_unstable();
                        sorted = neighbours.len();
                    }
                    let donor = genes.column(neighbours[next].1)[sample];
                    if !donor.is_nan() {
                        (sum, found) = (sum + donor, found + 1);
                    }
                    next += 1;
                }
                *value = sum / found as f64;
            }
        }
        Ok(())
    })?;
    Ok(filled)
}

/// For each target, (distance as bits, gene) of every gene that shares a sample with it.
#[inline(always)]
fn distances<S: Simd>(simd: S, genes: &Design, targets: [&[f64]; GROUP], lists: &mut [Vec<(u64, usize)>; GROUP]) {
    let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    lists.iter_mut().for_each(Vec::clear);
    for gene in 0..genes.width() {
        let (values, mut squares, mut counts) = (genes.column(gene), [zero; GROUP], [zero; GROUP]);
        for i in 0..values.len() / S::F64_LANES {
            for at in 0..GROUP {
                let difference = Lanes::load(simd, values, i) - Lanes::load(simd, targets[at], i);
                let known = difference.where_observed(difference);
                (squares[at], counts[at]) =
                    (known.mul_add(known, squares[at]), counts[at] + difference.where_observed(one));
            }
        }
        for at in 0..GROUP {
            let distance = squares[at].sum() / counts[at].sum();
            if !distance.is_nan() {
                lists[at].push((distance.to_bits(), gene));
            }
        }
    }
}
