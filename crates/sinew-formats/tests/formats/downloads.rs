//! Named data sets, from a mirror on this machine.

use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};

use sinew_formats::DataSets;
use sinew_storage::ErrorKind;

use super::*;

/// Data sets whose mirror answers with `body(path)`, less its last `cut` bytes; and the paths that were asked for.
fn mirrored(
    cache: &Path,
    cut: usize,
    body: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static,
) -> (DataSets, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (requested, requests) = channel();
    let url = format!("http://{}/mirror/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) =
                body(path).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let _ = requested.send(path.to_owned());
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&body[..body.len() - cut]);
        }
    });
    (DataSets::new().cache(cache).mirror(url), requests)
}

fn archive(folder: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (part, text) in [
        ("A", "1, 2\n2, 1\n"),
        ("graph_indicator", "1\n1\n2\n"),
        ("graph_labels", "1\n-1\n"),
    ] {
        archive
            .start_file(
                format!("{folder}/TOY_{part}.txt"),
                zip::write::SimpleFileOptions::default(),
            )
            .unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn open(sets: &DataSets, name: &str) -> Result<GraphData> {
    sets.open(name, &ReadOptions::new(), |_| Continue(()))
}

#[test]
fn a_set_is_downloaded_once_with_progress() {
    let cache = tempfile::tempdir().unwrap();
    let (sets, requests) = mirrored(cache.path(), 0, |_| Some(archive("TOY")));
    let mut last = None;
    let data = sets.open("tu:TOY", &ReadOptions::new(), |download| {
        last = Some((download.received(), download.total()));
        Continue(())
    });
    let size = archive("TOY").len() as u64;
    assert_eq!(
        (data.unwrap().num_graphs(), last),
        (2, Some((size, Some(size))))
    );
    assert_eq!(open(&sets, "tu:TOY").unwrap().num_nodes(), 3);
    assert!(
        requests
            .try_iter()
            .eq(["/mirror/graphkerneldatasets/TOY.zip"])
    );
}

#[test]
fn a_download_that_is_cut_off_stopped_or_damaged_leaves_nothing_behind() {
    let cache = tempfile::tempdir().unwrap();
    let serving = |cut, body: Vec<u8>| mirrored(cache.path(), cut, move |_| Some(body.clone())).0;
    assert_fails(
        open(&serving(5, archive("TOY")), "tu:TOY"),
        "cannot download",
    );
    assert_fails(open(&serving(0, b"<html>".to_vec()), "tu:TOY"), "damaged");
    assert_fails(open(&serving(0, archive("../../TOY")), "tu:TOY"), "outside");
    assert_fails(open(&serving(0, b"other".to_vec()), "cora"), "checksum");
    assert_fails(open(&serving(0, archive("TOY")), "tu:../TOY"), "no name");
    let stopped = serving(0, archive("TOY")).open("tu:TOY", &ReadOptions::new(), |_| Break(()));
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_failed_download_names_the_url_and_a_folder_that_then_serves() {
    let cache = tempfile::tempdir().unwrap();
    let (sets, _) = mirrored(cache.path(), 0, |_| None);
    let folder = cache.path().join("tu");
    assert_fails(
        open(&sets, "ogb:ogbn-arxiv"),
        "/mirror/ogb/data/nodeproppred/arxiv.zip",
    );
    assert_fails(
        open(&sets, "ogb:molbace"),
        "/mirror/ogb/data/graphproppred/csv_mol_download/bace.zip",
    );
    assert_fails(
        open(&sets, "tu:TOY"),
        &format!("put TOY.zip in {}", folder.display()),
    );
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("TOY.zip"), archive("TOY")).unwrap();
    assert_eq!(open(&sets, "tu:TOY").unwrap().num_graphs(), 2);
    assert_fails(open(&sets, "karatee"), "the names are karate");
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn planetoid_files_match_their_pinned_checksums() {
    let cache = tempfile::tempdir().unwrap();
    let folder = Path::new(&std::env::var_os("SINEW_DATA").unwrap()).join("planetoid");
    let (sets, _) = mirrored(cache.path(), 0, move |path| {
        std::fs::read(
            folder.join(path.strip_prefix("/mirror/kimiyoung/planetoid/raw/master/data/")?),
        )
        .ok()
    });
    assert_eq!(
        ["cora", "citeseer"].map(|name| open(&sets, name).unwrap().num_nodes()),
        [2708, 3327]
    );
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    assert_mentions(&result.err().expect("an error").to_string(), &[words]);
}
