//! Writing a partition. Whatever its folder held stays until all of the new files are written.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sinew_io::write_atomically;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::excerpt;

use super::{Contents, FileKind, Folder, MANIFEST, Manifest, Versioned, checksum};
use crate::ReadOptions;
use crate::files::file_names;

/// The files wait in this subfolder until all are written. One that a killed process left is removed by the next.
const UNFINISHED: &str = ".unfinished";

pub struct FolderWriter {
    path: PathBuf,
    /// Whether the folder should go again if the work fails.
    is_new: bool,
    /// The files of the partition that it replaces.
    earlier: BTreeSet<String>,
    checksums: BTreeMap<String, u32>,
    bytes: u64,
}

impl FolderWriter {
    /// The folder must be new or empty, or hold only an earlier partition.
    pub fn create(path: &Path) -> Result<Self> {
        let create = || {
            let is_new = !path.exists();
            if is_new {
                fs::create_dir(path)?;
            }
            ensure!(
                path.is_dir(),
                Input,
                "this is a file, and a partition is a folder"
            );
            // Only a manifest can vouch for a file. One of the user's may well be called `edges-2024.sinew`.
            let earlier = BTreeSet::from_iter(file_names(path));
            let listed = Folder::open(path).map(|folder| folder.manifest.checksums);
            let is_listed = |name: &String| {
                listed
                    .as_ref()
                    .is_ok_and(|listed| name == MANIFEST || listed.contains_key(name))
            };
            if let Some(other) = earlier.iter().find(|name| !is_listed(name)) {
                return Err(error!(
                    Input,
                    "the folder holds other files, such as {:?}; name a new or an empty one",
                    excerpt(other)
                ));
            }
            _ = fs::remove_dir_all(path.join(UNFINISHED));
            Ok(Self {
                path: path.to_owned(),
                is_new,
                earlier,
                checksums: BTreeMap::new(),
                bytes: 0,
            })
        };
        create().map_err(|error: Error| error.in_file(path))
    }

    pub fn write(&mut self, kind: FileKind, number: usize, value: &impl Serialize) -> Result<()> {
        let name = kind.name(number);
        let checksum = self.write_file(&name, value)?;
        self.checksums.insert(name, checksum);
        Ok(())
    }

    fn write_file(&mut self, name: &str, value: &impl Serialize) -> Result<u32> {
        let unfinished = self.path.join(UNFINISHED);
        fs::create_dir_all(&unfinished).map_err(|cause| Error::from(cause).in_file(&self.path))?;
        let mut bytes = Vec::new();
        sinew_io::save_to(&mut bytes, value)?;
        write_atomically(unfinished.join(name), |out| Ok(out.write_all(&bytes)?))?;
        self.bytes += bytes.len() as u64;
        Ok(checksum(&bytes))
    }

    /// Puts the files in place of any earlier ones, and returns their bytes. `options` are those that the data was read with.
    pub fn finish(mut self, contents: Contents, options: &ReadOptions) -> Result<u64> {
        let manifest = Manifest {
            contents,
            checksums: self.checksums.clone(),
            unlabelled: options.unlabelled.clone(),
            day_first: options.day_first,
        };
        self.write_file(MANIFEST, &Versioned::V1(manifest))?;
        let replace = || {
            // A reader that comes meanwhile finds files that its manifest does not list, and says so.
            for name in self.checksums.keys().map(String::as_str).chain([MANIFEST]) {
                fs::rename(self.path.join(UNFINISHED).join(name), self.path.join(name))?;
            }
            let is_left_over =
                |name: &&String| *name != MANIFEST && !self.checksums.contains_key(*name);
            for name in self.earlier.iter().filter(is_left_over) {
                fs::remove_file(self.path.join(name))?;
            }
            Ok(self.bytes)
        };
        replace().map_err(|error: Error| error.in_file(&self.path))
    }
}

impl Drop for FolderWriter {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(self.path.join(UNFINISHED));
        if self.is_new {
            // This fails unless the folder is empty.
            _ = fs::remove_dir(&self.path);
        }
    }
}
