//! Non-negative least squares on the normal equations (Lawson and Hanson's active-set method).

use pulp::Simd;

use crate::simd::{Lanes, dispatch};

/// A column joins the solution only if this much of its squared length lies outside the others' span.
const INDEPENDENT: f64 = 1e-13;
/// Gradients below this, relative to the largest at the start, are rounding error.
const FLAT: f64 = 1e-13;
/// Vectors over the variables are padded to a multiple of this.
const PADDING: usize = 8;

/// Scratch space for problems of one size. Nothing carries over from one `solve` to the next.
pub struct Nnls {
    size: usize,
    stride: usize,
    /// The variables that are free to be positive, in the order of `factor`.
    free: Vec<usize>,
    /// One column of the Cholesky factor for each free variable. Extending the columns over all variables makes
    /// the work vector arithmetic, and gives the gradient for nothing.
    factor: Vec<f64>,
    inverse_diagonal: Vec<f64>,
    /// `factor`^-1 times the right-hand side.
    forward: Vec<f64>,
    /// Row p is the downhill gradient at the optimum of the first p free variables.
    gradients: Vec<f64>,
    trial: Vec<f64>,
    slopes: Vec<f64>,
    inverse_lengths: Vec<f64>,
}

impl Nnls {
    pub fn new(size: usize) -> Self {
        let stride = size.next_multiple_of(PADDING);
        let [inverse_diagonal, forward, trial, slopes, inverse_lengths] = [(); 5].map(|()| vec![0.0; size]);
        let (free, factor, gradients) = (Vec::new(), vec![0.0; size * stride], vec![0.0; (size + 1) * stride]);
        Self { size, stride, free, factor, inverse_diagonal, forward, gradients, trial, slopes, inverse_lengths }
    }

    /// Minimise `x' gram x / 2 - rhs' x` over `x >= 0`. `gram` is the full symmetric matrix, and may be singular.
    /// False if the input is not finite or the method does not settle; `x` is then meaningless.
    #[must_use]
    pub fn solve(&mut self, gram: &[f64], rhs: &[f64], x: &mut [f64]) -> bool {
        let (rhs, x) = (&rhs[..self.size], &mut x[..self.size]);
        dispatch!(solve(self, gram, rhs, x))
    }

    /// Free the variable that promises most. False if none can lower the objective.
    #[inline(always)]
    fn admit_steepest<S: Simd>(&mut self, simd: S, gram: &[f64], flat: f64) -> bool {
        let position = self.free.len();
        let gradient = &self.gradients[position * self.stride..];
        for ((slope, gradient), scale) in self.slopes.iter_mut().zip(gradient).zip(&self.inverse_lengths) {
            *slope = gradient * scale;
        }
        self.free.iter().for_each(|&j| self.slopes[j] = 0.0);
        loop {
            // Positive numbers sort as their bits do, and integers are compared without branches.
            let slopes = self.slopes.iter().enumerate().map(|(j, slope)| (slope.to_bits().cast_signed(), j));
            let best = slopes.max_by_key(|&(bits, _)| bits).map(|(_, j)| j);
            let Some(j) = best.filter(|&j| self.slopes[j] > flat) else { return false };
            self.free.push(j);
            if self.factor_column(simd, gram, position) {
                return true;
            }
            self.free.pop();
            self.slopes[j] = 0.0;
        }
    }

    /// Move to the optimum of the free variables, pinning to zero each that would turn negative on the way.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, gram: &[f64], x: &mut [f64]) {
        loop {
            self.back_substitute();
            let (mut step, mut blocking) = (1.0, None);
            for (position, (&j, &target)) in self.free.iter().zip(&self.trial).enumerate() {
                if target <= 0.0 && x[j] <= step * (x[j] - target) {
                    (step, blocking) = (if x[j] > 0.0 { x[j] / (x[j] - target) } else { 0.0 }, Some(position));
                }
            }
            for (&j, &target) in self.free.iter().zip(&self.trial) {
                x[j] = if blocking.is_some() { (x[j] + step * (target - x[j])).max(0.0) } else { target };
            }
            let Some(mut position) = blocking else { return };
            x[self.free.remove(position)] = 0.0;
            while position < self.free.len() {
                if self.factor_column(simd, gram, position) {
                    position += 1;
                } else {
                    x[self.free.remove(position)] = 0.0;
                }
            }
        }
    }

    /// Compute one column of the factor from those before it. False if its variable depends on theirs.
    #[inline(always)]
    fn factor_column<S: Simd>(&mut self, simd: S, gram: &[f64], position: usize) -> bool {
        let (n, stride, j) = (self.size, self.stride, self.free[position]);
        let (before, column) = self.factor[..(position + 1) * stride].split_at_mut(position * stride);
        column[..n].copy_from_slice(&gram[j * n..][..n]);
        for earlier in before.chunks_exact(stride) {
            let amount = Lanes::splat(simd, -earlier[j]);
            for at in 0..stride / S::F64_LANES {
                amount.mul_add(Lanes::load(simd, earlier, at), Lanes::load(simd, column, at)).store(column, at);
            }
        }
        let independent = column[j] > INDEPENDENT * gram[j * n + j];
        if independent {
            let (old, new) = self.gradients[position * stride..].split_at_mut(stride);
            let inverse = column[j].sqrt().recip();
            (self.inverse_diagonal[position], self.forward[position]) = (inverse, old[j] * inverse);
            let (scale, amount) = (Lanes::splat(simd, inverse), Lanes::splat(simd, -self.forward[position]));
            for at in 0..stride / S::F64_LANES {
                let entries = Lanes::load(simd, column, at) * scale;
                entries.store(column, at);
                amount.mul_add(entries, Lanes::load(simd, old, at)).store(new, at);
            }
        }
        independent
    }

    #[inline(always)]
    fn back_substitute(&mut self) {
        let count = self.free.len();
        self.trial[..count].copy_from_slice(&self.forward[..count]);
        for (p, &j) in self.free.iter().enumerate().rev() {
            let value = self.trial[p] * self.inverse_diagonal[p];
            self.trial[p] = value;
            for (q, trial) in self.trial[..p].iter_mut().enumerate() {
                *trial -= value * self.factor[q * self.stride + j];
            }
        }
    }
}

#[inline(always)]
fn solve<S: Simd>(simd: S, solver: &mut Nnls, gram: &[f64], rhs: &[f64], x: &mut [f64]) -> bool {
    let (n, mut steepest) = (solver.size, 0f64);
    x.fill(0.0);
    solver.free.clear();
    solver.gradients[..n].copy_from_slice(rhs);
    for j in 0..n {
        let square = gram[j * n + j];
        if !(square.is_finite() && rhs[j].is_finite()) {
            return false;
        }
        solver.inverse_lengths[j] = if square > 0.0 { square.sqrt().recip() } else { 0.0 };
        steepest = steepest.max(rhs[j].abs() * solver.inverse_lengths[j]);
    }
    // A head start: free variables greedily, without solving for them, then pin those that came out negative.
    while solver.admit_steepest(simd, gram, FLAT * steepest) {}
    for _ in 0..10 * n + 10 {
        solver.descend(simd, gram, x);
        if !solver.admit_steepest(simd, gram, FLAT * steepest) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pins_a_negative_variable_to_zero() {
        let mut x = [0.0; 2];
        assert!(Nnls::new(2).solve(&[2.0, 1.0, 1.0, 2.0], &[4.0, -1.0], &mut x));
        assert!((x[0] - 2.0).abs() < 1e-14 && x[1] == 0.0);
    }

    #[test]
    fn takes_identical_columns_and_refuses_nan() {
        let (mut solver, mut x) = (Nnls::new(2), [0.0; 2]);
        assert!(solver.solve(&[1.0; 4], &[3.0, 3.0], &mut x));
        assert_eq!(x[0] + x[1], 3.0);
        assert!(!solver.solve(&[1.0; 4], &[f64::NAN, 3.0], &mut x));
    }
}
