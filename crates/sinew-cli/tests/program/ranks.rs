//! `sinew partition`, and jobs of several processes.

#[cfg(feature = "mpi")]
mod mpi;

use std::fmt::Write;
use std::fs;

use serde_json::json;
use sinew::io::{ReadOptions, read_graphs, write_npy, write_npz, write_parquet};
use sinew::{Rng, Tensor};

use crate::sandbox::{Ran, Sandbox, assert_has, assert_holds};

const NODES: usize = 200;
const PARTITION: &str = "partition edges.csv --nodes nodes.csv --dense x.npy --shares 6 -o shares";
const QUICK: &str =
    "--effort quick --hidden 8 --epochs 2 --batch-size 16 --no-baselines --threads 1";

fn features() -> Tensor {
    Tensor::randn([NODES, 5], &mut Rng::new(1)).unwrap()
}

/// An edge list, a node table with the label `y`, and an array of features.
fn sandbox() -> Sandbox {
    let rng = &mut Rng::new(0);
    let mut edges = String::from("from,to,w\n");
    let mut nodes = String::from("id,y\n");
    for node in 0..NODES {
        writeln!(nodes, "{node},{}", ["a", "b"][node % 2]).unwrap();
        for weight in 1..4 {
            writeln!(edges, "{node},{},{weight}", rng.below(NODES)).unwrap();
        }
    }
    let sandbox = Sandbox::with(&[("edges.csv", &edges), ("nodes.csv", &nodes)]);
    write_npy(sandbox.path("x.npy"), &features()).unwrap();
    sandbox
}

#[test]
fn a_partition_trains_and_predicts_as_the_files_that_it_was_made_from() {
    let sandbox = sandbox();
    let written = sandbox.json(PARTITION);
    assert_has(
        &written,
        json!({"command": "partition", "shares": 6, "nodes": NODES, "output": "shares"}),
    );
    assert_eq!(sandbox.list("shares").len(), 13);

    let files = "edges.csv --nodes nodes.csv --dense x.npy";
    sandbox.ok(&format!("train shares --label y {QUICK} -o a.sinew"));
    sandbox.ok(&format!(
        "train {files} --label y {QUICK} --sampling -o b.sinew"
    ));
    assert!(sandbox.bytes("a.sinew") == sandbox.bytes("b.sinew"));
    let predict = |data| sandbox.ok(&format!("predict a.sinew {data}")).stdout;
    assert_eq!(predict("shares"), predict(files));
    sandbox.fails(
        "predict a.sinew edges.csv --nodes nodes.csv",
        1,
        &["--dense"],
    );
}

#[test]
fn features_pass_through_the_disk_unchanged_from_every_format_that_streams() {
    let sandbox = sandbox();
    let x = features();
    let ends = Tensor::new([[0i64, 1], [1, 2]]).unwrap();
    let count = |count: usize| Tensor::new([count as i64]).unwrap();
    write_npz(
        sandbox.path("graph.npz"),
        [("edge_index", &ends), ("x", &x)],
    )
    .unwrap();
    fs::create_dir_all(sandbox.path("ogb/raw")).unwrap();
    let arrays = [
        ("edge_index", &ends),
        ("node_feat", &x),
        ("num_nodes_list", &count(NODES)),
        ("num_edges_list", &count(2)),
    ];
    write_npz(sandbox.path("ogb/raw/data.npz"), arrays).unwrap();
    let archive = read_graphs(sandbox.path("graph.npz"), &ReadOptions::new()).unwrap();
    let single = sinew::io::DataColumn::from_numbers("f", (0..NODES).map(|row| row as f64 / 8.0));
    let columns = archive.nodes().columns().iter().cloned().chain([single]);
    write_parquet(
        sandbox.path("nodes.parquet"),
        &sinew::io::Table::new(columns).unwrap(),
    )
    .unwrap();
    let bags = [
        sinew::io::DataColumn::from_integers("id", [3, 3, 4]),
        sinew::io::DataColumn::from_texts("word", ["a", "b", "a"]),
        sinew::io::DataColumn::from_numbers("value", [0.5, 1.5, 2.5]),
    ];
    write_parquet(
        sandbox.path("bags.parquet"),
        &sinew::io::Table::new(bags).unwrap(),
    )
    .unwrap();
    // Its rows are in another order, and the node 2 is left to be added.
    let reversed = (0..NODES)
        .rev()
        .filter(|&node| node != 2)
        .map(|node| format!("{node},{}\n", node % 3));
    sandbox.write(
        "reversed.csv",
        format!("id,y\n{}", String::from_iter(reversed)),
    );

    for data in [
        "graph.npz",
        "ogb",
        "ogb --nodes reversed.csv --unlisted add",
        "edges.csv --nodes nodes.parquet",
        "edges.csv --nodes nodes.csv --sparse bags.parquet",
        "edges.csv --dense x.npy",
    ] {
        sandbox.ok(&format!("partition {data} --shares 7 -o shares"));
        sandbox.ok("convert shares -o cut.sinew");
        sandbox.ok(&format!("convert {data} --undirected -o whole.sinew"));
        assert!(
            sandbox.bytes("cut.sinew") == sandbox.bytes("whole.sinew"),
            "{data}"
        );
    }
}

#[test]
fn an_array_of_features_must_clearly_fit_its_nodes() {
    let sandbox = sandbox();
    write_npy(
        sandbox.path("short.npy"),
        &features().slice(0, ..150).unwrap(),
    )
    .unwrap();
    sandbox.fails(
        "info edges.csv --nodes nodes.csv --dense short.npy",
        1,
        &["short.npy", "150 rows, for 200 nodes"],
    );
    sandbox.fails(
        "info edges.csv --dense short.npy",
        1,
        &["edges.csv, line", "one of the 150 rows"],
    );
    sandbox.write("from_one.csv", "from,to\n1,2\n2,3\n");
    sandbox.fails(
        "info from_one.csv --dense x.npy",
        1,
        &["from 0 or from 1", "--nodes"],
    );
    let reversed = (0..NODES).rev().map(|node| format!("{node},a\n"));
    sandbox.write(
        "reversed.csv",
        format!("id,y\n{}", String::from_iter(reversed)),
    );
    sandbox.fails(
        "info edges.csv --nodes reversed.csv --dense x.npy",
        1,
        &["x.npy", "sort the nodes by id"],
    );
}

#[test]
fn a_partition_replaces_only_a_partition_and_only_once_it_is_whole() {
    let sandbox = sandbox();
    sandbox.fails(
        "partition karate -o .",
        1,
        &["holds other files", "edges.csv"],
    );
    sandbox.fails(
        "partition karate -o edges.csv",
        1,
        &["a partition is a folder"],
    );
    sandbox.fails("partition missing.csv -o shares", 1, &["missing.csv"]);
    assert!(!sandbox.path("shares").exists());
    fs::create_dir(sandbox.path("saved")).unwrap();
    sandbox.ok("convert karate -o saved/edges-00000.sinew");
    sandbox.fails(
        "partition saved/edges-00000.sinew -o saved",
        1,
        &["holds other files"],
    );

    sandbox.ok(PARTITION);
    let before = sandbox.list("shares");
    sandbox.fails(
        "partition edges.csv --weight none -o shares",
        1,
        &["--weight"],
    );
    assert_eq!(sandbox.list("shares"), before);
    sandbox.fails(
        "train shares --label y -o shares/nodes-00003.sinew",
        1,
        &["also an input"],
    );
    sandbox.ok("partition karate --shares 2 -o shares");
    assert_eq!(sandbox.list("shares").len(), 5);
    assert_has(
        &sandbox.json("info shares"),
        json!({"nodes": 34, "edges": 78}),
    );
}

#[test]
fn a_share_that_is_damaged_missing_or_of_another_partition_is_named() {
    let sandbox = sandbox();
    sandbox.ok("partition karate --shares 6 -o other");
    let share = "shares/edges-00002.sinew";
    sandbox.ok(PARTITION);
    let mut bytes = sandbox.bytes(share);
    bytes[100] ^= 1;
    sandbox.write(share, bytes);
    sandbox.fails("info shares", 1, &[share, "checksum"]);
    sandbox.write(share, sandbox.bytes("other/edges-00002.sinew"));
    sandbox.fails("info shares", 1, &[share, "of another partition"]);
    fs::remove_file(sandbox.path(share)).unwrap();
    sandbox.fails("info shares", 1, &[share]);
    fs::remove_file(sandbox.path("shares/partition.sinew")).unwrap();
    sandbox.fails("info shares", 1, &["not written or copied to the end"]);
}

#[test]
fn reading_options_are_fixed_when_data_is_partitioned() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{PARTITION} --weight w"));
    sandbox.ok("info shares --weight W --undirected");
    for flag in [
        "--directed",
        "--time w",
        "--relation w",
        "--nodes nodes.csv",
        "--node-types a,b",
    ] {
        let name = flag.split(' ').next().unwrap();
        sandbox.fails(
            &format!("info shares {flag}"),
            1,
            &[name, "when the data is partitioned"],
        );
    }
}

#[test]
fn a_model_of_edges_labels_every_listed_row_of_a_partition() {
    let sandbox = sandbox();
    sandbox.ok(&format!(
        "train edges.csv --label w --task classify {QUICK} -o m.sinew"
    ));
    sandbox.write("new.csv", "from,to\n0,1\n1,2\n0,1\n2,0\n1,0\n");
    sandbox.ok("partition new.csv -o shares");
    let predicted = sandbox.ok("predict m.sinew shares");
    assert_eq!(predicted.rows().len(), 6);
    assert_eq!(
        predicted.stdout,
        sandbox.ok("predict m.sinew new.csv").stdout
    );
}

#[test]
fn the_partition_of_a_database_remembers_how_its_dates_are_written() {
    let sandbox = Sandbox::with(&[
        ("db/users.csv", "id,plan\n1,a\n2,b\n"),
        (
            "db/visits.csv",
            "user_id,date\n1,01/02/2024\n2,03/02/2024\n",
        ),
    ]);
    sandbox.ok("partition db --day-first -o shares");
    let tables = |line| sandbox.json(line)["tables"].clone();
    assert_eq!(
        tables("info shares --unlabelled ?"),
        tables("info db --day-first")
    );
    sandbox.fails(
        "info shares --no-day-first",
        1,
        &["when the data is partitioned"],
    );
}

/// Without the feature there is no MPI. With it, these variables come from no launcher that its library knows.
#[test]
fn copies_that_cannot_reach_each_other_refuse_to_run() {
    let sandbox = Sandbox::new();
    for variable in ["PMI_SIZE", "MV2_COMM_WORLD_SIZE"] {
        let mut command = sandbox.command("train karate -o model.sinew");
        let ran = Ran::from(command.env(variable, "2").output().unwrap());
        assert_eq!(ran.status, Some(1), "{}", ran.stderr);
        let advice = if cfg!(feature = "mpi") {
            "the launcher that belongs"
        } else {
            "feature `mpi`"
        };
        assert_holds(&ran.stderr, &["2 copies", variable, advice]);
        assert!(sandbox.list("").is_empty());
    }
}
