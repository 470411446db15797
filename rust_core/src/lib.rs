//! The numerical kernels of decomix. Only `python` knows of Python.

pub mod batch;
pub mod cells;
pub mod cholesky;
pub mod cibersort;
pub mod control;
pub mod delimited;
pub mod design;
pub mod digests;
pub mod dwls;
pub mod epic;
pub mod estimate;
pub mod extremes;
pub mod gene_mixture;
pub mod gene_sets;
pub mod gibbs;
pub mod goodness;
pub mod knn;
pub mod least_squares;
pub mod linear;
pub mod logmix;
pub mod matrix_market;
pub mod metrics;
pub mod music;
pub mod names;
pub mod nnls;
pub mod prism;
pub mod quantiles;
pub mod random;
pub mod ranks;
pub mod sampling;
pub mod simd;
pub mod svr;

#[cfg(feature = "python")]
mod python;
