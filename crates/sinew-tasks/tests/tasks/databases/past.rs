//! An example sees only what is strictly earlier than its time.

use super::*;

/// All that a model says as of a time, with every number as its bits.
fn answers(model: &Model, database: &Database, time: i64) -> Result<String> {
    let query = model.query(database)?.at(time);
    let embeddings = query.embed()?.values().to_vec::<f32>()?;
    if !model.recommends() {
        return Ok(format!("{:?} {embeddings:?}", rows_of(&query.predict()?)));
    }
    let lists = query.recommend()?;
    let [sources, targets] =
        [lists.sources(), lists.targets()].map(|it| Vec::from_iter(it.texts().unwrap()));
    Ok(format!(
        "{sources:?} {targets:?} {:?} {embeddings:?}",
        lists.scores()
    ))
}

#[test]
fn cutting_a_random_database_at_a_time_changes_no_bit_of_a_prediction_for_that_time() -> Result<()>
{
    let questions = [
        ask("count(orders) = 0"),
        ask("sum(orders.amount)").condition("orders.rating = good")?,
        ask("max(lines.quantity) > 2"),
        ask("count(orders.shipped_at)"),
        ask("list(orders.product_id)"),
        ask("list(lines.product_id)"),
        ask("count(orders)").condition("products.tags = b")?,
        Question::label("orders", "rating"),
    ];
    for (seed, question) in (0..16).zip(questions.iter().cycle()) {
        let database = tangle(seed, |_| {});
        let (model, _) = learn(
            &database,
            question,
            &quick().epochs(1).layers(2 + seed as usize / 8),
        );
        let rng = &mut Rng::new(seed);
        let mut seen = Vec::new();
        for time in [
            day(0),
            day(10 + rng.below(20)),
            day(40 + rng.below(70)),
            day(115) + 1,
        ] {
            let whole = answers(&model, &database, time)?;
            assert!(
                whole == answers(&model, &database.before(time)?, time)?,
                "{question}, seed {seed}, {time}"
            );
            assert!(
                !seen.contains(&whole),
                "the time makes no difference to {question}"
            );
            seen.push(whole);
        }
    }
    Ok(())
}

#[test]
fn a_prediction_does_not_depend_on_who_else_is_asked_about() -> Result<()> {
    let database = tangle(0, |_| {});
    let (model, _) = learn(
        &database,
        &ask("sum(orders.amount)"),
        &quick().hidden(64).layers(3),
    );
    let all = rows_of(&model.query(&database)?.predict()?);
    for listed in [&[7][..], &[20, 3, 11]] {
        let ids = ids("id", listed.len(), |row| listed[row]);
        let some = rows_of(&model.query(&database)?.only(&ids).predict()?);
        assert_eq!(
            some,
            Vec::from_iter(listed.iter().map(|&row| all[row].clone()))
        );
    }
    Ok(())
}

#[test]
fn nothing_is_fitted_on_rows_that_are_later_than_validation() -> Result<()> {
    let late_orders_changed = |tables: &mut [(&str, Vec<DataColumn>)]| {
        let orders = &mut tables[2].1;
        let rows = orders[0].num_rows();
        let is_late =
            |row| sinew_table::parse_time(&orders[3].text(row).unwrap()).unwrap() >= day(110);
        let amounts = orders[5].numbers().unwrap();
        let amount = numbers("amount", rows, |row| {
            amounts[row] + f64::from(is_late(row)) * 1e6
        });
        let old = |row| orders[6].text(row).unwrap().into_owned();
        let rating = texts("rating", rows, |row| {
            if is_late(row) { "new".into() } else { old(row) }
        });
        orders.splice(5.., [amount, rating]);
    };
    let [plain, changed] = [tangle(0, |_| {}), tangle(0, late_orders_changed)]
        .map(|database| bits(&learn(&database, &ask("count(orders) = 0"), &quick()).0));
    assert!(plain == changed);
    Ok(())
}

#[test]
fn a_target_that_only_the_future_could_reveal_scores_chance() -> Result<()> {
    // Each customer has a row every ten days, at the very moment when a window opens. Half of them are won.
    let rng = &mut Rng::new(0);
    let rows = 200 * 13;
    let is_won = Vec::from_iter((0..rows).map(|_| rng.below(2)));
    let customers = vec![
        ids("id", 200, |row| row),
        numbers("size", 200, |_| rng.normal()),
    ];
    let bets = vec![
        ids("customer_id", rows, |row| row % 200),
        dates("date", rows, |row| row / 200 * 10),
        numbers("won", rows, |row| is_won[row] as f64),
        // A date that lies ahead says whether the next bet will be won.
        texts("paid_at", rows, |row| match is_won.get(row + 200) {
            Some(1) => format_time(day(row / 200 * 10 + 10)),
            _ => String::new(),
        }),
    ];
    let database = database(
        [("customers", customers), ("bets", bets)],
        &DatabaseSchema::new(),
    );
    let (_, report) = learn(
        &database,
        &ask("sum(bets.won) > 0"),
        &quick().epochs(6).baselines(true),
    );
    let scores = report
        .baselines()
        .map(|(_, scores)| scores)
        .chain([report.test()]);
    for scores in scores {
        let auc = scores.get(Metric::RocAuc).unwrap();
        assert!((auc - 0.5).abs() < 0.09, "{auc}");
    }
    assert_ne!(
        report.comparison().unwrap().verdict(),
        sinew_tasks::Verdict::Helped
    );
    Ok(())
}

#[test]
fn the_label_of_a_ready_example_is_an_input_only_once_its_window_has_closed() -> Result<()> {
    let database = tangle(0, |_| {});
    let examples = ready_examples(|customer, _| customer % 2 == 0);
    let flipped = ready_examples(|customer, day| (customer % 2 == 0) != (day == 70));
    // The days on which a prediction changes, if the labels of day 70 are other ones.
    let changed_days = |within| -> Result<Vec<usize>> {
        let question = Question::given("customers", "won", within)?;
        let (model, _) = try_learn(&database, &question, Some(&examples), &quick())?;
        let query = model.query(&database)?;
        let [before, after] = [&examples, &flipped].map(|it| query.clone().examples(it).predict());
        let [before, after] = [before?, after?].map(|it| rows_of(&it));
        let days = (0..8).filter(|step| before[step * 25..][..25] != after[step * 25..][..25]);
        Ok(days.map(|step| 40 + 10 * step).collect())
    };
    assert_eq!(changed_days(None)?, [0; 0]);
    assert_eq!(changed_days(Some("10d"))?, [80, 90, 100, 110]);
    assert_eq!(changed_days(Some("11d"))?, [90, 100, 110]);
    Ok(())
}

#[test]
fn earlier_answers_are_no_input_if_the_question_reads_what_may_have_changed_since() -> Result<()> {
    let plain = tangle(0, |_| {});
    let reads_labels = |question: Question| {
        let (_, report) = learn(&plain, &question, &quick().epochs(1).baselines(true));
        report
            .importances()
            .iter()
            .any(|it| it.name() == "earlier labels")
    };
    assert!(reads_labels(
        ask("count(orders)").condition("orders.rating = good")?
    ));
    assert!(!reads_labels(ask("count(orders.shipped_at)")));
    Ok(())
}
