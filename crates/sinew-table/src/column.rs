//! One named column of a table.

mod elsewhere;
mod ext;
mod values;

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_storage::internal::{Array, error, out_of_range};
use sinew_storage::{DType, Error, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::from_array;

pub use self::elsewhere::{CellSource, Elsewhere};
pub use self::ext::ColumnExt;
pub use self::values::Values;
use crate::blocks::Sparse;
use crate::dates::{is_date, parse_dates};
use crate::numbers::{Notation, is_amount, parse_amounts, parse_numbers};
use crate::origin::Origin;
use crate::texts::Interner;
use crate::words::{excerpt, is_blank, parse_boolean};

/// What a format, or an option, says that a column is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Role {
    /// The ids of nodes or graphs.
    Id,
    /// What is to be predicted.
    Label,
    /// A feature that is a quantity, or a block of them.
    Numeric,
    /// A feature that names a category, even if it is written as a number.
    Categorical,
    /// `train`, `valid`, `test` or blank in each row.
    Split,
    /// The weight of each edge.
    Weight,
    /// The type of each edge.
    Relation,
    /// The type of each node.
    NodeType,
    /// When each edge or node came about.
    Time,
}

/// What a [`DataColumn`] holds in each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColumnKind {
    /// A cell as it was written. It may still be a number: see [`DataColumn::numbers`].
    Text,
    /// A number, NaN where blank.
    Number,
    /// A fixed count of numbers, NaN where blank.
    Dense,
    /// A few numbered or named features out of many.
    Sparse,
}

/// What the user said about how cells are meant. It is not saved with a column.
#[derive(Debug, Default)]
pub struct Conventions {
    /// The labels that mean "no label".
    pub unlabelled: Option<Vec<String>>,
    /// Whether the day comes before the month in dates.
    pub day_first: Option<bool>,
}

/// A named column of a [`Table`](crate::Table). Cloning it is cheap.
///
/// A column that was read from a file remembers the line of each row, so that a bad cell can be named later.
///
/// ```
/// # use sinew_table::DataColumn;
/// let age = DataColumn::from_texts("age", ["31", "NA", "old"]);
/// assert_eq!(age.text(1)?, "NA");
/// assert_eq!(age.numbers().unwrap_err().to_string(), r#"row 3: column "age": "old" is not a number"#);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct DataColumn {
    pub(crate) name: String,
    pub(crate) role: Option<Role>,
    #[serde(deserialize_with = "values::deserialize_checked")]
    pub(crate) values: Arc<Values>,
    #[serde(skip)]
    pub(crate) origin: Arc<Origin>,
    #[serde(skip)]
    pub(crate) conventions: Option<Arc<Conventions>>,
}

impl DataColumn {
    fn new(name: impl Into<String>, values: Values) -> Self {
        Self {
            name: name.into(),
            role: None,
            values: Arc::new(values),
            origin: Arc::default(),
            conventions: None,
        }
    }

    /// A column of text.
    pub fn from_texts(name: impl Into<String>, cells: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::written(name, cells.into_iter().collect(), Notation::Unknown)
    }

    /// A column of numbers, in which NaN is blank.
    pub fn from_numbers(
        name: impl Into<String>,
        numbers: impl IntoIterator<Item: Into<f64>>,
    ) -> Self {
        Self::new(
            name,
            Values::Numbers(numbers.into_iter().map(Into::into).collect()),
        )
    }

    /// A column of whole numbers, in which `None` is blank. As ids they keep every digit, which floats do not.
    pub fn from_integers(
        name: impl Into<String>,
        integers: impl IntoIterator<Item: Into<Option<i64>>>,
    ) -> Self {
        Self::new(
            name,
            Values::Integers(integers.into_iter().map(Into::into).collect()),
        )
    }

    /// A sparse block from a bag of `(feature, value)` for each row. Repeated features add up.
    ///
    /// # Errors
    /// If a value is not finite.
    pub fn from_bags<F: AsRef<str>>(
        name: impl Into<String>,
        bags: impl IntoIterator<Item: IntoIterator<Item = (F, f32)>>,
    ) -> Result<Self> {
        let mut features = Interner::default();
        let mut triples = Vec::new();
        let mut rows = 0;
        for bag in bags {
            for (feature, value) in bag {
                triples.push((rows, features.intern(feature.as_ref())?.0, value));
            }
            rows = crate::limits::next_number(rows as usize + 1)?;
        }
        Self::bags(name.into(), rows as usize, &features.texts, triples)
    }

    /// The same column in another role.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.role = Some(role);
        self
    }

    /// The name. In a table without a header it is the position, counted from 1.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the column is for, if the format says so.
    pub fn role(&self) -> Option<Role> {
        self.role
    }

    /// What each row holds.
    pub fn kind(&self) -> ColumnKind {
        match self.values.layout() {
            Values::Text(..) => ColumnKind::Text,
            Values::Dense(_) => ColumnKind::Dense,
            Values::Sparse(_) => ColumnKind::Sparse,
            _ => ColumnKind::Number,
        }
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.values.num_rows()
    }

    /// The number of features in a dense or sparse block; otherwise 1.
    pub fn width(&self) -> usize {
        match self.values.layout() {
            Values::Dense(block) => block.width,
            Values::Sparse(block) => block.width,
            _ => 1,
        }
    }

    /// One cell as it was written. A number is in its shortest form, and NaN is empty.
    ///
    /// # Errors
    /// If the row does not exist, or the column is a block.
    pub fn text(&self, row: usize) -> Result<Cow<'_, str>> {
        self.check_single()?;
        self.check_row(row)?;
        Ok(self.cell(row))
    }

    /// Every cell, as [`text`](Self::text) gives it.
    pub fn texts(&self) -> Result<impl ExactSizeIterator<Item = Cow<'_, str>>> {
        self.check_single()?;
        Ok((0..self.num_rows()).map(|row| self.cell(row)))
    }

    /// Every cell as a number, NaN where it is empty or a marker such as `NA`. Decimal commas are understood.
    ///
    /// # Errors
    /// Any other text, or an infinity, is an error that names file, line and column. So is a block.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        match &*self.values {
            Values::Text(cells, notation) => {
                parse_numbers(cells, *notation).map_err(|(row, error)| self.locate(row, error))
            }
            Values::Numbers(numbers) => {
                match numbers.iter().position(|number| number.is_infinite()) {
                    Some(row) => Err(self.error_at(row, "the number is infinite")),
                    None => Ok(numbers.clone()),
                }
            }
            Values::Integers(integers) => Ok(integers
                .iter()
                .map(|integer| integer.map_or(f64::NAN, |integer| integer as f64))
                .collect()),
            Values::Dense(_) | Values::Sparse(_) => Err(self.not_single()),
            Values::Elsewhere(_) => Err(self.not_here()),
        }
    }

    /// As [`numbers`](Self::numbers), but the column may also be money, percentages, booleans or dates.
    ///
    /// `54%` is 0.54, `true` and `yes` are 1, and a date is the days since the start of 1970 in UTC.
    ///
    /// # Errors
    /// As [`numbers`](Self::numbers); or if the cells differ in their unit, or leave the order of day and month open.
    ///
    /// ```
    /// # use sinew_table::DataColumn;
    /// assert_eq!(DataColumn::from_texts("fee", ["$1,200.50", "$3"]).quantities()?, [1200.5, 3.0]);
    /// assert_eq!(DataColumn::from_texts("joined", ["1970-02-01"]).quantities()?, [31.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn quantities(&self) -> Result<Vec<f64>> {
        let plain = self.numbers();
        let (Err(_), Values::Text(cells, notation)) = (&plain, &*self.values) else {
            return plain;
        };
        // The first filled cell says what the column is meant to hold, so an error names the first that differs.
        let first = cells
            .iter()
            .find(|cell| !is_blank(cell))
            .unwrap_or_default();
        let parsed = if is_amount(first) {
            parse_amounts(cells, *notation)
        } else if is_date(first) {
            parse_dates(cells, self.conventions().day_first)
        } else if parse_boolean(first).is_some() {
            let read = |(row, cell)| match parse_boolean(cell) {
                Some(value) => Ok(f64::from(value)),
                None if is_blank(cell) => Ok(f64::NAN),
                None => Err((
                    row,
                    error!(Format, "{:?} is neither true nor false", excerpt(cell)),
                )),
            };
            cells.iter().enumerate().map(read).collect()
        } else {
            return plain;
        };
        parsed.map_err(|(row, error)| self.locate(row, error))
    }

    /// The `(feature, value)` pairs in one row of a block, by rising feature. A dense row leaves out its zeros.
    ///
    /// # Errors
    /// If the row does not exist, or the column is no block.
    pub fn entries(&self, row: usize) -> Result<impl Iterator<Item = (usize, f32)>> {
        self.check_row(row)?;
        let (dense, sparse): (&[f32], &[(u32, f32)]) = match &*self.values {
            Values::Dense(block) => (block.row(row), &[]),
            Values::Sparse(block) => (&[], block.row(row)),
            Values::Elsewhere(_) => return Err(self.not_here()),
            _ => {
                return Err(error!(
                    Input,
                    "the column {:?} is no block of features", self.name
                ));
            }
        };
        let dense = dense
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, value)| value != 0.0);
        Ok(dense.chain(
            sparse
                .iter()
                .map(|&(feature, value)| (feature as usize, value)),
        ))
    }

    /// The column as an `f32` tensor of the shape `[rows, width]`, with NaN where it is blank.
    ///
    /// # Errors
    /// As [`quantities`](Self::quantities), but a block is welcome; or if a sparse one is too large to fill in.
    pub fn to_tensor(&self) -> Result<Tensor> {
        let mut array = Array::zeros(DType::F32, &[self.num_rows(), self.width()])?;
        let values = array.data_mut::<f32>();
        if self.is_block() {
            for row in 0..self.num_rows() {
                self.entries(row)?
                    .for_each(|(feature, value)| values[row * self.width() + feature] = value);
            }
        } else {
            values
                .iter_mut()
                .zip(self.quantities()?)
                .for_each(|(value, number)| *value = number as f32);
        }
        Ok(from_array(array))
    }

    /// The name of each of a block's features: as written in a file of bags, otherwise its number from 0.
    ///
    /// Two files of bags number their features differently, so match features by these names.
    pub fn feature_names(&self) -> impl ExactSizeIterator<Item = Cow<'_, str>> {
        (0..self.width()).map(|feature| match self.values.layout() {
            Values::Sparse(Sparse {
                names: Some(names), ..
            }) => names.get(feature).into(),
            _ => feature.to_string().into(),
        })
    }

    /// An error about one cell, which names its file, line and column.
    pub fn error_at(&self, row: usize, message: impl Display) -> Error {
        self.locate(row, error!(Format, "{message}"))
    }

    /// Adds the file, the line and the column to an error about a cell.
    pub(crate) fn locate(&self, row: usize, error: Error) -> Error {
        self.origin.locate(
            row,
            error.context(format_args!("column {:?}", excerpt(&self.name))),
        )
    }

    pub(crate) fn conventions(&self) -> &Conventions {
        self.conventions.as_deref().unwrap_or(&Conventions {
            unlabelled: None,
            day_first: None,
        })
    }

    /// The given rows, in that order. One that does not exist is blank. The caller sets the origin.
    pub(crate) fn take(&self, rows: &[u32]) -> Result<Self> {
        Ok(self.with_values(self.values.take(rows)?))
    }

    pub(crate) fn check_no_blank_id(&self) -> Result<()> {
        match self.texts()?.position(|id| id.is_empty()) {
            Some(row) => Err(self.error_at(row, "the id is blank")),
            None => Ok(()),
        }
    }

    /// Whether two rows hold the same.
    pub(crate) fn rows_are_equal(&self, a: usize, b: usize) -> bool {
        match &*self.values {
            Values::Dense(block) => block.row(a) == block.row(b),
            Values::Sparse(block) => block.row(a) == block.row(b),
            _ => self.cell(a) == self.cell(b),
        }
    }

    fn check_row(&self, row: usize) -> Result<()> {
        if row < self.num_rows() {
            Ok(())
        } else {
            Err(out_of_range("row", row, self.num_rows()))
        }
    }

    fn not_single(&self) -> Error {
        error!(
            Input,
            "the column {:?} is a block of {} features, not single cells",
            self.name,
            self.width()
        )
    }

    fn not_here(&self) -> Error {
        error!(
            Input,
            "the cells of the column {:?} are spread over the ranks of the job; read the partition on one rank to get them",
            self.name
        )
    }

    pub(crate) fn check_rows(&self, rows: usize) -> Result<()> {
        let name = &self.name;
        let held = self.num_rows();
        if held != rows {
            let error = error!(
                Shape,
                "the column {name:?} has {held} rows, where {rows} are needed"
            );
            return Err(self.origin.name_file(error));
        }
        Ok(())
    }
}

impl fmt::Debug for DataColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?}: {:?} [{}, {}]",
            self.name,
            self.kind(),
            self.num_rows(),
            self.width()
        )?;
        self.role.map_or(Ok(()), |role| write!(f, " as {role:?}"))
    }
}
