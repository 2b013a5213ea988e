//! Benchmarks of training.

pub fn register(_: &mut criterion::Criterion) {}
