//! Reverse-mode differentiation.

mod backward;
mod check;
mod gradients;
mod rule;
mod tape;
mod walk;

pub use backward::{Tape, grad, grad_or_zeros, into_gradients};
pub use check::GradientCheck;
pub use gradients::{GradientId, Gradients, stored_gradient};
pub use rule::{Backward, Gradient};
pub(crate) use tape::{Link, extend_tape, with_shortcut};
pub use tape::{Reads, leaf, leaf_version, new_leaf_id};
