//! When rows were written, and what is known at a time.

use sinew_formats::ReadOptions;
use sinew_table::{Question, parse_time};

use super::{CUSTOMERS, ORDERS, dates, features, open, outline, refusal, row_times, try_open_with};
use crate::assert_mentions;

const LINES: (&str, &str) = ("lines.csv", "order_id,quantity\n12,1\n10,2\n99,1\n");

fn churn() -> Question {
    Question::predict("customers", "count(orders) = 0", "10d").unwrap()
}

#[test]
fn a_tables_time_is_its_only_date_or_the_one_named_so_if_it_has_no_blanks() {
    let cases = [
        ("seen,n\n2024-01-01,1\n", Some("seen")),
        (
            "shipped_at,created_at\n2024-01-02,2024-01-01\n",
            Some("created_at"),
        ),
        ("due,Date\n2024-01-02,2024-01-01\n", Some("Date")),
        (
            "paid_at,ordered_at\n\\N,2024-01-01\n2024-01-03,2024-01-02\n",
            Some("ordered_at"),
        ),
        ("n,cancelled_at\n1,\\N\n2,2024-01-01\n", None),
        ("birth_date,n\n1990-01-01,1\n", None),
        (
            "transaction_id,purchase_price,version\n1700000000,1700000000,1.2.10\n",
            None,
        ),
    ];
    for (text, time) in cases {
        let shop = open(&[("orders.csv", text)]);
        assert_eq!(shop.tables()[0].time(), time, "{text}");
        assert!(shop.ambiguities().is_empty(), "{text}");
    }
}

#[test]
fn a_time_that_is_not_clear_is_listed_and_refused_with_the_choices() {
    let cases = [
        ("n,seen,paid\n1,2024-01-01,2024-01-02\n", r#"time = "paid""#),
        ("n,date\n1,2024-01-01\n2,\n", r#"time = "date""#),
        ("n,date\n1,45000\n", r#"dates.date = "excel""#),
        ("n,date\n1,120304\n", r#"dates.date = "digits""#),
    ];
    for (text, choice) in cases {
        let question = Question::label("log", "n");
        let log = open(&[("log.csv", text)]);
        assert_mentions(
            &log.for_question(&question).unwrap_err().to_string(),
            &[choice],
        );
        let unedited = open(&[("log.csv", text), ("sinew.toml", &log.schema_file())]);
        assert_eq!(unedited.ambiguities(), log.ambiguities());
        let edited = log.schema_file().replace(&format!("# {choice}"), choice);
        let log = open(&[("log.csv", text), ("sinew.toml", &edited)]);
        assert!(
            log.for_question(&question).unwrap().tables()[0]
                .time()
                .is_some()
        );
    }
}

#[test]
fn every_spelling_of_a_time_gives_the_same_second() {
    let spellings = [
        "1999-02-14 06:00:00",
        "1999-02-14T07:00:00.750+01:00",
        "14.02.1999 06:00",
        "2/14/1999 6:00 AM",
        "990214 06:00:00",
        "19990214 06:00",
        "918972000",
        "918972000.5",
        "918972000999",
        "918972000000000000",
    ];
    for cell in spellings {
        let log = open(&[("log.csv", &format!("n,timestamp\n1,{cell}\n"))]);
        assert_eq!(row_times(&log, "log"), ["1999-02-14T06:00:00"], "{cell}");
    }
    let stray = "n,date\n1,soon\n2,2024-01-01\n3,2024-01-02\n";
    assert_mentions(
        &refusal(&[("log.csv", stray)]),
        &["log.csv, line 2", "soon"],
    );
    assert_mentions(
        &refusal(&[("log.csv", "n,date\n1,01/02/2024\n")]),
        &["day_first"],
    );
}

#[test]
fn a_placeholder_for_no_date_is_blank() {
    let columns = [
        ("0", "1704067200"),
        ("0000-00-00", "2024-01-01"),
        ("1900-01-01", "2024-01-01"),
        ("1970-01-01", "2024-01-01"),
    ];
    for (placeholder, date) in columns {
        let text = format!("n,cancelled_at\n1,{placeholder}\n2,{placeholder}\n3,{date}\n");
        let log = open(&[("log.csv", &text)]);
        assert_eq!(
            dates(log.tables()[0].dates()[0].times()),
            ["", "", "2024-01-01"]
        );
    }
}

#[test]
fn a_stored_schema_reads_fewer_rows_as_it_read_them_all() {
    let all = (
        "log.csv",
        "n,date,seen\n1,01/02/2024,\n2,13/02/2024,2024-03-01\n",
    );
    let options = ReadOptions::new().prefer_schema(open(&[all]).schema());
    let cut = try_open_with(
        &[("log.csv", "n,date,seen\n1,01/02/2024,\n"), CUSTOMERS],
        options.clone(),
    )
    .unwrap();
    assert_eq!(outline(&cut), ["log(; ; date)"]);
    assert_eq!(row_times(&cut, "log"), ["2024-02-01"]);
    assert_eq!(features(&cut, "log"), ["n"]);
    let empty = try_open_with(&[("log.csv", "n,date,seen\n")], options.clone()).unwrap();
    assert_eq!(outline(&empty), outline(&cut));
    assert_mentions(
        try_open_with(&[CUSTOMERS], options).unwrap_err().message(),
        &["no table \"log\""],
    );
}

#[test]
fn an_undated_table_takes_the_time_of_a_shared_event() {
    let files = [
        ("drivers.csv", "driverId,dob\n1,1990-01-01\n"),
        ("laps.csv", "resultId,lap\n2,1\n"),
        ("races.csv", "raceId,date\n1,2024-03-01\n2,2024-06-01\n"),
        ("results.csv", "resultId,raceId,driverId\n1,2,1\n2,1,1\n"),
    ];
    let season = open(&files);
    assert_eq!(row_times(&season, "results"), ["2024-06-01", "2024-03-01"]);
    assert_eq!(season.table("laps").unwrap().time(), Some("races.date"));
    let question = Question::predict("drivers", "count(results)", "30d").unwrap();
    // Laps only hang off a driver's rows.
    assert_mentions(
        season.for_question(&question).unwrap_err().message(),
        &["\"laps\""],
    );
    let season = try_open_with(&files, ReadOptions::new().ignore(["laps"])).unwrap();
    assert!(season.for_question(&question).is_ok());
}

#[test]
fn a_thing_that_lasts_is_no_shared_event() {
    // It shows by the table's name, by that of its date, or by the dates of its orders, even in a short history.
    let cases = [
        ("product", "created_at", "2024-01-01"),
        ("widget", "launched", "2024-01-01"),
        ("widget", "created_at", "2024-06-01"),
        ("widget", "created_at", "2024-01-09"),
    ];
    for (thing, date, last_order) in cases {
        let things = format!("id,{date}\n1,2020-01-01\n");
        let orders = format!("customer_id,{thing}_id,date\n1,1,2024-01-01\n2,1,{last_order}\n");
        let reviews = format!("customer_id,{thing}_id\n1,1\n");
        let shop = open(&[
            CUSTOMERS,
            (&format!("{thing}s.csv"), &things),
            ("orders.csv", &orders),
            ("reviews.csv", &reviews),
        ]);
        assert_eq!(shop.table("reviews").unwrap().time(), None);
        assert_mentions(
            shop.for_question(&churn()).unwrap_err().message(),
            &["\"reviews\""],
        );
    }
}

#[test]
fn under_a_question_about_the_future_the_schema_says_when_rows_that_hang_off_the_entity_were_written()
 {
    let shop = open(&[CUSTOMERS, ORDERS, LINES]);
    assert_eq!(shop.ambiguities()[0].entities(), ["customers", "orders"]);
    let error = shop.for_question(&churn()).unwrap_err().to_string();
    assert!(
        shop.for_question(&Question::given("customers", "y", None).unwrap())
            .is_err()
    );
    assert!(
        shop.for_question(&Question::label("customers", "city"))
            .is_ok()
    );
    // An order's label is predicted at its own time, so a line that was added later would leak it.
    assert!(
        shop.for_question(&Question::label("orders", "status"))
            .is_err()
    );
    let settle = |choice: &str| {
        assert_mentions(&error, &["[tables.lines]", choice]);
        let schema = format!("[tables.lines]\n{choice}");
        open(&[CUSTOMERS, ORDERS, LINES, ("sinew.toml", &schema)])
            .for_question(&churn())
            .unwrap()
    };
    // The order of the last line is missing, so its time is unknown.
    assert_eq!(
        row_times(&settle(r#"time_from = "order_id""#), "lines"),
        ["2024-01-15", "2024-01-01", ""]
    );
    assert_eq!(settle("time = false").table("lines").unwrap().times(), None);
    assert!(settle("ignore = true").table("lines").is_err());

    let unedited = open(&[
        CUSTOMERS,
        ORDERS,
        LINES,
        ("sinew.toml", &shop.schema_file()),
    ]);
    assert!(unedited.for_question(&churn()).is_err());
}

#[test]
fn a_cycle_of_inherited_times_is_named() {
    let files = [
        ("hens.csv", "id,egg_id,parent_id\n1,1,1\n"),
        ("eggs.csv", "id,hen_id\n1,1\n"),
    ];
    assert_eq!(outline(&open(&files))[0], "eggs(id; hen_id>hens; )");
    let cycles = [
        (
            "[tables.hens]\ntime_from = 'egg_id'\n[tables.eggs]\ntime_from = 'hens'",
            r#""eggs" from "hens" from "eggs""#,
        ),
        (
            "[tables.hens]\ntime_from = 'parent_id'",
            r#""hens" from "hens""#,
        ),
    ];
    for (schema, cycle) in cycles {
        assert_mentions(
            &refusal(&[files[0], files[1], ("sinew.toml", schema)]),
            &["cycle", cycle],
        );
    }
}

#[test]
fn a_cut_keeps_the_rows_strictly_before_its_time_and_blanks_later_dates() {
    let orders = "order_id,date,shipped_at\n1,2024-01-09,\n2,2024-01-01,2024-01-09\n3,2024-01-02,2024-01-08\n";
    let shop = open(&[
        ("orders.csv", orders),
        ("lines.csv", "order_id,n\n1,5\n3,6\n"),
    ]);
    assert_eq!(shop.now(), parse_time("2024-01-09 00:00:01").unwrap());
    let cut = shop.before(parse_time("2024-01-09").unwrap()).unwrap();
    assert_eq!(
        dates(cut.table("orders").unwrap().dates()[0].times()),
        ["", "2024-01-08"]
    );
    let lines = cut.table("lines").unwrap();
    assert_eq!(lines.references()[0].rows(), [1]);
    assert_eq!(lines.features()[0].numbers().unwrap(), [6.0]);
    assert_eq!(
        cut.index().unwrap().node_times("lines").unwrap(),
        lines.times()
    );
}
