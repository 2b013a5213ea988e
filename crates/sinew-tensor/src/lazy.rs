//! Lazy evaluation: row-wise operations build expressions, which run fused when something needs them.

mod build;
mod cost;
mod explain;
mod expr;
mod hoist;
mod order;
mod pass;
mod plan;
mod program;
mod reduce;

pub(crate) use build::{
    Rows, at_end, elementwise, expect_reuse, expr_of, is_argmax, is_tile_float, lookup, reshaped,
};
pub(crate) use expr::Expr;
pub(crate) use order::upload_edges;
pub(crate) use pass::{read, store, store_together};
pub(crate) use reduce::{RowReduction, aggregate, reduce_together, softmax};
