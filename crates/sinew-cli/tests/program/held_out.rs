//! `eval --part` scores the rows that were held out, whatever has changed in the data since.

use serde_json::Value;
use sinew::Tensor;
use sinew::io::write_npz;

use crate::fixtures::{QUICK, USERS, dice, edge_file, edges, edit_users, table, trained, users};
use crate::sandbox::{Sandbox, assert_holds};

fn roc_auc(evaluation: &Value) -> f64 {
    evaluation["metrics"]["roc_auc"].as_f64().unwrap()
}

fn reverse_rows(sandbox: &Sandbox, file: &str) {
    let text = sandbox.read(file);
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].reverse();
    sandbox.write(file, lines.join("\n"));
}

#[test]
fn a_part_keeps_its_rows_when_a_label_is_filled_in_and_the_rows_move() {
    let sandbox = users();
    let mut roll = dice(5);
    edit_users(&sandbox, |at, cells| {
        cells[1] = if at == 0 { "" } else { ["no", "yes"][roll(2)] }.into()
    });
    let flags = "--label churned --categorical user --dropout 0 --epochs 30 --no-baselines";
    let training = sandbox.json(&format!("train {USERS} {flags} -o m"));

    edit_users(&sandbox, |at, cells| {
        if at == 0 {
            cells[1] = "no".into();
        }
    });
    reverse_rows(&sandbox, "users.csv");
    for part in ["train", "valid", "test"] {
        let evaluation = sandbox.json(&format!("eval m {USERS} --part {part}"));
        let reported = &training["splits"][part];
        assert_eq!(evaluation["count"], reported["count"]);
        assert!(
            (roc_auc(&evaluation) - roc_auc(reported)).abs() < 0.002,
            "{part}"
        );
    }
}

#[test]
fn a_part_of_data_with_other_ids_is_refused() {
    let sandbox = trained();
    for file in ["edges.csv", "users.csv"] {
        sandbox.write(
            file,
            sandbox.read(file).replace("\nu", "\nv").replace(",u", ",v"),
        );
    }
    sandbox.fails(
        &format!("eval model.sinew {USERS} --part test"),
        1,
        &["--part", "--split"],
    );
    assert_eq!(
        sandbox.json(&format!("eval model.sinew {USERS}"))["count"],
        200
    );
}

#[test]
fn training_rows_are_counted_in_a_score_of_all_rows_and_refused_in_a_test_part() {
    let sandbox = trained();
    let all = sandbox.ok(&format!("eval model.sinew {USERS}"));
    assert_holds(&all.stderr, &["trained on 120 of the 200 rows"]);
    let line = format!("eval model.sinew {USERS} --part test --split part");
    sandbox.fails(&line, 1, &["--split", "was trained on"]);
}

#[test]
fn a_model_holds_no_id_as_text() {
    let model = trained().bytes("model.sinew");
    assert!(!model.windows(4).any(|bytes| bytes == b"u199"));
}

#[test]
fn held_out_links_stay_held_out_when_the_graph_changes() {
    let random = edges(300, 3000, 1);
    let nodes = table("user", 300, |at| format!("u{at}"));
    let sandbox = Sandbox::with(&[("edges.csv", &edge_file(&random)), ("users.csv", &nodes)]);
    let training = sandbox.json(&format!(
        "train {USERS} --task link --categorical user {QUICK} -o m"
    ));
    assert_eq!(training["splits"]["test"]["count"], 300);

    // A new split would hold out a tenth of these, 400, and most of them would be training edges.
    sandbox.write("edges.csv", edge_file(&edges(300, 4000, 1)));
    reverse_rows(&sandbox, "edges.csv");
    reverse_rows(&sandbox, "users.csv");
    for (part, count) in [("test", 300), ("valid", 150), ("train", 3550)] {
        assert_eq!(
            sandbox.json(&format!("eval m {USERS} --part {part}"))["count"],
            count
        );
    }

    // In a graph that it has not seen, any edge can be held out.
    let other: Vec<_> = (0..900)
        .map(|at| (at % 300, (at + 1 + at / 300) % 300))
        .collect();
    let other: Vec<_> = other
        .into_iter()
        .filter(|&(a, b)| !random.contains(&(a.min(b), a.max(b))))
        .collect();
    sandbox.write("edges.csv", edge_file(&other));
    assert_eq!(
        sandbox.json(&format!("eval m {USERS}"))["count"],
        (other.len() + 5) / 10
    );
}

#[test]
fn a_part_of_rows_without_ids_is_refused_once_they_are_renumbered() {
    let write = |sandbox: &Sandbox, shift: usize| {
        let row = |node: usize| ((node + shift) % 60) as i64;
        let pairs = edges(60, 200, 1);
        let ends: Vec<_> = pairs.iter().flat_map(|&(a, b)| [row(a), row(b)]).collect();
        let labels: Vec<_> = (0..60).map(|at| ((at + 60 - shift) % 2) as i64).collect();
        let ends = Tensor::from_slice(&ends, [200, 2]).unwrap();
        let labels = Tensor::new(labels).unwrap();
        write_npz(sandbox.path("g.npz"), [("edges", &ends), ("y", &labels)]).unwrap();
    };
    let sandbox = Sandbox::new();
    write(&sandbox, 0);
    sandbox.ok(&format!("train g.npz {QUICK} -o m"));
    assert_eq!(sandbox.json("eval m g.npz --part test")["count"], 12);
    write(&sandbox, 7);
    sandbox.fails("eval m g.npz --part test", 1, &["no ids", "--split"]);
}
