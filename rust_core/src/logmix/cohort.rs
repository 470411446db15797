//! Learns the genes and the spread of compositions from some of a cohort's samples, then fits all of them.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::Settings;
use super::genes::{Genes, Sums};
use super::sample::{Fitter, log_values};
use super::types::Types;
use crate::batch::map_columns;
use crate::cholesky::Cholesky;
use crate::control::{Cancel, Result, require};

const MOST_ROUNDS: usize = 25;
/// In these first rounds the samples are far from their fits, and take more than one step.
const EARLY_ROUNDS: usize = 4;
/// The uncertainty of a sample's fit changes slowly, and is computed once in this many rounds.
const COVARIANCE_PERIOD: usize = 4;
/// A sample's fit begins with steps in which no gene is yet an outlier.
const LENIENT_STEPS: usize = 3;
const LENIENCE: f64 = 100.0;
const MOST_STEPS: usize = 50;
/// Sums are formed over this many samples at a time and added in order, whatever the number of threads.
const BATCH: usize = 8;
/// The prior covariance of compositions counts for as many samples as the data, and this many more.
const COVARIANCE_PRIOR_SAMPLES: f64 = 3.0;

/// Where the learning starts.
pub struct Start<'a> {
    pub point: &'a [f64],
    /// The prior covariance of the log amounts.
    pub covariance: ArrayView2<'a, f64>,
    /// One a gene: the baseline, and the prior variance of its logarithm.
    pub baseline: &'a [f64],
    pub baseline_variance: &'a [f64],
    /// One a gene: what it counts for in a sample's fit, which is less than 1 where residuals are correlated.
    pub weights: &'a [f64],
}

pub(super) struct Model<'a> {
    pub types: Types,
    pub genes: Genes,
    pub centre: Vec<f64>,
    /// The inverse covariance of the log amounts, by rows.
    pub precision: Vec<f64>,
    pub settings: &'a Settings,
}

/// A sample that the model learns from.
struct Teacher {
    logs: Vec<f64>,
    point: Vec<f64>,
    covariance: Vec<f64>,
    belonging: f64,
}

/// One row a sample: the types' log amounts, `Newton::variances` and `Fitter::residual`.
/// Each sample is divided by its size. `teachers` are the columns to learn from.
pub fn fit(
    types: Types,
    y: ArrayView2<f64>,
    sizes: &[f64],
    teachers: &[usize],
    start: &Start,
    settings: &Settings,
    cancel: &Cancel,
) -> Result<Array2<f64>> {
    let (genes, count) = (types.genes, types.count());
    require(y.dim() == (genes, sizes.len()), "the table needs a row for each gene and a size for each sample")?;
    require(!teachers.is_empty() && teachers.iter().all(|&column| column < sizes.len()), "no sample to learn from")?;
    require(start.point.len() == types.dimension(), "the starting point has the wrong length")?;
    require(start.covariance.dim() == (count, count), "the covariance needs a row and a column for each type")?;
    let by_gene = [start.baseline, start.baseline_variance, start.weights];
    require(by_gene.iter().all(|values| values.len() == genes), "each gene needs a baseline and a weight")?;
    require(settings.offset > 0.0 && settings.detection_limit > 0.0, "the offset and the limit must be positive")?;

    let prior: Vec<f64> = start.covariance.iter().copied().collect();
    let genes = Genes::new(&types, start);
    let mut model = Model { types, genes, centre: start.point.to_vec(), precision: inverse(&prior, count), settings };
    let mut teachers: Vec<Teacher> = teachers
        .iter()
        .map(|&column| {
            let mut logs = model.types.vector(0.0);
            log_values(y.column(column).iter().copied(), sizes[column], settings.offset, &mut logs);
            Teacher { logs, point: start.point.to_vec(), covariance: Vec::new(), belonging: 1.0 }
        })
        .collect();
    for round in 0..MOST_ROUNDS {
        let sums = revisit(&model, &mut teachers, round, cancel)?;
        let settled = model.genes.learn(&sums, &mut model.types);
        learn_compositions(&mut model, &teachers, &prior);
        if settled {
            break;
        }
    }

    // An amount near zero has almost no gradient, so fits start from the arithmetic mean, which is never that low.
    let mut entry = model.centre.clone();
    for (kind, value) in entry[..count].iter_mut().enumerate() {
        *value = (teachers.iter().map(|teacher| teacher.point[kind].exp()).sum::<f64>() / teachers.len() as f64).ln();
    }
    let least = entry[..count].iter().copied().fold(f64::MIN, f64::max) - 5.0;
    entry[..count].iter_mut().for_each(|value| *value = value.max(least));
    let scratch = || (Fitter::new(&model.types), model.types.vector(0.0));
    map_columns(y, 2 * count + 2, cancel, scratch, |(fitter, logs), column, values, out| {
        log_values(values.iter().copied(), sizes[column], settings.offset, logs);
        let mut point = entry.clone();
        fitter.improve(&model, logs, &mut point, LENIENT_STEPS, LENIENCE);
        fitter.improve(&model, logs, &mut point, MOST_STEPS, 1.0);
        out[..count].copy_from_slice(&point[..count]);
        out[count..=2 * count].copy_from_slice(&fitter.newton.variances(&point[..count]));
        out[2 * count + 1] = fitter.residual(logs);
    })
}

/// Improve each teacher's fit, and add up what they then say about the genes.
fn revisit(model: &Model, teachers: &mut [Teacher], round: usize, cancel: &Cancel) -> Result<Sums> {
    let steps = if round < EARLY_ROUNDS { 2 } else { 1 };
    let batches = teachers.par_chunks_mut(BATCH).map_init(
        || Fitter::new(&model.types),
        |fitter, batch| {
            let mut sums = Sums::new(&model.types);
            for teacher in batch {
                cancel.check()?;
                teacher.belonging = fitter.improve(model, &teacher.logs, &mut teacher.point, steps, 1.0);
                if round.is_multiple_of(COVARIANCE_PERIOD) {
                    teacher.covariance = fitter.newton.covariance(model.types.count());
                }
                fitter.teach(model, &teacher.logs, &teacher.point, &mut sums);
            }
            Ok(sums)
        },
    );
    let mut total = Sums::new(&model.types);
    batches.collect::<Result<Vec<Sums>>>()?.iter().for_each(|sums| total.add(sums));
    Ok(total)
}

/// One EM step for the centre and scale of the multivariate t distribution of the log amounts.
fn learn_compositions(model: &mut Model, teachers: &[Teacher], prior: &[f64]) {
    let count = model.types.count();
    let weight: f64 = teachers.iter().map(|teacher| teacher.belonging).sum();
    for (kind, centre) in model.centre[..count].iter_mut().enumerate() {
        *centre = teachers.iter().map(|teacher| teacher.belonging * teacher.point[kind]).sum::<f64>() / weight;
    }
    // Left to the data, the covariance loses rank and poorly measured types become copies of others.
    let prior_weight = weight + COVARIANCE_PRIOR_SAMPLES;
    let mut covariance: Vec<f64> = prior.iter().map(|entry| prior_weight * entry).collect();
    for teacher in teachers {
        let away: Vec<f64> = teacher.point[..count].iter().zip(&model.centre).map(|(at, centre)| at - centre).collect();
        for ((sums, own), first) in
            covariance.chunks_exact_mut(count).zip(teacher.covariance.chunks_exact(count)).zip(&away)
        {
            for ((sum, own), second) in sums.iter_mut().zip(own).zip(&away) {
                *sum += teacher.belonging * (first * second + own);
            }
        }
    }
    covariance.iter_mut().for_each(|entry| *entry /= weight + prior_weight);
    model.precision = inverse(&covariance, count);
}

fn inverse(matrix: &[f64], size: usize) -> Vec<f64> {
    let mut factor = Cholesky::new(size);
    for (to, from) in factor.entries.chunks_exact_mut(factor.stride).zip(matrix.chunks_exact(size)) {
        to[..size].copy_from_slice(from);
    }
    factor.factorise();
    super::newton::inverse_block(&factor, size, size)
}
