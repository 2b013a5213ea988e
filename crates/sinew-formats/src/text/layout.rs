//! Finding, from its first rows, how a table is laid out: its separator, and any titles above it.

use sinew_storage::{ErrorKind, Result};
use sinew_table::internal::{Name, Pairing, Texts, is_blank, is_number};

use super::cells::{Comments, Rows, Separator, is_tag};
use super::lines::Lines;

const SAMPLE_ROWS: usize = 200;
const MAX_TITLES: usize = 20;

pub struct Row {
    pub cells: Texts,
    pub line: u64,
    /// Whether empty lines stand above it.
    follows_gap: bool,
    /// The line breaks inside its quoted cells.
    breaks: usize,
}

impl Row {
    /// A comment as a row, without its `#`; and whether it is a remark, with a space after that.
    pub fn of_comment(comment: &str, line: u64, separator: Separator) -> Option<(Self, bool)> {
        let text = comment.strip_prefix('#')?.trim_start();
        let mut layout = Layout::split_by(text.as_bytes(), separator, Comments::None).ok()?;
        Some((
            Self {
                line,
                ..layout.rows.pop()?
            },
            !is_tag(comment),
        ))
    }

    /// The number of cells up to the last filled one.
    pub fn extent(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn has_number(&self) -> bool {
        self.cells.iter().any(is_number)
    }

    pub fn all_numbers(&self) -> bool {
        self.cells.iter().take(self.extent()).all(is_number)
    }

    pub fn numbers_at(&self, columns: [usize; 2]) -> bool {
        columns.iter().all(|&at| is_number(self.cells.get(at)))
    }
}

pub struct Layout {
    pub separator: Separator,
    pub rows: Vec<Row>,
}

impl Layout {
    /// The separator that cuts the most rows into cells, and the first rows. `named` is the separator that the file's
    /// extension suggests, if it is a spreadsheet's.
    pub fn of(
        head: &[u8],
        named: Option<u8>,
        needs_two_columns: bool,
        comments: Comments,
    ) -> Result<Self> {
        let text = String::from_utf8_lossy(head);
        let is_content = |line: &&str| !line.trim().is_empty() && !comments.include(line);
        let lines: Vec<_> = text
            .split(['\n', '\r'])
            .filter(is_content)
            .take(SAMPLE_ROWS)
            .collect();
        let split_by = |separator| Self::split_by(head, separator, comments);

        let from_networkx = lines
            .last()
            .and_then(|line| line.trim_end().strip_suffix('}')?.split_once(" {"));
        if from_networkx.is_some_and(|(ends, _)| !ends.contains(['\t', ';', ','])) {
            return split_by(Separator::Spaces);
        }
        if has_double_colons(&lines) {
            return split_by(Separator::DoubleColon);
        }
        // In `a;b;0,5` the comma is no evidence of a comma-separated file.
        let others: &[char] = if named.is_some() {
            &['\t', ';']
        } else {
            &['\t', ';', ' ']
        };
        let is_decimal =
            |line: &&&str| line.trim().contains(others) && has_only_decimal_commas(line);
        let decimal_lines = lines.iter().filter(is_decimal).count();
        let mut scored = Vec::new();
        for separator in [b'|', b',', b';', b'\t'] {
            let layout = split_by(Separator::Byte(separator))?;
            let split = layout.rows.iter().filter(|row| row.cells.len() > 1).count();
            let split = split.saturating_sub(if separator == b',' { decimal_lines } else { 0 });
            // Titles can outnumber the rows of a short table, but they do not come last.
            let ends_split = layout.rows.last().is_some_and(|row| row.cells.len() > 1);
            let is_usual = 2 * split > layout.rows.len() || (ends_split && split > 1);
            if is_usual || (split > 0 && Some(separator) == named) {
                // The wrong separator misses the quotes, and so finds a row in each line of a cell.
                let breaks: usize = layout.rows.iter().map(|row| row.breaks).sum();
                // A bar is more often inside a cell, between the items of a list.
                let score = (
                    split + breaks,
                    breaks,
                    layout.rows_of_usual_width(),
                    separator != b'|',
                );
                scored.push((score, layout));
            }
        }
        let spaced = || split_by(Separator::Spaces);
        match (scored.into_iter().max_by_key(|(score, _)| *score), named) {
            // Files that were typed by hand mix tabs and spaces, and align with several tabs.
            (Some((_, best)), None)
                if best.separator == Separator::Byte(b'\t') && !best.is_even() =>
            {
                Ok(spaced().ok().filter(Self::is_even).unwrap_or(best))
            }
            // A separator that cuts quoted text in two is only inside the cells.
            (Some((_, best)), _) if best.cuts_quotes() => Ok(spaced()
                .ok()
                .filter(|spaced| spaced.is_even() && !spaced.cuts_quotes())
                .unwrap_or(best)),
            (Some((_, best)), _) => Ok(best),
            // A single column, whose cells may have spaces in them.
            (None, Some(separator)) if !needs_two_columns && !spaced()?.is_even() => {
                split_by(Separator::Byte(separator))
            }
            (None, _) => spaced(),
        }
    }

    /// The first of these rows, each of which comes with its line.
    #[cfg(feature = "excel")]
    pub fn of_rows(rows: &[(Texts, u64)]) -> Self {
        let rows = &rows[..rows.len().min(SAMPLE_ROWS)];
        let width = rows.iter().map(|(cells, _)| cells.len()).max().unwrap_or(0);
        let previous_lines = [0].into_iter().chain(rows.iter().map(|&(_, line)| line));
        let rows = rows
            .iter()
            .zip(previous_lines)
            .map(|((cells, line), previous)| Row {
                cells: (0..width).map(|at| cells.get(at)).collect(),
                line: *line,
                follows_gap: *line > previous + 1,
                breaks: 0,
            });
        Self {
            separator: Separator::Byte(b'\t'),
            rows: rows.collect(),
        }
    }

    /// A row that cannot be read ends the sample, since the separator may be the wrong one; with the right one, the
    /// real pass names it. A row past a limit fails at once, or another separator would make one huge cell of it.
    fn split_by(head: &[u8], separator: Separator, comments: Comments) -> Result<Self> {
        let mut reader = Rows::new(Lines::of(head), separator, comments);
        let mut rows = Vec::new();
        let mut ended = 0;
        while rows.len() < SAMPLE_ROWS {
            match reader.advance() {
                Ok(true) => {}
                Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
                _ => break,
            }
            rows.push(Row {
                cells: reader.cells.clone(),
                line: reader.line,
                follows_gap: reader.line > ended + 1,
                breaks: (reader.lines.number - reader.line) as usize,
            });
            ended = reader.lines.number;
        }
        Ok(Self { separator, rows })
    }

    fn rows_of_usual_width(&self) -> usize {
        let mut widths: Vec<_> = self.rows.iter().map(|row| row.cells.len()).collect();
        widths.sort_unstable();
        widths
            .chunk_by(PartialEq::eq)
            .map(<[usize]>::len)
            .max()
            .unwrap_or(0)
    }

    fn cuts_quotes(&self) -> bool {
        let is_cut = |cell: &str| cell.matches('"').count() % 2 == 1;
        self.rows
            .iter()
            .any(|row| row.cells.iter().filter(|cell| is_cut(cell)).count() > 1)
    }

    fn is_even(&self) -> bool {
        self.rows_of_usual_width() == self.rows.len()
    }

    /// How many of the first rows stand above the table.
    pub fn titles(&self) -> usize {
        let starts_table = |&at: &usize| {
            let (above, table) = self.rows.split_at(at);
            lone_cells(above, table)
                || header_follows(above, table)
                || named_header_follows(above, table)
                || self.words_above_numbers(above, table)
        };
        let first = (1..self.rows.len().min(MAX_TITLES + 1)).find(starts_table);
        first.unwrap_or(0)
    }

    /// Removes the empty columns to the left of the table, and returns their number.
    pub fn drop_margin(&mut self, titles: usize) -> usize {
        let table = &mut self.rows[titles..];
        let indent = |row: &Row| row.cells.iter().take_while(|cell| cell.is_empty()).count();
        let margin = table
            .iter()
            .map(indent)
            .min()
            .filter(|_| table.len() > 1)
            .unwrap_or(0);
        table
            .iter_mut()
            .for_each(|row| row.cells = row.cells.iter().skip(margin).collect());
        margin
    }

    /// Between spaces, a title is any number of cells.
    fn words_above_numbers(&self, above: &[Row], table: &[Row]) -> bool {
        let is_title =
            |row: &Row| !is_number(row.cells.get(0)) && row.extent() != table[0].extent();
        let is_data = |row: &Row| row.numbers_at([0, 1]) && row.extent() == table[0].extent();
        self.separator == Separator::Spaces
            && above.iter().all(is_title)
            && table.len() > 1
            && table[1..].iter().all(is_data)
    }
}

/// The comments above the first row, each with its line.
pub fn leading_comments(head: &[u8], comments: Comments) -> Vec<(String, u64)> {
    let mut lines = Lines::of(head);
    let mut found = Vec::new();
    while let Ok(Some((line, number))) = lines.next() {
        if comments.include(line) {
            found.push((line.trim().to_owned(), number));
        } else if !line.trim().is_empty() {
            break;
        }
    }
    found
}

/// `::` also occurs inside ids, as in `Gene::7` and `fe80::1`. Between cells, it is equally often in every line, and
/// some line has no other separator, or all start with a number and do not fall into even columns of words.
fn has_double_colons(lines: &[&str]) -> bool {
    let count = |line: &str| line.matches("::").count();
    let words = |line: &str| line.split([' ', '\t', ',', ';']).count();
    let Some(first) = lines.first().filter(|line| count(line) > 0) else {
        return false;
    };
    let starts_with_number = |line: &&str| line.split("::").next().is_some_and(is_number);
    let has_uneven_words = lines.iter().any(|line| words(line) != words(first));
    lines.iter().all(|line| count(line) == count(first))
        && (lines.iter().any(|line| words(line) == 1)
            || (has_uneven_words && lines.iter().all(starts_with_number)))
}

fn has_only_decimal_commas(line: &str) -> bool {
    let is_digit = |at: usize| line.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    line.contains(',')
        && line
            .match_indices(',')
            .all(|(at, _)| is_digit(at.wrapping_sub(1)) && is_digit(at + 1))
}

/// Rows of one text each, above a wider table. `,label` is no title: pandas leaves its index unnamed.
fn lone_cells(above: &[Row], table: &[Row]) -> bool {
    let is_title = |row: &Row| {
        row.filled() == 1 && !row.has_number() && (row.extent() == 1 || table[0].extent() > 2)
    };
    let is_wide = table[0].filled() > 1 || table[0].cells.get(0).is_empty();
    is_wide && above.iter().all(is_title) && !header_follows(&table[..1], &table[1..])
}

/// A full row of words is the header, with notes above it, if two of three signs agree.
fn header_follows(above: &[Row], table: &[Row]) -> bool {
    let [header, body @ ..] = table else {
        return false;
    };
    let width = header.extent();
    let is_word = |(at, cell): (usize, &str)| {
        !is_number(cell) && (!is_blank(cell) || (at == 0 && cell.is_empty()))
    };
    if width < 2
        || !header.cells.iter().take(width).enumerate().all(is_word)
        || body.iter().any(|row| row.extent() > width)
    {
        return false;
    }
    let is_numeric = |at| {
        let mut filled = body
            .iter()
            .map(|row| row.cells.get(at))
            .filter(|cell| !is_blank(cell))
            .peekable();
        filled.peek().is_some() && filled.all(is_number)
    };
    let set_apart = header.follows_gap && body.first().is_some_and(|row| !row.follows_gap);
    let signs = [
        set_apart,
        above.iter().all(|row| row.extent() < width),
        (0..width).any(is_numeric),
    ];
    signs.into_iter().filter(|&sign| sign).count() >= 2
}

/// A row with names such as `from` and `to` is the header, unless a row above has such names too, or they recur as ids.
fn named_header_follows(above: &[Row], table: &[Row]) -> bool {
    let is_named = |row: &Row| {
        let names: Vec<_> = row.cells.iter().take(4).map(Name::new).collect();
        let is_pair = |pair: &[Name]| {
            pair.iter().all(Name::is_common) && pair[0].pairing(&pair[1]) > Some(Pairing::Weak)
        };
        names.windows(2).any(is_pair)
    };
    let [header, body @ ..] = table else {
        return false;
    };
    let has_its_cell = |row: &Row| {
        row.cells
            .iter()
            .take(2)
            .any(|cell| header.cells.iter().take(2).any(|name| name == cell))
    };
    is_named(header)
        && !body.is_empty()
        && above.len() <= 3
        && !above.iter().any(is_named)
        && !above.iter().chain(body).any(has_its_cell)
}
