//! Links between users and items.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fixtures::{QUICK, dice, table};
use crate::sandbox::{Sandbox, assert_has, test_score};

const SHORT: &str = "--task link --epochs 15 --hidden 16 --top 5";

/// 80 users each buy 8 of 60 items, all from the same one of `tastes` shelves.
fn purchases(tastes: usize) -> Vec<(usize, usize)> {
    let mut roll = dice(3);
    let mut pairs = Vec::new();
    for user in 0..80 {
        let mut items = BTreeSet::new();
        while items.len() < 8 {
            items.insert(roll(60 / tastes) * tastes + user % tastes);
        }
        pairs.extend(items.into_iter().map(|item| (user, item)));
    }
    pairs
}

fn shop(tastes: usize) -> Sandbox {
    let pairs = purchases(tastes);
    let row = |at: usize| format!("u{},i{}", pairs[at].0, pairs[at].1);
    Sandbox::with(&[("buys.csv", &table("user,item", pairs.len(), row))])
}

fn popularity(training: &Value) -> f64 {
    let metrics = &training["baselines"]["popularity"]["metrics"];
    metrics["ndcg_at_k"].as_f64().unwrap()
}

#[test]
fn tastes_are_learnt_and_beat_popularity() {
    let sandbox = shop(5);
    for flags in ["", "--directed", "--batch-size 64"] {
        let training = sandbox.json(&format!("train buys.csv {SHORT} {flags} -o m"));
        let expected = json!({ "task": "link", "metric": "ndcg_at_k", "verdict": "helped" });
        assert_has(&training, expected);
        assert!(test_score(&training, "recall_at_k") > 0.7, "{training}");
        assert!(popularity(&training) < 0.2, "{training}");
        let test = &training["splits"]["test"];
        let expected = json!({ "count": 64, "metrics": test["metrics"] });
        assert_has(&sandbox.json("eval m buys.csv"), expected);
    }
    // Every unseen item is among the first 60.
    assert_eq!(
        sandbox.json("eval m buys.csv --top 60")["metrics"]["recall_at_k"],
        1.0
    );
}

#[test]
fn random_purchases_score_chance_and_the_graph_does_not_help() {
    let training = shop(1).json(&format!("train buys.csv {SHORT}"));
    // 5 of about 53 unseen items are recommended.
    assert!(test_score(&training, "recall_at_k") < 0.2, "{training}");
    assert_ne!(training["verdict"], "helped");
}

#[test]
fn each_user_gets_items_that_it_does_not_have() {
    let sandbox = shop(5);
    sandbox.ok(&format!("train buys.csv {SHORT} --no-baselines -o m"));
    // A user that training never saw is known by its items.
    let known = sandbox.read("buys.csv") + "new,i2\nnew,i7\n";
    sandbox.write("buys.csv", &known);
    let top = sandbox.ok("predict m buys.csv --top 3");
    let rows = top.rows();
    assert_eq!(
        (rows.len(), &rows[0][..]),
        (1 + 81 * 3, &["source", "target", "score"][..])
    );
    for row in &rows[1..] {
        assert!(!row[0].starts_with('i') && row[1].starts_with('i'));
        assert!(!known.contains(&format!("\n{},{}\n", row[0], row[1])));
    }
    let shelf = |row: &Vec<&str>| row[1][1..].parse::<usize>().unwrap() % 5;
    assert!(
        rows[241..]
            .iter()
            .all(|row| row[0] == "new" && shelf(row) == 2)
    );
    assert_eq!(sandbox.ok("predict m buys.csv").rows().len(), 1 + 81 * 5);

    sandbox.write("pairs.csv", &top.stdout);
    let again = sandbox.ok("predict m buys.csv --pairs pairs.csv");
    let score = |row: &Vec<&str>| row[2].parse::<f64>().unwrap();
    for (a, b) in rows.iter().zip(again.rows()).skip(1) {
        assert!(a[..2] == b[..2] && (score(a) - score(&b)).abs() < 1e-5);
    }
    sandbox.write("pairs.csv", "user,item\nu1,u2\n");
    sandbox.fails("predict m buys.csv --pairs pairs.csv", 1, &["one type"]);
    assert_eq!(sandbox.ok("embed m buys.csv").rows().len(), 1 + 81 + 60);
}

#[test]
fn two_types_that_share_their_ids_score_as_if_they_did_not() {
    let sandbox = shop(5);
    let apart = sandbox.json(&format!("train buys.csv {SHORT} --no-baselines"));
    let pairs = purchases(5);
    let row = |at: usize| format!("{},{}", pairs[at].0, pairs[at].1);
    sandbox.write("buys.csv", table("user,item", pairs.len(), row));
    let line = format!("train buys.csv {SHORT} --no-baselines --node-types user,item -o m");
    let shared = sandbox.json(&line);
    assert!(test_score(&shared, "recall_at_k") > test_score(&apart, "recall_at_k") - 0.15);
    let top = sandbox.ok("predict m buys.csv --top 1");
    let is_item = |row: &Vec<&str>| row[1].parse::<usize>().unwrap() < 60;
    assert!(top.rows().len() == 81 && top.rows()[1..].iter().all(is_item));
}

#[test]
fn an_item_without_edges_is_recommended_by_its_features() {
    let sandbox = shop(5);
    let items = table("item,shelf", 65, |item| format!("i{item},s{}", item % 5));
    sandbox.write("items.csv", items);
    let data = "buys.csv --nodes items.csv";
    let flags = "--node-types user,item --categorical shelf --no-baselines";
    sandbox.ok(&format!("train {data} {SHORT} {flags} -o m"));
    sandbox.write(
        "pairs.csv",
        table("user,item", 5, |at| format!("u3,i{}", 60 + at)),
    );
    let scores = sandbox.ok(&format!("predict m {data} --pairs pairs.csv"));
    let mut rows = scores.rows().split_off(1);
    rows.sort_by(|a, b| {
        b[2].parse::<f64>()
            .unwrap()
            .total_cmp(&a[2].parse().unwrap())
    });
    assert_eq!(rows[0][1], "i63");
}

#[test]
fn one_name_makes_the_ends_one_type_and_then_nothing_is_ranked() {
    let sandbox = shop(1);
    let line = format!("train buys.csv --task link {QUICK} --node-types node");
    assert_eq!(sandbox.json(&line)["metric"], "roc_auc");
    sandbox.fails(&format!("{line} --top 5"), 1, &["--top", "two types"]);
}

#[test]
fn a_recommender_is_the_same_at_any_thread_count_and_after_resuming() {
    let sandbox = shop(5);
    let line = "train buys.csv --task link --hidden 8 --no-baselines";
    sandbox.ok(&format!("{line} --epochs 4 --threads 1 -o whole"));
    sandbox.ok(&format!("{line} --epochs 2 --threads 3 --checkpoint c"));
    sandbox.ok(&format!(
        "{line} --epochs 4 --threads 2 --checkpoint c --resume -o resumed"
    ));
    assert!(sandbox.bytes("whole") == sandbox.bytes("resumed"));
}
