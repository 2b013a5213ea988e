//! A schema as the text of a file to edit. It is written by hand since it has comments, with the choices still open.

use std::fmt::Write;

use super::{Ambiguity, Database, DatabaseTable, DateFormat, Reference, RowTime};
use crate::words::listed;

impl Database {
    /// The schema as TOML, with a comment for each choice that is open. Read back as it is, it changes nothing.
    pub fn schema_file(&self) -> String {
        let ambiguities = self.ambiguities();
        let tables = self.tables.iter().map(|table| {
            let open = ambiguities.iter().filter(|it| it.table() == table.name);
            section(table, &Vec::from_iter(open))
        });
        let ignored = self
            .ignored
            .iter()
            .map(|name| format!("{}\nignore = true\n", heading(name)));
        Vec::from_iter(tables.chain(ignored)).join("\n")
    }
}

fn section(table: &DatabaseTable, open: &[&Ambiguity]) -> String {
    let schema = table.schema();
    let mut lines = vec![heading(&table.name)];
    if table.is_virtual {
        lines.push("virtual = true".into());
    }
    let choices = || open.iter().flat_map(|it| it.choices());
    // An open choice is left out of the file, since writing it down would settle it without the user having chosen.
    let is_open = |setting: &str| choices().any(|(line, _)| line.starts_with(setting));
    if !is_open("key") {
        lines.push(key_line(&table.key));
    }
    if let Some(references) = schema
        .references
        .filter(|it| !it.is_empty() || !table.loose_ids.is_empty())
    {
        let comment = if is_open("references") { "# " } else { "" };
        lines.push(format!("{comment}{}", reference_line(&references)));
    }
    if !is_open("time") && (table.time != RowTime::None || table.time_is_declared) {
        lines.push(time_line(&table.time));
    }
    let dates = schema
        .dates
        .iter()
        .filter(|(_, format)| *format != DateFormat::Text);
    lines.extend(dates.map(|(column, format)| date_line(column, *format)));
    if !table.ignored.is_empty() {
        lines.push(ignore_line(&table.ignored));
    }
    for ambiguity in open {
        lines.push(match ambiguity.entities() {
            [] => format!(
                "# Choose one, since {}:",
                ambiguity.problem().replace(char::is_control, " ")
            ),
            entities => format!(
                "# To ask about the future of {}, choose one:",
                listed(entities, "or")
            ),
        });
        let choices = ambiguity.choices().iter();
        lines.extend(choices.map(|(line, meaning)| format!("# {line}  # {meaning}")));
    }
    lines.join("\n") + "\n"
}

pub fn heading(table: &str) -> String {
    format!("[tables.{}]", key(table))
}

pub fn key_line(columns: &[String]) -> String {
    format!("key = {}", one_or_list(columns))
}

pub fn ignore_line(columns: &[String]) -> String {
    format!("ignore = {}", list(columns))
}

pub fn time_line(time: &RowTime) -> String {
    match time {
        RowTime::None => "time = false".into(),
        RowTime::Column(name) => format!("time = {}", quoted(name)),
        RowTime::From(keys) => format!("time_from = {}", one_or_list(keys)),
    }
}

pub fn date_line(column: &str, format: DateFormat) -> String {
    format!("dates.{} = \"{format}\"", key(column))
}

pub fn reference_line(references: &[Reference]) -> String {
    let short = |it: &Reference| match (&it.columns[..], &it.to[..]) {
        ([column], [])
            if references
                .iter()
                .filter(|other| other.columns == it.columns)
                .count()
                == 1 =>
        {
            Some(format!("{} = {}", key(column), quoted(&it.table)))
        }
        _ => None,
    };
    let long = |it: &Reference| {
        let to = if it.to.is_empty() {
            String::new()
        } else {
            format!(", to = {}", one_or_list(&it.to))
        };
        format!(
            "{{ columns = {}, table = {}{to} }}",
            one_or_list(&it.columns),
            quoted(&it.table)
        )
    };
    match references.iter().map(short).collect::<Option<Vec<_>>>() {
        Some(entries) if entries.is_empty() => "references = {}".into(),
        Some(entries) => format!("references = {{ {} }}", entries.join(", ")),
        None => format!(
            "references = [{}]",
            Vec::from_iter(references.iter().map(long)).join(", ")
        ),
    }
}

fn one_or_list(names: &[String]) -> String {
    match names {
        [only] => quoted(only),
        _ => list(names),
    }
}

fn list(names: &[String]) -> String {
    format!(
        "[{}]",
        Vec::from_iter(names.iter().map(|name| quoted(name))).join(", ")
    )
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !name.is_empty() && name.chars().all(is_bare) {
        name.to_owned()
    } else {
        quoted(name)
    }
}

fn quoted(name: &str) -> String {
    let mut text = String::from('"');
    for character in name.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            _ if character.is_control() => _ = write!(text, "\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text + "\""
}
