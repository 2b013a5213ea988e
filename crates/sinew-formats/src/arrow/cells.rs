//! The values of Arrow's arrays as the cells of a column.
//!
//! Numbers stay numbers, and lists of equally many floats become a block. Everything else becomes the text that a
//! CSV file would have, so that both are read by the same rules.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    DurationMicrosecondType, DurationMillisecondType, DurationNanosecondType, DurationSecondType,
    Float16Type, Float32Type, Float64Type, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_table::internal::{Dense, Notation, Texts, Values};

use crate::limits::Allowance;

pub enum Cells {
    Integers(Vec<Option<i64>>),
    Numbers(Vec<f64>),
    Text(Texts, Notation),
    /// The values of all lists, and the length of each; `None` for a null.
    Vectors(Vec<f32>, Vec<Option<usize>>),
}

impl Cells {
    /// No cells yet; `None` if a column cannot hold this type.
    pub fn of_type(data_type: &DataType) -> Option<Self> {
        let text = |notation| Self::Text(Texts::default(), notation);
        Some(match data_type {
            // The upper half of its range does not fit.
            DataType::UInt64 => text(Notation::Point),
            _ if data_type.is_integer() => Self::Integers(Vec::new()),
            _ if data_type.is_floating() => Self::Numbers(Vec::new()),
            DataType::Boolean => text(Notation::Boolean),
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null => {
                text(Notation::Unknown)
            }
            DataType::Binary
            | DataType::LargeBinary
            | DataType::BinaryView
            | DataType::FixedSizeBinary(_) => text(Notation::Unknown),
            DataType::Date32
            | DataType::Date64
            | DataType::Timestamp(..)
            | DataType::Duration(_) => text(Notation::Point),
            _ if data_type.is_numeric() => text(Notation::Point),
            DataType::Dictionary(_, values) if !values.is_nested() => {
                match Self::of_type(values)? {
                    Self::Text(_, notation) => text(notation),
                    _ => text(Notation::Point),
                }
            }
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                match item.data_type() {
                    item if item.is_floating() => Self::Vectors(Vec::new(), Vec::new()),
                    item if item.is_nested() => return None,
                    item => Self::of_type(item).map(|_| text(Notation::Point))?,
                }
            }
            _ => return None,
        })
    }

    pub fn append(&mut self, array: &ArrayRef, allowance: &mut Allowance) -> Result<()> {
        let rows = 0..array.len();
        match self {
            Self::Integers(integers) => {
                integers.extend(rows.map(|row| integer(array, row)?.try_into().ok()))
            }
            Self::Numbers(numbers) => numbers.extend(rows.map(|row| float(array, row))),
            Self::Text(texts, _) => for_each_text(array, allowance, &mut |cell| texts.push(cell))?,
            Self::Vectors(values, lengths) => {
                for list in rows.map(|row| list(array, row)) {
                    lengths.push(list.as_ref().map(|list| list.len()));
                    let Some(list) = list else { continue };
                    match list.as_primitive_opt::<Float32Type>() {
                        Some(floats) => {
                            values.extend(floats.iter().map(|it| it.unwrap_or(f32::NAN)))
                        }
                        None => values.extend((0..list.len()).map(|at| float(&list, at) as f32)),
                    }
                }
            }
        }
        Ok(())
    }

    pub fn into_values(self) -> Values {
        match self {
            Self::Integers(integers) => Values::Integers(integers),
            Self::Numbers(numbers) => Values::Numbers(numbers),
            Self::Text(texts, notation) => Values::Text(texts, notation),
            Self::Vectors(values, lengths) => vectors(values, &lengths),
        }
    }
}

/// A block if there is no null and the lists are equally long, and otherwise their text.
fn vectors(values: Vec<f32>, lengths: &[Option<usize>]) -> Values {
    if let Some(&Some(width @ 1..)) = lengths.first()
        && lengths.iter().all(|&length| length == Some(width))
        && !values.iter().any(|value| value.is_infinite())
    {
        return Values::Dense(Dense { width, values });
    }
    let mut rest = &values[..];
    let texts = lengths.iter().map(|length| {
        let list = length.and_then(|length| rest.split_off(..length));
        list.map_or(String::new(), |list| format!("{list:?}"))
    });
    Values::Text(texts.collect(), Notation::Point)
}

fn integer(array: &dyn Array, row: usize) -> Option<i128> {
    downcast_integer_array!(
        array => array.is_valid(row).then(|| array.value(row).into()),
        _ => None
    )
}

/// A short float is widened by way of its digits, so that 0.1 is the 0.1 of a text file.
fn float(array: &dyn Array, row: usize) -> f64 {
    match array.data_type() {
        _ if array.is_null(row) => f64::NAN,
        DataType::Float16 => array.as_primitive::<Float16Type>().value(row).into(),
        DataType::Float32 => array
            .as_primitive::<Float32Type>()
            .value(row)
            .to_string()
            .parse()
            .unwrap_or(f64::NAN),
        _ => array.as_primitive::<Float64Type>().value(row),
    }
}

fn list(array: &dyn Array, row: usize) -> Option<ArrayRef> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::List(_) => Some(array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => Some(array.as_list::<i64>().value(row)),
        _ => Some(array.as_fixed_size_list().value(row)),
    }
}

fn for_each_text(
    array: &dyn Array,
    allowance: &mut Allowance,
    visit: &mut dyn FnMut(&str),
) -> Result<()> {
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        // Each batch brings the dictionary again, and only the rows' cells are kept.
        let mut values = Texts::default();
        for_each_item(dictionary.values(), &mut allowance.clone(), &mut |cell| {
            values.push(cell)
        })?;
        for row in 0..array.len() {
            let key = integer(dictionary.keys(), row).and_then(|key| usize::try_from(key).ok());
            let cell = key.map_or("", |key| values.get(key));
            allowance.spend(cell.len())?;
            visit(cell);
        }
        return Ok(());
    }
    let mut cell = String::new();
    for row in 0..array.len() {
        cell.clear();
        if array.data_type().is_nested() {
            if let Some(list) = list(array, row) {
                cell = list_text(&list, allowance)?;
            }
        } else if array.is_valid(row) && !array.data_type().is_null() {
            write_cell(array, row, &mut cell)
                .ok_or_else(|| error!(Format, "a {} is out of range", array.data_type()))?;
        }
        allowance.spend(cell.len())?;
        visit(&cell);
    }
    Ok(())
}

/// For the items of a list or a dictionary. They are not counted among the cells, and nulls take no room in a file.
fn for_each_item(
    items: &dyn Array,
    allowance: &mut Allowance,
    visit: &mut dyn FnMut(&str),
) -> Result<()> {
    allowance.spend(items.len().saturating_mul(size_of::<usize>()))?;
    for_each_text(items, allowance, visit)
}

fn write_cell(array: &dyn Array, row: usize, cell: &mut String) -> Option<()> {
    macro_rules! value {
        ($type:ty, $method:ident) => {
            array.as_primitive::<$type>().$method(row)
        };
    }
    let written = match array.data_type() {
        DataType::Utf8 => cell.write_str(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => cell.write_str(array.as_string::<i64>().value(row)),
        DataType::Utf8View => cell.write_str(array.as_string_view().value(row)),
        DataType::Binary => write_bytes(array.as_binary::<i32>().value(row), cell),
        DataType::LargeBinary => write_bytes(array.as_binary::<i64>().value(row), cell),
        DataType::BinaryView => write_bytes(array.as_binary_view().value(row), cell),
        DataType::FixedSizeBinary(_) => write_bytes(array.as_fixed_size_binary().value(row), cell),
        DataType::Boolean => write!(cell, "{}", array.as_boolean().value(row)),
        DataType::Decimal32(..) => cell.write_str(&value!(Decimal32Type, value_as_string)),
        DataType::Decimal64(..) => cell.write_str(&value!(Decimal64Type, value_as_string)),
        DataType::Decimal128(..) => cell.write_str(&value!(Decimal128Type, value_as_string)),
        DataType::Decimal256(..) => cell.write_str(&value!(Decimal256Type, value_as_string)),
        DataType::Date32 => write!(cell, "{}", value!(Date32Type, value_as_date)?),
        DataType::Date64 => write!(cell, "{}", value!(Date64Type, value_as_date)?),
        // Arrow stores times in UTC, whatever their zone.
        DataType::Timestamp(unit, _) => {
            let time = match unit {
                TimeUnit::Second => value!(TimestampSecondType, value_as_datetime),
                TimeUnit::Millisecond => value!(TimestampMillisecondType, value_as_datetime),
                TimeUnit::Microsecond => value!(TimestampMicrosecondType, value_as_datetime),
                TimeUnit::Nanosecond => value!(TimestampNanosecondType, value_as_datetime),
            };
            write!(cell, "{}", time?)
        }
        DataType::Duration(unit) => {
            let seconds = match unit {
                TimeUnit::Second => value!(DurationSecondType, value) as f64,
                TimeUnit::Millisecond => value!(DurationMillisecondType, value) as f64 / 1e3,
                TimeUnit::Microsecond => value!(DurationMicrosecondType, value) as f64 / 1e6,
                TimeUnit::Nanosecond => value!(DurationNanosecondType, value) as f64 / 1e9,
            };
            write!(cell, "{seconds}")
        }
        data_type if data_type.is_integer() => write!(cell, "{}", integer(array, row)?),
        data_type if data_type.is_floating() => write!(cell, "{}", float(array, row)),
        _ => return None,
    };
    written.ok()
}

/// As text if it is that, and otherwise in hexadecimal, as suits a UUID.
fn write_bytes(bytes: &[u8], cell: &mut String) -> std::fmt::Result {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(char::is_control) => cell.write_str(text),
        _ => bytes.iter().try_for_each(|byte| write!(cell, "{byte:02x}")),
    }
}

/// As Python prints a list.
fn list_text(list: &dyn Array, allowance: &mut Allowance) -> Result<String> {
    let mut items = String::new();
    for_each_item(list, allowance, &mut |item| {
        let quote = match item {
            _ if list.data_type().is_numeric() => "",
            _ if item.contains('\'') => "\"",
            _ => "'",
        };
        items.extend([", ", quote, item, quote]);
    })?;
    Ok(format!("[{}]", items.strip_prefix(", ").unwrap_or("")))
}
