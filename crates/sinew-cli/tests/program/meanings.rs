//! Labels and features are taken for what they mean.

use serde_json::{Value, json};
use sinew::Tensor;

use crate::fixtures::{QUICK, USERS, dice, edit_users, table, trained, users};
use crate::sandbox::{Sandbox, assert_holds, column, test_score};

fn labelled_rows(training: &Value) -> u64 {
    let parts = training["splits"].as_object().unwrap().values();
    parts.map(|part| part["count"].as_u64().unwrap()).sum()
}

#[test]
fn many_whole_numbers_need_a_task() {
    let sandbox = users();
    let line = format!("train {USERS} --label age {QUICK}");
    sandbox.fails(
        &line,
        1,
        &[
            "38 different whole numbers",
            "--task regress",
            "--task classify",
        ],
    );
    for task in ["regress", "classify"] {
        assert_eq!(sandbox.json(&format!("{line} --task {task}"))["task"], task);
    }
    assert_eq!(
        sandbox.json(&format!("info {USERS} --label age"))["classes"],
        json!({})
    );
    edit_users(&sandbox, |at, cells| cells[2] = (at % 10).to_string());
    assert_eq!(sandbox.json(&line)["task"], "classify");
}

#[test]
fn a_code_such_as_minus_999_among_quantities_needs_a_flag_in_training_and_in_scoring() {
    let sandbox = users();
    let line = format!("train {USERS} --label age --task regress {QUICK}");
    sandbox.ok(&format!("{line} -o clean"));
    edit_users(&sandbox, |at, cells| {
        if at < 5 {
            cells[2] = "-999".into();
        }
    });
    for line in [&line, &format!("eval clean {USERS}")] {
        sandbox.fails(line, 1, &["-999", "--unlabelled none"]);
    }
    for (flag, rows) in [("-999", 195), ("none", 200)] {
        let training = sandbox.json(&format!("{line} --unlabelled={flag} -o m"));
        assert_eq!(labelled_rows(&training), rows);
        assert_eq!(sandbox.json(&format!("eval m {USERS}"))["count"], rows);
    }
}

#[test]
fn yes_and_no_are_two_classes_however_they_are_written_but_grades_stay_apart() {
    let sandbox = users();
    let write = |spellings: &[&str]| {
        edit_users(&sandbox, |at, cells| {
            cells[1] = spellings[at % spellings.len()].into()
        });
    };
    let train = || sandbox.json(&format!("train {USERS} --label churned {QUICK} -o m"));
    let scores = || sandbox.json(&format!("eval m {USERS}"))["metrics"].clone();
    write(&["no", "yes"]);
    let clean = train();
    let clean_scores = scores();
    write(&["no", "yes", "no", "Y", "FALSE", "yes", "0", "yes"]);
    assert_eq!(scores(), clean_scores);
    let mixed = train();
    assert_eq!(mixed["classes"], clean["classes"]);
    assert_eq!(mixed["splits"], clean["splits"]);

    for classes in [["F", "N", "T"], ["mild", "none", "severe"]] {
        write(&classes);
        assert_eq!(train()["classes"], json!(classes));
    }
}

#[test]
fn times_that_are_written_as_numbers_count_as_the_dates_that_they_are() {
    let days = |at: usize| 1 + at / 4;
    let spellings: [&dyn Fn(usize) -> String; 5] = [
        &|day| format!("2022-01-{day:02}"),
        &|day| format!("202201{day:02}"),
        &|day| (1_640_908_800 + day * 86_400).to_string(),
        &|day| ((1_640_908_800 + day * 86_400) * 1000).to_string(),
        &|day| (44_561 + day).to_string(),
    ];
    let trainings = spellings.map(|spell| {
        let row = |at: usize| {
            format!(
                "u{},u{},{},{}",
                at % 17,
                at * 5 % 13,
                at % 2,
                spell(days(at))
            )
        };
        let sandbox = Sandbox::with(&[("e.csv", &table("from,to,late,date", 120, row))]);
        let line = format!("train e.csv --label late {QUICK}");
        assert_holds(&sandbox.ok(&line).stderr, &["split at random", "\"date\""]);

        sandbox.write("n.csv", table("id,date", 17, |at| format!("u{at},2019")));
        sandbox.fails(
            "info e.csv --nodes n.csv --time date",
            1,
            &["n.csv", "plain number"],
        );
        sandbox.json(&format!("{line} --time date"))["splits"].clone()
    });
    assert!(
        trainings.iter().all(|it| *it == trainings[0]),
        "{trainings:?}"
    );
}

#[test]
fn a_placeholder_among_the_classes_of_a_table_needs_a_flag_which_the_model_keeps() {
    for (placeholder, classes) in [
        ("Unknown", ["no", "yes"]),
        ("-1", ["0", "1"]),
        ("?", ["1", "2"]),
        ("None", ["no", "yes"]),
    ] {
        let sandbox = users();
        edit_users(&sandbox, |at, cells| {
            cells[1] = if at < 50 {
                classes[at % 2]
            } else {
                placeholder
            }
            .into()
        });
        let line = format!("train {USERS} --label churned {QUICK} -o m");
        sandbox.fails(&line, 1, &[placeholder, "--unlabelled none"]);
        sandbox.fails(
            &format!("info {USERS} --label churned"),
            1,
            &["--unlabelled"],
        );

        for (flag, num_classes, rows) in [(placeholder, 2, 50), ("none", 3, 200)] {
            let training = sandbox.json(&format!("{line} --unlabelled={flag}"));
            assert_eq!(training["classes"].as_array().unwrap().len(), num_classes);
            assert_eq!(labelled_rows(&training), rows);
            assert_eq!(sandbox.json(&format!("eval m {USERS}"))["count"], rows);
        }
    }
}

#[test]
fn minus_one_in_an_array_is_no_label_unless_it_is_one_of_two() {
    let sandbox = Sandbox::new();
    let train_on = |label: fn(i64) -> i64, flags: &str| {
        let ring: Vec<i64> = (0..120).chain((1..120).chain([0])).collect();
        let ring = Tensor::from_slice(&ring, [2, 120]).unwrap();
        let labels = Tensor::new((0..120).map(label).collect::<Vec<_>>()).unwrap();
        sinew::io::write_npz(
            sandbox.path("g.npz"),
            [("edge_index", &ring), ("y", &labels)],
        )
        .unwrap();
        let training = sandbox.json(&format!("train g.npz {QUICK} -o m {flags}"));
        (training["classes"].clone(), labelled_rows(&training))
    };
    let partly_labelled = |node| if node < 50 { node % 2 } else { -1 };
    assert_eq!(train_on(partly_labelled, ""), (json!(["0", "1"]), 50));
    assert_eq!(sandbox.json("eval m g.npz")["count"], 50);
    assert_eq!(
        sandbox.json("info g.npz")["classes"],
        json!({ "0": 25, "1": 25 })
    );
    assert_eq!(train_on(partly_labelled, "--unlabelled none").1, 120);
    assert_eq!(
        train_on(|node| node % 2 * 2 - 1, ""),
        (json!(["-1", "1"]), 120)
    );
}

#[test]
fn spellings_of_a_class_or_a_category_are_one() {
    let sandbox = users();
    let respell = |classes: [[&'static str; 2]; 2], plans: [&'static str; 4]| {
        edit_users(&sandbox, |at, cells| {
            cells[1] = classes[at % 2][usize::from(at % 5 == 0)].into();
            cells[4] = plans[at / 2 % 4].into();
        });
    };
    let predict = || sandbox.ok(&format!("predict m {USERS}")).stdout;
    let train = || {
        sandbox.ok(&format!(
            "train {USERS} --label churned --categorical plan {QUICK} -o m"
        ))
    };

    respell(
        [["no", "no"], ["yes", "yes"]],
        ["café pro", "café pro", "2", "2"],
    );
    train();
    let clean = predict();
    respell(
        [["no", "NO"], ["yes", "Yes"]],
        ["Cafe\u{301}  PRO", "café\u{a0}pro", "2", "2.0"],
    );
    assert_eq!(predict(), clean);
    train();
    assert_eq!(predict(), clean);
}

#[test]
fn a_prediction_says_that_a_column_has_left_its_range_even_when_quiet() {
    let line = format!("predict model.sinew {USERS} -o p.csv --quiet");
    type Change = fn(f64) -> String;
    let changes: [(usize, &str, Change); 4] = [
        (2, "age", |age| (age * 100.0).to_string()),
        (2, "age", |age| (age / 100.0).to_string()),
        (2, "age", |_| String::new()),
        (4, "plan", |_| "7".into()),
    ];
    for (position, name, change) in changes {
        let sandbox = trained();
        assert_eq!(sandbox.json(&line)["out_of_range"], json!([]));
        edit_users(&sandbox, |_, cells| {
            cells[position] = change(cells[2].parse().unwrap())
        });
        assert_holds(
            &sandbox.ok(&line).stderr,
            &[name, "has left its training range"],
        );
        assert_eq!(sandbox.json(&line)["out_of_range"], json!([name]));
    }

    let sandbox = trained();
    edit_users(&sandbox, |at, cells| {
        if at < 10 {
            cells[2] = "70".into();
        }
    });
    assert_eq!(sandbox.ok(&line).stderr, "");
}

#[test]
fn info_suggests_only_what_training_accepts() {
    let nodes = table("Id,Label,side,fold", 10, |at| {
        format!(
            "{at},name {at},{},{}",
            ["left", "right"][at / 5],
            ["valid", "test"][at % 2]
        )
    });
    let edges = table("Source,Target,amount", 9, |at| {
        format!("{at},{},{}", at + 1, ["", "2", "5"][at % 3])
    });
    let sandbox = Sandbox::with(&[("nodes.csv", &nodes), ("edges.csv", &edges)]);
    let info = sandbox.json("info edges.csv --nodes nodes.csv");
    let suggested =
        ["Label", "amount", "fold", "side"].map(|name| column(&info, name)["suggested"].clone());
    assert_eq!(
        json!(suggested),
        json!([null, null, "categorical", "categorical"])
    );
}

#[test]
fn the_features_of_unlabelled_nodes_are_scaled_and_known() {
    // Each customer has one shop, which alone tells the label. Shops have no label.
    let mut roll = dice(6);
    let shops: Vec<_> = (0..400).map(|_| roll(40)).collect();
    let edges = table("a,b", 400, |at| format!("c{at},s{}", shops[at]));
    let nodes = table("id,age,y,kind,turnover", 440, |at| {
        match at.checked_sub(400) {
            None => format!("c{at},{},{},,", 20 + roll(40), shops[at] % 2),
            Some(shop) => format!(
                "s{shop},,,k{},{}",
                shop % 2,
                5_000_000 + shop % 2 * 1_000_000 + roll(100_000)
            ),
        }
    });
    let sandbox = Sandbox::with(&[("edges.csv", &edges), ("nodes.csv", &nodes)]);
    for features in ["--numeric age --categorical kind", "--numeric age,turnover"] {
        let line = format!(
            "train edges.csv --nodes nodes.csv --label y {features} --epochs 30 --no-baselines"
        );
        assert!(
            test_score(&sandbox.json(&line), "accuracy") > 0.97,
            "{features}"
        );
    }
}

#[test]
fn a_model_sees_how_many_events_an_edge_stands_for() {
    // Every user has one edge to a shop, and only its number of rows tells the label.
    let mut roll = dice(7);
    let repeats = |user: usize| [1, 6][user % 2];
    let rows =
        (0..200).map(|user| format!("u{user},u{},100\n", 200 + roll(20)).repeat(repeats(user)));
    let edges = "from,to,amount\n".to_owned() + &rows.collect::<String>();
    let nodes = table("id,y,noise,name", 220, |at| {
        let label = if at < 200 {
            ["rare", "frequent"][at % 2]
        } else {
            ""
        };
        format!("u{at},{label},{},n{}", roll(100), roll(50))
    });
    let sandbox = Sandbox::with(&[("edges.csv", &edges), ("nodes.csv", &nodes)]);
    for flags in [
        "",
        "--numeric noise --weight amount",
        "--categorical name",
        "--model gcn --batch-size 50",
        "--model gat",
        "--model gin --weight amount",
    ] {
        let training = sandbox.json(&format!(
            "train edges.csv --nodes nodes.csv --label y --epochs 25 -o m {flags}"
        ));
        assert!(test_score(&training, "roc_auc") > 0.97, "{flags}");
        // The counts belong to the edges, so the baseline without edges has none.
        assert_eq!(training["verdict"], "helped", "{flags}");
        let evaluation = sandbox.json("eval m edges.csv --nodes nodes.csv --part test");
        assert_eq!(evaluation["metrics"], training["splits"]["test"]["metrics"]);
    }
}

#[test]
fn listing_every_edge_in_both_directions_changes_no_model() {
    let sandbox = trained();
    let edges = sandbox.read("edges.csv");
    let reversed = edges.lines().skip(1).map(|line| {
        let (from, to) = line.split_once(',').unwrap();
        format!("{to},{from}\n")
    });
    sandbox.write("edges.csv", edges.clone() + &reversed.collect::<String>());
    sandbox.ok(&format!(
        "train {USERS} --label churned --numeric age --categorical plan {QUICK} -o again"
    ));
    assert!(sandbox.bytes("again") == sandbox.bytes("model.sinew"));
}

#[test]
fn of_two_node_types_only_the_labelled_one_is_predicted() {
    // Users and films have the same ids. A user's label is the parity of the one film that they rated.
    let mut roll = dice(8);
    let films: Vec<_> = (0..200).map(|_| roll(10)).collect();
    let edges = table("user,film", 200, |at| format!("{at},{}", films[at]));
    let nodes = table("id,kind,y,genre", 210, |at| match at.checked_sub(200) {
        None => format!("{at},user,{},", films[at] % 2),
        Some(film) => format!("{film},film,,g{}", film % 2),
    });
    let sandbox = Sandbox::with(&[("edges.csv", &edges), ("nodes.csv", &nodes)]);
    let data = "edges.csv --nodes nodes.csv";
    let flags = "--node-types user,film --label y --categorical genre --epochs 20 --no-baselines";
    let training = sandbox.json(&format!("train {data} {flags} -o m"));
    assert_eq!(test_score(&training, "accuracy"), 1.0);
    assert_eq!(
        sandbox.json(&format!("eval m {data} --part test"))["count"],
        40
    );

    let ran = sandbox.ok(&format!("predict m {data}"));
    let predicted: Vec<_> = ran.rows()[1..]
        .iter()
        .map(|row| row[..2].join(","))
        .collect();
    let expected: Vec<_> = (0..200)
        .map(|user| format!("{user},{}", films[user] % 2))
        .collect();
    assert_eq!(predicted, expected);
    let ran = sandbox.ok(&format!("embed m {data}"));
    let names = [0, 1, 201].map(|row| ran.rows()[row][..2].join(","));
    assert_eq!(names, ["id,type", "0,user", "0,film"]);
}
