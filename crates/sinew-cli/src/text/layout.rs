//! Lining text up. Both layouts hold text as it came, and escape it when they are printed.

use std::fmt::{self, Display};

use super::escape;

/// Named facts, one a line.
#[derive(Default)]
pub struct Facts(pub Vec<(&'static str, String)>);

impl Facts {
    pub fn add(&mut self, name: &'static str, fact: impl Display) {
        self.0.push((name, fact.to_string()));
    }
}

impl Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        self.0
            .iter()
            .try_for_each(|(name, fact)| writeln!(f, "{name:width$}  {}", escape(fact)))
    }
}

/// A table whose first row is its header. A row may be short.
pub struct Grid {
    pub rows: Vec<Vec<String>>,
    /// How many columns hold words and keep left. The rest hold numbers and keep right.
    pub words: usize,
}

impl Grid {
    pub fn new(
        header: impl IntoIterator<Item: Into<String>>,
        words: usize,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        let rows = [header].into_iter().chain(rows).collect();
        Self { rows, words }
    }
}

impl Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width_of = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells
                .map(|cell| escape(cell).chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.rows.first().map_or(0, Vec::len))
            .map(width_of)
            .collect();
        for row in &self.rows {
            let cells = row
                .iter()
                .zip(&widths)
                .enumerate()
                .map(|(column, (cell, &width))| match column {
                    _ if column < self.words => format!("{:<width$}", escape(cell)),
                    _ => format!("{:>width$}", escape(cell)),
                });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
