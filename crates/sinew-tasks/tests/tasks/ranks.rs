//! The same bits on any number of ranks, which are threads here.
//!
//! One rank reads a partition as ordinary data, so it checks the exchanges of several against code that makes none.

use std::ops::ControlFlow::Break;
use std::path::PathBuf;

use sinew_collective::Ranks;
use sinew_formats::{
    WriteOptions, generated_shop, partition, read_database, read_graphs, write_graphs, write_npy,
};
use sinew_storage::ErrorKind;
use sinew_table::Question;
use sinew_tasks::{Architecture, Norm, Part, Task, describe, train_on_database};
use sinew_tensor::Tensor;
use tempfile::TempDir;

use super::*;

const NODES: usize = 150;
const EDGES: usize = 900;

/// Tables with every kind of column, and edges with hubs, loops and repeats.
struct Sample {
    scratch: TempDir,
    read: ReadOptions,
}

impl Sample {
    fn new() -> Self {
        let rng = &mut Rng::new(3);
        let mut end =
            |edge: usize| rng.below(if edge.is_multiple_of(3) { 6 } else { NODES - 5 }) as f64;
        // Only the last row of each table shows that the day comes first.
        let date = |row: usize, rows: usize| {
            format!(
                "{}/{}/2020",
                if row + 1 == rows { 25 } else { 1 + row % 12 },
                1 + row % 11
            )
        };
        let edges = [
            numbers("from", EDGES, &mut end),
            numbers("to", EDGES, |edge| end(edge + 1)),
            numbers("w", EDGES, |edge| 1.0 + (edge % 3) as f64),
            texts("kind", EDGES, |edge| ["a", "b", "b", "c"][edge % 4]),
            texts("at", EDGES, |edge| date(edge, EDGES)),
            texts("fraud", EDGES, |edge| ["no", "yes", "no"][edge % 3]),
        ];
        let bags = (0..NODES).map(|node| {
            [
                (format!("w{}", node % 70), 1.0),
                (format!("w{}", node / 2), 2.0),
            ]
        });
        let nodes = [
            numbers("id", NODES, |node| node as f64),
            texts("y", NODES, |node| {
                ["odd", "even", "odd", "even", "?"][node % 5]
            }),
            numbers("x", NODES, |node| (node % 5) as f64 + rng.normal()),
            texts("colour", NODES, |node| ["red", "green", "blue"][node % 3]),
            texts("at", NODES, |node| date(node, NODES)),
            DataColumn::from_bags("words", bags).unwrap(),
        ];
        let scratch = tempfile::tempdir().unwrap();
        let dense = Tensor::randn([NODES, 7], rng).unwrap().exp().unwrap();
        write_npy(scratch.path().join("x.npy"), &dense).unwrap();
        let read = ReadOptions::new()
            .with_table("edges.csv", Table::new(edges).unwrap())
            .with_table("nodes.csv", Table::new(nodes).unwrap())
            .nodes("nodes.csv")
            .ends("from", "to")
            .unlabelled(["?"]);
        Self { scratch, read }
    }

    fn with(self, change: impl FnOnce(ReadOptions) -> ReadOptions) -> Self {
        let read = change(self.read);
        Self { read, ..self }
    }

    fn with_dense(self) -> Self {
        let path = self.scratch.path().join("x.npy");
        self.with(|read| read.dense(path))
    }

    fn partition(&self, shares: usize) -> PathBuf {
        let folder = self.scratch.path().join("shares");
        partition("edges.csv", &folder, &self.read, Some(shares), |_, _| {
            Continue(())
        })
        .unwrap();
        folder
    }

    /// Checks that these numbers of ranks, and the data before it was partitioned, give the same of everything.
    #[track_caller]
    fn assert_same_on(&self, sizes: &[usize], roles: &Roles, options: &TrainOptions) {
        let folder = self.partition(7);
        let source = read_graphs("edges.csv", &self.read).unwrap();
        let expected = outcome(&source, roles, options).unwrap();
        for &size in sizes {
            let on_rank = |ranks: &Ranks| {
                outcome(
                    &read_graphs(&folder, &ReadOptions::new().across(ranks))?,
                    roles,
                    options,
                )
            };
            for (model, results) in Ranks::in_process(size, on_rank).unwrap() {
                assert!(model == expected.0, "the model differs on {size} ranks");
                assert_eq!(results, expected.1, "on {size} ranks");
            }
        }
    }
}

/// The stored model, and all that its report and its uses say.
fn outcome(
    data: &GraphData,
    roles: &Roles,
    options: &TrainOptions,
) -> Result<(Vec<u8>, [String; 5])> {
    let (model, report) = try_fit(data, roles, options)?;
    let predicted = match model.task() {
        Task::Link => format!(
            "{:?}",
            model.links(data)?.top(2).collect::<Result<Vec<_>>>()?
        ),
        _ => format!("{:?}", model.predict(data)?.probabilities(17)),
    };
    let embedded = model.embed(data)?.values().to_vec::<f32>()?;
    let scored = model.evaluate(data, &Roles::new(), Some(Part::Test))?;
    let uses = format!("{predicted} {embedded:?} {:?}", scored.scores());
    let [runs, baselines, importances, map] = findings(&report);
    Ok((bits(&model), [runs, baselines, importances, map, uses]))
}

fn findings(report: &Report) -> [String; 4] {
    [
        format!("{:?}", report.runs()),
        format!(
            "{:?} {:?}",
            Vec::from_iter(report.baselines()),
            report.comparison()
        ),
        format!("{:?}", report.importances()),
        format!("{:?}", report.map()),
    ]
}

fn batched() -> TrainOptions {
    quick()
        .epochs(2)
        .batch_size(16)
        .fanouts([3, 2])
        .accumulate(3)
}

fn labelled() -> Roles {
    Roles::new()
        .label("y")
        .numeric("x,at")
        .categorical("colour")
}

#[test]
fn labels_of_nodes_give_the_same_model_and_report_on_one_to_four_ranks() {
    let options = batched()
        .baselines(true)
        .norm(Norm::Batch)
        .neighbour_labels(true);
    Sample::new()
        .with_dense()
        .assert_same_on(&[1, 2, 3, 4], &labelled(), &options);
}

#[test]
fn more_ranks_than_shares_or_batches_change_nothing() {
    Sample::new().assert_same_on(&[9], &Roles::new().label("y"), &batched());
}

#[test]
fn weights_directions_relations_and_sparse_features_come_from_their_owners() {
    let roles = Roles::new().label("y").numeric("words");
    let sample = Sample::new().with(|read| read.weight("w").directed(true).relation("kind"));
    let options = batched().baselines(true);
    sample.assert_same_on(
        &[3],
        &roles,
        &options.clone().architecture(Architecture::Gcn),
    );
    sample.assert_same_on(&[2], &roles, &batched().architecture(Architecture::Gat));
    // This one reads how often each edge was listed.
    Sample::new().assert_same_on(&[2], &roles, &options.architecture(Architecture::Gat));
}

#[test]
fn nodes_and_edges_with_times_give_the_same_model() {
    let sample = Sample::new().with_dense().with(|read| read.time("at"));
    let roles = Roles::new().label("y").numeric("x");
    sample.assert_same_on(&[2, 3], &roles, &batched().baselines(true));
    let options = batched().batch_size(128);
    sample.assert_same_on(&[2], &Roles::new().label("fraud"), &options);
    sample.assert_same_on(&[2], &Roles::new(), &options.task(Task::Link));
}

#[test]
fn links_give_the_same_model_on_one_to_four_ranks() {
    let options = batched().batch_size(64).task(Task::Link).baselines(true);
    Sample::new()
        .with_dense()
        .assert_same_on(&[1, 2, 3, 4], &Roles::new(), &options);
}

#[test]
fn labels_of_edges_keep_their_repeated_rows() {
    let roles = Roles::new().label("fraud").numeric("w,x");
    Sample::new().assert_same_on(&[3], &roles, &batched().batch_size(128));
}

#[test]
fn a_recommender_for_two_types_of_node_gives_the_same_model() {
    let users = numbers("user", EDGES, |edge| (edge % 60) as f64);
    let items = numbers("item", EDGES, |edge| (edge * edge % 97) as f64);
    let edges = Table::new([users, items]).unwrap();
    let read = ReadOptions::new()
        .with_table("edges.csv", edges)
        .node_types(["user", "item"]);
    let options = batched().batch_size(64).fanouts([5]).task(Task::Link);
    Sample::new()
        .with(|_| read)
        .assert_same_on(&[3], &Roles::new(), &options);
}

#[test]
fn a_network_that_cannot_be_sampled_still_gives_the_same_model() {
    let options = quick().architecture(Architecture::Appnp).accumulate(2);
    Sample::new().assert_same_on(&[2], &labelled(), &options);
}

#[test]
fn whole_graphs_are_shared_among_ranks_without_a_partition() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("graphs.sinew");
    write_graphs(
        &file,
        &molecules(30, |at| (at % 2) as f64),
        &WriteOptions::new(),
    )
    .unwrap();
    let on_rank = |ranks: &Ranks| {
        let data = read_graphs(&file, &ReadOptions::new().across(ranks))?;
        outcome(&data, &Roles::new(), &quick().batch_size(4).accumulate(3))
    };
    assert!(Ranks::in_process(2, on_rank).unwrap() == vec![on_rank(&Ranks::alone()).unwrap(); 2]);
    let refused = partition(
        &file,
        scratch.path().join("shares"),
        &ReadOptions::new(),
        None,
        |_, _| Continue(()),
    );
    assert_fails(refused, "only a single graph");
    assert!(!scratch.path().join("shares").exists());
}

#[test]
fn a_database_gives_the_same_model_on_one_to_four_ranks() {
    let scratch = tempfile::tempdir().unwrap();
    let tables = scratch.path().join("shop");
    std::fs::create_dir(&tables).unwrap();
    for (name, table) in generated_shop(40, 0) {
        let file = std::fs::File::create(tables.join(format!("{name}.csv"))).unwrap();
        write_csv(file, &table);
    }
    let folder = scratch.path().join("shares");
    partition(&tables, &folder, &ReadOptions::new(), None, |_, _| {
        Continue(())
    })
    .unwrap();
    let churn = Question::predict("customers", "count(orders) = 0", "30d").unwrap();
    let on_rank = |path: &PathBuf, ranks: &Ranks| {
        let shop = read_database(path, &ReadOptions::new().across(ranks))?;
        let options = quick().epochs(2).accumulate(3);
        let (model, report) = train_on_database(&shop, &churn, None, &options, |_| Continue(()))?;
        let embedded = model.query(&shop)?.embed()?.values().to_vec::<f32>()?;
        Ok((bits(&model), findings(&report), embedded))
    };
    let expected = on_rank(&tables, &Ranks::alone()).unwrap();
    for size in 1..=4 {
        let results = Ranks::in_process(size, |ranks| on_rank(&folder, ranks)).unwrap();
        assert!(results == vec![expected.clone(); size], "{size} ranks");
    }
}

fn write_csv(mut file: impl std::io::Write, table: &Table) {
    let columns = table.columns();
    let header = Vec::from_iter(columns.iter().map(DataColumn::name));
    writeln!(file, "{}", header.join(",")).unwrap();
    for row in 0..table.num_rows() {
        let cells = columns
            .iter()
            .map(|column| format!("\"{}\"", column.text(row).unwrap()));
        writeln!(file, "{}", Vec::from_iter(cells).join(",")).unwrap();
    }
}

#[test]
fn a_checkpoint_keeps_its_accumulation_and_resumes_on_another_number_of_ranks() {
    let sample = Sample::new().with_dense();
    let folder = sample.partition(5);
    let options = quick().epochs(4).batch_size(16);
    // `stop` is the rank that asks to stop, and the epoch in which it does.
    let run = |size, options: &TrainOptions, stop: Option<(usize, usize)>| {
        Ranks::in_process(size, |ranks| {
            let data = read_graphs(&folder, &ReadOptions::new().across(ranks))?;
            let (model, _) = train(&data, &labelled(), options, |progress| {
                if stop == Some((ranks.rank(), progress.epoch())) {
                    Break(())
                } else {
                    Continue(())
                }
            })?;
            Ok((model.settings().accumulate(), bits(&model)))
        })
    };
    let unbroken = run(1, &options.clone().accumulate(3), None).unwrap();

    let options = options.checkpoint(sample.scratch.path().join("state.sinew"));
    assert_eq!(
        run(3, &options, Some((2, 2))).unwrap_err().kind(),
        ErrorKind::Interrupted
    );
    let options = options.resume(true);
    assert_fails(run(2, &options.clone().accumulate(2), None), "accumulate");
    assert_eq!(
        run(1, &options, Some((0, 3))).unwrap_err().kind(),
        ErrorKind::Interrupted
    );
    assert!(run(2, &options, None).unwrap()[..1] == unbroken);
}

#[test]
fn a_weight_that_only_one_rank_holds_is_refused_by_all_with_its_row() {
    let from = numbers("from", 40, |edge| edge as f64);
    let to = numbers("to", 40, |edge| edge as f64 + 1.0);
    let weights = numbers("w", 40, |edge| if edge == 37 { -1.0 } else { 1.0 });
    let edges = Table::new([from, to, weights]).unwrap();
    let sample = Sample::new().with(|read| read.with_table("edges.csv", edges).weight("w"));
    let folder = sample.partition(6);
    let messages = Ranks::in_process(3, |ranks| {
        let data = read_graphs(&folder, &ReadOptions::new().across(ranks))?;
        // A search leaves out the recipes that cannot read it.
        try_fit(&data, &labelled(), &batched().effort(Effort::Normal))?;
        Ok(try_fit(
            &data,
            &labelled(),
            &batched().architecture(Architecture::Gcn),
        )
        .map(drop))
    });
    for result in messages.unwrap() {
        assert_fails(result, "row 38: column \"w\": gcn takes no negative weight");
    }
}

#[test]
fn a_rank_holds_only_its_shares_and_cannot_pass_them_off_as_the_whole() {
    let sample = Sample::new();
    let folder = sample.partition(8);
    let whole = read_graphs(&folder, &ReadOptions::new()).unwrap();
    let on_rank = |ranks: &Ranks| {
        let data = read_graphs(&folder, &ReadOptions::new().across(ranks))?;
        let is_own = |node: usize| node / NODES.div_ceil(8) % 4 == ranks.rank();
        let own_edges = whole
            .index()
            .edges()
            .filter(|&(a, b)| is_own(a) || is_own(b));
        assert!(data.index().edges().eq(own_edges));
        assert_eq!(data.num_edges_across_ranks(), whole.num_edges());
        assert_eq!(data.node_ids().text(149)?, "149");
        assert_fails(data.nodes().column("x")?.numbers(), "spread over the ranks");
        assert_fails(
            data.nodes().column("colour")?.text(0),
            "spread over the ranks",
        );
        assert_fails(
            sinew_io::save_to(Vec::new(), &data),
            "spread over the ranks",
        );
        let file = sample.scratch.path().join("edges.tsv");
        assert_fails(
            write_graphs(file, &data, &WriteOptions::new()),
            "spread over the ranks",
        );
        Ok(describe(&data, &Roles::new())?.num_components())
    };
    let components = describe(&whole, &Roles::new()).unwrap().num_components();
    assert_eq!(Ranks::in_process(4, on_rank).unwrap(), [components; 4]);
}

#[test]
fn ranks_with_different_files_models_or_rows_refuse_to_work_together() {
    let sample = Sample::new();
    let on_each = |job: &(dyn Fn(&Ranks, usize) -> Result<()> + Sync)| {
        Ranks::in_process(2, |ranks| job(ranks, ranks.rank()))
    };
    let file = |rank: usize| sample.scratch.path().join(format!("{rank}.csv"));
    for rank in 0..2 {
        std::fs::write(file(rank), format!("from,to\na,b{rank}\n")).unwrap();
    }
    let read = on_each(&|ranks, rank| {
        read_graphs(file(rank), &ReadOptions::new().across(ranks)).map(drop)
    });
    assert_fails(read, "ranks 0 and 1 have different files");

    let folder = sample.partition(4);
    let open = |ranks: &Ranks| read_graphs(&folder, &ReadOptions::new().across(ranks));
    let whole = open(&Ranks::alone()).unwrap();
    let models = [0, 1].map(|seed| fit(&whole, &labelled(), &batched().seed(seed)).0);
    let predicted = on_each(&|ranks, rank| models[rank].predict(&open(ranks)?).map(drop));
    assert_fails(predicted, "different models");
    let listed = on_each(&|ranks, rank| {
        let ids = DataColumn::from_numbers("id", [rank as f64]);
        models[0].predict_only(&open(ranks)?, &ids).map(drop)
    });
    assert_fails(listed, "different rows to predict");
}
