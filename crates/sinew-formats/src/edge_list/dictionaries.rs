//! The attributes that NetworkX writes after each edge, as a Python dictionary: `a b {'weight': 2.5}`.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, Interner, Notation, TableExt, Texts, check_implied};
use sinew_table::{DataColumn, Table};

use crate::limits::MAX_COLUMNS;

/// If the one column of `edges` has no name and holds dictionaries, replaces it by a column for each key.
pub fn expand(edges: &mut Table) -> Result<()> {
    let [column] = edges.columns() else {
        return Ok(());
    };
    if column.name() != "3" || !column.texts()?.all(|cell| cell.starts_with('{')) {
        return Ok(());
    }
    let mut keys = Interner::default();
    let mut columns: Vec<Texts> = Vec::new();
    let mut values = 0;
    for (row, cell) in column.texts()?.enumerate() {
        let entries = entries(&cell)
            .ok_or_else(|| column.error_at(row, "this is not a whole Python dictionary"))?;
        for (key, value) in entries {
            let at = keys.intern(key)?.0 as usize;
            ensure!(
                at < MAX_COLUMNS,
                Limit,
                "the edges have more than {MAX_COLUMNS} attributes"
            );
            columns.resize_with(keys.len(), Texts::default);
            values += 1;
            check_implied(
                "cells",
                keys.len().saturating_mul(edges.num_rows()),
                values.max(edges.num_rows()),
            )?;
            if columns[at].len() > row {
                return Err(column.error_at(row, "the dictionary has a key twice"));
            }
            pad(&mut columns[at], row);
            columns[at].push(value);
        }
    }
    let origin = std::sync::Arc::new(column.origin().clone());
    let mut expanded = Table::with_rows(edges.num_rows());
    for (key, mut cells) in keys.texts.iter().zip(columns) {
        pad(&mut cells, edges.num_rows());
        expanded
            .push(DataColumn::written(key, cells, Notation::Point).with_origin(origin.clone()))?;
    }
    *edges = expanded;
    Ok(())
}

fn pad(cells: &mut Texts, rows: usize) {
    (cells.len()..rows).for_each(|_| cells.push(""));
}

fn entries(cell: &str) -> Option<Vec<(&str, &str)>> {
    let mut rest = cell.strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (key, after) = split_outside_nesting(rest, b':')?;
        let (value, after) = split_outside_nesting(after, b',').unwrap_or((after, ""));
        entries.push((plain(key), plain(value)));
        rest = after.trim();
    }
    Some(entries)
}

/// Splits at the first `mark` that is in no string and no brackets.
fn split_outside_nesting(text: &str, mark: u8) -> Option<(&str, &str)> {
    let mut depth = 0usize;
    let mut quote = None;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            (None, _) if byte == mark && depth == 0 => return Some((&text[..at], &text[at + 1..])),
            (None, _) => {}
        }
    }
    None
}

/// A value without its quotes, or the `np.float64(...)` that NumPy prints around it.
fn plain(value: &str) -> &str {
    let value = value.trim();
    let unwrapped = value
        .strip_prefix("np.")
        .and_then(|call| call.split_once('(')?.1.strip_suffix(')'));
    let value = unwrapped.unwrap_or(value);
    let unquoted = ['\'', '"']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    unquoted.unwrap_or(if value == "None" { "" } else { value })
}
