//! Keys and foreign keys, found and declared.

use sinew_formats::ReadOptions;
use sinew_table::{DataColumn, Database, DatabaseSchema, Question, Table};

use super::{CUSTOMERS, ORDERS, features, open, outline, refusal, row_times, try_open_with};
use crate::assert_mentions;

const NO_ROW: u32 = u32::MAX;

#[test]
fn a_key_is_a_unique_column_named_id_or_after_its_table_and_is_no_feature() {
    let shop = open(&[
        CUSTOMERS,
        ORDERS,
        ("notes.csv", "text,ticket_id\na,1\nb,2\n"),
    ]);
    let expected = [
        "customers(id; ; )",
        "notes(; ; )",
        "orders(order_id; customer_id>customers; date)",
    ];
    assert_eq!(outline(&shop), expected);
    assert_eq!(features(&shop, "orders"), ["amount", "status"]);
    assert_eq!(features(&shop, "notes"), ["text"]);
    assert_eq!(shop.table("notes").unwrap().loose_ids(), ["ticket_id"]);
    assert!(shop.ambiguities().is_empty());
}

#[test]
fn each_foreign_key_is_a_relation_both_ways_and_null_and_dangling_keys_are_counted() {
    let visits = ("visits.csv", "CustomerID,n\n3.0,1\n\\N,1\n 1,1\n9,1\n,1\n");
    let shop = open(&[CUSTOMERS, visits]);
    let key = &shop.table("visits").unwrap().references()[0];
    assert_eq!(key.rows(), [2, NO_ROW, 0, NO_ROW, NO_ROW]);
    assert_eq!([key.num_null(), key.num_dangling()], [2, 1]);
    assert_mentions(&shop.warnings()[0], &["CustomerID", "rows like it: 1"]);
    let index = shop.index().unwrap();
    let edges = |name| Vec::from_iter(index.relation(name).unwrap().edges());
    assert_eq!(edges("visits.CustomerID"), [(0, 2), (2, 0)]);
    assert_eq!(edges("rev_visits.CustomerID"), [(2, 0), (0, 2)]);
}

#[test]
fn keys_keep_every_digit_and_may_look_like_a_blank() {
    let big = 1i64 << 60;
    let users = Table::new([DataColumn::from_integers("id", [big, big + 1])]).unwrap();
    let lands = Table::new([DataColumn::from_texts("id", ["NA", "007", "7"])]).unwrap();
    let calls = Table::new([
        DataColumn::from_texts("user_id", [big + 1, big].map(|id| id.to_string())),
        DataColumn::from_texts("land_id", ["007", "NA"]),
    ]);
    let tables = [
        ("users", users),
        ("lands", lands),
        ("calls", calls.unwrap()),
    ];
    let database = Database::new(tables, &DatabaseSchema::new()).unwrap();
    let keys = database.table("calls").unwrap().references();
    assert_eq!([keys[0].rows(), keys[1].rows()], [[1, 0], [1, 0]]);
}

#[test]
fn a_column_whose_values_fit_by_chance_or_not_at_all_is_no_foreign_key() {
    let ratings = (
        "ratings.csv",
        "id,rating,customers,num_customers,customer_id\n1,2,1,2,71\n2,1,3,1,72\n",
    );
    let shop = open(&[CUSTOMERS, ratings]);
    assert_eq!(outline(&shop)[1], "ratings(id; ; )");
    assert_eq!(
        features(&shop, "ratings"),
        ["rating", "customers", "num_customers"]
    );
    assert_mentions(&shop.warnings()[0], &["customer_id", "no keys"]);
}

#[test]
fn roles_and_references_to_the_same_table_are_found() {
    let league = open(&[
        ("games.csv", "home_team_id,away_team_id\n1,2\n"),
        ("staff.csv", "id,manager_id,head\n1,,\n2,1,1\n"),
        ("teams.csv", "team_id\n1\n2\n"),
    ]);
    let expected = [
        "games(; home_team_id>teams away_team_id>teams; )",
        "staff(id; manager_id>staff; )",
    ];
    assert_eq!(outline(&league)[..2], expected);
    assert_eq!(league.index().unwrap().relations().len(), 6);
}

#[test]
fn an_ambiguous_foreign_key_is_listed_and_refused_until_the_schema_chooses() {
    let twin = ("customer.csv", "id\n1\n2\n3\n");
    let few = (
        "orders.csv",
        "customer_id,date\n1,2024-01-01\n7,2024-01-01\n8,2024-01-01\n",
    );
    for (files, problem) in [
        (
            vec![CUSTOMERS, twin, ORDERS],
            "\"customer\" and \"customers\"",
        ),
        (vec![CUSTOMERS, few], "33%"),
    ] {
        let question = Question::label("customers", "city");
        let shop = open(&files);
        assert_mentions(shop.ambiguities()[0].problem(), &["customer_id", problem]);
        let error = shop.for_question(&question).unwrap_err().to_string();
        assert_mentions(
            &error,
            &[
                "[tables.orders]",
                r#"references = { customer_id = "customers" }"#,
            ],
        );

        let chosen = shop.schema_file().replace(
            r#"# references = { customer_id = "customers" }"#,
            r#"references = { customer_id = "customers" }"#,
        );
        let shop = open(&[&files[..], &[("sinew.toml", &chosen)]].concat());
        assert!(
            outline(&shop.for_question(&question).unwrap())
                .last()
                .unwrap()
                .contains("customer_id>customers")
        );
    }
}

#[test]
fn a_repeated_or_blank_key_is_named_with_its_lines() {
    let repeated = ("customers.csv", "id,city\n1,a\n2,b\n1,c\n");
    assert_mentions(
        &refusal(&[repeated, ORDERS]),
        &["customers.csv, line 4", "\"1\" is repeated", "line 2"],
    );
    let blank = ("customers.csv", "id,city\n1,a\n,b\n");
    assert_mentions(&refusal(&[blank, ORDERS]), &["line 3", "blank"]);
    let declared = (
        "sinew.toml",
        "[tables.orders]\nkey = ['customer_id', 'status']",
    );
    assert_mentions(
        &refusal(&[CUSTOMERS, ORDERS, declared]),
        &["line 6", "\"1, paid\" is repeated"],
    );

    // If nothing refers to the table, it may just have no key.
    let error = open(&[repeated]).for_question(&Question::label("customers", "city"));
    assert_mentions(
        &error.unwrap_err().to_string(),
        &["\"1\" is repeated", "key = []"],
    );
}

#[test]
fn keys_of_two_columns_and_references_to_other_columns_are_declared() {
    let schema = r#"
        [tables.seats]
        key = ["row", "place"]
        [tables.tickets]
        references = [{ columns = ["r", "p"], table = "seats" }, { columns = "town", table = "customers", to = "city" }]
    "#;
    let files = [
        CUSTOMERS,
        ("seats.csv", "row,place\n1,23\n12,3\n"),
        ("tickets.csv", "r,p,town\n12,3,Pune\n1,3,Oslo\n"),
    ];
    let hall = open(&[&files[..], &[("sinew.toml", schema)]].concat());
    let keys = hall.table("tickets").unwrap().references();
    assert_eq!([keys[0].rows(), keys[1].rows()], [[1, NO_ROW], [2, 0]]);
    assert_eq!(hall.table("seats").unwrap().ids().text(1).unwrap(), "12|3");
    let again = open(&[&files[..], &[("sinew.toml", &hall.schema_file())]].concat());
    assert_eq!(again.schema(), hall.schema());
}

#[test]
fn an_entity_without_a_table_is_the_values_of_its_key_each_from_its_first_row() {
    let ratings = (
        "ratings.csv",
        "userId,date\nbo,2024-01-03\nann,2024-01-02\n",
    );
    let tags = ("tags.csv", "user_id,date\ncy,2024-01-05\nbo,2024-01-01\n");
    let error = open(&[ratings, tags])
        .for_question(&Question::predict("users", "count(tags)", "1d").unwrap());
    assert_mentions(
        &error.unwrap_err().to_string(),
        &["virtual = true", "key = \"userId\"", "[tables.users]"],
    );

    let site = open(&[
        ratings,
        tags,
        (
            "sinew.toml",
            "[tables.users]\nvirtual = true\nkey = 'userId'",
        ),
    ]);
    let ids = site.table("users").unwrap().ids();
    assert_eq!(Vec::from_iter(ids.texts().unwrap()), ["bo", "ann", "cy"]);
    assert_eq!(
        row_times(&site, "users"),
        ["2024-01-01", "2024-01-02", "2024-01-05"]
    );
    let again = try_open_with(
        &[ratings, tags],
        ReadOptions::new().prefer_schema(site.schema()),
    );
    assert_eq!(outline(&again.unwrap()), outline(&site));
}

#[test]
fn ignoring_leaves_out_a_column_a_relation_or_a_table() {
    let broken = ("junk.csv", "a,b\n1,2,3,\"");
    let without = |names: &[&str]| {
        try_open_with(
            &[CUSTOMERS, ORDERS, broken],
            ReadOptions::new().ignore(names.iter().copied()),
        )
    };
    let shop = without(&["Orders.STATUS", "orders.customer_id", "junk"]).unwrap();
    assert_eq!(features(&shop, "orders"), ["amount"]);
    assert_eq!(
        outline(&shop),
        ["customers(id; ; )", "orders(order_id; ; date)"]
    );
    for (slip, name) in [
        ("orders.state", "no column \"state\""),
        ("order.status", "no table \"order\""),
    ] {
        let error = without(&["junk", slip]).unwrap_err();
        assert_eq!(error.option(), Some("ignore"));
        assert_mentions(error.message(), &[name]);
    }
}

#[test]
fn a_slip_in_the_schema_file_is_named() {
    let slips = [
        ("[tables.order]\nkey = 'id'", "no table \"order\""),
        ("[tables.orders]\nkey = 'number'", "no column \"number\""),
        (
            "[tables.orders]\nreferences = { customer_id = 'people' }",
            "no table \"people\"",
        ),
        (
            "[tables.orders]\n\nkeys = 'order_id'",
            "line 3: unknown field `keys`",
        ),
        ("[tables.orders]\ntime = 3", "a column in quotes"),
        ("[tables.orders]\ntime = 'status'", "no clear date"),
        ("[tables.orders]\ndates.date = 'iso'", "day-first"),
        ("[tables.orders]\ntime_from = 'amount'", "\"amount\""),
        (
            "[tables.orders]\ntime_from = 'customer_id'",
            "which has none",
        ),
        (
            "[tables.users]\nvirtual = true\nkey = 'user_id'",
            "no column refers",
        ),
        ("[tables.orders", "sinew.toml, line 1"),
    ];
    for (schema, cause) in slips {
        assert_mentions(
            &refusal(&[CUSTOMERS, ORDERS, ("sinew.toml", schema)]),
            &[cause],
        );
    }
}

#[test]
fn tables_and_schemas_past_their_limits_are_refused() {
    let table = |columns: usize| {
        Table::new((0..columns).map(|at| DataColumn::from_numbers(format!("c{at}"), [1]))).unwrap()
    };
    for (count, columns, limit) in [(501, 1, "500"), (3, 7000, "20000")] {
        let tables = (0..count).map(|at| (format!("t{at}"), table(columns)));
        assert_mentions(
            Database::new(tables, &DatabaseSchema::new())
                .unwrap_err()
                .message(),
            &[limit],
        );
    }
    for schema in [
        "#".repeat(5 << 20),
        format!("tables = {}", "[".repeat(100_000)),
    ] {
        assert_mentions(
            &refusal(&[CUSTOMERS, ("sinew.toml", &schema)]),
            &["sinew.toml"],
        );
    }
}
