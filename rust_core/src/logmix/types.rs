//! The cell types' profiles, and what a mixture of them gives each gene.

use ndarray::ArrayView2;

use crate::control::{Result, require};
use crate::design::Design;

/// However far a type drifts, a gene keeps this share of its level.
const LEAST_LEVEL: f64 = 0.05;

/// A point is the log amount of each type, then the position of each drifting type along its drift.
pub struct Types {
    pub(super) genes: usize,
    pub(super) levels: Design,
    /// Squared coefficients of variation between replicates.
    variability: Design,
    /// Relative change of the levels for one standard deviation; one column for each of `drifting`.
    drift: Design,
    drifting: Vec<usize>,
}

/// A mixture, gene by gene. Every vector is padded like a column of `terms`.
pub(super) struct Mixture {
    /// The derivative of `total` by each coordinate of the point. For a log amount, that is what the type adds.
    pub terms: Design,
    pub total: Vec<f64>,
    /// The variance of `total` that differences between replicates imply.
    pub variance: Vec<f64>,
}

impl Types {
    pub fn new(
        levels: ArrayView2<f64>,
        variability: ArrayView2<f64>,
        drift: ArrayView2<f64>,
        drifting: Vec<usize>,
    ) -> Result<Self> {
        let (genes, count) = levels.dim();
        require(genes > 0 && count > 0, "there must be a gene and a cell type")?;
        require(variability.dim() == (genes, count), "the variability must have the shape of the levels")?;
        require(drift.dim() == (genes, drifting.len()), "each drifting type needs one column of drift")?;
        require(drifting.iter().all(|&kind| kind < count), "a drifting type does not exist")?;
        require(
            levels.iter().chain(&variability).all(|value| value.is_finite() && *value >= 0.0),
            "levels and their variability must be finite and not negative",
        )?;
        let [levels, variability, drift] = [Design::new(levels), Design::new(variability), Design::new(drift)];
        Ok(Self { genes, levels, variability, drift, drifting })
    }

    pub fn count(&self) -> usize {
        self.levels.width()
    }

    /// The length of a point.
    pub fn dimension(&self) -> usize {
        self.count() + self.drifting.len()
    }

    /// One value a gene, padded like a column.
    pub(super) fn vector(&self, value: f64) -> Vec<f64> {
        vec![value; self.levels.column(0).len()]
    }

    /// Room for `mix`, with `extra` columns of terms that it leaves alone.
    pub(super) fn mixture(&self, extra: usize) -> Mixture {
        let terms = Design::zeros(self.genes, self.dimension() + extra);
        Mixture { terms, total: self.vector(0.0), variance: self.vector(0.0) }
    }

    #[inline(always)]
    pub(super) fn mix(&self, point: &[f64], mixture: &mut Mixture) {
        let Mixture { terms, total, variance } = mixture;
        total.fill(0.0);
        variance.fill(0.0);
        let length = total.len();
        let (total, variance) = (&mut total[..length], &mut variance[..length]);
        for (kind, log_amount) in point[..self.count()].iter().enumerate() {
            let (amount, levels) = (log_amount.exp(), &self.levels.column(kind)[..length]);
            let variability = &self.variability.column(kind)[..length];
            let Some(index) = self.drifting.iter().position(|&drifting| drifting == kind) else {
                let part = &mut terms.column_mut(kind)[..length];
                for g in 0..length {
                    let value = amount * levels[g];
                    part[g] = value;
                    total[g] += value;
                    variance[g] += value * value * variability[g];
                }
                continue;
            };
            let (position, drift) = (point[self.count() + index], &self.drift.column(index)[..length]);
            for ((slope, level), drift) in terms.column_mut(self.count() + index).iter_mut().zip(levels).zip(drift) {
                *slope = amount * level * if 1.0 + position * drift > LEAST_LEVEL { *drift } else { 0.0 };
            }
            let part = &mut terms.column_mut(kind)[..length];
            for g in 0..length {
                let factor = 1.0 + position * drift[g];
                let value = amount * levels[g] * if factor > LEAST_LEVEL { factor } else { LEAST_LEVEL };
                part[g] = value;
                total[g] += value;
                variance[g] += value * value * variability[g];
            }
        }
    }
}
