//! The tile evaluator. It takes a few rows at a time, applies each operation of a program to them while
//! they are in the nearest cache, and hands the result to a sink. Intermediate values never reach memory.

mod dot;
mod machine;
mod operation;
mod program;
mod sink;

pub use operation::Operation;
pub use program::{Program, Slot};
pub use sink::Sink;
