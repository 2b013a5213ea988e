//! Formats of one file: Matrix Market, GraphML, node-link JSON and trees.

use sinew_storage::ErrorKind;

use super::*;

pub const SYMMETRIC: &str =
    "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n1 1 5\n2 1 -.5\n";

pub const GRAPHML: &str = r#"<?xml version="1.0"?>
<graphml>
<key id="k" for="node" attr.name="ok" attr.type="boolean"><default>False</default></key>
<key id="c" for="node" attr.name="colour" attr.type="string"><default>red</default></key>
<key id="w" for="edge" attr.name="weight" attr.type="double"/>
<graph edgedefault="directed">
<edge source="a" target="b&amp;"><data key="w">1.5</data></edge>
<node id="a"><data key="k">true</data><data key="c">x &lt; <![CDATA[<y>]]></data></node>
<node id="b&amp;"><data key="k">True</data></node>
<node id="c"><data key="k">1</data></node>
<node id="d"/>
<edge source="a" target="b&amp;"><data key="w">2</data></edge>
</graph>
</graphml>"#;

pub const NODE_LINK: &str = r#"{"directed": true, "graph": {"name": "g"},
"links": [{"source": 7, "target": 7.0, "w": 2}, {"source": "007", "target": 12345678901234567890123}],
"nodes": [{"id": 7, "pos": [1, 0]}, {"id": 7.0, "tag": "é", "ok": true},
{"id": "007", "tag": null}, {"id": 12345678901234567890123, "tag": {"a": 1}}]}"#;

pub const TREES: &str = "(3 (2 a\u{a0}b) (4 (3 lovely)\n  (2 film)))\n\n(1 no)\n";

#[test]
fn a_symmetric_matrix_counts_its_diagonal_once() {
    let undirected = read("m.mtx", SYMMETRIC);
    assert_eq!(
        (
            edges(&undirected).as_str(),
            undirected.num_nodes(),
            undirected.is_directed()
        ),
        ("1>1 2>1", 3, false)
    );
    let directed = read_with(
        "m.mtx",
        SYMMETRIC,
        ReadOptions::new().directed(true).weight("weight"),
    );
    assert_eq!(
        (edges(&directed), numbers(directed.edges(), "weight")),
        ("1>1 2>1 1>2".into(), vec![5.0, -0.5, -0.5])
    );
}

#[test]
fn a_skew_symmetric_matrix_mirrors_with_the_sign_changed() {
    let data = read(
        "m.mtx",
        "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n0\n3\n",
    );
    assert_eq!(
        (edges(&data), numbers(data.edges(), "weight")),
        ("2>1 1>2 3>2 2>3".into(), vec![1.0, -1.0, 3.0, -3.0])
    );
}

#[test]
fn a_rectangular_matrix_has_nodes_for_rows_and_for_columns() {
    assert_eq!(
        edges(&read(
            "m.mtx",
            "%%MatrixMarket matrix array integer general\n1 2\n4\n5"
        )),
        "r1>c1 r1>c2"
    );
}

#[test]
fn a_matrix_must_match_its_declared_size() {
    let matrix = |body: &str| {
        refusal(
            "m.mtx",
            format!("%%MatrixMarket matrix coordinate pattern general\n{body}"),
        )
    };
    assert_mentions(&matrix("2 2 2\n1 2"), &["declares 2", "has 1"]);
    assert_mentions(&matrix("2 2 1\n1 2\n2 1"), &["line 4", "has more"]);
    assert_mentions(&matrix("2 2 1\n3 1"), &["line 3", "1 to 2, not 3"]);
    assert_mentions(
        &matrix("4000000000 4000000000 1\n1 1"),
        &["line 2", "limit"],
    );
    assert_mentions(&matrix("4000000000 4000000000 4000000000\n1 1"), &["has 1"]);
}

#[test]
fn graphml_key_defaults_apply_and_true_and_1_are_booleans() {
    let data = read("g.graphml", GRAPHML);
    assert_eq!(
        texts(data.nodes(), "colour"),
        ["x < <y>", "red", "red", "red"]
    );
    assert_eq!(texts(data.nodes(), "ok"), ["true", "true", "true", "false"]);
    assert_eq!(numbers(data.nodes(), "ok"), [1.0, 1.0, 1.0, 0.0]);
}

#[test]
fn graphml_keeps_edgedefault_and_parallel_edges() {
    let data = read("g.graphml", GRAPHML);
    assert_eq!(
        (edges(&data), numbers(data.edges(), "weight")),
        ("a>b& a>b&".into(), vec![1.5, 2.0])
    );
    let undirected = GRAPHML.replace("\"directed", "\"undirected");
    let listed = read_with("g.graphml", undirected, ReadOptions::new().as_listed(true));
    assert_eq!((listed.is_directed(), listed.num_edges()), (false, 2));
    let mixed = read(
        "g.graphml",
        GRAPHML.replacen("<edge ", "<edge directed=\"false\" ", 1),
    );
    assert_eq!(edges(&mixed), "a>b& a>b& b&>a");
}

#[test]
fn bad_graphml_is_named_by_its_line() {
    let broken = |from, to| refusal("g.graphml", GRAPHML.replace(from, to));
    assert_mentions(
        &broken(r#"<node id="d"/>"#, r#"<node id="c"/>"#),
        &["line 11", "line 10"],
    );
    assert_mentions(
        &broken(r#"<node id="a">"#, r#"<node id="z">"#),
        &["line 7", r#""a""#],
    );
    assert_mentions(&broken("True", "maybe"), &["line 9", "maybe"]);
    assert_mentions(&broken("&lt;", "&own;"), &["line 8", "own"]);
    assert_mentions(&broken("</graphml>", ""), &["cut short"]);
}

#[test]
fn a_node_table_joins_a_format_with_nodes_of_its_own() {
    let files = Files::new(&[
        ("g.graphml", GRAPHML),
        ("n.csv", "id,OK\nd,1\nnew,2\nc,3\nb&,4\na,5"),
    ]);
    let data = files
        .read("g.graphml", ReadOptions::new().nodes(files.path("n.csv")))
        .unwrap();
    assert_eq!(
        texts(data.nodes(), "colour"),
        ["red", "", "red", "red", "x < <y>"]
    );
    assert_eq!(
        (edges(&data).as_str(), numbers(data.nodes(), "ok")[4]),
        ("a>b& a>b&", 5.0)
    );
}

#[test]
fn node_link_ids_and_attributes_stay_as_written() {
    let data = read("g.json", NODE_LINK);
    assert_eq!(
        (edges(&data).as_str(), data.is_directed()),
        ("7>7.0 007>12345678901234567890123", true)
    );
    assert_eq!(texts(data.nodes(), "tag"), ["", "é", "", r#"{"a": 1}"#]);
    assert_eq!(entries(data.nodes(), "pos")[0], [(0, 1.0)]);
    assert_eq!(texts(data.graphs(), "name"), ["g"]);
    assert_eq!(
        edges(&read(
            "g.json",
            r#"{"nodes": [{}, {}], "edges": [{"source": 1, "target": 0}]}"#
        )),
        "1>0"
    );
}

#[test]
fn pythons_nan_is_a_blank_in_json() {
    let data = read(
        "g.json",
        r#"{"nodes": [{"id": "NaN", "w": NaN}, {"id": "\"NaN", "w": 1}], "links": []}"#,
    );
    assert_eq!(
        [texts(data.nodes(), "id"), texts(data.nodes(), "w")],
        [["NaN", "\"NaN"], ["", "1"]]
    );
}

#[test]
fn bad_node_link_json_is_named_by_its_line() {
    assert_mentions(
        &refusal(
            "g.json",
            NODE_LINK.replace(r#"{"id": "007""#, r#"{"id": 7"#),
        ),
        &["line 4", "line 3"],
    );
    assert_mentions(
        &refusal("g.json", NODE_LINK.replace("true},", "true}")),
        &["line 4", "expected"],
    );
    assert_mentions(&refusal("g.json", "{}"), &["nodes"]);
}

#[test]
fn deep_nesting_is_refused() {
    let deep_json = format!(
        r#"{{"nodes": [{{"a": {}{}}}], "links": []}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    for (name, text) in [
        ("g.json", deep_json),
        ("g.graphml", format!("<graphml>{}", "<a>".repeat(100_000))),
    ] {
        assert_eq!(
            Files::new(&[(name, text)])
                .read(name, ReadOptions::new())
                .unwrap_err()
                .kind(),
            ErrorKind::Limit
        );
    }
}

#[test]
fn a_table_of_almost_only_blanks_is_refused() {
    let nodes: Vec<_> = (0..5000)
        .map(|node| format!(r#"{{"only{node}": 1}}"#))
        .collect();
    assert_mentions(
        &refusal(
            "g.json",
            format!(r#"{{"nodes": [{}], "links": []}}"#, nodes.join(",")),
        ),
        &["limit"],
    );
    assert_mentions(
        &refusal(
            "e.csv",
            format!("a,b{}\n{}", ",c".repeat(20_000), "1,2\n".repeat(1000)),
        ),
        &["limit"],
    );
}

#[test]
fn trees_keep_labels_words_and_the_order_of_children() {
    let data = read("t.txt", TREES);
    assert!(data.is_trees() && data.is_directed());
    assert_eq!(edges(&data), "0>1 0>2 2>3 2>4");
    assert_eq!(
        texts(data.nodes(), "word"),
        ["", "a\u{a0}b", "", "lovely", "film", "no"]
    );
    assert_eq!(texts(data.nodes(), "label"), ["3", "2", "4", "3", "2", "1"]);
    assert_eq!(
        (texts(data.graphs(), "label"), data.graph_nodes(1).unwrap()),
        (vec!["3".into(), "1".into()], 5..6)
    );
}

#[test]
fn bare_words_among_brackets_are_leaves() {
    let data = read("t", "( (NP the old (N dog) here))");
    assert_eq!(edges(&data), "0>1 1>2 1>3 1>4 1>5");
    assert_eq!(
        texts(data.nodes(), "word"),
        ["", "", "the", "old", "dog", "here"]
    );
}

#[test]
fn a_tree_may_be_of_any_depth() {
    assert_eq!(
        read("t.txt", "(a ".repeat(200_000) + &")".repeat(200_000)).num_edges(),
        199_999
    );
}

#[test]
fn unbalanced_brackets_are_named_by_their_line() {
    assert_mentions(
        &refusal("t.txt", "(1 a)\n(1 (2 b)\n(1 c)\n"),
        &["line 2", "closing"],
    );
    assert_mentions(
        &refusal("t.txt", "(1 a)\n(1 b))\n"),
        &["line 2", "no opening"],
    );
}

#[test]
fn an_overlong_graphml_key_is_refused() {
    let long = GRAPHML.replace("colour", &"c".repeat(1025));
    assert_mentions(&refusal("g.graphml", long), &["line 4", "1024 bytes"]);
}

#[test]
fn graphml_data_without_a_declaration_is_named_by_its_key() {
    let graph = |rest: &str| {
        format!(
            r#"<graphml><graph><node id="a"><data key="k">x</data></node>{rest}</graph></graphml>"#
        )
    };
    assert_eq!(texts(read("g.graphml", graph("")).nodes(), "k"), ["x"]);
    assert_mentions(
        &refusal("g.graphml", graph(r#"<key id="k" attr.name="kind"/>"#)),
        &["declared after"],
    );
}

#[test]
fn graphml_is_decoded_as_it_declares() {
    let graph = |encoding: &str, id: &[u8]| {
        let declaration =
            format!(r#"<?xml version="1.0" encoding="{encoding}"?><graphml><graph><node id=""#);
        [declaration.as_bytes(), id, br#""/></graph></graphml>"#].concat()
    };
    for (encoding, id) in [
        ("windows-1252", &b"\x80"[..]),
        ("ISO-8859-15", b"\xa4"),
        ("utf-16", "€".as_bytes()),
    ] {
        assert_eq!(
            texts(read("g.graphml", graph(encoding, id)).nodes(), "id"),
            ["€"]
        );
    }
    assert_mentions(&refusal("g.graphml", graph("klingon", b"a")), &["klingon"]);
}

#[test]
fn an_empty_string_is_an_id_but_null_is_not() {
    let graph = |id| {
        format!(
            r#"{{"nodes": [{{"id": {id}}}, {{"id": "a"}}], "links": [{{"source": {id}, "target": "a"}}]}}"#
        )
    };
    assert_eq!(edges(&read("g.json", graph(r#""""#))), ">a");
    assert_mentions(&refusal("g.json", graph("null")), &["null"]);
}

#[test]
fn links_are_positions_only_where_they_cannot_be_ids() {
    let graph = |ids: [&str; 3]| {
        let nodes = ids.map(|id| format!(r#"{{"id": {id}}}"#)).join(",");
        format!(r#"{{"links": [{{"source": 0, "target": 1}}], "nodes": [{nodes}]}}"#)
    };
    for (ids, expected) in [
        (["10", "20", "30"], "10>20"),
        (["2", "1", "0"], "0>1"),
        (["\"0\"", "\"1\"", "\"x\""], "0>1"),
    ] {
        assert_eq!(edges(&read("g.json", graph(ids))), expected);
    }
    for ids in [["1", "2", "3"], ["\"2\"", "\"1\"", "\"0\""]] {
        assert_mentions(&refusal("g.json", graph(ids)), &["positions", "ids"]);
    }
}

#[test]
fn pythons_infinities_are_kept_in_json_but_are_no_features() {
    let graph = |value| {
        format!(r#"{{"nodes": [{{"v": Infinity}}, {{"v": {value}}}, {{"v": -1}}], "links": []}}"#)
    };
    let data = read("g.json", graph("-Infinity"));
    assert_eq!(texts(data.nodes(), "v"), ["Infinity", "-Infinity", "-1"]);
    assert!(data.nodes().column("v").unwrap().numbers().is_err());
    assert_mentions(&refusal("g.json", graph("-Inf")), &["expected a value"]);
}
