//! Which kernels carry out a program or a primitive.
//!
//! No thread has more than a bounded number of terms, and no two write the same place. Longer sums are cut into
//! blocks whose bounds follow from the shapes and the graph alone, so every run adds in the same order.

mod arrays;
mod multiply;
mod pass;
mod primitive;
mod reduce;
mod schedule;

pub(crate) use self::arrays::words_of;
pub(crate) use self::pass::program;
pub(crate) use self::primitive::primitive;
pub(crate) use self::schedule::Schedule;
