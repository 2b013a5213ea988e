//! Databases: their schemas, their files, and the examples that questions make of them.

mod files;
mod keys;
#[cfg(feature = "sqlite")]
mod labels;
mod public;
mod questions;
#[cfg(feature = "sqlite")]
mod sqlite;
mod times;

use sinew_formats::{ReadOptions, read_database};
use sinew_storage::Result;
use sinew_table::{Database, format_time};

use crate::Files;

const CUSTOMERS: (&str, &str) = ("customers.csv", "id,city\n1,Oslo\n2,Lima\n3,Pune\n");
const ORDERS: (&str, &str) = (
    "orders.csv",
    "order_id,customer_id,date,amount,status\n\
     10,1,2024-01-01,5,paid\n11,2,2024-01-02,7,paid\n12,1,2024-01-15,1,open\n13,3,2024-01-24,2,Paid\n\
     14,1,2024-02-03,,paid\n15,2,2024-02-09,4,open\n16,2,2024-02-10 08:00,3,paid\n",
);

fn try_open_with(files: &[(&str, &str)], options: ReadOptions) -> Result<Database> {
    read_database(Files::new(files).path(""), &options)
}

fn open(files: &[(&str, &str)]) -> Database {
    try_open_with(files, ReadOptions::new()).unwrap()
}

fn refusal(files: &[(&str, &str)]) -> String {
    try_open_with(files, ReadOptions::new())
        .unwrap_err()
        .to_string()
}

/// Each table as `name(key; column>table; time)`.
fn outline(database: &Database) -> Vec<String> {
    let tables = database.tables().iter().map(|table| {
        let keys = table
            .references()
            .iter()
            .map(|key| format!("{}>{}", key.column(), key.table()));
        let keys = Vec::from_iter(keys).join(" ");
        let time = table.time().unwrap_or_default();
        format!(
            "{}({}; {keys}; {time})",
            table.name(),
            table.key().join(",")
        )
    });
    tables.collect()
}

fn features<'a>(database: &'a Database, table: &str) -> Vec<&'a str> {
    let columns = database.table(table).unwrap().features();
    columns.iter().map(|column| column.name()).collect()
}

/// A time that is unknown is empty.
fn dates(times: &[i64]) -> Vec<String> {
    times.iter().copied().map(format_time).collect()
}

fn row_times(database: &Database, table: &str) -> Vec<String> {
    dates(database.table(table).unwrap().times().unwrap())
}
