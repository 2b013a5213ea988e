//! One model for several label columns.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, assert_holds, test_score};

const DATA: &str = "edges.csv --nodes nodes.csv";
const QUICK: &str = "--numeric x,y --layers 2 --hidden 16 --epochs 60 --dropout 0";

/// 200 nodes on a ring. Each label follows from `x` or `y`, `high` is blank in every fourth row, and `noise` is not
/// learnable.
fn sandbox() -> Sandbox {
    let mut nodes = String::from("id,x,y,high,size,noise,double,shifted,once\n");
    let mut edges = String::from("from,to\n");
    for node in 0..200 {
        let x = (node * 37 % 101) as f64 / 101.0;
        let y = (node * 53 % 89) as f64 / 89.0;
        let high = match node % 4 {
            0 => "",
            _ => ["no", "yes"][usize::from(x > 0.5)],
        };
        let size = ["small", "medium", "large"][(y * 3.0) as usize];
        let noise = node * node / 7 % 2;
        let once = u8::from(node == 5);
        let numbers = format!("{},{}", 2.0 * x, 1000.0 + 100.0 * y);
        nodes += &format!("n{node},{x},{y},{high},{size},{noise},{numbers},{once}\n");
        edges += &format!("n{node},n{}\n", (node + 1) % 200);
    }
    Sandbox::with(&[("nodes.csv", &nodes), ("edges.csv", &edges)])
}

fn metric(scores: &Value, label: usize, name: &str) -> f64 {
    scores["labels"][label]["metrics"][name].as_f64().unwrap()
}

#[test]
fn the_score_is_the_mean_of_the_labels_and_blanks_are_not_scored() {
    let sandbox = sandbox();
    let trained = sandbox.json(&format!(
        "train {DATA} {QUICK} --label high,noise -o m.sinew"
    ));
    let test = &trained["splits"]["test"];
    let each = [0, 1].map(|label| metric(test, label, "roc_auc"));
    assert!(each[0] > 0.9 && each[1] < 0.8, "{each:?}");
    assert!((test_score(&trained, "roc_auc") - (each[0] + each[1]) / 2.0).abs() < 1e-12);
    assert_has(&test["labels"][0], json!({ "name": "high", "count": 30 }));
    assert_has(&test["labels"][1], json!({ "name": "noise", "count": 40 }));
    assert_eq!(trained["baselines"]["constant"]["labels"][0]["count"], 30);

    let scored = sandbox.json(&format!("eval m.sinew {DATA} --part test"));
    assert_has(&scored, json!({ "count": 40, "labels": test["labels"] }));
    let text = sandbox.ok(&format!("eval m.sinew {DATA}")).stdout;
    assert_holds(&text, &["Label", "high", "150", "noise"]);
    let listing = |list| format!("eval m.sinew {DATA} --label {list}");
    sandbox.fails(&listing("noise,high"), 1, &["keep their order"]);
    sandbox.fails(&listing("high"), 1, &["2, not 1"]);
}

#[test]
fn each_label_has_its_own_classes_and_columns() {
    let sandbox = sandbox();
    let line = format!("train {DATA} {QUICK} --label high..size -o m.sinew --report r.html");
    assert_holds(
        &sandbox.ok(&line).stdout,
        &["2 labels: high, size", "Label, on the test"],
    );
    let predicted = sandbox.ok(&format!("predict m.sinew {DATA}"));
    let rows = predicted.rows();
    assert_eq!(
        rows[0].join(","),
        "id,prediction_high,prediction_size,p_high_no,p_high_yes,p_size_large,p_size_medium,p_size_small"
    );
    assert_eq!(rows[1][..3], ["n0", "no", "small"]);
    for row in &rows[1..] {
        let sum = |cells: &[&str]| {
            cells
                .iter()
                .map(|it| it.parse::<f64>().unwrap())
                .sum::<f64>()
        };
        assert!((sum(&row[3..5]) - 1.0).abs() < 1e-5 && (sum(&row[5..]) - 1.0).abs() < 1e-5);
    }
    let high = json!({ "name": "high", "classes": ["no", "yes"] });
    assert_eq!(sandbox.json("info m.sinew")["labels"][0], high);
}

#[test]
fn several_numbers_keep_their_own_units() {
    let sandbox = sandbox();
    let trained = sandbox.json(&format!(
        "train {DATA} {QUICK} --label double,shifted -o m.sinew"
    ));
    let test = &trained["splits"]["test"];
    // The labels' deviations are 0.58 and 29.
    assert!(
        metric(test, 0, "rmse") < 0.2 && metric(test, 1, "rmse") < 10.0,
        "{test}"
    );
    let predicted = sandbox.ok(&format!("predict m.sinew {DATA}"));
    let rows = predicted.rows();
    assert_eq!(rows[0], ["id", "prediction_double", "prediction_shifted"]);
    assert!((rows[1][2].parse::<f64>().unwrap() - 1000.0).abs() < 30.0);
}

#[test]
fn labels_that_do_not_go_together_are_refused_and_one_that_cannot_be_learnt_is_named() {
    let sandbox = sandbox();
    let line = |labels| format!("train {DATA} {QUICK} --no-baselines --label {labels}");
    sandbox.fails(
        &line("noise,double"),
        1,
        &["\"double\"", "\"noise\"", "--task regress"],
    );
    sandbox.fails(&line("high,x"), 1, &["\"x\" is the label"]);
    sandbox.fails(&line("high,nothing"), 1, &["--label", "\"nothing\""]);
    assert_holds(
        &sandbox.ok(&line("high,once")).stderr,
        &["in \"once\", no training row"],
    );
}
