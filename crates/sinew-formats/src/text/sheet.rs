//! A table in a text file, read row by row.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_table::internal::{
    ColumnExt, Notation, Origin, TableExt, Texts, check_implied, next_number,
};
use sinew_table::{DataColumn, Table};

use super::cells::Rows;
use super::layout::{Layout, Row, leading_comments};
use super::lines::{Lines, excerpt};
use crate::ReadOptions;

pub struct Sheet {
    path: PathBuf,
    rows: Rows,
    /// The first rows below the header.
    pub sample: Vec<Row>,
    pub names: Vec<String>,
    pub has_header: bool,
    pub notation: Notation,
    /// The comment lines above the table.
    pub comments: Vec<String>,
    count: usize,
    cells: usize,
    /// How many rows lack cells, and the line of the first.
    short_rows: (usize, u64),
    warnings: Vec<String>,
}

impl Sheet {
    /// `has_header` is asked about the first row, and told whether the file is a `.csv` or `.tsv`.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        needs_two_columns: bool,
        has_header: &dyn Fn(&Row, bool) -> bool,
    ) -> Result<Self> {
        let named = match super::extension(path).as_str() {
            "csv" => Some(b','),
            "tsv" => Some(b'\t'),
            _ => None,
        };
        let mut lines = Lines::open(path)?;
        let head = lines.head()?;
        let mut layout = Layout::of(head, named, needs_two_columns);
        let comments = leading_comments(head);
        let is_header = |row: &Row| has_header(row, named.is_some());
        // Without a header or numbers below it, a title cannot be told from a row that lacks cells.
        let starts_table = |&at: &usize| {
            layout
                .rows
                .get(at)
                .is_some_and(|row| is_header(row) || row.numbers_at([0, 1]))
        };
        let titles = Some(layout.titles()).filter(starts_table).unwrap_or(0);
        let margin = layout.drop_margin(titles);
        let Layout {
            separator,
            rows: mut sample,
        } = layout;

        let mut warnings = Vec::new();
        // Excel's `sep=;` is an instruction, and not worth a warning.
        for title in sample
            .drain(..titles)
            .filter(|row| !row.cells.get(0).starts_with("sep="))
        {
            let text = excerpt(title.cells.iter().collect::<Vec<_>>().join(" ").trim());
            warnings.push(format!(
                "{}, line {}: skipped {text:?} as a title above the table",
                path.display(),
                title.line
            ));
        }
        while sample
            .first()
            .is_some_and(|first| lines.number + 1 < first.line)
        {
            lines.next()?;
        }

        let mut rows = Rows::new(lines, separator);
        rows.margin = margin;
        let has_header = sample.first().is_some_and(is_header);
        let mut names = Vec::new();
        if has_header {
            let header = sample.remove(0);
            let used = sample
                .iter()
                .map(Row::extent)
                .fold(header.extent(), usize::max);
            names.extend(
                header
                    .cells
                    .iter()
                    .take(used)
                    .map(|name| name.trim().to_owned()),
            );
            rows.advance()?;
            rows.skips_comments = false;
        } else {
            names.resize(
                sample.iter().map(Row::extent).max().unwrap_or(0),
                String::new(),
            );
        }
        if names.is_empty() && rows.advance()? {
            return Err(error!(
                Limit,
                "the table must start within the first 256 KiB of the file"
            )
            .at_line(rows.line));
        }
        (1..)
            .zip(&mut names)
            .filter(|(_, name)| name.is_empty())
            .for_each(|(at, name)| *name = usize::to_string(&at));

        let notation = options.notation.unwrap_or(if separator == b';' {
            Notation::LikelyComma
        } else {
            Notation::Unknown
        });
        let path = path.to_owned();
        Ok(Self {
            path,
            rows,
            sample,
            names,
            has_header,
            notation,
            comments,
            count: 0,
            cells: 0,
            short_rows: (0, 0),
            warnings,
        })
    }

    /// A table with a header and this separator, for a format that declares both.
    pub fn open_plain(path: &Path, separator: u8, options: &ReadOptions) -> Result<Self> {
        let mut rows = Rows::new(Lines::open(path)?, separator);
        rows.skips_comments = false;
        rows.advance()?;
        Ok(Self {
            path: path.to_owned(),
            names: rows.cells.iter().map(String::from).collect(),
            rows,
            sample: Vec::new(),
            has_header: true,
            notation: options.notation.unwrap_or_default(),
            comments: Vec::new(),
            count: 0,
            cells: 0,
            short_rows: (0, 0),
            warnings: Vec::new(),
        })
    }

    /// The cells of the next row, and its line. A cell that the row lacks is blank.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(&Texts, u64)>> {
        if !self.rows.advance()? {
            return Ok(None);
        }
        self.count += 1;
        self.cells += self.rows.cells.len();
        next_number(self.count)?;
        if self.rows.cells.len() != self.names.len() {
            self.check_uneven_row()
                .map_err(|error| error.at_line(self.rows.line))?;
        }
        Ok(Some((&self.rows.cells, self.rows.line)))
    }

    fn check_uneven_row(&mut self) -> Result<()> {
        let cells = &self.rows.cells;
        let width = self.names.len();
        if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let found = cells.len();
            let whose = if self.has_header {
                "the header has"
            } else {
                "the first rows have"
            };
            return Err(error!(
                Format,
                "the row has {found} cells, but {whose} {width}; quote any cell that holds the separator"
            ));
        }
        if cells.len() < width {
            let (count, first) = self.short_rows;
            self.short_rows = (count + 1, if count == 0 { self.rows.line } else { first });
            check_implied("cells", self.count.saturating_mul(width), self.cells)?;
        }
        Ok(())
    }

    /// Reads the remaining rows into the columns at `kept`, and shows each row to `visit`.
    pub fn collect(
        mut self,
        kept: &[usize],
        warnings: &mut Vec<String>,
        mut visit: impl FnMut(&Texts, u64) -> Result<()>,
    ) -> Result<Table> {
        let mut columns = vec![Texts::default(); kept.len()];
        let mut origin = Origin::new(&self.path);
        while let Some((cells, line)) = self.next()? {
            visit(cells, line).map_err(|error| error.at_line(line))?;
            columns
                .iter_mut()
                .zip(kept)
                .for_each(|(column, &at)| column.push(cells.get(at)));
            origin.push(line);
        }
        warnings.append(&mut self.warnings);
        if let (count @ 1.., line) = self.short_rows {
            let path = self.path.display();
            let width = self.names.len();
            warnings.push(format!(
                "{path}, line {line}: fewer than {width} cells, so the rest are blank (rows like it: {count})"
            ));
        }
        let origin = Arc::new(origin);
        let column = |(cells, &at): (Texts, &usize)| {
            DataColumn::written(&self.names[at], cells, self.notation).with_origin(origin.clone())
        };
        let mut table = Table::with_rows(self.count);
        table
            .columns_mut()
            .extend(columns.into_iter().zip(kept).map(column));
        Ok(table)
    }

    pub fn into_table(self, warnings: &mut Vec<String>) -> Result<Table> {
        let all: Vec<_> = (0..self.names.len()).collect();
        self.collect(&all, warnings, |_, _| Ok(()))
    }
}
