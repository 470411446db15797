//! The logmix model.
