//! Sampling in training, validation and prediction, and predicting only some rows.

use serde_json::json;

use crate::fixtures::table;
use crate::sandbox::{Ran, Sandbox, assert_has, test_score};

const DATA: &str = "edges.csv --nodes nodes.csv";
const TRAIN: &str = "train edges.csv --nodes nodes.csv --label y --numeric x --effort quick --hidden 8 --no-baselines";

/// A ring of 300 with short chords, so that a neighbourhood is a small part of it. Node 0 is a hub of the first 100.
fn sandbox() -> Sandbox {
    let edge = |at: usize| match (at / 300, at % 300) {
        (0, node) => format!("n{node},n{},1", (node + 1) % 300),
        (1, node) => format!("n{node},n{},2", (node + 2 + node % 3) % 300),
        (_, node) => format!("n0,n{},3", node + 5),
    };
    let node = |at: usize| {
        let class = at / 30 % 2;
        format!(
            "n{at},{},{class}",
            class as f64 + (at * 37 % 11) as f64 / 8.0
        )
    };
    Sandbox::with(&[
        ("edges.csv", &table("from,to,w", 700, edge)),
        ("nodes.csv", &table("account,x,y", 300, node)),
        ("ids.txt", "n250\nn3\nn250\nn199\n"),
    ])
}

/// The listed rows get the probabilities that they get among all.
#[track_caller]
fn assert_only_agrees(sandbox: &Sandbox, flags: &str) {
    let all = sandbox.ok(&format!("predict m.sinew {DATA}"));
    let some = sandbox.ok(&format!("predict m.sinew {DATA} --only ids.txt"));
    let chance = |ran: &Ran, row: usize| ran.rows()[row + 1][2].parse::<f64>().unwrap();
    assert_eq!(some.rows().len(), 4);
    for (row, node) in [250, 3, 199].into_iter().enumerate() {
        assert_eq!(some.rows()[row + 1][0], format!("n{node}"));
        let difference = chance(&some, row) - chance(&all, node);
        assert!(
            difference.abs() < 1e-5,
            "{flags}: n{node} is off by {difference}"
        );
    }
}

#[test]
fn listed_ids_get_what_they_get_in_the_whole_graph() {
    let sandbox = sandbox();
    for flags in [
        "--model sage --layers 3 --residual --neighbour-labels",
        "--model sage --layers 1 --no-residual --directed",
        "--model gcn --layers 2 --no-residual",
        "--model gcn --layers 2 --weight w",
        "--model gat --layers 2 --weight w",
        "--model gin --layers 2",
        "--model appnp",
        "--model gcn --fanout 2,2",
        "--model gcn --sampling --fanout 2,2 --weight w",
        "--model sage --sampling --fanout 2,2 --neighbour-labels",
    ] {
        sandbox.ok(&format!("{TRAIN} {flags} --epochs 4 -o m.sinew"));
        assert_only_agrees(&sandbox, flags);
    }
}

#[test]
fn a_list_may_have_a_header_and_an_unknown_id_is_never_taken_for_one() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{TRAIN} --epochs 1 -o m.sinew"));
    let line = format!("predict m.sinew {DATA} --only ids.csv");
    for list in ["n7\n", "id\nn7\n", "Account\nn7\n", "why;account\nnew;n7\n"] {
        sandbox.write("ids.csv", list);
        let predicted = sandbox.ok(&line);
        assert_eq!(
            Vec::from_iter(predicted.rows().iter().map(|row| row[0])),
            ["id", "n7"]
        );
    }
    sandbox.write("ids.csv", "m7\nn8\n");
    sandbox.fails(&line, 1, &["ids.csv", "\"m7\""]);
    sandbox.fails(&format!("{line} -o ids.csv"), 1, &["would be lost"]);
}

#[test]
fn a_sampled_model_learns_and_repeats_at_any_number_of_threads() {
    let sandbox = sandbox();
    let line = |threads| {
        format!(
            "{TRAIN} --sampling --batch-size 32 --epochs 15 --threads {threads} -o {threads}.sinew"
        )
    };
    let trained = sandbox.json(&line(1));
    assert!(test_score(&trained, "roc_auc") > 0.9);
    sandbox.ok(&line(3));
    assert_eq!(sandbox.bytes("1.sinew"), sandbox.bytes("3.sinew"));
    let scored = sandbox.json(&format!("eval 1.sinew {DATA} --part test"));
    assert_has(
        &scored,
        json!({ "metrics": trained["splits"]["test"]["metrics"] }),
    );
    let links = format!("train {DATA} --task link --effort quick --sampling --epochs 2");
    assert_has(
        &sandbox.json(&links)["options"],
        json!({ "sampling": true }),
    );
}

/// The file holds no samples, so this also pins the edges that the hub keeps, and the draws from them.
#[test]
fn a_stored_sampled_model_predicts_as_it_did() {
    let sandbox = sandbox();
    let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored");
    // The two draw the hub's edges in different ways.
    for (name, recorded) in [
        ("model-sampled.sinew", [0.085_094_035, 0.160_559_01]),
        ("model-accumulated.sinew", [0.369_41, 0.373_351_42]),
    ] {
        sandbox.write("m.sinew", std::fs::read(stored.join(name)).unwrap());
        let predicted = sandbox.ok(&format!("predict m.sinew {DATA}"));
        for (node, recorded) in [0, 7].into_iter().zip(recorded) {
            let found: f64 = predicted.rows()[node + 1][3].parse().unwrap();
            assert!((found - recorded).abs() < 1e-5, "{name}, n{node}: {found}");
        }
    }
}
