//! Where the rows of a column came from, for errors that are found after reading.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinew_storage::Error;

/// The file of a column, and the line of each of its rows.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    file: Option<PathBuf>,
    /// Most rows are on the line after the row before them, so only the others are listed, each with its line. Line 0
    /// means that the line is unknown.
    jumps: Vec<(usize, u64)>,
    rows: usize,
    /// If these are only some rows of a table without lines, the number of each there.
    numbers: Option<Arc<[u32]>>,
}

impl Origin {
    /// No rows yet, from this file.
    pub fn new(file: &Path) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..Self::default()
        }
    }

    /// Some rows of the table in this file, by their numbers from 0.
    pub fn of_rows(file: &Path, numbers: Arc<[u32]>) -> Self {
        Self {
            numbers: Some(numbers),
            ..Self::new(file)
        }
    }

    /// Adds a row.
    #[inline]
    pub fn push(&mut self, line: u64) {
        if self
            .jumps
            .last()
            .map_or(0, |&jump| line_after(jump, self.rows))
            != line
        {
            self.jumps.push((self.rows, line));
        }
        self.rows += 1;
    }

    /// The line of a row, if it is known.
    pub fn line(&self, row: usize) -> Option<u64> {
        let jump = self.jumps[..self.jumps.partition_point(|&(start, _)| start <= row)].last()?;
        Some(line_after(*jump, row)).filter(|&line| line != 0 && row < self.rows)
    }

    /// "line 7", or "row 6" where there are no lines.
    pub fn describe(&self, row: usize) -> String {
        let number = self.numbers.as_ref().and_then(|numbers| numbers.get(row));
        let number = number.map_or(row, |&number| number as usize);
        self.line(row).map_or_else(
            || format!("row {}", number.saturating_add(1)),
            |line| format!("line {line}"),
        )
    }

    /// Adds the file to an error.
    pub fn name_file(&self, error: Error) -> Error {
        self.file.iter().fold(error, Error::in_file)
    }

    /// Adds the file and the line of a row to an error.
    pub fn locate(&self, row: usize, error: Error) -> Error {
        self.name_file(match self.line(row) {
            Some(line) => error.at_line(line),
            None => error.context(self.describe(row)),
        })
    }

    /// The origin of the given rows, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let mut taken = Self {
            file: self.file.clone(),
            ..Self::default()
        };
        rows.iter()
            .for_each(|&row| taken.push(self.line(row as usize).unwrap_or(0)));
        taken
    }
}

#[inline]
fn line_after((start, line): (usize, u64), row: usize) -> u64 {
    if line == 0 {
        0
    } else {
        line + (row - start) as u64
    }
}
