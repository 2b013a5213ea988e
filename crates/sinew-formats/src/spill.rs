//! Keeping the features of nodes in a temporary file while data is partitioned, so that they need not fit in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use sinew_storage::internal::{error, try_filled};
use sinew_storage::{Error, Result};
use sinew_table::internal::{CellSource, Dense, Elsewhere, Values};

/// One file for all columns. It has no name, so it is gone however the process ends.
#[derive(Clone, Debug)]
pub struct Spill(Arc<Mutex<File>>);

impl Spill {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile_in(folder)?))))
    }

    fn file(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A column of numbers or a dense block, which is written a piece at a time.
#[derive(Debug)]
pub struct SpilledColumn {
    spill: Spill,
    /// That of a block.
    width: Option<usize>,
    /// The first row of each piece, and where it starts in the file.
    pieces: Vec<(usize, u64)>,
    rows: usize,
}

impl SpilledColumn {
    /// A block of this `width`, or else single numbers.
    pub fn new(spill: &Spill, width: Option<usize>) -> Self {
        Self {
            spill: spill.clone(),
            width,
            pieces: Vec::new(),
            rows: 0,
        }
    }

    /// Appends rows of the column's kind.
    pub fn push(&mut self, piece: Values) -> Result<()> {
        let bytes: &[u8] = match (&piece, self.width) {
            (Values::Numbers(numbers), None) => bytemuck::cast_slice(numbers),
            (Values::Dense(block), Some(width)) if block.width == width => {
                block.check()?;
                bytemuck::cast_slice(&block.values)
            }
            _ => return Err(error!(Format, "its rows differ in their length")),
        };
        let mut file = self.spill.file();
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes).map_err(|cause| {
            Error::from(cause).context("cannot write to the partition's folder")
        })?;
        self.pieces.push((self.rows, start));
        self.rows += piece.num_rows();
        Ok(())
    }

    pub fn into_values(self) -> Values {
        let empty = match self.width {
            Some(width) => Values::Dense(Dense {
                width,
                values: Vec::new(),
            }),
            None => Values::Numbers(Vec::new()),
        };
        Values::Elsewhere(Elsewhere::new(empty, self.rows, self))
    }

    /// A row that does not exist is `blank`.
    fn read_cells<T: Pod>(&self, rows: &[u32], blank: T) -> Result<Vec<T>> {
        let width = self.width.unwrap_or(1);
        let mut cells = try_filled(rows.len().saturating_mul(width), blank)?;
        let mut file = self.spill.file();
        let mut done = 0;
        while let Some(&first) = rows.get(done) {
            let first = first as usize;
            if first >= self.rows {
                done += 1;
                continue;
            }
            let next = self.pieces.partition_point(|&(start, _)| start <= first);
            let (start, offset) = self.pieces[next - 1];
            let end = self.pieces.get(next).map_or(self.rows, |piece| piece.0);
            // Consecutive rows of one piece are read at once.
            let in_line = rows[done..].iter().zip(first..end);
            let count = in_line
                .take_while(|&(&row, due)| row as usize == due)
                .count();
            let skipped = (first - start) * width * size_of::<T>();
            file.seek(SeekFrom::Start(offset + skipped as u64))?;
            let run = &mut cells[done * width..][..count * width];
            file.read_exact(bytemuck::cast_slice_mut(run))?;
            done += count;
        }
        Ok(cells)
    }
}

impl CellSource for SpilledColumn {
    fn read(&self, rows: &[u32]) -> Result<Values> {
        Ok(match self.width {
            Some(width) => Values::Dense(Dense {
                width,
                values: self.read_cells(rows, f32::NAN)?,
            }),
            None => Values::Numbers(self.read_cells(rows, f64::NAN)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_in_any_order_and_one_that_does_not_exist_is_blank() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let spill = Spill::in_folder(folder.path())?;
        let mut columns = [(); 2].map(|()| SpilledColumn::new(&spill, None));
        for piece in [0..3, 3..4, 4..9] {
            for (column, sign) in columns.iter_mut().zip([1, -1]) {
                let numbers = piece.clone().map(|row| f64::from(sign * row));
                column.push(Values::Numbers(numbers.collect()))?;
            }
        }
        let cells = columns[1].read_cells(&[2, 3, 4, 5, 8, 9, 1, 1], 0.5)?;
        assert_eq!(cells, [-2.0, -3.0, -4.0, -5.0, -8.0, 0.5, -1.0, -1.0]);
        Ok(())
    }
}
