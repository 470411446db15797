//! Gauss-Newton steps on a mixture, and the uncertainty that their curvature implies.

use super::types::Types;
use crate::cholesky::Cholesky;
use crate::design::Design;

/// No coordinate moves further in one step: beyond a factor of e, an amount is far from linear in its logarithm.
const LONGEST_STEP: f64 = 1.0;
/// The squared length, in standard errors, of a step after which no more are needed.
const SETTLED: f64 = 0.01;

pub(super) struct Step {
    /// The longest move of a coordinate.
    pub longest: f64,
    pub settled: bool,
}

pub(super) struct Newton {
    /// One a gene: the second and first derivatives of the log likelihood by the mixture's total.
    pub curvature: Vec<f64>,
    pub score: Vec<f64>,
    pub gradient: Vec<f64>,
    matrix: Cholesky,
    scratch: Design,
    step: Vec<f64>,
    previous: Vec<f64>,
    pace: f64,
}

impl Newton {
    pub fn new(types: &Types, dimension: usize) -> Self {
        Self {
            curvature: types.vector(0.0),
            score: types.vector(0.0),
            gradient: vec![0.0; dimension],
            matrix: Cholesky::new(dimension),
            scratch: Design::zeros(types.genes, 4),
            step: vec![0.0; dimension],
            previous: vec![0.0; dimension],
            pace: 1.0,
        }
    }

    /// Forget the steps taken so far.
    pub fn restart(&mut self) {
        self.previous.fill(0.0);
        self.pace = 1.0;
    }

    pub fn set_gradient(&mut self, terms: &Design) {
        terms.transposed_times([&self.score], [&mut self.gradient]);
    }

    /// Factorise the likelihood's curvature plus `prior(row, column)`, and keep the sum's diagonal.
    pub fn set_curvature(&mut self, terms: &Design, prior: impl Fn(usize, usize) -> f64, diagonal: &mut [f64]) {
        let (stride, entries) = (self.matrix.stride, &mut self.matrix.entries);
        entries.fill(0.0);
        terms.gram(&self.curvature, &mut self.scratch, entries, stride);
        for (row, entries) in entries.chunks_exact_mut(stride).enumerate() {
            entries[..terms.width()].iter_mut().enumerate().for_each(|(column, entry)| *entry += prior(row, column));
            diagonal[row] = entries[row];
        }
        self.matrix.factorise();
    }

    /// Move `point`.
    pub fn step(&mut self, point: &mut [f64]) -> Step {
        let step = &mut self.step;
        step.copy_from_slice(&self.gradient);
        self.matrix.solve(step);
        let settled = self.pace * dot(step, &self.gradient) < SETTLED;
        step.iter_mut().for_each(|step| *step = step.clamp(-LONGEST_STEP, LONGEST_STEP));
        // Undoing most of the last step means oscillation, which shorter steps end.
        if dot(step, &self.previous) < -0.5 * dot(&self.previous, &self.previous) {
            self.pace *= 0.6;
        }
        self.previous.copy_from_slice(step);
        point.iter_mut().zip(step.iter()).for_each(|(value, step)| *value += self.pace * step);
        Step { longest: self.pace * step.iter().fold(0.0, |longest: f64, step| longest.max(step.abs())), settled }
    }

    /// The covariance of the first `count` coordinates, by rows.
    pub fn covariance(&self, count: usize) -> Vec<f64> {
        inverse_block(&self.matrix, self.gradient.len(), count)
    }

    /// The variance of each type's log share, then that of the log of the sum of the amounts.
    pub fn variances(&self, log_amounts: &[f64]) -> Vec<f64> {
        let (shares, covariance) = (shares(log_amounts), self.covariance(log_amounts.len()));
        let with_sum: Vec<f64> = covariance.chunks_exact(shares.len()).map(|row| dot(row, &shares)).collect();
        let of_sum = dot(&with_sum, &shares);
        let own = covariance.iter().step_by(shares.len() + 1);
        own.zip(with_sum).map(|(own, with_sum)| (own - 2.0 * with_sum + of_sum).max(0.0)).chain([of_sum]).collect()
    }
}

/// The top left `count` x `count` block of the inverse of a factorised matrix, by rows.
pub(super) fn inverse_block(matrix: &Cholesky, size: usize, count: usize) -> Vec<f64> {
    let mut column = vec![0.0; size];
    let mut block = Vec::with_capacity(count * count);
    for index in 0..count {
        column.fill(0.0);
        column[index] = 1.0;
        matrix.solve(&mut column);
        block.extend_from_slice(&column[..count]);
    }
    block
}

pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

pub(super) fn shares(log_amounts: &[f64]) -> Vec<f64> {
    let sum: f64 = log_amounts.iter().map(|value| value.exp()).sum();
    log_amounts.iter().map(|value| value.exp() / sum).collect()
}
