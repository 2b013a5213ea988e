//! Benchmarks of kernels.

pub fn register(_: &mut criterion::Criterion) {}
