//! Least squares for one row: the covariates are taken out first, then the row's own, then the tested columns.

use ndarray::aview_mut1;

use super::basis::{Basis, add_scaled, dot, group_sums, negligible};
use super::{Model, Rows};
use crate::cholesky::Cholesky;

/// A patient who keeps less of their variance than this is fitted exactly, and has no residual to show.
const EXACT: f64 = 1e-5;
const TINY: f64 = 1e-300;

pub struct Solution<'a, 'm> {
    model: &'a Model<'m>,
    /// The other one is put aside, so that rows without gaps share their algebra however they are mixed with the rest.
    basis: Basis,
    other_basis: Basis,
    complete: bool,
    /// What the covariates leave of the tested columns, their products, and the same with a ridge, factorised.
    tested: Vec<Vec<f64>>,
    information: Vec<f64>,
    solver: Cholesky,
    coefficients: Vec<f64>,
    residuals: Vec<f64>,
    tested_df: usize,
    df: f64,
    left: f64,
    variance: f64,
    column: Vec<f64>,
    /// For each patient, or else each observation: the three arguments of `sandwich`, and room for sums.
    terms: [Vec<f64>; 4],
}

impl<'a, 'm> Solution<'a, 'm> {
    pub fn new(model: &'a Model<'m>) -> Self {
        let (count, tested) = model.tested.dim();
        let units = if model.patients { model.groups.iter().max().map_or(0, |last| last + 1) } else { count };
        Self {
            model,
            basis: Basis::default(),
            other_basis: Basis::default(),
            complete: true,
            tested: vec![vec![0.0; count]; tested],
            information: vec![0.0; tested * tested],
            solver: Cholesky::new(tested),
            coefficients: vec![0.0; tested],
            residuals: vec![0.0; count],
            tested_df: 0,
            df: 0.0,
            left: 0.0,
            variance: f64::NAN,
            column: vec![0.0; count],
            terms: std::array::from_fn(|_| vec![0.0; units]),
        }
    }

    pub fn solve(&mut self, values: &[f64], rows: &Rows, row: usize) {
        let groups = &self.model.groups;
        let seen = values.iter().filter(|value| !value.is_nan()).count();
        if self.complete != (seen == values.len()) {
            self.complete = !self.complete;
            std::mem::swap(&mut self.basis, &mut self.other_basis);
        }
        self.basis.reset(self.model, values, rows.correlations.map(|each| each[row]));
        if let Some(covariate) = rows.covariate {
            aview_mut1(&mut self.column).assign(&covariate.row(row));
            let size = centre(&mut self.column, values, seen);
            self.basis.take_out(groups, &mut self.column);
            self.basis.add(&self.column, size);
        }
        self.residuals.copy_from_slice(values);
        let size = centre(&mut self.residuals, values, seen);
        self.basis.take_out(groups, &mut self.residuals);
        self.fit_tested(rows, row);
        let intercepts = if self.basis.correlation.is_some() { 0 } else { self.basis.groups_seen };
        self.df = seen as f64 - (self.basis.directions().len() + intercepts) as f64;
        self.left = dot(&self.residuals, &self.residuals);
        let varies = self.df > 0.0 && self.left > 1e-9 * size + 1e-20;
        self.variance = if varies { self.left / self.df } else { f64::NAN };
    }

    /// The ridge leaves the coefficients at 0 in directions that the values do not fix.
    fn fit_tested(&mut self, rows: &Rows, row: usize) {
        let mut sizes = Vec::with_capacity(self.tested.len());
        for (column, given) in self.tested.iter_mut().zip(self.model.tested.columns()) {
            let mut values = aview_mut1(column);
            values.assign(&given);
            if let Some(scale) = rows.scale {
                values *= &scale.row(row);
            }
            sizes.push(dot(column, column));
            self.basis.take_out(&self.model.groups, column);
        }
        let (count, covariates) = (sizes.len(), self.basis.directions().len());
        for (i, (column, &size)) in self.tested.iter().zip(&sizes).enumerate() {
            let products = &mut self.information[i * count..][..count];
            products.iter_mut().zip(&self.tested).for_each(|(product, other)| *product = dot(column, other));
            let steadied = &mut self.solver.entries[i * self.solver.stride..][..count];
            steadied.copy_from_slice(products);
            steadied[i] += negligible(size);
            self.coefficients[i] = dot(column, &self.residuals);
            self.column.copy_from_slice(column);
            self.basis.project_out(covariates, &mut self.column);
            self.basis.add(&self.column, size);
        }
        self.tested_df = self.basis.directions().len() - covariates;
        self.basis.project_out(covariates, &mut self.residuals);
        self.solver.factorise();
        self.solver.solve(&mut self.coefficients);
    }

    /// In the order of `super::fit`.
    pub fn summarise(&mut self, out: &mut [f64]) {
        let (contrasts, tested) = self.model.contrasts.dim();
        let (coefficients, out) = out.split_at_mut(tested);
        let (information, out) = out.split_at_mut(tested * tested);
        let (unscaled, out) = out.split_at_mut(contrasts);
        let (ratios, out) = out.split_at_mut(contrasts + 1);
        let (degrees, scalars) = out.split_at_mut(contrasts + 1);
        coefficients.copy_from_slice(&self.coefficients);
        information.copy_from_slice(&self.information);
        for (i, contrast) in self.model.contrasts.rows().into_iter().enumerate() {
            let mut solved = contrast.to_vec();
            self.solver.solve(&mut solved);
            let mut reached = information.chunks_exact(tested).map(|products| dot(products, &solved)).zip(contrast);
            let estimable = reached.all(|(reached, wanted)| (reached - wanted).abs() <= 1e-3);
            unscaled[i] = if estimable { contrast.dot(&ndarray::aview1(&solved)) } else { f64::NAN };
            [ratios[i], degrees[i]] = self.sandwich_along(&solved);
        }
        // All the columns at once are judged along the effect that was found.
        [ratios[contrasts], degrees[contrasts]] =
            if (contrasts, tested) == (1, 1) { [ratios[0], degrees[0]] } else { self.sandwich_along(coefficients) };
        let (mut residual_df, mut likelihood) = (self.df, 0.0);
        if self.basis.correlation.is_some() {
            residual_df = self.df.min(self.basis.groups_seen as f64 - 1.0);
            likelihood = -self.df * (self.left + TINY).ln() - self.basis.volume;
        }
        scalars.copy_from_slice(&[self.tested_df as f64, self.variance, residual_df, self.df, likelihood]);
    }

    /// In the order of `super::squares`; zeros where the row has no variance.
    pub fn squares(&self, out: &mut [f64]) {
        if self.variance.is_nan() {
            return out.fill(0.0);
        }
        let (squares, expected) = out.split_at_mut(self.residuals.len());
        let precision = self.variance.recip();
        squares.iter_mut().zip(&self.residuals).for_each(|(square, value)| *square = value * value * precision);
        for ((expected, &weight), leverage) in expected.iter_mut().zip(&self.basis.weights).zip(&self.basis.leverage) {
            *expected = f64::from(weight > 0.0) - leverage;
        }
    }

    /// For the estimate whose influence is this combination of the tested columns: the sandwich variance over the
    /// model's, and its degrees of freedom.
    fn sandwich_along(&mut self, combination: &[f64]) -> [f64; 2] {
        self.column.fill(0.0);
        for (&factor, tested) in combination.iter().zip(&self.tested) {
            add_scaled(&mut self.column, factor, tested);
        }
        let (groups, influence) = (&self.model.groups, &self.column);
        let [shares, scores, kept, sums] = &mut self.terms;
        if self.model.patients {
            group_sums(groups, products(influence, influence), shares);
            group_sums(groups, products(influence, &self.residuals), scores);
            kept.fill(0.0);
            for direction in self.basis.directions() {
                group_sums(groups, products(influence, direction), sums);
                kept.iter_mut().zip(&*sums).for_each(|(lost, sum)| *lost += sum * sum);
            }
            kept.iter_mut().zip(&*shares).for_each(|(kept, share)| *kept = 1.0 - *kept / (share + TINY));
        } else {
            shares.iter_mut().zip(products(influence, influence)).for_each(|(to, from)| *to = from);
            scores.iter_mut().zip(products(influence, &self.residuals)).for_each(|(to, from)| *to = from);
            kept.iter_mut().zip(&self.basis.leverage).for_each(|(kept, leverage)| *kept = 1.0 - leverage);
        }
        sandwich(shares, scores, kept, self.variance)
    }
}

/// From each patient's share of the model's variance, their score, and the part of that score's variance which the fit
/// keeps. Each term is scaled to be unbiased under the model, as in HC2.
fn sandwich(shares: &[f64], scores: &[f64], kept: &[f64], variance: f64) -> [f64; 2] {
    let per_total = (ndarray::aview1(shares).sum() + TINY).recip();
    let (mut alone, mut found, mut unevenness) = (0.0, 0.0, 0.0);
    for ((share, score), &kept) in shares.iter().zip(scores).zip(kept) {
        let share = share * per_total;
        if kept < EXACT {
            alone += share;
        } else {
            let scale = kept.recip();
            found += score * score * scale;
            unevenness += share * share * scale;
        }
    }
    let ratio = if alone > 0.49 { f64::NAN } else { found * per_total / variance + alone };
    [ratio, (unevenness + alone * alone + TINY).recip()]
}

fn products<'a>(left: &'a [f64], right: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
    left.iter().zip(right).map(|(left, right)| left * right)
}

/// Over the `seen` of the `values` that are no gaps, with 0 for the others. Returns the sum of squares.
fn centre(column: &mut [f64], values: &[f64], seen: usize) -> f64 {
    let shift = |column: &mut [f64], by: f64| {
        column.iter_mut().zip(values).for_each(|(own, value)| *own = if value.is_nan() { 0.0 } else { *own - by });
    };
    shift(column, 0.0);
    let mean = ndarray::aview1(column).sum() / seen.max(1) as f64;
    shift(column, mean);
    dot(column, column)
}
