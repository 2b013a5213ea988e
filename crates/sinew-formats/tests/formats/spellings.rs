//! However a pair of tables is saved, it gives the clean result or an error that names an option; never another result.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::basic::Compression;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sinew_storage::Rng;

use super::binary_tables::{excel_rows, feather, parquet, workbook};
use super::*;

/// The days from Excel's first to the first of 1970, and from there to the first of 2022.
const EXCEL_EPOCH: i32 = 25_569;
const START_OF_2022: i32 = 18_993;

const END_NAMES: [[&str; 2]; 7] = [
    ["source", "target"],
    ["from", "to"],
    ["caller", "callee"],
    ["user_a", "user_b"],
    ["id1", "id2"],
    ["user", "friend"],
    ["wer", "wen"],
];

#[derive(Clone)]
enum Column {
    Ids(Vec<String>),
    Cents(Vec<u32>),
    /// Days since the start of 2022, in its first quarter.
    Days(Vec<i32>),
}

type Named = (String, Column);

/// A small graph, and what reading it must give.
struct Clean {
    edges: Vec<Named>,
    nodes: Vec<Named>,
    /// Each edge's two ids and its amount.
    expected_edges: Vec<(String, String, f64)>,
    /// Each node's id, amount and day.
    expected_nodes: Vec<(String, f64, f64)>,
}

struct Dice(Rng);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Amounts on both sides of a thousand, with or without cents.
    fn cents(&mut self, rows: usize) -> Vec<u32> {
        let unit = self.pick(&[1, 100]);
        (0..rows)
            .map(|_| (10_000 + self.below(200_000) as u32) / unit * unit)
            .collect()
    }
}

fn clean(dice: &mut Dice) -> Clean {
    let count = 8 + dice.below(50);
    let style = dice.below(4);
    let id = |node: usize| match style {
        0 => node.to_string(),
        1 => format!("u{node}"),
        2 => (7001 + 13 * node).to_string(),
        _ => format!(
            "z{}{}",
            char::from(b'a' + (node / 26) as u8),
            char::from(b'a' + (node % 26) as u8)
        ),
    };
    let mut ids: Vec<_> = (0..count).map(id).collect();
    dice.0.shuffle(&mut ids);
    let rows = 2 * count + dice.below(2 * count);
    let [sources, targets] = [(); 2].map(|()| {
        (0..rows)
            .map(|_| ids[dice.below(count)].clone())
            .collect::<Vec<_>>()
    });
    let fees = dice.cents(rows);
    let spends = dice.cents(count);
    let latest_day = dice.pick(&[12, 28]);
    let days: Vec<_> = (0..count)
        .map(|_| dice.pick(&[0, 31, 59]) + dice.below(latest_day) as i32)
        .collect();
    let [source, target] = dice.pick(&END_NAMES);
    let amount = |cents: u32| f64::from(cents) / 100.0;
    Clean {
        expected_edges: (0..rows)
            .map(|row| {
                (
                    sources[row].clone(),
                    targets[row].clone(),
                    amount(fees[row]),
                )
            })
            .collect(),
        expected_nodes: (0..count)
            .map(|row| {
                (
                    ids[row].clone(),
                    amount(spends[row]),
                    f64::from(START_OF_2022 + days[row]),
                )
            })
            .collect(),
        edges: vec![
            (source.into(), Column::Ids(sources)),
            (target.into(), Column::Ids(targets)),
            ("amount".into(), Column::Cents(fees)),
        ],
        nodes: vec![
            ("id".into(), Column::Ids(ids)),
            ("spend".into(), Column::Cents(spends)),
            ("joined".into(), Column::Days(days)),
        ],
    }
}

/// How a text file writes its cells.
struct Locale {
    decimal: &'static str,
    group: &'static str,
    currency: [&'static str; 2],
    date: usize,
    float_ids: bool,
}

impl Locale {
    fn random(dice: &mut Dice) -> Self {
        let (decimal, group) = dice.pick(&[
            (".", ""),
            (".", ","),
            (",", ""),
            (",", "."),
            (",", " "),
            (".", "'"),
        ]);
        let currency = dice.pick(&[["", ""], ["", ""], ["$", ""], ["", " €"]]);
        Self {
            decimal,
            group,
            currency,
            date: dice.below(6),
            float_ids: dice.one_in(6),
        }
    }

    fn amount(&self, cents: u32) -> String {
        let Self {
            decimal,
            group,
            currency: [before, after],
            ..
        } = self;
        let whole = cents / 100;
        let whole = if whole < 1000 {
            whole.to_string()
        } else {
            format!("{}{group}{:03}", whole / 1000, whole % 1000)
        };
        let fraction = if cents.is_multiple_of(100) {
            String::new()
        } else {
            format!("{decimal}{:02}", cents % 100)
        };
        format!("{before}{whole}{fraction}{after}")
    }

    fn date(&self, days: i32) -> String {
        let (month, name, start) = [(3, "Mar", 59), (2, "Feb", 31), (1, "Jan", 0)]
            .into_iter()
            .find(|month| month.2 <= days)
            .unwrap();
        let day = days - start + 1;
        match self.date {
            0 => format!("2022-{month:02}-{day:02}"),
            1 => format!("{day:02}.{month:02}.2022"),
            2 => format!("{day}/{month}/2022"),
            3 => format!("{month}/{day}/2022"),
            4 => format!("{name} {day}, 2022"),
            _ => format!("2022-{month:02}-{day:02}T00:00:00Z"),
        }
    }
}

impl Column {
    fn texts(&self, locale: &Locale) -> Vec<String> {
        match self {
            Self::Ids(ids) if locale.float_ids && ids[0].parse::<i64>().is_ok() => ids
                .iter()
                .map(|id| format!("{id}{}0", locale.decimal))
                .collect(),
            Self::Ids(ids) => ids.clone(),
            Self::Cents(cents) => cents.iter().map(|&cents| locale.amount(cents)).collect(),
            Self::Days(days) => days.iter().map(|&days| locale.date(days)).collect(),
        }
    }

    fn excel_cells(&self) -> Vec<String> {
        match self {
            Self::Ids(ids) => ids.clone(),
            Self::Cents(cents) => cents
                .iter()
                .map(|&cents| (f64::from(cents) / 100.0).to_string())
                .collect(),
            Self::Days(days) => days
                .iter()
                .map(|days| format!("@{}", EXCEL_EPOCH + START_OF_2022 + days))
                .collect(),
        }
    }

    fn array(&self) -> ArrayRef {
        match self {
            Self::Ids(ids) => match ids
                .iter()
                .map(|id| id.parse())
                .collect::<Result<Vec<i64>, _>>()
            {
                Ok(integers) => Arc::new(Int64Array::from(integers)),
                Err(_) => Arc::new(StringArray::from(ids.clone())),
            },
            Self::Cents(cents) => Arc::new(Float64Array::from_iter_values(
                cents.iter().map(|&cents| f64::from(cents) / 100.0),
            )),
            Self::Days(days) => Arc::new(Date32Array::from_iter_values(
                days.iter().map(|days| START_OF_2022 + days),
            )),
        }
    }
}

/// The header and the rows, each as its cells.
fn grid(columns: &[Named], cells: impl Fn(&Column) -> Vec<String>) -> Vec<Vec<String>> {
    let columns: Vec<_> = columns
        .iter()
        .map(|(name, column)| [vec![name.clone()], cells(column)].concat())
        .collect();
    (0..columns[0].len())
        .map(|row| columns.iter().map(|column| column[row].clone()).collect())
        .collect()
}

/// Saves a table in a random way, and returns the extension and the bytes. The last column moves anywhere, and the
/// others keep their order, since nothing but their order may tell a source from a target.
fn save(mut columns: Vec<Named>, rows: usize, dice: &mut Dice) -> (&'static str, Vec<u8>) {
    let last = columns.pop().unwrap();
    columns.insert(dice.below(3), last);
    if dice.one_in(2) {
        let first = dice.below(2);
        let name = dice.pick(&["", "Unnamed: 0", "index", "row_id", "entry"]);
        columns.insert(
            0,
            (
                name.into(),
                Column::Ids((first..first + rows).map(|row| row.to_string()).collect()),
            ),
        );
    }
    if dice.one_in(3) {
        columns
            .iter_mut()
            .for_each(|(name, _)| *name = name.to_uppercase());
    }
    let batch = || {
        RecordBatch::try_from_iter(columns.iter().map(|(name, column)| (name, column.array())))
            .unwrap()
    };
    let (extension, separator) = match dice.below(9) {
        0 => return ("parquet", parquet(&batch(), Compression::SNAPPY)),
        1 => return ("feather", feather(&batch())),
        2 => {
            return (
                "xlsx",
                workbook(&[("Sheet1", excel_rows(&grid(&columns, Column::excel_cells)))]),
            );
        }
        _ => dice.pick(&[
            ("csv", ","),
            ("csv", ";"),
            ("tsv", "\t"),
            ("txt", "\t"),
            ("txt", "|"),
            ("txt", " "),
        ]),
    };
    let locale = Locale::random(dice);
    let quote = |cell: &String| {
        if cell.contains(separator) || cell.is_empty() {
            format!("\"{cell}\"")
        } else {
            cell.clone()
        }
    };
    let lines = grid(&columns, |column| column.texts(&locale))
        .into_iter()
        .map(|row| row.iter().map(quote).collect::<Vec<_>>().join(separator));
    let text = lines.collect::<Vec<_>>().join(dice.pick(&["\n", "\r\n"]));
    (
        extension,
        format!("{}{text}\n", dice.pick(&["", "", "\u{feff}"])).into(),
    )
}

fn check(clean: &Clean, data: &GraphData) -> Result<()> {
    let id = |node| data.node_ids().text(node).unwrap().into_owned();
    let amounts = data.edges().column("amount")?.quantities()?;
    let edges: Vec<_> = data
        .index()
        .edges()
        .zip(amounts)
        .map(|((a, b), amount)| (id(a), id(b), amount))
        .collect();
    assert_eq!(edges, clean.expected_edges);
    let spends = data.nodes().column("spend")?.quantities()?;
    let days = data.nodes().column("joined")?.quantities()?;
    let nodes: Vec<_> = (0..data.num_nodes())
        .map(|node| (id(node), spends[node], days[node]))
        .collect();
    assert_eq!(nodes, clean.expected_nodes);
    Ok(())
}

#[test]
fn any_way_of_saving_tables_gives_the_clean_result_or_names_an_option() {
    const CASES: u32 = 200;
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let refused = Cell::new(0);
    let outcome = TestRunner::new(config).run(&any::<u64>(), |seed| {
        let dice = &mut Dice(Rng::new(seed));
        let clean = clean(dice);
        let (edge_extension, edge_bytes) =
            save(clean.edges.clone(), clean.expected_edges.len(), dice);
        let (node_extension, node_bytes) =
            save(clean.nodes.clone(), clean.expected_nodes.len(), dice);
        let edge_name = format!("edges.{edge_extension}");
        let node_name = format!("nodes.{node_extension}");
        let files = Files::new(&[(&edge_name, edge_bytes), (&node_name, node_bytes)]);
        let options = ReadOptions::new()
            .directed(true)
            .nodes(files.path(&node_name));
        if let Err(error) = files
            .read(&edge_name, options)
            .and_then(|data| check(&clean, &data))
        {
            let settles = [
                "ends",
                "id",
                "decimal_comma",
                "day_first",
                "edge_header",
                "node_header",
            ];
            prop_assert!(
                error
                    .remedies()
                    .iter()
                    .any(|remedy| settles.contains(&remedy.option())),
                "{error}"
            );
            refused.set(refused.get() + 1);
        }
        Ok(())
    });
    outcome.unwrap();
    // Refusing everything would pass too. About a quarter of the cases leave a mark or a date open.
    assert!(2 * refused.get() < CASES, "{} were refused", refused.get());
}
