//! Labels on edges.

use serde_json::json;

use crate::fixtures::{QUICK, dice, edges, table};
use crate::sandbox::{Sandbox, assert_has, assert_holds, test_score};

const SHORT: &str = "--effort quick --epochs 40 --hidden 16";

/// 1,200 ratings among 60 nodes. `bad` and `stars` follow from the target alone, and `large` from `amount`.
fn ratings() -> Sandbox {
    let mut roll = dice(7);
    let rows = table("from,to,bad,stars,amount,large", 1200, |_| {
        let target = roll(60);
        let amount = roll(100);
        let bad = ["no", "yes"][target % 2];
        let stars = target % 5;
        format!(
            "u{},u{target},{bad},{stars}.5,{amount},{}",
            roll(60),
            amount > 49
        )
    });
    Sandbox::with(&[("e.csv", &rows)])
}

#[test]
fn a_class_is_learnt_from_the_labels_of_other_edges() {
    let sandbox = ratings();
    for flags in ["", "--directed", "--batch-size 256"] {
        let training = sandbox.json(&format!("train e.csv --label bad {SHORT} {flags} -o m"));
        assert_has(&training, json!({ "level": "edge", "verdict": "helped" }));
        assert!(test_score(&training, "roc_auc") > 0.97, "{training}");
        assert_eq!(training["importances"][0]["name"], "other edges' labels");
        let test = &training["splits"]["test"];
        let expected = json!({ "count": test["count"], "metrics": test["metrics"] });
        assert_has(&sandbox.json("eval m e.csv --part test"), expected);
    }
}

#[test]
fn dated_payments_get_advice_on_their_time_and_columns() {
    let mut roll = dice(3);
    let rows = table("from,to,paid_at,amount,channel,fraud", 200, |at| {
        let channel = ["card", "wire"][roll(2)];
        format!(
            "u{},u{},2025-01-{:02},{}.5,{channel},{}",
            roll(30),
            roll(30),
            1 + at / 10,
            roll(90),
            at % 2
        )
    });
    let sandbox = Sandbox::with(&[("e.csv", &rows)]);
    let advice = [
        "dates from 2025-01-01 to 2025-01-20",
        "--time paid_at --numeric amount --categorical channel",
    ];
    assert_holds(&sandbox.ok("info e.csv --label fraud").stdout, &advice);
    let warnings = [
        "name \"paid_at\" as the time",
        "no column of the edges is a feature",
    ];
    assert_holds(
        &sandbox
            .ok(&format!("train e.csv --label fraud {QUICK}"))
            .stderr,
        &warnings,
    );
    let advised = sandbox.json(&format!("train e.csv --label fraud {} {QUICK}", advice[1]));
    assert_eq!(advised["warnings"], json!([]));
}

#[test]
fn a_number_is_learnt_and_a_position_counts_the_ends() {
    let training = ratings().json(&format!("train e.csv --label 4 {SHORT} --no-baselines"));
    assert_eq!(training["task"], "regress");
    // The mean would miss by 1.4.
    assert!(test_score(&training, "rmse") < 0.5, "{training}");
}

#[test]
fn an_edges_own_column_is_a_feature_that_needs_no_graph() {
    let training = ratings().json(&format!(
        "train e.csv --label large --numeric amount {SHORT}"
    ));
    assert!(test_score(&training, "roc_auc") > 0.97, "{training}");
    assert_ne!(training["verdict"], "helped");
}

#[test]
fn several_labels_of_edges_are_learnt_together() {
    let sandbox = ratings();
    let flags = "--label bad,large --numeric amount --no-baselines -o m";
    let training = sandbox.json(&format!("train e.csv {SHORT} {flags}"));
    assert!(test_score(&training, "roc_auc") > 0.95, "{training}");
    let header = ["source", "target", "prediction_bad", "prediction_large"];
    assert_eq!(sandbox.ok("predict m e.csv").rows()[0][..4], header);
}

#[test]
fn predict_writes_every_listed_row_and_needs_no_labels() {
    let sandbox = ratings();
    sandbox.ok(&format!(
        "train e.csv --label bad {SHORT} --no-baselines -o m"
    ));
    let listed = sandbox.read("e.csv") + "u0,u7,,,,\n";
    sandbox.write("e.csv", &listed);
    let ran = sandbox.ok("predict m e.csv");
    let rows = ran.rows();
    assert_eq!(rows[0], ["source", "target", "prediction", "p_no", "p_yes"]);
    assert_eq!(
        (rows.len(), &rows[1201][..3]),
        (1202, &["u0", "u7", "yes"][..])
    );
    let mut lines = rows.iter().zip(listed.lines()).skip(1);
    assert!(lines.all(|(row, line)| line.starts_with(&format!("{},{},", row[0], row[1]))));

    sandbox.write("bare.csv", "from,to\nu1,u2\nu2,u1\nu1,u2\n");
    let bare = sandbox.ok("predict m bare.csv");
    assert!(bare.rows().len() == 4 && bare.stderr.contains("finds none"));
    assert_eq!(sandbox.ok("embed m e.csv").rows().len(), 61);
}

/// Each pair of nodes has three edges, one of them the reverse, that share the toss of a coin. So do self-loops.
fn tosses(flipped: usize) -> String {
    let mut pairs = edges(150, 900, 1);
    pairs.extend((0..50).map(|node| (node, node)));
    let mut roll = dice(9);
    let coins = Vec::from_iter((0..950).map(|pair| (roll(2) == 1) != (pair == flipped)));
    table("from,to,heads,part", 3 * 950, |at| {
        let (a, b) = pairs[at / 3];
        let (a, b) = if at % 3 == 1 { (b, a) } else { (a, b) };
        format!(
            "u{a},u{b},{},{}",
            coins[at / 3],
            ["train", "test", "valid"][at % 3]
        )
    })
}

#[test]
fn a_label_that_only_the_reverse_or_a_repeat_reveals_scores_chance() {
    let sandbox = Sandbox::with(&[("e.csv", &tosses(usize::MAX))]);
    for direction in ["--undirected", "--directed"] {
        let training = sandbox.json(&format!("train e.csv {direction} --label heads {SHORT}"));
        let baselines = training["baselines"].as_object().unwrap().values();
        for scores in baselines.chain([&training["splits"]["test"]]) {
            let auc = scores["metrics"]["roc_auc"].as_f64().unwrap_or(0.5);
            assert!((auc - 0.5).abs() < 0.12, "{training}");
        }
    }
}

#[test]
fn no_label_between_two_nodes_reaches_a_prediction_between_them() {
    let sandbox = Sandbox::with(&[("e.csv", &tosses(usize::MAX))]);
    sandbox.ok(&format!(
        "train e.csv --label heads --split part {QUICK} -o m"
    ));
    let before = sandbox.ok("predict m e.csv");
    for pair in [5, 920] {
        sandbox.write("e.csv", tosses(pair));
        let after = sandbox.ok("predict m e.csv");
        let own = 1 + 3 * pair..4 + 3 * pair;
        assert_eq!(before.rows()[own.clone()], after.rows()[own]);
        assert_ne!(before.stdout, after.stdout);
    }
}

#[test]
fn a_column_that_the_model_reads_cannot_be_the_label() {
    let sandbox = ratings();
    sandbox.fails(
        "train e.csv --label stars --weight stars",
        1,
        &["--label", "the weight"],
    );
    sandbox.fails(
        "train e.csv --label stars --numeric stars",
        1,
        &["--numeric", "the label"],
    );
}
