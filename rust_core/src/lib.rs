//! The numerical kernels of decomix. Only `python` knows of Python.

pub mod control;
pub mod gibbs;
pub mod logmix;
pub mod random;

#[cfg(feature = "python")]
mod python;
