//! Graph structure.
