//! Finding the format of a file or a folder.

use std::path::{Path, PathBuf};

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use crate::{Format, dgl, ogb, planetoid, trees, tu};

/// The format, and where the data really is: an unpacked archive often holds one more folder.
pub fn locate(path: &Path) -> Result<(Format, PathBuf)> {
    if let Some(prefix) = planetoid::prefix(path) {
        return Ok((Format::Planetoid, prefix));
    }
    if !path.metadata()?.is_dir() {
        let format = Format::of_extension(path).unwrap_or_else(|| of_content(path));
        return Ok((format, path.to_owned()));
    }
    if let Some(format) = of_folder(path) {
        return Ok((format, path.to_owned()));
    }
    let subfolders = file_names(path).into_iter().map(|name| path.join(name));
    let mut data_sets = subfolders.filter_map(|folder| Some((of_folder(&folder)?, folder)));
    match (data_sets.next(), data_sets.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(error!(
            Format,
            "this folder is not a TU, OGB, DGL, Planetoid or tree data set; for tables, name the edge file"
        )
        .with_remedy(Remedy::set("nodes").purpose("for the node table"))),
    }
}

fn of_content(path: &Path) -> Format {
    if path.is_file() && sinew_io::stored_type(path).is_ok() {
        Format::Native
    } else if trees::starts_with_bracket(path) {
        Format::Trees
    } else {
        Format::EdgeList
    }
}

fn of_folder(folder: &Path) -> Option<Format> {
    if ogb::raw_folder(folder).is_some() {
        Some(Format::Ogb)
    } else if !tu::sets(folder).is_empty() {
        Some(Format::Tu)
    } else if folder.join(dgl::META).is_file() {
        Some(Format::Dgl)
    } else if !planetoid::sets(folder).is_empty() {
        Some(Format::Planetoid)
    } else if !trees::split_files(folder).is_empty() {
        Some(Format::Trees)
    } else {
        None
    }
}

/// The names in a folder, sorted; none if it cannot be listed.
pub fn file_names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    // Archives from macOS hold a `._NAME` beside each file.
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}
