//! Deferral: row-wise operations build expressions, which run a tile at a time when something needs them.

mod ends;
mod explain;
mod expr;
mod order;
mod plan;
mod rewrite;
mod rows;

pub(crate) use ends::{aggregate, outer, softmax, total};
pub(crate) use expr::Expr;
pub(crate) use plan::{read, store};
pub(crate) use rows::{Rows, at_end, elementwise, is_lane, is_winner, reshaped};
