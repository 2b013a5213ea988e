//! Options, baselines, the verdict, checkpoints and the report.

use serde_json::json;

use crate::fixtures::{QUICK, USERS, edge_file, edges, edit_users, users, with_shapes, with_trees};
use crate::sandbox::{Sandbox, assert_has, assert_holds, test_score};

const CHURN: &str = "train edges.csv --nodes users.csv --label churned --numeric age";

#[test]
fn the_task_is_regress_if_any_label_is_a_fraction_else_classify() {
    let sandbox = users();
    let task =
        |flags| sandbox.json(&format!("train {USERS} --label {flags} {QUICK}"))["task"].clone();
    assert_eq!(
        [task("spend"), task("churned"), task("age --task regress")],
        ["regress", "classify", "regress"]
    );
}

#[test]
fn a_regression_is_scored_and_written_in_the_labels_units() {
    let sandbox = users();
    let training = sandbox.json(&format!(
        "train {USERS} --label spend --numeric age --epochs 60 -o m"
    ));
    let constant = training["baselines"]["constant"]["metrics"]["rmse"]
        .as_f64()
        .unwrap();
    assert!(
        constant > 15.0 && test_score(&training, "rmse") < constant / 4.0,
        "{training}"
    );
    let ran = sandbox.ok(&format!("predict m {USERS}"));
    assert_eq!(ran.rows()[0], ["id", "prediction"]);
    assert!(
        ran.rows()[1..]
            .iter()
            .all(|row| (1020.0..1140.0).contains(&row[1].parse::<f64>().unwrap()))
    );
}

#[test]
fn the_defaults_are_those_of_the_manual() {
    let nodes = json!({ "model": "sage", "layers": 2, "hidden": 64, "lr": 0.01, "dropout": 0.5, "weight_decay": 0.0005 });
    let graphs = json!({ "model": "gin", "layers": 3, "hidden": 64, "lr": 0.002, "dropout": 0.1, "weight_decay": 0.0 });
    let karate = Sandbox::new().json("train karate --effort quick --no-baselines");
    assert_has(&karate["options"], nodes);
    assert_has(
        &karate["options"],
        json!({ "batch_size": null, "epochs": 300, "patience": 50, "seed": 0, "runs": 1 }),
    );
    let shapes = with_shapes().json("train SHAPES --epochs 1");
    assert_has(&shapes["options"], graphs);
    assert_has(
        &shapes,
        json!({ "level": "graph", "options": { "batch_size": 32 } }),
    );
    assert_has(
        &with_trees().json("train reviews --epochs 1"),
        json!({ "options": { "model": "tree" } }),
    );
}

#[test]
fn every_flag_reaches_the_training() {
    let options = json!({
        "task": "classify", "model": "gcn", "layers": 3, "hidden": 5, "lr": 0.02, "dropout": 0.1, "weight_decay": 0.003,
        "batch_size": 16, "epochs": 2, "patience": 7, "seed": 9, "runs": 2, "metric": "macro_f1",
    });
    let flags = options
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| format!(" --{} {value}", key.replace('_', "-")));
    let training = users().json(&format!(
        "{CHURN} --fanout 4,3,2{}",
        flags.collect::<String>().replace('"', "")
    ));
    assert_has(&training["options"], options);
    assert_eq!(training["options"]["fanout"], json!([4, 3, 2]));
}

#[test]
fn every_model_trains_and_predicts() {
    let sandbox = users();
    for model in ["gcn", "sage", "gat", "gin", "appnp"] {
        let training = sandbox.json(&format!(
            "{CHURN} --model {model} --epochs 30 --hidden 16 --no-baselines -o m"
        ));
        assert!(test_score(&training, "roc_auc") > 0.9, "{training}");
        assert_eq!(sandbox.ok(&format!("predict m {USERS}")).rows().len(), 201);
    }
}

#[test]
fn the_metric_is_roc_auc_for_two_classes_accuracy_for_more_and_rmse_for_numbers() {
    let sandbox = users();
    let metric =
        |label| sandbox.json(&format!("train {USERS} --label {label} {QUICK}"))["metric"].clone();
    assert_eq!(
        ["churned", "plan", "spend"].map(metric),
        ["roc_auc", "accuracy", "rmse"]
    );
    sandbox.fails(
        &format!("{CHURN} --metric rmse"),
        1,
        &["--metric", "roc_auc"],
    );
}

#[test]
fn training_stops_when_patience_runs_out() {
    let training = users().json(&format!(
        "train {USERS} --label plan --numeric age --patience 4 --no-baselines"
    ));
    assert_eq!(
        training["runs"][0]["epochs"],
        training["best_epoch"].as_u64().unwrap() + 4
    );
}

#[test]
fn a_tie_on_the_metric_goes_to_the_lower_validation_loss() {
    let sandbox = users();
    let train = |epochs| {
        sandbox.json(&format!(
            "{CHURN} --categorical plan --lr 0.003 --no-baselines --epochs {epochs}"
        ))
    };
    edit_users(&sandbox, |user, cells| {
        cells[4] = ["a", "b"][user % 2].into()
    });
    let short = train(15);
    let long = train(25);
    assert!(
        [&short, &long]
            .iter()
            .all(|training| training["splits"]["valid"]["metrics"]["roc_auc"] == 1.0)
    );
    assert!(long["best_epoch"].as_u64() > Some(15));
}

#[test]
fn classes_that_are_nearly_all_different_suggest_regress() {
    let sandbox = users();
    edit_users(&sandbox, |user, cells| cells[1] = (7 * user).to_string());
    sandbox.fails(CHURN, 1, &["--task regress"]);
}

#[test]
fn several_runs_report_the_mean() {
    let sandbox = users();
    let score = |flags| {
        test_score(
            &sandbox.json(&format!("{CHURN} {QUICK} {flags}")),
            "roc_auc",
        )
    };
    let first = score("--seed 4");
    let second = score("--seed 5");
    assert!(first != second && (score("--seed 4 --runs 2") - (first + second) / 2.0).abs() < 1e-12);
    assert_holds(
        &sandbox.ok(&format!("{CHURN} {QUICK} --runs 2")).stdout,
        &["2 runs", " ± "],
    );
}

#[test]
fn any_number_of_threads_gives_the_same_model_file() {
    let sandbox = users();
    for threads in [1, 3] {
        sandbox.ok(&format!(
            "{CHURN} --epochs 3 --hidden 256 --no-baselines --threads {threads} -o m{threads}"
        ));
    }
    assert!(sandbox.bytes("m1") == sandbox.bytes("m3"));
}

#[test]
fn resume_continues_to_the_same_bits_also_with_more_epochs() {
    let sandbox = users();
    let unbroken = sandbox.json(&format!("{CHURN} --hidden 8 --epochs 12 -o unbroken"));
    sandbox.ok(&format!("{CHURN} --hidden 8 --epochs 5 --checkpoint c"));
    let resumed = sandbox.json(&format!(
        "{CHURN} --hidden 8 --epochs 12 --checkpoint c --resume -o resumed"
    ));
    assert!(sandbox.bytes("resumed") == sandbox.bytes("unbroken"));
    assert_eq!(resumed["baselines"], unbroken["baselines"]);
    sandbox.fails(
        &format!("{CHURN} --hidden 9 --checkpoint c --resume"),
        1,
        &["--hidden 8"],
    );
    sandbox.fails(&format!("{CHURN} --resume"), 2, &["--checkpoint"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_writes_the_checkpoint_and_resume_gives_the_bits_of_an_unbroken_run() {
    use crate::sandbox::{Ran, press_ctrl_c};

    let sandbox = users();
    let line = format!("{CHURN} --hidden 8 --patience 1000000 --no-baselines");
    let child = sandbox
        .command(&format!(
            "{line} --epochs 1000000 --checkpoint c -o m --json"
        ))
        .spawn()
        .unwrap();
    let written_as_training_goes = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        sandbox.path("c").exists()
    });
    // What is there afterwards must have been written on Ctrl-C.
    _ = std::fs::remove_file(sandbox.path("c"));
    press_ctrl_c(&child);
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(written_as_training_goes);
    assert_eq!(
        (ran.status, &ran.json()["error"]["kind"]),
        (Some(130), &json!("interrupted"))
    );
    assert_holds(&ran.stderr, &["--resume"]);
    assert_eq!(sandbox.list(""), ["c", "edges.csv", "users.csv"]);

    let stopped = ran
        .stderr
        .split("in epoch ")
        .nth(1)
        .unwrap()
        .split(|c: char| !c.is_ascii_digit())
        .next();
    let epochs = stopped.unwrap().parse::<usize>().unwrap() + 10;
    sandbox.ok(&format!(
        "{line} --epochs {epochs} --checkpoint c --resume -o resumed"
    ));
    sandbox.ok(&format!("{line} --epochs {epochs} -o unbroken"));
    assert!(sandbox.bytes("resumed") == sandbox.bytes("unbroken"));
}

#[test]
fn the_model_is_set_beside_baselines_on_the_same_split_and_the_graph_helped() {
    let training = users().json(&format!("{CHURN} --epochs 30"));
    let same = json!({ "count": 40 });
    assert_has(
        &training["baselines"],
        json!({ "constant": same, "no_edges": same, "neighbour_vote": same }),
    );
    assert_eq!(training["baselines"]["constant"]["metrics"]["roc_auc"], 0.5);
    assert_eq!(training["verdict"], "helped");
}

#[test]
fn the_graph_hurt_if_it_blurs_a_good_feature_and_is_unclear_if_nothing_changes() {
    let sandbox = users();
    sandbox.write("edges.csv", edge_file(&edges(200, 3000, 1)));
    edit_users(&sandbox, |user, cells| cells[2] = (user % 2).to_string());
    assert_eq!(
        sandbox.json(&format!("{CHURN} --model gcn --no-residual --epochs 30"))["verdict"],
        "hurt"
    );
    assert_holds(
        &sandbox.ok(&format!("{CHURN} --epochs 30")).stdout,
        &["It is unclear"],
    );
}

#[test]
fn no_baselines_skips_them_and_the_verdict() {
    let training = users().json(&format!("{CHURN} --epochs 2 --no-baselines"));
    assert_eq!(
        [&training["baselines"], &training["verdict"]],
        [&json!({}), &json!(null)]
    );
}

#[test]
fn the_report_is_one_self_contained_page() {
    let sandbox = users();
    let tasks = [
        ("--label churned", "Confusion matrix"),
        ("--label spend", "Residuals"),
        ("--task link", "common neighbours"),
    ];
    for (task, own_part) in tasks {
        sandbox.ok(&format!(
            "train {USERS} {task} --numeric age --epochs 3 --report r.html"
        ));
        let page = sandbox
            .read("r.html")
            .replace("xmlns=\"http://www.w3.org/2000/svg\"", "");
        assert_holds(
            &page,
            &[
                "Learning curves",
                "<polyline",
                "Beside the baselines",
                "Map of the embeddings",
                own_part,
            ],
        );
        assert!(page.matches("<circle").count() >= 200);
        for outside in ["http", "<script", "<link", "src=", "href=", "url(", "NaN"] {
            assert!(
                !page.replace("http-equiv", "").contains(outside),
                "{outside}"
            );
        }
    }
}
