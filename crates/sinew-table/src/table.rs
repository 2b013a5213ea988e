//! Named columns of equal length, and finding them as users name them.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Remedy, Result};

use crate::column::{ColumnExt, DataColumn, Role, Values};
use crate::numbers::{Notation, shared_notation};
use crate::options::GraphOptions;
use crate::origin::Origin;
use crate::words::excerpt;

/// Named columns with one row for each node, edge or graph.
///
/// ```
/// # use sinew_table::{DataColumn, Table};
/// let table = Table::new([
///     DataColumn::from_texts("user", ["ann", "bo"]),
///     DataColumn::from_numbers("Age", [31, 45]),
///     DataColumn::from_numbers("spend", [9.5, 0.0]),
/// ])?;
/// assert_eq!(table.column("age")?.numbers()?, [31.0, 45.0]);
/// assert_eq!(table.select("2..spend")?.len(), 2);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    pub(crate) rows: usize,
    pub(crate) columns: Vec<DataColumn>,
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename = "Table")]
struct Stored {
    rows: usize,
    columns: Vec<DataColumn>,
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { rows, columns } = Stored::deserialize(deserializer)?;
        Self::checked(rows, columns).map_err(serde::de::Error::custom)
    }
}

impl Table {
    /// A table of these columns.
    ///
    /// # Errors
    /// If their numbers of rows differ.
    pub fn new(columns: impl IntoIterator<Item = DataColumn>) -> Result<Self> {
        let columns: Vec<_> = columns.into_iter().collect();
        Self::checked(columns.first().map_or(0, DataColumn::num_rows), columns)
    }

    /// Gives a role to the column at this position alone.
    pub(crate) fn assign_at(&mut self, role: Role, at: usize) -> &mut DataColumn {
        for column in &mut self.columns {
            column.role.take_if(|held| *held == role);
        }
        let column = &mut self.columns[at];
        column.role = Some(role);
        column
    }

    fn checked(rows: usize, columns: Vec<DataColumn>) -> Result<Self> {
        columns
            .iter()
            .try_for_each(|column| column.check_rows(rows))?;
        Ok(Self {
            columns,
            ..Self::with_rows(rows)
        })
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.rows
    }

    /// The columns, in the order of the file.
    pub fn columns(&self) -> &[DataColumn] {
        &self.columns
    }

    /// The columns that the format, or an option, gives this role.
    pub fn by_role(&self, role: Role) -> impl Iterator<Item = &DataColumn> {
        self.columns
            .iter()
            .filter(move |column| column.role == Some(role))
    }

    /// What `read_table` noticed and let pass, as sentences for the user. They are not saved.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The column of this name, in any letter case; failing that, at this position, counted from 1.
    ///
    /// # Errors
    /// If there is none, with the names that exist; or if several have that name.
    pub fn column(&self, name: &str) -> Result<&DataColumn> {
        Ok(&self.columns[self.position(name)?])
    }

    /// The columns of a list such as `age,3,f1..f9`, each once. A range includes both ends.
    ///
    /// # Errors
    /// As [`column`](Self::column), and if a range runs backwards.
    pub fn select(&self, list: &str) -> Result<Vec<&DataColumn>> {
        let positions = self.select_positions(list)?.into_iter();
        Ok(positions.map(|at| &self.columns[at]).collect())
    }

    pub(crate) fn select_positions(&self, list: &str) -> Result<Vec<usize>> {
        let is_name = |text: &str| {
            self.columns
                .iter()
                .any(|column| same_name(&column.name, text))
        };
        let items = if is_name(list) {
            vec![list]
        } else {
            list.split(',').collect()
        };
        let mut selected = Vec::new();
        let mut seen = vec![false; self.columns.len()];
        for item in items.into_iter().filter(|item| !item.trim().is_empty()) {
            let (first, last) = item
                .split_once("..")
                .filter(|_| !is_name(item))
                .unwrap_or((item, item));
            let range = self.position(first)?..=self.position(last)?;
            ensure!(
                !range.is_empty(),
                Input,
                "the range {item:?} runs backwards: {last:?} comes before {first:?}"
            );
            selected.extend(range.filter(|&at| !std::mem::replace(&mut seen[at], true)));
        }
        Ok(selected)
    }
}

/// The methods of a [`Table`] that are not public.
pub trait TableExt: Sized {
    /// A table without columns.
    fn with_rows(rows: usize) -> Self;

    /// A table of one column.
    fn of(column: DataColumn) -> Self;

    /// Adds a column, which must have as many rows.
    fn push(&mut self, column: DataColumn) -> Result<()>;

    /// The position of [`Table::column`].
    fn position(&self, name: &str) -> Result<usize>;

    /// Gives a role to one column alone: the named one, or else the first.
    fn assign(&mut self, role: Role, name: Option<&str>) -> Result<&mut DataColumn>;

    /// The given rows, in that order. One that does not exist is blank.
    fn take(&self, rows: &[u32]) -> Result<Self>;

    /// Makes room for so many more rows.
    fn reserve(&mut self, rows: usize) -> Result<()>;

    /// Appends the rows of another piece of the same table.
    fn append(&mut self, other: &Self) -> Result<()>;

    /// The columns. The caller keeps them equally long.
    fn columns_mut(&mut self) -> &mut Vec<DataColumn>;

    /// Whether the columns have names, and not just their positions.
    fn has_header(&self) -> bool;

    /// The name of each column.
    fn names(&self) -> Vec<&str>;

    /// Gives every column of text that has no declared decimal mark the one that the user named. Without one, columns
    /// that do not show their mark take that of the others.
    fn settle_notation(&mut self, given: Option<Notation>);

    /// Makes the columns read their cells as the options say.
    fn apply_conventions(&mut self, options: &GraphOptions);

    /// The same table with these warnings.
    fn with_warnings(self, warnings: Vec<String>) -> Self;
}

impl TableExt for Table {
    fn with_rows(rows: usize) -> Self {
        Self {
            rows,
            ..Self::default()
        }
    }

    fn of(column: DataColumn) -> Self {
        Self {
            rows: column.num_rows(),
            columns: vec![column],
            warnings: Vec::new(),
        }
    }

    fn push(&mut self, column: DataColumn) -> Result<()> {
        column.check_rows(self.rows)?;
        self.columns.push(column);
        Ok(())
    }

    fn position(&self, name: &str) -> Result<usize> {
        let names = self.names();
        let in_file = |error| {
            self.columns
                .iter()
                .take(1)
                .fold(error, |error, first| first.origin.name_file(error))
        };
        // The columns of the edges are numbered with gaps or from 3, since the ends are not among them.
        let option = if are_positions(&names) {
            "node_header"
        } else {
            "edge_header"
        };
        position(&names, name).map_err(|error| in_file(with_header_remedy(error, &names, option)))
    }

    fn assign(&mut self, role: Role, name: Option<&str>) -> Result<&mut DataColumn> {
        let chosen = name.map_or(Ok(0), |name| self.position(name))?;
        ensure!(
            chosen < self.columns.len(),
            Input,
            "the table has no columns"
        );
        Ok(self.assign_at(role, chosen))
    }

    fn has_header(&self) -> bool {
        !are_positions(&self.names())
    }

    fn names(&self) -> Vec<&str> {
        self.columns.iter().map(DataColumn::name).collect()
    }

    fn settle_notation(&mut self, given: Option<Notation>) {
        let open =
            self.columns
                .iter()
                .enumerate()
                .filter_map(|(at, column)| match column.values() {
                    Values::Text(cells, Notation::Unknown | Notation::LikelyComma) => {
                        Some((at, cells))
                    }
                    _ => None,
                });
        let (positions, cells): (Vec<_>, Vec<_>) = open.unzip();
        let settled = match given {
            Some(notation) => Some(((0..cells.len()).collect(), notation)),
            None => shared_notation(&cells),
        };
        let Some((chosen, settled)) = settled else {
            return;
        };
        for at in chosen {
            if let Values::Text(_, notation) =
                Arc::make_mut(&mut self.columns[positions[at]].values)
            {
                *notation = settled;
            }
        }
    }

    fn apply_conventions(&mut self, options: &GraphOptions) {
        if options.notation.is_some() {
            self.settle_notation(options.notation);
        }
        if options.conventions.is_some() {
            for column in &mut self.columns {
                column.conventions.clone_from(&options.conventions);
            }
        }
    }

    fn take(&self, rows: &[u32]) -> Result<Self> {
        let mut taken = Self::with_rows(rows.len());
        for same_file in self
            .columns
            .chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin))
        {
            let origin: Arc<Origin> = same_file[0].origin.take(rows).into();
            for column in same_file {
                taken
                    .columns
                    .push(column.take(rows)?.with_origin(origin.clone()));
            }
        }
        Ok(taken)
    }

    fn reserve(&mut self, rows: usize) -> Result<()> {
        let mut columns = self.columns.iter_mut();
        columns.try_for_each(|column| Arc::make_mut(&mut column.values).reserve(rows))
    }

    fn append(&mut self, other: &Self) -> Result<()> {
        ensure!(
            self.names() == other.names(),
            Format,
            "the pieces of a table differ in their columns"
        );
        for (column, more) in self.columns.iter_mut().zip(&other.columns) {
            Arc::make_mut(&mut column.values).extend_from(&more.values, 0..other.rows)?;
        }
        self.rows += other.rows;
        Ok(())
    }

    fn columns_mut(&mut self) -> &mut Vec<DataColumn> {
        &mut self.columns
    }

    fn with_warnings(self, warnings: Vec<String>) -> Self {
        Self { warnings, ..self }
    }
}

/// Whether two names differ only in letter case or outer spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    a.trim()
        .chars()
        .flat_map(char::to_lowercase)
        .eq(b.trim().chars().flat_map(char::to_lowercase))
}

/// Which of `names` a user means by `wanted`.
pub(crate) fn position(names: &[&str], wanted: &str) -> Result<usize> {
    let matching =
        |same: fn(&str, &str) -> bool| (0..names.len()).filter(move |&at| same(names[at], wanted));
    let mut found: Vec<_> = matching(|a, b| a == b).collect();
    if found.is_empty() {
        found.extend(matching(same_name));
    }
    match (&found[..], wanted.trim().parse::<usize>()) {
        (&[at], _) => Ok(at),
        (&[a, b, ..], _) => {
            bail!(
                Input,
                "columns {} and {} are both called {wanted:?}; give the position instead",
                a + 1,
                b + 1
            )
        }
        ([], Ok(at)) if (1..=names.len()).contains(&at) => Ok(at - 1),
        _ => Err(error!(
            NotFound,
            "there is no column {wanted:?}; {}",
            describe(names)
        )),
    }
}

/// As [`position`], by name alone.
pub(crate) fn position_by_name(names: &[&str], wanted: &str) -> Option<usize> {
    position(names, wanted)
        .ok()
        .filter(|&at| same_name(names[at], wanted))
}

/// Whether the names are 1, 2, 3 and so on, as in a table without a header.
pub(crate) fn are_positions(names: &[&str]) -> bool {
    names
        .iter()
        .zip(1usize..)
        .all(|(name, at)| name.parse() == Ok(at))
}

/// Whether the names are rising positions. Those of edges skip the two ends.
fn lack_header(names: &[&str]) -> bool {
    let positions: Option<Vec<usize>> = names.iter().map(|name| name.parse().ok()).collect();
    positions.is_some_and(|positions| {
        positions.is_sorted()
            && positions.first() > Some(&0)
            && positions.last() <= Some(&(names.len() + 2))
    })
}

/// Advises `option` if a column was not found in a table that was read without a header.
pub(crate) fn with_header_remedy(error: Error, names: &[&str], option: &'static str) -> Error {
    if lack_header(names) {
        error.with_remedy(Remedy::set(option).to(true).purpose("if it has one"))
    } else {
        error
    }
}

fn describe(names: &[&str]) -> String {
    const MAX_SHOWN: usize = 20;
    match names {
        [] => "the table has no columns".into(),
        [.., last] if lack_header(names) => {
            format!(
                "the table was read without a header, so its columns are {} to {last}",
                names[0]
            )
        }
        _ => {
            let shown: Vec<_> = names
                .iter()
                .take(MAX_SHOWN)
                .map(|name| format!("{:?}", excerpt(name)))
                .collect();
            match names.len() - shown.len() {
                0 => format!("the columns are {}", shown.join(", ")),
                more => format!("the columns are {} and {more} more", shown.join(", ")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(names: &[&str]) -> Table {
        Table::new(
            names
                .iter()
                .map(|name| DataColumn::from_texts(*name, ["x"])),
        )
        .unwrap()
    }

    fn selected(table: &Table, list: &str) -> Vec<String> {
        table
            .select(list)
            .unwrap()
            .iter()
            .map(|column| column.name().to_owned())
            .collect()
    }

    #[test]
    fn a_column_is_given_by_name_in_any_case_or_by_position() {
        let table = table(&["id", "Größe", "1", "a", "A"]);
        assert_eq!(selected(&table, "GRÖßE, 4,1,A"), ["Größe", "a", "1", "A"]);
        assert!(
            table
                .column("age")
                .unwrap_err()
                .message()
                .contains(r#""id", "Größe""#)
        );
        assert!(table.column("0").is_err() && table.column("6").is_err());
    }

    #[test]
    fn a_range_includes_both_ends() {
        let table = table(&["id", "a", "b", "c", "x..y", "p, q"]);
        assert_eq!(selected(&table, "a..C,b,x..y"), ["a", "b", "c", "x..y"]);
        assert_eq!(selected(&table, "p, q"), ["p, q"]);
        assert!(
            table
                .select("c..a")
                .unwrap_err()
                .message()
                .contains("backwards")
        );
    }

    #[test]
    fn a_name_that_two_columns_share_is_an_error() {
        assert!(
            table(&["a", "b", "a"])
                .column("a")
                .unwrap_err()
                .message()
                .contains("1 and 3")
        );
    }

    #[test]
    fn columns_of_different_lengths_make_no_table() {
        let columns = [
            DataColumn::from_numbers("a", [1, 2]),
            DataColumn::from_numbers("b", [1]),
        ];
        assert!(
            Table::new(columns)
                .unwrap_err()
                .message()
                .contains(r#""b" has 1 rows"#)
        );
    }
}
