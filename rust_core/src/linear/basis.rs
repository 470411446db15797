//! What the groups and some columns explain of a row, as orthonormal directions among its weighted observations.

use ndarray::aview1;

use super::Model;

/// A column counts as nothing where the others explain all but this much of it.
const ALIASED: f64 = 1e-10;

/// What is negligible beside a column with this sum of squares.
pub fn negligible(size: f64) -> f64 {
    ALIASED * size + 1e-30
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    aview1(left).dot(&aview1(right))
}

pub fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

pub fn group_sums(groups: &[usize], values: impl Iterator<Item = f64>, sums: &mut [f64]) {
    sums.fill(0.0);
    groups.iter().zip(values).for_each(|(&group, value)| sums[group] += value);
}

#[derive(Default)]
pub struct Basis {
    /// 0 for a gap.
    pub weights: Vec<f64>,
    roots: Vec<f64>,
    pub correlation: Option<f64>,
    /// For each group, the part of its weighted sum to take from its observations, so that the rest is independent.
    pooling: Vec<f64>,
    sums: Vec<f64>,
    pub groups_seen: usize,
    /// One after another. The first `shared` values are those of the model's covariates.
    directions: Vec<f64>,
    shared: usize,
    /// Each observation's leverage, and the logarithm of the restricted likelihood's determinants: with the model's
    /// covariates alone, and with all the directions.
    shared_leverage: Vec<f64>,
    shared_volume: f64,
    pub leverage: Vec<f64>,
    pub volume: f64,
}

impl Basis {
    /// Hold the model's covariates alone. They are kept from the last row, if that had the same gaps and correlation.
    pub fn reset(&mut self, model: &Model, values: &[f64], correlation: Option<f64>) {
        let weights =
            values.iter().zip(&model.weights).map(|(value, &weight)| if value.is_nan() { 0.0 } else { weight });
        if correlation == self.correlation && weights.clone().eq(self.weights.iter().copied()) {
            self.directions.truncate(self.shared);
            self.leverage.copy_from_slice(&self.shared_leverage);
            self.volume = self.shared_volume;
            return;
        }
        (self.weights, self.correlation) = (weights.collect(), correlation);
        self.roots = self.weights.iter().map(|weight| weight.sqrt()).collect();
        self.pool(&model.groups);
        self.directions.clear();
        // Fixed intercepts of the groups hold the common one.
        let intercept = correlation.map(|_| vec![1.0; values.len()]);
        for mut column in intercept.into_iter().chain(model.covariates.columns().into_iter().map(|each| each.to_vec()))
        {
            let size = dot(&column, &column);
            self.take_out(&model.groups, &mut column);
            self.add(&column, size);
        }
        (self.shared, self.shared_volume) = (self.directions.len(), self.volume);
        self.shared_leverage.clone_from(&self.leverage);
    }

    fn pool(&mut self, groups: &[usize]) {
        self.sums.resize(groups.iter().max().map_or(0, |last| last + 1), 0.0);
        group_sums(groups, self.weights.iter().copied(), &mut self.sums);
        self.groups_seen = self.sums.iter().filter(|&&total| total > 0.0).count();
        self.volume = 0.0;
        self.pooling.clear();
        for &total in &self.sums {
            let growth = self.correlation.map(|correlation| 1.0 + correlation / (1.0 - correlation) * total);
            self.volume += growth.map_or(0.0, f64::ln);
            let kept = growth.map_or(0.0, |growth| growth.sqrt().recip());
            self.pooling.push(if total > 0.0 { (1.0 - kept) / total } else { 0.0 });
        }
        self.leverage = self.weights.iter().zip(groups).map(|(weight, &group)| weight * self.pooling[group]).collect();
    }

    pub fn directions(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.directions.chunks_exact(self.weights.len())
    }

    /// Weight a column, and leave what neither the groups nor the directions explain.
    pub fn take_out(&mut self, groups: &[usize], column: &mut [f64]) {
        group_sums(groups, column.iter().zip(&self.weights).map(|(value, weight)| value * weight), &mut self.sums);
        self.sums.iter_mut().zip(&self.pooling).for_each(|(sum, pooling)| *sum *= pooling);
        for ((value, &group), root) in column.iter_mut().zip(groups).zip(&self.roots) {
            *value = (*value - self.sums[group]) * root;
        }
        self.project_out(0, column);
    }

    /// Of the directions from the `first` on.
    pub fn project_out(&self, first: usize, column: &mut [f64]) {
        for direction in self.directions().skip(first) {
            add_scaled(column, -dot(column, direction), direction);
        }
    }

    /// Add what the directions have left of a column of this `size`, unless it is negligible.
    pub fn add(&mut self, left: &[f64], size: f64) {
        let squares = dot(left, left);
        if squares > negligible(size) {
            let scale = squares.sqrt().recip();
            self.directions.extend(left.iter().map(|value| value * scale));
            self.leverage.iter_mut().zip(left).for_each(|(leverage, value)| *leverage += (value * scale).powi(2));
            self.volume += squares.ln();
        }
    }
}
