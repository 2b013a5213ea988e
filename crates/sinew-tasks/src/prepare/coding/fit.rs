//! Choosing a column's coding from its training rows.

use std::borrow::Cow;
use std::collections::BTreeSet;

use sinew_storage::Result;
use sinew_table::internal::ColumnExt;
use sinew_table::{ColumnKind, DataColumn, Role};

use super::{Coding, CodingRules, is_numbered, read_row};
use crate::prepare::encoder::SPARSE_SHARE;
use crate::prepare::quantiles::{NumberCoding, sampled_rows};
use crate::prepare::roles::BAGS;
use crate::prepare::scale::Moments;
use crate::prepare::spelling::spelling_key;
use crate::prepare::tally::ValueRange;

/// Entries whose root mean square is above this many medians have a tail that would dwarf the usual ones.
const MAX_MEDIANS_IN_MAGNITUDE: f64 = 3.0;

/// A coding, and what else was learnt of its column.
pub struct FittedCoding {
    pub coding: Coding,
    /// About how many features it sets in all of the rows.
    pub entries: f64,
    /// Of each number; for bags, of all entries together.
    pub ranges: Vec<ValueRange>,
}

impl Coding {
    pub fn fit(
        column: &DataColumn,
        role: Role,
        rows: &[u32],
        rules: CodingRules,
    ) -> Result<FittedCoding> {
        let CodingRules { folds, tames_tails } = rules;
        if role != Role::Categorical && column.is_block() {
            return fit_block(column, rows, tames_tails);
        }
        let column = &*column.in_memory()?;
        match role {
            Role::Categorical if folds && column.holds_lists() => {
                fit_lists(&column.list_items()?, rows)
            }
            Role::Categorical => fit_categories(column, rows, folds),
            _ if column.holds_lists() => fit_block(&column.list_numbers()?, rows, tames_tails),
            _ => fit_number(column, rows, tames_tails),
        }
    }
}

fn sample_of(rows: &[u32], width: usize) -> Vec<u32> {
    sampled_rows(rows, width).map(|row| row as u32).collect()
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
    block.for_each_row(rows, |block, row| {
        for (feature, value) in block.entries(row)? {
            entries.add(value.into());
            seen[feature] = true;
        }
        Ok(())
    })?;
    Ok((entries, seen))
}

fn fit_block(block: &DataColumn, rows: &[u32], tames_tails: bool) -> Result<FittedCoding> {
    if block.kind() != ColumnKind::Sparse {
        let (moments, nonzero) = moments_of_features(block, rows)?;
        let cells = rows.len() as f64 * block.width() as f64;
        // A blank stands for the mean, which a bag has no place for.
        if nonzero as f64 >= SPARSE_SHARE * cells || moments.iter().any(Moments::has_blanks) {
            return fit_dense_block(block, rows, &moments, tames_tails);
        }
    }
    let (entries, seen) = survey(block, rows)?;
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
    block.for_each_row(&sample_of(rows, 1), |block, row| {
        magnitudes.extend(block.entries(row)?.map(|(_, value)| value.abs()));
        Ok(())
    })?;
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
    block.for_each_row(&sample_of(rows, block.width()), |block, row| {
        read_row(block, row, &mut values)?;
        for (sample, &value) in samples.iter_mut().zip(&values) {
            sample.push(value);
        }
        Ok(())
    })?;
    let columns = moments.iter().zip(samples);
    let codings: Vec<_> = columns
        .map(|(moments, sample)| NumberCoding::fit(moments, sample))
        .collect();
    Ok(codings
        .iter()
        .any(NumberCoding::is_ranked)
        .then_some(codings))
}

/// The moments of each feature of a dense block, and how many of its cells are not 0.
fn moments_of_features(block: &DataColumn, rows: &[u32]) -> Result<(Vec<Moments>, usize)> {
    let mut moments = vec![Moments::default(); block.width()];
    let mut nonzero = 0;
    let mut values = vec![0.0; block.width()];
    block.for_each_row(rows, |block, row| {
        read_row(block, row, &mut values)?;
        for (moments, &value) in moments.iter_mut().zip(&values) {
            moments.add(value);
            nonzero += usize::from(value != 0.0);
        }
        Ok(())
    })?;
    Ok((moments, nonzero))
}

fn fit_dense_block(
    block: &DataColumn,
    rows: &[u32],
    moments: &[Moments],
    tames_tails: bool,
) -> Result<FittedCoding> {
    let scales: Vec<_> = moments.iter().map(Moments::scale).collect();
    let ranked = if tames_tails {
        ranked_columns(block, rows, moments)?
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
