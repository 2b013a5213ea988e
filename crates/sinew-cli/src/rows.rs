//! Writing rows, as CSV or Parquet.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use sinew::Result;
use sinew::io::{CsvWriter, DataColumn, Role, Table, write_atomically, write_parquet};

use crate::columns::Column;
use crate::files::extension;
use crate::interrupt;
use crate::status::Status;
use crate::text::escape;

/// Where rows go: a file, or standard output.
pub struct RowSink<'a> {
    path: Option<&'a Path>,
    raw: bool,
}

impl<'a> RowSink<'a> {
    pub fn new(path: Option<&'a Path>, raw: bool) -> Self {
        Self { path, raw }
    }

    /// Writes the first `count` rows of `columns`.
    pub fn write_columns(&self, columns: &[Column], count: usize) -> Result<usize> {
        let header = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        let numbers = columns.iter().filter(|column| column.cells.are_numbers());
        self.write(&header, numbers.count(), |rows| {
            (0..count).try_for_each(|row| {
                let cells = columns.iter().map(|column| column.cells.text(row));
                rows.push(cells.collect::<Result<Vec<_>>>()?)
            })
        })
    }

    /// Writes a header, and then what `fill` gives. The last `numbers` cells of a row are numbers, and the
    /// others are ids or classes. Returns the number of rows below the header.
    pub fn write(
        &self,
        header: &[String],
        numbers: usize,
        fill: impl FnOnce(&mut Rows) -> Result<()>,
    ) -> Result<usize> {
        let Some(path) = self.path else {
            return self.write_to(&mut io::stdout(), header, fill);
        };
        if extension(path) == "parquet" {
            return write_as_parquet(path, header, numbers, fill);
        }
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
        let mut csv = CsvWriter::new(WhileRead(out)).tabs(tabs).raw(self.raw);
        let escapes = !self.raw && self.path.is_none() && io::stdout().is_terminal();
        let mut write = |cells: &[&str]| match escapes {
            true => csv.write_row(cells.iter().map(|cell| escape(cell))),
            false => csv.write_row(cells),
        };
        write(&Vec::from_iter(header.iter().map(String::as_str)))?;
        let count = Rows::count(&mut write, fill)?;
        csv.finish()?;
        Ok(count)
    }
}

/// Parquet stores column after column, so the rows are gathered first.
fn write_as_parquet(
    path: &Path,
    header: &[String],
    numbers: usize,
    fill: impl FnOnce(&mut Rows) -> Result<()>,
) -> Result<usize> {
    let (text_names, number_names) = header.split_at(header.len() - numbers);
    let mut texts = vec![Vec::new(); text_names.len()];
    let mut numbers = vec![Vec::new(); number_names.len()];
    let mut gather = |cells: &[&str]| {
        for (column, cell) in texts.iter_mut().zip(cells) {
            column.push(Box::<str>::from(*cell));
        }
        for (column, cell) in numbers.iter_mut().zip(&cells[text_names.len()..]) {
            column.push(cell.parse().unwrap_or(f64::NAN));
        }
        Ok(())
    };
    let count = Rows::count(&mut gather, fill)?;
    // As ids, the cells stay as they are written: the classes 1.5 and 1.50 do not become one float.
    let texts = text_names
        .iter()
        .zip(texts)
        .map(|(name, cells)| DataColumn::from_texts(name, cells).with_role(Role::Id));
    let numbers = number_names
        .iter()
        .zip(numbers)
        .map(|(name, cells)| DataColumn::from_numbers(name, cells));
    let table = Table::new(texts.chain(numbers))?;
    interrupt::deferred(|| write_parquet(path, &table))?;
    Ok(count)
}

type WriteRow<'a> = dyn FnMut(&[&str]) -> Result<()> + 'a;

pub struct Rows<'a> {
    write: &'a mut WriteRow<'a>,
    count: usize,
}

impl<'a> Rows<'a> {
    /// Gives `write` the rows that `fill` pushes, and returns their number.
    fn count(
        write: &'a mut WriteRow<'a>,
        fill: impl FnOnce(&mut Rows) -> Result<()>,
    ) -> Result<usize> {
        let mut rows = Self { write, count: 0 };
        fill(&mut rows)?;
        Ok(rows.count)
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        interrupt::check()?;
        self.count += 1;
        let cells: Vec<_> = cells.into_iter().collect();
        (self.write)(&Vec::from_iter(cells.iter().map(AsRef::as_ref)))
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
