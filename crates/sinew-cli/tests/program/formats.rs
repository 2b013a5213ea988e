//! How a format is chosen. The readers themselves are tested in their own crate.

use serde_json::json;
use sinew::io::Format;

use crate::fixtures::{QUICK, with_shapes, with_trees};
use crate::sandbox::{Sandbox, assert_has, assert_holds, column};

const MATRIX: &str = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n";

#[test]
fn the_format_follows_from_the_extension() {
    let graphml = r#"<graphml><graph edgedefault="undirected"><node id="a"/><node id="b"/><node id="c"/>
        <edge source="a" target="b"/><edge source="b" target="c"/></graph></graphml>"#;
    let node_link = r#"{"nodes": [{"id": 1}, {"id": 2}, {"id": 3}],
        "links": [{"source": 1, "target": 2}, {"source": 2, "target": 3}]}"#;
    let files = [
        ("g.mtx", MATRIX),
        ("g.GraphML", graphml),
        ("g.json", node_link),
        ("g.tsv", "x\ty\na\tb\nb\tc\n"),
    ];
    let sandbox = Sandbox::with(&files);
    for (name, _) in files {
        assert_has(
            &sandbox.json(&format!("info {name}")),
            json!({ "nodes": 3, "edges": 2 }),
        );
    }
}

#[test]
fn the_format_follows_from_the_extension_before_gz() {
    let sandbox = Sandbox::new();
    sandbox.ok("convert karate -o club.graphml.gz");
    assert_eq!(sandbox.bytes("club.graphml.gz")[..2], [0x1f, 0x8b]);
    assert_has(
        &sandbox.json("info club.graphml.gz"),
        json!({ "nodes": 34, "edges": 78 }),
    );
}

#[test]
fn the_format_follows_from_a_folders_files() {
    let sandbox = with_shapes();
    assert_has(
        &sandbox.json("info SHAPES"),
        json!({ "graphs": 40, "nodes": 160, "edges": 140 }),
    );
    sandbox.write(
        "dgl/meta.yaml",
        "dataset_name: d\nedge_data:\n- file_name: e.csv\nnode_data:\n- file_name: n.csv\n",
    );
    sandbox.write("dgl/e.csv", "src_id,dst_id\n0,1\n");
    sandbox.write("dgl/n.csv", "node_id\n0\n1\n2\n");
    assert_has(&sandbox.json("info dgl"), json!({ "nodes": 3, "edges": 1 }));
    sandbox.write("other/notes.md", "");
    sandbox.fails("info other", 1, &["other", "--nodes"]);
}

#[test]
fn any_other_extension_is_an_edge_list_or_trees_if_it_starts_with_a_bracket() {
    let sandbox = Sandbox::with(&[
        ("a.cites", "x y\ny z\n"),
        ("b.cites", "(1 (0 a) (1 b))\n(0 c)\n"),
    ]);
    assert_has(
        &sandbox.json("info a.cites"),
        json!({ "graphs": 1, "nodes": 3, "edges": 2 }),
    );
    assert_has(
        &sandbox.json("info b.cites"),
        json!({ "graphs": 2, "nodes": 4, "edges": 2 }),
    );
}

#[test]
fn format_overrides_and_its_help_lists_the_names() {
    let sandbox = Sandbox::with(&[("matrix.csv", MATRIX)]);
    assert_has(
        &sandbox.json("info matrix.csv --format mtx"),
        json!({ "nodes": 3, "edges": 2 }),
    );
    let names: Vec<_> = Format::ALL.iter().map(|format| format.name()).collect();
    assert_holds(&sandbox.ok("info --help").stdout, &names);
    sandbox.fails("info matrix.csv --format excel", 2, &names);
}

#[test]
fn a_folder_of_train_dev_and_test_trees_is_one_data_set() {
    let splits =
        json!({ "train": { "count": 12 }, "valid": { "count": 4 }, "test": { "count": 6 } });
    assert_has(
        &with_trees().json(&format!("train reviews {QUICK}")),
        json!({ "splits": splits }),
    );
}

#[test]
fn planetoids_prefix_picks_its_set() {
    let sandbox = Sandbox::with(&[
        ("planetoid/ind.cora.x", ""),
        ("planetoid/ind.citeseer.x", ""),
    ]);
    let ran = sandbox.fails("info planetoid/ind.citeseer", 1, &["ind.citeseer."]);
    assert!(!ran.stderr.contains("cora"));
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn planetoids_prefix_reads_the_published_set() {
    let folder = std::path::absolute(std::env::var_os("SINEW_DATA").unwrap())
        .unwrap()
        .join("planetoid");
    let ran: crate::sandbox::Ran = Sandbox::new()
        .command("info --json")
        .arg(folder.join("ind.cora"))
        .output()
        .unwrap()
        .into();
    assert_has(
        &ran.json(),
        json!({ "nodes": 2708, "edges": 5278, "components": 78 }),
    );
}

#[test]
fn edge_lists_take_commas_semicolons_tabs_spaces_and_snap_headers() {
    let sandbox = Sandbox::new();
    for text in [
        "1,2\n2,3\n",
        "1;2\n2;3\n",
        "1\t2\n2\t3\n",
        "1  2\n2 3\n",
        "# Nodes: 3\n# From\tTo\n1\t2\n2\t3\n",
    ] {
        sandbox.write("edges.txt", text);
        assert_has(
            &sandbox.json("info edges.txt"),
            json!({ "nodes": 3, "edges": 2, "warnings": [] }),
        );
    }
}

#[test]
fn ogbs_atom_and_bond_features_are_categories_and_a_molecule_may_have_no_bonds() {
    let sandbox = Sandbox::new();
    let files = [
        ("num-node-list", "2\n1\n"),
        ("num-edge-list", "1\n0\n"),
        ("edge", "0,1\n"),
        ("node-feat", "5,0\n7,1\n10,0\n"),
        ("edge-feat", "3\n"),
        ("graph-label", "1\n0\n"),
    ];
    files
        .iter()
        .for_each(|(name, two)| sandbox.write(&format!("mol/raw/{name}.csv"), two.repeat(10)));
    sandbox.ok(&format!("train mol {QUICK} -o m"));
    let model = sandbox.json("info m");
    let features = model["features"].as_array().unwrap().iter();
    let features: Vec<_> = features
        .map(|it| format!("{} {} {}", it["table"], it["role"], it["width"]))
        .collect();
    assert_eq!(
        features,
        [
            r#""nodes" "categorical" 3"#,
            r#""nodes" "categorical" 2"#,
            r#""edges" "categorical" 1"#
        ]
    );
    assert_eq!(sandbox.ok("predict m mol").rows().len(), 21);
    assert_eq!(
        column(&sandbox.json("info mol"), "label")["table"],
        "graphs"
    );
}
