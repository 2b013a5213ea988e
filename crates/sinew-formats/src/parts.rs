//! A table that is a folder of Parquet files, as Spark, Dask, DuckDB and PyArrow write them.

use std::path::Path;

use crate::files::{self, file_names};

/// Whether this is a folder that is named like a Parquet file, or that holds only `KEY=VALUE` folders and files such as
/// `part-0.parquet`. Files of other names are tables of their own.
pub fn is_partitioned(path: &Path) -> bool {
    let is_part = |name: &String| {
        let rest = name.strip_prefix("part").or(name.strip_prefix("data"));
        let number = rest.and_then(|rest| rest.strip_prefix(['-', '_', '.']));
        let is_numbered = number.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()));
        (is_numbered && is_parquet(name.as_ref()))
            || (name.contains('=') && path.join(name).is_dir())
    };
    let names = entries(path);
    !names.is_empty() && (is_parquet(path) || names.iter().all(is_part))
}

pub fn is_parquet(path: &Path) -> bool {
    files::binary_kind(&files::extension(path)) == Some("parquet")
}

/// Without the writer's own notes, such as `_SUCCESS`, and with `part.2` before `part.10`.
pub fn entries(folder: &Path) -> Vec<String> {
    let mut names = file_names(folder);
    names.retain(|name| !name.starts_with('_') || name.contains('='));
    names.sort_by_key(String::len);
    names
}
