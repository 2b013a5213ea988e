//! Public databases load with their published keys.

use sinew_formats::{ReadOptions, read_database, read_examples};
use sinew_table::{Database, ExampleLabels, Question};

use super::{outline, row_times};
use crate::Files;
use crate::data_sets::path;

fn load(name: &str, schema: &str) -> Database {
    let files = Files::new(&[("schema.toml", schema)]);
    let options = ReadOptions::new().schema(files.path("schema.toml"));
    let database = read_database(path(&format!("databases/{name}")), &options).unwrap();
    assert!(
        database
            .ambiguities()
            .iter()
            .all(|it| !it.entities().is_empty())
    );
    let mut keys = database
        .tables()
        .iter()
        .flat_map(|table| table.references());
    assert!(keys.all(|key| key.num_dangling() == 0));
    database
}

fn count_keys(database: &Database) -> usize {
    database
        .tables()
        .iter()
        .map(|table| table.references().len())
        .sum()
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn formula_1_and_its_tasks_need_no_schema() {
    let f1 = load("f1", "");
    assert_eq!((f1.tables().len(), count_keys(&f1)), (10, 14));
    assert!(f1.tables().iter().all(|table| table.key().len() == 1));
    assert_eq!(row_times(&f1, "results")[0], "2008-03-16");
    let tasks = [
        ("driver-dnf", "did_not_finish", [11_411, 566, 702], 10_046.0),
        ("driver-top3", "qualifying", [1353, 588, 726], 231.0),
    ];
    for (task, label, sizes, positives) in tasks {
        let question = Question::given("drivers", label, Some("30d")).unwrap();
        let tables = read_examples(
            path(&format!("databases/f1/tasks/{task}")),
            &ReadOptions::new(),
        )
        .unwrap();
        let examples = question
            .examples_from(&f1.for_question(&question).unwrap(), &tables)
            .unwrap();
        assert_eq!(examples.split.unwrap().map(|part| part.len()), sizes);
        let ExampleLabels::Column(labels) = examples.labels else {
            panic!("no column")
        };
        assert_eq!(
            labels.numbers().unwrap()[..sizes[0]].iter().sum::<f64>(),
            positives
        );
    }
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn berka_needs_no_schema() {
    let bank = load("berka", "");
    let expected = [
        "account(account_id; district_id>district; date)",
        "card(card_id; disp_id>disp; issued)",
        "client(client_id; district_id>district; )",
        "disp(disp_id; client_id>client account_id>account; )",
        "district(A1; ; )",
        "loan(loan_id; account_id>account; date)",
        "order(order_id; account_id>account; )",
    ];
    assert_eq!(outline(&bank), expected);
    assert_eq!(row_times(&bank, "loan")[0], "1993-07-05");
    assert_eq!(
        Question::label("loan", "status")
            .examples(&bank)
            .unwrap()
            .len(),
        682
    );
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn movielens_needs_only_its_users_declared() {
    let site = load(
        "ml-latest-small",
        "[tables.users]\nvirtual = true\nkey = 'userId'",
    );
    assert_eq!(
        outline(&site)[2],
        "ratings(; userId>users movieId>movies; timestamp)"
    );
    assert_eq!(
        (site.table("users").unwrap().num_rows(), count_keys(&site)),
        (610, 5)
    );
    let question = Question::predict("users", "list(ratings.movieId)", "365d").unwrap();
    assert!(
        question
            .examples(&site.for_question(&question).unwrap())
            .is_ok()
    );
}

#[cfg(feature = "sqlite")]
#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn chinook_has_its_declared_keys() {
    let store = load("chinook/Chinook_Sqlite.sqlite", "");
    assert_eq!((store.tables().len(), count_keys(&store)), (11, 11));
    assert_eq!(
        store.table("PlaylistTrack").unwrap().key(),
        ["PlaylistId", "TrackId"]
    );
    assert_eq!(
        outline(&store)[3],
        "Employee(EmployeeId; ReportsTo>Employee; HireDate)"
    );
    assert_eq!(store.table("Track").unwrap().num_rows(), 3503);
}
