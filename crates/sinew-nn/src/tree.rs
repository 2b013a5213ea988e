//! Layers on trees.

mod conv;
mod convolve;
mod lstm;
mod padded;
#[cfg(test)]
mod tests;

pub use conv::TreeConv;
pub use convolve::{padded_tree_conv, tree_conv};
pub use lstm::TreeLstm;
