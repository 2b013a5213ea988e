//! Printing tensors.

use std::fmt;

use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use crate::backend::convert;
use crate::tensor::Tensor;

/// A tensor with more elements than this shows only the ends of each axis.
const SHOWN_WHOLE: usize = 200;
const SHOWN_AT_EACH_END: usize = 3;

/// Shows the values in nested rows, then type and shape. `{:.2}` sets the decimals; the default is 4.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = f.precision().unwrap_or(4);
        let cells = self.host_array().and_then(|array| {
            let count = array
                .dims()
                .iter()
                .fold(1usize, |count, &size| count.saturating_mul(size.max(1)));
            Cell::of(array, count > SHOWN_WHOLE, decimals)
        });
        if let Ok(cells) = cells {
            cells.write(f, cells.width(), 1)?;
            f.write_str(" ")?;
        }
        self.ty().fmt(f)
    }
}

/// Shows type and shape only, and computes nothing.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({})", self.ty())
    }
}

enum Cell {
    Number(String),
    Gap,
    List { items: Vec<Cell>, is_row: bool },
}

impl Cell {
    fn of(array: Array, shorten: bool, decimals: usize) -> Result<Self> {
        let Some((&len, inner)) = array.dims().split_first() else {
            return number(&array, decimals).map(Self::Number);
        };
        let item = |at: usize| {
            Self::of(
                array.clone().rows(at..at + 1).reshaped(inner),
                shorten,
                decimals,
            )
        };
        let items: Result<_> = if shorten && len > 2 * SHOWN_AT_EACH_END {
            let head = 0..SHOWN_AT_EACH_END;
            let tail = len - SHOWN_AT_EACH_END..len;
            head.map(item)
                .chain([Ok(Self::Gap)])
                .chain(tail.map(item))
                .collect()
        } else {
            (0..len).map(item).collect()
        };
        Ok(Self::List {
            items: items?,
            is_row: inner.is_empty(),
        })
    }

    fn width(&self) -> usize {
        match self {
            Self::Number(text) => text.len(),
            Self::Gap => 0,
            Self::List { items, .. } => items.iter().map(Self::width).max().unwrap_or(0),
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, width: usize, depth: usize) -> fmt::Result {
        match self {
            Self::Number(text) => write!(f, "{text:>width$}"),
            Self::Gap => f.write_str("..."),
            Self::List { items, is_row } => {
                f.write_str("[")?;
                for (position, item) in items.iter().enumerate() {
                    match position {
                        0 => {}
                        _ if *is_row => f.write_str(", ")?,
                        _ => write!(f, ",\n{:depth$}", "")?,
                    }
                    item.write(f, width, depth + 1)?;
                }
                f.write_str("]")
            }
        }
    }
}

fn number(scalar: &Array, decimals: usize) -> Result<String> {
    Ok(match scalar.dtype() {
        DType::Bool => (scalar.data::<u8>()[0] != 0).to_string(),
        DType::U64 => scalar.data::<u64>()[0].to_string(),
        dtype if dtype.is_integer() => {
            convert(scalar.clone(), DType::I64)?.data::<i64>()[0].to_string()
        }
        _ => match convert(scalar.clone(), DType::F64)?.data::<f64>()[0] {
            value if value == 0.0 || (1e-3..1e7).contains(&value.abs()) => {
                format!("{value:.decimals$}")
            }
            value => format!("{value:.decimals$e}"),
        },
    })
}
