//! On random databases, the examples that a question makes are SQLite's answer to it.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rusqlite::Connection;
use sinew_formats::{ReadOptions, read_database};
use sinew_storage::Rng;
use sinew_table::{Database, ExampleLabels, Examples, Question};

use crate::Files;

const START: i64 = 1_700_006_400;
const SCHEMA: &str = "tables.lines.time_from = 'order_id'";

/// A question as Sinew takes it, and in parts of SQL for SQLite.
#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    /// Whether the lines of orders are counted, which are two keys from the entity.
    of_lines: bool,
    aggregate: &'static str,
    comparison: &'static str,
    condition: Option<&'static str>,
    hours: i64,
}

fn cases() -> impl Strategy<Value = Case> {
    let aggregates =
        prop::sample::select(&["rows", "count", "sum", "mean", "min", "max", "list"][..]);
    let comparisons =
        prop::sample::select(&["", "", "= 0", "!= 1", "> 1", ">= 2.5", "< 1", "<= 2"][..]);
    let conditions = [
        "orders.status = 'paid'",
        "orders.status != 'open'",
        "orders.amount > 0.5",
        "products.kind <= 1",
    ];
    let conditions = prop::option::of(prop::sample::select(conditions.to_vec()));
    let hours = prop::sample::select(&[18, 24, 72, 120][..]);
    (
        any::<u64>(),
        any::<bool>(),
        aggregates,
        comparisons,
        conditions,
        hours,
    )
        .prop_map(
            |(seed, of_lines, aggregate, comparison, condition, hours)| Case {
                seed,
                of_lines,
                aggregate,
                comparison: if aggregate == "list" { "" } else { comparison },
                condition,
                hours,
            },
        )
}

/// Keys are null or dangling now and then, and many times fall on the edge of a window.
fn fill(connection: &Connection, rng: &mut Rng) {
    let mut sql = String::from(
        "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN;
         CREATE TABLE customers (id PRIMARY KEY);
         CREATE TABLE products (id PRIMARY KEY, kind);
         CREATE TABLE orders (id PRIMARY KEY, customer_id REFERENCES customers, product_id REFERENCES products, created_at, amount, status);
         CREATE TABLE lines (order_id REFERENCES orders, product_id REFERENCES products, amount);",
    );
    let customers = 1 + rng.below(8);
    let orders = 10 + rng.below(70);
    let cell = |rng: &mut Rng, text: String| {
        if rng.below(8) == 0 {
            "NULL".into()
        } else {
            text
        }
    };
    let key = |rng: &mut Rng, count: usize| {
        let key = (7 * rng.below(count + 1)).to_string();
        cell(rng, key)
    };
    let amount = |rng: &mut Rng| {
        let amount = (rng.below(17) as f64 / 4.0 - 1.0).to_string();
        cell(rng, amount)
    };
    for id in (0..customers).rev() {
        sql += &format!("INSERT INTO customers VALUES ({});", 7 * id);
    }
    for id in 0..4 {
        sql += &format!(
            "INSERT INTO products VALUES ({}, {});",
            7 * id,
            rng.below(3)
        );
    }
    for id in 0..orders {
        let time = START + 21_600 * rng.below(120) as i64 - i64::from(rng.below(4) == 0);
        let status = ["'paid'", "'open'", "'lost'", "NULL"][rng.below(4)];
        let keys = [key(rng, customers), key(rng, 4)].join(", ");
        sql += &format!(
            "INSERT INTO orders VALUES ({}, {keys}, datetime({time}, 'unixepoch'), {}, {status});",
            7 * id,
            amount(rng)
        );
    }
    for _ in 0..2 * orders {
        sql += &format!(
            "INSERT INTO lines VALUES ({}, {}, {});",
            key(rng, orders),
            key(rng, 4),
            amount(rng)
        );
    }
    connection.execute_batch(&(sql + "COMMIT")).unwrap();
}

impl Case {
    fn table(&self) -> &str {
        if self.of_lines { "lines" } else { "orders" }
    }

    fn question(&self) -> Question {
        let table = self.table();
        let expression = match self.aggregate {
            "rows" => format!("count({table})"),
            "list" => format!("list({table}.product_id)"),
            name => format!("{name}({table}.amount)"),
        };
        let question = Question::predict(
            "customers",
            &(expression + self.comparison),
            &format!("{}h", self.hours),
        );
        self.condition
            .into_iter()
            .try_fold(question.unwrap(), Question::condition)
            .unwrap()
    }

    /// The id, time and label of every example, by time and row.
    fn answer(&self, connection: &Connection) -> Vec<(String, i64, String)> {
        let table = self.table();
        let span = self.hours * 3600;
        let source = if self.of_lines {
            "lines JOIN orders ON orders.id = lines.order_id"
        } else {
            "orders"
        };
        let rows = format!("{source} LEFT JOIN products ON products.id = {table}.product_id");
        let time = "unixepoch(orders.created_at)";
        let value = match self.aggregate {
            "rows" => "count(*)".into(),
            "sum" => format!("total({table}.amount)"),
            "mean" => format!("avg({table}.amount)"),
            "list" => {
                "coalesce(group_concat(DISTINCT products.id ORDER BY products.id), '')".into()
            }
            name => format!("{name}({table}.amount)"),
        };
        let end = if span % 86_400 == 0 {
            "/ 86400 * 86400"
        } else {
            ""
        };
        let sql = format!(
            "WITH RECURSIVE steps(t) AS (
                SELECT (SELECT max({time}) FROM {source}) {end} - {span} UNION SELECT t - {span} FROM steps WHERE t > {START} - 1)
             SELECT c.id, t, (SELECT {value} {} FROM {rows}
                WHERE customer_id = c.id AND {time} >= t AND {time} < t + {span} AND {}) AS label
             FROM customers c, steps
             WHERE EXISTS (SELECT 1 FROM {source} WHERE customer_id = c.id AND {time} < t) AND label IS NOT NULL
             ORDER BY t, c.rowid",
            self.comparison,
            self.condition.unwrap_or("1"),
        );
        let example = |row: &rusqlite::Row| {
            let label = match row.get::<_, f64>(2) {
                Ok(number) if self.comparison.is_empty() => number.to_string(),
                Ok(number) => (number == 1.0).to_string(),
                Err(_) => row.get(2)?,
            };
            Ok((row.get::<_, i64>(0)?.to_string(), row.get(1)?, label))
        };
        let mut statement = connection.prepare(&sql).unwrap();
        statement
            .query_map([], example)
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }
}

fn listed(database: &Database, examples: &Examples) -> Vec<(String, i64, String)> {
    let id = |table: usize, row: u32| {
        database.tables()[table]
            .ids()
            .text(row as usize)
            .unwrap()
            .into_owned()
    };
    let label = |at: usize| match &examples.labels {
        ExampleLabels::Classes(it) | ExampleLabels::Numbers(it) => {
            it.text(at).unwrap().into_owned()
        }
        ExampleLabels::Lists {
            table,
            offsets,
            items,
        } => Vec::from_iter(
            items[offsets[at]..offsets[at + 1]]
                .iter()
                .map(|&row| id(*table, row)),
        )
        .join(","),
        other => panic!("{other:?}"),
    };
    let example = |at: usize| {
        (
            id(examples.entity, examples.rows[at]),
            examples.times[at],
            label(at),
        )
    };
    (0..examples.len()).map(example).collect()
}

/// Whether the question had an answer to compare.
fn check(case: &Case) -> bool {
    let files = Files::new(&[("schema.toml", SCHEMA)]);
    let connection = Connection::open(files.path("shop.db")).unwrap();
    fill(&connection, &mut Rng::new(case.seed));
    let question = case.question();
    let database = read_database(
        files.path("shop.db"),
        &ReadOptions::new().schema(files.path("schema.toml")),
    );
    let database = database.unwrap().for_question(&question).unwrap();
    let expected = case.answer(&connection);
    let examples = match question.examples(&database) {
        Ok(examples) => examples,
        Err(error) => {
            // It may refuse only if there are too few times, or one label at the first, which always trains.
            let times = Vec::from_iter(expected.chunk_by(|a, b| a.1 == b.1));
            assert!(
                times.len() < 3 || times[0].iter().all(|it| it.2 == times[0][0].2),
                "{error}"
            );
            return false;
        }
    };
    assert_eq!(listed(&database, &examples), expected);

    let parts = examples.split.as_ref().unwrap();
    assert_eq!(parts.concat(), Vec::from_iter(0..examples.len() as u32));
    for pair in parts.windows(2) {
        let closed = pair[0]
            .iter()
            .map(|&at| examples.known_at[at as usize])
            .max()
            .unwrap();
        assert!(closed <= examples.times[pair[1][0] as usize]);
    }
    true
}

#[test]
fn generated_labels_equal_sqlites_answer_to_the_same_question() {
    let config = Config {
        cases: 300,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let compared = std::cell::Cell::new(0);
    let count = |case| {
        compared.set(compared.get() + usize::from(check(&case)));
        Ok(())
    };
    runner.run(&cases(), count).unwrap();
    assert!(
        compared.get() >= 200,
        "only {} questions had an answer",
        compared.get()
    );
}
