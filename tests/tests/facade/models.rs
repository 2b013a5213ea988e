//! Models that Sinew does not ship, written as the manual teaches.

mod forces;
mod gcnii;
mod label_propagation;
