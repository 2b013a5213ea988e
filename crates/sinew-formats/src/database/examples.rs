//! Ready examples about a database: one table, or a folder with one for each part of the split.

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_table::ExampleTables;
use sinew_table::internal::TableExt;

use super::folder::{read_table, table_files};
use crate::parts::is_partitioned;
use crate::split::SplitPart;
use crate::{ReadOptions, reading};

/// Reads ready examples: one table, or a folder with the tables `train`, `val` (or `valid`) and `test`.
///
/// # Errors
/// Those of [`read_table`](crate::read_table), and if a folder lacks one of the three.
pub fn read_examples(path: impl AsRef<Path>, options: &ReadOptions) -> Result<ExampleTables> {
    let path = path.as_ref();
    let table = |path: &Path| {
        let mut warnings = Vec::new();
        let mut table = read_table(path, options, &mut warnings)?;
        table.apply_conventions(&options.for_graphs());
        Ok(table.with_warnings(warnings))
    };
    let part = |part: SplitPart| {
        let mut files = table_files(path);
        files.retain(|(name, _)| SplitPart::from_word(name) == Some(part));
        match &files[..] {
            [(_, file)] => table(file),
            [] => bail!(
                NotFound,
                "a folder of examples has the tables train, val and test, and {} is missing",
                part.name()
            ),
            _ => bail!(
                Input,
                "the folder has several tables of examples for {}",
                part.name()
            ),
        }
    };
    let read = || {
        if !path.is_dir() || is_partitioned(path) {
            return table(path).map(ExampleTables::Whole);
        }
        Ok(ExampleTables::Split {
            train: part(SplitPart::Train)?,
            valid: part(SplitPart::Valid)?,
            test: part(SplitPart::Test)?,
        })
    };
    let read = reading::scope(options.encoding.as_deref(), read);
    Ok(read.map_err(|error| error.in_file(path))?.0)
}

/// The files of the examples that the options name.
pub fn files(options: &ReadOptions) -> Vec<PathBuf> {
    match &options.examples {
        Some(folder) if folder.is_dir() && !is_partitioned(folder) => {
            let tables = table_files(folder).into_iter();
            let parts = tables.filter(|(name, _)| SplitPart::from_word(name).is_some());
            parts.map(|(_, file)| file).collect()
        }
        Some(file) if options.table(file).is_none() => vec![file.clone()],
        _ => Vec::new(),
    }
}
