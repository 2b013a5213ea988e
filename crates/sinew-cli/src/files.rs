//! Checking the files that a command will write, before it does any work.

use std::fs;
use std::path::{Path, PathBuf};

use sinew::io::check_writable;
use sinew::{Error, ErrorKind, Result};

/// The extension, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Fails before any work if an output cannot be written, or would replace an input or another output.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let inputs = inputs.into_iter().filter(|input| input.exists());
    let mut taken: Vec<_> = inputs
        .filter_map(identity)
        .map(|file| (file, "an input"))
        .collect();
    for output in outputs {
        if output.as_os_str() == "-" {
            return Err(Error::new(
                ErrorKind::Input,
                "only rows can go to standard output; name a file in place of -",
            ));
        }
        check_writable(output)?;
        let Some(file) = identity(output) else {
            continue;
        };
        if let Some((_, holder)) = taken.iter().find(|(other, _)| *other == file) {
            let message =
                format!("this file is also {holder}, which would be lost; choose another name");
            return Err(Error::new(ErrorKind::Input, message).in_file(output));
        }
        taken.push((file, "another output"));
    }
    Ok(())
}

/// One spelling for all the paths to a plain file, which need not exist yet. Devices and pipes have none.
fn identity(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return fs::canonicalize(path).ok().filter(|file| file.is_file());
    }
    let path = std::path::absolute(path).ok()?;
    Some(
        fs::canonicalize(path.parent()?)
            .ok()?
            .join(path.file_name()?),
    )
}

/// Refuses a name that promises another format than one of `written`. Names that promise none are welcome.
pub fn check_extension(flag: &str, path: Option<&Path>, written: &[&str]) -> Result<()> {
    const FORMATS: &str = "csv tsv gz zip json jsonl npy npz safetensors onnx pt pth pkl parquet xls xlsx graphml \
        html pdf png svg md sinew";
    let Some((path, extension)) = path.map(|path| (path, extension(path))) else {
        return Ok(());
    };
    if FORMATS.split(' ').any(|format| format == extension) && !written.contains(&&*extension) {
        let message = format!("{flag} writes .{}, not .{extension}", written.join(" or ."));
        return Err(Error::new(ErrorKind::Input, message).in_file(path));
    }
    Ok(())
}
