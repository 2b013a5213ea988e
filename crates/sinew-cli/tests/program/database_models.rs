//! Training on a database, and using its model.

use serde_json::json;

use crate::fixtures::table;
use crate::sandbox::{Ran, Sandbox, assert_has, assert_holds, test_score};

const SMALL: &str = "--effort quick --epochs 2 --hidden 4";
pub const CHURN: &str = "store --entity customers --predict count(orders)=0 --within 7d";

/// A day of 2024, in months of 28 days.
fn date(day: usize) -> String {
    format!("2024-{:02}-{:02}", 1 + day / 28, 1 + day % 28)
}

/// The folder `name` has 30 customers, 8 products, and the orders of the days before `end`, five a day.
pub fn add_store(sandbox: &Sandbox, name: &str, end: usize) {
    std::fs::create_dir_all(sandbox.path(name)).unwrap();
    let write = |table: &str, text: String| sandbox.write(&format!("{name}/{table}.csv"), text);
    let plan = |at: usize| ["free", "paid"][at % 2];
    write(
        "customers",
        table("id,plan,age", 30, |at| {
            format!("c{at},{},{}", plan(at), 20 + at * 7 % 31)
        }),
    );
    write(
        "products",
        table("id,price", 8, |at| format!("p{at},{at}.5")),
    );
    let order = |at: usize| {
        let customer = (at * at + at / 7) % 30;
        format!(
            "{at},c{customer},p{},{},{}",
            (at + customer) % 8,
            date(at / 5),
            at * 13 % 40
        )
    };
    write(
        "orders",
        table("id,customer_id,product_id,date,amount", 5 * end, order),
    );
}

fn store() -> Sandbox {
    let sandbox = Sandbox::new();
    add_store(&sandbox, "store", 112);
    sandbox
}

#[test]
fn a_question_is_trained_on_reported_evaluated_predicted_and_embedded() {
    let sandbox = store();
    let trained = sandbox.json(&format!("train {CHURN} {SMALL} -o m --report r.html"));
    let question = json!({ "entity": "customers", "within_seconds": 7 * 86_400 });
    assert_has(&trained["question"], question);
    let baselines = Vec::from_iter(trained["baselines"].as_object().unwrap().keys());
    assert_eq!(
        baselines,
        ["constant", "no_edges", "trees", "trees_with_neighbours"]
    );
    assert!(trained["verdict"].is_string());
    assert_holds(
        &sandbox.read("r.html"),
        &[
            "<h2>Schema</h2>",
            ">products</text>",
            "<title>orders.product_id</title>",
        ],
    );
    assert_holds(
        &sandbox.ok("info m").stdout,
        &["count(orders) = 0 within 7d", "orders.amount"],
    );

    let evaluated = sandbox.json("eval m store --part test");
    assert_eq!(
        evaluated["metrics"]["roc_auc"],
        test_score(&trained, "roc_auc")
    );
    let all = sandbox.ok("predict m store");
    let rows = all.rows();
    assert_eq!(
        (rows[0].join(","), rows.len()),
        ("id,prediction,p_false,p_true".into(), 31)
    );
    sandbox.write("ids.csv", "c7\nc2\n");
    assert_eq!(
        sandbox.ok("predict m store --only ids.csv").rows()[1..],
        [rows[8].clone(), rows[3].clone()]
    );
    let embedded = sandbox.ok("embed m store");
    assert_eq!(embedded.rows()[0], ["id", "e0", "e1", "e2", "e3"]);
}

#[test]
fn files_that_end_at_a_date_give_the_same_predictions_for_it() {
    let sandbox = store();
    sandbox.ok(&format!("train {CHURN} {SMALL} --no-baselines -o m"));
    let mut outputs = Vec::new();
    for day in [0, 1, 60] {
        add_store(&sandbox, "cut", day);
        let [whole, cut] = ["store", "cut"].map(|data| {
            sandbox
                .ok(&format!("predict m {data} --at {}", date(day)))
                .stdout
        });
        assert!(whole == cut && !outputs.contains(&whole), "day {day}");
        outputs.push(whole);
    }
    sandbox.write(
        "when.csv",
        format!("customer_id,date\nc3,{}\nc3,{}\n", date(60), date(1)),
    );
    let listed = sandbox.ok("predict m store --examples when.csv");
    let rows = listed.rows();
    assert_eq!(rows[0], ["id", "time", "prediction", "p_false", "p_true"]);
    for (row, (day, output)) in rows[1..].iter().zip([(60, &outputs[2]), (1, &outputs[1])]) {
        assert_eq!(row[1], date(day));
        assert_holds(output, &[&format!("\nc3,{}\n", row[2..].join(","))]);
    }
}

#[test]
fn a_later_export_may_change_the_case_of_names_but_new_codes_and_lost_rows_are_named() {
    let sandbox = store();
    sandbox.ok(&format!("train {CHURN} {SMALL} --no-baselines -o m"));
    let before = sandbox.ok("predict m store").stdout;
    let edit = |table: &str, change: fn(&str) -> String| {
        let file = format!("store/{table}.csv");
        sandbox.write(&file, change(&sandbox.read(&file)));
        sandbox.ok("predict m store")
    };
    let renamed = edit("orders", |text| {
        let (header, rows) = text.split_once('\n').unwrap();
        format!("{}\n{rows}", header.to_uppercase())
    });
    assert_eq!(renamed.stdout, before);
    let recoded = edit("customers", |text| {
        text.replace("free", "F").replace("paid", "P")
    });
    assert_holds(&recoded.stderr, &["customers.plan", "not seen in training"]);
    let emptied = edit("orders", |text| text.lines().take(1).collect());
    assert_holds(&emptied.stderr, &["\"orders\" has no rows"]);
}

#[test]
fn ready_examples_keep_their_split_and_are_never_written_over() {
    let sandbox = store();
    std::fs::create_dir(sandbox.path("task")).unwrap();
    for (part, first, rows) in [("train", 20, 120), ("val", 70, 30), ("test", 90, 60)] {
        let example =
            |at: usize| format!("{},c{},{}.5", date(first + at / 30 * 7), at % 30, at % 7);
        sandbox.write(
            &format!("task/{part}.csv"),
            table("date,customer_id,spend", rows, example),
        );
    }
    let trained = sandbox.json(&format!(
        "train store --entity customers --examples task --label spend {SMALL} -o m"
    ));
    let counts = ["train", "valid", "test"].map(|part| trained["splits"][part]["count"].clone());
    assert_eq!(counts, [120, 30, 60]);
    for examples in ["task --part test", "task/test.csv"] {
        let evaluated = sandbox.json(&format!("eval m store --examples {examples}"));
        assert_eq!(evaluated["metrics"]["mae"], test_score(&trained, "mae"));
    }
    sandbox.fails("eval m store", 1, &["--examples"]);
    sandbox.fails(
        "predict m store --examples task -o task/val.csv",
        1,
        &["would be lost"],
    );
    std::fs::rename(sandbox.path("task/test.csv"), sandbox.path("task/tst.csv")).unwrap();
    sandbox.fails(
        "predict m store --examples task -o task/tst.csv",
        1,
        &["would be lost"],
    );
    sandbox.fails("predict m store -o store/orders.csv", 1, &["would be lost"]);
}

#[test]
fn conditions_add_up_and_keep_their_commas() {
    let conditions = "--where orders.amount>3 --where customers.plan!=free,trial";
    let trained = store().json(&format!(
        "train {CHURN} {SMALL} --no-baselines {conditions}"
    ));
    let text = trained["question"]["text"].as_str().unwrap();
    assert_holds(
        text,
        &["where orders.amount > 3 and customers.plan != free,trial"],
    );
}

#[test]
fn a_list_is_recommended() {
    let sandbox = store();
    let list = "--entity customers --predict list(orders.product_id) --within 7d";
    let trained = sandbox.json(&format!("train store {list} {SMALL} --top 3 -o m"));
    assert!(trained["baselines"]["popularity"]["metrics"]["ndcg_at_k"].is_number());
    for (flag, count) in [("", 3), ("--top 5", 5)] {
        let predicted = sandbox.ok(&format!("predict m store {flag}"));
        let rows = predicted.rows();
        assert_eq!(
            (rows[0].join(","), rows.len()),
            ("source,target,score".into(), 1 + 30 * count)
        );
        assert!(rows[1][0] == "c0" && rows[1][1].starts_with('p'));
    }
}

#[test]
fn names_of_tables_and_columns_stay_text_in_the_page() {
    let sandbox = store();
    sandbox.write(
        "store/a&b.csv",
        table("customer_id,date,<script>", 60, |at| {
            format!("c{},{},{at}", at % 30, date(at))
        }),
    );
    sandbox.ok(&format!("train {CHURN} {SMALL} --report r.html"));
    let page = sandbox.read("r.html");
    assert_holds(&page, &[">a&amp;b</text>", "a&amp;b.&lt;script&gt;"]);
    assert!(!page.contains("<script"));
}

#[test]
fn flags_that_do_not_go_together_are_named() {
    let sandbox = store();
    let cases = [
        ("store".to_owned(), "--entity"),
        ("store --entity customers".into(), "--predict"),
        (
            "store --entity customers --predict count(orders)".into(),
            "--within",
        ),
        (
            "store --entity customers --label plan --within 7d".into(),
            "--within",
        ),
        (
            "store --entity customers --label plan --where orders.amount>1".into(),
            "--where",
        ),
        ("store --entity customers --label plen".into(), "plen"),
        (format!("{CHURN} --label plan"), "--label"),
        (format!("{CHURN} --split plan"), "--split"),
        (format!("{CHURN} --numeric age"), "--ignore"),
        (format!("{CHURN} --model gat"), "--model"),
    ];
    for (line, cause) in cases {
        sandbox.fails(&format!("train {line}"), 1, &[cause]);
    }
    sandbox.ok(&format!("train {CHURN} {SMALL} --no-baselines -o m"));
    sandbox.fails("predict m store --at soon", 1, &["--at", "soon"]);
    sandbox.fails("predict m store --top 3", 1, &["--top"]);
    sandbox.fails("predict m store/orders.csv", 1, &["database"]);
    sandbox.ok("train karate --epochs 1 --effort quick --no-baselines -o club");
    sandbox.fails(
        "predict club karate --at 2024-01-01",
        1,
        &["--at", "database"],
    );
}

#[test]
fn the_built_in_shop_asks_its_own_question_and_says_that_it_is_generated() {
    let trained =
        Sandbox::new().ok("train shop --effort quick --epochs 1 --hidden 4 --no-baselines");
    assert_holds(
        &trained.stdout,
        &["generated", "count(orders) = 0 within 30d"],
    );
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn public_databases_train_with_a_schema_only_where_their_files_leave_something_open() {
    let folder = std::path::absolute(std::env::var_os("SINEW_DATA").unwrap()).unwrap();
    let sandbox = Sandbox::with(&[
        (
            "chinook.toml",
            "[tables.InvoiceLine]\ntime_from = 'InvoiceId'",
        ),
        (
            "movies.toml",
            "[tables.users]\nvirtual = true\nkey = 'userId'",
        ),
    ]);
    let cases = [
        ("berka", "--entity loan --label status"),
        (
            "chinook/Chinook_Sqlite.sqlite",
            "--schema chinook.toml --entity Customer --predict sum(Invoice.Total) --within 180d",
        ),
        (
            "ml-latest-small",
            "--schema movies.toml --entity users --predict list(ratings.movieId) --within 2y",
        ),
    ];
    for (name, flags) in cases {
        let mut command = sandbox.command(&format!("train {flags} {SMALL} --no-baselines --json"));
        let ran: Ran = command
            .arg(folder.join("databases").join(name))
            .output()
            .unwrap()
            .into();
        assert!(
            ran.json()["splits"]["test"]["count"].as_u64() > Some(0),
            "{name}: {}",
            ran.stdout
        );
    }
}
