//! Dense matrices in a table: adjacency or incidence, with or without names; and telling them from edge lists.

use std::path::Path;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::internal::{
    ColumnExt, Draft, EdgeEnds, EdgeTable, Name, Pairing, TableExt, excerpt, is_blank, is_number,
    next_number, parse_boolean, parse_whole, type_column,
};
use sinew_table::{DataColumn, Role, Table};

use crate::text::header::{FirstRow, Top};
use crate::text::purpose::Purpose;
use crate::{ReadOptions, tables};

/// An edge list with its weight and time has four columns, and a short one has as many rows.
const MIN_SQUARE: usize = 5;
/// Under a header, a list of edges with its attributes may be square by chance up to this size.
const MAX_CHANCE_SQUARE: usize = 9;
/// The rows and the columns that are looked at to tell a matrix from an edge list.
const CORNER: usize = 64;

/// Fails if a table that is about to be read as a list of edges is a matrix.
pub fn refuse_as_edges(table: &EdgeTable) -> Result<()> {
    if !is_matrix(table) {
        return Ok(());
    }
    let width = table.names.len();
    Err(error!(
        Format,
        "these {} rows of {width} cells seem to be a matrix, not a list of edges", table.rows
    )
    .with_remedy(Remedy::set("format").to("matrix").purpose("if they are"))
    .with_remedy(Remedy::set("ends").purpose("if each row is an edge")))
}

fn is_matrix(table: &EdgeTable) -> bool {
    let EdgeTable {
        names, rows, cell, ..
    } = *table;
    let column = |at| (0..rows.min(CORNER)).map(move |row| cell(row, at));
    let is_numeric = |at| column(at).all(|cell| is_entry(&cell));
    if names.len() < 3 || rows < 2 || !(1..names.len().min(CORNER)).all(is_numeric) {
        return false;
    }
    let pair = |at: usize| Name::new(names[at - 1]).pairing_either_way(&Name::new(names[at]));
    if table.has_header && (1..names.len().min(CORNER)).any(|at| pair(at) > Some(Pairing::Weak)) {
        return false;
    }
    let has_unnamed_first = table.has_header && names[0] == "1";
    let has_row_names = !is_numeric(0) || has_unnamed_first;
    let first = usize::from(has_row_names);
    let width = names.len() - first;
    if table.has_header && width == rows && column(0).eq(names[1..].iter().copied().take(CORNER)) {
        return true;
    }
    if has_row_names {
        let mut row_names: Vec<_> = column(0).collect();
        row_names.sort();
        if row_names.windows(2).any(|pair| pair[0] == pair[1]) {
            return false;
        }
        // Names down the side and along the top, with the corner empty.
        if has_unnamed_first && !is_numeric(0) {
            return true;
        }
    }

    // A column of ids has whole numbers, and more than 0 and 1. In a sorted list that holds for one of the two.
    let holds_no_ids = |at| {
        let wholes: Vec<_> = column(at).map(|cell| whole_entry(&cell)).collect();
        let zeros = wholes.iter().filter(|&&whole| whole == Some(0)).count();
        wholes.iter().all(|whole| matches!(whole, Some(0 | 1)))
            || (width >= MIN_SQUARE && (2 * zeros > wholes.len() || wholes.contains(&None)))
    };
    let is_bare = !table.has_header;
    let is_symmetric = || {
        (0..rows).all(|a| {
            parse_whole(&cell(a, first + a)) == Some(0)
                && (0..a).all(|b| cell(a, first + b) == cell(b, first + a))
        })
    };
    let is_series = table.has_header
        && Name::new(names[first]).is_in_series_with(&Name::new(names[names.len() - 1]));
    let has_fractions_first = column(first).any(|cell| whole_entry(&cell).is_none());
    // Under a header of unrelated names, fractions in front are attributes, and the ends follow them.
    let may_have_later_ends = has_fractions_first && !(is_bare || is_series || has_row_names);
    let lacks_ids =
        rows > 2 && holds_no_ids(first) && holds_no_ids(first + 1) && !may_have_later_ends;
    let is_adjacency = width == rows
        && if width < MIN_SQUARE {
            rows > 2 && is_symmetric()
        } else {
            is_bare || width > MAX_CHANCE_SQUARE
        };
    let is_edge_index = is_bare && rows == 2 && width >= MIN_SQUARE;
    lacks_ids || is_adjacency || is_edge_index
}

/// Whether a cell can be an entry of a matrix.
fn is_entry(cell: &str) -> bool {
    is_number(cell) || is_blank(cell) || parse_boolean(cell).is_some()
}

fn whole_entry(cell: &str) -> Option<i128> {
    parse_whole(cell).or_else(|| parse_boolean(cell).map(i128::from))
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Draft> {
    let purpose = Purpose {
        is_edges: true,
        header: options.edge_header,
        judge: &judge_header,
    };
    let mut warnings = Vec::new();
    let table = tables::read(path, &purpose, options, &mut warnings)?;
    let matrix = Matrix::of(&table)?;
    let type_names = options
        .for_graphs()
        .type_names()?
        .into_iter()
        .map(String::from)
        .collect();
    let draft = match matrix.as_edge_index()? {
        Some(draft) => draft,
        None => matrix.into_draft(type_names, options.directed)?,
    };
    Ok(Draft { warnings, ..draft })
}

/// A header has a cell that is no number, or is pandas' `0,1,2`.
fn judge_header(Top { first, body, .. }: Top) -> FirstRow {
    let cells = || first.cells.iter().take(first.extent());
    // An empty corner stands above the names of the rows. Above numbers and blanks it is itself a blank entry.
    let has_empty_corner =
        first.cells.get(0).is_empty() && body.iter().all(|row| !row.cells.get(0).is_empty());
    let has_names = has_empty_corner || !cells().skip(1).all(is_entry);
    // Those numbers are data if they make the matrix square, or are the sources of an `edge_index`.
    let counts_columns = first.extent() > 2
        && body.len() > 1
        && body.len() + 1 != first.extent()
        && cells().zip(0..).all(|(cell, at)| cell.parse() == Ok(at));
    let has_corner = !is_number(first.cells.get(0)) && Name::new(first.cells.get(0)).is_common();
    if has_names || has_corner {
        FirstRow::Header
    } else if counts_columns {
        FirstRow::Likely
    } else {
        FirstRow::Data
    }
}

struct Matrix<'a> {
    row_names: Option<&'a DataColumn>,
    columns: &'a [DataColumn],
    has_header: bool,
    rows: usize,
}

impl<'a> Matrix<'a> {
    fn of(table: &'a Table) -> Result<Self> {
        let has_header = table.has_header();
        let all = table.columns();
        let corner = Name::new(all[0].name());
        // An unnamed column is called by its position.
        let has_corner = has_header
            && (all[0].name() == "1" && all.get(1).is_some_and(|next| next.name() != "2")
                || corner.is_common());
        let is_one_wider = has_header && all.len() == table.num_rows() + 1;
        let has_row_names = !(0..table.num_rows()).all(|row| is_entry(&all[0].cell(row)))
            || has_corner
            || is_one_wider;
        // Parquet has pandas' index last.
        let (row_names, columns) = match all {
            [columns @ .., last] if last.name() == "__index_level_0__" => (Some(last), columns),
            [first, columns @ ..] if has_row_names => (Some(first), columns),
            columns => (None, columns),
        };
        ensure!(
            !columns.is_empty(),
            Format,
            "the matrix has no column of numbers"
        );
        Ok(Self {
            row_names,
            columns,
            has_header,
            rows: table.num_rows(),
        })
    }

    /// PyG's `edge_index`: a row of sources above a row of targets. Two rows of only 0 and 1 are an incidence matrix.
    fn as_edge_index(&self) -> Result<Option<Draft>> {
        let ids = || {
            self.columns
                .iter()
                .flat_map(|column| (0..2).map(|row| parse_whole(&column.cell(row))))
        };
        let is_bare = self.row_names.is_none() && !self.has_header;
        if !is_bare
            || self.rows != 2
            || self.columns.len() < 3
            || ids().any(|id| id.is_none())
            || ids().all(|id| id <= Some(1))
        {
            return Ok(None);
        }
        let mut ends = EdgeEnds::default();
        for column in self.columns {
            let [source, target] = [0, 1].map(|row| {
                parse_whole(&column.cell(row))
                    .unwrap_or_default()
                    .to_string()
            });
            ends.push(&source, &target, 0)?;
        }
        Ok(Some(Draft {
            is_edge_list: false,
            repeats_are_events: false,
            ..ends.into_draft()
        }))
    }

    /// Every entry that is neither 0 nor blank, as `(row, column, value)`.
    fn entries(&self) -> Result<Vec<(u32, u32, f64)>> {
        let mut entries = Vec::new();
        for (at, column) in (0..).zip(self.columns) {
            let values = (0..).zip(column.quantities()?);
            entries.extend(
                values
                    .filter(|&(_, value)| value != 0.0 && !value.is_nan())
                    .map(|(row, value)| (row, at, value)),
            );
        }
        Ok(entries)
    }

    /// The names of the rows and of the columns. Those of one side serve for both in a square matrix.
    fn names(&self, is_square: bool) -> Result<[Vec<String>; 2]> {
        let rows = self.row_names.map(|names| {
            names.unique_ids()?;
            Ok::<Vec<_>, sinew_storage::Error>(names.texts()?.map(String::from).collect())
        });
        let rows = rows.transpose()?;
        let columns = self.has_header.then(|| {
            self.columns
                .iter()
                .map(|column| column.name().to_owned())
                .collect::<Vec<_>>()
        });
        let numbered = |prefix: &str, count| {
            (0..count)
                .map(|at| format!("{prefix}{at}"))
                .collect::<Vec<_>>()
        };
        Ok(match (rows, columns) {
            (Some(rows), Some(columns)) => [rows, columns],
            (Some(names), None) | (None, Some(names)) if is_square => [names.clone(), names],
            (None, None) if is_square => [numbered("", self.rows), numbered("", self.rows)],
            (rows, columns) => [
                rows.unwrap_or_else(|| numbered("r", self.rows)),
                columns.unwrap_or_else(|| numbered("c", self.columns.len())),
            ],
        })
    }

    /// Rows and columns are the same nodes if they have the same names, or if `type_names` is one name.
    fn into_draft(self, mut type_names: Vec<String>, directed: Option<bool>) -> Result<Draft> {
        let is_square = self.rows == self.columns.len();
        let [mut ids, column_names] = self.names(is_square && type_names.len() < 2)?;
        DataColumn::from_texts("header", &column_names).unique_ids()?;
        let rows_by_name = DataColumn::from_texts("id", &ids).unique_ids()?;
        let are_alike = is_square
            && column_names
                .iter()
                .all(|name| rows_by_name.find(name).is_some());
        if type_names.is_empty() && !are_alike {
            let is_shared = |name: &&String| !is_number(name) && rows_by_name.find(name).is_some();
            if let Some(name) = column_names.iter().find(is_shared) {
                return Err(error!(
                    Format,
                    "{:?} names a row and a column, but not all names do",
                    excerpt(name)
                )
                .with_remedy(
                    Remedy::set("node_types")
                        .to("node")
                        .purpose("if they are one node"),
                )
                .with_remedy(
                    Remedy::set("node_types")
                        .to("row,column")
                        .purpose("if they are two"),
                ));
            }
            type_names = vec!["row".into(), "column".into()];
        }
        let is_one_set = type_names.len() < 2;
        let mut column_nodes = Vec::new();
        for name in column_names {
            let node = rows_by_name.find(&name).filter(|_| is_one_set);
            column_nodes.push(node.map_or_else(|| next_number(ids.len()), Ok)?);
            ids.extend(node.is_none().then_some(name));
        }

        let mut entries = self.entries()?;
        entries
            .iter_mut()
            .for_each(|entry| entry.1 = column_nodes[entry.1 as usize]);
        entries.sort_unstable_by_key(|&(row, column, _)| (row, column));
        let has_mirror = |&(row, column, value): &(u32, u32, f64)| {
            entries
                .binary_search_by_key(&(column, row), |entry| (entry.0, entry.1))
                .is_ok_and(|at| entries[at].2 == value)
        };
        let is_symmetric = is_one_set && entries.iter().all(has_mirror);
        entries.retain(|(row, column, _)| !is_symmetric || directed == Some(true) || row <= column);

        let mut nodes = Table::of(DataColumn::from_texts("id", &ids).with_role(Role::Id));
        if !is_one_set {
            nodes.push(type_column(
                (0..ids.len()).map(|node| type_names[usize::from(node >= self.rows)].as_str()),
            ))?;
        }
        let (src, dst) = entries
            .iter()
            .map(|&(row, column, _)| (row, column))
            .unzip();
        Ok(Draft {
            edges: Table::of(DataColumn::from_numbers(
                "weight",
                entries.iter().map(|entry| entry.2),
            )),
            declared: Some(is_one_set && !is_symmetric),
            repeats_are_events: false,
            type_names,
            ..Draft::new(nodes, src, dst)
        })
    }
}
