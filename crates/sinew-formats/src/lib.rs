//! Readers and writers of other programs' files, one module for each format, and named data sets.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod applicable;
#[cfg(feature = "arrow")]
mod arrow;
mod bags;
mod csv_writer;
mod data;
mod data_sets;
mod database;
mod dense;
mod detect;
mod dgl;
mod edge_list;
#[cfg(feature = "excel")]
mod excel;
mod files;
mod format;
mod graphml;
mod gzip;
mod id_list;
mod in_memory;
mod json;
mod limits;
mod matrix;
mod matrix_market;
#[cfg(feature = "smiles")]
mod molecules;
mod node_link;
mod node_table;
mod npy;
mod npz;
mod npz_graph;
mod numeric;
mod numpy;
mod ogb;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod partition;
mod parts;
mod pickle;
mod planetoid;
mod read;
mod reading;
mod records;
mod shares;
#[cfg(any(feature = "excel", feature = "sqlite"))]
mod sheets;
mod sparse;
mod spill;
mod split;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tables;
mod text;
mod trees;
mod tu;
mod typed;
mod write;

#[cfg(feature = "arrow")]
#[doc(hidden)]
pub use self::arrow::read_batches;
#[cfg(feature = "parquet")]
pub use self::parquet::write_parquet;
pub use csv_writer::CsvWriter;
pub use data::GraphData;
pub use data_sets::{DataSets, Download};
pub use database::{
    generated_shop, is_database, is_generated_shop, read_database, read_database_tables,
    read_examples, read_schema,
};
pub use format::Format;
pub use id_list::read_ids;
pub use node_table::read_table;
pub use numpy::{read_npy, read_npz, write_npy, write_npz};
pub use options::ReadOptions;
pub use partition::{Partition, partition};
pub use read::{read_graphs, read_pairs, read_typed_graphs};
pub use typed::TypedData;
pub use write::{WriteOptions, write_graphs};

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::data::GraphDataExt;
}
