//! Benchmarks of structure.

pub fn register(_: &mut criterion::Criterion) {}
