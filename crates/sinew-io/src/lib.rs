//! Sinew's native container, and readers of graph and tensor formats.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod atomic;
#[cfg(feature = "formats")]
mod data;
#[cfg(feature = "formats")]
mod formats;
#[cfg(feature = "formats")]
mod limits;
mod native;
mod safetensors;
#[cfg(all(test, feature = "formats"))]
mod testing;
#[cfg(feature = "formats")]
mod text;

pub use self::safetensors::{read_safetensors, write_safetensors};
pub use atomic::{check_writable, write_atomically};
pub use native::{load, load_from, save, save_to, stored_type};
#[cfg(feature = "formats")]
pub use {
    data::GraphData,
    data::column::{ColumnKind, DataColumn, Role},
    data::options::ReadOptions,
    data::table::Table,
    formats::csv_writer::CsvWriter,
    formats::node_table::read_table,
    formats::numpy::{read_npy, read_npz, write_npy, write_npz},
    formats::write::{WriteOptions, write_graphs},
    formats::{Format, read_graphs},
};
