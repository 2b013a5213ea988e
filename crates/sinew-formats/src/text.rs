//! Opening files, and reading text: gzip, encodings, lines and tables.

pub mod cells;
pub mod header;
pub mod layout;
pub mod lines;
pub mod sheet;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Remedy, Result};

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

/// As [`open_bytes`], turned into UTF-8 from the encoding that the user named, if any.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    Ok(decode(open_bytes(path)?, reading::encoding()))
}

/// Text as UTF-8. A byte-order mark comes before `encoding`, and is dropped. Invalid UTF-8 is left for the caller,
/// who knows its line.
pub fn decode(bytes: Box<dyn Read>, encoding: Option<&'static Encoding>) -> Box<dyn Read> {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    Box::new(decoder)
}

/// The encoding of a label of the WHATWG Encoding Standard, such as `windows-1252`.
pub fn find_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        error!(
            Input,
            "{label:?} is no known encoding, such as windows-1252, shift_jis or utf-16le"
        )
    })
}

pub fn not_utf8() -> Error {
    error!(Format, "this is not UTF-8 text")
        .with_remedy(Remedy::set("encoding").purpose("with its encoding, such as windows-1252"))
}
