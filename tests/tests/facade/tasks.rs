//! Tests of `tasks`.

use std::path::Path;

use sinew::io::{DataColumn, GraphData, ReadOptions, Role, Table, load, stored_type};
use sinew::tasks::{Architecture, Model, Task};

/// Twelve customers in a ring, with every kind of column. The stored models were trained on them.
fn customers(options: &ReadOptions) -> GraphData {
    let column = |name, cell: fn(u32) -> f64| DataColumn::from_numbers(name, (0..12).map(cell));
    let calls = Table::new([
        column("from", f64::from),
        column("to", |row| f64::from((row + 1) % 12)),
        column("minutes", |row| f64::from(1 + row % 3)),
    ]);
    let words = (0..12).map(|row| [(["slow", "fine", "dear"][row % 3], 2.0)]);
    let customers = Table::new([
        column("id", f64::from),
        column("age", |row| f64::from(20 + 3 * row)).with_role(Role::Numeric),
        DataColumn::from_texts("plan", (0..12).map(|row| ["free", "paid"][row % 2]))
            .with_role(Role::Categorical),
        DataColumn::from_bags("words", words)
            .unwrap()
            .with_role(Role::Numeric),
        DataColumn::from_texts("churned", (0..12).map(|row| ["no", "yes"][row / 6])),
        column("spend", |row| f64::from(row) * 2.5),
    ]);
    GraphData::from_tables(&calls.unwrap(), Some(&customers.unwrap()), options).unwrap()
}

fn stored(name: &str) -> (Model, GraphData) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("stored")
        .join(name);
    assert_eq!(stored_type(&path).unwrap(), "Model");
    let model: Model = load(&path).unwrap();
    let data = customers(&model.read_options());
    (model, data)
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
}

#[test]
fn stored_models_open_and_predict_as_when_they_were_saved() {
    let (model, data) = stored("model.sinew");
    assert_eq!(
        (model.label(), model.weight()),
        (Some("churned"), Some("minutes"))
    );
    assert_eq!(model.classes(), ["no", "yes"]);
    assert_close(
        model.predict(&data).unwrap().probabilities(5).unwrap()[1].into(),
        0.474348,
    );

    let (model, data) = stored("model-regress.sinew");
    assert_eq!(
        (model.task(), model.settings().architecture()),
        (Task::Regress, Architecture::Gin)
    );
    assert_close(model.predict(&data).unwrap().value(5).unwrap(), 9.857198);

    let (model, data) = stored("model-link.sinew");
    assert!(model.is_directed());
    assert_close(
        model.links(&data).unwrap().score(2, 5).unwrap().into(),
        0.506643,
    );
}

#[test]
fn one_model_serves_many_threads() {
    let (model, data) = stored("model.sinew");
    let embed = || {
        model
            .embed(&data)
            .unwrap()
            .values()
            .to_vec::<f32>()
            .unwrap()
    };
    let elsewhere = std::thread::scope(|scope| {
        [scope.spawn(embed), scope.spawn(embed)].map(|thread| thread.join().unwrap())
    });
    assert_eq!(elsewhere, [embed(), embed()]);
}
