//! The files of a folder that are tables, and reading one of them.

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_table::Table;
use sinew_table::internal::TableExt;

use crate::files::file_names;
use crate::node_table::footer;
use crate::parts::is_partitioned;
use crate::text::header::{FirstRow, Top};
use crate::text::purpose::Purpose;
use crate::{ReadOptions, files, tables};

/// The files of a folder that hold tables, each with its name less the extension.
pub fn table_files(folder: &Path) -> Vec<(String, PathBuf)> {
    let table = |name: String| {
        let path = folder.join(&name);
        let extension = files::extension(&path);
        let is_table = matches!(extension.as_str(), "csv" | "tsv")
            || files::binary_kind(&extension).is_some()
            || tables::is_sqlite(&path)
            || is_partitioned(&path);
        let unpacked = if files::is_gzip(&path) {
            name.rsplit_once('.')?.0
        } else {
            &name
        };
        let stem = unpacked.rsplit_once('.').map_or(unpacked, |(stem, _)| stem);
        // Excel keeps `~$NAME` beside a workbook that is open.
        (is_table && !name.starts_with("~$")).then(|| (stem.to_owned(), path))
    };
    file_names(folder).into_iter().filter_map(table).collect()
}

/// A warning for each file that may hold a table, but is not named as one.
pub fn unread_tables(folder: &Path) -> impl Iterator<Item = String> {
    let may_be_table = |name: &String| {
        let is_note = ["readme", "licen", "notes"]
            .iter()
            .any(|start| name.to_lowercase().starts_with(start));
        let extension = files::extension(name.as_ref());
        !is_note
            && matches!(
                extension.as_str(),
                "txt" | "asc" | "dat" | "tab" | "jsonl" | "xls"
            )
    };
    file_names(folder)
        .into_iter()
        .filter(may_be_table)
        .map(move |name| {
            let path = folder.join(name);
            format!(
                "{}: left out this file; if it is a table, save it as .csv",
                path.display()
            )
        })
}

/// A warning for each subfolder with tables. They may be old copies or answers, so they are not read unasked.
/// `examples` are the canonical paths of the files of examples.
pub fn unread_folders(folder: &Path, examples: &[PathBuf]) -> Vec<String> {
    let has_examples = |path: &Path| {
        let path = path.canonicalize();
        path.is_ok_and(|path| examples.iter().any(|file| file.starts_with(&path)))
    };
    let paths = file_names(folder).into_iter().map(|name| folder.join(name));
    paths
        .filter(|path| {
            !is_partitioned(path) && !table_files(path).is_empty() && !has_examples(path)
        })
        .map(|path| {
            format!(
                "{}: left out this folder; if its tables belong to the database, move them up",
                path.display()
            )
        })
        .collect()
}

/// Keys are found by the names of columns, so a first row of words is a header, and there must be one.
pub fn read_table(path: &Path, options: &ReadOptions, warnings: &mut Vec<String>) -> Result<Table> {
    let judge = |top: Top| match top.of_nodes(&[]) {
        FirstRow::Header => FirstRow::Header,
        _ if !top.first.has_number() => FirstRow::Likely,
        verdict => verdict,
    };
    let purpose = Purpose {
        is_edges: false,
        header: options.node_header,
        judge: &judge,
    };
    let table = tables::read(path, &purpose, options, warnings)?;
    if !table.has_header() {
        return Err(
            error!(Format, "the table needs a first row that names its columns").in_file(path),
        );
    }
    footer::remove_by_words(table, path, warnings)
}
