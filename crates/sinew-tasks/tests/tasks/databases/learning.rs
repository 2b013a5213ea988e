//! What a model of a database finds, and what its report says.

use std::ops::ControlFlow::Break;

use sinew_storage::ErrorKind;
use sinew_tasks::{Architecture, Baseline, Norm, Task, Verdict};

use super::*;

fn some_epochs() -> TrainOptions {
    quick().hidden(16).epochs(15).baselines(true)
}

/// 400 customers with three orders each, of products that are `toxic` or not. `label` is given those of a customer.
fn shop(label: impl Fn(&[usize], &mut Rng) -> bool, leak: bool) -> Database {
    let rng = &mut Rng::new(0);
    let products = Vec::from_iter((0..1200).map(|_| rng.below(50)));
    let labels = Vec::from_iter(products.chunks(3).map(|own| label(own, rng)));
    let status = |row: usize| {
        [["open", "new"], ["closed", "gone"]][usize::from(leak && labels[row])][row % 2]
    };
    let customers = vec![
        ids("id", 400, |row| row),
        numbers("size", 400, |_| rng.normal()),
        texts("status", 400, status),
        texts("ill", 400, |row| labels[row].to_string()),
    ];
    let orders = vec![
        ids("customer_id", 1200, |row| row / 3),
        ids("product_id", 1200, |row| products[row]),
        numbers("amount", 1200, |_| rng.normal()),
    ];
    let products = vec![
        ids("id", 50, |row| row),
        texts("note", 50, |row| {
            format!(
                "item {row} is {}",
                ["toxic", "red", "blue", "old", "new"][row % 5]
            )
        }),
    ];
    database(
        [
            ("customers", customers),
            ("orders", orders),
            ("products", products),
        ],
        &DatabaseSchema::new(),
    )
}

#[test]
fn a_signal_two_keys_away_is_found_and_named() {
    let database = shop(
        |own, rng| own.iter().any(|it| it % 5 == 0) != (rng.below(12) == 0),
        false,
    );
    let (model, report) = learn(
        &database,
        &Question::label("customers", "ill"),
        &some_epochs(),
    );
    assert!(report.test().get(Metric::RocAuc) > Some(0.85));
    assert!(
        report
            .baseline(Baseline::TreesWithNeighbours)
            .unwrap()
            .get(Metric::RocAuc)
            > Some(0.85)
    );
    assert!(
        report
            .baseline(Baseline::Trees)
            .unwrap()
            .get(Metric::RocAuc)
            < Some(0.65)
    );
    assert_eq!(report.comparison().unwrap().verdict(), Verdict::Helped);
    let mut mattered = Vec::from_iter(report.importances()[..3].iter().map(|it| it.name()));
    mattered.sort_unstable();
    assert_eq!(
        mattered,
        ["orders.customer_id", "orders.product_id", "products.note"]
    );
    assert!(
        model
            .features()
            .iter()
            .all(|it| it.name() != "customers.ill")
    );
    assert_eq!(report.warnings(), [""; 0]);
}

#[test]
fn a_column_that_predicts_almost_perfectly_is_named_and_the_graph_gets_no_credit() {
    let database = shop(|_, rng| rng.below(3) == 0, true);
    let (_, report) = learn(
        &database,
        &Question::label("customers", "ill"),
        &some_epochs(),
    );
    assert_warns(report.warnings(), "\"customers.status\" alone predicts");
    assert_eq!(report.warnings().len(), 1);
    assert_ne!(report.comparison().unwrap().verdict(), Verdict::Helped);
}

#[test]
fn recent_history_predicts_a_number() {
    // Each customer's level wanders, so only the latest rows tell the next.
    let rng = &mut Rng::new(0);
    let rows = 60 * 30;
    let mut levels = vec![0.0; 60];
    let mut step = |row: usize| {
        levels[row % 60] = 0.95 * levels[row % 60] + rng.normal();
        levels[row % 60]
    };
    let readings = vec![
        ids("customer_id", rows, |row| row % 60),
        dates("date", rows, |row| row / 60 * 10),
        numbers("level", rows, &mut step),
    ];
    let tables = [
        ("customers", vec![ids("id", 60, |row| row)]),
        ("readings", readings),
    ];
    let database = database(tables, &DatabaseSchema::new());
    let (model, report) = learn(
        &database,
        &ask("mean(readings.level)"),
        &TrainOptions::new().hidden(8).baselines(false),
    );
    assert_eq!(model.task(), Task::Regress);
    // Nothing can do better than 1, and a constant has about 3.
    let rmse = report.test().get(Metric::Rmse);
    assert!((Some(0.85)..Some(1.2)).contains(&rmse), "{rmse:?}");
}

#[test]
fn a_recommender_learns_tastes_that_popularity_cannot_know() -> Result<()> {
    let rng = &mut Rng::new(0);
    let rows = 2500;
    let orders = vec![
        ids("customer_id", rows, |row| row % 80),
        ids("product_id", rows, |row| row % 4 + 4 * rng.below(10)),
        dates("date", rows, |_| rng.below(DAYS)),
    ];
    let keys = |rows| vec![ids("id", rows, |row| row)];
    let tables = [
        ("customers", keys(80)),
        ("products", keys(40)),
        ("orders", orders),
    ];
    let database = database(tables, &DatabaseSchema::new());
    let (model, report) = learn(
        &database,
        &ask("list(orders.product_id)"),
        &some_epochs().top(10),
    );
    assert!(report.test().get(Metric::RecallAtK) > Some(0.9));
    assert!(
        report
            .baseline(Baseline::Popularity)
            .unwrap()
            .get(Metric::RecallAtK)
            < Some(0.45)
    );
    assert_eq!(report.comparison().unwrap().verdict(), Verdict::Helped);

    let model = model.with_top(3)?;
    let lists = model.query(&database)?.recommend()?;
    assert_eq!(lists.scores().len(), 80 * 3);
    let [sources, targets] = [lists.sources().numbers()?, lists.targets().numbers()?];
    assert!(
        sources
            .iter()
            .zip(targets)
            .all(|(source, target)| source % 4.0 == target % 4.0)
    );
    assert_fails(model.query(&database)?.predict(), "recommends");
    Ok(())
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let database = tangle(0, |_| {});
    for expression in ["count(orders) = 0", "list(orders.product_id)"] {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            let options = quick().hidden(64).epochs(2).batch_size(512).baselines(true);
            let (model, report) = pool
                .unwrap()
                .install(|| learn(&database, &ask(expression), &options));
            (
                bits(&model),
                format!("{:?} {:?}", report.comparison(), report.importances()),
            )
        });
        assert!(one == three);
    }
}

#[test]
fn a_resumed_training_has_the_bits_of_an_unbroken_one_and_needs_the_same_data() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let database = tangle(0, |_| {});
    let question = ask("count(orders) = 0");
    let options = quick().effort(Effort::Normal).epochs(2).baselines(true);
    let (unbroken, expected) = learn(&database, &question, &options);

    let options = options.checkpoint(folder.path().join("state.sinew"));
    let mut calls = 0..17;
    let stopped = train_on_database(&database, &question, None, &options, |_| {
        calls.next().map_or(Break(()), |_| Continue(()))
    });
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Interrupted);
    let options = options.resume(true);
    assert_fails(
        try_learn(&tangle(1, |_| {}), &question, None, &options),
        "other data",
    );
    assert_fails(
        try_learn(&database, &ask("count(orders) > 1"), None, &options),
        "another label",
    );
    let (resumed, report) = learn(&database, &question, &options);
    assert!(bits(&resumed) == bits(&unbroken));
    assert_eq!(
        format!("{:?}", report.comparison()),
        format!("{:?}", expected.comparison())
    );
    Ok(())
}

#[test]
fn options_that_make_no_sense_for_a_database_are_refused() {
    let database = tangle(0, |_| {});
    let cases = [
        (quick().architecture(Architecture::Gcn), "not for databases"),
        (quick().norm(Norm::Batch), "different times"),
        (quick().sampling(false), "always sampled"),
        (quick().task(Task::Regress), "sets the task to classify"),
        (quick().top(5), "links"),
    ];
    for (options, cause) in cases {
        assert_fails(
            try_learn(&database, &ask("count(orders) = 0"), None, &options),
            cause,
        );
    }
}
