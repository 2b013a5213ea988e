//! What all the files of one call to a reader share: their encoding, and the list of them.
//!
//! It is kept for each thread, so that no reader can open a file without it being listed.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use sinew_collective::Ranks;
use sinew_collective::internal::check_same;
use sinew_storage::Result;
use sinew_storage::internal::error;

#[derive(Default)]
struct Reading {
    encoding: Option<&'static Encoding>,
    files: Vec<PathBuf>,
}

thread_local! {
    static CURRENT: RefCell<Option<Reading>> = const { RefCell::new(None) };
}

/// Calls `read` with the encoding of this label, and returns its result with the files that it opened.
pub fn scope<T>(
    encoding: Option<&str>,
    read: impl FnOnce() -> Result<T>,
) -> Result<(T, Vec<PathBuf>)> {
    let encoding = encoding.map(find_encoding).transpose();
    let outer = CURRENT.replace(Some(Reading {
        encoding: encoding.map_err(|error| error.in_option("encoding"))?,
        files: Vec::new(),
    }));
    let result = read();
    let files = CURRENT.replace(outer).unwrap_or_default().files;
    Ok((result?, files))
}

/// The encoding that the user named, if any.
pub fn encoding() -> Option<&'static Encoding> {
    CURRENT.with_borrow(|current| current.as_ref()?.encoding)
}

/// Notes that a file is read.
pub fn record(path: &Path) {
    CURRENT.with_borrow_mut(|current| {
        if let Some(Reading { files, .. }) = current
            && !files.iter().any(|file| file == path)
        {
            files.push(path.to_owned());
        }
    });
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

/// Fails unless every rank has read the same bytes from `files`. Each may have a disk of its own, with a stale copy.
pub fn check_same_on_all(ranks: &Ranks, files: &[PathBuf]) -> Result<()> {
    if ranks.size() == 1 {
        return Ok(());
    }
    let mut checksum = crc32fast::Hasher::new();
    // A pipe cannot be read again.
    for path in files.iter().filter(|path| path.is_file()) {
        let mut file = BufReader::new(File::open(path)?);
        while let read @ 1.. = file.fill_buf()?.len() {
            checksum.update(file.buffer());
            file.consume(read);
        }
    }
    check_same(ranks, "files", checksum.finalize().into())
}
