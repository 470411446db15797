//! Linear mixing with multiplicative, heavy-tailed error. docs/logmix.md has the model.
//!
//! `average` fits the signature to a cohort's mean profile, which tells what the cohort is made of.
//! `cohort` then learns each gene's level, baseline and noise from the cohort itself, and fits every sample.

pub mod average;
pub mod cohort;
mod genes;
mod newton;
mod sample;
pub mod types;

/// Degrees of freedom of the Student t distributions of residuals and of compositions.
const TAILS: f64 = 4.0;

#[derive(Clone, Copy)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Settings {
    /// Added to values and to their expectations before taking logarithms.
    pub offset: f64,
    /// The value at which half of the measurements fail, and the share that fails at any value (1: gaps say nothing).
    pub detection_limit: f64,
    pub random_gaps: f64,
}

impl Settings {
    /// A gap has the probability random + (1 - random) / (1 + (value / limit)^2), so it says that the gene is low.
    /// This is minus the derivative of its logarithm by that of `value`.
    #[inline(always)]
    fn pull_of_gap(&self, value: f64) -> f64 {
        let undetected = 1.0 / (1.0 + (value / self.detection_limit).powi(2));
        let censored = (1.0 - self.random_gaps) * undetected;
        2.0 * (1.0 - undetected) * censored / (self.random_gaps + censored)
    }
}

/// The weight that a Student t distribution gives a residual, in place of 1 / variance.
#[inline(always)]
fn robust_weight(residual: f64, variance: f64) -> f64 {
    (TAILS + 1.0) / (TAILS * variance + residual * residual)
}

/// Reorders `values`, which is not empty.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

#[cfg(test)]
mod tests;
