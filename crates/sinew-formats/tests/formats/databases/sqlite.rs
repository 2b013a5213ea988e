//! SQLite files.

use rusqlite::Connection;
use sinew_formats::{ReadOptions, is_database, read_database, read_table};
use sinew_table::Question;

use super::{features, outline};
use crate::{Files, assert_mentions, edges, texts};

const NAME: &str = "a b?#%.db";

fn file(sql: &str) -> Files {
    let files = Files::new::<&str>(&[]);
    let connection = Connection::open(files.path(NAME)).unwrap();
    connection
        .execute_batch(&format!(
            "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; {sql}"
        ))
        .unwrap();
    files
}

#[test]
fn the_schema_is_what_sqlite_declares_and_a_schema_file_comes_before_it() {
    let files = file(
        "CREATE TABLE people (badge PRIMARY KEY, mail UNIQUE, head REFERENCES people, seat_id);
         CREATE TABLE seats (r, p, id, PRIMARY KEY (p, r)) WITHOUT ROWID;
         CREATE TABLE uses (a, b, who REFERENCES People (mail), x REFERENCES gone, FOREIGN KEY (a, b) REFERENCES seats);
         CREATE TABLE visits (badge, date);
         CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT i FROM n;
         INSERT INTO people VALUES (7, 'a', NULL, 1), (8, 'b', 7, 1);
         INSERT INTO seats VALUES (1, 2, 1), (2, 1, 2);
         INSERT INTO uses VALUES (2, 1, 'b', 0);
         INSERT INTO visits VALUES (8, '2024-01-01');",
    );
    assert!(is_database(files.path(NAME), &ReadOptions::new()));
    let office = read_database(files.path(NAME), &ReadOptions::new()).unwrap();
    let expected = [
        "people(badge; head>people; )",
        "seats(p,r; ; )",
        "uses(; who>people a,b>seats; )",
        "visits(; badge>people; date)",
    ];
    assert_eq!(outline(&office), expected);
    let keys = office.table("uses").unwrap().references();
    assert_eq!([keys[0].rows(), keys[1].rows()], [[1], [1]]);
    assert_mentions(&office.warnings()[0], &["view \"endless\""]);
    assert_mentions(&office.warnings()[1], &["\"gone\""]);

    std::fs::write(
        files.path("s.toml"),
        "tables.uses.references = { who = 'people.mail' }",
    )
    .unwrap();
    let office = read_database(
        files.path(NAME),
        &ReadOptions::new().schema(files.path("s.toml")),
    );
    assert_eq!(outline(&office.unwrap())[2], "uses(; who>people; )");
}

#[test]
fn names_stay_text_in_sql_in_questions_and_in_the_schema_file() {
    let files = file(
        r#"CREATE TABLE "a""; DROP TABLE b; --" ("i'd" PRIMARY KEY, "x
y");
           CREATE TABLE "b.c (1)" ("k = 1" REFERENCES "a""; DROP TABLE b; --", date, "select.*");
           INSERT INTO "a""; DROP TABLE b; --" VALUES (1, 2);
           INSERT INTO "b.c (1)" VALUES (1, '2024-01-01', 5), (1, '2024-01-01', 6);"#,
    );
    let entity = r#"a"; DROP TABLE b; --"#;
    let database = read_database(
        files.path(NAME),
        &ReadOptions::new().ignore([format!("{entity}.x\ny")]),
    )
    .unwrap();
    let question = Question::predict(entity, "sum(b.c (1).select.*) > 1", "1d").unwrap();
    let events = question
        .condition(r#"b.c (1)."k = 1" = 1"#)
        .unwrap()
        .events(&database)
        .unwrap();
    assert_eq!(events.unwrap().values, [5.0, 6.0]);

    std::fs::write(files.path("s.toml"), database.schema_file()).unwrap();
    let again = read_database(
        files.path(NAME),
        &ReadOptions::new().schema(files.path("s.toml")),
    );
    assert_eq!(again.unwrap().schema(), database.schema());
}

#[test]
fn reading_changes_no_file_and_makes_none() {
    for mode in ["DELETE", "WAL"] {
        let files = file(&format!(
            "PRAGMA journal_mode = {mode}; CREATE TABLE t (id, x); INSERT INTO t VALUES (1, 2);"
        ));
        let before = std::fs::read(files.path(NAME)).unwrap();
        let database = read_database(files.path(NAME), &ReadOptions::new()).unwrap();
        assert_eq!(features(&database, "t"), ["x"]);
        assert_eq!(std::fs::read(files.path(NAME)).unwrap(), before);
        assert_eq!(files.path("").read_dir().unwrap().count(), 1, "{mode}");
    }
}

#[test]
fn rows_that_are_still_in_the_log_are_read() {
    let files = file("PRAGMA journal_mode = WAL; CREATE TABLE t (id);");
    let writer = Connection::open(files.path(NAME)).unwrap();
    writer.execute_batch("INSERT INTO t VALUES (1)").unwrap();
    assert_eq!(
        read_table(files.path(NAME), &ReadOptions::new())
            .unwrap()
            .num_rows(),
        1
    );
}

#[test]
fn a_column_of_mixed_cells_loses_none() {
    let files = file(
        "CREATE TABLE t (a, b, c, uuid, photo);
         INSERT INTO t VALUES (1, 9007199254740993, 1.5, x'00ff', zeroblob(99)), (2.5, 0.5, 'x', NULL, NULL), ('', NULL, 2, NULL, NULL);",
    );
    let table = read_table(files.path(NAME), &ReadOptions::new()).unwrap();
    assert_eq!(texts(&table, "a"), ["1", "2.5", ""]);
    assert_eq!(texts(&table, "b"), ["9007199254740993", "0.5", ""]);
    assert_eq!(texts(&table, "c"), ["1.5", "x", "2"]);
    assert_eq!(texts(&table, "uuid"), ["00ff", "", ""]);
    assert_mentions(&table.warnings()[0], &["photo", "blobs"]);
}

#[test]
fn a_sqlite_table_is_read_wherever_a_table_is() {
    let files = file(
        "CREATE TABLE edges (source, target); INSERT INTO edges VALUES ('a', 'b');
         CREATE TABLE calls (source, target); INSERT INTO calls VALUES ('b', 'c');
         CREATE TABLE nodes (id, age); INSERT INTO nodes VALUES ('a', 1), ('b', 2), ('c', 3);",
    );
    assert!(!is_database(files.path(NAME), &ReadOptions::new()));
    let data = files
        .read(
            NAME,
            ReadOptions::new().nodes(files.path(NAME)).directed(true),
        )
        .unwrap();
    assert_eq!((edges(&data), data.num_nodes()), ("a>b".into(), 3));
    assert_eq!(
        edges(
            &files
                .read(NAME, ReadOptions::new().edge_sheet("Calls").directed(true))
                .unwrap()
        ),
        "b>c"
    );
    assert_mentions(
        &files.refusal(NAME, ReadOptions::new().edge_sheet("x")),
        &["no table \"x\"", "\"calls\""],
    );
}

#[test]
fn a_view_of_edges_is_refused_and_no_table_is_read_in_its_place() {
    let files = file(
        "CREATE TABLE calls (source, target); INSERT INTO calls VALUES ('a', 'b');
         CREATE VIEW edges AS SELECT * FROM calls WHERE source > 'a';",
    );
    let error = files.refusal(NAME, ReadOptions::new());
    assert_mentions(&error, &["view \"edges\"", "CREATE TABLE"]);
}

#[test]
fn the_tables_of_a_file_share_one_limit() {
    let table = |name| {
        format!(
            "CREATE TABLE {name} (id); WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 20)
             INSERT INTO {name} SELECT i FROM n; ALTER TABLE {name} ADD COLUMN x AS (zeroblob(9000000));"
        )
    };
    let read = |sql: String| read_database(file(&sql).path(NAME), &ReadOptions::new());
    assert!(read(table("a")).is_ok());
    let error = read(table("a") + &table("b")).unwrap_err();
    assert_mentions(&error.to_string(), &["500 times"]);
}

#[test]
fn a_damaged_file_or_one_that_computes_far_more_than_it_holds_is_refused() {
    let files = file(
        "CREATE TABLE t (id); WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 999) INSERT INTO t SELECT i FROM n;
         ALTER TABLE t ADD COLUMN x AS (zeroblob(9000000));",
    );
    let error = |name| {
        read_database(files.path(name), &ReadOptions::new())
            .unwrap_err()
            .to_string()
    };
    assert_mentions(&error(NAME), &["500 times"]);
    let bytes = std::fs::read(files.path(NAME)).unwrap();
    for (name, bytes) in [("cut.db", &bytes[..5000]), ("text.sqlite", b"id,x\n1,2\n")] {
        std::fs::write(files.path(name), bytes).unwrap();
        assert_mentions(&error(name), &[name, "SQLite cannot read"]);
    }
}
