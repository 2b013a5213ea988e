//! Running out of memory is an error like any other.

#![cfg(target_os = "linux")]

use crate::fixtures::{dice, table};
use crate::sandbox::{Ran, Sandbox};

fn run_within(sandbox: &Sandbox, mebibytes: usize, line: &str) -> Ran {
    let limit = format!("ulimit -v {}", mebibytes * 1024);
    let mut command = sandbox.command_after(&limit, &format!("{line} --json --threads 1"));
    // Otherwise each thread reserves 64 MiB of addresses if it can, and more memory may leave less.
    command
        .env("MALLOC_ARENA_MAX", "1")
        .output()
        .unwrap()
        .into()
}

#[test]
fn every_command_reports_a_lack_of_memory_and_leaves_no_file() {
    let mut roll = dice(3);
    let edges = table("from,to", 150_000, |_| {
        format!("u{},u{}", roll(150_000), roll(150_000))
    });
    let sandbox = Sandbox::with(&[("edges.csv", &edges)]);
    // What the program needs to start depends on how it was built.
    let starts = |&limit: &usize| run_within(&sandbox, limit, "info karate").status == Some(0);
    let floor = (8..1000).step_by(2).find(starts).unwrap();

    let link_training = "train edges.csv --task link --epochs 1 -o m";
    let cases = [
        ("info edges.csv", 0),
        ("convert edges.csv -o g.graphml", 0),
        (link_training, 4),
        (link_training, 16),
        (link_training, 64),
    ];
    for (line, spare) in cases {
        let ran = run_within(&sandbox, floor + spare, line);
        assert_eq!(ran.status, Some(1), "{line}: {}", ran.stderr);
        assert_eq!(ran.json()["error"]["kind"], "out_of_memory", "{line}");
        assert_eq!(sandbox.list("."), ["edges.csv"]);
    }
}
