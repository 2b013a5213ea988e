//! `--device`

use std::io::Write;

use serde_json::json;

use crate::database_models::{CHURN, add_store};
use crate::fixtures::{USERS, dice, shapes, table, users};
use crate::sandbox::{Ran, Sandbox, assert_has, assert_holds};

const TRAIN: &str = "train karate --effort quick --no-baselines --epochs 3 --hidden 8";

#[test]
fn the_cpu_is_the_default() {
    let found = Sandbox::new().json(TRAIN);
    assert_has(
        &found["device"],
        json!({ "name": "cpu", "host_fallbacks": 0 }),
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_driver_is_an_error_that_names_the_way_out() {
    let sandbox = Sandbox::new();
    for device in ["gpu", "software"] {
        let mut command = sandbox.command(&format!("{TRAIN} --device {device} -o club.sinew"));
        let ran = Ran::from(
            command
                .env("VK_DRIVER_FILES", "none.json")
                .output()
                .unwrap(),
        );
        assert_eq!(ran.status, Some(1));
        assert_holds(&ran.stderr, &["--device cpu"]);
        assert!(!sandbox.path("club.sinew").exists());
    }
}

/// The kind and the name of the device to test on, unless there is no driver and none was asked for.
fn test_device() -> Option<(String, &'static str)> {
    let asked = std::env::var("SINEW_TEST_DEVICE");
    let kind = asked.as_deref().unwrap_or("software");
    match kind.parse::<sinew::tasks::DeviceKind>().unwrap().open() {
        Err(reason) if asked.is_err() => {
            _ = writeln!(std::io::stderr(), "skipped a test of --device: {reason}");
            None
        }
        device => Some((kind.into(), device.unwrap().name())),
    }
}

#[test]
fn a_model_that_was_trained_on_a_device_scores_the_same_on_the_cpu() {
    let Some((kind, name)) = test_device() else {
        return;
    };
    let sandbox = Sandbox::new();
    let device = json!({ "name": name, "host_fallbacks": 0 });
    let trained = sandbox.json(&format!("{TRAIN} --device {kind} -o club.sinew"));
    assert_eq!(trained["device"], device);
    let there = sandbox.json(&format!("eval club.sinew karate --device {kind}"));
    let here = sandbox.json("eval club.sinew karate");
    assert_eq!(
        (&there["device"], &here["device"]["name"]),
        (&device, &json!("cpu"))
    );
    assert!(here["metrics"]["accuracy"].is_number());
    assert_eq!(there["metrics"]["accuracy"], here["metrics"]["accuracy"]);
}

/// A tensor that a task forgets on the CPU is an error, so each kind of input and of loss is run once.
#[test]
fn every_kind_of_task_trains_and_predicts_wholly_on_a_device() {
    let Some((kind, _)) = test_device() else {
        return;
    };
    let sandbox = users();
    add_store(&sandbox, "store", 112);
    for (name, text) in shapes() {
        sandbox.write(name, text);
    }
    let mut roll = dice(4);
    let payments = table("from,to,day,amount,bad", 300, |at| {
        let day = format!("2024-{:02}-{:02}", 1 + at / 28, 1 + at % 28);
        let amount = 1 + roll(50);
        format!("u{},u{},{day},{amount},{}", roll(40), roll(40), amount > 25)
    });
    sandbox.write("payments.csv", payments);
    let purchases = table("user,item", 300, |_| format!("u{},i{}", roll(40), roll(30)));
    sandbox.write("purchases.csv", purchases);
    let molecules = table("smiles,heat,mass", 40, |at| {
        format!("C{}=O,{}.5,{at}.5", "C".repeat(at), roll(9))
    });
    sandbox.write("molecules.csv", molecules);
    let bags = table("id,feature", 400, |at| {
        format!("u{},w{}", at / 2, roll(300))
    });
    sandbox.write("bags.csv", bags);

    let paying = "payments.csv --nodes users.csv";
    let bagged = format!("{USERS} --sparse bags.csv");
    let churn = CHURN.trim_start_matches("store");
    let items = "--entity customers --predict list(orders.product_id) --within 7d";
    let tasks = [
        (USERS, "--label spend --numeric age --neighbour-labels", ""),
        (USERS, "--label churned,plan --numeric age --model gat", ""),
        (&bagged, "--label churned --model appnp", ""),
        (
            paying,
            "--label churned --weight amount --model gcn --sampling",
            "",
        ),
        (
            "payments.csv",
            "--label bad --numeric amount --time day",
            "",
        ),
        ("payments.csv", "--task link --time day", "--top 2"),
        ("purchases.csv", "--task link", "--top 2"),
        ("SHAPES", "", ""),
        ("molecules.csv", "--smiles smiles --label heat,mass", ""),
        ("store", churn, ""),
        ("store", items, ""),
    ];
    let brief = "--effort quick --no-baselines --epochs 1 --hidden 4";
    for (data, training, predicting) in tasks {
        for line in [
            format!("train {data} {training} {brief} -o m"),
            format!("predict m {data} {predicting} -o p.csv"),
        ] {
            let ran = sandbox.json(&format!("{line} --device {kind}"));
            assert_eq!(ran["device"]["host_fallbacks"], 0, "{line}");
        }
    }
}
