//! What the fuzz targets share: inputs as files, and what must hold for whatever a reader accepts.

mod allocator;
pub mod databases;
pub mod functions;
pub mod graphs;
pub mod stored;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A line of this and a name starts each file of an input that holds several.
const FILE_MARK: &[u8] = b"\n==> ";

/// Splits an input into what stands before the first file, and the files with their names.
pub fn split_files(input: &[u8]) -> (&[u8], Vec<(&str, &[u8])>) {
    let marks = memchr::memmem::find_iter(input, FILE_MARK).map(|at| (at, at + FILE_MARK.len()));
    let mut start = 0;
    let mut parts = marks
        .chain([(input.len(), 0)])
        .map(|(end, next)| &input[std::mem::replace(&mut start, next)..end]);
    let head = parts.next().unwrap_or_default();
    (head, parts.filter_map(named).take(24).collect())
}

fn named(part: &[u8]) -> Option<(&str, &[u8])> {
    let end = memchr::memchr(b'\n', part)?;
    let name = str::from_utf8(&part[..end]).ok()?;
    let is_plain = |step: &str| {
        step.starts_with(|c: char| c.is_ascii_alphanumeric())
            && step
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    (name.len() < 64 && name.split('/').all(is_plain)).then_some((name, &part[end + 1..]))
}

/// A temporary folder of files.
pub struct Folder(TempDir);

impl Folder {
    pub fn new(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            let path = folder.join(name);
            // A name may clash with an earlier folder or file.
            drop(fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)));
        }
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}
