//! Labels, features and splits.

use sinew_tasks::{Metric, Part, Task, describe};

use super::*;

/// Rows 0 to 5 train, 6 and 7 validate, 8 and 9 test.
fn ten_rows(feature: DataColumn) -> GraphData {
    let part = |row| ["train", "Train", "train", "val", "TEST"][row / 2];
    path(vec![
        texts("y", 10, |row| ["a", "b"][row % 2]).with_role(Role::Label),
        texts("part", 10, part).with_role(Role::Split),
        feature,
    ])
}

fn embedding(model: &Model, data: &GraphData) -> Vec<f32> {
    model.embed(data).unwrap().values().to_vec().unwrap()
}

#[test]
fn a_column_is_a_feature_only_if_named() {
    let data = ten_rows(numbers("leak", 10, |row| (row % 2) as f64));
    let (model, report) = fit(&data, &Roles::new(), &quick());
    assert!(model.features().is_empty());
    assert_warns(report.warnings(), "numeric or categorical");
    assert_eq!(
        fit(&data, &Roles::new().numeric("4"), &quick())
            .0
            .features()[0]
            .name(),
        "leak"
    );
    assert_fails(
        try_fit(&data, &Roles::new().categorical("y..leak"), &quick()),
        r#""y" is the label"#,
    );
    assert_fails(
        try_fit(
            &data,
            &Roles::new().numeric("leak").categorical("leak"),
            &quick(),
        ),
        "both",
    );
}

#[test]
fn classes_are_any_text_and_come_back_as_written() {
    let data = path(vec![texts("y", 40, |row| {
        ["900", "1", "05", "NA", "", "null", "NaN", "900"][row % 8]
    })]);
    let (model, report) = fit(&data, &Roles::new().label("y"), &quick());
    assert_eq!(model.classes(), ["1", "05", "900"]);
    assert_eq!(
        [Part::Train, Part::Valid, Part::Test].map(|part| report.scores(part).count()),
        [12, 4, 4]
    );
    let predictions = model.predict(&data).unwrap();
    assert!(
        predictions.num_rows() == 40
            && model
                .classes()
                .iter()
                .any(|class| Some(&**class) == predictions.class(3))
    );
}

#[test]
fn labels_that_cannot_be_classes_are_refused() {
    let train_on = |label, options: TrainOptions| {
        try_fit(&path(vec![label]), &Roles::new().label("y"), &options)
    };
    let ages = numbers("y", 30, |row| (row.min(27) + 20) as f64);
    assert_fails(train_on(ages.clone(), quick()), "`task = regress`");
    assert_eq!(
        train_on(ages, quick().task(Task::Regress))
            .unwrap()
            .1
            .settings()
            .metric(),
        Metric::Rmse
    );
    assert_fails(train_on(texts("y", 30, |_| "a"), quick()), "one class");
    assert_fails(
        train_on(texts("y", 30, |_| "NA"), quick()),
        "blank in every row",
    );
    assert_fails(
        train_on(
            texts("y", 30, |row| ["1", "x"][row % 2]),
            quick().task(Task::Regress),
        ),
        "row 2",
    );
    assert_fails(
        try_fit(
            &path(vec![texts("y", 30, |_| "a")]),
            &Roles::new(),
            &quick(),
        ),
        "`label`",
    );
}

#[test]
fn the_split_is_stratified_and_follows_the_seed() {
    let data = path(vec![numbers("y", 100, |row| f64::from(row >= 90))]);
    for seed in 0..3 {
        let (_, report) = fit(&data, &Roles::new().label("y"), &quick().seed(seed));
        let of_class = |class| {
            report
                .evaluation()
                .confusion()
                .filter(|cell| cell.0.0 == class)
                .map(|cell| cell.1)
                .sum()
        };
        assert_eq!(
            [
                of_class(0),
                of_class(1),
                report.scores(Part::Train).count(),
                report.scores(Part::Valid).count()
            ],
            [18, 2, 60, 20]
        );
    }
    let data = path(vec![numbers("y", 100, |row| row as f64 + 0.5)]);
    let tested = |seed| {
        let (_, report) = fit(&data, &Roles::new().label("y"), &quick().seed(seed));
        report
            .evaluation()
            .residuals()
            .map(|pair| pair.0)
            .collect::<Vec<_>>()
    };
    assert!(tested(0) == tested(0) && tested(0) != tested(1));
}

#[test]
fn a_split_column_may_lack_a_part_but_holds_no_other_word() {
    let with_parts = |parts: [&'static str; 2]| {
        let data = path(vec![
            numbers("y", 40, |row| (row % 2) as f64),
            texts("s", 40, |row| parts[row / 30]),
        ]);
        try_fit(
            &data,
            &Roles::new().label("y").split("s"),
            &quick().baselines(true),
        )
        .map(|(_, report)| report)
    };
    let report = with_parts(["train", "test"]).unwrap();
    assert_eq!(
        [
            report.scores(Part::Train).count(),
            report.scores(Part::Valid).count(),
            report.test().count()
        ],
        [24, 6, 10]
    );
    assert_warns(report.warnings(), "no validation rows");
    let report = with_parts(["train", "valid"]).unwrap();
    assert!(report.test().metrics().len() == 0 && report.comparison().is_none());
    assert_fails(with_parts(["test", "valid"]), "training part");
    assert_fails(
        with_parts(["train", "holdout"]),
        r#"row 31: column "s": "holdout""#,
    );
}

#[test]
fn a_blank_number_takes_the_mean_and_is_counted() {
    let with_last = |last| {
        ten_rows(DataColumn::from_texts(
            "x",
            ["1", "2", "3", "5", "6", "12", "13", "14", "16", last],
        ))
    };
    let (model, report) = fit(&with_last("NA"), &Roles::new().numeric("x"), &quick());
    assert_warns(report.warnings(), r#""x": 1 blank cell"#);
    assert_eq!(
        embedding(&model, &with_last("")),
        embedding(&model, &with_last("8"))
    );
    assert_ne!(
        embedding(&model, &with_last("")),
        embedding(&model, &with_last("5"))
    );
    assert_fails(model.predict(&with_last("many")), r#"row 10: column "x""#);
    assert_fails(model.predict(&with_last("1e300")), "too large");
}

#[test]
fn numbers_are_scaled_unless_they_are_only_0_and_1() {
    let trained = |low: f64, high: f64| {
        let data = ten_rows(numbers(
            "x",
            10,
            |row| if row % 2 == 0 { low } else { high },
        ));
        embedding(&fit(&data, &Roles::new().numeric("x"), &quick()).0, &data)
    };
    assert_eq!(trained(-1.0, 1.0), trained(1000.0, 3000.0));
    assert_ne!(trained(-1.0, 1.0), trained(0.0, 1.0));
}

#[test]
fn the_vocabulary_holds_all_nodes_and_the_unseen_is_all_zeros() {
    let plans = |last| {
        ten_rows(texts("plan", 10, |row| {
            if row < 8 { ["NA", "EU"][row % 2] } else { last }
        }))
    };
    let (model, _) = fit(&plans("APAC"), &Roles::new().categorical("plan"), &quick());
    assert_eq!(model.features()[0].width(), 3);
    assert_warns(
        model.predict(&plans("new")).unwrap().warnings(),
        r#"2 cells of a category unseen in training, such as "new""#,
    );
    assert_eq!(
        embedding(&model, &plans("new")),
        embedding(&model, &plans(""))
    );
    assert_ne!(
        embedding(&model, &plans("new")),
        embedding(&model, &plans("NA"))
    );
}

#[test]
fn bags_are_matched_by_the_names_of_their_features() {
    let bags = |extra: &'static [&'static str]| {
        let bag = |row: usize| {
            [["m", "z"][row % 2]]
                .into_iter()
                .chain(extra.iter().copied().filter(move |_| row == 9))
        };
        let bags = (0..10).map(|row| bag(row).map(|word| (word, 1.0)));
        ten_rows(
            DataColumn::from_bags("words", bags)
                .unwrap()
                .with_role(Role::Numeric),
        )
    };
    let (model, _) = fit(&bags(&["q"]), &Roles::new(), &quick());
    assert_eq!(model.features()[0].width(), 3);
    assert_eq!(
        embedding(&model, &bags(&[])),
        embedding(&model, &bags(&["a", "b"]))
    );
    assert_warns(
        model.predict(&bags(&["a", "b"])).unwrap().warnings(),
        "2 entries",
    );
}

#[test]
fn a_description_counts_the_structure_and_suggests_roles() {
    let columns = || {
        vec![
            texts("label", 12, |row| ["a", "a", "b", ""][row % 4]),
            numbers("age", 12, |row| (row * row) as f64),
            texts("plan", 12, |row| ["free", "paid"][row % 2]),
            texts("name", 12, |row| format!("user {row}")),
            numbers("account_id", 12, |row| (row * 77) as f64),
            texts("fold", 12, |row| ["train", "test"][row % 2]),
        ]
    };
    let edges = [(0, 1), (1, 0), (0, 1), (1, 2), (2, 3), (4, 4)];
    let described = |read| {
        describe(
            &graph(&edges, columns(), &read),
            &Roles::new().label("label"),
        )
        .unwrap()
    };
    let found = described(ReadOptions::new());
    assert_eq!(
        [
            found.num_duplicates(),
            found.num_self_loops(),
            found.num_isolated(),
            found.num_components()
        ],
        [2, 1, 8, 9]
    );
    assert_eq!((found.degrees().max(), found.homophily()), (2, Some(0.5)));
    assert_eq!(found.classes(), ["a", "b"]);
    assert_eq!(found.class_sizes(), [6, 3]);
    let suggested: Vec<_> = found.columns()[2..7]
        .iter()
        .map(|column| column.suggested())
        .collect();
    assert_eq!(
        suggested,
        [
            Some(Role::Numeric),
            Some(Role::Categorical),
            None,
            None,
            Some(Role::Split)
        ]
    );
    let directed = described(ReadOptions::new().directed(true));
    assert_eq!(directed.num_duplicates(), 1);
}

#[test]
fn two_spellings_are_one_class_or_category_but_two_ids() {
    for (cells, classes) in [
        (["yes", "no", "Yes", "yes"], ["no", "yes"]),
        (["1", "0", "1.0", "1"], ["0", "1"]),
    ] {
        let data = path(vec![texts("y", 32, |row| cells[row % 4])]);
        let roles = Roles::new().label("y");
        assert_eq!(fit(&data, &roles, &quick()).0.classes(), classes);
        assert_eq!(describe(&data, &roles).unwrap().class_sizes(), [8, 24]);

        let data = ten_rows(texts("plan", 10, |row| cells[row % 4]));
        let (model, _) = fit(&data, &Roles::new().categorical("plan"), &quick());
        assert_eq!(model.features()[0].width(), 2);
    }

    let ids = ["a", "A", "b", "B"];
    let edges = Table::new([
        texts("from", 4, |at| ids[at]),
        texts("to", 4, |at| ids[(at + 1) % 4]),
    ]);
    let nodes = Table::new([
        texts("id", 4, |at| ids[at]),
        texts("y", 4, |at| ["p", "q"][at % 2]),
    ]);
    let data = GraphData::from_tables(&edges.unwrap(), Some(&nodes.unwrap()), &ReadOptions::new());
    let (model, _) = fit(
        &data.unwrap(),
        &Roles::new().label("y").categorical("id"),
        &quick(),
    );
    assert_eq!(model.features()[0].width(), 4);
}

#[test]
fn the_features_of_whole_graphs_are_fitted_on_the_training_graphs() {
    // Every atom is a category of its own. Of 20 molecules, 12 train, and have at most 3 atoms each.
    let data = molecules(20, |molecule| (molecule % 2) as f64);
    let (model, _) = fit(&data, &Roles::new().categorical("atom"), &quick());
    assert!((32..=36).contains(&model.features()[0].width()));
}

#[test]
fn a_column_that_is_found_by_its_position_alone_gets_a_warning() {
    let named = |name| ten_rows(numbers(name, 10, |row| row as f64));
    let (model, _) = fit(&named("4"), &Roles::new().numeric("4"), &quick());
    assert!(model.predict(&named("4")).unwrap().warnings().is_empty());
    assert_warns(
        model.predict(&named("age")).unwrap().warnings(),
        r#"the model read "age""#,
    );
}

#[test]
fn a_number_with_outliers_or_a_long_tail_is_still_learnt_from() {
    let spoilt: [fn(usize, f64) -> f64; 2] = [
        |row, x| if row == 7 { 1e12 } else { x },
        |_, x| (20.0 * x).exp(),
    ];
    for spoil in spoilt {
        let x = |row: usize| (row * 37 % 200) as f64 / 100.0;
        let label = texts("y", 200, |row| ["low", "high"][usize::from(x(row) > 0.7)]);
        let data = path(vec![label, numbers("x", 200, |row| spoil(row, x(row)))]);
        let options = quick().epochs(40).learning_rate(0.05).dropout(0.0);
        let (_, report) = fit(&data, &Roles::new().label("y").numeric("x"), &options);
        let accuracy = report.test().get(sinew_tasks::Metric::Accuracy);
        assert!(accuracy > Some(0.9), "{accuracy:?}");
    }
}

#[test]
fn a_node_that_has_features_gets_its_degree_too() {
    let stars = Vec::from_iter(
        (0..200)
            .filter(|node| node % 4 > 0)
            .map(|node| (node - node % 4, node)),
    );
    let kind = texts(
        "kind",
        200,
        |node| if node % 4 == 0 { "hub" } else { "leaf" },
    );
    let data = graph(
        &stars,
        vec![kind, numbers("x", 200, |_| 1.0)],
        &ReadOptions::new(),
    );
    let (_, report) = fit(
        &data,
        &Roles::new().label("kind").numeric("x"),
        &quick().epochs(20),
    );
    assert_eq!(report.test().get(sinew_tasks::Metric::RocAuc), Some(1.0));
}
