//! Sinew's CPU kernels.
