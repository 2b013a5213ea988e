//! Scripts rely on the flags and the JSON keys, so both are held against the lists in `promises/`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::commands::COMMANDS;
use crate::database_models::{CHURN, add_store};
use crate::fixtures::{USERS, add_saved_graph, table, users};
use crate::onnx::{add_network, shifted};
use crate::sandbox::Sandbox;

#[track_caller]
fn assert_promised(found: &BTreeSet<String>, name: &str, list: &str) {
    let promised: BTreeSet<_> = list
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(String::from)
        .collect();
    let lines = |a: &BTreeSet<String>, b| {
        a.difference(b)
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    let gone = lines(&promised, found);
    let new = lines(found, &promised);
    assert!(
        gone.is_empty(),
        "these were promised, and are gone or changed:\n{gone}"
    );
    assert!(
        new.is_empty(),
        "these are new; add them to promises/{name}, and they are kept for ever:\n{new}"
    );
}

#[test]
fn every_promised_argument_flag_and_value_is_there() {
    let mut found = BTreeSet::new();
    for command in COMMANDS.into_iter().chain([""]) {
        let help = Sandbox::new().ok(&format!("{command} -h")).stdout;
        let name = format!("sinew {command}");
        let name = name.trim();
        let mut position = 0;
        for line in help
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with(['-', '<']))
        {
            let mut flag = line.split("  ").next().unwrap().to_owned();
            if flag.starts_with('<') {
                position += 1;
                flag = format!("{position}: {flag}");
            }
            let values = line
                .split_once("[possible values: ")
                .map(|(_, values)| values.trim_end_matches(']'));
            found.extend(
                values
                    .iter()
                    .flat_map(|values| values.split(", "))
                    .map(|value| format!("{name} {flag} = {value}")),
            );
            found.insert(format!("{name} {flag}"));
        }
    }
    assert_promised(&found, "flags.txt", include_str!("promises/flags.txt"));
}

/// Adds the path and the type of every value but `null`, which any of them may be.
fn add_keys(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            return items
                .iter()
                .for_each(|item| add_keys(&format!("{path}[]"), item, found));
        }
        Value::Object(fields) => {
            let is_keyed_by_data = path.ends_with(".classes") || path.ends_with(".ops");
            for (key, field) in fields {
                // Every split, run and baseline has the same form, so one stands for all.
                let mut path = format!("{path}.{}", if is_keyed_by_data { "*" } else { key });
                if field.get("deviations").is_some() {
                    found.insert(format!("{path}: SCORES"));
                    path = "SCORES".into();
                }
                add_keys(&path, field, found);
            }
            return;
        }
    };
    found.insert(format!("{path}: {kind}"));
}

#[test]
fn every_promised_json_key_is_there_with_its_type() {
    let sandbox = users();
    add_network(&sandbox);
    add_store(&sandbox, "store", 112);
    add_saved_graph(&sandbox);
    sandbox.write(
        "edges.csv",
        table("from,to,calls", 199, |at| {
            format!("u{at},u{},{}", at + 1, 1 + at % 4)
        }),
    );
    sandbox.write("shop.bin", crate::typed::SHOP);
    sandbox.write("odd.onnx", shifted("Nope"));
    sandbox.write(
        "old.csv",
        table("user,age", 200, |at| format!("u{at},9000")),
    );
    let chain = |at: usize| format!("C{},{at}.5", "C".repeat(at));
    sandbox.write("smiles.csv", table("smiles,y", 10, chain));
    sandbox.write("bad.csv", "from,to\na,\n");
    let train = format!("train {USERS} --epochs 2 --hidden 4 --runs 2");
    let lines = [
        format!(
            "{train} --label churned --numeric age --weight calls --fanout 3 --report r.html -o m"
        ),
        format!("{train} --label spend -o amounts"),
        format!("{train} --task link"),
        format!("{train} --label churned,plan -o both"),
        format!("eval both {USERS}"),
        "train smiles.csv --smiles 1 --label y --pooling all --epochs 1 -o molecules".into(),
        "info molecules".into(),
        format!("info {USERS} --label churned"),
        "info m".into(),
        "info shop.bin".into(),
        "info shop --ignore orders.channel".into(),
        format!("train {CHURN} --epochs 1 --effort quick --no-baselines -o churn"),
        "info churn".into(),
        "info odd.onnx".into(),
        "info graph.sinew".into(),
        format!("eval m {USERS} --part test"),
        format!("eval amounts {USERS}"),
        format!("predict m {USERS} -o p.csv"),
        format!("embed m {USERS} -o e.csv"),
        format!("convert {USERS} -o g.graphml"),
        format!("partition {USERS} -o shares"),
        "run net.onnx all.npz --expect all.npz -o out.npy".into(),
        "completions bash".into(),
        "info bad.csv".into(),
        format!("{train} --label age"),
        "predict m edges.csv --nodes old.csv -o p.csv".into(),
    ];
    let mut found = BTreeSet::new();
    for line in lines {
        let mut object = sandbox.run(&format!("{line} --json")).json();
        let fields = object.as_object_mut().unwrap();
        let shared = Value::from_iter(
            ["schema", "command", "warnings"].map(|key| (key, fields.remove(key).unwrap())),
        );
        let name = match (fields.get("error"), fields.get("kind")) {
            (Some(_), _) => "failure".to_owned(),
            (_, Some(kind)) => format!("info({})", kind.as_str().unwrap()),
            _ => shared["command"].as_str().unwrap().to_owned(),
        };
        add_keys("all", &shared, &mut found);
        add_keys(&name, &object, &mut found);
    }
    assert_promised(&found, "keys.txt", include_str!("promises/keys.txt"));
}
