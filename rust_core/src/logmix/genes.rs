//! What a cohort teaches about each gene: its level on this platform, its baseline and its noise.

use super::cohort::Start;
use super::quantile;
use super::types::Types;

/// A gene's noise is shrunk toward the median gene's as if by this many samples.
const NOISE_PRIOR_SAMPLES: f64 = 50.0;
/// The root mean square change of the log levels in a round after which no more are needed.
const SETTLED_LEVELS: f64 = 1e-3;
const LEAST_NOISE: f64 = 1e-3;
/// The prior precision of a gene's log level, which is all but free.
const LEVEL_PRECISION: f64 = 0.1;

/// One value a gene in each vector, padded like a column.
pub(super) struct Genes {
    /// What the floor and unknown cells give the gene in every sample.
    pub baseline: Vec<f64>,
    pub weights: Vec<f64>,
    /// A factor on the variance that the signature leads one to expect.
    pub noise: Vec<f64>,
    /// How far the logarithms of the level and of the baseline have moved from their start.
    moved: Vec<[f64; 2]>,
    /// The prior precision of the difference between the two.
    precision: Vec<f64>,
}

/// Sums over samples, one a gene. `level` and `baseline` stand for derivatives by their logarithms.
pub(super) struct Sums {
    pub level_level: Vec<f64>,
    pub level_baseline: Vec<f64>,
    pub baseline_baseline: Vec<f64>,
    pub level_score: Vec<f64>,
    pub baseline_score: Vec<f64>,
    pub squares: Vec<f64>,
    pub observed: Vec<f64>,
}

impl Sums {
    pub fn new(types: &Types) -> Self {
        let zeros = || types.vector(0.0);
        Self {
            level_level: zeros(),
            level_baseline: zeros(),
            baseline_baseline: zeros(),
            level_score: zeros(),
            baseline_score: zeros(),
            squares: zeros(),
            observed: zeros(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (sums, more) in [
            (&mut self.level_level, &other.level_level),
            (&mut self.level_baseline, &other.level_baseline),
            (&mut self.baseline_baseline, &other.baseline_baseline),
            (&mut self.level_score, &other.level_score),
            (&mut self.baseline_score, &other.baseline_score),
            (&mut self.squares, &other.squares),
            (&mut self.observed, &other.observed),
        ] {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
    }
}

impl Genes {
    pub fn new(types: &Types, start: &Start) -> Self {
        let padded = |values: &[f64], padding| {
            let mut vector = types.vector(padding);
            vector[..values.len()].copy_from_slice(values);
            vector
        };
        Self {
            baseline: padded(start.baseline, 0.0),
            weights: padded(start.weights, 1.0),
            noise: types.vector(1.0),
            moved: vec![[0.0; 2]; types.genes],
            precision: start.baseline_variance.iter().map(|variance| variance.recip()).collect(),
        }
    }

    /// One Gauss-Newton step for each gene's level, which scales its row of `types`, and for its baseline.
    /// Returns whether the levels and the noise have all but stopped changing.
    pub fn learn(&mut self, sums: &Sums, types: &mut Types) -> bool {
        let (mut change, noise_before) = (0.0, self.noise[..types.genes].iter().sum::<f64>());
        let mut factors = Vec::with_capacity(types.genes);
        for (g, (moved, &precision)) in self.moved.iter_mut().zip(&self.precision).enumerate() {
            let pull = precision * (moved[1] - moved[0]);
            let score = [sums.level_score[g] + pull - LEVEL_PRECISION * moved[0], sums.baseline_score[g] - pull];
            let first = sums.level_level[g] + precision + LEVEL_PRECISION;
            let (cross, second) = (sums.level_baseline[g] - precision, sums.baseline_baseline[g] + precision);
            let step = [second * score[0] - cross * score[1], first * score[1] - cross * score[0]]
                .map(|step| (step / (first * second - cross * cross)).clamp(-1.0, 1.0));
            *moved = [moved[0] + step[0], moved[1] + step[1]];
            change += step[0] * step[0];
            factors.push(step[0].exp());
            self.baseline[g] *= step[1].exp();
        }
        for kind in 0..types.count() {
            types.levels.column_mut(kind).iter_mut().zip(&factors).for_each(|(level, factor)| *level *= factor);
        }
        // A gene's level takes up one of its observations.
        let freedom = |g: usize| (sums.observed[g] - 1.0).max(0.0);
        let informed = (0..types.genes).filter(|&g| freedom(g) > 0.0);
        let mut own: Vec<f64> = informed.map(|g| sums.squares[g] / freedom(g)).collect();
        let typical = LEAST_NOISE + if own.is_empty() { 1.0 } else { quantile(&mut own, 0.5) };
        for g in 0..types.genes {
            self.noise[g] = (sums.squares[g] + NOISE_PRIOR_SAMPLES * typical) / (freedom(g) + NOISE_PRIOR_SAMPLES);
        }
        let noise_change = self.noise[..types.genes].iter().sum::<f64>() / noise_before - 1.0;
        change < SETTLED_LEVELS.powi(2) * types.genes as f64 && noise_change.abs() < 0.01
    }
}
