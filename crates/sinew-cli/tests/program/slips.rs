//! What people type by mistake gets a message that says what to type.

use serde_json::json;

use crate::fixtures::{QUICK, USERS, edit_users, trained, users};
use crate::sandbox::{Sandbox, assert_has, assert_holds};

#[test]
fn a_value_that_is_wrong_whatever_the_data_is_bad_usage() {
    let cases = [
        ("--hidden 99999999999", "from 1 to 8192"),
        ("--layers 257", "from 1 to 256"),
        ("--fanout 0", "from 1 up"),
        ("--epochs 1e3", "whole number"),
        ("--seed -1", "from 0 up"),
        ("--lr 0,01", "such as 0.001"),
        ("--lr 0", "above 0"),
        ("--lr nan", "above 0"),
        ("--dropout 1", "below 1"),
        ("--weight-decay -1", "from 0 up"),
    ];
    for (flag, advice) in cases {
        Sandbox::new().fails(
            &format!("train karate {flag}"),
            2,
            &[flag.split(' ').next().unwrap(), advice],
        );
    }
}

#[test]
fn a_network_too_large_to_hold_is_refused_before_it_is_built() {
    let failure = Sandbox::new().fails(
        "train karate --layers 256 --hidden 8192 --json",
        1,
        &["--hidden below 8192"],
    );
    assert_eq!(failure.json()["error"]["kind"], "limit");
}

#[test]
fn a_choice_may_be_spelt_in_any_letter_case_or_by_its_other_name() {
    let training = Sandbox::new().json(&format!(
        "train karate --model GraphSAGE --metric Macro-F1 {QUICK}"
    ));
    assert_has(
        &training["options"],
        json!({ "model": "sage", "metric": "macro_f1" }),
    );
}

#[test]
fn a_stray_word_gets_a_tip() {
    let sandbox = users();
    let cases = [
        ("train edges.csv users.csv --label churned", "--nodes"),
        ("train edges.csv --numeric age spend", "commas"),
        ("train edges.csv --label has churned", "quotes"),
        ("info edges.csv --header edges", "--header=edges"),
        ("convert edges.csv edges.graphml", "-o"),
        (
            "predict m edges.csv --numeric age",
            "the model knows its columns",
        ),
    ];
    for (line, tip) in cases {
        assert_holds(
            sandbox
                .fails(line, 2, &["tip: "])
                .stderr
                .split_once("tip: ")
                .unwrap()
                .1,
            &[tip],
        );
    }
}

#[test]
fn a_node_table_that_is_left_out_or_given_as_the_edges_names_the_flag() {
    let sandbox = users();
    sandbox.fails(
        "train edges.csv --label churned",
        1,
        &["--nodes with the table that has \"churned\""],
    );
    sandbox.fails(
        "info edges.csv --numeric age",
        1,
        &["--nodes with the table that has \"age\""],
    );
    sandbox.fails(
        "train users.csv --label age",
        1,
        &["--nodes with this file"],
    );
    sandbox.ok(&format!("train {USERS} --label churned {QUICK} -o m"));
    sandbox.fails(
        "eval m users.csv --ends 1,5",
        1,
        &["is in the edge list", "--nodes"],
    );
}

#[test]
fn a_slip_in_a_label_of_fractions_names_its_line_instead_of_becoming_a_class() {
    let sandbox = users();
    let line = format!("train {USERS} --label spend {QUICK}");
    edit_users(&sandbox, |user, cells| {
        cells[3] = if user == 7 {
            "?"
        } else {
            ["0.5", "1.5"][user % 2]
        }
        .into()
    });
    sandbox.fails(&line, 1, &["users.csv, line 9", "--task classify"]);
    assert_eq!(
        sandbox.json(&format!("{line} --task classify --unlabelled none"))["classes"],
        json!(["0.5", "1.5", "?"])
    );
}

#[test]
fn doubts_about_the_data_are_shown_once_and_before_the_training() {
    let ran = users().ok(&format!("train {USERS} --label churned --epochs 2"));
    assert_eq!(ran.stderr.matches("no column is a feature").count(), 1);
    assert!(
        ran.stderr.starts_with("warning: no column is a feature"),
        "{}",
        ran.stderr
    );
}

#[test]
fn an_output_whose_name_promises_another_format_is_refused() {
    let sandbox = Sandbox::new();
    for (flag, written) in [
        ("-o m.onnx", ".sinew"),
        ("--checkpoint c.csv", ".sinew"),
        ("--report r.pdf", ".html"),
    ] {
        sandbox.fails(
            &format!("train karate {flag}"),
            1,
            &[&format!("writes {written}")],
        );
    }
    assert!(sandbox.list("").is_empty());
}

#[test]
fn a_dash_is_standard_output_for_rows_and_never_a_file() {
    let sandbox = trained();
    let files = sandbox.list("");
    for command in ["predict", "embed"] {
        let line = format!("{command} model.sinew {USERS}");
        assert_eq!(
            sandbox.ok(&format!("{line} -o -")).stdout,
            sandbox.ok(&line).stdout
        );
        sandbox.fails(&format!("{line} -o - --json"), 2, &["name a file"]);
    }
    sandbox.fails("train karate -o -", 1, &["name a file"]);
    assert_eq!(sandbox.list(""), files);
}

#[test]
fn a_link_model_is_not_scored_on_a_label() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("train karate --task link {QUICK} -o m"));
    sandbox.fails("eval m karate --label club", 1, &["--label: links"]);
}
