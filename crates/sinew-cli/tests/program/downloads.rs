//! Named data sets, from a server of the test's own on the loopback interface.

use std::io::{BufRead, BufReader, Cursor, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::fixtures::shapes;
use crate::sandbox::{Sandbox, assert_has, assert_holds};

/// A sandbox whose mirror gives every request this response, and the paths that it is asked for.
fn serve(response: Vec<u8>) -> (Sandbox, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, paths) = channel();
    let mut sandbox = Sandbox::new();
    sandbox.mirror = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let request = read_request(&stream);
            _ = sender.send(request[0].split(' ').nth(1).unwrap().to_owned());
            _ = stream.write_all(&response);
        }
    });
    (sandbox, paths)
}

/// The lines of a request, up to the empty one that ends it.
pub fn read_request(stream: impl Read) -> Vec<String> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

pub fn found(body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub fn archive() -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in shapes() {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_name_is_downloaded_once_with_progress_into_the_cache() {
    let (sandbox, paths) = serve(found(&archive()));
    assert_holds(
        &sandbox.ok("info tu:SHAPES").stderr,
        &["Downloading", "SHAPES.zip"],
    );
    assert_has(&sandbox.json("info tu:SHAPES"), json!({ "graphs": 40 }));
    assert_eq!(
        paths.try_iter().collect::<Vec<_>>(),
        ["/graphkerneldatasets/SHAPES.zip"]
    );
    assert_eq!(sandbox.list("cache"), ["tu"]);
}

#[test]
fn a_cut_off_download_leaves_nothing_behind() {
    let whole = found(&archive());
    let (sandbox, _paths) = serve(whole[..whole.len() - 100].to_vec());
    sandbox.fails("info tu:SHAPES", 1, &["cannot download"]);
    assert_eq!(sandbox.list("cache"), [""; 0]);
}

#[test]
fn being_offline_names_the_url_and_the_folder_to_put_it_in() {
    let (sandbox, _paths) = serve(Vec::new());
    let url = format!("{}/graphkerneldatasets/SHAPES.zip", sandbox.mirror);
    let folder = sandbox.path("cache").join("tu");
    sandbox.fails("info tu:SHAPES", 1, &[&url, folder.to_str().unwrap()]);
    sandbox.write("cache/tu/SHAPES.zip", archive());
    assert_has(&sandbox.json("info tu:SHAPES"), json!({ "graphs": 40 }));
}

#[test]
fn the_mirror_replaces_the_host_of_every_source() {
    let (sandbox, paths) = serve(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec());
    let sources = [
        ("cora", "/kimiyoung/planetoid/raw/master/data/ind.cora."),
        (
            "citeseer",
            "/kimiyoung/planetoid/raw/master/data/ind.citeseer.",
        ),
        ("pubmed", "/kimiyoung/planetoid/raw/master/data/ind.pubmed."),
        ("ogb:arxiv", "/ogb/data/nodeproppred/arxiv.zip"),
        (
            "ogb:molbace",
            "/ogb/data/graphproppred/csv_mol_download/bace.zip",
        ),
    ];
    for (name, path) in sources {
        sandbox.fails(&format!("info {name}"), 1, &["404"]);
        assert!(paths.try_recv().unwrap().starts_with(path), "{name}");
    }
}

#[test]
fn each_ogb_set_is_asked_for_where_ogb_keeps_it() {
    let (sandbox, paths) = serve(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec());
    for (name, path) in [
        ("ogbg-molchembl", "graphproppred/csv_mol_download/chembl"),
        (
            "ogbg_mollipo",
            "graphproppred/csv_mol_download/lipophilicity",
        ),
        ("hiv", "graphproppred/csv_mol_download/hiv"),
        ("ogbg-ppa", "graphproppred/ogbg_ppi_medium"),
        ("ogbg-code2", "graphproppred/code2"),
        ("ogbl-ppa", "linkproppred/ppassoc"),
        ("ogbl-citation2", "linkproppred/citation-v2"),
        ("wikikg2", "linkproppred/wikikg-v2"),
        ("ogbn-papers100m", "nodeproppred/papers100M-bin"),
    ] {
        sandbox.fails(&format!("info ogb:{name}"), 1, &["404"]);
        assert_eq!(paths.try_recv().unwrap(), format!("/ogb/data/{path}.zip"));
    }
    sandbox.fails("info ogb:ppa", 1, &["ogb:ogbl-ppa", "ogb:ogbg-ppa"]);
    sandbox.fails("info ogb:mag", 1, &["several node types"]);
    sandbox.fails("info ogb:arxive", 1, &["ogbn-arxiv"]);
    assert!(paths.try_recv().is_err());
}

#[test]
fn a_file_that_differs_from_its_pinned_checksum_is_refused() {
    let (sandbox, _paths) = serve(found(b"something else"));
    sandbox.fails("info cora", 1, &["checksum"]);
    assert_eq!(sandbox.list("cache"), [""; 0]);
}

#[test]
fn an_unknown_name_lists_the_names() {
    Sandbox::new().fails(
        "train karat",
        1,
        &["karat", "karate, shop, cora", "tu:NAME"],
    );
}
