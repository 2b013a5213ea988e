//! The graphs that the benchmarks share.
