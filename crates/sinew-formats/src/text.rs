//! Opening text files: gzip, byte-order marks and UTF-16.

pub mod cells;
pub mod layout;
pub mod lines;
pub mod sheet;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};

use crate::limits::{EXPANSION, FREE_EXPANSION};

/// The extension in lower case, looking past `.gz`.
pub fn extension(path: &Path) -> String {
    let inner = if is_gzip(path) {
        Path::new(path.file_stem().unwrap_or_default())
    } else {
        path
    };
    inner
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

pub fn is_gzip(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The bytes of a file, unpacked if its name ends in `.gz`.
pub fn open_bytes(path: &Path) -> Result<Box<dyn Read>> {
    let open = || -> Result<Box<dyn Read>> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        ensure!(
            !metadata.is_dir(),
            Input,
            "this is a folder, where a file is needed"
        );
        if !is_gzip(path) {
            return Ok(Box::new(file));
        }
        let limit = metadata.len().saturating_mul(EXPANSION).max(FREE_EXPANSION);
        Ok(Box::new(Unpacked {
            gzip: MultiGzDecoder::new(file),
            left: limit,
        }))
    };
    open().map_err(|error| error.in_file(path))
}

/// As [`open_bytes`], as UTF-8 without a byte-order mark. Invalid bytes are left for the caller to name.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(open_bytes(path)?),
    ))
}

pub fn not_utf8() -> Error {
    error!(
        Format,
        "this is not UTF-8 text; save the file as UTF-8, or name its format with --format"
    )
}

struct Unpacked {
    gzip: MultiGzDecoder<File>,
    left: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause| {
            io::Error::other(error!(
                Format,
                "the gzip data is damaged or cut short: {cause}"
            ))
        };
        let count = self.gzip.read(buffer).map_err(damaged)?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| {
            io::Error::other(error!(
                Limit,
                "the file unpacks to over {EXPANSION} times its size; unpack it first"
            ))
        })?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_unpacks_past_its_limit_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        flate2::write::GzEncoder::new(&file, flate2::Compression::fast())
            .write_all(&[b'0'; 1000])
            .unwrap();
        let unpack = |left| {
            Unpacked {
                gzip: MultiGzDecoder::new(file.reopen().unwrap()),
                left,
            }
            .read_to_end(&mut Vec::new())
        };
        assert_eq!(unpack(1000).unwrap(), 1000);
        assert_eq!(
            Error::from(unpack(999).unwrap_err()).kind(),
            sinew_storage::ErrorKind::Limit
        );
    }
}
