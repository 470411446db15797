//! The numerical kernels of decomix. Only `python` knows of Python.

pub mod batch;
pub mod control;
pub mod design;
pub mod gibbs;
pub mod goodness;
pub mod least_squares;
pub mod logmix;
pub mod metrics;
pub mod nnls;
pub mod random;
pub mod ranks;
pub mod sampling;
pub mod simd;

#[cfg(feature = "python")]
mod python;
