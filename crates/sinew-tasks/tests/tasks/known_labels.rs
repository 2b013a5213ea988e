//! The labels of neighbours are inputs, and none ever reaches its own row.

use sinew_tasks::{Architecture, Baseline, Metric, Norm, Part};

use super::*;

fn with_labels() -> TrainOptions {
    quick()
        .neighbour_labels(true)
        .residual(true)
        .norm(Norm::Layer)
}

/// Nodes without features in two groups, with edges only within a group.
fn sides<T: AsRef<str>>(label: impl FnMut(usize) -> T) -> GraphData {
    let mut rng = Rng::new(1);
    let edges = (0..800).map(|at| (at % 200, 2 * rng.below(100) + at % 2));
    let loops = (0..200).map(|node| (node, node));
    let labels = texts("y", 200, label).with_role(Role::Label);
    graph(
        &Vec::from_iter(edges.chain(loops)),
        vec![labels],
        &ReadOptions::new(),
    )
}

fn side(node: usize) -> &'static str {
    ["a", "b"][node % 2]
}

#[test]
fn coin_flips_score_chance_on_every_part_despite_self_loops_and_paths_back() {
    // Each node has a self-loop and one partner, so a label that was an input would dominate its own row.
    let nodes = 1500;
    let edges = Vec::from_iter((0..nodes).flat_map(|node| [(node, node), (node, node ^ 1)]));
    let mut rng = Rng::new(5);
    let flips = texts("y", nodes, |_| ["heads", "tails"][rng.below(2)]);
    let data = graph(
        &edges,
        vec![flips.with_role(Role::Label)],
        &ReadOptions::new(),
    );
    let base = with_labels().dropout(0.0).learning_rate(0.05);
    for options in [
        base.clone().epochs(20),
        base.clone().epochs(20).architecture(Architecture::Gcn),
        base.epochs(4).batch_size(128).fanouts([3, 3]),
    ] {
        let (model, report) = fit(&data, &Roles::new(), &options);
        let all = model.evaluate(&data, &Roles::new(), None).unwrap();
        for scores in [report.scores(Part::Train), report.test(), all.scores()] {
            let score = scores.get(Metric::RocAuc).unwrap();
            assert!((score - 0.5).abs() < 0.1, "{score} with {options:?}");
        }
        // A network that saw its own labels in training would have a far lower loss than a coin's, ln 2.
        assert!(
            report
                .chosen()
                .curve()
                .iter()
                .all(|epoch| epoch.train_loss() > 0.65)
        );
    }
}

#[test]
fn without_features_the_defaults_do_as_well_as_the_vote_of_the_neighbours() {
    let defaults = TrainOptions::new().epochs(30);
    for options in [defaults.clone(), defaults.batch_size(32).epochs(8)] {
        let (_, report) = fit(&sides(side), &Roles::new(), &options);
        let vote = report.baseline(Baseline::NeighbourVote).unwrap();
        assert!(
            report.test().get(Metric::Accuracy) >= vote.get(Metric::Accuracy),
            "{options:?}"
        );
        let without_edges = report.baseline(Baseline::NoEdges).unwrap();
        assert_eq!(without_edges.get(Metric::RocAuc), Some(0.5));
    }
}

#[test]
fn a_number_is_learnt_from_those_of_the_neighbours() {
    let data = sides(|node| ["10.5", "20.5"][node % 2]);
    let options = with_labels().epochs(40).dropout(0.0).learning_rate(0.03);
    let (_, report) = fit(&data, &Roles::new(), &options);
    // The mean is off by 5.
    assert!(
        report.test().get(Metric::Rmse) < Some(1.5),
        "{:?}",
        report.test()
    );
}

#[test]
fn a_changed_label_changes_the_predictions_of_others_but_not_its_own() {
    let (model, _) = fit(&sides(side), &Roles::new(), &with_labels().layers(3));
    let before = model.predict(&sides(side)).unwrap();
    for changed in 0..8 {
        let data = sides(|node| side(node + usize::from(node == changed)));
        let after = model.predict(&data).unwrap();
        let differs = |node| after.probabilities(node) != before.probabilities(node);
        assert!(!differs(changed) && (0..200).any(differs));
    }
}

#[test]
fn an_evaluation_reads_no_labels_but_those_of_training_rows() {
    let part = |node: usize| ["train", "train", "valid", "test"][node / 2 % 4];
    let data = |flipped: &str| {
        let label = |node| side(node + usize::from(part(node) == flipped));
        path(vec![texts("y", 80, label), texts("part", 80, part)])
    };
    let roles = Roles::new().label("y").split("part");
    let (model, report) = fit(
        &data(""),
        &roles,
        &with_labels().epochs(20).learning_rate(0.05),
    );
    let test = |flipped| {
        model
            .evaluate(&data(flipped), &Roles::new(), Some(Part::Test))
            .unwrap()
    };
    assert_eq!(test("valid").scores(), report.test());
    assert_ne!(test("train").scores(), report.test());
}

#[test]
fn a_model_predicts_without_any_labels_and_says_so() {
    let data = groups(200, 0.5, true, &ReadOptions::new());
    let (model, _) = fit(
        &data,
        &Roles::new(),
        &with_labels().epochs(20).learning_rate(0.03),
    );
    assert!(model.predict(&data).unwrap().warnings().is_empty());
    let x = data.nodes().column("x").unwrap().clone();
    let edges = Vec::from_iter(data.index().edges());
    for columns in [vec![x.clone()], vec![x, texts("parity", 200, |_| "")]] {
        let predictions = model
            .predict(&graph(&edges, columns, &ReadOptions::new()))
            .unwrap();
        assert_warns(predictions.warnings(), "labels of neighbours");
        let is_right = |&node: &usize| predictions.class(node) == Some(["even", "odd"][node % 2]);
        assert!((0..200).filter(is_right).count() > 180);
    }
}

#[test]
fn they_are_refused_for_links() {
    let options = with_labels().task(sinew_tasks::Task::Link);
    assert_fails(
        try_fit(&sides(side), &Roles::new(), &options),
        "`neighbour_labels`",
    );
}
