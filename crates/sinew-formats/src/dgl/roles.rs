//! The columns that have a role by DGL's custom.

use sinew_storage::Result;
use sinew_table::internal::{ColumnExt, Dense, TableExt, Texts, Values, excerpt};
use sinew_table::{DataColumn, Role, Table};

use crate::split::{SplitBuilder, SplitName, SplitPart};

/// `label` is the label, `feat` holds the features, and three masks make the split.
pub fn assign(table: &mut Table) -> Result<()> {
    let mut split = SplitBuilder::new(table.num_rows());
    let mut unclear_masks = Vec::new();
    for column in table.columns_mut() {
        if column.role().is_some() || column.is_block() {
            continue;
        }
        // Some writers emit every customary column, and leave the unused ones empty.
        let Some(first_filled) = column.texts()?.position(|cell| !cell.is_empty()) else {
            continue;
        };
        let name = column.name().to_lowercase();
        match SplitName::parse(column.name()) {
            Some(SplitName::Mask(part)) => read_mask(column, part, &mut split)?,
            Some(SplitName::Unclear) if name.contains("mask") => {
                unclear_masks.push(column.name().to_owned())
            }
            _ if name == "label" => column.set_role(Some(Role::Label)),
            _ if name == "feat" || name.starts_with("feat_") => {
                if column.cell(first_filled).contains([',', '[']) {
                    *column = flattened_lists(column, first_filled)?;
                }
                column.set_role(Some(Role::Numeric));
            }
            _ => {}
        }
    }
    for name in unclear_masks {
        split.check_can_ignore(&name)?;
    }
    table.columns_mut().extend(split.into_column());
    Ok(())
}

fn read_mask(column: &DataColumn, part: SplitPart, split: &mut SplitBuilder) -> Result<()> {
    for (row, cell) in column.texts()?.enumerate() {
        match cell.to_lowercase().as_str() {
            "true" | "1" | "1.0" => split
                .assign(row, part)
                .map_err(|error| column.error_at(row, error))?,
            "false" | "0" | "0.0" | "" => {}
            _ => {
                return Err(
                    column.error_at(row, format_args!("{:?} is not a boolean", excerpt(&cell)))
                );
            }
        }
    }
    Ok(())
}

/// A block from cells that are Python lists or tuples of numbers. Nested ones are flattened.
fn flattened_lists(column: &DataColumn, first_filled: usize) -> Result<DataColumn> {
    let cells: Texts = column
        .texts()?
        .map(|cell| cell.replace(['[', ']', '(', ')'], ""))
        .collect();
    let uneven = || {
        column.error_at(
            first_filled,
            "the cells from here on are not all lists of equally many numbers",
        )
    };
    let block = Dense::from_lists(&cells).ok_or_else(uneven)?;
    let block = DataColumn::block(column.name(), Values::Dense(block));
    let block = block.map_err(|error| column.origin().name_file(error))?;
    Ok(block.with_origin(column.origin().clone()))
}
