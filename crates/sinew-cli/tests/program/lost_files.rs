//! No command loses a file or a result.

use std::fs::File;

use crate::fixtures::{QUICK, USERS, trained, users, with_shapes};
use crate::sandbox::{Ran, assert_holds};

#[test]
fn a_file_that_was_read_from_a_folder_is_an_input() {
    let sandbox = with_shapes();
    sandbox.ok(&format!("train SHAPES {QUICK} -o m"));
    let file = "SHAPES/SHAPES_A.txt";
    let before = sandbox.bytes(file);
    for command in [
        "predict m SHAPES -o",
        "embed m SHAPES -o",
        "convert SHAPES -o",
        "train SHAPES -o",
        "train SHAPES --report",
        "train SHAPES --checkpoint",
    ] {
        sandbox.fails(&format!("{command} {file}"), 1, &["also an input"]);
        assert!(sandbox.bytes(file) == before, "{command}");
    }
    sandbox.ok("predict m SHAPES -o SHAPES/scores.csv");
}

#[test]
fn a_checkpoint_replaces_nothing_but_a_finished_checkpoint() {
    let sandbox = trained();
    sandbox.write("notes", "keep me");
    for file in ["model.sinew", "notes"] {
        let before = sandbox.bytes(file);
        let line = format!("train karate {QUICK} --checkpoint {file}");
        sandbox.fails(&line, 1, &["--checkpoint", "would be lost"]);
        assert!(sandbox.bytes(file) == before);
    }
    for seed in [1, 2] {
        sandbox.ok(&format!(
            "train karate {QUICK} --seed {seed} --checkpoint c"
        ));
    }
}

#[test]
fn info_refuses_a_native_file_that_is_cut_short_or_altered() {
    let sandbox = users();
    sandbox.ok(&format!("train karate {QUICK} --checkpoint c -o m"));
    for file in ["c", "m"] {
        let whole = sandbox.bytes(file);
        let altered_at = |at: usize| {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            bytes
        };
        let cut_to = |length: usize| whole[..length].to_vec();
        // The name of the type starts at byte 14.
        for bytes in [
            cut_to(whole.len() / 2),
            cut_to(16),
            altered_at(whole.len() / 2),
            altered_at(15),
        ] {
            sandbox.write("bad.sinew", bytes);
            let ran = sandbox.fails("info bad.sinew", 1, &["damaged"]);
            assert!(!(ran.stdout + &ran.stderr).contains("--resume"));
        }
    }
}

#[cfg(unix)]
#[test]
fn an_output_that_names_standard_output_adds_to_its_file() {
    let sandbox = trained();
    for name in ["/dev/stdout", "/dev/fd/1"] {
        sandbox.write("log.txt", "earlier\n");
        let log = File::options().append(true).open(sandbox.path("log.txt"));
        let mut command = sandbox.command(&format!("predict model.sinew {USERS} -o {name}"));
        assert!(
            command
                .stdout(log.unwrap())
                .output()
                .unwrap()
                .status
                .success()
        );
        let log = sandbox.read("log.txt");
        assert!(log.starts_with("earlier\nid,prediction,"), "{name}");
        assert_eq!(log.lines().count(), 202);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_scores_are_printed_when_the_disk_is_full() {
    let sandbox = users();
    let line = format!("train karate {QUICK} -o /dev/full --report r.html");
    let ran = sandbox.fails(&line, 1, &["/dev/full", "No space left"]);
    assert_holds(&ran.stdout, &["ROC-AUC"]);
    let training = sandbox.fails(&format!("{line} --json"), 1, &[]).json();
    assert_eq!(training["splits"]["test"]["count"], 7);
    assert_eq!(training["error"]["kind"], "io");
    assert!(training["output"].is_null() && training["report"] == "r.html");
}

#[cfg(target_os = "linux")]
mod signals {
    use std::io::{BufRead, BufReader};
    use std::process::Child;
    use std::time::Duration;

    use super::*;
    use crate::sandbox::{Sandbox, send_signal};

    const ENDLESS: &str = "train karate --epochs 1000000 --patience 1000000 --checkpoint c --json";

    fn start_training(sandbox: &Sandbox, setup: &str) -> Child {
        let mut child = sandbox.command_after(setup, ENDLESS).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().starts_with("Training")));
        child
    }

    #[test]
    fn sigterm_and_sighup_stop_a_training_as_ctrl_c_does() {
        for signal in ["TERM", "HUP"] {
            let sandbox = Sandbox::new();
            // The tests themselves may run under `nohup`.
            let child = start_training(&sandbox, "set -- env --default-signal=HUP \"$@\"");
            send_signal(&child, signal);
            let ran = Ran::from(child.wait_with_output().unwrap());
            assert_eq!(ran.status, Some(130));
            assert_eq!(ran.json()["error"]["kind"], "interrupted");
            assert_eq!(sandbox.list("."), ["c"]);
        }
    }

    #[test]
    fn a_training_under_nohup_outlives_its_terminal() {
        let sandbox = Sandbox::new();
        let mut child = start_training(&sandbox, "trap '' HUP");
        send_signal(&child, "HUP");
        std::thread::sleep(Duration::from_millis(300));
        assert!(child.try_wait().unwrap().is_none());
        // A second request would end it at once, without this advice.
        send_signal(&child, "TERM");
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert_holds(&ran.stdout, &["--resume"]);
    }
}
