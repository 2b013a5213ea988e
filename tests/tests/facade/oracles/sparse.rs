//! Tests of `sparse`.
