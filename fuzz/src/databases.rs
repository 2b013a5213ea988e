//! A small database with keys, times and a column of every kind.

use sinew::Result;
use sinew::database::{Database, DatabaseSchema, format_time};
use sinew::io::{DataColumn, Table};

/// It has the tables and columns of the stored models' database.
pub fn library(schema: &DatabaseSchema) -> Result<Database> {
    let texts =
        |name, rows, cell: fn(usize) -> String| DataColumn::from_texts(name, (0..rows).map(cell));
    let readers = Table::new([
        texts("id", 4, |at| format!("r{at}")),
        texts("branch", 4, |at| ["east", "west"][at % 2].into()),
    ])?;
    let books = Table::new([
        texts("id", 3, |at| format!("b{at}")),
        texts("tags", 3, |at| ["a|b", "b|c", "c"][at].into()),
    ])?;
    let loans = Table::new([
        texts("reader_id", 12, |at| format!("r{}", at * at % 7 % 4)),
        texts("book_id", 12, |at| format!("b{}", at % 3)),
        texts("date", 12, |at| day(at * 4)),
        texts("returned_at", 12, |at| day(at * 4 + at % 5)),
        texts("fee", 12, |at| (1 << at).to_string()),
        texts("note", 12, |at| format!("copy {at}")),
    ])?;
    Database::new(
        [("readers", readers), ("books", books), ("loans", loans)],
        schema,
    )
}

fn day(number: usize) -> String {
    format_time(1_704_067_200 + 86_400 * number as i64)
}
