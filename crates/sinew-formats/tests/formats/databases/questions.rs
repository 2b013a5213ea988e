//! The examples that questions make, and those that are given.

use sinew_formats::{ReadOptions, generated_shop, read_database, read_examples};
use sinew_storage::Result;
use sinew_table::{
    Database, DatabaseSchema, ExampleLabels, Examples, Question, format_time, parse_time,
};

use super::{CUSTOMERS, ORDERS, features, open};
use crate::{Files, assert_mentions};

/// Each example as `id month-day label`.
fn listed(database: &Database, examples: &Examples) -> Vec<String> {
    let ids = database.tables()[examples.entity].ids();
    let label = |at| match &examples.labels {
        ExampleLabels::Classes(it) | ExampleLabels::Numbers(it) | ExampleLabels::Column(it) => {
            it.text(at).unwrap().into_owned()
        }
        _ => String::new(),
    };
    let example = |at: usize| {
        let id = ids.text(examples.rows[at] as usize).unwrap();
        format!(
            "{id} {} {}",
            &format_time(examples.times[at])[5..],
            label(at)
        )
    };
    (0..examples.len()).map(example).collect()
}

fn ask(expression: &str, within: &str, condition: Option<&str>) -> Result<Examples> {
    let question = Question::predict("customers", expression, within)?;
    let question = condition
        .into_iter()
        .try_fold(question, Question::condition)?;
    question.examples(&open(&[CUSTOMERS, ORDERS]).for_question(&question)?)
}

#[test]
fn examples_are_made_at_steps_of_the_span_for_entities_with_an_earlier_row() {
    let shop = open(&[CUSTOMERS, ORDERS]);
    let examples = ask("count(orders) = 0", "10d", None).unwrap();
    let expected = [
        "1 01-11 false",
        "2 01-11 true",
        "1 01-21 true",
        "2 01-21 true",
        "1 01-31 false",
        "2 01-31 false",
        "3 01-31 true",
    ];
    assert_eq!(listed(&shop, &examples), expected);
    assert_eq!(
        examples.split.unwrap(),
        [vec![0, 1], vec![2, 3], vec![4, 5, 6]]
    );
    assert_eq!(format_time(examples.known_at[0]), "2024-01-21");
}

#[test]
fn a_question_that_cannot_be_answered_names_the_cause_and_its_option() {
    let cases = [
        (
            ask("count(order)", "10d", None),
            "predict",
            "no table \"order\"",
        ),
        (
            ask("sum(orders.price)", "10d", None),
            "predict",
            "no column \"price\"",
        ),
        (ask("sum(orders)", "10d", None), "predict", "needs a column"),
        (
            ask("sum(orders.status)", "10d", None),
            "predict",
            "\"paid\" is not a number",
        ),
        (
            ask("max(orders.date)", "10d", None),
            "predict",
            "holds dates",
        ),
        (
            ask("list(orders.status)", "10d", None),
            "predict",
            "foreign key",
        ),
        (
            ask("count(customers)", "10d", None),
            "predict",
            "no foreign key leads",
        ),
        (
            ask("count(orders) > 9", "10d", None),
            "predict",
            "only one class",
        ),
        (
            ask("count(orders)", "1y", None),
            "within",
            "365d is too long",
        ),
        (
            ask("count(orders)", "14d", None),
            "within",
            "2024-01-01 to 2024-02-10",
        ),
        (
            ask("count(orders)", "10d", Some("orders.state = paid")),
            "where",
            "no column \"state\"",
        ),
        (
            ask("count(orders)", "10d", Some("order.status = paid")),
            "where",
            "no table \"order\"",
        ),
        (
            ask("count(orders)", "10d", Some("orders.status = payed")),
            "where",
            "no row",
        ),
        (
            ask("count(orders)", "10d", Some("orders.amount > lots")),
            "where",
            "holds numbers",
        ),
        (
            ask("count(orders)", "10d", Some("orders.status")),
            "where",
            "no condition",
        ),
        (
            ask("count(orders)", "10d", Some("status != a and amount > 1")),
            "where",
            "more than one",
        ),
        (ask(&"(".repeat(5000), "10d", None), "predict", "4096"),
    ];
    for (result, option, cause) in cases {
        let error = result.unwrap_err();
        assert_mentions(error.message(), &[cause]);
        assert_eq!(error.option(), Some(option), "{error}");
    }
}

#[test]
fn steps_that_would_make_too_many_examples_are_refused() {
    let shop = Database::new(generated_shop(10, 0), &DatabaseSchema::new()).unwrap();
    let error = Question::predict("customers", "count(orders)", "1s")
        .unwrap()
        .examples(&shop);
    assert_mentions(error.unwrap_err().message(), &["limit of 50000000"]);
}

#[test]
fn a_condition_is_on_a_cell_of_any_kind_even_an_ignored_one() {
    let files = Files::new(&[CUSTOMERS, ORDERS]);
    let shop = read_database(
        files.path(""),
        &ReadOptions::new().ignore(["orders.status"]),
    )
    .unwrap();
    let cases = [
        ("orders.status = 'PAID'", "1101101"),
        ("status<>paid", "0010010"),
        ("orders.amount <= 4", "0011011"),
        ("orders.amount = null", "0000100"),
        ("orders.date >= 2024-02-09", "0000011"),
        ("orders.customer_id != 1", "0101011"),
        ("customers.city = Oslo", "1010100"),
    ];
    for (condition, expected) in cases {
        let question = Question::predict("customers", "count(orders)", "10d").unwrap();
        let events = question
            .condition(condition)
            .unwrap()
            .events(&shop)
            .unwrap()
            .unwrap();
        let counted = events
            .entities
            .iter()
            .map(|&row| if row == u32::MAX { '0' } else { '1' });
        assert_eq!(String::from_iter(counted), expected, "{condition}");
    }
}

#[test]
fn of_several_keys_to_the_entity_one_must_be_named() {
    let calls = (
        "calls.csv",
        "from_customer_id,to_customer_id,date\n1,3,2024-01-01\n",
    );
    let shop = open(&[CUSTOMERS, calls]);
    let question = Question::predict("customers", "count(calls)", "1d").unwrap();
    let error = question.events(&shop).unwrap_err().to_string();
    assert_mentions(&error, &["via", "from_customer_id", "to_customer_id"]);
    let events = question
        .via("calls.to_customer_id")
        .unwrap()
        .events(&shop)
        .unwrap();
    assert_eq!(events.unwrap().entities, [2]);
}

#[test]
fn a_label_is_hidden_and_is_predicted_at_the_rows_own_time() {
    let question = Question::label("orders", "Amount");
    let shop = open(&[CUSTOMERS, ORDERS]).for_question(&question).unwrap();
    assert_eq!(features(&shop, "orders"), ["status"]);
    let examples = question.examples(&shop).unwrap();
    assert_eq!(listed(&shop, &examples)[3..5], ["13 01-24 2", "15 02-09 4"]);
    assert_eq!(
        examples.split.unwrap(),
        [vec![0, 1, 2, 3], vec![4], vec![5]]
    );
    assert!(examples.known_at.iter().all(|&time| time == i64::MAX));
    assert_eq!(
        listed(&shop, &question.examples_at(&shop, None).unwrap())[4],
        "14 02-03 "
    );

    // The rows to predict need not have the column.
    let files = Files::new(&[
        CUSTOMERS,
        ("orders.csv", "order_id,customer_id,date,status\n"),
    ]);
    assert!(
        read_database(
            files.path(""),
            &ReadOptions::new().prefer_schema(shop.schema())
        )
        .is_ok()
    );
}

#[test]
fn a_label_that_is_a_foreign_key_takes_its_relation_with_it() {
    let shop = open(&[CUSTOMERS, ORDERS]).for_question(&Question::label("orders", "customer_id"));
    assert_eq!(shop.unwrap().index().unwrap().relations().len(), 0);
}

#[test]
fn a_label_of_an_undated_entity_sees_everything_and_is_not_split_by_time() {
    let shop = open(&[CUSTOMERS, ORDERS]);
    let examples = Question::label("customers", "city")
        .examples(&shop)
        .unwrap();
    assert_eq!(examples.times, [shop.now(); 3]);
    assert!(examples.split.is_none());
}

#[test]
fn predictions_are_for_the_entities_that_exist_at_their_time() {
    let customers = (
        "customers.csv",
        "id,signup\n1,2023-01-01\n2,2023-01-02\n3,2024-01-20\n",
    );
    let shop = open(&[customers, ORDERS]);
    let question = Question::predict("customers", "count(orders)", "10d").unwrap();
    let at = |time| listed(&shop, &question.examples_at(&shop, time).unwrap());
    assert_eq!(at(parse_time("2024-01-20").ok()), ["1 01-20 ", "2 01-20 "]);
    assert_eq!(at(None)[2], "3 02-10T08:00:01 ");
}

fn given(files: &[(&str, &str)], name: &str, within: Option<&str>) -> Result<Examples> {
    let tables = read_examples(Files::new(files).path(name), &ReadOptions::new())?;
    Question::given("customers", "y", within)?.examples_from(&open(&[CUSTOMERS, ORDERS]), &tables)
}

#[test]
fn ready_examples_are_split_by_time_and_no_window_reaches_into_the_next_part() {
    let rows = (1..=20).map(|day| format!("{},2024-01-{day:02},{}\n", day % 3 + 1, day % 2));
    let text = format!(
        "customer_id,when,y\n{}3,2024-01-21,\n",
        String::from_iter(rows)
    );
    let examples = given(&[("all.csv", &text)], "all.csv", Some("2d")).unwrap();
    assert_eq!(
        examples.split.unwrap(),
        [Vec::from_iter(0..13), vec![14, 15], vec![17, 18, 19]]
    );
    assert_eq!(examples.known_at[0], examples.times[2]);
    assert_eq!(examples.warnings.len(), 3);

    let examples = given(&[("all.csv", &text)], "all.csv", None).unwrap();
    assert!(examples.known_at.iter().all(|&time| time == i64::MAX));
}

#[test]
fn a_folder_of_examples_keeps_its_parts() {
    let files = [
        ("train.csv", "date;id;y\n2024-01-01;1;0,5\n2024-01-01;2;1\n"),
        ("val.csv", "y,id,date\n1.5,3,2024-02-01\n"),
        ("test.csv", "date,id,y\n2024-03-01,1,2\n"),
    ];
    let examples = given(&files, "", None).unwrap();
    let expected = ["1 01-01 0.5", "2 01-01 1", "3 02-01 1.5", "1 03-01 2"];
    assert_eq!(listed(&open(&[CUSTOMERS]), &examples), expected);
    assert_eq!(examples.split.unwrap(), [vec![0, 1], vec![2], vec![3]]);
    assert_mentions(
        given(&files[..2], "", None).unwrap_err().message(),
        &["test is missing"],
    );
    assert_mentions(
        given(&files, "", Some("40d")).unwrap_err().message(),
        &["reaches past 2024-02-01"],
    );
}

#[test]
fn a_fault_in_ready_examples_is_named_with_its_file() {
    let cases = [
        (
            "id,date,y\n1,2024-01-01,0\n9,2024-01-01,1\n",
            "line 3: column \"id\": \"9\" is no key",
        ),
        (
            "id,date,y\n1,2024-01-01,0\n2,,1\n",
            "line 3: column \"date\": the time is blank",
        ),
        ("id,y\n1,0\n", "need a column of dates"),
        ("who,date,y\n1,2024-01-01,0\n", "need the key"),
        ("id,date,label\n1,2024-01-01,0\n", "no column \"y\""),
    ];
    for (text, cause) in cases {
        assert_mentions(
            &given(&[("e.csv", text)], "e.csv", None)
                .unwrap_err()
                .to_string(),
            &["e.csv", cause],
        );
    }
}

#[test]
fn ready_examples_are_never_a_table_of_the_database() {
    let labels = (
        "labels.csv",
        "customer_id,date,y\n1,2024-01-01,0\n2,2024-01-01,1\n1,2024-02-01,0\n1,2024-03-01,0\n",
    );
    let files = Files::new(&[CUSTOMERS, ORDERS, labels]);
    let tables = read_examples(files.path("labels.csv"), &ReadOptions::new()).unwrap();
    let question = Question::given("customers", "y", None).unwrap();
    let examples =
        |options| question.examples_from(&read_database(files.path(""), &options)?, &tables);
    assert_mentions(
        examples(ReadOptions::new()).unwrap_err().message(),
        &["gives their labels away"],
    );
    assert!(examples(ReadOptions::new().without_examples(files.path("labels.csv"))).is_ok());
}

#[test]
fn in_the_generated_shop_one_suppliers_customers_stay_away() {
    let shop = Database::new(generated_shop(200, 0), &DatabaseSchema::new()).unwrap();
    assert!(shop.ambiguities().is_empty() && shop.warnings().is_empty());
    let question = Question::predict("customers", "count(orders)", "14d").unwrap();
    let counts = |question: Question| match question.examples(&shop).unwrap() {
        Examples {
            labels: ExampleLabels::Numbers(counts),
            rows,
            times,
            ..
        } => Vec::from_iter(rows.into_iter().zip(times).zip(counts.numbers().unwrap())),
        _ => unreachable!(),
    };
    let faulty = counts(
        question
            .clone()
            .condition("products.supplier = S00")
            .unwrap(),
    );
    let all: std::collections::HashMap<_, _> = counts(question).into_iter().collect();
    // The share of those who ordered in one window, and do not in the next.
    let leaving = |is_faulty: bool| {
        let buyers = faulty
            .iter()
            .filter(|(example, count)| all[example] > 0.0 && (*count > 0.0) == is_faulty);
        let next = Vec::from_iter(
            buyers.filter_map(|((row, time), _)| all.get(&(*row, time + 14 * 86_400))),
        );
        next.iter().filter(|&&&count| count == 0.0).count() as f64 / next.len() as f64
    };
    assert!(
        leaving(true) > 0.65 && leaving(false) < 0.25,
        "{} {}",
        leaving(true),
        leaving(false)
    );
}

#[test]
fn only_a_question_that_counts_rows_takes_a_condition_or_a_way() {
    let plan = || Question::label("customers", "plan");
    assert_eq!(
        plan().condition("orders.amount > 5").unwrap_err().option(),
        Some("where")
    );
    assert_eq!(plan().via("customer_id").unwrap_err().option(), Some("via"));
}
