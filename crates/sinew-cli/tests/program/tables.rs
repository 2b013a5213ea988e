//! The flags and rules of edge and node tables.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, column};

#[test]
fn ends_are_the_first_two_columns_unless_named() {
    let sandbox = Sandbox::with(&[("e.csv", "shop,user,friend\nmon,a,b\ntue,b,c\n")]);
    assert_has(&sandbox.json("info e.csv"), json!({ "nodes": 4 }));
    assert_eq!(
        column(&sandbox.json("info e.csv --ends user,friend"), "id")["examples"],
        json!(["a", "b", "c"])
    );
    sandbox.fails("info e.csv --ends user", 2, &["two columns"]);
}

#[test]
fn edges_have_no_weight_unless_it_is_named() {
    let sandbox = Sandbox::with(&[("e.csv", "x,y,weight\na,b,2\nb,c,3\n")]);
    assert_eq!(
        column(&sandbox.json("info e.csv"), "weight")["role"],
        json!(null)
    );
    assert_eq!(
        column(&sandbox.json("info e.csv --weight weight"), "weight")["role"],
        "weight"
    );
}

#[test]
fn directed_keeps_parallel_edges_and_undirected_merges_them_with_the_mean_weight() {
    let sandbox = Sandbox::with(&[("e.csv", "x,y,w\na,b,1\na,b,2\nb,a,6\n")]);
    sandbox.ok("convert e.csv --weight w --directed -o kept.csv");
    assert_eq!(
        sandbox.read("kept.csv"),
        "source,target,w\na,b,1\na,b,2\nb,a,6\n"
    );
    sandbox.ok("convert e.csv --weight w --undirected -o merged.csv");
    assert_eq!(sandbox.read("merged.csv"), "source,target,w\na,b,3\n");
    sandbox.fails("info e.csv --directed --undirected", 2, &["--directed"]);
}

#[test]
fn direction_is_what_the_file_declares_else_undirected() {
    let sandbox = Sandbox::with(&[
        ("snap.txt", "# Directed graph\n1 2\n2 1\n"),
        ("plain.txt", "1 2\n2 1\n"),
    ]);
    assert_has(
        &sandbox.json("info snap.txt"),
        json!({ "directed": true, "edges": 2 }),
    );
    assert_has(
        &sandbox.json("info snap.txt --undirected"),
        json!({ "directed": false, "edges": 1 }),
    );
    assert_has(
        &sandbox.json("info plain.txt"),
        json!({ "directed": false, "edges": 1 }),
    );
}

#[test]
fn the_id_column_can_be_named_and_nodes_without_edges_are_kept() {
    let sandbox = Sandbox::with(&[
        ("e.csv", "x,y\na,b\n"),
        ("n.csv", "row,user\n1,c\n2,b\n3,a\n"),
    ]);
    sandbox.fails("info e.csv --nodes n.csv --id row", 1, &["\"a\""]);
    assert_has(
        &sandbox.json("info e.csv --nodes n.csv --id user"),
        json!({ "nodes": 3, "isolated": 1 }),
    );
}

#[test]
fn any_column_can_be_given_by_name_or_by_position_from_1() {
    let sandbox = Sandbox::with(&[
        ("e.csv", "w,x,y\n2,a,b\n"),
        ("n.csv", "kind,user,age\np,a,3\nq,b,4\n"),
    ]);
    let by_name = sandbox.json(
        "info e.csv --ends x,y --weight w --nodes n.csv --id user --label kind --numeric age",
    );
    assert_eq!(
        by_name,
        sandbox.json("info e.csv --ends 2,3 --weight 1 --nodes n.csv --id 2 --label 1 --numeric 3")
    );
    sandbox.fails(
        "info e.csv --ends x,y --nodes n.csv --id 2 --label knid",
        1,
        &["--label", "knid", "\"kind\""],
    );
}

#[test]
fn an_edge_list_whose_first_row_is_numbers_has_no_header() {
    assert_has(
        &Sandbox::with(&[("e.csv", "1,2\n2,3\n")]).json("info e.csv"),
        json!({ "edges": 2 }),
    );
}

#[test]
fn otherwise_csv_and_tsv_have_a_header_and_other_edge_lists_have_none() {
    let sandbox = Sandbox::with(&[
        ("e.csv", "p,q\na,b\n"),
        ("e.tsv", "p\tq\na\tb\n"),
        ("e.txt", "p q\na b\n"),
    ]);
    let edges = ["e.csv", "e.tsv", "e.txt"]
        .map(|name| sandbox.json(&format!("info {name}"))["edges"].clone());
    assert_eq!(edges, [1, 1, 2]);
}

#[test]
fn header_flags_apply_to_both_tables_or_to_the_one_named() {
    let sandbox = Sandbox::with(&[
        ("e.csv", "a,b\nb,c\n"),
        ("e.txt", "a b\nb c\n"),
        ("n.csv", "z,x\na,x\nb,x\nc,x\n"),
    ]);
    let cases = [
        ("e.csv --no-header", 4, 2),
        ("e.csv --no-header=edges", 3, 2),
        ("e.csv --header=edges --no-header=nodes", 4, 1),
        ("--header e.txt", 3, 1),
        ("e.txt --header=edges --no-header=nodes", 4, 1),
    ];
    for (flags, nodes, edges) in cases {
        assert_has(
            &sandbox.json(&format!("info {flags} --nodes n.csv")),
            json!({ "nodes": nodes, "edges": edges }),
        );
    }
    sandbox.fails("info e.csv --header --no-header=nodes", 2, &["=edges"]);
}

#[test]
fn a_repeated_node_id_is_an_error_naming_both_lines() {
    let sandbox = Sandbox::with(&[("e.csv", "x,y\na,b\n"), ("n.csv", "id\na\nb\n\na\n")]);
    sandbox.fails(
        "info e.csv --nodes n.csv",
        1,
        &["n.csv", "line 5", "line 2", "\"a\""],
    );
}

#[test]
fn an_edge_to_a_node_that_the_table_lacks_is_an_error_naming_the_line_and_the_id() {
    let sandbox = Sandbox::with(&[("e.csv", "x,y\na,b\nb,zed\n"), ("n.csv", "id\na\nb\n")]);
    sandbox.fails("info e.csv --nodes n.csv", 1, &["e.csv, line 3", "\"zed\""]);
}

#[test]
fn na_nan_and_null_are_blank_in_labels_and_numbers_but_never_in_ids() {
    let nodes = "id,kind,age\nNA,NA,null\nNaN,NaN,NA\nnull,null,NaN\n007,x,1\n7,y,2\n";
    let sandbox = Sandbox::with(&[("e.csv", "x,y\nNA,NaN\nnull,007\n"), ("n.csv", nodes)]);
    let info = sandbox.json("info e.csv --nodes n.csv --label kind --numeric age");
    assert_eq!(info["classes"], json!({ "x": 1, "y": 1 }));
    assert_has(
        column(&info, "age"),
        json!({ "blanks": 3, "range": [1.0, 2.0] }),
    );
    assert_has(column(&info, "id"), json!({ "blanks": 0, "distinct": 5 }));
}
