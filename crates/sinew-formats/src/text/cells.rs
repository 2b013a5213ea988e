//! Cutting lines into cells.
//!
//! The `csv` crate cannot split at runs of spaces or allow spaces before a quote, and it lets an unclosed quote
//! swallow the rest of a file in silence.

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::Texts;

use super::lines::Lines;
use crate::limits::{COLUMNS, LINE_BYTES};

/// As a separator, a space stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';

pub struct Rows {
    pub lines: Lines,
    pub separator: u8,
    pub skips_comments: bool,
    /// The number of empty columns to the left of the table, which are left out.
    pub margin: usize,
    /// The current row: quotes removed, other cells trimmed.
    pub cells: Texts,
    /// The line on which it starts.
    pub line: u64,
}

impl Rows {
    pub fn new(lines: Lines, separator: u8) -> Self {
        Self {
            lines,
            separator,
            skips_comments: true,
            margin: 0,
            cells: Texts::default(),
            line: 0,
        }
    }

    /// Moves to the next row with something in it, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let Some((line, number)) = self.lines.next()? else {
                return Ok(false);
            };
            self.line = number;
            if self.skips_comments && is_comment(line) {
                continue;
            }
            self.cells.clear();
            let open = split(line, self.separator, &mut self.cells)
                .map_err(|error| error.at_line(number))?;
            if let Some(cell) = open {
                self.finish_quoted(cell)
                    .map_err(|error| error.at_line(number))?;
            }
            if self.margin > 0 {
                if self
                    .cells
                    .iter()
                    .take(self.margin)
                    .any(|cell| !cell.is_empty())
                {
                    return Err(
                        error!(Format, "the row has a cell to the left of the table")
                            .at_line(number),
                    );
                }
                self.cells = self.cells.iter().skip(self.margin).collect();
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
                cell.len() <= LINE_BYTES,
                Limit,
                "a quote opens a cell of over {} MiB",
                LINE_BYTES >> 20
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

/// `#,name` is a header that calls its first column `#`. KONECT and Network Repository comment with `%`.
pub fn is_comment(line: &str) -> bool {
    match line.trim_ascii_start().as_bytes() {
        [b'#', b',' | b';', ..] => false,
        [b'#', ..] | [b'%'] | [b'%', b' ' | b'%', ..] => true,
        _ => false,
    }
}

/// Adds the cells of `line`. If the last is quoted and goes on in the next line, returns its start instead.
#[inline]
fn split(mut line: &str, separator: u8, cells: &mut Texts) -> Result<Option<String>> {
    let is_separator = |byte: u8| byte == separator || (separator == SPACES && byte == b'\t');
    loop {
        ensure!(
            cells.len() < COLUMNS,
            Limit,
            "the row has more than {COLUMNS} cells"
        );
        let padding = line
            .bytes()
            .take_while(|&byte| byte == b' ' || (byte == b'\t' && separator != b'\t'));
        line = &line[padding.count()..];
        match (line.as_bytes().first(), separator) {
            (None, SPACES) => return Ok(None),
            // NetworkX ends each edge with its attributes as a Python dictionary.
            (Some(b'{'), SPACES) if cells.len() == 2 => {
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
        let end = line.bytes().position(is_separator).unwrap_or(line.len());
        cells.push(line[..end].trim_end());
        let Some(rest) = line.get(end + 1..) else {
            return Ok(None);
        };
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
fn after_cell(text: &str, separator: u8) -> Option<Option<&str>> {
    let trimmed = text.trim_start_matches(|c| c == ' ' || (c == '\t' && separator != b'\t'));
    match trimmed.as_bytes().first() {
        None => Some(None),
        Some(&byte) if byte == separator => Some(Some(&trimmed[1..])),
        Some(_) => (separator == SPACES && trimmed.len() < text.len()).then_some(Some(trimmed)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, separator: u8) -> Result<Vec<String>> {
        let mut rows = Rows::new(Lines::of(text.as_bytes()), separator);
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
            rows(" a \t b \n\"c d\" e {'w': 1}", SPACES).unwrap(),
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
