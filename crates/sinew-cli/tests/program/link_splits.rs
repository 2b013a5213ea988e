//! Which edges a link model is trained and scored on.

use serde_json::json;

use crate::fixtures::{QUICK, dice, edge_file, edges, table};
use crate::sandbox::{Sandbox, assert_has, assert_holds};

/// 400 edges, whose column `part` is `parts[n % parts.len()]`.
fn with_parts(parts: &[&str]) -> String {
    let pairs = edges(100, 400, 1);
    table("from,to,part", 400, |at| {
        format!(
            "u{},u{},{}",
            pairs[at].0,
            pairs[at].1,
            parts[at % parts.len()]
        )
    })
}

#[test]
fn a_column_splits_links_and_eval_repeats_its_scores() {
    let cases = [
        (&["train", "train", "valid", "test"][..], [200, 100, 100]),
        (&["train", "train", "train", "test"], [285, 15, 100]),
        (&["train", "", "valid", "test"], [100, 100, 100]),
    ];
    for (parts, counts) in cases {
        let sandbox = Sandbox::with(&[("e.csv", &with_parts(parts))]);
        let training = sandbox.json(&format!("train e.csv --task link --split 3 {QUICK} -o m"));
        for (part, count) in ["train", "valid", "test"].into_iter().zip(counts) {
            let metrics = &training["splits"][part]["metrics"];
            let expected = json!({ "count": count, "metrics": metrics });
            assert_has(
                &sandbox.json(&format!("eval m e.csv --part {part}")),
                expected,
            );
        }
    }
}

#[test]
fn a_held_out_edge_whose_reverse_is_trained_on_is_left_out() {
    let (a, b) = edges(100, 400, 1)[0];
    let listed = with_parts(&["train", "train", "valid", "test"]);
    let first = listed.replacen("part\n", &format!("part\nu{b},u{a},test\n"), 1);
    let sandbox = Sandbox::with(&[("e.csv", &first)]);
    for direction in ["--undirected", "--directed"] {
        let line = format!("train e.csv {direction} --task link --split part {QUICK}");
        let training = sandbox.json(&line);
        let splits = json!({ "train": { "count": 200 }, "test": { "count": 100 } });
        assert_has(&training["splits"], splits);
        assert_holds(&training["warnings"].to_string(), &["left out 1 of"]);
    }
}

#[test]
fn a_misspelt_part_names_its_line() {
    let sandbox = Sandbox::with(&[("e.csv", &with_parts(&["train", "tets"]))]);
    sandbox.fails(
        "train e.csv --task link --split part",
        1,
        &["e.csv, line 3", "tets"],
    );
}

#[test]
fn a_new_split_scores_no_edge_that_was_trained_on() {
    let sandbox = Sandbox::with(&[("e.csv", &with_parts(&["train", "train", "valid", "test"]))]);
    sandbox.ok(&format!(
        "train e.csv --task link --split part {QUICK} -o m"
    ));
    sandbox.write("e.csv", with_parts(&["train", "test", "valid", "test"]));
    let scored = sandbox.json("eval m e.csv");
    assert_eq!(scored["count"], 100);
    assert_holds(
        &scored["warnings"].to_string(),
        &["100 of the held-out edges"],
    );

    // Without the held-out edges and the column, only edges that are new can be scored.
    let trained = edges(100, 400, 1).into_iter().enumerate();
    let mut pairs = Vec::from_iter(trained.filter(|(at, _)| at % 4 < 2).map(|(_, pair)| pair));
    sandbox.write("e.csv", edge_file(&pairs));
    sandbox.fails("eval m e.csv", 1, &["trained on 200 of these 200"]);
    pairs.extend((0..50).map(|at| (at, 100 + at)));
    sandbox.write("e.csv", edge_file(&pairs));
    assert_eq!(sandbox.json("eval m e.csv")["count"], 5);
}

#[test]
fn a_copy_of_the_training_graph_under_other_ids_is_refused() {
    let pairs = edges(300, 1500, 1);
    let mut roll = dice(5);
    let ages = Vec::from_iter((0..300).map(|_| roll(1_000_000)));
    let write = |sandbox: &Sandbox, name: fn(usize) -> usize, kept: usize| {
        let renamed = pairs
            .iter()
            .rev()
            .take(kept)
            .map(|&(a, b)| (name(a), name(b)));
        sandbox.write("e.csv", edge_file(&Vec::from_iter(renamed)));
        sandbox.write(
            "n.csv",
            table("id,age", 300, |at| format!("u{},{}", name(at), ages[at])),
        );
    };
    let sandbox = Sandbox::with(&[("e.csv", &edge_file(&pairs))]);
    sandbox.write(
        "n.csv",
        table("id,age", 300, |at| format!("u{at},{}", ages[at])),
    );
    sandbox.ok(&format!("train e.csv --task link {QUICK} -o plain"));
    sandbox.ok(&format!(
        "train e.csv --nodes n.csv --numeric age --task link {QUICK} -o aged"
    ));

    let new_ids = |node| node + 1000;
    let swapped_ids = |node| (7 * node + 3) % 300;
    for name in [new_ids, swapped_ids] {
        for kept in [1500, 1480] {
            write(&sandbox, name, kept);
            sandbox.fails("eval plain e.csv", 1, &["other ids"]);
        }
        // With half of the edges gone, the features still give it away.
        write(&sandbox, name, 750);
        sandbox.fails("eval aged e.csv --nodes n.csv", 1, &["other ids"]);
    }
    write(&sandbox, |node| node, 1500);
    assert_eq!(sandbox.json("eval plain e.csv")["count"], 150);
}
