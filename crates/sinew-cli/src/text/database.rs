//! Describing a database: its tables, keys and times, what stays open, and a schema file to edit.

use sinew::database::{Ambiguity, Database, DatabaseTable, format_time};

use super::number::{count, counted};
use super::{Facts, Grid, Spelling, escape, escape_document, list, shorten};

const MAX_NAME: usize = 60;

pub fn summary(database: &Database, is_generated: bool, spelling: &dyn Spelling) -> String {
    let tables = database.tables();
    let mut facts = Facts::default();
    if is_generated {
        facts.add("Source", "a generated shop: none of it is real");
    }
    facts.add("Database", size(database));
    let times = || tables.iter().filter_map(DatabaseTable::times).flatten();
    if let Some(&first) = times().min().filter(|&&first| first != i64::MAX) {
        let last = format_time(database.now() - 1);
        facts.add("Times", format!("{} to {last}", format_time(first)));
    }
    let mut parts = vec![facts.to_string(), table_grid(tables).to_string()];
    parts.push(match num_keys(tables) {
        0 => {
            "No table refers to another. If one of them is a list of edges, name its file.\n".into()
        }
        _ => key_grid(tables).to_string(),
    });
    parts.push(column_grid(tables).to_string());
    parts.extend(open(&database.ambiguities()));
    let option = spelling.option("schema", None);
    parts.push(format!("# The schema. To change it, save these lines as sinew.toml in the folder, or as a file for {option}.\n"));
    parts.push(escape_document(&database.schema_file()));
    parts.join("\n")
}

pub fn size(database: &Database) -> String {
    let tables = database.tables();
    let rows = tables.iter().map(DatabaseTable::num_rows).sum();
    let size = [
        counted(tables.len(), "table"),
        counted(rows, "row"),
        counted(num_keys(tables), "foreign key"),
    ];
    size.join(", ")
}

fn num_keys(tables: &[DatabaseTable]) -> usize {
    tables.iter().map(|it| it.references().len()).sum()
}

fn name(name: &str) -> String {
    shorten(name, MAX_NAME).into()
}

fn table_grid(tables: &[DatabaseTable]) -> Grid {
    let row = |table: &DatabaseTable| {
        let mut own = name(table.name());
        if table.is_virtual() {
            own += " (virtual)";
        }
        let key = list(table.key().iter().map(|it| name(it)));
        vec![
            own,
            key,
            name(table.time().unwrap_or("none")),
            count(table.num_rows()),
        ]
    };
    Grid::new(["Table", "Key", "Time", "Rows"], 3, tables.iter().map(row))
}

fn key_grid(tables: &[DatabaseTable]) -> Grid {
    let rows = tables.iter().flat_map(|table| {
        table.references().iter().map(|key| {
            let column = format!("{}.{}", name(table.name()), name(key.column()));
            vec![
                column,
                name(key.table()),
                count(key.num_null()),
                count(key.num_dangling()),
            ]
        })
    });
    Grid::new(["Foreign key", "Refers to", "Null", "Dangling"], 2, rows)
}

fn column_grid(tables: &[DatabaseTable]) -> Grid {
    let row = |table: &DatabaseTable| {
        let features = table.features().iter().map(|it| name(it.name()));
        let dates = table
            .dates()
            .iter()
            .map(|it| name(it.name()) + " (once passed)");
        let mut text = list(Vec::from_iter(features.chain(dates)));
        for (names, kind) in [
            (table.loose_ids(), "ids of no table"),
            (table.ignored(), "ignored"),
        ] {
            if !names.is_empty() {
                text += &format!("; {kind}: {}", list(names.iter().map(|it| name(it))));
            }
        }
        vec![name(table.name()), text]
    };
    Grid::new(["Table", "Features"], 2, tables.iter().map(row))
}

fn open(ambiguities: &[Ambiguity]) -> Vec<String> {
    let section = |title: &str, is_general: bool| {
        let listed = ambiguities
            .iter()
            .filter(|it| it.entities().is_empty() == is_general);
        let lines: String = listed
            .map(|it| format!("  {}\n", escape(it.problem())))
            .collect();
        (!lines.is_empty()).then(|| format!("{title}\n{lines}"))
    };
    let sections = [
        section(
            "Ambiguous, and to be settled in the schema before training:",
            true,
        ),
        section(
            "Ambiguous only under a question about the future of the tables named:",
            false,
        ),
    ];
    sections.into_iter().flatten().collect()
}
