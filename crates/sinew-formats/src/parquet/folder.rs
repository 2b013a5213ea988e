//! The files of a partitioned table, and the columns that only their folders' names hold.

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::limits::MAX_PARTS;
use crate::parts::{entries, is_parquet};

/// What Hive and its heirs write for a null.
const BLANK: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct Part {
    pub path: PathBuf,
    /// The name and the value of each `KEY=VALUE` folder above it.
    pub keys: Vec<(String, String)>,
}

/// A file is its own only part.
pub fn parts(path: &Path) -> Result<Vec<Part>> {
    ensure!(
        !path.join("_delta_log").exists(),
        Unsupported,
        "this is a Delta table, whose files may hold deleted rows; export it as Parquet"
    );
    let whole = Part {
        path: path.to_owned(),
        keys: Vec::new(),
    };
    if !path.is_dir() {
        return Ok(vec![whole]);
    }
    let mut parts = Vec::new();
    add_parts(&whole, &mut parts)?;
    Ok(parts)
}

fn add_parts(folder: &Part, parts: &mut Vec<Part>) -> Result<()> {
    for name in entries(&folder.path) {
        let mut part = Part {
            path: folder.path.join(&name),
            keys: folder.keys.clone(),
        };
        // A link to a folder may lead in a circle.
        let is_folder = part.path.symlink_metadata()?.is_dir();
        if let Some((key, value)) = name.split_once('=').filter(|_| is_folder) {
            let value = if value == BLANK { "" } else { value };
            part.keys.push((unescaped(key), unescaped(value)));
            add_parts(&part, parts)?;
            continue;
        }
        if !is_parquet(&part.path) {
            let cause = "a partitioned table holds only Parquet files and KEY=VALUE folders";
            return Err(error!(Format, "{cause}").in_file(&part.path));
        }
        ensure!(
            parts.len() < MAX_PARTS,
            Limit,
            "the table has more than {MAX_PARTS} files"
        );
        parts.push(part);
    }
    Ok(())
}

/// With `%3A` as `:`.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).map(|hex| u8::from_str_radix(hex, 16)) {
            Some(Ok(byte)) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            _ => bytes.extend("%".bytes().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
