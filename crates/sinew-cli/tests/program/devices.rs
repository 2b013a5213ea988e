//! `--device`

use std::io::Write;

use serde_json::json;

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

#[test]
fn a_model_that_was_trained_on_a_device_scores_the_same_on_the_cpu() {
    let asked = std::env::var("SINEW_TEST_DEVICE");
    let kind = asked.as_deref().unwrap_or("software");
    let name = match kind.parse::<sinew::tasks::DeviceKind>().unwrap().open() {
        Err(reason) if asked.is_err() => {
            _ = writeln!(std::io::stderr(), "skipped the test of --device: {reason}");
            return;
        }
        device => device.unwrap().name(),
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
