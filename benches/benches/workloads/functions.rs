//! Benchmarks of functions.

pub fn register(_: &mut criterion::Criterion) {}
