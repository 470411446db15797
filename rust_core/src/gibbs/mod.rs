//! The BayesDeBulk Gibbs sampler.
