//! Reading text: encodings, lines and tables.

pub mod cells;
pub mod header;
pub mod layout;
pub mod lines;
pub mod purpose;
pub mod sheet;

use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result};

use crate::files::open_bytes;
use crate::reading;

/// Enough to get past a licence in a comment at the top of a file.
const HEAD_BYTES: u64 = 1 << 16;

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

/// The start of a text file from its first character that is not a space. It is empty if the file
/// cannot be read, which the reader then reports, and for a pipe, which can be read only once.
pub fn head(path: &Path) -> String {
    let read = || -> Result<String> {
        let mut bytes = Vec::new();
        open(path)?.take(HEAD_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(bytes.trim_ascii_start()).into_owned())
    };
    if path.is_file() {
        read().unwrap_or_default()
    } else {
        String::new()
    }
}

pub fn not_utf8() -> Error {
    error!(Format, "this is not UTF-8 text")
        .with_remedy(Remedy::set("encoding").purpose("with its encoding, such as windows-1252"))
}
