//! Training on a database, and what its model may see.

mod learning;
mod past;
mod querying;

use sinew_table::{
    Database, DatabaseSchema, ExampleTables, Question, RowTime, TableSchema, format_time,
};
use sinew_tasks::{Metric, Predictions, train_on_database};

use super::*;

const DAY: i64 = 86_400;
/// The first of January 2024.
const START: i64 = 1_704_067_200;
const DAYS: usize = 120;

fn day(number: usize) -> i64 {
    START + number as i64 * DAY
}

fn dates(name: &str, rows: usize, mut number: impl FnMut(usize) -> usize) -> DataColumn {
    texts(name, rows, |row| format_time(day(number(row))))
}

fn ids(name: &str, rows: usize, mut id: impl FnMut(usize) -> usize) -> DataColumn {
    texts(name, rows, |row| (id(row) + 1).to_string())
}

fn database<const N: usize>(
    tables: [(&str, Vec<DataColumn>); N],
    schema: &DatabaseSchema,
) -> Database {
    let tables = tables.map(|(name, columns)| (name, Table::new(columns).unwrap()));
    Database::new(tables, schema).unwrap()
}

/// Noise in every shape that a database has: many rows on one day, keys that are blank or lead to later rows, a table
/// that refers to itself, one that takes its time from another, and a date that passes after its row's own.
fn tangle(seed: u64, change: impl Fn(&mut [(&str, Vec<DataColumn>)])) -> Database {
    let rng = &mut Rng::new(seed);
    let [customers, products, orders, lines] =
        [25, 12, 300, 400].map(|rows| rows + rng.below(rows));
    let days = Vec::from_iter((0..orders).map(|_| rng.below(DAYS)));
    let key = |name: &str, rows: usize, targets: usize, rng: &mut Rng| {
        texts(name, rows, |row| match row % 17 {
            16 => String::new(),
            _ => (1 + rng.below(targets)).to_string(),
        })
    };
    let of_customers = vec![
        ids("id", customers, |row| row),
        key("customer_id", customers, customers, rng),
        dates("created_at", customers, |_| rng.below(DAYS / 3)),
        texts("plan", customers, |_| ["free", "paid"][rng.below(2)]),
    ];
    let of_products = vec![
        ids("id", products, |row| row),
        dates("created_at", products, |row| row % 2 * rng.below(DAYS)),
        texts("tags", products, |_| ["a|b", "b", "c|a"][rng.below(3)]),
    ];
    let of_orders = vec![
        ids("id", orders, |row| row),
        key("customer_id", orders, customers, rng),
        key("product_id", orders, products, rng),
        dates("date", orders, |row| days[row]),
        dates("shipped_at", orders, |row| days[row] + rng.below(20)),
        numbers("amount", orders, |_| rng.normal().exp()),
        texts("rating", orders, |_| ["good", "bad"][rng.below(2)]),
    ];
    let of_lines = vec![
        ids("order_id", lines, |_| rng.below(orders)),
        key("product_id", lines, products, rng),
        numbers("quantity", lines, |_| rng.below(4) as f64),
    ];
    let mut tables = [
        ("customers", of_customers),
        ("products", of_products),
        ("orders", of_orders),
        ("lines", of_lines),
    ];
    change(&mut tables);
    let lines = TableSchema::new("lines").time(RowTime::From(vec!["order_id".into()]));
    database(tables, &DatabaseSchema::new().table(lines))
}

fn ask(expression: &str) -> Question {
    Question::predict("customers", expression, "10d").unwrap()
}

fn try_learn(
    database: &Database,
    question: &Question,
    examples: Option<&ExampleTables>,
    options: &TrainOptions,
) -> Result<(Model, Report)> {
    train_on_database(database, question, examples, options, |_| Continue(()))
}

fn learn(database: &Database, question: &Question, options: &TrainOptions) -> (Model, Report) {
    try_learn(database, question, None, options).unwrap()
}

/// Each row's id, and the bits of its probabilities or its number.
fn rows_of(predictions: &Predictions) -> Vec<(String, Vec<u64>)> {
    let row = |row| {
        let probabilities = predictions.probabilities(row).unwrap_or_default().iter();
        let values = probabilities
            .map(|&it| f64::from(it))
            .chain(predictions.value(row));
        let id = predictions.ids().text(row).unwrap().into_owned();
        (id, values.map(f64::to_bits).collect())
    };
    (0..predictions.num_rows()).map(row).collect()
}

/// An example for each of the first 25 customers on every tenth day from the fortieth.
fn ready_examples(mut label: impl FnMut(usize, usize) -> bool) -> ExampleTables {
    let rows = 25 * 8;
    let when = |row: usize| 40 + row / 25 * 10;
    let columns = [
        ids("customer_id", rows, |row| row % 25),
        dates("date", rows, when),
        texts("won", rows, |row| label(row % 25, when(row)).to_string()),
    ];
    ExampleTables::Whole(Table::new(columns).unwrap())
}
