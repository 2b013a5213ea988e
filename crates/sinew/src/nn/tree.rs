//! Layers on trees.
//!
//! Trees are a [`Topology`](crate::Topology) with edges from parent to child, and a node's children are in the
//! order of their edges. One topology holds any number of trees, so a batch needs no padding.

pub use sinew_nn::tree::{TreeConv, TreeLstm, padded_tree_conv, tree_conv};
