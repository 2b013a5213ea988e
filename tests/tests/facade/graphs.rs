//! Tests of `graphs`.
