//! Layers on trees.

mod conv;
mod convolve;
mod forest;
mod lstm;
mod padded;
#[cfg(test)]
mod tests;
mod windows;

pub use conv::TreeConv;
pub use convolve::{padded_tree_conv, tree_conv};
pub use lstm::TreeLstm;
