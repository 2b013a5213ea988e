//! Saving, loading and foreign formats.

pub use sinew_io::{check_writable, load, load_from, save, save_to, stored_type, write_atomically};
