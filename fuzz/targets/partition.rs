//! A stored partition with one of its files replaced, read and trained on by one rank and by two.
//! The input ends with the checksum of the file that it replaces. Its own checksum, and the manifest's copy, are mended.

#![no_main]

use std::fs;
use std::ops::ControlFlow::Continue;
use std::path::Path;
use std::sync::LazyLock;

use sinew::distributed::Ranks;
use sinew::io::{ReadOptions, read_graphs, save_to};
use sinew::tasks::{Roles, TrainOptions, train};
use sinew_fuzz::stored::{FOLDER, body, mended};
use sinew_fuzz::{Folder, graphs};

const MANIFEST: &str = "partition.sinew";

type Files = Vec<(String, Vec<u8>)>;

static PARTITIONS: LazyLock<[Files; 2]> = LazyLock::new(|| {
    ["graph", "database"].map(|kind| {
        let files = fs::read_dir(format!("{FOLDER}/partition-{kind}")).unwrap();
        let read = |file: fs::DirEntry| {
            let name = file.file_name().into_string().unwrap();
            (name, fs::read(file.path()).unwrap())
        };
        files.map(Result::unwrap).map(read).collect()
    })
});

libfuzzer_sys::fuzz_target!(init: check_learns(), |input: &[u8]| {
    if let Some(files) = PARTITIONS.iter().find_map(|files| replaced(files, input)) {
        let files = Vec::from_iter(files.iter().map(|(name, bytes)| (&**name, &**bytes)));
        let folder = Folder::new(&files);
        graphs::read(folder.path(), &ReadOptions::new());
        drop(Ranks::in_process(2, |ranks| learn(folder.path(), ranks)));
    }
});

/// Errors are no findings, so a training that always failed would go unnoticed.
fn check_learns() {
    let whole = Path::new(FOLDER).join("partition-graph");
    Ranks::in_process(2, |ranks| learn(&whole, ranks)).unwrap();
}

fn replaced(files: &Files, input: &[u8]) -> Option<Files> {
    let (_, file) = mended(input)?;
    let old = listed_checksum(input);
    let new = listed_checksum(&file);
    let mut files = files.clone();
    let (name, bytes) = files
        .iter_mut()
        .find(|it| it.1.last_chunk::<4>() == input.last_chunk())?;
    *bytes = file;
    if name != MANIFEST {
        let (_, manifest) = files.iter_mut().find(|it| it.0 == MANIFEST)?;
        let start = memchr::memmem::rfind(manifest, &old)?;
        manifest.splice(start..start + old.len(), new);
        *manifest = mended(manifest)?.1;
    }
    Some(files)
}

/// The bytes by which a manifest vouches for a file.
fn listed_checksum(file: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    save_to(
        &mut stored,
        &u32::from_le_bytes(*file.last_chunk().unwrap()),
    )
    .unwrap();
    body(&stored).unwrap().to_vec()
}

fn learn(path: &Path, ranks: &Ranks) -> sinew::Result<()> {
    let data = read_graphs(path, &ReadOptions::new().across(ranks))?;
    let roles = Roles::new()
        .label("churned")
        .numeric("age,pos,sparse")
        .categorical("plan");
    let options = TrainOptions::new().hidden(2).layers(1).epochs(1);
    let options = options.sampling(true).baselines(false);
    train(&data, &roles, &options, |_| Continue(())).map(drop)
}
