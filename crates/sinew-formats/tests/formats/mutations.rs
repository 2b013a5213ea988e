//! Mutated copies of small valid files give an error that names a file, or a result that holds together.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sinew_formats::{WriteOptions, write_graphs};
use sinew_io::{load_from, read_safetensors, save_to};
use zip::CompressionMethod::{Deflated, Stored};

use super::*;

const SNIPPETS: &[&str] = &[
    "",
    "0",
    "1",
    "3",
    "-1",
    "4294967295",
    "18446744073709551615",
    "1e999",
    "nan",
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r",
    "\"",
    "#",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    "/>",
    "&",
    "é",
    "\0",
    "<graph/>",
    "</graph><graph>",
    "null",
];

type Edits = Vec<(u8, Index, Index)>;

fn mutate(bytes: &mut Vec<u8>, edits: &Edits) {
    for (kind, place, choice) in edits {
        let at = place.index(bytes.len() + 1);
        let span = |len: usize| at..bytes.len().min(at + len);
        let snippet = choice.get(SNIPPETS).as_bytes().to_vec();
        let (removed, added) = match kind {
            0 => (span(1), vec![choice.index(256) as u8]),
            1 => (span(1), vec![choice.index(5) as u8]),
            2 => (span(1), snippet),
            3 => (span(0), snippet),
            4 => (span(choice.index(24)), Vec::new()),
            5 => (span(0), bytes[span(choice.index(40))].to_vec()),
            _ => (span(bytes.len()), Vec::new()),
        };
        bytes.splice(removed, added);
    }
}

/// Calls `check` on copies of `files` of which one is mutated.
pub fn for_mutants<B: AsRef<[u8]>>(
    files: &[(&'static str, B)],
    check: impl Fn(&[(&str, Vec<u8>)]),
) {
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let mutants = (
        any::<Index>(),
        prop::collection::vec((0..7u8, any::<Index>(), any::<Index>()), 1..3),
    );
    let outcome = TestRunner::new(config).run(&mutants, |(which, edits)| {
        let mut copy: Vec<_> = files
            .iter()
            .map(|(name, bytes)| (*name, bytes.as_ref().to_vec()))
            .collect();
        mutate(&mut which.get_mut(&mut copy).1, &edits);
        check(&copy);
        Ok(())
    });
    outcome.unwrap();
}

fn check(read: Result<GraphData>) {
    match read {
        Ok(data) => {
            // Loading checks that ids are in range and that the tables fit.
            let mut stored = Vec::new();
            save_to(&mut stored, &data).unwrap();
            assert_eq!(edges(&load_from(&stored[..]).unwrap()), edges(&data));
            for column in [data.nodes(), data.edges(), data.graphs()]
                .iter()
                .flat_map(|table| table.columns())
            {
                assert!(
                    column
                        .numbers()
                        .iter()
                        .all(|numbers| numbers.len() == column.num_rows())
                );
            }
        }
        Err(error) => assert!(error.file().is_some(), "{error}"),
    }
}

pub fn check_reader<B: AsRef<[u8]>>(
    path: &str,
    files: &[(&'static str, B)],
    options: impl Fn(&Files) -> ReadOptions,
) {
    let valid = Files::new(files);
    valid.read(path, options(&valid)).unwrap();
    for_mutants(files, |files| {
        let folder = Files::new(files);
        check(folder.read(path, options(&folder)));
    });
}

fn defaults(_: &Files) -> ReadOptions {
    ReadOptions::new()
}

#[test]
fn mutated_tables_never_panic() {
    let tables = [
        ("e.csv", "Title\ns,t,w\na,\"b\",1.5\nb,a,2\n"),
        ("n.csv", "id;age;note\na;1,5;\"x\ny\"\nb;NA;\n"),
        ("f.csv", "id,feature,value\na,1,2\nb,0,1\n"),
    ];
    check_reader("e.csv", &tables, |files| {
        ReadOptions::new()
            .weight("3")
            .nodes(files.path("n.csv"))
            .sparse(files.path("f.csv"))
    });
    let typed = [
        ("e.txt", "# Directed graph\n1\t2\n2 3\n"),
        ("f.json", r#"{"1": [4, "a"], "2": {"b": 1.5}}"#),
    ];
    check_reader("e.txt", &typed, |files| {
        ReadOptions::new().sparse(files.path("f.json"))
    });
    check_reader("e.txt.gz", &[("e.txt.gz", gzip(b"1 2\n2 3\n"))], defaults);
}

#[test]
fn mutated_documents_never_panic() {
    let dense = "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n0\n3\n";
    use documents::{GRAPHML, NODE_LINK, SYMMETRIC, TREES};
    for file in [
        ("m.mtx", SYMMETRIC),
        ("m.mtx", dense),
        ("g.graphml", GRAPHML),
        ("g.json", NODE_LINK),
        ("t.txt", TREES),
    ] {
        check_reader(file.0, &[file], defaults);
    }
}

#[test]
fn mutated_folders_never_panic() {
    for files in [folders::TU, folders::OGB, folders::DGL] {
        check_reader("", files, defaults);
    }
    check_reader("ind.x", &folders::planetoid(), defaults);
}

#[test]
fn mutated_arrays_never_panic() {
    for arrays in [numpy::pyg_arrays(), numpy::csr_arrays()] {
        check_reader(
            "g.npz",
            &[("g.npz", numpy::npz(Deflated, &arrays))],
            defaults,
        );
        // Inside the archive, where its checksums do not stop the change.
        for_mutants(&arrays, |arrays| {
            check(
                Files::new(&[("g.npz", numpy::npz(Stored, arrays))])
                    .read("g.npz", ReadOptions::new()),
            )
        });
    }
    let header = br#"{"a":{"dtype":"I16","shape":[1,2],"data_offsets":[0,4]}}"#;
    let weights = [
        &(header.len() as u64).to_le_bytes()[..],
        header,
        &[1, 0, 2, 0],
    ]
    .concat();
    for_mutants(&[("w", weights)], |files| {
        assert!(
            read_safetensors(Files::new(files).path("w"))
                .err()
                .is_none_or(|error| error.file().is_some())
        );
    });
}

#[test]
fn mutated_native_bodies_with_a_valid_checksum_never_panic() {
    let planetoid = Files::new(&folders::planetoid())
        .read("", ReadOptions::new())
        .unwrap();
    for data in [
        planetoid,
        Files::new(folders::TU)
            .read("", ReadOptions::new())
            .unwrap(),
    ] {
        let mut stored = Vec::new();
        save_to(&mut stored, &data).unwrap();
        let (header, rest) = stored.split_at(14 + "GraphData".len());
        for_mutants(&[("body", &rest[8..rest.len() - 4])], |files| {
            let checked = [
                header,
                &(files[0].1.len() as u64).to_le_bytes(),
                &files[0].1,
            ]
            .concat();
            let folder = Files::new(&[(
                "g.sinew",
                [&checked[..], &crc32fast::hash(&checked).to_le_bytes()].concat(),
            )]);
            let read = folder.read("g.sinew", ReadOptions::new());
            for (data, name) in read
                .iter()
                .flat_map(|data| [(data, "g.npz"), (data, "g.graphml"), (data, "g.csv")])
            {
                let written = write_graphs(folder.path(name), data, &WriteOptions::new());
                assert_eq!(written.is_ok(), folder.path(name).exists());
            }
            check(read);
        });
    }
}

#[test]
fn mutated_sparse_layouts_and_splits_never_panic() {
    use numpy::{bytes, npy, npz};
    let layout = |name: &str| ("format", npy("|S3", "False", "", name.as_bytes()));
    let common = [
        ("shape", bytes("2,", &[4, 4])),
        ("train_masks", bytes("1, 4", &[1, 0, 0, 0])),
        ("idx_val", bytes("2, 1", &[1, 2])),
    ];
    let pair = |name| (name, bytes("2,", &[0, 1]));
    for parts in [
        vec![layout("coo"), pair("row"), pair("col"), pair("data")],
        vec![
            layout("dia"),
            pair("offsets"),
            ("data", bytes("2, 2", &[1; 4])),
        ],
        vec![
            layout("bsr"),
            pair("indices"),
            ("indptr", bytes("3,", &[0, 1, 2])),
            ("data", bytes("2, 2, 1", &[1; 4])),
        ],
    ] {
        let arrays = [&common[..], &parts].concat();
        read("g.npz", npz(Stored, &arrays));
        for_mutants(&arrays, |arrays| {
            check(Files::new(&[("g.npz", npz(Stored, arrays))]).read("g.npz", ReadOptions::new()));
        });
    }
}

/// Every graph of what was read can be taken out, and the tables fit the index.
fn check_typed(path: PathBuf) {
    check(read_graphs(&path, &ReadOptions::new()));
    let data = match sinew_formats::read_typed_graphs(path, &ReadOptions::new()) {
        Ok(data) => data,
        Err(error) => return assert!(error.file().is_some(), "{error}"),
    };
    for graph in (0..data.num_graphs()).map(|at| data.graph(at).unwrap()) {
        for (relation, edges) in graph.index().relations() {
            let table = graph.edges(relation.key()).unwrap();
            assert_eq!(table.num_rows(), edges.num_edges());
        }
    }
}

#[test]
fn mutated_dgl_files_never_panic() {
    for name in ["version-1.bin", "many.bin", "mixed.bin", "shop-csc.bin"] {
        let bytes = typed::sample_bytes(name);
        let (header, body) = bytes.split_at(4096);
        for_mutants(&[(name, body)], |files| {
            let mut mutant = [header, &files[0].1].concat();
            // With its length kept, a file gets past the first checks more often.
            if mutant.len() % 2 == 0 {
                mutant.resize(bytes.len(), 0);
            }
            check_typed(Files::new(&[(name, mutant)]).path(name));
        });
    }
}

#[test]
fn mutated_typed_folders_never_panic() {
    for files in [typed::DGL, typed::OGB] {
        for_mutants(files, |files| check_typed(Files::new(files).path("")));
    }
}
