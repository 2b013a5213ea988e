//! The split of an archive: masks, lists of rows, or the name of each row's part.

use sinew_storage::internal::{Array, bail, ensure};
use sinew_storage::{DType, Result};
use sinew_table::DataColumn;

use crate::npy::{Npy, elements, positions};
use crate::npz::{NamedArrays, in_array};
use crate::split::{SplitBuilder, SplitName, SplitPart};

/// The split of a table of `rows` rows, if the archive has one.
pub fn read(
    arrays: &mut NamedArrays,
    rows: usize,
    warnings: &mut Vec<String>,
) -> Result<Option<DataColumn>> {
    let names = split_names(arrays);
    let mut split = SplitBuilder::new(rows);
    let mut read_parts: Vec<(SplitPart, &str, Vec<u32>)> = Vec::new();
    let mut num_splits = 1;
    for (key, name) in &names {
        let Some(part) = name.part() else {
            continue;
        };
        let array = arrays.require_numbers(key)?;
        let (members, count) =
            first_split(key, *name, &array, rows).map_err(|error| in_array(error, key))?;
        num_splits = num_splits.max(count);
        if let Some((_, other, earlier)) = read_parts.iter().find(|read| read.0 == part) {
            ensure!(
                *earlier == members,
                Format,
                "{other:?} and {key:?} give different {} sets; keep one",
                part.name()
            );
            continue;
        }
        for &row in &members {
            split
                .assign(row as usize, part)
                .map_err(|error| in_array(error, key))?;
        }
        read_parts.push((part, key, members));
    }
    if read_parts.is_empty() {
        read_part_names(arrays, rows, &mut split)?;
    }
    for (key, name) in &names {
        if *name == SplitName::Unclear {
            split.check_can_ignore(key)?;
        }
    }
    if num_splits > 1 {
        warnings.push(format!(
            "the archive holds {num_splits} splits; the first is used"
        ));
    }
    Ok(split.into_column())
}

/// The keys that concern the split.
fn split_names(arrays: &NamedArrays) -> Vec<(String, SplitName)> {
    // `node.NAME` and its kin are ordinary columns, and `edge` marks a split of links, not of rows.
    let is_candidate = |key: &&str| {
        !key.starts_with("node.") && !key.starts_with("graph.") && !key.contains("edge")
    };
    let candidates = arrays.keys().filter(is_candidate);
    let mut names: Vec<_> = candidates
        .filter_map(|key| Some((key.to_owned(), SplitName::parse(key)?)))
        .collect();
    // `val` or `is_valid` is an ordinary column, unless there is a training set to go with it.
    let has_training_set = names
        .iter()
        .any(|(_, name)| name.part() == Some(SplitPart::Train));
    let explicit_parts: Vec<_> = SplitPart::ALL
        .into_iter()
        .filter(|&part| {
            names
                .iter()
                .any(|(_, name)| [SplitName::Mask(part), SplitName::Indices(part)].contains(name))
        })
        .collect();
    names.retain(|(_, name)| match name {
        SplitName::Bare(part) => has_training_set && !explicit_parts.contains(part),
        _ => true,
    });
    names
}

/// The sorted rows of the first split in `array`, and the number of splits that it holds.
fn first_split(
    key: &str,
    name: SplitName,
    array: &Array,
    rows: usize,
) -> Result<(Vec<u32>, usize)> {
    let values = elements(array, |value| value);
    let is_binary = values.iter().all(|&value| value == 0.0 || value == 1.0);
    // A list of rows has no repeats, so more than two zeros and ones can only be a mask.
    let is_mask = matches!(name, SplitName::Mask(_))
        || array.dtype() == DType::Bool
        || (is_binary && rows > 2 && array.dims().contains(&rows));
    if !is_mask {
        let num_splits = match *array.dims() {
            [_] | [_, 1] => 1,
            [num_splits @ (1..), _] => num_splits,
            _ => bail!(Shape, "the shape {:?} is no list of rows", array.dims()),
        };
        let mut members = positions(array, "row", rows)?;
        members.truncate(members.len() / num_splits);
        members.sort_unstable();
        members.dedup();
        return Ok((members, num_splits));
    }
    ensure!(
        is_binary,
        Format,
        "a mask holds only 0 and 1; call a list of rows train_idx, val_idx or test_idx"
    );
    // PyG has a column for each split, and archives with `train_masks` a row.
    let (stride, num_splits) = match *array.dims() {
        [length] if length == rows => (1, 1),
        [count @ (1..), length] if length == rows && (count != rows || key.ends_with("masks")) => {
            (1, count)
        }
        [length, count @ (1..)] if length == rows => (count, count),
        _ => bail!(
            Shape,
            "the shape is {:?}, where {rows} rows are needed",
            array.dims()
        ),
    };
    let members = (0..rows as u32).filter(|&row| values[row as usize * stride] == 1.0);
    Ok((members.collect(), num_splits))
}

/// Takes the array `split`, if it names the part of every row that has one.
fn read_part_names(arrays: &mut NamedArrays, rows: usize, split: &mut SplitBuilder) -> Result<()> {
    let Some(Npy::Text(cells)) = arrays.get("split") else {
        return Ok(());
    };
    let is_part = |cell: &str| cell.is_empty() || SplitPart::from_word(cell).is_some();
    if cells.len() != rows || !cells.iter().all(is_part) {
        return Ok(());
    }
    for (row, cell) in cells.iter().enumerate() {
        if let Some(part) = SplitPart::from_word(cell) {
            split.assign(row, part)?;
        }
    }
    arrays.take("split").map(drop)
}
