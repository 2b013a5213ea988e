//! The rows below a table of nodes that are no nodes: totals, averages and notes.
//!
//! Such a row is in no edge, and stands at the end. Since a node without edges may stand there too, it takes a sign:
//! a word such as `Total`, or a number that is the sum of its column.

use std::ops::Range;
use std::path::Path;

use sinew_storage::Result;
use sinew_table::internal::{ColumnExt, Draft, TableExt, excerpt, fold};
use sinew_table::{DataColumn, Table};

const MAX_FOOTER_ROWS: usize = 12;
/// With more ids than this that have no digit, the ids are names, and `Total` may be one.
const MAX_INNER_SUMMARIES: usize = 100;
/// Columns past this many are not added up.
const MAX_COLUMNS_SUMMED: usize = 32;
/// With fewer rows, one is often the sum of the others by chance.
const MIN_ROWS_SUMMED: usize = 10;

/// What spreadsheets and people write at the start of a summary row. The last closes a Markdown block.
const SUMMARIES: &str = "total,totals,grand total,subtotal,sum,average,averages,avg,mean,median,minimum,maximum,\
    summe,gesamt,gesamtergebnis,mittelwert,durchschnitt,totaal,totale,moyenne,promedio,```";
/// These may be names too, so they count only beside one of the above.
const SHORT_SUMMARIES: &str = "min,max,count,n,std,sd,stdev";

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Summary,
    ShortSummary,
    /// A sentence alone in its row, such as the table's source.
    Note,
    /// A number that is the sum of those above it, under a name that says nothing.
    Sum,
    None,
}

/// The table without its footer. `id_column` is the position of its ids.
pub fn remove(table: Table, id_column: usize, path: &Path, draft: &mut Draft) -> Result<Table> {
    let table = without_footer(table, id_column, path, draft)?;
    check_no_summary_within(&table, &table.columns()[id_column], draft)?;
    Ok(table)
}

/// A table of a database without its totals and notes. No edges vouch for its rows, so a word such as `Average` must
/// also stand below numbers or codes, or in a row that lacks cells.
pub fn remove_by_words(table: Table, path: &Path, warnings: &mut Vec<String>) -> Result<Table> {
    let rows = table.num_rows();
    let columns = table.columns();
    let filled = |row: usize| columns.iter().filter(|it| !it.cell(row).is_empty()).count();
    let starts_footer = |&row: &usize| {
        let is_below_codes = has_digit(&first_cell(&table, row - 1));
        is_summary(&first_cell(&table, row)) && (is_below_codes || filled(row) < filled(row - 1))
    };
    let is_footer = |&row: &usize| {
        let name = first_cell(&table, row);
        let is_note = columns.len() > 1 && filled(row) == 1 && name.trim().contains(' ');
        is_summary(&name) || is_in(SHORT_SUMMARIES, &name) || is_note
    };
    let last_rows = (1..rows).rev().take(MAX_FOOTER_ROWS);
    let Some(start) = last_rows.take_while(is_footer).filter(starts_footer).last() else {
        return Ok(table);
    };
    for row in start..rows {
        let place = format!("{}, {}", path.display(), columns[0].origin().describe(row));
        let name = excerpt(&first_cell(&table, row));
        warnings.push(format!(
            "{place}: skipped {name:?} as a footer below the table; if it is a row, rename it"
        ));
    }
    table.take(&Vec::from_iter(0..start as u32))
}

/// Fails on a subtotal between the rows, or a total above them. Away from the end, the word alone is too weak a sign,
/// so it must also stand among codes or numbers, or in a first row that holds a sum.
fn check_no_summary_within(table: &Table, ids: &DataColumn, draft: &Draft) -> Result<()> {
    let rows = table.num_rows();
    let is_word = |&row: &usize| !has_digit(&ids.cell(row));
    let mut suspects: Vec<_> = (0..rows)
        .filter(is_word)
        .take(MAX_INNER_SUMMARIES + 1)
        .collect();
    if suspects.len() > MAX_INNER_SUMMARIES.min(rows / 3) {
        suspects
            .retain(|&row| row == 0 && is_summary(&ids.cell(0)) && holds_sum(table, 0, 1..rows));
    }
    for row in suspects {
        let id = ids.cell(row);
        if id.split(' ').any(is_summary) && is_in_no_edge(&id, draft) {
            let cause = "is in no edge, and seems to sum up other rows";
            let advice = "remove the row, or rename it if it is a node";
            return Err(ids.error_at(row, format_args!("{:?} {cause}; {advice}", excerpt(&id))));
        }
    }
    Ok(())
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_in_no_edge(id: &str, draft: &Draft) -> bool {
    // The graph has lost the `.0` of ids that were saved as floats.
    let bare = id.strip_suffix(".0").unwrap_or(id);
    id.is_empty()
        || draft
            .node_ids()
            .texts()
            .is_ok_and(|mut nodes| nodes.all(|node| node != id && node != bare))
}

fn without_footer(table: Table, id_column: usize, path: &Path, draft: &mut Draft) -> Result<Table> {
    let ids = &table.columns()[id_column];
    ids.check_single()?;
    let rows = table.num_rows();
    let last_rows = (1..rows).rev().take(MAX_FOOTER_ROWS);
    let start = last_rows
        .take_while(|&row| is_in_no_edge(&ids.cell(row), draft))
        .last()
        .unwrap_or(rows);
    let signs: Vec<_> = (start..rows).map(|row| sign(&table, ids, row)).collect();
    let Some(sure) = signs
        .iter()
        .position(|sign| !matches!(sign, Sign::None | Sign::ShortSummary))
    else {
        return Ok(table);
    };
    let first = signs[..sure]
        .iter()
        .rposition(|&sign| sign == Sign::None)
        .map_or(0, |node| node + 1);

    let mut below = (start + first..rows).zip(&signs[first..]);
    if let Some((row, &sign)) = below.find(|(_, sign)| matches!(sign, Sign::Sum | Sign::None)) {
        let cause = match sign {
            Sign::Sum => "holds the sum of a column".to_owned(),
            _ => format!(
                "stands below the summary on {}",
                ids.origin().describe(start + sure)
            ),
        };
        let name = excerpt(&first_cell(&table, row));
        let advice = "remove the row if it is no node, and otherwise move it up";
        return Err(ids.error_at(
            row,
            format_args!("{name:?} is in no edge, and {cause}; {advice}"),
        ));
    }
    for row in start + first..rows {
        let place = format!("{}, {}", path.display(), ids.origin().describe(row));
        let name = excerpt(&first_cell(&table, row));
        draft.warnings.push(format!(
            "{place}: skipped {name:?} as a footer below the table; if it is a node, rename it"
        ));
    }
    table.take(&Vec::from_iter(0..(start + first) as u32))
}

/// Whether a cell is a word such as `Total`, perhaps with a remark after it.
pub fn is_summary(cell: &str) -> bool {
    is_in(SUMMARIES, cell)
}

fn is_in(list: &str, cell: &str) -> bool {
    let folded = fold(cell.split(['(', ':']).next().unwrap_or_default());
    list.split(',').any(|word| word == folded)
}

fn first_cell(table: &Table, row: usize) -> String {
    let mut cells = table.columns().iter().map(|column| column.cell(row));
    cells
        .find(|cell| !cell.is_empty())
        .unwrap_or_default()
        .into()
}

fn sign(table: &Table, ids: &DataColumn, row: usize) -> Sign {
    let name = first_cell(table, row);
    let id = ids.cell(row);
    // The row may be that of a company called Total, with its id in another column.
    if !id.is_empty() && id != name {
        return Sign::None;
    }
    let is_sentence = |text: &str| text.trim().contains(' ');
    let is_alone = table.columns().len() > 1
        && table
            .columns()
            .iter()
            .filter(|column| !column.cell(row).is_empty())
            .count()
            == 1;
    let has_ids_like_it = || {
        (0..row.saturating_sub(MAX_FOOTER_ROWS).max(1)).any(|above| is_sentence(&ids.cell(above)))
    };
    if is_summary(&name) {
        Sign::Summary
    } else if is_in(SHORT_SUMMARIES, &name) {
        Sign::ShortSummary
    } else if is_alone && is_sentence(&name) && !has_ids_like_it() {
        Sign::Note
    } else if !has_digit(&name) && holds_sum(table, row, 0..row) {
        Sign::Sum
    } else {
        Sign::None
    }
}

/// Whether a number in `row` is the sum of its column over the rows `summed`.
fn holds_sum(table: &Table, row: usize, summed: Range<usize>) -> bool {
    table
        .columns()
        .iter()
        .take(MAX_COLUMNS_SUMMED)
        .any(|column| {
            let Ok(numbers) = column.quantities() else {
                return false;
            };
            let terms = || {
                numbers[summed.clone()]
                    .iter()
                    .filter(|number| number.abs() > 0.0)
            };
            // The cells are rounded, and so is their sum.
            let is_sum = (terms().sum::<f64>() - numbers[row]).abs() < 1e-3 * numbers[row].abs();
            is_sum && terms().count() >= MIN_ROWS_SUMMED
        })
}
