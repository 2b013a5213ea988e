//! Files and folders: their names, and opening them as bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result};

use crate::gzip::Unpacked;
use crate::reading;

/// The extension in lower case, looking past `.gz`.
pub fn extension(path: &Path) -> String {
    match last_extension(path).as_str() {
        "gz" => last_extension(path.file_stem().unwrap_or_default().as_ref()),
        "graphmlz" => "graphml".into(),
        other => other.into(),
    }
}

pub fn is_gzip(path: &Path) -> bool {
    matches!(last_extension(path).as_str(), "gz" | "graphmlz")
}

/// The cargo feature that reads tables with this extension, unless they are text.
pub fn binary_kind(extension: &str) -> Option<&'static str> {
    match extension {
        "parquet" | "pq" => Some("parquet"),
        "arrow" | "arrows" | "feather" | "ipc" => Some("arrow"),
        "xlsx" | "xlsm" => Some("excel"),
        _ => None,
    }
}

fn last_extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}

/// Opens a file and lists it among those that were read. Every reader opens its files through this.
pub fn open_file(path: &Path) -> Result<File> {
    let open = || {
        let file = File::open(path)?;
        ensure!(
            !file.metadata()?.is_dir(),
            Input,
            "this is a folder, where a file is needed"
        );
        Ok(file)
    };
    reading::record(path);
    open().map_err(|error: Error| error.in_file(path))
}

/// The bytes of a file, unpacked if its name ends in `.gz`.
pub fn open_bytes(path: &Path) -> Result<Box<dyn Read>> {
    let file = open_file(path)?;
    Ok(if is_gzip(path) {
        Box::new(Unpacked::new(file, path))
    } else {
        Box::new(file)
    })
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
