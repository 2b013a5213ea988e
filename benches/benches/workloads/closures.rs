//! Benchmarks of closures.

pub fn register(_: &mut criterion::Criterion) {}
