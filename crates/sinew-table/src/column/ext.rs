//! What Sinew's crates do with a column, and users cannot.

use std::borrow::Cow;
use std::sync::Arc;

use sinew_storage::{Error, Result};

use super::{DataColumn, Role, Values};
use crate::ColumnKind;
use crate::blocks::{Dense, Sparse};
use crate::numbers::{self, MAX_EXACT_FLOAT, Notation};
use crate::origin::Origin;
use crate::texts::{Interner, Texts};
use crate::words::excerpt;

/// Of a column that is not in memory, about so many cells are read at a time.
const CELLS_AT_ONCE: usize = 1 << 20;

/// The methods of a [`DataColumn`] that are not public.
pub trait ColumnExt: Clone {
    /// A sparse block from `(row, feature, value)`. The features are sorted, numerically if they are numbers, so that the order of the input does not matter.
    fn bags(
        name: String,
        rows: usize,
        features: &Texts,
        triples: Vec<(u32, u32, f32)>,
    ) -> Result<Self>;

    /// A column of text from a file.
    fn written(name: impl Into<String>, cells: Texts, notation: Notation) -> Self;

    /// A column of any values, which are checked.
    fn block(name: impl Into<String>, values: Values) -> Result<Self>;

    /// Ids that count up from `first`.
    fn numbered(first: usize, count: usize) -> Self;

    /// The same column, with the file and lines that it came from.
    fn with_origin(self, origin: impl Into<Arc<Origin>>) -> Self;

    /// Whether each row holds many features.
    fn is_block(&self) -> bool;

    /// Whether the format declared it as booleans, and it holds some.
    fn is_boolean(&self) -> bool;

    /// A cell of a column that is no block.
    fn cell(&self, row: usize) -> Cow<'_, str>;

    /// The numbers, if writing them in place of the cells loses nothing. `007` and 20-digit numbers are text.
    fn plain_numbers(&self) -> Option<Vec<f64>>;

    /// A dense block in place of text cells that are all lists of equally many numbers, such as `[1, 2]`, or blank.
    fn lists_as_block(&self) -> Option<Self>;

    /// Numbers the cells by row, which must all differ.
    fn unique_ids(&self) -> Result<Interner>;

    /// The error for an id that an earlier row has too.
    fn repeated_id(&self, row: usize, first_row: usize) -> Error;

    /// Fails if the column is a block.
    fn check_single(&self) -> Result<()>;

    /// Whether the user said which labels are blank, so that no doubt about them is left.
    fn unlabelled_is_declared(&self) -> bool;

    /// The cells.
    fn values(&self) -> &Values;

    /// The cells, which are copied if another column shares them.
    fn into_values(self) -> Values;

    /// The same column with other cells.
    fn with_values(&self, values: Values) -> Self;

    /// The given rows, in that order and in memory. If the cells are with several ranks, all must ask for the same.
    fn read_rows(&self, rows: &[u32]) -> Result<Self>;

    /// The column with all of its cells in memory, as by [`read_rows`](Self::read_rows).
    fn in_memory(&self) -> Result<Cow<'_, Self>>;

    /// Gives `visit` each of `rows`, as a column in memory and the row in it. Only a piece is read at a time.
    fn for_each_row(
        &self,
        rows: &[u32],
        visit: impl FnMut(&Self, usize) -> Result<()>,
    ) -> Result<()>;

    /// The rows of this rank's own nodes, if the rest are with other ranks.
    fn own_rows(&self) -> Result<Option<Self>>;

    /// Where the rows came from.
    fn origin(&self) -> &Origin;

    /// Sets where the rows came from.
    fn set_origin(&mut self, origin: Arc<Origin>);

    /// Sets or clears the role.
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
            // Most are ids or classes, and an integer is written several times as fast.
            Values::Numbers(numbers)
                if (1.0..MAX_EXACT_FLOAT).contains(&numbers[row])
                    && numbers[row].fract() == 0.0 =>
            {
                (numbers[row] as u64).to_string().into()
            }
            Values::Numbers(numbers) if !numbers[row].is_nan() => numbers[row].to_string().into(),
            Values::Integers(integers) => {
                integers[row].map_or("".into(), |integer| integer.to_string().into())
            }
            _ => "".into(),
        }
    }

    fn plain_numbers(&self) -> Option<Vec<f64>> {
        match &*self.values {
            Values::Numbers(numbers) => Some(numbers.clone()),
            Values::Integers(_) => self
                .numbers()
                .ok()
                .filter(|numbers| !numbers.iter().any(|number| number.abs() >= MAX_EXACT_FLOAT)),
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
        let values = Values::Dense(Dense::from_lists(cells)?).checked().ok()?;
        Some(self.with_values(values))
    }

    fn unique_ids(&self) -> Result<Interner> {
        let mut ids = Interner::default();
        for (row, id) in self.texts()?.enumerate() {
            if let (first, false) = ids.intern(&id)? {
                return Err(self.repeated_id(row, first as usize));
            }
        }
        Ok(ids)
    }

    fn repeated_id(&self, row: usize, first_row: usize) -> Error {
        let id = excerpt(&self.cell(row));
        let first = self.origin.describe(first_row);
        self.error_at(
            row,
            format_args!("the id {id:?} is repeated; it is also on {first}"),
        )
    }

    fn check_single(&self) -> Result<()> {
        match *self.values {
            _ if self.is_block() => Err(self.not_single()),
            Values::Elsewhere(_) => Err(self.not_here()),
            _ => Ok(()),
        }
    }

    fn unlabelled_is_declared(&self) -> bool {
        self.conventions().unlabelled.is_some()
    }

    fn values(&self) -> &Values {
        &self.values
    }

    fn into_values(self) -> Values {
        Arc::unwrap_or_clone(self.values)
    }

    fn with_values(&self, values: Values) -> Self {
        Self {
            values: Arc::new(values),
            ..self.clone()
        }
    }

    fn read_rows(&self, rows: &[u32]) -> Result<Self> {
        let values = match &*self.values {
            Values::Elsewhere(cells) => cells.read(rows)?,
            values => values.take(rows)?,
        };
        Ok(self.with_values(values).with_origin(self.origin.take(rows)))
    }

    fn in_memory(&self) -> Result<Cow<'_, Self>> {
        let Values::Elsewhere(cells) = &*self.values else {
            return Ok(Cow::Borrowed(self));
        };
        let all = Vec::from_iter(0..cells.rows as u32);
        Ok(Cow::Owned(self.with_values(cells.read(&all)?)))
    }

    fn for_each_row(
        &self,
        rows: &[u32],
        mut visit: impl FnMut(&Self, usize) -> Result<()>,
    ) -> Result<()> {
        let Values::Elsewhere(cells) = &*self.values else {
            return rows.iter().try_for_each(|&row| visit(self, row as usize));
        };
        // A sparse row is far shorter than its block is wide.
        let cells_in_row = match self.kind() {
            ColumnKind::Sparse => 32,
            _ => self.width(),
        };
        for rows in rows.chunks(CELLS_AT_ONCE.div_ceil(cells_in_row)) {
            let piece = self.with_values(cells.read(rows)?);
            (0..rows.len()).try_for_each(|row| visit(&piece, row))?;
        }
        Ok(())
    }

    fn own_rows(&self) -> Result<Option<Self>> {
        match &*self.values {
            Values::Elsewhere(cells) => cells.source.own_rows(),
            _ => Ok(None),
        }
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
