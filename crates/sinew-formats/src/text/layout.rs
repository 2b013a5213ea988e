//! Finding, from its first rows, how a table is laid out: its separator, and any titles above it.

use sinew_table::internal::{Texts, is_blank, is_number};

use super::cells::{Rows, SPACES, is_comment};
use super::lines::Lines;

const SAMPLE_ROWS: usize = 200;
const MAX_TITLES: usize = 20;

pub struct Row {
    pub cells: Texts,
    pub line: u64,
    follows_gap: bool,
    /// The line breaks inside its quoted cells.
    breaks: usize,
}

impl Row {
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
    pub separator: u8,
    pub rows: Vec<Row>,
}

impl Layout {
    /// `named` is the separator that the file's extension suggests, if it is a spreadsheet's.
    pub fn of(head: &[u8], named: Option<u8>, needs_two_columns: bool) -> Self {
        let text = String::from_utf8_lossy(head);
        let is_content = |line: &&str| !line.trim().is_empty() && !is_comment(line);
        let lines: Vec<_> = text
            .split(['\n', '\r'])
            .filter(is_content)
            .take(SAMPLE_ROWS)
            .collect();
        let spaced = Self::split_by(head, SPACES);

        let from_networkx = lines
            .last()
            .and_then(|line| line.trim_end().strip_suffix('}')?.split_once(" {"));
        if from_networkx.is_some_and(|(ends, _)| !ends.contains(['\t', ';', ','])) {
            return spaced;
        }
        // In `a;b;0,5` the comma is no evidence of a comma-separated file.
        let others: &[char] = if named.is_some() {
            &['\t', ';']
        } else {
            &['\t', ';', ' ']
        };
        let decimal_lines = lines
            .iter()
            .filter(|line| line.trim().contains(others) && has_only_decimal_commas(line))
            .count();
        let scored = [b'|', b',', b';', b'\t'].map(|separator| {
            let layout = Self::split_by(head, separator);
            let split = layout.rows.iter().filter(|row| row.cells.len() > 1).count();
            let split = split.saturating_sub(if separator == b',' { decimal_lines } else { 0 });
            let ends_split = layout.rows.last().is_some_and(|row| row.cells.len() > 1);
            let is_usual = 2 * split > layout.rows.len() || (ends_split && split > 1);
            let plausible = is_usual || (split > 0 && Some(separator) == named);
            // The wrong separator misses the quotes, and so finds a row in each line of a cell.
            let breaks: usize = layout.rows.iter().map(|row| row.breaks).sum();
            let score = (
                split + breaks,
                breaks,
                layout.rows_of_usual_width(),
                separator != b'|',
            );
            plausible.then_some((score, layout))
        });
        match scored.into_iter().flatten().max_by_key(|(score, _)| *score) {
            // Typed files mix tabs and spaces, and align with several tabs.
            Some((_, best))
                if best.separator == b'\t'
                    && named.is_none()
                    && !best.is_even()
                    && spaced.is_even() =>
            {
                spaced
            }
            Some((_, best)) => best,
            None => match named {
                Some(separator) if !needs_two_columns && !spaced.is_even() => {
                    Self::split_by(head, separator)
                }
                _ => spaced,
            },
        }
    }

    /// A row that cannot be read ends the sample; the real pass will name it.
    fn split_by(head: &[u8], separator: u8) -> Self {
        let mut reader = Rows::new(Lines::of(head), separator);
        let mut rows = Vec::new();
        let mut ended = 0;
        while rows.len() < SAMPLE_ROWS && reader.advance().unwrap_or(false) {
            rows.push(Row {
                cells: reader.cells.clone(),
                line: reader.line,
                follows_gap: reader.line > ended + 1,
                breaks: (reader.lines.number - reader.line) as usize,
            });
            ended = reader.lines.number;
        }
        Self { separator, rows }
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

    fn is_even(&self) -> bool {
        self.rows_of_usual_width() == self.rows.len()
    }

    /// How many of the first rows stand above the table.
    pub fn titles(&self) -> usize {
        let starts_table = |&at: &usize| {
            let (above, table) = self.rows.split_at(at);
            lone_cells(above, table)
                || header_follows(above, table)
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
        self.separator == SPACES
            && above.iter().all(is_title)
            && table.len() > 1
            && table[1..].iter().all(is_data)
    }
}

/// The comments above the first row.
pub fn leading_comments(head: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(head);
    let filled = text
        .split(['\n', '\r'])
        .filter(|line| !line.trim().is_empty());
    filled
        .take_while(|line| is_comment(line))
        .map(|line| line.trim().to_owned())
        .collect()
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
