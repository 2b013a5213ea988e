//! Using a trained model of a database.

use sinew_tasks::Part;

use super::*;

#[test]
fn a_saved_model_scores_each_part_as_its_training_did() -> Result<()> {
    let database = tangle(0, |_| {});
    let ready = ready_examples(|customer, day| (customer + day / 10) % 3 == 0);
    let cases = [
        (ask("count(orders) = 0"), None),
        (ask("mean(orders.amount)"), None),
        (ask("list(orders.product_id)"), None),
        (Question::label("orders", "rating"), None),
        (
            Question::given("customers", "won", Some("10d"))?,
            Some(&ready),
        ),
    ];
    for (question, examples) in cases {
        let (model, report) = try_learn(&database, &question, examples, &quick())?;
        let model: Model = sinew_io::load_from(&bits(&model)[..])?;
        assert_eq!(model.question(), Some(&question));
        let query = examples
            .into_iter()
            .fold(model.query(&database)?, |it, tables| it.examples(tables));
        for &part in Part::ALL {
            let evaluation = query.evaluate(Some(part))?;
            assert_eq!(
                evaluation.scores(),
                report.scores(part),
                "{question}: {part}"
            );
            assert_eq!(evaluation.warnings(), [""; 0]);
        }
        assert_warns(query.evaluate(None)?.warnings(), "flatters");
    }
    Ok(())
}

#[test]
fn the_parts_of_a_database_without_times_are_found_again_by_id() -> Result<()> {
    let customers = |order: fn(usize) -> usize| {
        let columns = vec![
            ids("id", 50, order),
            numbers("size", 50, |row| order(row) as f64),
            numbers("y", 50, |row| order(row) as f64 / 7.0),
        ];
        database([("customers", columns)], &DatabaseSchema::new())
    };
    let (model, report) = learn(
        &customers(|row| row),
        &Question::label("customers", "y"),
        &quick(),
    );
    let reversed = model
        .query(&customers(|row| 49 - row))?
        .evaluate(Some(Part::Test))?;
    let [found, wanted] = [reversed.scores(), report.test()].map(|it| it.get(Metric::Mae).unwrap());
    assert!((found - wanted).abs() < 1e-9 && reversed.scores().count() == 10);
    Ok(())
}

#[test]
fn new_data_needs_the_models_columns_but_not_its_label() -> Result<()> {
    let question = Question::label("orders", "rating");
    let whole = tangle(0, |_| {});
    let (model, _) = learn(&whole, &question, &quick());
    let without = |column: usize| tangle(0, |tables| drop(tables[2].1.remove(column)));
    assert_eq!(
        rows_of(&model.query(&without(6))?.predict()?),
        rows_of(&model.query(&whole)?.predict()?)
    );
    assert_fails(model.query(&without(6))?.evaluate(None), "rating");
    assert_fails(model.query(&without(5))?.predict(), "orders.amount");
    assert_fails(model.query(&without(1))?.predict(), "orders.customer_id");
    Ok(())
}

#[test]
fn numbers_in_another_unit_and_a_time_within_training_are_warned_of() -> Result<()> {
    let database = tangle(0, |_| {});
    let (model, _) = learn(&database, &ask("count(orders) = 0"), &quick());
    assert_eq!(model.query(&database)?.predict()?.warnings(), [""; 0]);
    assert_warns(
        model.query(&database)?.at(day(50)).predict()?.warnings(),
        "has seen what followed",
    );
    let in_cents = tangle(0, |tables| {
        let amounts = tables[2].1[5].numbers().unwrap();
        tables[2].1[5] = numbers("amount", amounts.len(), |row| 100.0 * amounts[row]);
    });
    assert_eq!(
        model.query(&in_cents)?.predict()?.out_of_range()[0].column(),
        "orders.amount"
    );
    Ok(())
}

#[test]
fn a_category_that_was_renamed_in_some_rows_is_warned_of() -> Result<()> {
    let (model, _) = learn(&tangle(0, |_| {}), &ask("count(orders) = 0"), &quick());
    let warnings = |renamed: usize| -> Result<Vec<String>> {
        let database = tangle(0, |tables| {
            let ratings = tables[2].1[6].clone();
            tables[2].1[6] = texts("rating", ratings.num_rows(), |row| match row < renamed {
                true => "Poor".into(),
                false => ratings.text(row).unwrap(),
            });
        });
        Ok(model.query(&database)?.predict()?.warnings().to_vec())
    };
    assert_eq!(warnings(3)?, [""; 0]);
    assert_warns(
        &warnings(30)?,
        r#""orders.rating": the model did not learn the category "poor""#,
    );
    Ok(())
}

#[test]
fn each_kind_of_model_refuses_the_other_kind_of_data() {
    let database = tangle(0, |_| {});
    let graph = groups(20, 1.0, true, &ReadOptions::new());
    let (model, _) = learn(&database, &ask("count(orders)"), &quick().epochs(1));
    assert_fails(model.predict(&graph), "trained on a database");
    assert_fails(
        model
            .query(&database)
            .unwrap()
            .only(&texts("id", 1, |_| "0"))
            .predict(),
        "the id \"0\"",
    );
    assert_fails(
        fit(&graph, &Roles::new(), &quick()).0.query(&database),
        "trained on a graph",
    );
}
