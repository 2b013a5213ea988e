//! Streams, files, exit statuses, CSV and JSON.

use serde_json::json;

use crate::fixtures::{QUICK, USERS, edit_users, trained, users};
use crate::sandbox::{Ran, Sandbox, assert_has, assert_holds};

#[test]
fn progress_and_warnings_go_to_standard_error_with_no_bars_off_a_terminal() {
    let ran = Sandbox::new().ok("train karate --epochs 3");
    assert_holds(&ran.stderr, &["Training sage", "warning: "]);
    assert!(!ran.stderr.contains(['\r', '\x1b']));
    assert!(!ran.stdout.contains("warning") && !ran.stdout.contains("Training sage"));
}

#[test]
fn quiet_leaves_only_the_result_and_errors() {
    let sandbox = Sandbox::new();
    let ran = sandbox.ok("train karate --epochs 3 --quiet -o m");
    assert!(ran.stderr.is_empty() && ran.stdout.contains("34 nodes"));
    assert_ne!(
        sandbox.json("--quiet train karate --epochs 3")["warnings"],
        json!([])
    );
    sandbox.fails("info nothing.csv -q", 1, &["nothing.csv"]);
}

#[test]
fn a_failure_leaves_the_old_file_whole_and_nothing_else() {
    let sandbox = trained();
    let model = sandbox.bytes("model.sinew");
    let files = sandbox.list("");
    sandbox.fails(
        &format!("train {USERS} --label churned --numeric plan -o model.sinew --report r.html"),
        1,
        &["plan"],
    );
    assert!(sandbox.bytes("model.sinew") == model && sandbox.list("") == files);
}

#[cfg(unix)]
#[test]
fn files_are_written_atomically_so_ctrl_c_leaves_the_old_one() {
    let ring = crate::fixtures::table("from,to", 5000, |at| format!("u{at},u{}", (at + 1) % 5000));
    let sandbox = Sandbox::with(&[("e.csv", &ring), ("out/top.csv", "old")]);
    sandbox.ok("train e.csv --task link --epochs 1 --hidden 2 --no-baselines -o m");
    let child = sandbox
        .command("predict m e.csv --top 4000 -o out/top.csv")
        .spawn()
        .unwrap();
    let size = |name: &String| {
        sandbox
            .path("out")
            .join(name)
            .metadata()
            .map_or(0, |file| file.len())
    };
    let is_writing = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        sandbox.list("out").iter().any(|name| size(name) > 3)
    });
    crate::sandbox::press_ctrl_c(&child);
    assert_eq!(
        (child.wait_with_output().unwrap().status.code(), is_writing),
        (Some(130), true)
    );
    assert_eq!(
        (sandbox.list("out"), sandbox.read("out/top.csv")),
        (vec!["top.csv".into()], "old".into())
    );
}

#[test]
fn an_output_path_that_cannot_be_written_fails_before_training() {
    for flag in ["-o", "--report", "--checkpoint"] {
        let ran = Sandbox::new().fails(
            &format!("train karate {flag} missing/file"),
            1,
            &["missing"],
        );
        assert!(!ran.stderr.contains("Training"));
    }
}

#[test]
fn an_output_never_replaces_an_input_or_another_output() {
    let sandbox = trained();
    let users = sandbox.read("users.csv");
    sandbox.fails(
        &format!("predict model.sinew {USERS} -o ./users.csv"),
        1,
        &["also an input"],
    );
    sandbox.fails(
        &format!("train {USERS} --label churned -o users.csv"),
        1,
        &["also an input"],
    );
    sandbox.fails(
        "train karate -o same --checkpoint ./same",
        1,
        &["another output"],
    );
    assert_eq!(sandbox.read("users.csv"), users);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = trained();
    for line in [
        &format!("embed model.sinew {USERS}"),
        "info karate",
        "info karate --json",
        "completions zsh",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(sandbox.command(line).stdout(writer).output().unwrap());
        assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""), "{line}");
    }
}

#[test]
fn a_closed_standard_error_does_not_stop_training() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Ran::from(
        Sandbox::new()
            .command("train karate --epochs 2")
            .stderr(writer)
            .output()
            .unwrap(),
    );
    assert!(ran.status == Some(0) && ran.stdout.contains("34 nodes"));
}

#[test]
fn an_error_exits_with_1_and_bad_usage_with_2() {
    let sandbox = Sandbox::new();
    sandbox.fails("info missing.csv", 1, &["error: missing.csv"]);
    for line in [
        "",
        "trian karate",
        "train",
        "train karate --model mlp",
        "train karate --epochs 0",
        "info karate --threads 0",
    ] {
        assert_eq!(sandbox.fails(line, 2, &["--help"]).stdout, "");
    }
}

#[test]
fn rows_follow_the_inputs_order() {
    let sandbox = trained();
    sandbox.write("e.csv", "from,to\n10,b\nb,2\n");
    sandbox.write(
        "n.csv",
        "user,age,plan\nb,30,pro\n2,31,pro\nz,32,pro\n10,33,pro\n",
    );
    for command in ["predict", "embed"] {
        let ran = sandbox.ok(&format!("{command} model.sinew e.csv --nodes n.csv"));
        assert_eq!(
            ran.rows().iter().map(|row| row[0]).collect::<Vec<_>>(),
            ["id", "b", "2", "z", "10"]
        );
    }
}

#[test]
fn a_file_gets_the_rows_of_standard_output_in_the_form_that_its_name_promises() {
    let sandbox = trained();
    let line = format!("predict model.sinew {USERS}");
    let rows = sandbox.ok(&line).stdout;
    assert_eq!(sandbox.ok(&format!("{line} -o p.csv")).stdout, "");
    sandbox.ok(&format!("{line} -o p.tsv"));
    assert_eq!(
        (sandbox.read("p.csv"), sandbox.read("p.tsv")),
        (rows.clone(), rows.replace(',', "\t"))
    );
    sandbox.fails(&format!("{line} -o p.xlsx"), 1, &[".csv"]);
}

#[test]
fn a_formula_stays_text_numbers_are_unchanged_and_raw_writes_every_cell_as_it_came() {
    let sandbox = trained();
    sandbox.write("e.csv", "from,to\n=1+1,-1\n");
    sandbox.write(
        "n.csv",
        "user,age,plan\n=1+1,30,pro\n-1,31,pro\n@home,32,pro\n",
    );
    for command in ["predict", "embed"] {
        for (flag, ids) in [
            ("", ["'=1+1", "-1", "'@home"]),
            ("--raw", ["=1+1", "-1", "@home"]),
        ] {
            let ran = sandbox.ok(&format!("{command} model.sinew e.csv --nodes n.csv {flag}"));
            assert_eq!(
                ran.rows()[1..].iter().map(|row| row[0]).collect::<Vec<_>>(),
                ids
            );
        }
    }
    sandbox.ok("convert e.csv -o safe.csv");
    sandbox.ok("convert e.csv -o raw.csv --raw");
    assert_eq!(
        [sandbox.read("safe.csv"), sandbox.read("raw.csv")],
        ["source,target\n'=1+1,-1\n", "source,target\n=1+1,-1\n"]
    );
}

#[test]
fn users_text_stays_text_in_the_terminal_the_json_and_the_report() {
    let sandbox = users();
    let classes = ["<b>x</b>&'", "\x1b[2J\u{9b}\u{202e}"];
    edit_users(&sandbox, |user, cells| cells[1] = classes[user % 2].into());
    sandbox.write(
        "users.csv",
        sandbox.read("users.csv").replace("churned", "<u>\x1b[1m"),
    );
    let train = format!("train {USERS} --label 2 --epochs 2 -o m --report r.html");
    let info = format!("info {USERS} --label 2");
    for line in [
        &train,
        &info,
        &format!("{info} --json"),
        "info m",
        &format!("eval m {USERS}"),
        "info \x1b.csv",
    ] {
        let ran = sandbox.run(line);
        let shown = ran.stdout + &ran.stderr;
        assert!(
            !shown.contains(['\x1b', '\u{9b}', '\u{202e}']) && shown.contains("1b"),
            "{line}: {shown:?}"
        );
    }
    assert_eq!(sandbox.json(&info)["classes"][classes[1]], 100);
    let page = sandbox.read("r.html");
    assert_holds(&page, &["&lt;b&gt;x&lt;/b&gt;&amp;&#39;", "&lt;u&gt;"]);
    assert!(!page.contains("<b>x") && !page.contains("<u>") && !page.contains('\x1b'));
}

#[test]
fn json_is_one_object_with_schema_command_and_warnings() {
    let sandbox = trained();
    let lines = [
        format!("info {USERS}"),
        format!("train {USERS} --label churned {QUICK}"),
        format!("eval model.sinew {USERS}"),
        format!("predict model.sinew {USERS} -o p.csv"),
        format!("embed model.sinew {USERS} -o e.csv"),
        format!("convert {USERS} -o g.csv"),
    ];
    for line in lines {
        let ran = sandbox.ok(&format!("{line} --json"));
        let shown: Vec<_> = ran
            .stderr
            .lines()
            .filter_map(|line| line.strip_prefix("warning: "))
            .collect();
        assert_has(
            &ran.json(),
            json!({ "schema": 1, "command": line.split(' ').next(), "warnings": shown }),
        );
    }
}

#[test]
fn the_json_of_train_has_its_keys_and_metrics_are_fractions() {
    let training = users().json(&format!(
        "train {USERS} --label churned --numeric age --epochs 3 -o m"
    ));
    assert_has(
        &training,
        json!({ "task": "classify", "level": "node", "metric": "roc_auc", "output": "m" }),
    );
    assert!(training["seconds"].as_f64() > Some(0.0) && training["verdict"].is_string());
    assert!((1..=3).contains(&training["best_epoch"].as_u64().unwrap()));
    for part in ["train", "valid", "test"] {
        let metrics = training["splits"][part]["metrics"].as_object().unwrap();
        assert_eq!(
            metrics.keys().collect::<Vec<_>>(),
            [
                "accuracy",
                "average_precision",
                "macro_f1",
                "precision",
                "recall",
                "roc_auc",
                "threshold"
            ]
        );
        assert!(
            metrics
                .values()
                .all(|value| (0.0..=1.0).contains(&value.as_f64().unwrap()))
        );
    }
}

#[test]
fn with_json_predict_and_embed_need_an_output_file() {
    for command in ["predict", "embed"] {
        let ran = Sandbox::new().fails(&format!("{command} m e.csv --json"), 2, &["-o"]);
        assert_has(
            &ran.json(),
            json!({ "schema": 1, "command": command, "error": { "kind": "usage" } }),
        );
    }
}

#[test]
fn a_failure_in_json_has_kind_message_file_and_line() {
    let sandbox = Sandbox::with(&[("e.csv", "x,y\na,b\nc,\n")]);
    let failure = sandbox.fails("info e.csv --json", 1, &[]).json();
    let error = json!({ "kind": "format", "file": "e.csv", "line": 3 });
    assert_has(
        &failure,
        json!({ "schema": 1, "command": "info", "warnings": [], "error": error }),
    );
    assert_holds(failure["error"]["message"].as_str().unwrap(), &["two ids"]);
}
