//! The composition of a cohort's mean profile, which is itself a mixture of the same types.
//!
//! Its residuals are the differences between the platforms of cohort and signature. What cells of no known type
//! give a gene is summed out over a few possible levels.

use std::array::from_fn;

use super::newton::{Newton, dot, shares};
use super::types::Types;
use super::{Settings, TAILS, quantile, robust_weight};
use crate::control::{Cancel, Result, require};
use crate::simd::ln;

const NODES: usize = 7;
/// The prior of an unknown cell's level, from below the lowest of the types to above the highest.
const ANY_LEVEL: [f64; NODES] = [1.0 / NODES as f64; NODES];
const LOW_LEVEL: [f64; NODES] = [0.8, 0.12, 0.04, 0.02, 0.01, 0.005, 0.005];
/// Logarithms: how far the levels reach beyond the types', and how far below the top they reach at most.
const MARGIN: f64 = 0.7;
const DEPTH: f64 = 7.0;
/// What a gene counts for when unknown cells may express it: their levels are not independent from gene to gene.
const UNRESTRICTED_WEIGHT: f64 = 0.1;
/// The share of genes that shows a platform's floor, such as the background of an array.
const FLOOR_QUANTILE: f64 = 0.02;
/// Of the Dirichlet prior. Below 1, it lets a type be absent.
const CONCENTRATION: f64 = 0.2;
/// Keeps a step short in directions that the data leave open.
const DAMPING: f64 = 0.3;
const LEAST_VARIANCE: f64 = 1e-6;
const MOST_STEPS: usize = 60;

pub struct Average {
    pub point: Vec<f64>,
    /// As `Newton::variances`.
    pub variances: Vec<f64>,
    pub floor: f64,
    /// The squared scale of the log residuals.
    pub misfit: f64,
    /// A gene's mean, up to a constant.
    pub log_likelihood: f64,
    /// One a gene: the mean and variance of the log odds that its signal comes from the floor or from unknown cells.
    pub baseline_odds: Vec<f64>,
    pub baseline_variance: Vec<f64>,
}

/// The levels that unknown cells may have for one gene.
struct Unknown {
    levels: [f64; NODES],
    prior: &'static [f64],
    weight: f64,
}

impl Unknown {
    const NONE: Self = Self { levels: [0.0; NODES], prior: &[1.0], weight: 1.0 };

    fn new(types: &Types, gene: usize, restricted: bool) -> Self {
        let levels = || (0..types.count()).map(|kind| types.levels.column(kind)[gene]);
        let top = levels().fold(f64::MIN_POSITIVE, f64::max).ln() + MARGIN;
        let lowest = levels().fold(f64::INFINITY, f64::min).ln() - MARGIN;
        let bottom = if restricted { top - DEPTH } else { lowest.max(top - DEPTH) };
        let levels = from_fn(|node| (bottom + (top - bottom) * node as f64 / (NODES - 1) as f64).exp());
        let (prior, weight) = if restricted { (&LOW_LEVEL, 1.0) } else { (&ANY_LEVEL, UNRESTRICTED_WEIGHT) };
        Self { levels, prior, weight }
    }
}

/// What one gene says, with the unknown cells' level summed out.
#[derive(Default)]
struct Evidence {
    curvature: f64,
    score: f64,
    unknown: f64,
    unknown_score: f64,
    squares: f64,
    likelihood: f64,
    posterior: [f64; NODES],
}

impl Evidence {
    /// The posterior mean and variance of the baseline's log odds.
    /// `per_level` is the unknown amount over the known total.
    fn baseline(&self, unknown: &Unknown, at_floor: f64, per_level: f64) -> (f64, f64) {
        let odds = unknown.levels.map(|level| ln((at_floor + per_level * level) / (1.0 - at_floor)));
        let mean = dot(&self.posterior, &odds);
        (mean, dot(&self.posterior, &odds.map(|odds| (odds - mean).powi(2))))
    }
}

/// As `Settings::pull_of_gap`, with the limit blurred by the difference between the platforms.
fn pull_of_absence(settings: &Settings, value: f64, misfit: f64) -> f64 {
    let (limit, sharpness) = (settings.detection_limit, (1.0 + 1.2 * misfit).sqrt().recip());
    sharpness * settings.pull_of_gap(limit * (value / limit).powf(sharpness))
}

/// The parts of a gene's expected value, and what scales its variance.
struct Expected {
    known: f64,
    unknown_amount: f64,
    constant: f64,
    misfit: f64,
}

fn evidence(log_value: f64, unknown: &Unknown, expected: &Expected) -> Evidence {
    let mut sum = Evidence::default();
    for (node, (prior, level)) in unknown.prior.iter().zip(unknown.levels).enumerate() {
        let added = expected.unknown_amount * level;
        let mean = expected.known + added + expected.constant;
        let residual = log_value - ln(mean);
        // Platforms differ in their response to a gene, which matters little while it is at the floor.
        let variance = expected.misfit * (0.1 + 0.9 * (expected.known + added) / mean) + LEAST_VARIANCE;
        let tail = 1.0 + residual * residual / (TAILS * variance);
        let likelihood = prior / (tail * tail * (tail * variance).sqrt());
        let weight = likelihood * robust_weight(residual, variance);
        sum.curvature += weight / (mean * mean);
        sum.score += weight * residual / mean;
        sum.unknown += weight * added / (mean * mean);
        sum.unknown_score += weight * residual * added / mean;
        sum.squares += weight * residual * residual;
        sum.likelihood += likelihood;
        sum.posterior[node] = likelihood;
    }
    sum.unknown /= sum.curvature;
    for value in [&mut sum.curvature, &mut sum.score, &mut sum.unknown_score, &mut sum.squares] {
        *value *= unknown.weight / sum.likelihood;
    }
    sum.posterior.iter_mut().for_each(|share| *share /= sum.likelihood);
    sum
}

/// A low and a high quantile.
fn ends(values: &[f64]) -> [f64; 2] {
    let mut values = values.to_vec();
    [FLOOR_QUANTILE, 0.9].map(|share| quantile(&mut values, share))
}

/// With `restricted`, unknown cells are part of the model, and it says which genes they hardly express.
/// Genes of `types` beyond the end of `mean` were never detected.
pub fn fit(
    types: &Types,
    mean: &[f64],
    settings: &Settings,
    restricted: Option<&[bool]>,
    cancel: &Cancel,
) -> Result<Average> {
    let (all, count, dimension) = (types.genes, types.count(), types.dimension());
    let genes = mean.len();
    require(genes <= all && restricted.is_none_or(|flags| flags.len() == genes), "one value a gene is needed")?;
    require(genes > 0 && mean.iter().all(|value| *value >= 0.0), "the mean profile is negative")?;
    let offset = settings.offset;
    require(offset > 0.0, "the offset must be positive")?;
    let unknowns: Vec<Unknown> =
        (0..genes).map(|g| restricted.map_or(Unknown::NONE, |flags| Unknown::new(types, g, flags[g]))).collect();
    let (other, floor) = (dimension, dimension + 1);
    let (mut mixture, mut newton) = (types.mixture(2), Newton::new(types, dimension + 2));
    let mut point = vec![0.0; dimension + 2];
    types.mix(&point, &mut mixture);
    let mut ratios: Vec<f64> = (0..genes).map(|g| (mean[g] + offset) / (mixture.total[g] + 1e-300)).collect();
    let start = quantile(&mut ratios, 0.5).ln();
    point[..count].fill(start);
    (point[other], point[floor]) = (start + (0.3 * count as f64).ln(), f64::INFINITY);

    let [lowest, high] = ends(mean);
    let total_weight: f64 = unknowns.iter().map(|unknown| unknown.weight).sum();
    let (mut misfit, mut settled, mut diagonal) = (1.0, false, point.clone());
    for step in 0.. {
        cancel.check()?;
        types.mix(&point, &mut mixture);
        // The floor is at most what the lowest genes have beyond the signature's own background.
        let [background, peak] = ends(&mixture.total[..genes]);
        let room = (lowest - background * high / peak).max(1e-9 * offset).ln();
        point[floor] = point[floor].clamp(room - 5.0, room);
        let (unknown_amount, floor_level) = (point[other].exp(), point[floor].exp());
        let evidence: Vec<Evidence> = (0..genes)
            .map(|g| {
                let (known, constant) = (mixture.total[g], floor_level + offset);
                let variable = mixture.variance[g] / (known + constant).powi(2);
                let misfit = misfit * (1.0 + 2.0 * variable);
                evidence(ln(mean[g] + offset), &unknowns[g], &Expected { known, unknown_amount, constant, misfit })
            })
            .collect();
        if settled || step == MOST_STEPS {
            let moments = (0..genes).map(|g| {
                let at_floor = (floor_level / (mean[g] + 1e-300)).clamp(1e-12, 0.9);
                evidence[g].baseline(&unknowns[g], at_floor, unknown_amount / (mixture.total[g] + 1e-9 * offset))
            });
            let (baseline_odds, baseline_variance) = moments.unzip();
            return Ok(Average {
                variances: newton.variances(&point[..count]),
                point: point[..dimension].to_vec(),
                floor: floor_level,
                misfit,
                log_likelihood: evidence.iter().map(|gene| gene.likelihood.ln()).sum::<f64>() / genes as f64,
                baseline_odds,
                baseline_variance,
            });
        }
        for (g, gene) in evidence.iter().enumerate() {
            (newton.curvature[g], newton.score[g]) = (gene.curvature, gene.score);
            mixture.terms.column_mut(other)[g] = gene.unknown;
            mixture.terms.column_mut(floor)[g] = floor_level;
        }
        for g in genes..all {
            let value = mixture.total[g] + offset;
            let pull = total_weight / genes as f64 * pull_of_absence(settings, value, misfit);
            (newton.curvature[g], newton.score[g]) = (2.0 * pull / (value * value), -pull / value);
        }
        newton.set_gradient(&mixture.terms);
        newton.gradient[other] = evidence.iter().map(|gene| gene.unknown_score).sum();
        // Priors: Dirichlet shares, and a standard normal drift.
        let strength = CONCENTRATION * count as f64;
        let shares = shares(&point[..count]);
        (0..count).for_each(|kind| newton.gradient[kind] += CONCENTRATION - strength * shares[kind]);
        (count..dimension).for_each(|index| newton.gradient[index] -= point[index]);
        let floor_is_held = point[floor] >= room && newton.gradient[floor] > 0.0;
        let prior = |row: usize, column: usize| match (row == column, row.max(column) < count) {
            (true, true) => DAMPING + strength * shares[row] * (1.0 - shares[row]),
            (false, true) => -strength * shares[row] * shares[column],
            (true, false) if row == floor && floor_is_held => 1e12,
            (true, false) => 1.0,
            (false, false) => 0.0,
        };
        newton.set_curvature(&mixture.terms, prior, &mut diagonal);
        let step = newton.step(&mut point);
        let change = evidence.iter().map(|gene| gene.squares).sum::<f64>() / total_weight;
        settled = step.settled && ((change - 1.0).abs() < 0.01 || misfit <= LEAST_VARIANCE);
        misfit = (misfit * change).max(LEAST_VARIANCE);
    }
    unreachable!("the last step returns")
}
