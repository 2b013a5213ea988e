//! One named column of a table.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use sinew_storage::internal::{Array, error, out_of_range};
use sinew_storage::{DType, Error, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::from_array;

use crate::blocks::{Dense, Sparse};
use crate::numbers::{self, Notation};
use crate::origin::Origin;
use crate::texts::{Interner, Texts};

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

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Values {
    Text(Texts, Notation),
    Numbers(Vec<f64>),
    Dense(Dense),
    Sparse(Sparse),
}

impl Values {
    fn checked(self) -> Result<Self> {
        match &self {
            Self::Text(..) | Self::Numbers(_) => {}
            Self::Dense(block) => block.check()?,
            Self::Sparse(block) => block.check()?,
        }
        Ok(self)
    }
}

fn checked_values<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Values>, D::Error> {
    Values::deserialize(deserializer)?
        .checked()
        .map(Arc::new)
        .map_err(serde::de::Error::custom)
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
    #[serde(deserialize_with = "checked_values")]
    pub(crate) values: Arc<Values>,
    #[serde(skip)]
    pub(crate) origin: Arc<Origin>,
}

impl DataColumn {
    fn new(name: impl Into<String>, values: Values) -> Self {
        Self {
            name: name.into(),
            role: None,
            values: Arc::new(values),
            origin: Arc::default(),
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
        match *self.values {
            Values::Text(..) => ColumnKind::Text,
            Values::Numbers(_) => ColumnKind::Number,
            Values::Dense(_) => ColumnKind::Dense,
            Values::Sparse(_) => ColumnKind::Sparse,
        }
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        match &*self.values {
            Values::Text(cells, _) => cells.len(),
            Values::Numbers(numbers) => numbers.len(),
            Values::Dense(block) => block.rows(),
            Values::Sparse(block) => block.rows(),
        }
    }

    /// The number of features in a dense or sparse block; otherwise 1.
    pub fn width(&self) -> usize {
        match &*self.values {
            Values::Text(..) | Values::Numbers(_) => 1,
            Values::Dense(block) => block.width,
            Values::Sparse(block) => block.width,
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

    /// As [`texts`](Self::texts), with `None` for a blank: an empty cell, `NA`, `N/A`, `#N/A`, `NaN` or `null`.
    pub fn labels(&self) -> Result<impl ExactSizeIterator<Item = Option<Cow<'_, str>>>> {
        Ok(self
            .texts()?
            .map(|cell| Some(cell).filter(|cell| !numbers::is_blank(cell))))
    }

    /// Every cell as a number, NaN where it is [blank](Self::labels). Decimal commas are understood.
    ///
    /// # Errors
    /// Any other text, or an infinity, is an error that names file, line and column. So is a block.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        match &*self.values {
            Values::Text(cells, notation) => numbers::parse_all(cells, *notation)
                .map_err(|(row, cause)| self.error_at(row, cause)),
            Values::Numbers(numbers) => {
                match numbers.iter().position(|number| number.is_infinite()) {
                    Some(row) => Err(self.error_at(row, "the number is infinite")),
                    None => Ok(numbers.clone()),
                }
            }
            Values::Dense(_) | Values::Sparse(_) => Err(self.not_single()),
        }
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
    /// As [`numbers`](Self::numbers), but a block is welcome; or if a sparse one is too large to fill in.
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
                .zip(self.numbers()?)
                .for_each(|(value, number)| *value = number as f32);
        }
        Ok(from_array(array))
    }

    /// The name of each of a block's features: as written in a file of bags, otherwise its number from 0.
    ///
    /// Two files of bags number their features differently, so match features by these names.
    pub fn feature_names(&self) -> impl ExactSizeIterator<Item = Cow<'_, str>> {
        (0..self.width()).map(|feature| match &*self.values {
            Values::Sparse(Sparse {
                names: Some(names), ..
            }) => names.get(feature).into(),
            _ => feature.to_string().into(),
        })
    }

    /// An error about one cell, which names its file, line and column.
    pub fn error_at(&self, row: usize, message: impl Display) -> Error {
        self.origin
            .locate(row, error!(Format, "column {:?}: {message}", self.name))
    }

    /// The given rows, in that order. One that does not exist is blank. The caller sets the origin.
    pub(crate) fn take(&self, rows: &[u32]) -> Result<Self> {
        let picked = rows.iter().map(|&row| row as usize);
        let values = match &*self.values {
            Values::Text(cells, notation) => {
                Values::Text(picked.map(|row| cells.get(row)).collect(), *notation)
            }
            Values::Numbers(all) => Values::Numbers(
                picked
                    .map(|row| all.get(row).map_or(f64::NAN, |&x| x))
                    .collect(),
            ),
            Values::Dense(block) => Values::Dense(block.take(rows)?),
            Values::Sparse(block) => Values::Sparse(block.take(rows)),
        };
        Ok(Self {
            role: self.role,
            ..Self::new(&self.name, values)
        })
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

/// What readers and writers do with a column, and users cannot.
pub trait ColumnExt: Sized {
    /// Sorts the features, numerically if they are numbers, so that the order of the input does not matter.
    fn bags(
        name: String,
        rows: usize,
        features: &Texts,
        triples: Vec<(u32, u32, f32)>,
    ) -> Result<Self>;

    fn written(name: impl Into<String>, cells: Texts, notation: Notation) -> Self;

    fn block(name: impl Into<String>, values: Values) -> Result<Self>;

    /// Ids that count up from `first`.
    fn numbered(first: usize, count: usize) -> Self;

    fn with_origin(self, origin: impl Into<Arc<Origin>>) -> Self;

    fn is_block(&self) -> bool;

    fn is_boolean(&self) -> bool;

    /// A cell of a column that is no block.
    fn cell(&self, row: usize) -> Cow<'_, str>;

    /// The numbers, if writing them in place of the cells loses nothing. `007` and 20-digit numbers are text.
    fn plain_numbers(&self) -> Option<Vec<f64>>;

    /// A dense block in place of text cells that are all lists of equally many numbers, such as `[1, 2]`, or blank.
    fn lists_as_block(&self) -> Option<Self>;

    /// Numbers the cells by row, which must all be filled and differ.
    fn unique_ids(&self) -> Result<Interner>;

    fn repeated_id(&self, row: usize, first_row: usize) -> Error;

    fn check_single(&self) -> Result<()>;

    fn values(&self) -> &Values;

    fn origin(&self) -> &Origin;

    fn set_origin(&mut self, origin: Arc<Origin>);

    fn set_role(&mut self, role: Option<Role>);
}

impl ColumnExt for DataColumn {
    fn bags(
        name: String,
        rows: usize,
        features: &Texts,
        mut triples: Vec<(u32, u32, f32)>,
    ) -> Result<Self> {
        let mut sorted: Vec<_> = features.iter().enumerate().collect();
        sorted.sort_unstable_by_key(|&(_, feature)| (feature.len(), feature));
        let mut rank = vec![0; sorted.len()];
        (0..)
            .zip(&sorted)
            .for_each(|(new, &(old, _))| rank[old] = new);
        triples
            .iter_mut()
            .for_each(|triple| triple.1 = rank[triple.1 as usize]);
        let names = Some(sorted.iter().map(|&(_, feature)| feature).collect());
        Self::block(
            name,
            Values::Sparse(Sparse {
                names,
                ..Sparse::from_triples(rows, rank.len(), triples)
            }),
        )
    }

    fn written(name: impl Into<String>, cells: Texts, notation: Notation) -> Self {
        Self::new(name, Values::Text(cells, notation))
    }

    fn block(name: impl Into<String>, values: Values) -> Result<Self> {
        let name = name.into();
        let values = values
            .checked()
            .map_err(|error| error.context(format_args!("column {name:?}")))?;
        Ok(Self::new(name, values))
    }

    fn numbered(first: usize, count: usize) -> Self {
        Self::from_numbers("id", (first..first + count).map(|id| id as f64)).with_role(Role::Id)
    }

    fn with_origin(mut self, origin: impl Into<Arc<Origin>>) -> Self {
        self.origin = origin.into();
        self
    }

    fn is_block(&self) -> bool {
        matches!(self.kind(), ColumnKind::Dense | ColumnKind::Sparse)
    }

    fn is_boolean(&self) -> bool {
        let Values::Text(cells, Notation::Boolean) = &*self.values else {
            return false;
        };
        !cells.all_blank()
            && cells
                .iter()
                .all(|cell| matches!(cell, "true" | "false" | ""))
    }

    fn cell(&self, row: usize) -> Cow<'_, str> {
        match &*self.values {
            Values::Text(cells, _) => cells.get(row).into(),
            Values::Numbers(numbers) if !numbers[row].is_nan() => numbers[row].to_string().into(),
            _ => "".into(),
        }
    }

    fn plain_numbers(&self) -> Option<Vec<f64>> {
        match &*self.values {
            Values::Numbers(numbers) => Some(numbers.clone()),
            _ if self.is_boolean() => None,
            Values::Text(cells, _) if !cells.all_blank() && !cells.iter().any(numbers::is_code) => {
                self.numbers().ok()
            }
            _ => None,
        }
    }

    fn lists_as_block(&self) -> Option<Self> {
        let Values::Text(cells, _) = &*self.values else {
            return None;
        };
        let block = Self::block(&self.name, Values::Dense(Dense::from_lists(cells)?)).ok()?;
        Some(Self {
            role: self.role,
            ..block.with_origin(self.origin.clone())
        })
    }

    fn unique_ids(&self) -> Result<Interner> {
        let mut ids = Interner::default();
        for (row, id) in self.texts()?.enumerate() {
            if id.is_empty() {
                return Err(self.error_at(row, "the id is blank"));
            }
            if let (first, false) = ids.intern(&id)? {
                return Err(self.repeated_id(row, first as usize));
            }
        }
        Ok(ids)
    }

    fn repeated_id(&self, row: usize, first_row: usize) -> Error {
        let id = self.cell(row);
        let first = self.origin.describe(first_row);
        self.error_at(
            row,
            format_args!("the id {id:?} is repeated; it is also on {first}"),
        )
    }

    fn check_single(&self) -> Result<()> {
        if self.is_block() {
            Err(self.not_single())
        } else {
            Ok(())
        }
    }

    fn values(&self) -> &Values {
        &self.values
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }

    fn set_origin(&mut self, origin: Arc<Origin>) {
        self.origin = origin;
    }

    fn set_role(&mut self, role: Option<Role>) {
        self.role = role;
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
