//! The folder of a partition: a manifest, and files in the native format whose checksums it lists.

mod edges;
pub mod graph;
pub mod own_rows;
mod writer;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sinew_collective::internal::check_same;
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Remedy, Result};
use sinew_table::internal::{Digest, TableExt};
use sinew_table::{DatabaseSchema, Table};

use self::graph::GraphManifest;
pub use self::writer::FolderWriter;
use crate::{ReadOptions, files, reading};

/// It is written last, so a folder that has it is whole.
const MANIFEST: &str = "partition.sinew";

/// A later layout is a new variant, before `Newer`.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Partition")]
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
enum Versioned {
    V1(Manifest),
    #[serde(other)]
    Newer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Manifest {
    contents: Contents,
    /// Of every other file, by its name. They tell the files of two partitions apart.
    checksums: BTreeMap<String, u32>,
    /// The reading options of these names, which columns do not keep when they are saved.
    unlabelled: Option<Vec<String>>,
    day_first: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Contents {
    Graph(Box<GraphManifest>),
    /// Each table has a file, which is numbered as in this list.
    Database {
        tables: Vec<String>,
        schema: DatabaseSchema,
    },
}

/// What a numbered file holds.
#[derive(Clone, Copy)]
pub enum FileKind {
    Nodes,
    Edges,
    Table,
}

impl FileKind {
    const ALL: [Self; 3] = [Self::Nodes, Self::Edges, Self::Table];

    fn name(self, number: usize) -> String {
        let kind = match self {
            Self::Nodes => "nodes",
            Self::Edges => "edges",
            Self::Table => "table",
        };
        format!("{kind}-{number:05}.sinew")
    }
}

/// Whether `path` is a folder that `partition` wrote, even if it did not get to the end.
pub fn is_partition(path: &Path) -> bool {
    let is_own =
        |name: &String| name == MANIFEST || FileKind::ALL.iter().any(|kind| *name == kind.name(0));
    files::file_names(path).iter().any(is_own)
}

/// A partition that is open for reading.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let file = path.join(MANIFEST);
        ensure!(
            file.exists(),
            NotFound,
            "the partition lacks its {MANIFEST}, so it was not written or copied to the end"
        );
        reading::record(&file);
        let Versioned::V1(manifest) = sinew_io::load(&file)? else {
            bail!(Unsupported, "the partition needs a newer release of Sinew");
        };
        // This rank may read only some, but none may be overwritten.
        for name in manifest.checksums.keys() {
            reading::record(&path.join(name));
        }
        let path = path.to_owned();
        Ok(Self { path, manifest })
    }

    /// Takes on how the options say that cells are meant, and refuses to share the work with ranks that opened another
    /// partition.
    pub fn open_with(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut folder = Self::open(path)?;
        check_same(&options.ranks, "partitions", folder.digest())?;
        let manifest = &mut folder.manifest;
        if let (Some(stored), Some(given)) = (manifest.day_first, options.day_first) {
            check_agrees("day_first", given, stored == given)?;
        }
        manifest.day_first = manifest.day_first.or(options.day_first);
        manifest.unlabelled = options.unlabelled.clone().or(manifest.unlabelled.take());
        Ok(folder)
    }

    pub fn contents(&self) -> &Contents {
        &self.manifest.contents
    }

    /// Of all the data.
    pub fn digest(&self) -> u64 {
        let mut digest = Digest::default();
        for &checksum in self.manifest.checksums.values() {
            digest.add_number(checksum.into());
        }
        digest.finish()
    }

    pub fn table(&self, number: usize) -> Result<Table> {
        let mut table = self.load(FileKind::Table, number)?;
        self.apply_conventions(&mut table);
        Ok(table)
    }

    fn load<T: DeserializeOwned>(&self, kind: FileKind, number: usize) -> Result<T> {
        let name = kind.name(number);
        let path = self.path.join(&name);
        let load = || {
            let mut bytes = Vec::new();
            files::open_file(&path)?.read_to_end(&mut bytes)?;
            let value = sinew_io::load_from(&bytes[..])?;
            ensure!(
                self.manifest.checksums.get(&name) == Some(&checksum(&bytes)),
                Format,
                "this file is of another partition than its {MANIFEST}"
            );
            Ok(value)
        };
        load().map_err(|error: Error| error.in_file(&path))
    }

    fn apply_conventions(&self, table: &mut Table) {
        let options = ReadOptions {
            unlabelled: self.manifest.unlabelled.clone(),
            day_first: self.manifest.day_first,
            ..ReadOptions::new()
        };
        table.apply_conventions(&options.for_graphs());
    }
}

/// The checksum that a file in the native format ends with.
fn checksum(file: &[u8]) -> u32 {
    file.last_chunk().copied().map_or(0, u32::from_le_bytes)
}

/// A model sets the reading options of its training again, so they are welcome if the partition was made with them.
fn check_agrees(option: &'static str, wanted: impl Display, agrees: bool) -> Result<()> {
    if agrees {
        return Ok(());
    }
    let remedy = Remedy::set(option)
        .to(wanted)
        .purpose("when the data is partitioned");
    Err(error!(
        Input,
        "the partition was read in another way than this command or its model asks for"
    )
    .with_remedy(remedy))
}
