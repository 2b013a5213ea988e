//! Each task learns what there is to learn, and the report says so.

use std::ops::ControlFlow::Break;

use sinew_tasks::Architecture::{Appnp, Gat, Gcn, Gin, Sage, Tree};
use sinew_tasks::{Baseline, Level, Metric, Norm, Part, Progress, Task, Verdict};

use super::*;

fn baseline(report: &Report, wanted: Baseline, metric: Metric) -> f64 {
    report.baseline(wanted).unwrap().get(metric).unwrap()
}

#[test]
fn the_defaults_follow_the_level() {
    let nodes = groups(20, 1.0, true, &ReadOptions::new());
    let once = TrainOptions::new()
        .effort(Effort::Quick)
        .epochs(1)
        .baselines(false);
    let settings = |data: &GraphData, options: TrainOptions| {
        let s = fit(data, &Roles::new(), &options).1.settings().clone();
        assert_eq!((s.hidden(), s.seed(), s.runs()), (64, 0, 1));
        (
            s.architecture(),
            s.layers(),
            s.learning_rate(),
            s.dropout(),
            s.weight_decay(),
            s.batch_size(),
            s.metric(),
        )
    };
    assert_eq!(
        settings(&nodes, once.clone()),
        (Sage, 2, 0.01, 0.5, 0.0005, None, Metric::RocAuc)
    );
    assert_eq!(
        settings(&nodes, once.clone().task(Task::Link)),
        (Gcn, 2, 0.01, 0.5, 0.0, None, Metric::RocAuc)
    );
    let three_classes = molecules(20, |molecule| (molecule % 3) as f64);
    assert_eq!(
        settings(&three_classes, once.clone()),
        (Gin, 3, 0.002, 0.1, 0.0, Some(32), Metric::Accuracy)
    );
    assert_eq!(
        settings(&molecules(20, |molecule| molecule as f64 / 2.0), once).6,
        Metric::Rmse
    );
}

#[test]
fn the_graph_helps_where_neighbours_are_alike() {
    let data = groups(300, 1.0, true, &ReadOptions::new());
    let (_, report) = fit(&data, &Roles::new(), &quick().epochs(25).baselines(true));
    assert_eq!(report.comparison().unwrap().verdict(), Verdict::Helped);
    assert_eq!(baseline(&report, Baseline::Constant, Metric::RocAuc), 0.5);
    assert_eq!(
        baseline(&report, Baseline::NeighbourVote, Metric::Accuracy),
        1.0
    );
    assert_eq!(
        report
            .evaluation()
            .confusion()
            .map(|cell| cell.1)
            .sum::<usize>(),
        60
    );
    assert!(
        report.map().len() == 300
            && report
                .map()
                .iter()
                .all(|point| point.class() == Some(point.row() % 2))
    );
}

#[test]
fn the_graph_hurts_where_it_blurs_a_clean_feature() {
    let data = groups(300, 0.1, false, &ReadOptions::new());
    let (_, report) = fit(
        &data,
        &Roles::new(),
        &quick()
            .architecture(Gcn)
            .residual(false)
            .norm(Norm::None)
            .neighbour_labels(false)
            .epochs(25)
            .baselines(true),
    );
    assert_eq!(report.comparison().unwrap().verdict(), Verdict::Hurt);
}

#[test]
fn without_features_the_baseline_without_edges_does_not_know_the_degree() {
    let stars: Vec<_> = (0..200)
        .filter(|node| node % 4 > 0)
        .map(|node| (node - node % 4, node))
        .collect();
    let data = graph(
        &stars,
        vec![texts("kind", 200, |node| {
            if node % 4 == 0 { "hub" } else { "leaf" }
        })],
        &ReadOptions::new(),
    );
    let (model, report) = fit(
        &data,
        &Roles::new().label("kind"),
        &quick().epochs(20).baselines(true),
    );
    assert!(model.features().is_empty());
    assert_eq!(report.test().get(Metric::RocAuc), Some(1.0));
    assert_eq!(baseline(&report, Baseline::NoEdges, Metric::RocAuc), 0.5);
}

#[test]
fn every_model_learns_with_and_without_weights_direction_and_sampling() {
    for read in [
        ReadOptions::new(),
        ReadOptions::new().weight("w").directed(true),
    ] {
        let data = groups(200, 0.7, true, &read);
        let whole =
            [Gcn, Sage, Gat, Gin, Appnp].map(|model| quick().architecture(model).epochs(20));
        let sampled = [Gcn, Sage, Gat].map(|model| {
            quick()
                .architecture(model)
                .fanouts([4, 4])
                .batch_size(30)
                .epochs(6)
        });
        for options in whole.into_iter().chain(sampled) {
            let (_, report) = fit(
                &data,
                &Roles::new(),
                &options.learning_rate(0.03).dropout(0.1),
            );
            // The feature alone gives 0.84.
            assert!(
                report.test().get(Metric::RocAuc) > Some(0.92),
                "{:?} {:?}",
                report.settings(),
                report.test()
            );
        }
    }
}

#[test]
fn a_regression_predicts_in_the_units_of_its_label() {
    let x = |node: usize| (node * 7 % 100) as f64;
    let data = path(vec![
        numbers("x", 100, x),
        numbers("price", 100, |node| 1e6 + 0.5 + 100.0 * x(node)),
    ]);
    let options = quick()
        .epochs(150)
        .dropout(0.0)
        .learning_rate(0.03)
        .baselines(true);
    let (model, report) = fit(&data, &Roles::new().label("price").numeric("x"), &options);
    assert_eq!(report.settings().task(), Task::Regress);
    let error = report.test().get(Metric::Rmse).unwrap();
    let of_constant = baseline(&report, Baseline::Constant, Metric::Rmse);
    assert!(
        error < 300.0 && of_constant > 2500.0,
        "{error} {of_constant}"
    );
    assert!((model.predict(&data).unwrap().value(50).unwrap() - 1_005_000.5).abs() < 600.0);
    assert_eq!(report.evaluation().residuals().len(), 20);
}

#[test]
fn whole_graphs_are_told_apart_by_their_bonds_and_may_have_none() {
    let data = molecules(100, |molecule| (molecule % 2) as f64);
    let (model, report) = fit(
        &data,
        &Roles::new(),
        &quick()
            .layers(1)
            .epochs(12)
            .learning_rate(0.02)
            .baselines(true),
    );
    assert_eq!(
        (report.settings().level(), report.test().get(Metric::RocAuc)),
        (Level::Graph, Some(1.0))
    );
    // Without bonds only the lone atoms can be told, which are a tenth of the molecules.
    assert!(baseline(&report, Baseline::NoEdges, Metric::Accuracy) <= 0.6);
    assert_eq!(
        model.embed(&data).unwrap().values().sizes().unwrap(),
        [100, 8]
    );
    assert_warns(
        fit(&data, &Roles::new(), &quick().architecture(Gcn))
            .1
            .warnings(),
        "does not read edge columns",
    );
}

#[test]
fn trees_are_told_apart_by_the_order_of_children() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trees.txt");
    std::fs::write(
        &file,
        "(0 (2 dog) (2 bites))\n(1 (2 bites) (2 dog))\n".repeat(20),
    )
    .unwrap();
    let data = sinew_formats::read_graphs(file, &ReadOptions::new()).unwrap();
    let (_, report) = fit(
        &data,
        &Roles::new(),
        &quick().epochs(30).learning_rate(0.03),
    );
    assert_eq!(
        (
            report.settings().architecture(),
            report.test().get(Metric::Accuracy)
        ),
        (Tree, Some(1.0))
    );
}

#[test]
fn links_are_found_within_communities() {
    let edges: Vec<_> = (0..120)
        .flat_map(|a| {
            (0..a)
                .filter(move |b| a / 10 == b / 10 && (a + b) % 5 > 0)
                .map(move |b| (a, b))
        })
        .collect();
    let data = graph(
        &edges,
        vec![texts("self", 120, |node| node.to_string())],
        &ReadOptions::new(),
    );
    for options in [quick().epochs(20), quick().epochs(6).batch_size(100)] {
        let (_, report) = fit(
            &data,
            &Roles::new().categorical("self"),
            &options.task(Task::Link).hidden(16).baselines(true),
        );
        assert!(
            report.test().get(Metric::RocAuc) > Some(0.9),
            "{:?}",
            report.test()
        );
        assert!(baseline(&report, Baseline::CommonNeighbours, Metric::RocAuc) > 0.95);
        assert_eq!(report.test().count(), 43);
    }
}

#[test]
fn on_a_random_graph_links_cannot_be_predicted() {
    let mut rng = Rng::new(2);
    let edges: Vec<_> = (0..3000)
        .map(|_| (rng.below(400), rng.below(400)))
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .collect();
    for directed in [false, true] {
        let data = graph(
            &edges,
            vec![texts("self", 400, |node| node.to_string())],
            &ReadOptions::new().directed(directed),
        );
        let options = quick().task(Task::Link).hidden(32).dropout(0.0).epochs(10);
        let (_, report) = fit(&data, &Roles::new().categorical("self"), &options);
        // Edges that carry messages score outside the band, as leaked test edges would.
        assert!(
            report.scores(Part::Train).get(Metric::RocAuc) > Some(0.57),
            "{:?}",
            report.scores(Part::Train)
        );
        assert!(
            (report.test().get(Metric::RocAuc).unwrap() - 0.5).abs() < 0.07,
            "{:?}",
            report.test()
        );
    }
}

#[test]
fn a_tie_on_the_metric_goes_to_the_lower_loss_and_patience_ends_the_run() {
    let options = quick()
        .epochs(200)
        .patience(4)
        .learning_rate(0.2)
        .metric(Metric::Accuracy);
    let (_, report) = fit(
        &groups(60, 0.6, true, &ReadOptions::new()),
        &Roles::new(),
        &options,
    );
    let curve = report.chosen().curve();
    let top = curve
        .iter()
        .map(|epoch| epoch.valid_metric())
        .fold(0.0, f64::max);
    let tied: Vec<_> = curve
        .iter()
        .filter(|epoch| epoch.valid_metric() == top)
        .collect();
    let best = tied
        .iter()
        .min_by(|a, b| a.valid_loss().total_cmp(&b.valid_loss()))
        .unwrap();
    assert!(best.number() > tied[0].number());
    assert_eq!(
        (report.chosen().best_epoch(), curve.len()),
        (best.number(), best.number() + 4)
    );
    assert_eq!(report.scores(Part::Valid).get(Metric::Accuracy), Some(top));
}

#[test]
fn several_runs_report_the_mean_of_consecutive_seeds() {
    let data = groups(100, 2.0, true, &ReadOptions::new());
    let score = |options| fit(&data, &Roles::new(), &options).1.test().clone();
    let [a, b] = [7, 8].map(|seed| score(quick().seed(seed)).get(Metric::RocAuc).unwrap());
    let both = score(quick().seed(7).runs(2));
    assert_ne!(a, b);
    assert_eq!(both.get(Metric::RocAuc), Some((a + b) / 2.0));
    assert!((both.deviation(Metric::RocAuc).unwrap() - (a - b).abs() / 2f64.sqrt()).abs() < 1e-12);
}

#[test]
fn an_option_that_makes_no_sense_is_named() {
    let data = groups(20, 1.0, true, &ReadOptions::new());
    let cases = [
        (quick().layers(0), "`layers`"),
        (quick().layers(usize::MAX).batch_size(4), "`layers`"),
        (quick().hidden(usize::MAX), "`hidden`"),
        (quick().hidden(1 << 40), "`hidden`"),
        (quick().layers(256).hidden(8192), "the limit is 2^30"),
        (quick().fanouts([0]), "`fanouts`"),
        (quick().epochs(0), "`epochs`"),
        (quick().runs(0), "`runs`"),
        (quick().batch_size(0), "`batch_size`"),
        (quick().learning_rate(f64::NAN), "`learning_rate`"),
        (quick().learning_rate(1e30), "`learning_rate`"),
        (quick().dropout(1.0), "`dropout`"),
        (quick().weight_decay(-1.0), "`weight_decay`"),
        (quick().metric(Metric::Rmse), "use roc_auc"),
        (quick().fanouts([5, 5]).layers(3), "2 numbers for 3 layers"),
        (quick().fanouts([5]).architecture(Appnp), "whole graph"),
        (quick().architecture(Tree), "parent to child"),
        (quick().resume(true), "`checkpoint`"),
    ];
    for (options, words) in cases {
        assert_fails(try_fit(&data, &Roles::new(), &options), words);
    }
}

#[test]
fn a_count_far_beyond_the_data_allocates_nothing_for_itself() {
    let nodes = groups(20, 1.0, true, &ReadOptions::new());
    let graphs = molecules(20, |at| (at % 2) as f64);
    for huge in [1 << 40, usize::MAX] {
        let options = quick()
            .batch_size(huge)
            .epochs(huge)
            .patience(huge)
            .runs(huge)
            .seed(u64::MAX);
        let sampled = options.clone().fanouts([huge]);
        for (data, options) in [
            (&graphs, options),
            (&nodes, sampled.clone()),
            (&nodes, sampled.task(Task::Link)),
        ] {
            let stop = |progress: &Progress| {
                if progress.epoch() < 3 {
                    Continue(())
                } else {
                    Break(())
                }
            };
            assert_fails(train(data, &Roles::new(), &options, stop), "interrupted");
        }
    }
}

#[test]
fn a_feature_for_each_of_many_nodes_is_learnt_from_samples() {
    // Each node is joined to one of 20 hubs, whose id alone tells its label.
    let nodes = 10_000;
    let edges: Vec<_> = (20..nodes).map(|node| (node % 20, node)).collect();
    let label = texts("y", nodes, |node| {
        if node < 1000 {
            ["a", "b"][node % 2]
        } else {
            ""
        }
    });
    let data = graph(&edges, vec![label], &ReadOptions::new());
    let roles = Roles::new().label("y").categorical("id");
    let (model, report) = fit(&data, &roles, &quick().batch_size(64));
    assert!(
        report.test().get(Metric::RocAuc) > Some(0.99),
        "{:?}",
        report.test()
    );
    let model: Model = sinew_io::load_from(&bits(&model)[..]).unwrap();
    let again = model.evaluate(&data, &Roles::new(), Some(Part::Test));
    assert_eq!(again.unwrap().scores(), report.test());
}
