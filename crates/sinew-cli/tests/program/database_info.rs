//! `info` on a database, and what the manual shows of it.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, assert_holds};

const PAGE: &str = include_str!("../../../../docs/program/databases.md");

fn shop() -> Sandbox {
    Sandbox::with(&[
        ("db/customers.csv", "id,city\n1,Oslo\n2,Lima\n"),
        ("db/lines.csv", "order_id,quantity\n7,1\n"),
        (
            "db/orders.csv",
            "order_id,customer_id,date,status\n7,1,2024-01-01,a\n8,,2024-01-02,b\n9,5,2024-01-03,a\n",
        ),
    ])
}

#[test]
fn json_has_the_tables_with_their_keys_times_and_references() {
    let info = shop().json("info db --ignore orders.status");
    assert_eq!(info["kind"], "database");
    assert_has(
        &info["tables"][0],
        json!({ "name": "customers", "rows": 2, "key": "id", "time": null, "references": [] }),
    );
    assert_has(
        &info["tables"][1],
        json!({ "key": null, "time": "orders.date" }),
    );
    let reference =
        json!({ "column": "customer_id", "table": "customers", "null": 1, "dangling": 1 });
    assert_has(
        &info["tables"][2],
        json!({ "time": "date", "references": [reference], "features": [], "ignored": ["status"] }),
    );
    assert_has(
        &info["ambiguities"][0],
        json!({ "table": "lines", "entities": ["customers", "orders"] }),
    );
}

#[test]
fn the_text_lists_what_is_ambiguous_and_ends_with_a_schema_file_to_edit() {
    let sandbox = shop();
    let text = sandbox.ok("info db").stdout;
    assert_holds(
        &text,
        &["3 tables", "orders.customer_id", "Ambiguous", "\"lines\""],
    );
    let schema = &text[text.find("# The schema").unwrap()..];
    sandbox.write("s.toml", schema.replace("# time_from", "time_from"));
    assert_eq!(
        sandbox.json("info db --schema s.toml")["ambiguities"],
        json!([])
    );
    sandbox.fails("info db --time date", 1, &["--time", "schema"]);
    sandbox.fails(
        "info db --ignore orders.state",
        1,
        &["--ignore", "\"state\""],
    );
    sandbox.fails(
        "info db/orders.csv --ignore orders.status",
        1,
        &["--ignore", "databases"],
    );
}

#[test]
fn names_cannot_steer_the_terminal() {
    let sandbox = Sandbox::with(&[(
        "db/a\x1b[2J\u{202e}.csv",
        "id,b\x1b[2J_date,c\u{9b}\n1,x,2\n",
    )]);
    let ran = sandbox.ok("info db");
    assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\u{9b}', '\u{202e}']));
}

/// The first block of this language in the manual.
fn sample(language: &str) -> &'static str {
    let (_, rest) = PAGE.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_manuals_schema_file_settles_its_tables() {
    let sandbox = Sandbox::with(&[
        ("db/lines.csv", "order_id,position\n7,1\n"),
        (
            "db/orders.csv",
            "order_id,buyer,placed,paid,status\n7,ann,01/02/2024,2024-02-03,a\n",
        ),
        ("db/refunds.csv", "order_id\n7\n"),
        ("db/sinew.toml", sample("toml")),
    ]);
    let info = sandbox.json("info db");
    assert_eq!(info["ambiguities"], json!([]));
    assert_has(
        &info["tables"][0],
        json!({ "key": ["order_id", "position"], "time": "orders.placed" }),
    );
    assert_has(
        &info["tables"][2],
        json!({ "name": "users", "rows": 1, "virtual": true }),
    );
}

#[test]
fn the_shop_is_built_in_as_the_manual_shows_it_and_said_to_be_generated() {
    assert_holds(
        &Sandbox::new().ok("info shop").stdout,
        &["generated", sample("text")],
    );
}
