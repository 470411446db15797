//! Each gene's level in each cell type, by Gauss-Newton steps. `analysis/mixture.py` states the model.

use std::f64::consts::LN_2;

use ndarray::ArrayView2;
use pulp::Simd;

use crate::batch::{Named, Outputs, map_named};
use crate::cholesky::Cholesky;
use crate::control::{Cancel, Result, require};
use crate::design::Design;
use crate::simd::{Lanes, dispatch_widest, ln};

const MOST_STEPS: usize = 40;
/// Of any type's share of the gene, in one step.
const SETTLED: f64 = 0.004;
/// The part of a contribution that one step may take away.
const MOST_LOST: f64 = 0.9;
/// The prior is flat along the gene's overall level. This much curvature is left there, for genes with no values.
const LEVEL_CURVATURE: f64 = 3.0;

/// Fit each row of `logs` (genes x samples, in log2), given the types' `relative` parts (types x samples), and a
/// prior of this `weight` on the `expected` shares (genes x types).
pub fn fit(
    logs: ArrayView2<f64>,
    relative: ArrayView2<f64>,
    expected: ArrayView2<f64>,
    weight: f64,
    cancel: &Cancel,
) -> Result<Named> {
    let (k, samples) = relative.dim();
    require(k > 0 && samples == logs.ncols() && expected.dim() == (logs.nrows(), k), "the shapes must match")?;
    let parts = Design::new(relative.t());
    let outputs = Outputs {
        vectors: &[("contributions", k), ("covariance", k * k)],
        scalars: &["level", "learned", "foresight"],
    };
    let new_state = || Gene::new(&parts, samples, weight);
    map_named(logs.t(), &outputs, cancel, new_state, |gene, index, values, out| {
        let (contributions, rest) = out.split_at_mut(k);
        let (covariance, scalars) = rest.split_at_mut(k * k);
        let level = gene.load(values, expected.row(index).iter());
        gene.settle(contributions);
        let free = gene.covariance(contributions, covariance);
        let left = (gene.count - free.max(1.0)).max(0.5);
        let foresight = -gene.count / 2.0 * ((gene.squares + 1e-9) / (left * left)).ln();
        scalars.copy_from_slice(&[level, free - 1.0, foresight]);
    })
}

struct Gene<'a> {
    parts: &'a Design,
    weight: f64,
    prior: Vec<f64>,
    /// For each sample: the centred logarithm, 1 if there is one, and the two results of `residuals`.
    vectors: Design,
    scratch: Design,
    count: f64,
    variance: f64,
    /// Of the last step's residuals.
    squares: f64,
    /// The data's own, types x types.
    curvature: Vec<f64>,
    /// That of the data and the prior, whose gradient is `slope`.
    bend: Vec<f64>,
    slope: Vec<f64>,
    step: Vec<f64>,
    solver: Cholesky,
}

impl<'a> Gene<'a> {
    fn new(parts: &'a Design, samples: usize, weight: f64) -> Self {
        let k = parts.width();
        Self {
            parts,
            weight,
            prior: Vec::new(),
            vectors: Design::zeros(samples, 4),
            scratch: Design::zeros(samples, 4),
            count: 0.0,
            variance: 0.0,
            squares: 0.0,
            curvature: vec![0.0; k * k],
            bend: vec![0.0; k * k],
            slope: vec![0.0; k],
            step: vec![0.0; k],
            solver: Cholesky::new(k),
        }
    }

    /// Returns the mean of the gene's natural logarithm.
    fn load<'b>(&mut self, values: &[f64], prior: impl Iterator<Item = &'b f64>) -> f64 {
        self.prior.clear();
        self.prior.extend(prior);
        let [y, seen] = self.vectors.columns_mut();
        for ((y, seen), &value) in y.iter_mut().zip(seen.iter_mut()).zip(values) {
            (*y, *seen) = if value.is_nan() { (0.0, 0.0) } else { (value * LN_2, 1.0) };
        }
        self.count = ndarray::aview1(seen).sum().max(1.0);
        let level = ndarray::aview1(y).sum() / self.count;
        y.iter_mut().zip(&*seen).for_each(|(y, seen)| *y -= level * seen);
        self.variance = ndarray::aview1(y).dot(&ndarray::aview1(y)) / self.count;
        level
    }

    fn settle(&mut self, b: &mut [f64]) {
        b.copy_from_slice(&self.prior);
        for _ in 0..MOST_STEPS {
            let size: f64 = b.iter().sum();
            self.linearise(b, size);
            self.find_step(b);
            b.iter_mut().zip(&self.step).for_each(|(b, step)| *b += step);
            if self.step.iter().all(|step| step.abs() <= SETTLED * size) {
                break;
            }
        }
    }

    fn linearise(&mut self, b: &[f64], size: f64) {
        let (k, weight) = (b.len(), self.weight);
        self.parts.times(b, self.vectors.column_mut(3));
        self.squares = dispatch_widest!(residuals(&mut self.vectors));
        // The variance keeps a few samples, which many types can fit exactly, from passing for a gene without noise.
        let precision = 1.0 / ((self.squares + 2.0 * self.variance) / self.count + 1e-4);
        self.parts.transposed_times([self.vectors.column(2)], [&mut self.slope]);
        self.parts.gram(self.vectors.column(3), &mut self.scratch, &mut self.curvature, k);
        let flattening = (weight - LEVEL_CURVATURE) / (size * size);
        for (curvature, bend) in self.curvature.iter_mut().zip(&mut self.bend) {
            *curvature *= precision;
            *bend = *curvature - flattening;
        }
        let mut entropy = 0.0;
        for (i, (b, prior)) in b.iter().zip(&self.prior).enumerate() {
            let surprise = (b / (size * prior)).ln();
            entropy += b / size * surprise;
            self.slope[i] = self.slope[i] * precision - weight / size * surprise;
            self.bend[i * k + i] += weight / (b * size);
        }
        self.slope.iter_mut().for_each(|slope| *slope += weight / size * entropy);
    }

    /// Newton's step, solved again with the contributions that it would take below zero held at a tenth.
    fn find_step(&mut self, b: &[f64]) {
        self.solve_step();
        let mut held = false;
        for (i, b) in b.iter().enumerate() {
            if self.step[i] < -MOST_LOST * b {
                let diagonal = &mut self.bend[i * self.step.len() + i];
                let pull = 1e6 * *diagonal;
                *diagonal += pull;
                self.slope[i] -= MOST_LOST * b * pull;
                held = true;
            }
        }
        if held {
            self.solve_step();
        }
        self.step.iter_mut().zip(b).for_each(|(step, b)| *step = step.max(-MOST_LOST * b).max(1e-9 - b));
    }

    fn solve_step(&mut self) {
        self.factorise_bend();
        self.step.copy_from_slice(&self.slope);
        self.solver.solve(&mut self.step);
    }

    fn factorise_bend(&mut self) {
        let rows = self.solver.entries.chunks_exact_mut(self.solver.stride);
        for (to, from) in rows.zip(self.bend.chunks_exact(self.step.len())) {
            to[..from.len()].copy_from_slice(from);
        }
        self.solver.factorise();
    }

    /// Returns the number of directions that the data decide.
    fn covariance(&mut self, b: &[f64], out: &mut [f64]) -> f64 {
        let (k, size) = (b.len(), b.iter().sum::<f64>());
        self.bend.copy_from_slice(&self.curvature);
        for (i, (b, prior)) in b.iter().zip(&self.prior).enumerate() {
            // Near zero the prior is steep, which is no sign that the data know a contribution well.
            self.bend[i * k + i] += self.weight / (b.max(prior * size) * size);
        }
        self.factorise_bend();
        for (i, row) in out.chunks_exact_mut(k).enumerate() {
            row.fill(0.0);
            row[i] = 1.0;
            self.solver.solve(row);
        }
        ndarray::aview1(out).dot(&ndarray::aview1(&self.curvature))
    }
}

/// From the fitted levels in the last column: the residuals over them in the third, and their inverse squares in their
/// place. Returns the residuals' sum of squares.
#[inline(always)]
fn residuals<S: Simd>(simd: S, vectors: &mut Design) -> f64 {
    let [y, seen, scaled, fitted] = vectors.columns_mut();
    // The padding has no level.
    fitted.iter_mut().for_each(|level| *level = level.max(f64::MIN_POSITIVE));
    scaled.iter_mut().zip(&*fitted).for_each(|(log, &level)| *log = ln(level));
    let mut squares = Lanes::splat(simd, 0.0);
    for at in 0..y.len() / S::F64_LANES {
        let seen = Lanes::load(simd, seen, at);
        let residual = (Lanes::load(simd, y, at) - Lanes::load(simd, scaled, at)) * seen;
        let inverse = seen / Lanes::load(simd, fitted, at);
        squares = residual.mul_add(residual, squares);
        (residual * inverse).store(scaled, at);
        (inverse * inverse).store(fitted, at);
    }
    squares.sum()
}
