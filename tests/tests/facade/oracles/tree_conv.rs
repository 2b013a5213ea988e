//! Tests of `tree_conv`.
