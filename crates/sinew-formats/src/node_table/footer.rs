//! The rows below a table of nodes that are no nodes: totals, averages and notes.
//!
//! Such a row is in no edge, and stands at the end. Since a node without edges may stand there too, it takes a sign:
//! a word such as `Total`, or a number that is the sum of its column.

use std::path::Path;

use sinew_storage::Result;
use sinew_table::internal::{ColumnExt, Draft, TableExt, excerpt, fold};
use sinew_table::{DataColumn, Table};

const MAX_FOOTER_ROWS: usize = 12;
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
    let ids = &table.columns()[id_column];
    ids.check_single()?;
    let rows = table.num_rows();
    let is_in_no_edge = |&row: &usize| {
        let id = ids.cell(row);
        // The graph has lost the `.0` of ids that were saved as floats.
        let bare = id.strip_suffix(".0").unwrap_or(&id);
        id.is_empty()
            || draft
                .node_ids()
                .texts()
                .is_ok_and(|mut nodes| nodes.all(|node| node != id && node != bare))
    };
    let last_rows = (1..rows).rev().take(MAX_FOOTER_ROWS);
    let start = last_rows.take_while(is_in_no_edge).last().unwrap_or(rows);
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
            "{place}: skipped {name:?} as a footer below the table; if it is a node, move it up"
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
    } else if !name.contains(|character: char| character.is_ascii_digit()) && holds_sum(table, row)
    {
        Sign::Sum
    } else {
        Sign::None
    }
}

fn holds_sum(table: &Table, row: usize) -> bool {
    table
        .columns()
        .iter()
        .take(MAX_COLUMNS_SUMMED)
        .any(|column| {
            let Ok(numbers) = column.quantities() else {
                return false;
            };
            let above = || numbers[..row].iter().filter(|number| number.abs() > 0.0);
            // The cells are rounded, and so is their sum.
            let is_sum = (above().sum::<f64>() - numbers[row]).abs() < 1e-3 * numbers[row].abs();
            is_sum && above().count() >= MIN_ROWS_SUMMED
        })
}
