//! Tables as other programs export them give the right graph and the right numbers, or an error that names a flag.
//!
//! The files are in the folder `reading`. Those in `columns` are all the same 200 shops as `clean.csv`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sinew::io::{ReadOptions, read_table};

use crate::fixtures::QUICK;
use crate::sandbox::{Sandbox, assert_has, column};

/// A sandbox with the files of one folder.
fn samples(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/program/reading")
        .join(folder);
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        sandbox.write(
            entry.file_name().to_str().unwrap(),
            fs::read(entry.path()).unwrap(),
        );
    }
    sandbox
}

#[track_caller]
fn assert_size(sandbox: &Sandbox, arguments: &str, nodes: usize, edges: usize) -> Value {
    let info = sandbox.json(&format!("info {arguments}"));
    assert_has(
        &info,
        json!({ "nodes": nodes, "edges": edges, "warnings": [] }),
    );
    info
}

/// What a model predicts for the data that it was trained on.
#[track_caller]
fn predictions(sandbox: &Sandbox, data: &str, features: &str) -> String {
    sandbox.ok(&format!(
        "train {data} --label churned {features} {QUICK} -o m"
    ));
    sandbox.ok(&format!("predict m {data}")).stdout
}

#[test]
fn a_row_number_is_no_end() {
    for file in ["pandas-index.csv", "edge-id-first.csv"] {
        assert_size(&samples("ends"), file, 200, 600);
    }
}

#[test]
fn a_relation_is_no_end() {
    let sandbox = samples("ends");
    assert_size(&sandbox, "rels.csv", 4, 3);
    assert_size(&sandbox, "triples.tsv", 4, 4);
    let info = assert_size(&sandbox, "triples.tsv --relation relation", 4, 4);
    assert_eq!(column(&info, "relation")["distinct"], 2);
}

#[test]
fn a_header_may_start_with_a_hash_and_so_may_an_id() {
    let sandbox = samples("ends");
    let info = assert_size(&sandbox, "hash-header.tsv", 5, 4);
    assert_eq!(column(&info, "score")["range"], json!([0.6, 0.9]));
    assert_size(&sandbox, "hash-ids.txt", 5, 5);
}

#[test]
fn a_first_row_that_may_be_a_header_or_an_edge_names_both_flags() {
    let sandbox = samples("ends");
    for (file, flag, nodes) in [
        ("no-header.csv", "--no-header=edges", 5),
        ("header-0-1.csv", "--header=edges", 4),
    ] {
        sandbox.fails(
            &format!("info {file}"),
            1,
            &["line 1", "--header=edges", "--no-header=edges"],
        );
        assert_size(&sandbox, &format!("{file} {flag}"), nodes, 3);
    }
}

#[test]
fn a_header_above_numbers_needs_no_flag_in_any_file() {
    assert_size(&samples("header-hint"), "edges.txt --nodes nodes.txt", 3, 2);
}

#[test]
fn ids_that_were_saved_as_floats_are_the_same_ids() {
    assert_size(&samples("ends"), "float-ids.csv", 4, 4);
}

#[test]
fn a_weight_is_found_in_the_dictionaries_of_networkx() {
    let info = assert_size(
        &samples("ends"),
        "dict-weights.edgelist --weight weight",
        3,
        2,
    );
    assert_has(
        column(&info, "weight"),
        json!({ "role": "weight", "range": [1.0, 2.5] }),
    );
}

#[test]
fn convert_keeps_every_row() {
    let sandbox = samples("ends");
    let expected = sandbox
        .read("repeated.csv")
        .replace("from,to", "source,target");
    for between in ["out.csv", "out.sinew", "out.parquet", "out.graphml"] {
        sandbox.ok(&format!("convert repeated.csv -o {between}"));
        sandbox.ok(&format!("convert {between} -o back.csv"));
        assert_eq!(sandbox.read("back.csv"), expected, "{between}");
    }
}

#[test]
fn a_matrix_is_named_as_one_and_read_as_one() {
    let sandbox = samples("matrices");
    for (file, nodes, edges) in [
        ("bare.csv", 5, 5),
        ("named.csv", 7, 6),
        ("edge_index.txt", 8, 8),
    ] {
        sandbox.fails(&format!("info {file}"), 1, &["--format matrix"]);
        assert_size(&sandbox, &format!("{file} --format matrix"), nodes, edges);
    }
}

#[test]
fn user_1_and_film_1_are_not_one_node_unless_the_user_says_so() {
    let sandbox = samples("two-sides");
    sandbox.fails(
        "info ratings.csv",
        1,
        &["--node-types userId,movieId", "--node-types node"],
    );
    assert_size(&sandbox, "ratings.csv --node-types user,film", 5, 5);
    assert_size(&sandbox, "ratings.csv --node-types node", 3, 4);
    assert_size(&sandbox, "out.visits", 5, 5);
    sandbox.fails(
        "info ratings.csv --node-types a,b,c",
        2,
        &["one name or two"],
    );
}

#[test]
fn double_colons_set_cells_apart() {
    assert_size(&samples("two-sides"), "ratings.dat", 3, 2);
}

#[test]
fn a_cell_may_hold_a_list_of_features() {
    let sandbox = samples("list-cell");
    let info = sandbox.json("info edges.tsv --sparse nodes.tsv");
    assert_eq!(column(&info, "sparse")["width"], 6);
    for (flag, width) in [("--categorical", 6), ("--numeric", 3)] {
        sandbox.ok(&format!(
            "train edges.tsv --nodes nodes.tsv --label label {flag} words {QUICK} -o m"
        ));
        assert_eq!(sandbox.json("info m")["features"][0]["width"], width);
    }
}

#[test]
fn messages_cut_long_cells() {
    let long = "word ".repeat(10_000);
    let sandbox = Sandbox::with(&[
        ("e.csv", &format!("from,to,w\na,{long},{long}\n")),
        ("n.csv", "id\na\n"),
    ]);
    for flags in ["--weight w", "--nodes n.csv"] {
        let failure = sandbox.fails(&format!("info e.csv {flags}"), 1, &["line 2", "word word"]);
        assert!(failure.stderr.len() < 400, "{}", failure.stderr.len());
    }
}

#[test]
fn too_many_columns_are_named_as_the_cause_in_a_short_message() {
    let row = vec!["1"; (1 << 17) + 1].join(",");
    let sandbox = Sandbox::with(&[
        ("e.csv", "from,to\n1,2\n"),
        ("wide.csv", &format!("{row}\n{row}\n")),
    ]);
    for arguments in ["wide.csv", "e.csv --nodes wide.csv"] {
        let failure = sandbox.fails(
            &format!("info {arguments}"),
            1,
            &["line 1", "131072", "columns"],
        );
        assert!(failure.stderr.len() < 400);
    }
}

#[test]
fn an_edge_to_an_unlisted_node_names_the_flag_that_adds_or_drops_it() {
    let sandbox = Sandbox::with(&[("e.csv", "from,to\na,b\nb,zed\n"), ("n.csv", "id\na\nb\n")]);
    let line = "info e.csv --nodes n.csv";
    sandbox.fails(line, 1, &["--unlisted add", "--unlisted drop"]);
    assert_size(&sandbox, "e.csv --nodes n.csv --unlisted add", 3, 2);
    assert_has(
        &sandbox.json(&format!("{line} --unlisted drop")),
        json!({ "nodes": 2, "edges": 1 }),
    );
}

#[test]
fn the_decimal_mark_belongs_to_the_file() {
    for file in ["german-thousands.csv", "us-thousands-semicolon.csv"] {
        let info = assert_size(
            &samples("columns"),
            &format!("edges.csv --nodes {file}"),
            200,
            600,
        );
        assert_eq!(column(&info, "spend")["range"], json!([122.0, 2234.0]));
    }
}

#[test]
fn dates_money_percentages_groups_and_booleans_are_numbers() {
    let sandbox = samples("columns");
    let data = "edges.csv --nodes column-kinds.csv";
    let info = sandbox.json(&format!(
        "info {data} --numeric joined,usd,pct,thou,thou2,flag,sp"
    ));
    let ranges = [
        ("usd", [122.07, 2233.74]),
        ("pct", [0.18, 0.7]),
        ("thou", [122.0, 2234.0]),
        ("sp", [122.0, 2234.0]),
        ("joined", [18_264.0, 19_159.0]),
    ];
    for (name, range) in ranges {
        assert_eq!(column(&info, name)["range"], json!(range), "{name}");
    }
    let as_written = predictions(&sandbox, data, "--numeric usd,joined,flag");
    let with_digits = sandbox
        .read("column-kinds.csv")
        .replace("True", "1")
        .replace("False", "0");
    sandbox.write("column-kinds.csv", with_digits);
    assert_eq!(
        predictions(&sandbox, data, "--numeric spend,joined,flag"),
        as_written
    );
}

#[test]
fn an_unclear_order_of_day_and_month_names_both_flags() {
    let sandbox = Sandbox::with(&[("e.csv", "from,to,when\na,b,01/02/1970\n")]);
    sandbox.fails(
        "info e.csv --weight when",
        1,
        &["--day-first", "--no-day-first"],
    );
    for (flag, days) in [("--day-first", 31.0), ("--no-day-first", 1.0)] {
        let info = sandbox.json(&format!("info e.csv --weight when {flag}"));
        assert_eq!(column(&info, "when")["range"][0], days);
    }
}

#[test]
fn na_beside_other_codes_is_a_class_or_a_blank_as_the_user_says() {
    let sandbox = samples("columns");
    let line = format!("train edges.csv --nodes label-na.csv --label region --numeric age {QUICK}");
    sandbox.fails(&line, 1, &["--unlabelled none", "--unlabelled NA"]);
    let classes =
        |values| sandbox.json(&format!("{line} --unlabelled {values}"))["classes"].clone();
    assert_eq!(classes("none"), json!(["APAC", "EU", "NA"]));
    assert_eq!(classes("NA"), json!(["APAC", "EU"]));
    assert_eq!(classes("eu"), json!(["APAC", "NA"]));
}

#[test]
fn rows_of_totals_and_averages_are_no_nodes() {
    let info = samples("columns").json("info edges.csv --nodes totals.csv");
    assert_eq!(info["nodes"], 200);
    assert_eq!(column(&info, "spend")["range"], json!([122.07, 2233.74]));
}

#[test]
fn text_that_is_not_utf_8_names_the_flag_for_its_encoding() {
    let sandbox = samples("columns");
    let line = "edges.csv --nodes cp1252.csv";
    sandbox.fails(
        &format!("info {line}"),
        1,
        &["cp1252.csv, line 152", "--encoding"],
    );
    sandbox.fails(
        &format!("info {line} --encoding klingon"),
        1,
        &["--encoding", "klingon"],
    );
    assert_size(
        &sandbox,
        &format!("{line} --encoding windows-1252"),
        200,
        600,
    );
    sandbox.write("e.csv", b"from,to\nZo\xeb,\x80\n");
    let info = sandbox.json("info e.csv --encoding cp1252");
    assert_eq!(column(&info, "id")["examples"], json!(["Zoë", "€"]));
}

#[test]
fn parquet_and_excel_give_the_predictions_of_csv() {
    let sandbox = samples("columns");
    let features = "--numeric age,spend --categorical plan";
    let clean = predictions(&sandbox, "edges.csv --nodes clean.csv", features);
    for kind in ["parquet", "xlsx"] {
        assert_eq!(
            predictions(
                &sandbox,
                &format!("edges.{kind} --nodes nodes.{kind}"),
                features
            ),
            clean
        );
    }
}

#[test]
fn predictions_and_embeddings_in_parquet_are_those_in_csv() {
    let sandbox = samples("columns");
    let data = "edges.csv --nodes clean.csv";
    predictions(&sandbox, data, "--numeric age");
    for command in ["predict", "embed"] {
        let [text, binary] = ["out.csv", "out.parquet"].map(|name| {
            sandbox.ok(&format!("{command} m {data} -o {name}"));
            read_table(sandbox.path(name), &ReadOptions::new()).unwrap()
        });
        assert_eq!(
            (binary.num_rows(), binary.columns().len()),
            (200, text.columns().len())
        );
        for (text, binary) in text.columns().iter().zip(binary.columns()) {
            assert_eq!(
                (text.name(), text.numbers().ok()),
                (binary.name(), binary.numbers().ok())
            );
            assert!(text.numbers().is_ok() || text.texts().unwrap().eq(binary.texts().unwrap()));
        }
    }
}
