//! From the columns of a data set to labels and matrices of features.

mod coding;
mod describe;
pub mod digest;
mod encoder;
mod matrix;
mod roles;
mod scale;
mod schema;
mod target;

pub use describe::{ColumnSummary, DegreeSummary, Description, describe};
pub use encoder::Feature;
pub use matrix::{Matrix, gather};
pub use roles::{Columns, Roles, column, option_for};
pub use scale::Scale;
pub use schema::{Encoded, FittingRows, Schema};
pub use target::Target;
