//! Reverse-mode differentiation.

mod backward;
mod check;
mod gradients;
mod tape;

pub use backward::{Backward, Gradient, grad, into_gradients};
pub use check::GradientCheck;
pub use gradients::{GradientId, Gradients, stored_gradient};
pub(crate) use tape::{Link, extend_tape};
pub use tape::{Reads, leaf, leaf_version, new_leaf_id};
