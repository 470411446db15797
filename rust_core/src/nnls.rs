//! Non-negative least squares on the normal equations (Lawson and Hanson's active-set method).

/// A column joins the solution only if this much of its squared length lies outside the others' span.
const INDEPENDENT: f64 = 1e-13;
/// Gradients below this, relative to the largest at the start, are rounding error.
const FLAT: f64 = 1e-13;

/// Scratch space for problems of one size. Nothing carries over from one `solve` to the next.
pub struct Nnls {
    size: usize,
    /// The variables that are free to be positive, in the order of `factor`.
    free: Vec<usize>,
    /// Lower Cholesky factor of their Gram matrix, by rows, with the diagonal inverted.
    factor: Vec<f64>,
    /// `factor`^-1 times their right-hand side.
    forward: Vec<f64>,
    trial: Vec<f64>,
    gradient: Vec<f64>,
    inverse_lengths: Vec<f64>,
}

impl Nnls {
    pub fn new(size: usize) -> Self {
        let vector = || vec![0.0; size];
        let (free, factor) = (Vec::with_capacity(size), vec![0.0; size * size]);
        Self { size, free, factor, forward: vector(), trial: vector(), gradient: vector(), inverse_lengths: vector() }
    }

    /// Minimise `x' gram x / 2 - rhs' x` over `x >= 0`. `gram` is the full symmetric matrix, and may be singular.
    /// False if the input is not finite or the method does not settle; `x` is then meaningless.
    #[must_use]
    pub fn solve(&mut self, gram: &[f64], rhs: &[f64], x: &mut [f64]) -> bool {
        let n = self.size;
        let (rhs, x) = (&rhs[..n], &mut x[..n]);
        x.fill(0.0);
        self.free.clear();
        let mut steepest = 0f64;
        for j in 0..n {
            let square = gram[j * n + j];
            if !(square.is_finite() && rhs[j].is_finite()) {
                return false;
            }
            self.inverse_lengths[j] = if square > 0.0 { square.sqrt().recip() } else { 0.0 };
            steepest = steepest.max(rhs[j].abs() * self.inverse_lengths[j]);
        }
        for _ in 0..10 * n + 10 {
            self.gradient.copy_from_slice(rhs);
            for &j in &self.free {
                let amount = x[j];
                self.gradient.iter_mut().zip(&gram[j * n..][..n]).for_each(|(g, entry)| *g -= amount * entry);
            }
            self.free.iter().for_each(|&j| self.gradient[j] = 0.0);
            if !self.admit_steepest(gram, rhs, FLAT * steepest) {
                return true;
            }
            self.descend(gram, rhs, x);
        }
        false
    }

    /// Free the variable that promises most. False if none can lower the objective.
    fn admit_steepest(&mut self, gram: &[f64], rhs: &[f64], flat: f64) -> bool {
        loop {
            let (mut best, mut slope) = (None, flat);
            for (j, (gradient, scale)) in self.gradient.iter().zip(&self.inverse_lengths).enumerate() {
                if gradient * scale > slope {
                    (best, slope) = (Some(j), gradient * scale);
                }
            }
            let Some(j) = best else { return false };
            let position = self.free.len();
            self.free.push(j);
            if self.factor_row(gram, rhs, position) && self.forward[position] > 0.0 {
                return true;
            }
            self.free.pop();
            self.gradient[j] = 0.0;
        }
    }

    /// Move to the optimum of the free variables, pinning to zero each that would turn negative on the way.
    fn descend(&mut self, gram: &[f64], rhs: &[f64], x: &mut [f64]) {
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
                if self.factor_row(gram, rhs, position) {
                    position += 1;
                } else {
                    x[self.free.remove(position)] = 0.0;
                }
            }
        }
    }

    /// Compute one row of the factor from those above it. False if its column depends on theirs.
    fn factor_row(&mut self, gram: &[f64], rhs: &[f64], position: usize) -> bool {
        let (n, j) = (self.size, self.free[position]);
        let (above, row) = self.factor.split_at_mut(position * n);
        for (p, earlier) in above.chunks_exact(n).enumerate() {
            row[p] = (gram[j * n + self.free[p]] - dot(&row[..p], earlier)) * earlier[p];
        }
        let remainder = gram[j * n + j] - dot(&row[..position], row);
        row[position] = remainder.sqrt().recip();
        self.forward[position] = (rhs[j] - dot(&row[..position], &self.forward)) * row[position];
        remainder > INDEPENDENT * gram[j * n + j]
    }

    fn back_substitute(&mut self) {
        let count = self.free.len();
        self.trial[..count].copy_from_slice(&self.forward[..count]);
        for p in (0..count).rev() {
            let row = &self.factor[p * self.size..][..=p];
            let value = self.trial[p] * row[p];
            self.trial[p] = value;
            self.trial[..p].iter_mut().zip(row).for_each(|(trial, entry)| *trial -= value * entry);
        }
    }
}

/// Over the length of `short`.
#[inline(always)]
fn dot(short: &[f64], long: &[f64]) -> f64 {
    short.iter().zip(long).map(|(a, b)| a * b).sum()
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
