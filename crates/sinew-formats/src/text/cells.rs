//! Cutting lines into cells.
//!
//! The `csv` crate cannot split at runs of spaces or allow spaces before a quote, and it lets an unclosed quote
//! swallow the rest of a file in silence.

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::{Texts, excerpt};

use super::lines::Lines;
use crate::limits::{MAX_COLUMNS, MAX_LINE_BYTES};

/// What sets cells apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
    /// `::`, as in the older MovieLens files.
    DoubleColon,
}

impl Separator {
    pub fn of(byte: u8) -> Self {
        if byte == b' ' {
            Self::Spaces
        } else {
            Self::Byte(byte)
        }
    }

    /// Splits `text` at the first separator, if there is one.
    #[inline]
    fn split_once(self, text: &str) -> Option<(&str, &str)> {
        let end = match self {
            Self::Byte(separator) => text.bytes().position(|byte| byte == separator)?,
            Self::Spaces => text
                .bytes()
                .position(|byte| byte == b' ' || byte == b'\t')?,
            Self::DoubleColon => return text.split_once("::"),
        };
        Some((text.get(..end)?, text.get(end + 1..)?))
    }

    /// `text` without the spaces at its start, and without the tabs unless they are the separator.
    #[inline]
    fn skip_padding(self, text: &str) -> &str {
        let is_padding = |byte: &u8| *byte == b' ' || (*byte == b'\t' && self != Self::Byte(b'\t'));
        &text[text.bytes().take_while(is_padding).count()..]
    }
}

/// Which lines are comments.
#[derive(Clone, Copy, PartialEq)]
pub enum Comments {
    /// Those that start with `#`, or with `%` as in KONECT and Network Repository.
    All,
    /// The same, but not a tag such as `#rust`, which is an id.
    Remarks,
    None,
}

impl Comments {
    #[inline]
    pub fn include(self, line: &str) -> bool {
        match line.trim_ascii_start().as_bytes() {
            _ if self == Self::None => false,
            // `#,name` is a header that calls its first column `#`.
            [b'#', b',' | b';', ..] => false,
            [b'#', ..] => self == Self::All || !is_tag(line),
            [b'%'] | [b'%', b' ' | b'%', ..] => true,
            _ => false,
        }
    }
}

/// Whether a word follows the `#` at once.
pub fn is_tag(text: &str) -> bool {
    text.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
}

/// Where the rows of a table come from.
pub trait RowSource {
    /// The cells of the next row with something in it, and its line.
    fn next_row(&mut self) -> Result<Option<(&mut Texts, u64)>>;

    /// The first line that was skipped as a comment, but has the form of a row; and its number.
    fn doubtful_comment(&self) -> Option<(&str, u64)> {
        None
    }
}

pub struct Rows {
    pub lines: Lines,
    separator: Separator,
    pub comments: Comments,
    /// The number of cells in a row, once it is known.
    pub width: usize,
    /// The current row: quotes removed, other cells trimmed.
    pub cells: Texts,
    /// The line on which it starts.
    pub line: u64,
    doubtful_comment: Option<(String, u64)>,
}

impl RowSource for Rows {
    fn next_row(&mut self) -> Result<Option<(&mut Texts, u64)>> {
        Ok(self.advance()?.then_some((&mut self.cells, self.line)))
    }

    fn doubtful_comment(&self) -> Option<(&str, u64)> {
        self.doubtful_comment
            .as_ref()
            .map(|(text, line)| (text.as_str(), *line))
    }
}

impl Rows {
    pub fn new(lines: Lines, separator: Separator, comments: Comments) -> Self {
        Self {
            lines,
            separator,
            comments,
            width: 0,
            cells: Texts::default(),
            line: 0,
            doubtful_comment: None,
        }
    }

    /// Passes over everything above this line.
    pub fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.lines.number + 1 < line && self.lines.next()?.is_some() {}
        Ok(())
    }

    /// Moves to the next row with something in it, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let Some((line, number)) = self.lines.next()? else {
                return Ok(false);
            };
            self.line = number;
            self.cells.clear();
            if self.comments.include(line) {
                let is_row = is_tag(line) && split(line, self.separator, &mut self.cells).is_ok();
                if is_row && (self.width == 0 || self.cells.len() == self.width) {
                    self.doubtful_comment
                        .get_or_insert_with(|| (excerpt(line), number));
                }
                continue;
            }
            let open = split(line, self.separator, &mut self.cells)
                .map_err(|error| error.at_line(number))?;
            if let Some(cell) = open {
                self.finish_quoted(cell)
                    .map_err(|error| error.at_line(number))?;
            }
            if !self.cells.all_blank() {
                return Ok(true);
            }
        }
    }

    /// Goes on with a quoted cell that has line breaks in it, and with the rest of its row.
    fn finish_quoted(&mut self, mut cell: String) -> Result<()> {
        let unclosed = || error!(Format, "a quote opens a cell here, and none closes it");
        loop {
            let (line, _) = self.lines.next()?.ok_or_else(unclosed)?;
            cell.push('\n');
            ensure!(
                cell.len() <= MAX_LINE_BYTES,
                Limit,
                "a quote opens a cell of over {} MiB",
                MAX_LINE_BYTES >> 20
            );
            let Some(after) = unquote(line, &mut cell) else {
                continue;
            };
            let rest = after_cell(after, self.separator).ok_or_else(unclosed)?;
            self.cells.push(&cell);
            match rest
                .map(|rest| split(rest, self.separator, &mut self.cells))
                .transpose()?
                .flatten()
            {
                Some(next) => cell = next,
                None => return Ok(()),
            }
        }
    }
}

/// Adds the cells of `line`. If the last is quoted and goes on in the next line, returns its start instead.
#[inline]
fn split(mut line: &str, separator: Separator, cells: &mut Texts) -> Result<Option<String>> {
    loop {
        ensure!(
            cells.len() < MAX_COLUMNS,
            Limit,
            "the row has more than {MAX_COLUMNS} cells, which is the limit on columns"
        );
        line = separator.skip_padding(line);
        match (line.as_bytes().first(), separator) {
            (None, Separator::Spaces) => return Ok(None),
            // NetworkX ends each edge with its attributes as a Python dictionary.
            (Some(b'{'), Separator::Spaces) if cells.len() == 2 => {
                cells.push(line.trim_end());
                return Ok(None);
            }
            (Some(b'"'), _) => {
                let mut cell = String::new();
                let Some(after) = unquote(&line[1..], &mut cell) else {
                    return Ok(Some(cell));
                };
                // Otherwise the quotes are part of the text, as in `"Big" Joe`.
                if let Some(rest) = after_cell(after, separator) {
                    cells.push(&cell);
                    let Some(rest) = rest else { return Ok(None) };
                    line = rest;
                    continue;
                }
            }
            _ => {}
        }
        let Some((cell, rest)) = separator.split_once(line) else {
            cells.push(line.trim_end());
            return Ok(None);
        };
        cells.push(cell.trim_end());
        line = rest;
    }
}

/// Adds quoted text to `cell`, and returns what follows its closing quote, if there is one.
fn unquote<'a>(mut text: &'a str, cell: &mut String) -> Option<&'a str> {
    while let Some((inside, after)) = text.split_once('"') {
        cell.push_str(inside);
        let Some(after) = after.strip_prefix('"') else {
            return Some(after);
        };
        cell.push('"');
        text = after;
    }
    cell.push_str(text);
    None
}

/// If a cell may end before `text`: the rest of the line after the separator, if there is one.
fn after_cell(text: &str, separator: Separator) -> Option<Option<&str>> {
    let trimmed = separator.skip_padding(text);
    match separator.split_once(trimmed) {
        _ if trimmed.is_empty() => Some(None),
        Some(("", rest)) => Some(Some(rest)),
        _ => {
            (separator == Separator::Spaces && trimmed.len() < text.len()).then_some(Some(trimmed))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, separator: u8) -> Result<Vec<String>> {
        let mut rows = Rows::new(
            Lines::of(text.as_bytes()),
            Separator::of(separator),
            Comments::All,
        );
        let mut found = Vec::new();
        while rows.advance()? {
            found.push(format!(
                "{}:{}",
                rows.line,
                rows.cells.iter().collect::<Vec<_>>().join("|")
            ));
        }
        Ok(found)
    }

    #[test]
    fn quotes_protect_separators_spaces_and_line_breaks() {
        let text = "a , \" b,\"\"c\"\"\" ,\n,,\n\"x\n\ny\",\"p\nq\",z\n\"Big\" Joe,5\" nail";
        assert_eq!(
            rows(text, b',').unwrap(),
            ["1:a| b,\"c\"|", "3:x\n\ny|p\nq|z", "7:\"Big\" Joe|5\" nail"]
        );
    }

    #[test]
    fn runs_of_spaces_and_tabs_are_one_separator() {
        assert_eq!(
            rows(" a \t b \n\"c d\" e {'w': 1}", b' ').unwrap(),
            ["1:a|b", "2:c d|e|{'w': 1}"]
        );
        assert_eq!(rows("a b\t\tc", b'\t').unwrap(), ["1:a b||c"]);
    }

    #[test]
    fn an_unclosed_quote_is_an_error_at_the_line_where_it_opens() {
        for text in ["a,b\nc,\"d\ne,f\n", "a,b\nc,\"d\ne,\"f\"\n"] {
            assert_eq!(rows(text, b',').unwrap_err().line(), Some(2));
        }
    }
}
