//! DGL's binary files, and the typed folders of DGL and OGB. `tests/dgl/record.py` wrote the samples.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use sinew_formats::{Format, TypedData, read_typed_graphs};
use sinew_storage::ErrorKind;

use super::*;

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/dgl")
        .join(name)
}

pub fn sample_bytes(name: &str) -> Vec<u8> {
    std::fs::read(sample(name)).unwrap()
}

fn typed(name: &str) -> TypedData {
    read_typed_graphs(sample(name), &ReadOptions::new()).unwrap()
}

fn plain(name: &str) -> GraphData {
    read_graphs(sample(name), &ReadOptions::new().directed(true)).unwrap()
}

/// A graph as DGL or OGB loaded it.
#[derive(Deserialize)]
struct Loaded {
    nodes: BTreeMap<String, LoadedNodes>,
    edges: BTreeMap<String, LoadedEdges>,
}

type LoadedColumns = BTreeMap<String, Vec<Vec<f64>>>;

#[derive(Deserialize)]
struct LoadedNodes {
    count: usize,
    columns: LoadedColumns,
}

#[derive(Deserialize)]
struct LoadedEdges {
    ends: [Vec<usize>; 2],
    columns: LoadedColumns,
}

/// Every column has the loaded values, and one that was not loaded is blank.
fn assert_columns(table: &Table, loaded: &LoadedColumns, place: &str) {
    for name in loaded.keys() {
        table.column(name).unwrap();
    }
    let is_added = |role| matches!(role, Some(Role::Id | Role::Split));
    for column in table
        .columns()
        .iter()
        .filter(|column| !is_added(column.role()))
    {
        let values = column.to_tensor().unwrap().to_vec::<f32>().unwrap();
        match loaded.get(column.name()) {
            Some(rows) => {
                let expected = Vec::from_iter(rows.concat().into_iter().map(|value| value as f32));
                assert_eq!(values, expected, "{place}: {column:?}");
            }
            None => assert!(
                values.iter().all(|value| value.is_nan()),
                "{place}: {column:?}"
            ),
        }
    }
}

fn assert_as_loaded(data: &TypedData, graphs: &[Loaded], place: &str) {
    assert_eq!(data.num_graphs(), graphs.len(), "{place}");
    for (at, loaded) in graphs.iter().enumerate() {
        let graph = data.graph(at).unwrap();
        let index = graph.index();
        for (name, nodes) in &loaded.nodes {
            assert_eq!(index.num_nodes(name).unwrap(), nodes.count, "{place}");
            assert_columns(graph.nodes(name).unwrap(), &nodes.columns, place);
        }
        for (key, edges) in &loaded.edges {
            let relation = index.relation(key).unwrap();
            let ends = [
                Vec::from_iter(&relation.src()),
                Vec::from_iter(&relation.dst()),
            ];
            assert_eq!(ends, edges.ends, "{place}: {key}");
            assert_columns(graph.edges(key).unwrap(), &edges.columns, place);
        }
        for name in index.schema().node_types() {
            assert!(loaded.nodes.contains_key(name) || index.num_nodes(name).unwrap() == 0);
        }
        for (relation, edges) in index.relations() {
            assert!(loaded.edges.contains_key(relation.key()) || edges.num_edges() == 0);
        }
    }
}

#[test]
fn every_sample_reads_as_dgl_and_ogb_load_it() {
    let expected: BTreeMap<String, Vec<Loaded>> =
        serde_json::from_slice(&sample_bytes("expected.json")).unwrap();
    assert_eq!(expected.len(), 12);
    for (name, mut graphs) in expected {
        // DGL returns these labels beside the graph.
        if name == "node-labels.bin" {
            let labels = [3.0, 1.0, 2.0, 1.0].map(|label| vec![label]).to_vec();
            graphs[0]
                .nodes
                .get_mut("_N")
                .unwrap()
                .columns
                .insert("labels".into(), labels);
        }
        assert_as_loaded(&typed(&name), &graphs, &name);
    }
}

#[test]
fn features_labels_and_masks_have_their_roles_for_each_type() {
    let shop = typed("shop-csc.bin");
    let users = shop.nodes("user").unwrap();
    assert_eq!(named(users, Role::Numeric), ["feat"]);
    assert_eq!(named(users, Role::Label), ["label"]);
    assert_eq!(texts(users, "split"), ["train", "train", "test", ""]);
    assert_eq!(shop.files(), [sample("shop-csc.bin")]);

    let papers = typed("ogb-csv");
    assert_eq!(
        texts(papers.nodes("paper").unwrap(), "split"),
        ["train", "test", "valid", "train"]
    );
    assert_eq!(
        named(papers.nodes("paper").unwrap(), Role::Label),
        ["label"]
    );
    assert_eq!(papers.files().len(), 16);
    assert_eq!(
        texts(
            typed("shop").graph(1).unwrap().nodes("user").unwrap(),
            "node_id"
        ),
        ["0", "5"]
    );
}

#[test]
fn integers_of_64_bits_keep_every_digit() {
    let shop = typed("shop-coo.bin");
    assert_eq!(
        texts(shop.edges("buys").unwrap(), "time")[1],
        "1152921504606846977"
    );
}

#[test]
fn saved_labels_go_to_the_table_that_they_fit() {
    let many = plain("many.bin");
    assert_eq!(named(many.graphs(), Role::Label), ["labels"]);
    assert_eq!(texts(many.graphs(), "split"), ["test", "train", "valid"]);
    assert_eq!(
        numbers(plain("version-1.bin").graphs(), "label"),
        [0.5, 1.0, 2.0]
    );
    assert_eq!(
        named(plain("node-labels.bin").nodes(), Role::Label),
        ["labels"]
    );

    let mixed = typed("mixed.bin");
    assert_eq!(texts(mixed.graphs(), "glabel"), ["1", "0", "1"]);
    assert_eq!(
        mixed
            .other_arrays()
            .get("sizes")
            .unwrap()
            .to_vec::<i64>()
            .unwrap(),
        [0, 1, 2, 3, 4, 5, 6]
    );
    assert_mentions(&mixed.warnings()[0], &["\"sizes\"", "[7]"]);
}

#[test]
fn both_versions_of_plain_graphs_read_alike() {
    let old = plain("version-1.bin");
    let new = plain("many.bin");
    assert_eq!(old.index(), new.index());
    assert_eq!(old.graph_edges(2).unwrap(), 8..17);
    assert_eq!(entries(old.nodes(), "feat"), entries(new.nodes(), "feat"));
    assert_eq!(
        typed("many.bin").index().relation("_E").unwrap(),
        new.index()
    );
}

#[test]
fn a_tensor_of_two_widths_becomes_two_columns() {
    let data = plain("widths.dgl");
    let width = |name| data.nodes().column(name).unwrap().width();
    assert_eq!([width("feat"), width("feat_3")], [2, 3]);
    assert_mentions(&data.warnings()[0], &["\"feat\"", "\"feat_3\""]);
}

#[test]
fn typed_data_is_never_read_as_a_plain_graph() {
    for name in ["shop-coo.bin", "shop", "ogb-csv", "ogb-npz"] {
        let error = read_graphs(sample(name), &ReadOptions::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_mentions(&error.to_string(), &[name, "node types"]);
    }
    let meta = "node_data: [{file_name: n.csv, ntype: a}]
edge_data: [{file_name: e.csv, etype: [a, likes, a]}, {file_name: e.csv, etype: [a, hates, a]}]";
    let files = Files::new(&[
        ("meta.yaml", meta),
        ("n.csv", "node_id\n0\n"),
        ("e.csv", "src_id,dst_id\n0,0\n"),
    ]);
    assert_mentions(
        &files.refusal("", ReadOptions::new()),
        &["2 relations", "\"hates\""],
    );
}

#[test]
fn a_wrong_name_option_or_format_is_named() {
    let shop = typed("shop-coo.bin");
    assert_mentions(
        &shop.nodes("users").unwrap_err().to_string(),
        &["\"users\"", "\"user\""],
    );
    assert_mentions(
        &shop.edges("follows").unwrap_err().to_string(),
        &["item:follows:user"],
    );
    assert_eq!(shop.graph(1).unwrap_err().kind(), ErrorKind::OutOfRange);
    let weighted = read_typed_graphs(sample("shop"), &ReadOptions::new().weight("rating"));
    assert_eq!(weighted.unwrap_err().option(), Some("weight"));
    let list = read_typed_graphs(sample("shop/buys.csv"), &ReadOptions::new());
    assert_mentions(
        &list.unwrap_err().to_string(),
        &["buys.csv", "this is edges"],
    );
}

#[test]
fn a_dgl_file_is_known_by_its_start_under_any_name() {
    let bytes = sample_bytes("plain.bin");
    assert_eq!(read("cache", &bytes).num_nodes(), 60);
    assert_eq!(read("g.bin.gz", gzip(&bytes)).num_nodes(), 60);
    assert_eq!(Format::detect(sample("plain.bin")).unwrap(), Format::Dgl);
    assert_eq!(edges(&read("text.bin", "a b\n")), "a>b");
    assert_mentions(
        &refusal("model.bin", b"PK\x03\x04\0\0"),
        &["model.bin", "save_graphs"],
    );
}

#[test]
fn a_dgl_file_that_is_cut_anywhere_is_refused() {
    for name in ["version-1.bin", "node-labels.bin"] {
        let bytes = sample_bytes(name);
        for len in [8, 100].into_iter().chain((4096..bytes.len()).step_by(7)) {
            assert_mentions(&refusal(name, &bytes[..len]), &[name, "cut short"]);
        }
    }
}

/// The file with every word `old` after the header replaced.
fn with_word(name: &str, old: u64, new: u64) -> Vec<u8> {
    let mut bytes = sample_bytes(name);
    for at in 4096..bytes.len() - 8 {
        if bytes[at..at + 8] == old.to_le_bytes() {
            bytes[at..at + 8].copy_from_slice(&new.to_le_bytes());
        }
    }
    bytes
}

#[test]
fn a_damaged_dgl_file_is_refused_with_its_cause() {
    let patched = |at: usize, word: u64| {
        let mut bytes = sample_bytes("plain.bin");
        bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        bytes
    };
    for (bytes, cause) in [
        (patched(0, 7), "save_graphs"),
        (patched(8, 3), "version 3"),
        (patched(24, 1 << 60), "graph 1"),
        (patched(4104, 1 << 60), "declares 1152921504606846976 items"),
        (patched(4104, u64::MAX), "the size at byte 4104 is -1"),
        (patched(4112, 0), "a graph should start at byte 4112"),
        (
            with_word("plain.bin", 150, 1 << 40),
            "shape [1099511627776], but 1200 bytes",
        ),
        (with_word("plain.bin", 60, 59), "node 59 is out of range"),
        (
            [sample_bytes("plain.bin"), vec![0; 3]].concat(),
            "3 bytes follow",
        ),
    ] {
        assert_mentions(&refusal("g.bin", bytes), &["g.bin", cause]);
    }
}

#[test]
fn a_count_of_nodes_out_of_all_proportion_to_the_file_is_refused() {
    // The three counts come before the lists of tensors, and the second type has neither edges nor tensors.
    let words = |counts: [u64; 4]| counts.map(u64::to_le_bytes).concat();
    let mut bytes = sample_bytes("shop-coo.bin");
    let at = bytes
        .windows(32)
        .position(|window| window == words([3, 5, 2, 4]))
        .unwrap();
    bytes[at..at + 32].copy_from_slice(&words([3, 5, 4_000_000_000, 4]));
    let error = Files::new(&[("g.bin", bytes)])
        .read("g.bin", ReadOptions::new())
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
}

pub const DGL: &[(&str, &str)] = &[
    (
        "meta.yaml",
        "node_data: [{file_name: u.csv, ntype: u}, {file_name: i.csv, ntype: i}]\nedge_data: [{file_name: e.csv, etype: [u, buys, i]}]\n",
    ),
    (
        "u.csv",
        "graph_id,node_id,train_mask\nb,1,1\na,1,0\nb,2,0\n",
    ),
    ("i.csv", "graph_id,node_id\na,7\nb,1\n"),
    ("e.csv", "graph_id,src_id,dst_id\na,1,7\nb,2,1\n"),
];

pub const OGB: &[(&str, &str)] = &[
    ("raw/num-node-dict.csv", "a,b\n2,1\n1,3\n"),
    ("raw/triplet-type-list.csv", "a,r,b\n"),
    ("raw/relations/a___r___b/num-edge-list.csv", "1\n2\n"),
    ("raw/relations/a___r___b/edge.csv", "1,0\n0,2\n0,0\n"),
    ("raw/nodetype-has-label.csv", "a,b\nFalse,False\n"),
];

#[test]
fn each_type_of_many_ogb_graphs_is_numbered_through() {
    let data = read_typed_graphs(Files::new(OGB).path(""), &ReadOptions::new()).unwrap();
    let relation = data.index().relation("r").unwrap();
    assert_eq!(relation.src(), [1, 2, 2]);
    assert_eq!(relation.dst(), [0, 3, 1]);
}

#[test]
fn a_typed_folder_whose_files_disagree_names_the_file() {
    let users =
        "node_data: [{file_name: u.csv}, {file_name: i.csv}]\nedge_data: [{file_name: e.csv}]";
    for (files, name, text, parts) in [
        (
            DGL,
            "e.csv",
            "graph_id,src_id,dst_id\na,1,1\n",
            ["e.csv, line 2", "i.csv"],
        ),
        (DGL, "i.csv", "node_id\n7\n", ["i.csv", "no graph_id"]),
        (DGL, "e.csv", "", ["e.csv", "empty"]),
        (DGL, "meta.yaml", users, ["meta.yaml", "own ntype"]),
        (
            OGB,
            OGB[0].0,
            "a,b\n2,x\n",
            ["num-node-dict.csv, line 2", "\"x\""],
        ),
        (
            OGB,
            OGB[0].0,
            "a,../b\n2,1\n",
            ["num-node-dict.csv", "name of a folder"],
        ),
        (OGB, OGB[1].0, "a,r,c\n", ["list.csv, line 1", "\"c\""]),
        (
            OGB,
            OGB[1].0,
            "a,r,b\na,r,b\n",
            ["list.csv, line 2", "twice"],
        ),
        (OGB, OGB[2].0, "3\n", ["a___r___b", "edge counts for 1"]),
        (
            OGB,
            OGB[3].0,
            "1,1\n0,2\n0,0\n",
            ["edge.csv, line 1", "node 1"],
        ),
        (
            OGB,
            OGB[4].0,
            "a,b\nTrue,False\n",
            ["node-label.csv", "missing"],
        ),
    ] {
        let folder = Files::new(&[files, &[(name, text)]].concat());
        let error = read_typed_graphs(folder.path(""), &ReadOptions::new()).unwrap_err();
        assert_mentions(&error.to_string(), &parts);
    }
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn public_dgl_files_load_with_the_counts_that_dgl_finds() {
    let path = |name| data_sets::path("formats/dgl").join(name);
    for (name, counts) in [
        ("test_graph.bin", [1, 7624, 11124]),
        ("graph_0.9a220622.dgl", [1, 100, 200]),
    ] {
        let data = read_graphs(path(name), &ReadOptions::new().directed(true)).unwrap();
        assert_eq!(
            [data.num_graphs(), data.num_nodes(), data.num_edges()],
            counts
        );
    }
    let old = read_graphs(path("2.bin"), &ReadOptions::new().directed(true)).unwrap();
    assert_eq!(
        (old.num_graphs(), old.graph_edges(0).unwrap()),
        (100, 0..90)
    );
    assert_eq!(named(old.graphs(), Role::Label), ["label"]);
    let data = read_typed_graphs(path("hetero1.bin"), &ReadOptions::new()).unwrap();
    let rows = |table: Result<&Table>| table.unwrap().num_rows();
    assert_eq!(
        [
            rows(data.nodes("user")),
            rows(data.edges("follows")),
            rows(data.edges("knows"))
        ],
        [24, 12, 8]
    );
}
