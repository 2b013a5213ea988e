//! Link prediction.

use serde_json::json;

use crate::fixtures::{QUICK, edge_file, edges, table, trained};
use crate::sandbox::{Sandbox, assert_has, test_score};

/// A graph of ten separate groups, and a link model `m` of it.
fn linked() -> Sandbox {
    let sandbox = Sandbox::with(&[("e.csv", &edge_file(&edges(100, 300, 10)))]);
    sandbox.ok(&format!("train e.csv --task link {QUICK} -o m"));
    sandbox
}

#[test]
fn links_are_split_85_5_10_and_trained_by_gcn_without_weight_decay() {
    let training = linked().json("train e.csv --task link --epochs 2");
    let splits =
        json!({ "train": { "count": 255 }, "valid": { "count": 15 }, "test": { "count": 30 } });
    assert_has(
        &training,
        json!({ "task": "link", "level": "link", "metric": "roc_auc", "splits": splits }),
    );
    assert_has(
        &training["options"],
        json!({ "model": "gcn", "weight_decay": 0.0 }),
    );
    assert!(training["baselines"]["common_neighbours"]["metrics"]["roc_auc"].as_f64() > Some(0.9));
}

#[test]
fn on_a_random_graph_the_test_roc_auc_is_about_a_half() {
    // Both directions are listed, so hiding only one would leak the other.
    let both: Vec<_> = edges(600, 2400, 1)
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .collect();
    let sandbox = Sandbox::with(&[("e.csv", &edge_file(&both))]);
    for direction in ["--undirected", "--directed"] {
        let training = sandbox.json(&format!(
            "train e.csv {direction} --task link --epochs 20 --hidden 16"
        ));
        assert!(
            (test_score(&training, "roc_auc") - 0.5).abs() < 0.08,
            "{training}"
        );
    }
}

#[test]
fn top_gives_each_node_its_best_new_links_with_the_scores_of_pairs() {
    let sandbox = linked();
    let top = sandbox.ok("predict m e.csv --top 3");
    let known = sandbox.read("e.csv");
    let rows = top.rows();
    assert_eq!(
        (rows.len(), &rows[0][..]),
        (301, &["source", "target", "score"][..])
    );
    let score = |row: &Vec<&str>| row[2].parse::<f64>().unwrap();
    for best in rows[1..].chunks(3) {
        assert!(
            best.iter()
                .all(|row| row[0] == best[0][0] && row[0] != row[1])
        );
        assert!(best.is_sorted_by(|a, b| score(a) >= score(b)));
        let is_known = |a: &str, b: &str| known.contains(&format!("\n{a},{b}\n"));
        assert!(
            !best
                .iter()
                .any(|row| is_known(row[0], row[1]) || is_known(row[1], row[0]))
        );
    }
    sandbox.write("pairs.csv", &top.stdout);
    let again = sandbox.ok("predict m e.csv --pairs pairs.csv");
    assert_eq!(again.rows().len(), 301);
    for (a, b) in rows.iter().zip(again.rows()).skip(1) {
        assert!(a[..2] == b[..2] && (score(a) - score(&b)).abs() < 1e-5);
    }
}

#[test]
fn pairs_keep_their_order_and_repeats_with_or_without_a_header() {
    let sandbox = linked();
    let forms = [
        ("p.csv", "a,b\nu9,u1\nu1,u9\nu9,u1\n"),
        ("p.csv", "u9,u1\nu1,u9\nu9,u1\n"),
        ("p.txt", "u9 u1\nu1 u9\nu9 u1\n"),
        ("p.csv", "note;To;From\nx;u1;u9\nx;u9;u1\nx;u1;u9\n"),
    ];
    for (name, text) in forms {
        sandbox.write(name, text);
        let ran = sandbox.ok(&format!("predict m e.csv --pairs {name}"));
        let pairs: Vec<_> = ran.rows()[1..]
            .iter()
            .map(|row| row[..2].join(" "))
            .collect();
        assert_eq!(
            (pairs.join(", ").as_str(), ran.stderr.as_str()),
            ("u9 u1, u1 u9, u9 u1", ""),
            "{text}"
        );
    }
}

#[test]
fn a_pair_with_an_unknown_node_names_the_line_and_the_id() {
    let sandbox = linked();
    sandbox.write("p.csv", "a,b\nu1,u2\nu1,nobody\n");
    assert_eq!(
        sandbox
            .fails(
                "predict m e.csv --pairs p.csv",
                1,
                &["p.csv, line 3", "\"nobody\""]
            )
            .stdout,
        ""
    );
}

#[test]
fn pairs_and_top_go_with_link_models_alone() {
    let sandbox = linked();
    sandbox.fails("predict m e.csv", 1, &["--pairs", "--top"]);
    sandbox.fails("predict m e.csv --top 1 --pairs e.csv", 2, &["--pairs"]);
    trained().fails("predict model.sinew edges.csv --top 1", 1, &["--task link"]);
}

#[test]
fn no_negative_is_a_true_edge() {
    // In two cliques, half of all pairs are edges, and only those have neighbours in common.
    let cliques: Vec<_> = (0..40)
        .flat_map(|a| (a + 1..40).map(move |b| (a, b)))
        .filter(|(a, b)| a % 2 == b % 2)
        .collect();
    let sandbox = Sandbox::with(&[("e.csv", &edge_file(&cliques))]);
    for direction in ["--undirected", "--directed"] {
        let training = sandbox.json(&format!(
            "train e.csv {direction} --task link --epochs 1 --hidden 2"
        ));
        assert_eq!(
            training["baselines"]["common_neighbours"]["metrics"]["roc_auc"],
            1.0
        );
    }
}

#[test]
fn no_test_negative_is_trained_on() {
    // The graph is random and dense, and the network can learn pairs by heart. Had it met the test negatives, it
    // would tell them from the test edges, which it has not met.
    let nodes = table("id", 60, |at| format!("u{at}"));
    let sandbox = Sandbox::with(&[("e.csv", &edge_file(&edges(60, 885, 1))), ("n.csv", &nodes)]);
    let flags = "--model sage --layers 1 --dropout 0 --lr 0.05 --epochs 60 --patience 60 --runs 4 --no-baselines";
    let training = sandbox.json(&format!(
        "train e.csv --nodes n.csv --categorical id --task link {flags}"
    ));
    assert!(
        training["splits"]["train"]["metrics"]["roc_auc"].as_f64() > Some(0.8),
        "{training}"
    );
    assert!(
        (test_score(&training, "roc_auc") - 0.5).abs() < 0.08,
        "{training}"
    );
}

/// Only Linux counts mapped memory toward the limit on data.
#[cfg(target_os = "linux")]
#[test]
fn top_runs_in_less_memory_than_all_scores_would_take() {
    let ring = table("from,to", 6000, |at| format!("u{at},u{}", (at + 1) % 6000));
    let sandbox = Sandbox::with(&[("e.csv", &ring)]);
    sandbox.ok("train e.csv --task link --epochs 1 --hidden 2 --no-baselines -o m");
    // All 6,000 by 6,000 scores are 144 MB.
    let script = r#"ulimit -d 100000 && exec "$0" predict m e.csv --top 2 --threads 1"#;
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", script, env!("CARGO_BIN_EXE_sinew")])
        .current_dir(sandbox.path(""));
    let ran = crate::sandbox::Ran::from(shell.output().unwrap());
    assert_eq!(
        (ran.status, ran.rows().len()),
        (Some(0), 1 + 2 * 6000),
        "{}",
        ran.stderr
    );
}
