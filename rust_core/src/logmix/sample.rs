//! The fit of one sample, given what is known about the genes and the cohort.

use pulp::Simd;

use super::cohort::Model;
use super::genes::Sums;
use super::newton::{Newton, dot};
use super::types::{Mixture, Types};
use super::{TAILS, robust_weight};
use crate::simd::{dispatch, ln};

/// The expected variance of a log value before replicates' differences, and that of the log baseline.
const MEASUREMENT_VARIANCE: f64 = 0.15 * 0.15;
const BASELINE_VARIANCE: f64 = 0.1;
/// After a shorter step than this, the curvature has changed too little to be computed again.
const STALE_AFTER: f64 = 0.3;

/// A thread's scratch space. Vectors have one value a gene.
pub(super) struct Fitter {
    pub newton: Newton,
    mixture: Mixture,
    diagonal: Vec<f64>,
    residuals: Vec<f64>,
    /// 1 / the expected value.
    inverse: Vec<f64>,
    /// The variance of a log residual, apart from the gene's learned factor.
    shape: Vec<f64>,
    leverage: Vec<f64>,
}

/// A sample's values as `Fitter` takes them: on the common size, as logarithms, with NaN for gaps and padding.
pub(super) fn log_values(values: impl Iterator<Item = f64>, size: f64, offset: f64, out: &mut [f64]) {
    out.fill(f64::NAN);
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value / size + offset);
    dispatch!(logarithms(out));
}

#[inline(always)]
fn logarithms<S: Simd>(_: S, values: &mut [f64]) {
    values.iter_mut().for_each(|value| *value = if value.is_nan() { f64::NAN } else { ln(*value) });
}

impl Fitter {
    pub fn new(types: &Types) -> Self {
        Self {
            newton: Newton::new(types, types.dimension()),
            mixture: types.mixture(0),
            diagonal: vec![0.0; types.dimension()],
            residuals: types.vector(0.0),
            inverse: types.vector(0.0),
            shape: types.vector(0.0),
            leverage: types.vector(0.0),
        }
    }

    /// Move `point` toward the posterior mode. Returns the weight that the cohort's heavy-tailed prior gives it.
    /// `lenience` widens the variance beyond which a residual is an outlier.
    pub fn improve(&mut self, model: &Model, logs: &[f64], point: &mut [f64], most_steps: usize, lenience: f64) -> f64 {
        let count = model.types.count();
        let (mut travelled, mut belonging) = (f64::INFINITY, 1.0);
        self.newton.restart();
        for _ in 0..most_steps {
            dispatch!(evaluate(self, model, logs, point, lenience));
            self.newton.set_gradient(&self.mixture.terms);
            let away: Vec<f64> = point.iter().zip(&model.centre).map(|(value, centre)| value - centre).collect();
            let pull: Vec<f64> = model.precision.chunks_exact(count).map(|row| dot(row, &away)).collect();
            belonging = (TAILS + count as f64) / (TAILS + dot(&pull, &away));
            for (index, gradient) in self.newton.gradient.iter_mut().enumerate() {
                *gradient -= if index < count { belonging * pull[index] } else { away[index] };
            }
            if travelled > STALE_AFTER {
                let prior = |row: usize, column: usize| match row.max(column) < count {
                    true => belonging * model.precision[row * count + column],
                    false => f64::from(row == column),
                };
                self.newton.set_curvature(&self.mixture.terms, prior, &mut self.diagonal);
                travelled = 0.0;
            }
            let step = self.newton.step(point);
            travelled += step.longest;
            if step.settled {
                break;
            }
        }
        belonging
    }

    /// Add what this sample says about each gene. Follows `improve`.
    pub fn teach(&mut self, model: &Model, logs: &[f64], point: &[f64], sums: &mut Sums) {
        dispatch!(evaluate(self, model, logs, point, 1.0));
        dispatch!(teach(self, model, logs, sums));
    }

    /// The root mean square of the observed genes' residuals, in log2. Follows `improve`.
    pub fn residual(&self, logs: &[f64]) -> f64 {
        let observed = self.residuals.iter().zip(logs).filter(|(_, value)| !value.is_nan());
        let (sum, count) = observed.fold((0.0, 0.0), |(sum, count), (r, _)| (sum + r * r, count + 1.0));
        (sum / count).sqrt() / std::f64::consts::LN_2
    }
}

#[inline(always)]
fn evaluate<S: Simd>(_: S, fitter: &mut Fitter, model: &Model, logs: &[f64], point: &[f64], lenience: f64) {
    model.types.mix(point, &mut fitter.mixture);
    let settings = *model.settings;
    let n = logs.len();
    let (total, variance) = (&fitter.mixture.total[..n], &fitter.mixture.variance[..n]);
    let (baseline, noise) = (&model.genes.baseline[..n], &model.genes.noise[..n]);
    let weights = &model.genes.weights[..n];
    let (residuals, inverses, shapes) = (&mut fitter.residuals[..n], &mut fitter.inverse[..n], &mut fitter.shape[..n]);
    let (curvature, score) = (&mut fitter.newton.curvature[..n], &mut fitter.newton.score[..n]);
    for g in 0..n {
        let mean = total[g] + baseline[g] + settings.offset;
        (inverses[g], residuals[g]) = (mean.recip(), logs[g] - ln(mean));
    }
    for g in 0..n {
        let spread = variance[g] + BASELINE_VARIANCE * baseline[g] * baseline[g];
        shapes[g] = MEASUREMENT_VARIANCE + spread * inverses[g] * inverses[g];
    }
    for g in 0..n {
        let weight = weights[g] * lenience * robust_weight(residuals[g], lenience * shapes[g] * noise[g]) * inverses[g];
        let observed = !weight.is_nan();
        curvature[g] = if observed { weight * inverses[g] } else { 0.0 };
        score[g] = if observed { weight * residuals[g] } else { 0.0 };
    }
    if settings.random_gaps < 1.0 {
        for g in 0..n {
            let pull = weights[g] * settings.pull_of_gap(total[g] + baseline[g]) * inverses[g];
            let pull = if logs[g].is_nan() { pull } else { 0.0 };
            score[g] -= pull;
            curvature[g] += 2.0 * pull * inverses[g];
        }
    }
}

#[inline(always)]
fn teach<S: Simd>(_: S, fitter: &mut Fitter, model: &Model, logs: &[f64], sums: &mut Sums) {
    // Without the variance of the fitted value, a gene that alone decides a type would seem free of noise.
    fitter.leverage.fill(0.0);
    for (index, diagonal) in fitter.diagonal.iter().enumerate() {
        let (terms, variance) = (fitter.mixture.terms.column(index), diagonal.recip());
        fitter.leverage.iter_mut().zip(terms).for_each(|(sum, term)| *sum += variance * term * term);
    }
    // Residuals are correlated between genes, not between samples, so here each counts in full.
    for values in [&mut fitter.newton.curvature, &mut fitter.newton.score] {
        values.iter_mut().zip(&model.genes.weights).for_each(|(value, weight)| *value /= weight);
    }
    let n = logs.len();
    let (total, baseline) = (&fitter.mixture.total[..n], &model.genes.baseline[..n]);
    let (curvature, score) = (&fitter.newton.curvature[..n], &fitter.newton.score[..n]);
    for (sums, left, right) in [
        (&mut sums.level_level, total, total),
        (&mut sums.level_baseline, total, baseline),
        (&mut sums.baseline_baseline, baseline, baseline),
    ] {
        for (g, sum) in sums[..n].iter_mut().enumerate() {
            *sum += curvature[g] * left[g] * right[g];
        }
    }
    for (sums, part) in [(&mut sums.level_score, total), (&mut sums.baseline_score, baseline)] {
        for (g, sum) in sums[..n].iter_mut().enumerate() {
            *sum += score[g] * part[g];
        }
    }
    let (residuals, inverses, shapes) = (&fitter.residuals[..n], &fitter.inverse[..n], &fitter.shape[..n]);
    let (noise, leverage) = (&model.genes.noise[..n], &fitter.leverage[..n]);
    let (squares, observed) = (&mut sums.squares[..n], &mut sums.observed[..n]);
    for g in 0..n {
        let robust = robust_weight(residuals[g], shapes[g] * noise[g]) * noise[g] * residuals[g] * residuals[g];
        let square = robust + leverage[g] * inverses[g] * inverses[g] / shapes[g];
        squares[g] += if square.is_nan() { 0.0 } else { square };
        observed[g] += if square.is_nan() { 0.0 } else { 1.0 };
    }
}
