//! The commands that the manual shows, run in order on small files of the names that they use.

use std::fs;
use std::path::Path;

use crate::fixtures::{dice, table, users};
use crate::sandbox::{Ran, Sandbox};

fn read(path: &str) -> Vec<u8> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    fs::read(root.join(path)).unwrap()
}

/// A folder with every file that the manual's commands read.
fn files() -> Sandbox {
    let sandbox = users();
    sandbox.write("new_edges.csv", "from,to\nann,bo\n");
    sandbox.write(
        "new_users.csv",
        "user,age,spend,plan\nann,30,1060.5,pro\nbo,40,1080.5,free\n",
    );
    sandbox.write("pairs.csv", "from,to\nu0,u2\n");

    let mut roll = dice(3);
    let payments = table("from,to,amount,paid_at,fraud", 120, |at| {
        let date = format!("2024-{:02}-{:02}", 1 + at / 20, 1 + at % 20);
        let fraud = ["no", "no", "yes"][at % 3];
        format!("u{},u{},{},{date},{fraud}", roll(20), roll(20), roll(500))
    });
    sandbox.write("payments.csv", payments);
    let ratings = table("user,movie", 300, |at| format!("{},{}", at / 10, roll(40)));
    sandbox.write("ratings.csv", ratings);

    let assays = table("smiles,solubility,NR-AR,NR-ER,SR-p53", 40, |at| {
        let smiles = "C".repeat(1 + at / 2) + ["O", "N"][at % 2];
        format!("{smiles},-{at}.5,{},{},{}", at % 2, roll(2), roll(2))
    });
    sandbox.write("assays.csv", assays);
    sandbox.write("library.csv", "smiles\nCCCO\nc1ccccc1\n");

    for name in ["gcn.onnx", "inputs.safetensors", "expected.safetensors"] {
        sandbox.write(name, read(&format!("tests/onnx/guide/{name}")));
    }
    sandbox
}

/// The words of a command, as a shell splits them.
fn words(line: &str) -> Vec<&str> {
    let command = line.split_once(" #").map_or(line, |(command, _)| command);
    let parts = command.split('"').enumerate();
    let words = parts.flat_map(|(at, part)| match at % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    words.collect()
}

/// Runs each line of a page that starts with `sinew` or with its launcher. Trainings are cut short.
fn run(page: &str) -> Sandbox {
    let sandbox = files();
    let text = String::from_utf8(read(page)).unwrap();
    // A launcher's job gives the same as one process, which the tests of `ranks` check.
    let is_launched = |line: &str| line.starts_with("mpirun ") || line.starts_with("srun ");
    let lines = text
        .lines()
        .filter(|line| line.starts_with("sinew ") || is_launched(line));
    let lines = Vec::from_iter(lines.filter_map(|line| Some(line.split_once("sinew ")?.1)));
    assert!(!lines.is_empty(), "{page} has no commands");
    for line in lines {
        let mut words = words(line);
        if words[0] == "train" {
            for short in [["--effort", "quick"], ["--epochs", "1"]] {
                if !words.contains(&short[0]) {
                    words.extend(short);
                }
            }
            words.push("--no-baselines");
        }
        let ran = Ran::from(sandbox.command("").args(words).output().unwrap());
        assert_eq!(ran.status, Some(0), "sinew {line}: {}", ran.stderr);
    }
    sandbox
}

#[test]
fn the_readmes_commands_run() {
    run("README.md");
}

#[test]
fn the_commands_on_the_programs_pages_run() {
    for page in [
        "commands",
        "distributed",
        "edges",
        "models",
        "molecules",
        "training",
    ] {
        run(&format!("docs/program/{page}.md"));
    }
}

#[test]
fn the_command_that_checks_an_exported_model_runs() {
    run("docs/rust/onnx.md");
}

#[test]
fn the_commands_on_databases_score_each_customer_at_two_times() {
    let sandbox = run("docs/program/databases.md");
    let scores = sandbox.read("scores.csv");
    assert!(scores.starts_with("id,prediction,p_false,p_true\n"));
    assert_eq!(scores.lines().count(), 1001);
    assert_ne!(sandbox.read("june.csv"), scores);
}
