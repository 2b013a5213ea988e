//! Turning the cells of a column into features.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::{ColumnKind, DataColumn};

use super::{Coding, is_numbered, read_row};
use crate::prepare::quantiles::NumberCoding;
use crate::prepare::spelling::spelling_key;
use crate::prepare::tally::{Tally, ValueRange};

/// Takes the row, the feature and the value of everything that may not be 0.
type Sink<'a> = dyn FnMut(usize, usize, f32) -> Result<()> + 'a;

impl Coding {
    pub fn encode(
        &self,
        column: &DataColumn,
        ranges: &[ValueRange],
        sink: &mut Sink,
    ) -> Result<Tally> {
        match self {
            Self::Number(scale) => {
                encode_number(column, &NumberCoding::Scaled(*scale), ranges.first(), sink)
            }
            Self::RankedNumber(coding) => encode_number(column, coding, ranges.first(), sink),
            Self::Block(scales) => {
                let codings = Vec::from_iter(scales.iter().copied().map(NumberCoding::Scaled));
                encode_block(&*numbers_of_lists(column)?, &codings, ranges, sink)
            }
            Self::RankedBlock(codings) => {
                encode_block(&*numbers_of_lists(column)?, codings, ranges, sink)
            }
            Self::Categories(names) => encode_categories(column, names, |cell| cell.into(), sink),
            Self::FoldedCategories(keys) => encode_categories(column, keys, spelling_key, sink),
            Self::Bags { names, unit } => encode_bags(
                &*numbers_of_lists(column)?,
                names,
                |value| value / unit,
                ranges.first(),
                sink,
            ),
            Self::CompressedBags { names, unit } => encode_bags(
                &*numbers_of_lists(column)?,
                names,
                |value| (value / unit).asinh(),
                ranges.first(),
                sink,
            ),
            Self::ListedCategories(keys) => encode_lists(&column.list_items()?, keys, sink),
        }
    }
}

fn encode_number(
    column: &DataColumn,
    coding: &NumberCoding,
    range: Option<&ValueRange>,
    sink: &mut Sink,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for (row, number) in column.quantities()?.into_iter().enumerate() {
        tally.number(number, range);
        sink(row, 0, coding.apply(number))?;
    }
    Ok(tally)
}

fn encode_block(
    block: &DataColumn,
    codings: &[NumberCoding],
    ranges: &[ValueRange],
    sink: &mut Sink,
) -> Result<Tally> {
    let width = block.width();
    ensure!(
        width == codings.len() && is_numbered(block),
        Shape,
        "the column {:?} has {width} features, but the model reads a block of {}",
        block.name(),
        codings.len()
    );
    let mut tally = Tally::default();
    let mut values = vec![0.0; width];
    for row in 0..block.num_rows() {
        read_row(block, row, &mut values)?;
        for (feature, (coding, &value)) in codings.iter().zip(&values).enumerate() {
            tally.number(value, ranges.get(feature));
            sink(row, feature, coding.apply(value))?;
        }
    }
    Ok(tally)
}

fn encode_categories(
    column: &DataColumn,
    keys: &[String],
    key_of: fn(&str) -> Cow<'_, str>,
    sink: &mut Sink,
) -> Result<Tally> {
    let positions = positions(keys);
    let mut tally = Tally::default();
    for (row, cell) in column.texts()?.enumerate() {
        let key = key_of(&cell);
        match positions.get(&*key) {
            Some(&feature) => {
                tally.known_name();
                sink(row, feature, 1.0)?;
            }
            None if key.is_empty() => {}
            None => tally.unseen_name(&cell),
        }
    }
    Ok(tally)
}

fn encode_bags(
    bags: &DataColumn,
    names: &[String],
    scale: impl Fn(f64) -> f64,
    range: Option<&ValueRange>,
    sink: &mut Sink,
) -> Result<Tally> {
    let positions = positions(names);
    let features: Vec<_> = bags
        .feature_names()
        .map(|name| (positions.get(&*name).copied(), name))
        .collect();
    let mut tally = Tally::default();
    for row in 0..bags.num_rows() {
        for (feature, value) in bags.entries(row)? {
            if value.is_nan() {
                return Err(bags.error_at(row, "a sparse feature is blank"));
            }
            match &features[feature] {
                (Some(position), _) => {
                    tally.number(value.into(), range);
                    sink(row, *position, scale(value.into()) as f32)?;
                }
                (None, name) => tally.unseen_name(name),
            }
        }
    }
    Ok(tally)
}

fn encode_lists(items: &DataColumn, keys: &[String], sink: &mut Sink) -> Result<Tally> {
    let positions = positions(keys);
    let features: Vec<_> = items
        .feature_names()
        .map(|name| (positions.get(&*spelling_key(&name)).copied(), name))
        .collect();
    let mut tally = Tally::default();
    for row in 0..items.num_rows() {
        // Two spellings in one list are one feature.
        let mut present = BTreeSet::new();
        for (feature, _) in items.entries(row)? {
            match &features[feature] {
                (Some(position), _) => _ = present.insert(*position),
                (None, name) => tally.unseen_name(name),
            }
        }
        for position in present {
            tally.known_name();
            sink(row, position, 1.0)?;
        }
    }
    Ok(tally)
}

/// A block as it is, or the block that the lists in a column of text make.
fn numbers_of_lists(column: &DataColumn) -> Result<Cow<'_, DataColumn>> {
    if column.kind() == ColumnKind::Text {
        column.list_numbers().map(Cow::Owned)
    } else {
        Ok(Cow::Borrowed(column))
    }
}

fn positions(names: &[String]) -> HashMap<&str, usize> {
    names.iter().map(String::as_str).zip(0..).collect()
}
