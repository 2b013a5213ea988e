//! Categories as integers.

use std::collections::{BTreeMap, BTreeSet};

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{excerpt, fold};
use sinew_table::{DataColumn, Table};
use sinew_tensor::Tensor;

/// A number for each value of some columns, as an [`Embedding`](crate::nn::Embedding) takes them.
///
/// Each column has its own range of numbers, so one embedding of [`Categories::count`] rows serves them all. Values
/// that differ only in letter case, spacing or Unicode form are one category, and an empty cell is one too. The
/// numbers depend on which values occur and not on their order, so the same columns give the same numbers again.
///
/// ```
/// # use sinew::graph::Categories;
/// # use sinew::io::{DataColumn, Table};
/// let atoms = Table::new([
///     DataColumn::from_texts("element", ["O", "C", "O"]),
///     DataColumn::from_numbers("charge", [0, 0, 1]),
/// ])?;
/// let categories = Categories::new(atoms.columns())?;
/// assert_eq!(categories.count(), 4);
/// assert_eq!(categories.encode(&atoms)?.to_vec::<i64>()?, [1, 2, 0, 2, 1, 3]);
/// # Ok::<(), sinew::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Categories {
    /// Each column's name, and the number of each of its folded values.
    columns: Vec<(String, BTreeMap<String, i64>)>,
}

impl Categories {
    /// The categories of `columns`, such as `data.nodes().by_role(Role::Categorical)`.
    ///
    /// # Errors
    /// If there is no column, or one is a block of features.
    pub fn new<'a>(columns: impl IntoIterator<Item = &'a DataColumn>) -> Result<Self> {
        let mut numbers = 0..;
        let mut numbered = Vec::new();
        for column in columns {
            let values: BTreeSet<_> = column
                .texts()?
                .map(|cell| fold(&cell).into_owned())
                .collect();
            let numbers = values.into_iter().zip(&mut numbers).collect();
            numbered.push((column.name().to_owned(), numbers));
        }
        ensure!(
            !numbered.is_empty(),
            Input,
            "there is no column to take categories from"
        );
        Ok(Self { columns: numbered })
    }

    /// How many categories all columns have together.
    pub fn count(&self) -> usize {
        self.columns.iter().map(|(_, numbers)| numbers.len()).sum()
    }

    /// The numbers of the cells in `table`'s columns of the same names: `i64 [rows, columns]`.
    ///
    /// # Errors
    /// If a column is missing; or on a value that the first columns lacked, with its file and line.
    pub fn encode(&self, table: &Table) -> Result<Tensor> {
        let mut encoded = Vec::new();
        for (name, numbers) in &self.columns {
            let column = table.column(name)?;
            let cells = column.texts()?.enumerate().map(|(row, cell)| {
                let unknown =
                    || column.error_at(row, format!("{:?} is no known category", excerpt(&cell)));
                numbers.get(&*fold(&cell)).copied().ok_or_else(unknown)
            });
            encoded.push(Tensor::new(cells.collect::<Result<Vec<_>>>()?)?);
        }
        Tensor::stack(&encoded, 1)
    }
}
