//! The readers and writers of foreign formats, on files that the tests write.

mod applicable;
mod archives;
#[cfg(all(feature = "parquet", feature = "excel"))]
mod binary_tables;
mod data_sets;
mod databases;
mod detection;
mod documents;
#[cfg(feature = "download")]
mod downloads;
mod folders;
#[cfg(feature = "smiles")]
mod molecules;
mod mutations;
mod numpy;
mod rules;
#[cfg(all(feature = "parquet", feature = "excel"))]
mod spellings;
mod tables;
mod typed;
mod writers;

use std::path::PathBuf;

use sinew_formats::{GraphData, ReadOptions, read_graphs};
use sinew_storage::Result;
use sinew_table::{Role, Table};

/// A temporary folder of files.
struct Files(tempfile::TempDir);

impl Files {
    fn new<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path(name), bytes).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str, options: ReadOptions) -> Result<GraphData> {
        read_graphs(self.path(name), &options)
    }

    /// The error, without the folder's path.
    fn refusal(&self, name: &str, options: ReadOptions) -> String {
        self.read(name, options)
            .unwrap_err()
            .to_string()
            .replace(self.path("").to_str().unwrap(), "")
    }
}

fn read_with(name: &str, bytes: impl AsRef<[u8]>, options: ReadOptions) -> GraphData {
    Files::new(&[(name, bytes)]).read(name, options).unwrap()
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> GraphData {
    read_with(name, bytes, ReadOptions::new())
}

fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    Files::new(&[(name, bytes)]).refusal(name, ReadOptions::new())
}

/// The edges by their ids, as `a>b b>c`.
fn edges(data: &GraphData) -> String {
    let id = |node| data.node_ids().text(node).unwrap();
    let pairs = data.index().src().into_iter().zip(data.index().dst());
    pairs
        .map(|(src, dst)| format!("{}>{}", id(src), id(dst)))
        .collect::<Vec<_>>()
        .join(" ")
}

fn texts(table: &Table, name: &str) -> Vec<String> {
    table
        .column(name)
        .unwrap()
        .texts()
        .unwrap()
        .map(String::from)
        .collect()
}

fn numbers(table: &Table, name: &str) -> Vec<f64> {
    table.column(name).unwrap().numbers().unwrap()
}

fn entries(table: &Table, name: &str) -> Vec<Vec<(usize, f32)>> {
    (0..table.num_rows())
        .map(|row| table.column(name).unwrap().entries(row).unwrap().collect())
        .collect()
}

fn named(table: &Table, role: Role) -> Vec<&str> {
    table.by_role(role).map(|column| column.name()).collect()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| text.contains(part)),
        "{text:?} lacks one of {parts:?}"
    );
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut packed, bytes).unwrap();
    packed.finish().unwrap()
}
