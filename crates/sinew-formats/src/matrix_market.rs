//! Matrix Market files. Each stored entry is an edge from its row to its column, with its value as `weight`.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};
use sinew_table::internal::{ColumnExt, Draft, Origin, TableExt, check_implied, next_number};
use sinew_table::{DataColumn, Role, Table};

use crate::ReadOptions;
use crate::text::lines::{Lines, excerpt, parse_count};

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

struct Banner {
    is_dense: bool,
    has_values: bool,
    symmetry: Symmetry,
}

impl Banner {
    fn parse(line: &str) -> Result<Self> {
        let lower = line.to_lowercase();
        let words: Vec<_> = lower.trim_start_matches('%').split_whitespace().collect();
        let [
            "matrixmarket",
            "matrix",
            layout @ ("coordinate" | "array"),
            field,
            symmetry,
        ] = words[..]
        else {
            bail!(
                Format,
                "expected a line like \"%%MatrixMarket matrix coordinate real general\", but found {:?}",
                excerpt(line)
            );
        };
        let has_values = match field {
            "real" | "double" | "integer" | "unsigned-integer" => true,
            "pattern" if layout == "coordinate" => false,
            _ => bail!(
                Unsupported,
                "the values are {field:?}; only real, integer and sparse pattern matrices are graphs"
            ),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => bail!(Format, "{symmetry:?} is no kind of symmetry"),
        };
        Ok(Self {
            is_dense: layout == "array",
            has_values,
            symmetry,
        })
    }
}

/// Turns the lines below the sizes into edges.
struct EntryReader {
    banner: Banner,
    rows: usize,
    columns: usize,
    expected: usize,
    found: usize,
    /// The row and column of the next value in a dense file, which goes down the columns.
    next: (usize, usize),
    /// Whether each entry off the diagonal also stands for its mirror image.
    is_mirrored: bool,
    src: Vec<u32>,
    dst: Vec<u32>,
    values: Vec<f64>,
    origin: Origin,
}

impl EntryReader {
    fn new(banner: Banner, sizes: &str, path: &Path, options: &ReadOptions) -> Result<Self> {
        let sizes = sizes
            .split_whitespace()
            .map(|size| parse_count(size, "a size"))
            .collect::<Result<Vec<_>>>()?;
        let (rows, columns, expected) = match (&sizes[..], banner.is_dense, banner.symmetry) {
            (&[rows, columns, entries], false, _) => (rows, columns, entries),
            (&[rows, columns], true, Symmetry::General) => {
                (rows, columns, rows.saturating_mul(columns))
            }
            (&[rows, columns], true, Symmetry::Symmetric) => (
                rows,
                columns,
                rows.saturating_mul(rows.saturating_add(1)) / 2,
            ),
            (&[rows, columns], true, Symmetry::Skew) => (
                rows,
                columns,
                rows.saturating_mul(rows.saturating_sub(1)) / 2,
            ),
            _ => bail!(
                Format,
                "expected the numbers of rows, columns and, in a sparse file, entries"
            ),
        };
        let is_general = banner.symmetry == Symmetry::General;
        ensure!(
            is_general || rows == columns,
            Format,
            "a matrix of {rows} by {columns} cannot be symmetric"
        );
        // `expected` can be trusted here: nodes are allocated only after that many entries were found.
        let nodes = if rows == columns {
            rows
        } else {
            rows.saturating_add(columns)
        };
        check_implied("nodes", nodes, expected)?;
        // An undirected edge holds both directions of a symmetric entry, but not two different signs.
        let is_mirrored =
            banner.symmetry == Symmetry::Skew || (!is_general && options.directed == Some(true));
        let next = (usize::from(banner.symmetry == Symmetry::Skew), 0);
        Ok(Self {
            banner,
            rows,
            columns,
            expected,
            found: 0,
            next,
            is_mirrored,
            src: Vec::new(),
            dst: Vec::new(),
            values: Vec::new(),
            origin: Origin::new(path),
        })
    }

    fn read_entry(&mut self, line: &str, number: u64) -> Result<()> {
        ensure!(
            self.found < self.expected,
            Format,
            "the file declares {} entries, but has more",
            self.expected
        );
        self.found += 1;
        let mut words = line.split_whitespace();
        let mut position = |what, count| {
            let position = parse_count(words.next().unwrap_or_default(), what)?;
            ensure!(
                (1..=count).contains(&position),
                OutOfRange,
                "{what} is 1 to {count}, not {position}"
            );
            Ok(position - 1)
        };
        let (row, column) = match self.banner.is_dense {
            true => self.next_dense_position(),
            false => (
                position("a row", self.rows)?,
                position("a column", self.columns)?,
            ),
        };
        let text = if self.banner.has_values {
            words.next().unwrap_or_default()
        } else {
            "1"
        };
        let value: f64 = text.parse().map_err(|cause| {
            error!(Format, "expected a value, but found {:?}", excerpt(text)).with_source(cause)
        })?;
        ensure!(
            words.next().is_none(),
            Format,
            "the entry {:?} has too many numbers",
            excerpt(line)
        );
        if self.banner.is_dense && value == 0.0 {
            return Ok(());
        }
        self.add(row, column, value, number)?;
        if self.is_mirrored && row != column {
            let is_skew = self.banner.symmetry == Symmetry::Skew;
            let mirrored = if is_skew { -value } else { value };
            self.add(column, row, mirrored, number)?;
        }
        Ok(())
    }

    fn next_dense_position(&mut self) -> (usize, usize) {
        let (row, column) = self.next;
        self.next = match self.banner.symmetry {
            _ if row + 1 < self.rows => (row + 1, column),
            Symmetry::General => (0, column + 1),
            Symmetry::Symmetric => (column + 1, column + 1),
            Symmetry::Skew => (column + 2, column + 1),
        };
        (row, column)
    }

    fn add(&mut self, row: usize, column: usize, value: f64, line: u64) -> Result<()> {
        self.src.push(next_number(row)?);
        // In a matrix that is not square, the columns are nodes of their own, after the rows.
        let first_column = if self.rows == self.columns {
            0
        } else {
            self.rows
        };
        self.dst.push(next_number(first_column + column)?);
        if self.banner.has_values {
            self.values.push(value);
            self.origin.push(line);
        }
        Ok(())
    }
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Draft> {
    let mut banner = None;
    let mut matrix = None::<EntryReader>;
    Lines::for_each(path, |line, number| {
        match (&mut matrix, banner.take()) {
            (None, None) => banner = Some(Banner::parse(line)?),
            (_, read) if line.starts_with('%') => banner = read,
            (None, Some(banner)) => matrix = Some(EntryReader::new(banner, line, path, options)?),
            (Some(matrix), _) => matrix.read_entry(line, number)?,
        }
        Ok(())
    })?;
    let EntryReader {
        banner,
        rows,
        columns,
        expected,
        found,
        src,
        dst,
        values,
        origin,
        ..
    } = matrix.ok_or_else(|| error!(Format, "the file ends before the size of the matrix"))?;
    ensure!(
        found == expected,
        Format,
        "the file declares {expected} entries, but has {found}"
    );

    let ids = if rows == columns {
        DataColumn::numbered(1, rows)
    } else {
        let side = |prefix, count| (1..=count).map(move |number| format!("{prefix}{number}"));
        DataColumn::from_texts("id", side('r', rows).chain(side('c', columns))).with_role(Role::Id)
    };
    let mut draft = Draft::new(Table::of(ids), src, dst);
    draft.declared = Some(banner.symmetry != Symmetry::Symmetric);
    if banner.has_values {
        draft
            .edges
            .push(DataColumn::from_numbers("weight", values).with_origin(origin))?;
    }
    Ok(draft)
}
