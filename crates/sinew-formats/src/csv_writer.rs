//! Writing CSV that is safe to open in a spreadsheet.

use std::fmt;
use std::io::{self, Write};

use sinew_storage::Result;

/// Writes rows of CSV. Text that a spreadsheet would run as a formula gets a `'` before it, so that it stays text.
///
/// That is any cell that begins with `=`, `+`, `-`, `@`, a tab or a carriage return, and is not a number.
///
/// ```
/// # use sinew_formats::CsvWriter;
/// let mut text = Vec::new();
/// let mut writer = CsvWriter::new(&mut text);
/// writer.write_row(["=SUM(A1)", "-1", "a,b"])?;
/// writer.finish()?;
/// assert_eq!(text, b"'=SUM(A1),-1,\"a,b\"\n");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub struct CsvWriter<W: Write> {
    out: io::BufWriter<W>,
    separator: u8,
    raw: bool,
    row: String,
}

impl<W: Write> CsvWriter<W> {
    /// A buffered writer of comma-separated rows.
    pub fn new(out: W) -> Self {
        Self {
            out: io::BufWriter::new(out),
            separator: b',',
            raw: false,
            row: String::new(),
        }
    }

    /// Sets cells apart by tabs instead of commas.
    #[must_use]
    pub fn tabs(self, tabs: bool) -> Self {
        Self {
            separator: if tabs { b'\t' } else { b',' },
            ..self
        }
    }

    /// Writes every cell as it comes, formulas too. Cells are still quoted where they need it.
    #[must_use]
    pub fn raw(self, raw: bool) -> Self {
        Self { raw, ..self }
    }

    /// Writes one row.
    pub fn write_row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        self.row.clear();
        for (at, cell) in cells.into_iter().enumerate() {
            self.row
                .extend((at > 0).then_some(char::from(self.separator)));
            push_cell(&mut self.row, cell.as_ref(), self.raw);
        }
        // An empty line would be no row at all.
        self.row
            .push_str(if self.row.is_empty() { "\"\"\n" } else { "\n" });
        Ok(self.out.write_all(self.row.as_bytes())?)
    }

    /// Flushes the rows. Dropping the writer does so too, but cannot report an error.
    pub fn finish(mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}

pub(super) fn is_formula(cell: &str) -> bool {
    let starts_one =
        cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    starts_one && !cell.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Quotes whatever a reader could take for a separator, a comment or padding. A spreadsheet that splits at
/// semicolons would otherwise find a formula in `a;=1+1`.
fn push_cell(row: &mut String, cell: &str, raw: bool) {
    let guard = if !raw && is_formula(cell) { "'" } else { "" };
    let is_plain = !cell.contains([',', ';', '\t', '|', '"', '\n', '\r'])
        && !cell.starts_with(['#', '%', '(', '\u{feff}'])
        && cell.trim().len() == cell.len();
    if is_plain {
        row.extend([guard, cell]);
    } else {
        row.extend(["\"", guard, &cell.replace('"', "\"\""), "\""]);
    }
}

impl<W: Write> fmt::Debug for CsvWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CsvWriter")
            .field("raw", &self.raw)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(cells: &[&str], raw: bool) -> String {
        let mut text = Vec::new();
        CsvWriter::new(&mut text).raw(raw).write_row(cells).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn text_that_a_spreadsheet_would_run_stays_text() {
        let cells = [
            "=1+1", "+a", "-a", "@x", "\t=1", " =1", "-1", "+1.5e3", "-inf", "a=b",
        ];
        assert_eq!(
            written(&cells, false),
            "'=1+1,'+a,'-a,'@x,\"'\t=1\",\"' =1\",-1,+1.5e3,'-inf,a=b\n"
        );
        assert_eq!(written(&["=1+1", "a\"b"], true), "=1+1,\"a\"\"b\"\n");
    }
}
