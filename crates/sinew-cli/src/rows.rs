//! Writing rows of CSV.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use sinew::Result;
use sinew::io::{CsvWriter, write_atomically};

use crate::console::Status;
use crate::files::extension;
use crate::interrupt;
use crate::text::escape;

/// Where rows of CSV go: a file, or standard output.
pub struct RowSink<'a> {
    path: Option<&'a Path>,
    raw: bool,
}

impl<'a> RowSink<'a> {
    pub fn new(path: Option<&'a Path>, raw: bool) -> Self {
        Self { path, raw }
    }

    /// Writes a header, and then what `fill` gives. Returns the number of rows below the header.
    pub fn write(
        &self,
        header: &[String],
        fill: impl FnOnce(&mut Rows) -> Result<()>,
    ) -> Result<usize> {
        let Some(path) = self.path else {
            return self.write_to(&mut io::stdout(), header, fill);
        };
        let mut count = 0;
        interrupt::deferred(|| {
            write_atomically(path, |out| {
                self.write_to(out, header, fill).map(|rows| count = rows)
            })
        })?;
        Ok(count)
    }

    fn write_to(
        &self,
        out: &mut dyn Write,
        header: &[String],
        fill: impl FnOnce(&mut Rows) -> Result<()>,
    ) -> Result<usize> {
        let tabs = self.path.is_some_and(|path| extension(path) == "tsv");
        let csv = CsvWriter::new(WhileRead(out)).tabs(tabs).raw(self.raw);
        let escapes = !self.raw && self.path.is_none() && io::stdout().is_terminal();
        let mut rows = Rows {
            csv,
            escapes,
            count: 0,
        };
        rows.push(header)?;
        fill(&mut rows)?;
        rows.csv.finish()?;
        Ok(rows.count - 1)
    }
}

pub struct Rows<'a> {
    csv: CsvWriter<WhileRead<'a>>,
    escapes: bool,
    count: usize,
}

impl Rows<'_> {
    pub fn push(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        interrupt::check()?;
        self.count += 1;
        if self.escapes {
            self.csv.write_row(
                cells
                    .into_iter()
                    .map(|cell| escape(cell.as_ref()).into_owned()),
            )
        } else {
            self.csv.write_row(cells)
        }
    }
}

/// Ends the program quietly when the reader of a pipe has left, so that no more rows are computed for nobody.
struct WhileRead<'a>(&'a mut dyn Write);

fn end_if_closed<T>(result: io::Result<T>) -> io::Result<T> {
    if result
        .as_ref()
        .is_err_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
    {
        std::process::exit(Status::Success as i32);
    }
    result
}

impl Write for WhileRead<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        end_if_closed(self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        end_if_closed(self.0.flush())
    }
}
