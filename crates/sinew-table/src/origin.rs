//! Where the rows of a column came from, for errors that are found after reading.

use std::path::{Path, PathBuf};

use sinew_storage::Error;

#[derive(Clone, Debug, Default)]
pub struct Origin {
    file: Option<PathBuf>,
    /// A row and its line, wherever that is not the line after the row before. Line 0 is "unknown".
    jumps: Vec<(usize, u64)>,
    rows: usize,
}

impl Origin {
    pub fn new(file: &Path) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..Self::default()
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

    pub fn line(&self, row: usize) -> Option<u64> {
        let jump = self.jumps[..self.jumps.partition_point(|&(start, _)| start <= row)].last()?;
        Some(line_after(*jump, row)).filter(|&line| line != 0 && row < self.rows)
    }

    /// "line 7", or "row 6" where there are no lines.
    pub fn describe(&self, row: usize) -> String {
        self.line(row).map_or_else(
            || format!("row {}", row.saturating_add(1)),
            |line| format!("line {line}"),
        )
    }

    pub fn name_file(&self, error: Error) -> Error {
        self.file.iter().fold(error, Error::in_file)
    }

    pub fn locate(&self, row: usize, error: Error) -> Error {
        self.name_file(match self.line(row) {
            Some(line) => error.at_line(line),
            None => error.context(self.describe(row)),
        })
    }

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
