//! The tile evaluator. It takes a few rows at a time, applies each instruction of a program to them while they
//! are in the nearest cache, and hands the values to the sinks. Intermediate values never reach memory.

mod action;
mod dot;
mod flat;
mod layout;
mod machine;
mod operation;
mod pass;
mod sink;
mod zip;

pub(crate) use layout::Layout;
pub(crate) use pass::run;
