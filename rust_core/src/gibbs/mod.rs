//! The BayesDeBulk Gibbs sampler. `docs/science/bayesdebulk.md` has the model.

mod chain;
mod fractions;
mod layout;
mod model;
mod normal;
mod order;
mod profiles;
mod regression;
mod schedule;
mod strip;
mod summary;
mod truncated;

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use self::chain::Chain;
use self::model::Model;
pub use self::order::{Ranking, rank};
use self::schedule::Step;
use self::strip::LANES;
use self::summary::{BATCHES, Sums, Tails, pool_profiles, pool_shares};
use crate::control::{Cancel, Result, require, require_memory};
use crate::random::stream;

/// The inverse-gamma prior of the noise variances and of the slabs'.
const VARIANCE_SHAPE: f32 = 3.0;
const VARIANCE_RATE: f32 = 1.0;
/// Sums of squares of anything larger would be lost to single precision.
const LARGEST_VALUE: f64 = 1e4;
/// Draws, over all chains, that the intervals and the profiles are taken from.
const THINNED_DRAWS: usize = 1000;
/// The same for more shares than this, whose tails would take too much memory.
const MANY_SHARES: usize = 100_000;
const FEWER_DRAWS: usize = 400;
/// Each side of the 95% credible interval.
const TAIL: f64 = 0.025;

pub struct Data<'a> {
    pub genes: usize,
    pub samples: usize,
    pub types: usize,
    /// Genes x samples; NaN is missing.
    pub y: &'a [f64],
    /// (gene, higher type, lower type).
    pub pairs: &'a [[usize; 3]],
    /// Genes x types.
    pub prior_means: &'a [f64],
}

pub struct Settings {
    /// Sweeps of each chain, the burn-in included.
    pub iterations: usize,
    pub burn_in: usize,
    pub chains: usize,
    pub overrelax: bool,
    /// With this precision in place of 1 the profiles are held near their prior means, and fractions have no spike.
    pub anchor: Option<f32>,
    pub seed: u64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Posterior {
    /// Samples x types: the mean of pi. The next five describe pi over its sample's sum.
    pub fractions: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub r_hat: Vec<f64>,
    pub effective_size: Vec<f64>,
    pub standard_error: Vec<f64>,
    /// Genes x types: the level in a pure sample, and its standard deviation.
    pub profiles: Vec<f64>,
    pub profile_deviations: Vec<f64>,
    /// Halves of chains x samples x types: the mean share.
    pub half_means: Vec<f64>,
}

pub fn sample(data: &Data, settings: &Settings, cancel: &Cancel) -> Result<Posterior> {
    validate(data, settings)?;
    let shares = data.samples * data.types;
    let draws = if shares > MANY_SHARES { FEWER_DRAWS } else { THINNED_DRAWS };
    // The table is laid out twice in single precision, and each chain keeps its sums until all have ended.
    let of_chain = 4 * (shares + data.prior_means.len());
    require_memory(settings.chains.saturating_mul(of_chain).saturating_add(data.y.len()))?;
    let model = Model::new(data, cancel)?;
    let thinned = (settings.iterations - settings.burn_in).min(draws.div_ceil(settings.chains));
    let tails = Mutex::new(Tails::new(model.by_sample.tiles.len() * data.types, thinned * settings.chains, TAIL));
    cancel.begin(settings.chains.saturating_mul(settings.iterations));
    let chains =
        (0..settings.chains).into_par_iter().map(|index| run(&model, settings, index, thinned, &tails, cancel));
    let chains: Vec<Sums> = chains.collect::<Result<_>>()?;
    Ok(pool(model, &chains, tails.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

fn validate(data: &Data, settings: &Settings) -> Result<()> {
    let &Data { genes, samples, types, y, prior_means, .. } = data;
    require(genes > 0 && samples > 0 && types > 0, "there must be a gene, a sample and a cell type")?;
    require(y.len() == genes * samples && prior_means.len() == genes * types, "the arrays' shapes disagree")?;
    require(y.iter().all(|value| value.is_nan() || value.abs() <= LARGEST_VALUE), "a value is too large")?;
    require(prior_means.iter().all(|mean| mean.abs() <= LARGEST_VALUE), "a prior mean is too large")?;
    require(settings.anchor.is_none_or(|anchor| anchor > 0.0 && anchor.is_finite()), "the anchor must be positive")?;
    require(settings.chains > 0, "there must be a chain")?;
    require(settings.iterations.saturating_sub(settings.burn_in) >= BATCHES, "too few sweeps follow the burn-in")
}

fn run(
    model: &Model,
    settings: &Settings,
    index: usize,
    thinned: usize,
    tails: &Mutex<Tails>,
    cancel: &Cancel,
) -> Result<Sums> {
    let mut chain = Chain::new(model, settings.anchor.is_none(), cancel, stream(settings.seed, index as u64));
    for sweep in 0..settings.burn_in {
        chain.sweep(Step::at(sweep, settings, model.sample_order.len()))?;
    }
    let step = Step::at(settings.burn_in, settings, model.sample_order.len());
    let (mut sums, kept) = (Sums::new(model), settings.iterations - settings.burn_in);
    for sweep in 0..kept {
        chain.sweep(step)?;
        sums.add_shares(model, &chain);
        let ends_one_of = |parts: usize| (sweep + 1) * parts / kept > sweep * parts / kept;
        if ends_one_of(thinned) {
            sums.add_profiles(&chain);
            tails.lock().unwrap_or_else(PoisonError::into_inner).add(&sums.latest);
        }
        if ends_one_of(BATCHES) {
            sums.end_batch();
        }
    }
    Ok(sums)
}

fn pool(model: Model, chains: &[Sums], tails: Tails) -> Posterior {
    // The tiles and then the tails are let go first, or the summaries would add to the peak of memory.
    drop((model.by_gene, model.by_sample));
    let mut posterior = Posterior::default();
    for (cell, lane) in places(&model.sample_order, model.types) {
        let (pooled, [lower, upper]) = (pool_shares(chains, cell, lane), tails.interval(cell, lane));
        posterior.fractions.push(pooled.fraction);
        posterior.lower.push(lower);
        posterior.upper.push(upper);
        posterior.r_hat.push(pooled.r_hat);
        posterior.effective_size.push(pooled.effective_size);
        posterior.standard_error.push(pooled.standard_error);
    }
    drop(tails);
    for (chain, half) in chains.iter().flat_map(|chain| [(chain, 0), (chain, 1)]) {
        let shares = places(&model.sample_order, model.types);
        posterior.half_means.extend(shares.map(|(cell, lane)| chain.half_mean(half, cell, lane)));
    }
    let profiles = places(&model.gene_order, model.types).map(|(cell, lane)| pool_profiles(chains, cell, lane));
    (posterior.profiles, posterior.profile_deviations) = profiles.unzip();
    posterior
}

/// Where each unit's types stand among the tiles, in the caller's order.
fn places(order: &[usize], types: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &unit)| positions[unit] = position);
    positions.into_iter().flat_map(move |at| (0..types).map(move |k| (at / LANES * types + k, at % LANES)))
}
