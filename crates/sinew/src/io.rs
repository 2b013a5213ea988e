//! Saving, loading and foreign formats.
//!
//! [`save`] and [`load`] store any serde value in Sinew's native format. With the `formats` feature, `read_graphs`
//! reads other programs' graph files.

#[cfg(any(feature = "arrow", feature = "parquet"))]
#[doc(hidden)]
pub use sinew_formats::read_batches;
#[cfg(feature = "parquet")]
pub use sinew_formats::write_parquet;
#[cfg(feature = "formats")]
pub use sinew_formats::{
    CsvWriter, Format, GraphData, ReadOptions, TypedData, WriteOptions, read_graphs, read_ids,
    read_npy, read_npz, read_pairs, read_table, read_typed_graphs, write_graphs, write_npy,
    write_npz,
};
pub use sinew_io::{
    check_writable, load, load_from, read_safetensors, remove_unfinished_files, save, save_to,
    stored_type, verify_stored, write_atomically, write_safetensors,
};
#[cfg(feature = "formats")]
pub use sinew_table::{ColumnKind, DataColumn, Role, Table, UnlistedNodes};
