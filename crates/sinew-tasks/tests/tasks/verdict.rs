//! The baselines, and that "the graph helped" is said only when it did.

use sinew_tasks::{Baseline, Effort, InputKind, Metric, Task, Verdict};

use super::*;

fn with_baselines(epochs: usize) -> TrainOptions {
    quick().effort(Effort::Quick).epochs(epochs).baselines(true)
}

fn score(report: &Report, baseline: Baseline) -> f64 {
    let scores = report.baseline(baseline).unwrap();
    scores.get(report.settings().metric()).unwrap()
}

fn random_edges(nodes: usize, rng: &mut Rng) -> Vec<(usize, usize)> {
    Vec::from_iter((0..2 * nodes).map(|_| (rng.below(nodes), rng.below(nodes))))
}

/// Random edges, and a label that `label` makes of the features `a`, `b` and `c` and a noise.
fn table(nodes: usize, rng: &mut Rng, label: impl Fn([f64; 4]) -> f64) -> GraphData {
    let rows = Vec::from_iter((0..nodes).map(|_| [(); 4].map(|()| rng.normal())));
    let mut columns = vec![numbers("y", nodes, |node| label(rows[node])).with_role(Role::Label)];
    for (at, name) in ["a", "b", "c"].into_iter().enumerate() {
        columns.push(numbers(name, nodes, |node| rows[node][at]).with_role(Role::Numeric));
    }
    graph(&random_edges(nodes, rng), columns, &ReadOptions::new())
}

/// Edges that follow nothing but each node's degree, which its feature `fame` tells roughly.
fn rewired(nodes: usize, rng: &mut Rng) -> GraphData {
    let degrees = Vec::from_iter((0..nodes).map(|_| (1.3 + 0.8 * rng.normal()).exp().ceil()));
    let ends = (0..nodes).flat_map(|node| vec![node; degrees[node] as usize]);
    let mut ends = Vec::from_iter(ends);
    rng.shuffle(&mut ends);
    let edges = Vec::from_iter(ends.chunks_exact(2).map(|pair| (pair[0], pair[1])));
    let fame = numbers("fame", nodes, |node| {
        degrees[node].ln() + 0.3 * rng.normal()
    });
    graph(&edges, vec![fame], &ReadOptions::new())
}

/// The verdict of a default training on one of six kinds of data whose edges say nothing.
fn verdict_on_useless_edges(seed: u64) -> Verdict {
    let rng = &mut Rng::new(seed);
    let options = TrainOptions::new().seed(seed);
    let of_nodes = |data: GraphData| fit(&data, &Roles::new(), &options).1;
    let of_links = |data: GraphData, roles| fit(&data, &roles, &options.clone().task(Task::Link)).1;
    let report = match seed % 6 {
        0 => of_nodes(table(200, rng, |[a, b, _, noise]| {
            f64::from(a + a * b > noise)
        })),
        1 => of_nodes(table(200, rng, |[.., noise]| f64::from(noise > 0.0))),
        2 => of_nodes(table(400, rng, |[a, b, _, noise]| {
            f64::from(a + b + noise > 2.8)
        })),
        3 => of_nodes(table(200, rng, |[a, b, _, noise]| a.exp() + b + noise)),
        4 => of_links(rewired(200, rng), Roles::new()),
        _ => of_links(rewired(200, rng), Roles::new().numeric("fame")),
    };
    let comparison = report.comparison().unwrap();
    println!("{seed}: {comparison:?}");
    comparison.verdict()
}

#[test]
#[ignore = "trains on 60 data sets"]
fn on_useless_edges_at_most_one_verdict_in_twenty_is_helped() {
    let helped = (0..60).filter(|&seed| verdict_on_useless_edges(seed) == Verdict::Helped);
    let helped = Vec::from_iter(helped);
    assert!(helped.len() <= 3, "{helped:?}");
}

#[test]
fn the_opponent_is_the_baseline_that_does_best_on_validation() {
    // Stripes are easy for trees, and out of reach of a small network in a few epochs.
    let stripes = |[a, ..]: [f64; 4]| f64::from((a * 9.0).sin() > 0.0);
    let data = table(500, &mut Rng::new(0), stripes);
    let (_, report) = fit(&data, &Roles::new(), &with_baselines(5));
    let comparison = report.comparison().unwrap();
    assert_eq!(comparison.opponent(), Baseline::Trees);
    assert_eq!(comparison.verdict(), Verdict::Hurt);
    let model = report.test().get(Metric::RocAuc).unwrap();
    assert!((comparison.gain() - (model - score(&report, Baseline::Trees))).abs() < 1e-12);
    let better = Vec::from_iter(report.better_baselines());
    assert!(
        better.contains(&Baseline::TreesWithNeighbours),
        "{better:?}"
    );
}

#[test]
fn trees_learn_numbers_many_classes_and_several_labels() {
    let x = |node: usize| (node * 37 % 300) as f64;
    let data = path(vec![
        numbers("x", 300, x).with_role(Role::Numeric),
        numbers("price", 300, |node| 1e6 + 0.5 + x(node)),
        numbers("third", 300, |node| (x(node) / 100.0).floor()),
        texts("high", 300, |node| match x(node) {
            _ if node % 7 == 0 => "",
            ..200.0 => "no",
            _ => "yes",
        }),
    ]);
    let of_trees = |label| {
        let (_, report) = fit(&data, &Roles::new().label(label), &with_baselines(1));
        score(&report, Baseline::Trees)
    };
    // The prices have a standard deviation of 87.
    assert!(of_trees("price") < 5.0);
    assert!(of_trees("third") > 0.95);
    assert!(of_trees("high,third") > 0.95);
}

#[test]
fn trees_with_neighbours_see_the_labels_of_others_and_never_their_own() {
    let alike = groups(300, 30.0, true, &ReadOptions::new());
    let (_, report) = fit(&alike, &Roles::new(), &with_baselines(1));
    assert!(score(&report, Baseline::TreesWithNeighbours) > 0.98);
    assert!(score(&report, Baseline::Trees) < 0.7);

    // If a loop showed training nodes their labels, the trees would learn nothing from the feature.
    let loops = Vec::from_iter((0..300).map(|node| (node, node)));
    let mut rng = Rng::new(0);
    let columns = vec![
        numbers("y", 300, |node| (node % 2) as f64).with_role(Role::Label),
        numbers("x", 300, |node| (node % 2) as f64 + 0.4 * rng.normal()).with_role(Role::Numeric),
    ];
    let looped = graph(&loops, columns, &ReadOptions::new());
    let (_, report) = fit(&looped, &Roles::new(), &with_baselines(1));
    assert!(score(&report, Baseline::TreesWithNeighbours) > 0.85);
}

#[test]
fn trees_with_neighbours_see_the_bonds_of_whole_graphs() {
    let data = molecules(100, |molecule| (molecule % 2) as f64);
    let (_, report) = fit(&data, &Roles::new(), &with_baselines(1));
    assert_eq!(score(&report, Baseline::TreesWithNeighbours), 1.0);
    assert!(score(&report, Baseline::Trees) < 0.75);
}

#[test]
fn links_that_follow_degrees_alone_are_no_help() {
    let data = rewired(500, &mut Rng::new(0));
    let (_, report) = fit(&data, &Roles::new(), &with_baselines(20).task(Task::Link));
    let popularity = score(&report, Baseline::Popularity);
    assert!(popularity > 0.6, "{popularity}");
    let comparison = report.comparison().unwrap();
    assert!([Baseline::Popularity, Baseline::Trees].contains(&comparison.opponent()));
    assert_ne!(comparison.verdict(), Verdict::Helped);
}

#[test]
fn links_without_features_are_learnt_from_shared_neighbours() {
    // All nodes of these cliques have the same degree.
    let pairs = (0..240).flat_map(|a| (a / 8 * 8..a).map(move |b| (a, b)));
    let unused = numbers("unused", 240, |_| 0.0);
    let data = graph(&Vec::from_iter(pairs), vec![unused], &ReadOptions::new());
    let options = with_baselines(30).hidden(32).task(Task::Link);
    let (model, report) = fit(&data, &Roles::new(), &options);
    assert!(report.test().get(Metric::RocAuc) > Some(0.95));
    assert_eq!(report.comparison().unwrap().verdict(), Verdict::Helped);
    let model: Model = sinew_io::load_from(&bits(&model)[..]).unwrap();
    let again = model.evaluate(&data, &Roles::new(), None).unwrap();
    assert_eq!(again.scores(), report.test());
}

#[test]
fn a_single_run_trains_again_from_another_seed_and_several_do_not() {
    let data = groups(60, 1.0, true, &ReadOptions::new());
    let losses = |runs| {
        let mut losses = Vec::new();
        let options = with_baselines(1).runs(runs);
        train(&data, &Roles::new(), &options, |progress| {
            let of_model = progress
                .finished()
                .filter(|_| progress.baseline().is_none());
            losses.extend(of_model.map(|it| (progress.retraining() > 0, it.train_loss())));
            Continue(())
        })
        .unwrap();
        losses
    };
    assert!(matches!(losses(1)[..], [(false, first), (true, again), ..] if first != again));
    assert!(matches!(losses(2)[..], [(false, _), (false, _)]));
}

#[test]
fn the_baselines_and_the_verdict_are_the_same_at_any_number_of_threads() {
    let data = table(600, &mut Rng::new(0), |[a, b, ..]| {
        (a + b).clamp(-1.0, 1.0).round()
    });
    let [one, four] = [1, 4].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let roles = Roles::new();
        let (_, report) = pool
            .unwrap()
            .install(|| fit(&data, &roles, &with_baselines(2)));
        let baselines = Vec::from_iter(report.baselines());
        format!(
            "{baselines:?} {:?} {:?}",
            report.comparison(),
            report.importances()
        )
    });
    assert_eq!(one, four);
}

#[test]
fn the_column_that_gives_the_label_matters_most() {
    let data = table(400, &mut Rng::new(0), |[_, b, ..]| f64::from(b > 0.0));
    let (_, report) = fit(&data, &Roles::new(), &with_baselines(30));
    let [first, rest @ ..] = report.importances() else {
        panic!("there are no importances");
    };
    assert_eq!((first.kind(), first.name()), (InputKind::NodeColumn, "b"));
    assert!(first.value() > 0.3 && rest.iter().all(|other| other.value() < 0.05));
}

#[test]
fn the_relation_that_joins_like_nodes_matters_and_a_random_one_does_not() {
    let mut rng = Rng::new(0);
    let is_kin = |edge: usize| !edge.is_multiple_of(5);
    let from = |edge: usize| edge / 5;
    let to = |edge| match is_kin(edge) {
        true => 2 * rng.below(150) + from(edge) % 2,
        false => rng.below(300),
    };
    let to = Vec::from_iter((0..1500).map(to));
    let edges = Table::new([
        numbers("from", 1500, |edge| from(edge) as f64),
        numbers("to", 1500, |edge| to[edge] as f64),
        texts(
            "kind",
            1500,
            |edge| if is_kin(edge) { "kin" } else { "met" },
        ),
    ]);
    let nodes = Table::new([
        numbers("id", 300, |node| node as f64),
        numbers("y", 300, |node| (node % 2) as f64).with_role(Role::Label),
        numbers("x", 300, |node| (node % 2) as f64 + rng.normal()).with_role(Role::Numeric),
    ]);
    let read = ReadOptions::new().relation("kind");
    let data = GraphData::from_tables(&edges.unwrap(), Some(&nodes.unwrap()), &read).unwrap();
    let (_, report) = fit(&data, &Roles::new(), &with_baselines(30));
    let of_relation = |name| {
        let mut all = report.importances().iter();
        let found = all.find(|it| (it.kind(), it.name()) == (InputKind::Relation, name));
        found.unwrap().value()
    };
    assert!(of_relation("kin") > 0.1 && of_relation("met") < 0.03);
}
