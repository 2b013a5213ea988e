//! Formats as SciPy, NetworkX, igraph, DGL and OGB write them, in `tests/samples/formats`.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::fixtures::QUICK;
use crate::sandbox::{Sandbox, assert_has, column};

/// A sandbox with a copy of the samples.
fn samples() -> Sandbox {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let target = to.join(entry.file_name());
            if entry.path().is_dir() {
                copy(&entry.path(), &target);
            } else {
                fs::copy(entry.path(), target).unwrap();
            }
        }
    }
    let sandbox = Sandbox::new();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/formats");
    copy(&samples, &sandbox.path(""));
    sandbox
}

/// The rows of the data's edge table, sorted, with spaces between them.
fn edge_rows(sandbox: &Sandbox, data: &str) -> String {
    sandbox.ok(&format!("convert {data} -o out.csv"));
    let text = sandbox.read("out.csv");
    let mut rows: Vec<_> = text.lines().skip(1).collect();
    rows.sort_unstable();
    rows.join(" ")
}

#[test]
fn every_sparse_layout_of_scipy_gives_the_same_graph_without_a_warning() {
    let sandbox = samples();
    for layout in ["csr", "csr_matrix", "csc", "coo", "dia", "bsr", "bsr2"] {
        let data = format!("scipy-npz/{layout}.npz --directed");
        assert_eq!(
            edge_rows(&sandbox, &data),
            "0,1,1 1,2,2 2,3,3 3,0,4",
            "{layout}"
        );
        assert_eq!(sandbox.ok(&format!("info {data}")).stderr, "", "{layout}");
    }
    assert_eq!(
        edge_rows(&sandbox, "scipy-npz/csr_bool.npz --directed"),
        "0,1,1 1,2,1 2,3,1 3,0,1"
    );
    assert_has(
        &sandbox.json("info scipy-npz/nx.npz"),
        json!({ "nodes": 34, "edges": 78 }),
    );
    assert_eq!(edge_rows(&sandbox, "uint32.mtx"), "1,2,1 2,3,2 3,4,3 4,1,4");
}

#[test]
fn dgl_folders_may_use_flow_style_nested_lists_and_another_separator() {
    let sandbox = samples();
    for (folder, width) in [("dgl-flow", 2), ("dgl-nested", 4), ("dgl-separator", 2)] {
        let info = sandbox.json(&format!("info {folder}"));
        assert_has(&info, json!({ "nodes": 3, "edges": 2 }));
        assert_has(column(&info, "feat"), json!({ "width": width }));
    }
}

#[test]
fn ogb_folders_may_be_binary_and_keep_their_extra_columns() {
    let sandbox = samples();
    let binary = sandbox.json("info ogb-binary");
    assert_has(&binary, json!({ "nodes": 3, "edges": 2 }));
    assert_has(column(&binary, "feat"), json!({ "width": 3 }));
    assert_has(column(&binary, "label"), json!({ "role": "label" }));
    assert_has(
        column(&sandbox.json("info ogb-extra"), "node_year"),
        json!({ "range": [2001.0, 2004.0] }),
    );
    assert_eq!(
        edge_rows(&sandbox, "ogb-extra --weight edge_weight"),
        "0,1,1 1,2,2 2,3,3"
    );
}

#[test]
fn graphml_is_read_under_other_names_and_encodings_and_without_its_declarations() {
    let sandbox = samples();
    for (name, nodes, edges) in [
        ("g.xml", 2, "0,1"),
        ("g.graphmlz", 3, "n0,n1,1 n0,n2,2 n1,n2,Inf"),
        ("latin1.graphml", 3, "é,ü ü,ß"),
        ("key_in_graph.graphml", 2, "a,b"),
        ("no_key.graphml", 2, "a,b"),
        ("blank_id.graphml", 3, "a,b"),
    ] {
        assert_has(
            &sandbox.json(&format!("info {name}")),
            json!({ "nodes": nodes }),
        );
        assert_eq!(edge_rows(&sandbox, name), edges);
    }
}

#[test]
fn node_link_json_may_hold_infinities_and_links_by_position() {
    let sandbox = samples();
    assert_eq!(edge_rows(&sandbox, "infinity.json"), "0,1 1,2");
    assert_eq!(edge_rows(&sandbox, "positions.json"), "p,q q,r");
}

#[test]
fn a_format_that_is_not_read_is_named() {
    let sandbox = samples();
    for (name, format) in [
        ("g.gml", "GML"),
        ("g.net", "Pajek"),
        ("g.gexf", "GEXF"),
        ("tuples.edgelist", "edge list of Python tuples"),
    ] {
        sandbox.fails(&format!("info {name}"), 1, &[name, format]);
    }
    // The advice for tuples works.
    sandbox.write("tabs.edgelist", "(0, 0)\t(0, 1)\t1.5\n(0, 1)\t(1, 1)\t2\n");
    assert_has(
        &sandbox.json("info tabs.edgelist"),
        json!({ "nodes": 3, "edges": 2 }),
    );
}

#[test]
fn valid_mask_is_the_validation_set() {
    let training = samples().json(&format!("train valid-mask.npz {QUICK}"));
    let rows = |count| json!({ "count": count });
    assert_has(
        &training["splits"],
        json!({ "train": rows(36), "valid": rows(42), "test": rows(42) }),
    );
}
