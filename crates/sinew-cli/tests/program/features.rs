//! Labels, features and splits, and what a model remembers of them.

use serde_json::{Value, json};

use crate::fixtures::{QUICK, USERS, edit_users, table, trained, users};
use crate::sandbox::{Sandbox, assert_has, assert_holds, column, test_score};

/// Trains the model `m` briefly, and describes it.
fn model(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!(
        "train {USERS} --label churned {flags} {QUICK} -o m"
    ));
    sandbox.json("info m")
}

fn feature_names(model: &Value) -> Vec<&str> {
    model["features"]
        .as_array()
        .unwrap()
        .iter()
        .map(|feature| feature["name"].as_str().unwrap())
        .collect()
}

fn counts(training: &Value) -> [u64; 3] {
    ["train", "valid", "test"].map(|part| training["splits"][part]["count"].as_u64().unwrap())
}

/// What the model `m` gives to nodes without edges that have these cells, without their ids.
fn predict_alone(sandbox: &Sandbox, header: &str, cells: &[&str]) -> (Vec<String>, String) {
    sandbox.write("none.csv", "from,to\n");
    sandbox.write(
        "new.csv",
        table(&format!("user,{header}"), cells.len(), |at| {
            format!("n{at},{}", cells[at])
        }),
    );
    let ran = sandbox.ok("predict m none.csv --nodes new.csv");
    (
        ran.rows()[1..]
            .iter()
            .map(|row| row[1..].join(","))
            .collect(),
        ran.stderr,
    )
}

#[test]
fn a_blank_label_means_unlabelled() {
    let sandbox = users();
    edit_users(&sandbox, |user, cells| cells[1].retain(|_| user < 100));
    assert_eq!(
        counts(&sandbox.json(&format!("train {USERS} --label churned {QUICK} -o m"))),
        [60, 20, 20]
    );
    assert_eq!(sandbox.ok(&format!("predict m {USERS}")).rows().len(), 201);
}

#[test]
fn a_table_has_no_label_of_its_own() {
    users().fails(&format!("train {USERS}"), 1, &["--label", "--task link"]);
}

#[test]
fn a_column_is_a_feature_only_if_named_and_without_any_they_are_the_degree_and_a_constant() {
    let sandbox = users();
    assert_eq!(feature_names(&model(&sandbox, "--numeric age")), ["age"]);
    assert_eq!(feature_names(&model(&sandbox, "")), [""; 0]);
    assert_holds(&sandbox.ok("info m").stdout, &["the degree and a constant"]);
    sandbox.write("star.csv", "from,to\nhub,a\nhub,b\n");
    let ran = sandbox.ok("embed m star.csv");
    let rows = ran.rows();
    assert!(rows[2][1..] == rows[3][1..] && rows[1][1..] != rows[2][1..]);
}

#[test]
fn a_range_of_columns_includes_both_ends() {
    assert_eq!(
        feature_names(&model(&users(), "--categorical age..plan")),
        ["age", "spend", "plan"]
    );
}

#[test]
fn the_label_cannot_be_a_feature() {
    users().fails(
        &format!("train {USERS} --label churned --categorical 2..5"),
        1,
        &["\"churned\" is the label"],
    );
}

#[test]
fn info_suggests_roles_as_flags_that_train_takes() {
    let sandbox = users();
    let info = sandbox.json(&format!("info {USERS} --label churned"));
    let suggested =
        ["user", "age", "plan", "part"].map(|name| column(&info, name)["suggested"].clone());
    assert_eq!(
        json!(suggested),
        json!([null, "numeric", "categorical", "split"])
    );
    let text = sandbox.ok(&format!("info {USERS} --label churned")).stdout;
    assert_eq!(
        feature_names(&model(&sandbox, text.lines().last().unwrap())),
        ["age", "spend", "plan"]
    );
}

#[test]
fn sparse_takes_json_of_id_to_list_or_rows() {
    let sandbox = users();
    let words = |user: usize| [user % 2, 2 + user % 3];
    sandbox.write(
        "bags.json",
        Value::from_iter((0..200).map(|user| (format!("u{user}"), json!(words(user))))).to_string(),
    );
    sandbox.write(
        "bags.csv",
        table("id,feature", 400, |at| {
            format!("u{},{}", at / 2, words(at / 2)[at % 2])
        }),
    );
    sandbox.write(
        "values.csv",
        table("id,feature,value", 400, |at| {
            format!("u{},{},1", at / 2, words(at / 2)[at % 2])
        }),
    );
    assert_has(
        &model(&sandbox, "--sparse bags.json")["features"][0],
        json!({ "width": 5 }),
    );
    let predict = |file| {
        sandbox
            .ok(&format!("predict m {USERS} --sparse {file}"))
            .stdout
    };
    assert!(
        predict("bags.json") == predict("bags.csv")
            && predict("bags.json") == predict("values.csv")
    );
    sandbox.fails(&format!("predict m {USERS}"), 1, &["--sparse"]);
}

#[test]
fn split_names_the_part_of_each_row() {
    let sandbox = users();
    let line = format!("train {USERS} --label churned --split part {QUICK}");
    assert_eq!(counts(&sandbox.json(&line)), [100, 50, 50]);
    edit_users(&sandbox, |user, cells| {
        cells[5] += if user == 3 { "ig" } else { "" }
    });
    sandbox.fails(&line, 1, &["users.csv, line 5", "trainig"]);
}

#[test]
fn the_default_split_is_60_20_20_stratified_and_from_the_seed() {
    let sandbox = users();
    edit_users(&sandbox, |user, cells| {
        cells[1] = ["rare", "common"][(user % 10).min(1)].into()
    });
    let line = |seed| {
        format!("train {USERS} --label churned --numeric age --epochs 1 --hidden 8 --seed {seed}")
    };
    let trainings = [0, 0, 1].map(|seed| sandbox.json(&line(seed)));
    for training in &trainings {
        assert_eq!(counts(training), [120, 40, 40]);
        assert_eq!(
            training["baselines"]["constant"]["metrics"]["accuracy"],
            0.9
        );
    }
    // The vote learns nothing, so only the split can change its score.
    let votes = trainings.map(|training| training["baselines"]["neighbour_vote"].clone());
    assert!(votes[0] == votes[1] && votes[0] != votes[2]);
}

#[test]
fn classes_are_any_text_and_come_back_as_written() {
    for classes in [["-1", "1"], ["5", "900"], ["007", "7"], ["Größe", "東京"]] {
        let sandbox = users();
        edit_users(&sandbox, |user, cells| cells[1] = classes[user % 2].into());
        model(&sandbox, "--numeric age");
        let ran = sandbox.ok(&format!("predict m {USERS}"));
        assert_eq!(
            ran.rows()[0][2..],
            classes.map(|class| format!("p_{class}"))
        );
        assert!(ran.rows()[1..].iter().all(|row| classes.contains(&row[1])));
    }
}

#[test]
fn a_blank_number_takes_the_mean_of_all_nodes_and_is_counted_in_a_warning() {
    let sandbox = users();
    edit_users(&sandbox, |user, cells| {
        cells[2] = if user < 100 {
            ["10", "30"][user % 2]
        } else {
            "90"
        }
        .into()
    });
    model(&sandbox, "--numeric age --split part");
    let (rows, warnings) = predict_alone(&sandbox, "age", &["55", "", "NA", "20"]);
    assert!(
        rows[0] == rows[1] && rows[0] == rows[2] && rows[0] != rows[3],
        "{rows:?}"
    );
    assert_holds(&warnings, &["warning", "\"age\"", "2 blank"]);
}

#[test]
fn other_text_in_a_numeric_column_is_an_error_naming_line_and_column() {
    let sandbox = users();
    edit_users(&sandbox, |user, cells| {
        cells[2] += if user == 7 { " years" } else { "" }
    });
    assert_holds(
        &sandbox.ok(&format!("info {USERS} --numeric age")).stderr,
        &["warning: users.csv, line 9"],
    );
    sandbox.fails(
        &format!("train {USERS} --label churned --numeric age"),
        1,
        &["users.csv, line 9", "\"age\""],
    );
}

#[test]
fn columns_of_only_0_and_1_are_not_scaled() {
    let scores = |values: [&str; 2]| {
        let sandbox = users();
        edit_users(&sandbox, |user, cells| {
            cells[2] = values[usize::from(user % 3 == 0)].into()
        });
        model(&sandbox, "--numeric age");
        let ran = sandbox.ok(&format!("predict m {USERS}"));
        ran.rows()[1..]
            .iter()
            .map(|row| row[2].parse::<f64>().unwrap())
            .collect::<Vec<_>>()
    };
    let gap = |a: &[f64], b: Vec<f64>| {
        a.iter()
            .zip(b)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max)
    };
    let scaled = scores(["0", "2"]);
    assert!(gap(&scaled, scores(["10", "14"])) < 1e-5);
    assert!(gap(&scaled, scores(["0", "1"])) > 1e-2);
}

#[test]
fn the_labels_of_test_rows_change_no_model() {
    let sandbox = users();
    let train = || {
        model(&sandbox, "--numeric age --categorical plan --split part");
        predict_alone(&sandbox, "age,plan", &["30,pro", "45,free"]).0
    };
    let before = train();
    edit_users(&sandbox, |user, cells| {
        if user >= 150 {
            cells[1] = ["yes", "no"][user % 2].into();
        }
    });
    assert_eq!(train(), before);
}

#[test]
fn predict_needs_no_role_flags_and_finds_columns_by_name_in_any_order() {
    let sandbox = trained();
    let before = sandbox.ok(&format!("predict model.sinew {USERS}")).stdout;
    for (name, order) in [("users.csv", &[4, 2, 1, 0][..]), ("edges.csv", &[1, 0])] {
        let reorder = |line: &str| {
            let cells: Vec<_> = line.split(',').collect();
            format!(
                "note,{}\n",
                order
                    .iter()
                    .map(|&at| cells[at])
                    .collect::<Vec<_>>()
                    .join(",")
            )
        };
        sandbox.write(
            name,
            sandbox.read(name).lines().map(reorder).collect::<String>(),
        );
    }
    assert_eq!(
        sandbox.ok(&format!("predict model.sinew {USERS}")).stdout,
        before
    );
    sandbox.fails("predict model.sinew edges.csv", 1, &["\"age\"", "--nodes"]);
}

#[test]
fn the_model_holds_the_direction_and_the_weight() {
    let sandbox = users();
    sandbox.write(
        "edges.csv",
        table("from,to,calls", 199, |at| {
            format!("u{at},u{},{}", at + 1, 1 + at % 4)
        }),
    );
    assert_has(
        &model(&sandbox, "--numeric age --directed --weight calls"),
        json!({ "directed": true, "weight": "calls" }),
    );
    let predict = |flags| sandbox.ok(&format!("predict m {USERS} {flags}")).stdout;
    assert_eq!(predict(""), predict("--directed --weight calls"));
}

#[test]
fn a_model_works_on_a_graph_that_it_has_never_seen() {
    let sandbox = users();
    let training = sandbox.json(&format!(
        "train {USERS} --label churned --numeric age --epochs 40 --no-baselines -o m"
    ));
    assert!(test_score(&training, "accuracy") > 0.85);
    sandbox.write("e.csv", "from,to\nann,bo\ncy,di\n");
    sandbox.write("n.csv", "user,age\nann,24\nbo,28\ncy,49\ndi,53\n");
    let ran = sandbox.ok("predict m e.csv --nodes n.csv");
    let rows: Vec<_> = ran.rows()[1..]
        .iter()
        .map(|row| row[..2].join(" "))
        .collect();
    assert_eq!(rows, ["ann no", "bo no", "cy yes", "di yes"]);
}

#[test]
fn an_unseen_category_is_all_zeros_and_is_counted_in_a_warning() {
    let sandbox = users();
    model(&sandbox, "--categorical plan");
    let (rows, warnings) = predict_alone(&sandbox, "plan", &["", "gold", "silver", "pro"]);
    assert!(
        rows[0] == rows[1] && rows[0] == rows[2] && rows[0] != rows[3],
        "{rows:?}"
    );
    assert_holds(&warnings, &["warning", "\"plan\"", "2 cells", "\"gold\""]);
}
