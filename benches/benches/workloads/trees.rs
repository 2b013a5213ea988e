//! Benchmarks of trees.

pub fn register(_: &mut criterion::Criterion) {}
