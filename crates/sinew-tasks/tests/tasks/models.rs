//! A trained model on new data.

use sinew_formats::read_graphs;
use sinew_io::load_from;
use sinew_tasks::{Architecture, Metric, Part, Task};

use super::*;

#[test]
fn a_model_finds_columns_by_name_in_any_order_on_a_new_graph() {
    let read = ReadOptions::new().weight("w").directed(true);
    let (model, _) = fit(&groups(40, 1.0, true, &read), &Roles::new(), &quick());
    let model: Model = load_from(&bits(&model)[..]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let predict = |edges: &str, nodes: &str| {
        let files = ["edges.csv", "nodes.csv"].map(|name| folder.path().join(name));
        files
            .iter()
            .zip([edges, nodes])
            .for_each(|(file, text)| std::fs::write(file, text).unwrap());
        let predictions = model.predict(&read_graphs(
            &files[0],
            &model.read_options().nodes(&files[1]),
        )?)?;
        assert_eq!(predictions.ids().text(2)?, "c");
        Ok(predictions.probabilities(2).unwrap().to_vec())
    };
    let edges = "from,to,w\na,c,1\nb,c,5\n";
    let nodes = "id,x\na,0.5\nb,2\nc,-1\n";
    let plain = predict(edges, nodes).unwrap();
    assert_eq!(
        plain,
        predict(
            "W,to,from\n1,c,a\n5,c,b\n",
            "note,X,id\np,0.5,a\nq,2,b\nr,-1,c\n"
        )
        .unwrap()
    );
    assert_ne!(plain, predict("from,to,w\na,c,5\nb,c,1\n", nodes).unwrap());
    assert_fails(predict(edges, "id,z\na,1\nb,2\nc,3\n"), r#"no column "x""#);
    assert_fails(
        model.predict(&groups(40, 1.0, true, &ReadOptions::new())),
        "`directed = true`",
    );
    assert_fails(model.links(&groups(40, 1.0, true, &read)), "`task = link`");
}

#[test]
fn every_kind_of_model_gives_its_report_again_after_loading() {
    let nodes = groups(60, 1.0, true, &ReadOptions::new().weight("w"));
    let graphs = molecules(30, |at| at as f64 / 4.0);
    let kinds = Architecture::ALL
        .iter()
        .filter(|&&kind| ![Architecture::Tree, Architecture::LightGcn].contains(&kind));
    for options in kinds.map(|&kind| quick().architecture(kind).seed(3)) {
        for (data, options) in [
            (&nodes, options.clone()),
            (&graphs, options.clone()),
            (&nodes, options.task(Task::Link)),
        ] {
            let (model, report) = fit(data, &Roles::new(), &options);
            let model: Model = load_from(&bits(&model)[..]).unwrap();
            assert_eq!(model.settings(), report.settings());
            assert_eq!(
                model
                    .evaluate(data, &Roles::new(), Some(Part::Test))
                    .unwrap()
                    .scores(),
                report.test()
            );
        }
    }
}

#[test]
fn an_evaluation_warns_of_training_rows_and_counts_an_unknown_class_as_wrong() {
    let labelled = |labels: [&'static str; 4]| {
        let x = numbers("x", 40, |row| (row % 2) as f64).with_role(Role::Numeric);
        path(vec![texts("y", 40, |row| labels[row % 4]), x])
    };
    let (model, _) = fit(
        &labelled(["a", "b", "a", "b"]),
        &Roles::new().label("y"),
        &quick().epochs(30).learning_rate(0.05),
    );
    let evaluation = model
        .evaluate(&labelled(["a", "b", "c", "b"]), &Roles::new(), None)
        .unwrap();
    assert_eq!(
        (
            evaluation.scores().count(),
            evaluation.scores().get(Metric::Accuracy)
        ),
        (40, Some(0.75))
    );
    assert_warns(evaluation.warnings(), "training graph");
    assert_warns(
        evaluation.warnings(),
        r#"10 rows of a class that the model does not know, such as "c""#,
    );
    assert_fails(
        model.evaluate(&labelled([""; 4]), &Roles::new(), None),
        "no row to score",
    );
    assert_fails(
        model.evaluate(&labelled(["X", "Y", "X", "Y"]), &Roles::new(), None),
        r#"such as "X", and"#,
    );
}

#[test]
fn the_top_links_are_the_best_scores_among_pairs_without_an_edge() {
    for directed in [false, true] {
        let data = groups(30, 1.0, false, &ReadOptions::new().directed(directed));
        let links = fit(&data, &Roles::new(), &quick().task(Task::Link))
            .0
            .links(&data)
            .unwrap();
        let has = |a, b| data.index().has_edge(a, b).unwrap();
        let is_new = |a, b| a != b && !has(a, b) && (directed || !has(b, a));
        let top: Vec<_> = links.top(4).map(Result::unwrap).collect();
        assert_eq!(top.len(), 30 * 4);
        for (source, found) in top.chunks(4).enumerate() {
            let mut scores: Vec<_> = (0..30)
                .filter(|&b| is_new(source, b))
                .map(|b| links.score(source, b).unwrap())
                .collect();
            scores.sort_by(|a, b| b.total_cmp(a));
            for (link, expected) in found.iter().zip(scores) {
                let a = link.source();
                let b = link.target();
                let score = link.score();
                assert!(a == source && is_new(a, b));
                assert!(
                    (score - expected).abs() < 1e-6
                        && (score - links.score(a, b).unwrap()).abs() < 1e-6
                );
            }
        }
        assert_eq!(
            links.top(usize::MAX).count(),
            (0..900).filter(|pair| is_new(pair / 30, pair % 30)).count()
        );
        assert_eq!(
            links.score(0, 1).unwrap() == links.score(1, 0).unwrap(),
            !directed
        );
        assert_fails(links.score(0, 30), "node 30");
    }
}

#[test]
fn a_model_takes_a_graph_without_edges() {
    let lone = graph(&[], vec![numbers("x", 1, |_| 1.0)], &ReadOptions::new());
    let (model, _) = fit(
        &groups(20, 1.0, true, &ReadOptions::new()),
        &Roles::new(),
        &quick(),
    );
    let predictions = model.predict(&lone).unwrap();
    assert!((predictions.probabilities(0).unwrap().iter().sum::<f32>() - 1.0).abs() < 1e-6);
    assert!(predictions.class(1).is_none() && predictions.value(0).is_none());
}

#[test]
fn a_part_of_a_grown_graph_is_the_rows_that_were_in_it() {
    let [known, grown] = [30, 60].map(|nodes| groups(nodes, 1.0, true, &ReadOptions::new()));
    let (model, report) = fit(&known, &Roles::new(), &quick());
    let test = model
        .evaluate(&grown, &Roles::new(), Some(Part::Test))
        .unwrap();
    assert_eq!(test.scores().count(), report.test().count());
    let all = model.evaluate(&grown, &Roles::new(), None).unwrap();
    assert_warns(
        all.warnings(),
        "18 of the 60 rows have the ids of training rows",
    );
}

#[test]
fn a_model_from_a_later_release_says_so() {
    #[derive(serde::Serialize)]
    #[serde(rename = "Model")]
    #[allow(dead_code, reason = "only the place of the last variant matters")]
    enum Later {
        V1,
        V2,
        V3(String),
    }
    let mut bytes = Vec::new();
    sinew_io::save_to(&mut bytes, &Later::V3("unknown".into())).unwrap();
    assert_fails(load_from::<Model>(&bytes[..]), "newer release");
}
