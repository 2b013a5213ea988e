//! How one column becomes features.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::{ColumnKind, DataColumn, Role};

use super::encoder::SPARSE_SHARE;
use super::roles::BAGS;
use super::scale::{Moments, Scale};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Coding {
    Number(Scale),
    Block(Vec<Scale>),
    /// One feature for each.
    Categories(Vec<String>),
    /// Sparse features share one unit and are not centred, so that they stay sparse.
    Bags {
        names: Vec<String>,
        unit: f64,
    },
}

/// The blank numbers or unseen names of a column.
#[derive(Default)]
pub struct Gaps {
    pub count: usize,
    example: Option<String>,
}

impl Gaps {
    fn unseen(&mut self, name: &str) {
        self.count += 1;
        self.example.get_or_insert_with(|| name.to_owned());
    }
}

type Sink<'a> = dyn FnMut(usize, usize, f32) -> Result<()> + 'a;

impl Coding {
    /// The coding, and about how many features it sets in all of `rows`.
    pub fn fit(column: &DataColumn, role: Role, rows: &[u32]) -> Result<(Self, f64)> {
        let rows = || rows.iter().map(|&row| row as usize);
        let count = rows().len() as f64;
        let set = |scale: &Scale| {
            if scale.offset == 0.0 {
                scale.mean.abs().min(1.0) * count
            } else {
                count
            }
        };
        if role == Role::Categorical {
            let seen = rows()
                .map(|row| column.text(row))
                .collect::<Result<BTreeSet<_>>>()?;
            let names = seen
                .into_iter()
                .filter(|name| !name.is_empty())
                .map(Into::into);
            return Ok((Self::Categories(names.collect()), count));
        }
        if !matches!(column.kind(), ColumnKind::Dense | ColumnKind::Sparse) {
            let numbers = column.numbers()?;
            let mut moments = Moments::default();
            rows().for_each(|row| moments.add(numbers[row]));
            return Ok((Self::Number(moments.scale()), set(&moments.scale())));
        }

        let mut entries = Moments::default();
        let mut seen = vec![false; column.width()];
        let mut has_blanks = false;
        for row in rows() {
            for (feature, value) in column.entries(row)? {
                entries.add(value.into());
                seen[feature] = true;
                has_blanks |= value.is_nan();
            }
        }
        let mostly_zero =
            entries.count() < SPARSE_SHARE * count * column.width() as f64 && !has_blanks;
        if column.kind() == ColumnKind::Sparse || mostly_zero {
            // The numbered features of a matrix are its shape, not a vocabulary.
            let is_matrix = column.name() != BAGS && is_numbered(column);
            let kept = column
                .feature_names()
                .zip(seen)
                .filter(|&(_, seen)| seen || is_matrix);
            let names = kept.map(|(name, _)| name.into()).collect();
            return Ok((
                Self::Bags {
                    names,
                    unit: entries.magnitude(),
                },
                entries.count(),
            ));
        }
        let mut moments = vec![Moments::default(); column.width()];
        let mut values = vec![0.0; column.width()];
        for row in rows() {
            read_row(column, row, &mut values)?;
            moments
                .iter_mut()
                .zip(&values)
                .for_each(|(moments, &value)| moments.add(value));
        }
        let scales: Vec<_> = moments.iter().map(Moments::scale).collect();
        let filled = scales.iter().map(set).sum();
        Ok((Self::Block(scales), filled))
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Number(_) => 1,
            Self::Block(scales) => scales.len(),
            Self::Categories(names) | Self::Bags { names, .. } => names.len(),
        }
    }

    pub fn role(&self) -> Role {
        if let Self::Categories(_) = self {
            Role::Categorical
        } else {
            Role::Numeric
        }
    }

    /// Gives `sink` the row, the feature and the value of everything that may not be 0.
    pub fn encode(&self, column: &DataColumn, sink: &mut Sink) -> Result<Gaps> {
        let mut gaps = Gaps::default();
        match self {
            Self::Number(scale) => {
                for (row, number) in column.numbers()?.into_iter().enumerate() {
                    gaps.count += usize::from(number.is_nan());
                    sink(row, 0, scale.apply(number))?;
                }
            }
            Self::Block(scales) => {
                let name = column.name();
                let width = column.width();
                let wanted = scales.len();
                let fits = width == wanted && is_numbered(column);
                ensure!(
                    fits,
                    Shape,
                    "the column {name:?} has {width} features, but the model reads a block of {wanted}"
                );
                let mut values = vec![0.0; width];
                for row in 0..column.num_rows() {
                    read_row(column, row, &mut values)?;
                    for (feature, (scale, &value)) in scales.iter().zip(&values).enumerate() {
                        gaps.count += usize::from(value.is_nan());
                        sink(row, feature, scale.apply(value))?;
                    }
                }
            }
            Self::Categories(names) => {
                let positions = positions(names);
                for (row, cell) in column
                    .texts()?
                    .enumerate()
                    .filter(|(_, cell)| !cell.is_empty())
                {
                    match positions.get(&*cell) {
                        Some(&feature) => sink(row, feature, 1.0)?,
                        None => gaps.unseen(&cell),
                    }
                }
            }
            Self::Bags { names, unit } => {
                let positions = positions(names);
                let own: Vec<_> = column
                    .feature_names()
                    .map(|name| (positions.get(&*name), name))
                    .collect();
                for row in 0..column.num_rows() {
                    for (feature, value) in column.entries(row)? {
                        match &own[feature] {
                            _ if value.is_nan() => {
                                return Err(column.error_at(row, "a sparse feature is blank"));
                            }
                            &(Some(&feature), _) => {
                                sink(row, feature, (f64::from(value) / unit) as f32)?
                            }
                            (None, name) => gaps.unseen(name),
                        }
                    }
                }
            }
        }
        Ok(gaps)
    }

    pub fn warning(&self, column: &str, Gaps { count, example }: &Gaps) -> String {
        let (cells, entries) = if *count == 1 {
            ("cell", "entry")
        } else {
            ("cells", "entries")
        };
        match (self, example) {
            (_, None) => format!("column {column:?}: {count} blank {cells} took the training mean"),
            (Self::Categories(_), Some(name)) => format!(
                "column {column:?}: {count} {cells} of a category unseen in training, such as {name:?}, became all zeros"
            ),
            (_, Some(name)) => format!(
                "column {column:?}: {count} {entries} of a feature unseen in training, such as {name:?}, became zero"
            ),
        }
    }
}

fn positions(names: &[String]) -> HashMap<&str, usize> {
    names.iter().map(String::as_str).zip(0..).collect()
}

fn is_numbered(block: &DataColumn) -> bool {
    block
        .feature_names()
        .enumerate()
        .all(|(feature, name)| name.parse() == Ok(feature))
}

fn read_row(block: &DataColumn, row: usize, values: &mut [f64]) -> Result<()> {
    values.fill(0.0);
    block
        .entries(row)?
        .for_each(|(feature, value)| values[feature] = value.into());
    Ok(())
}
