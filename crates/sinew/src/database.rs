//! Tables with keys and times, and questions about their rows.
//!
//! [`read_database`] reads a folder, a SQLite file or a workbook, and [`Database::new`] takes tables from memory. A
//! [`Question`] makes [`Examples`] from either.

#[doc(hidden)]
pub use sinew_formats::is_generated_shop;
pub use sinew_formats::{
    generated_shop, is_database, read_database, read_database_tables, read_examples, read_schema,
};
pub use sinew_table::{
    Ambiguity, Database, DatabaseSchema, DatabaseTable, DateColumn, DateFormat, ExampleLabels,
    ExampleTables, Examples, ForeignKey, Question, Reference, RowTime, TableSchema, format_time,
    parse_time,
};
