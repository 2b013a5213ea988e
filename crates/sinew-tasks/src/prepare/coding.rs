//! How one column becomes features.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::{ColumnKind, DataColumn, Role};

use super::encoder::SPARSE_SHARE;
use super::quantiles::{NumberCoding, sampled_rows};
use super::roles::BAGS;
use super::scale::{Moments, Scale};
use super::spelling::spelling_key;
use super::tally::{Tally, ValueRange};

/// For a model that stores no ranges: at most a ninth of any training column lies further from its mean, in standard
/// deviations.
const DEVIATIONS_IN_RANGE: f64 = 3.0;

/// Entries whose root mean square is above so many medians have a tail that would dwarf the usual ones.
const MAX_MEDIANS_IN_MAGNITUDE: f64 = 3.0;

/// What differs between the codings of different releases.
#[derive(Clone, Copy)]
pub struct CodingRules {
    /// Whether categories that differ only in spelling are one.
    pub folds: bool,
    /// Whether numbers with a long tail or outliers are ranked or compressed.
    pub tames_tails: bool,
}

/// It is stored, so a new variant goes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Coding {
    Number(Scale),
    Block(Vec<Scale>),
    /// One feature for each, matched exactly.
    Categories(Vec<String>),
    /// Sparse features share one unit and are not centred, so that they stay sparse.
    Bags {
        names: Vec<String>,
        unit: f64,
    },
    /// One feature for each [`spelling_key`].
    FoldedCategories(Vec<String>),
    /// One feature for each [`spelling_key`] among the items of cells that hold lists.
    ListedCategories(Vec<String>),
    RankedNumber(NumberCoding),
    /// A block with some ranked columns.
    RankedBlock(Vec<NumberCoding>),
    /// Bags whose entries grow only as their logarithm beyond the unit.
    CompressedBags {
        names: Vec<String>,
        unit: f64,
    },
}

/// A coding, and what else was learnt of its column.
pub struct FittedCoding {
    pub coding: Coding,
    /// About how many features it sets in all of the rows.
    pub entries: f64,
    /// Of each number; for bags, of all entries together.
    pub ranges: Vec<ValueRange>,
}

/// Takes the row, the feature and the value of everything that may not be 0.
type Sink<'a> = dyn FnMut(usize, usize, f32) -> Result<()> + 'a;

impl Coding {
    pub fn fit(
        column: &DataColumn,
        role: Role,
        rows: &[u32],
        rules: CodingRules,
    ) -> Result<FittedCoding> {
        let CodingRules { folds, tames_tails } = rules;
        match role {
            Role::Categorical if folds && column.holds_lists() => {
                fit_lists(&column.list_items()?, rows)
            }
            Role::Categorical => fit_categories(column, rows, folds),
            _ if is_block(column) => fit_block(column, rows, tames_tails),
            _ if column.holds_lists() => fit_block(&column.list_numbers()?, rows, tames_tails),
            _ => fit_number(column, rows, tames_tails),
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Number(_) | Self::RankedNumber(_) => 1,
            Self::RankedBlock(codings) => codings.len(),
            Self::Block(scales) => scales.len(),
            Self::Categories(names)
            | Self::FoldedCategories(names)
            | Self::ListedCategories(names)
            | Self::Bags { names, .. }
            | Self::CompressedBags { names, .. } => names.len(),
        }
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Number(_)
            | Self::Block(_)
            | Self::Bags { .. }
            | Self::RankedNumber(_)
            | Self::RankedBlock(_)
            | Self::CompressedBags { .. } => Role::Numeric,
            Self::Categories(_) | Self::FoldedCategories(_) | Self::ListedCategories(_) => {
                Role::Categorical
            }
        }
    }

    /// Whether a cell holds many names.
    pub fn is_bag(&self) -> bool {
        matches!(
            self,
            Self::Bags { .. } | Self::CompressedBags { .. } | Self::ListedCategories(_)
        )
    }

    /// Ranges that follow from the scaling alone.
    pub fn estimated_ranges(&self) -> Vec<ValueRange> {
        let scales = match self {
            Self::Number(scale) => std::slice::from_ref(scale),
            Self::Block(scales) => scales,
            _ => &[],
        };
        let range = |scale: &Scale| ValueRange {
            min: scale.offset - DEVIATIONS_IN_RANGE * scale.unit,
            max: scale.offset + DEVIATIONS_IN_RANGE * scale.unit,
        };
        scales.iter().map(range).collect()
    }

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

fn fit_number(column: &DataColumn, rows: &[u32], tames_tails: bool) -> Result<FittedCoding> {
    let numbers = column.quantities()?;
    let mut moments = Moments::default();
    for &row in rows {
        moments.add(numbers[row as usize]);
    }
    let scale = moments.scale();
    let sample = sampled_rows(rows, 1).map(|row| numbers[row]);
    let robust = tames_tails.then(|| NumberCoding::fit(&moments, sample.collect()));
    Ok(FittedCoding {
        coding: robust
            .filter(NumberCoding::is_ranked)
            .map_or(Coding::Number(scale), Coding::RankedNumber),
        entries: scale.nonzero_share() * rows.len() as f64,
        ranges: vec![moments.range()],
    })
}

fn fit_categories(column: &DataColumn, rows: &[u32], folds: bool) -> Result<FittedCoding> {
    let cells = rows.iter().map(|&row| column.text(row as usize));
    let cells = cells.collect::<Result<BTreeSet<_>>>()?;
    let coding = if folds {
        Coding::FoldedCategories(vocabulary(cells.iter().map(|cell| spelling_key(cell))))
    } else {
        Coding::Categories(vocabulary(cells))
    };
    Ok(FittedCoding {
        coding,
        entries: rows.len() as f64,
        ranges: Vec::new(),
    })
}

fn fit_lists(items: &DataColumn, rows: &[u32]) -> Result<FittedCoding> {
    let (entries, seen) = survey(items, rows)?;
    let names: Vec<_> = items
        .feature_names()
        .zip(seen)
        .filter(|&(_, seen)| seen)
        .collect();
    Ok(FittedCoding {
        coding: Coding::ListedCategories(vocabulary(
            names.iter().map(|(name, _)| spelling_key(name)),
        )),
        entries: entries.count(),
        ranges: Vec::new(),
    })
}

/// The different names that are not empty, sorted.
fn vocabulary<'a>(names: impl IntoIterator<Item = Cow<'a, str>>) -> Vec<String> {
    let distinct: BTreeSet<_> = names.into_iter().filter(|name| !name.is_empty()).collect();
    distinct.into_iter().map(Into::into).collect()
}

/// The moments of a block's entries in these rows, and which of its features occur.
fn survey(block: &DataColumn, rows: &[u32]) -> Result<(Moments, Vec<bool>)> {
    let mut entries = Moments::default();
    let mut seen = vec![false; block.width()];
    for &row in rows {
        for (feature, value) in block.entries(row as usize)? {
            entries.add(value.into());
            seen[feature] = true;
        }
    }
    Ok((entries, seen))
}

fn fit_block(block: &DataColumn, rows: &[u32], tames_tails: bool) -> Result<FittedCoding> {
    let (entries, seen) = survey(block, rows)?;
    let cells = rows.len() as f64 * block.width() as f64;
    // A blank stands for the mean, which a bag has no place for.
    let is_mostly_zero = entries.count() < SPARSE_SHARE * cells && !entries.has_blanks();
    if block.kind() != ColumnKind::Sparse && !is_mostly_zero {
        return fit_dense_block(block, rows, tames_tails);
    }
    // The numbered features of a matrix are its shape, not a vocabulary, so all are kept.
    let is_matrix = block.name() != BAGS && is_numbered(block);
    let kept = block
        .feature_names()
        .zip(seen)
        .filter(|&(_, seen)| seen || is_matrix);
    // What a bag leaves out is 0, so that is in its range.
    let mut range = entries.range();
    range.add(0.0);
    let names = kept.map(|(name, _)| name.into()).collect();
    let unit = entries.magnitude();
    let coding = match median_entry(block, rows)?.filter(|_| tames_tails) {
        Some(median) if unit > MAX_MEDIANS_IN_MAGNITUDE * median => Coding::CompressedBags {
            names,
            unit: median,
        },
        _ => Coding::Bags { names, unit },
    };
    Ok(FittedCoding {
        coding,
        entries: entries.count(),
        ranges: vec![range],
    })
}

/// The median magnitude of a block's entries that are not 0.
fn median_entry(block: &DataColumn, rows: &[u32]) -> Result<Option<f64>> {
    let mut magnitudes = Vec::new();
    for row in sampled_rows(rows, 1) {
        magnitudes.extend(block.entries(row)?.map(|(_, value)| value.abs()));
    }
    magnitudes.retain(|&magnitude| magnitude > 0.0);
    magnitudes.sort_unstable_by(f32::total_cmp);
    Ok(magnitudes
        .get(magnitudes.len() / 2)
        .map(|&median| median.into()))
}

/// The coding of each column of a dense block, if any of them is ranked.
fn ranked_columns(
    block: &DataColumn,
    rows: &[u32],
    moments: &[Moments],
) -> Result<Option<Vec<NumberCoding>>> {
    let mut samples = vec![Vec::new(); block.width()];
    let mut values = vec![0.0; block.width()];
    for row in sampled_rows(rows, block.width()) {
        read_row(block, row, &mut values)?;
        for (sample, &value) in samples.iter_mut().zip(&values) {
            sample.push(value);
        }
    }
    let columns = moments.iter().zip(samples);
    let codings: Vec<_> = columns
        .map(|(moments, sample)| NumberCoding::fit(moments, sample))
        .collect();
    Ok(codings
        .iter()
        .any(NumberCoding::is_ranked)
        .then_some(codings))
}

fn fit_dense_block(block: &DataColumn, rows: &[u32], tames_tails: bool) -> Result<FittedCoding> {
    let mut moments = vec![Moments::default(); block.width()];
    let mut values = vec![0.0; block.width()];
    for &row in rows {
        read_row(block, row as usize, &mut values)?;
        for (moments, &value) in moments.iter_mut().zip(&values) {
            moments.add(value);
        }
    }
    let scales: Vec<_> = moments.iter().map(Moments::scale).collect();
    let ranked = if tames_tails {
        ranked_columns(block, rows, &moments)?
    } else {
        None
    };
    Ok(FittedCoding {
        entries: scales
            .iter()
            .map(|scale| scale.nonzero_share() * rows.len() as f64)
            .sum(),
        coding: ranked.map_or(Coding::Block(scales), Coding::RankedBlock),
        ranges: moments.iter().map(Moments::range).collect(),
    })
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

fn is_block(column: &DataColumn) -> bool {
    matches!(column.kind(), ColumnKind::Dense | ColumnKind::Sparse)
}

/// Whether the features of a block are named 0, 1, 2 and so on.
fn is_numbered(block: &DataColumn) -> bool {
    let mut names = block.feature_names().enumerate();
    names.all(|(feature, name)| name.parse() == Ok(feature))
}

fn read_row(block: &DataColumn, row: usize, values: &mut [f64]) -> Result<()> {
    values.fill(0.0);
    for (feature, value) in block.entries(row)? {
        values[feature] = value.into();
    }
    Ok(())
}
