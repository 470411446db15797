//! The half of the sweep that draws each gene's cell-type means and its noise.

use multiversion::multiversion;
use rand::RngExt as _;
use rand_distr::Gamma;

use super::lanes::{LANES, LaneRandom, Lanes, max, min};
use super::layout::Tile;
use super::order::{Neighbours, Order};
use super::regression::{Design, Pass};
use super::truncated::Truncated;
use super::{VARIANCE_RATE, VARIANCE_SHAPE};

/// What is fixed about one tile of genes.
pub struct Genes {
    neighbours: Vec<Neighbours>,
    /// One entry a type.
    prior_means: Vec<Lanes>,
    levels: Vec<Lanes>,
    squares: Lanes,
    /// One entry a gene: its noise precision, up to the rate.
    precisions: Vec<Gamma<f32>>,
}

impl Genes {
    /// `orders` and `observed` (how many samples) have one entry a gene.
    pub fn new(tile: &Tile, orders: &[&Order], observed: &[usize], prior_means: Vec<Lanes>) -> Self {
        let types = prior_means.len();
        let mut levels = vec![Lanes::ZERO; types];
        for (lane, order) in orders.iter().enumerate() {
            levels.iter_mut().zip(order.levels(types)).for_each(|(levels, level)| levels[lane] = level as f32);
        }
        let squares = Lanes::from_fn(|i| tile.values.iter().map(|row| f64::from(row[i]).powi(2)).sum::<f64>() as f32);
        let precision =
            |&count: &usize| Gamma::new(VARIANCE_SHAPE + count as f32 / 2.0, 1.0).expect("a positive shape");
        let neighbours = Neighbours::of_tile(types, orders.iter().copied());
        Self { neighbours, prior_means, levels, squares, precisions: observed.iter().map(precision).collect() }
    }
}

/// One chain's state for one tile of genes.
pub struct Profiles {
    /// mu, one entry a type.
    pub means: Vec<Lanes>,
    /// 1 / sigma^2.
    pub precision: Lanes,
    /// The narrowest gap of any constraint.
    pub least_gap: f32,
    random: LaneRandom,
}

impl Profiles {
    /// Start about each gene's prior level, with every constraint met by more than `margin`.
    pub fn new(genes: &Genes, margin: f32, random: LaneRandom) -> Self {
        let types = genes.levels.len() as f32;
        let mut centre = Lanes::ZERO;
        genes.prior_means.iter().for_each(|means| centre.add_scaled(means, 1.0 / types));
        genes.levels.iter().for_each(|levels| centre.add_scaled(levels, -2.0 * margin / types));
        let means = genes.levels.iter().map(|level| Lanes::from_fn(|i| centre[i] + 2.0 * margin * level[i])).collect();
        Self { means, precision: Lanes::splat(1.0), least_gap: margin, random }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn update(state: &mut Profiles, genes: &Genes, tile: &Tile, design: &Design, pass: &mut Pass, step: Step) {
    let Profiles { means, precision, random, .. } = state;
    let (mut squares, mut gaps) = (genes.squares, Lanes::splat(f32::INFINITY));
    pass.begin(tile, design, means);
    for (k, (neighbours, prior)) in genes.neighbours.iter().zip(&genes.prior_means).enumerate() {
        let likelihood = pass.given_others(tile, design, means, k);
        let (mut floor, mut ceiling) = (Lanes::splat(f32::NEG_INFINITY), Lanes::splat(f32::INFINITY));
        neighbours.tighten(0, means, &mut floor, &mut ceiling);
        // The earlier types will not move again, so the gaps to them are final.
        let (final_floor, final_ceiling) = (floor, ceiling);
        neighbours.tighten(1, means, &mut floor, &mut ceiling);
        let target = Truncated {
            linear: Lanes::from_fn(|i| likelihood.linear[i].mul_add(precision[i], prior[i])),
            precision: Lanes::from_fn(|i| likelihood.quadratic[i].mul_add(precision[i], 1.0)),
            lower: Lanes::from_fn(|i| floor[i] + step.margin),
            upper: Lanes::from_fn(|i| ceiling[i] - step.margin),
        };
        let (before, mean) = (means[k], &mut means[k]);
        target.step(mean, step.jitter, random);
        pass.moved(k, &before, mean);
        likelihood.explain(mean, &mut squares);
        for i in 0..LANES {
            gaps[i] = min(gaps[i], min(mean[i] - final_floor[i], final_ceiling[i] - mean[i]));
        }
    }
    pass.add_ragged_squares(tile, design, &mut squares);
    for (i, gamma) in genes.precisions.iter().enumerate() {
        precision[i] = step.heat * random.scalar.sample(gamma) / (VARIANCE_RATE + max(squares[i], 0.0) / 2.0);
    }
    state.least_gap = gaps.iter().copied().fold(f32::INFINITY, min);
}

#[derive(Clone, Copy)]
pub struct Step {
    pub margin: f32,
    pub jitter: f32,
    pub heat: f32,
}
