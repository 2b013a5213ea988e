//! Public data sets load with their published counts.

use std::collections::BTreeSet;

use super::*;

pub fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SINEW_DATA").expect("SINEW_DATA names the folder of data sets"))
        .join(name)
}

fn load(name: &str, options: ReadOptions) -> GraphData {
    let data = read_graphs(path(name), &options).unwrap();
    assert_eq!(data.warnings(), [""; 0], "{name}");
    data
}

fn count(table: &Table, name: &str, value: &str) -> usize {
    texts(table, name)
        .iter()
        .filter(|cell| *cell == value)
        .count()
}

fn distinct(table: &Table, name: &str) -> usize {
    table
        .column(name)
        .unwrap()
        .labels()
        .unwrap()
        .flatten()
        .collect::<BTreeSet<_>>()
        .len()
}

fn split_sizes(table: &Table) -> [usize; 3] {
    ["train", "valid", "test"].map(|part| count(table, "split", part))
}

fn self_loops(data: &GraphData) -> usize {
    data.index()
        .src()
        .into_iter()
        .zip(data.index().dst())
        .filter(|(src, dst)| src == dst)
        .count()
}

/// The width and the number of entries.
fn block_size(table: &Table, name: &str) -> (usize, usize) {
    (
        table.column(name).unwrap().width(),
        entries(table, name).iter().map(Vec::len).sum(),
    )
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn every_file_has_its_published_nodes_edges_and_direction() {
    const DIRECTED: bool = true;
    const UNDIRECTED: bool = false;
    let expected = [
        ("formats/mtx/karate.mtx", 34, 78, UNDIRECTED),
        ("formats/mtx/west0067.mtx", 67, 294, DIRECTED),
        ("formats/mtx/lp_afiro.mtx", 27 + 51, 102, DIRECTED),
        ("formats/mtx/LFAT5.mtx", 14, 30, UNDIRECTED),
        ("formats/mtx/netscience.mtx", 1589, 2742, UNDIRECTED),
        ("formats/mtx/cover.mtx", 7, 12, DIRECTED),
        ("formats/mtx/skew_fp64.mtx", 6, 20, DIRECTED),
        ("formats/mtx/full.mtx", 3, 9, DIRECTED),
        ("formats/mtx/array_symmetric.mtx", 3, 6, UNDIRECTED),
        ("formats/snap/Wiki-Vote.txt", 7115, 103_689, DIRECTED),
        ("formats/snap/ca-GrQc.txt", 5242, 28_980, DIRECTED),
        ("formats/snap/as20graph.txt", 6474, 26_467, DIRECTED),
        (
            "formats/snap/facebook_combined.txt.gz",
            4039,
            88_234,
            UNDIRECTED,
        ),
        ("formats/graphml/karate_club.graphml", 34, 78, UNDIRECTED),
        (
            "formats/graphml/openflights_usa.graphml.gz",
            546,
            2781,
            UNDIRECTED,
        ),
        ("formats/graphml/ukf.graphml", 81, 817, DIRECTED),
        ("formats/graphml/Login.graphml", 4, 9, DIRECTED),
        (
            "formats/graphml/quakers-network.graphml",
            96,
            162,
            UNDIRECTED,
        ),
        ("formats/graphml/atted.graphml", 41, 118, UNDIRECTED),
        ("formats/node-link/karate.json", 34, 78, UNDIRECTED),
        ("formats/node-link/abilene.json", 12, 15, UNDIRECTED),
        ("formats/node-link/germany50.json", 50, 88, UNDIRECTED),
        ("formats/node-link/Geant2012.json", 37, 58, UNDIRECTED),
        ("large/soc-Slashdot0902.txt.gz", 82_168, 948_464, DIRECTED),
        ("large/tech-RL-caida.edges.gz", 190_914, 607_610, UNDIRECTED),
        ("large/ogbl_ddi", 4267, 1_067_911, UNDIRECTED),
    ];
    for (name, nodes, edges, direction) in expected {
        let data = load(name, ReadOptions::new());
        assert_eq!(
            (data.num_nodes(), data.num_edges(), data.is_directed()),
            (nodes, edges, direction),
            "{name}"
        );
    }
    for (name, edges) in [("karate", 156), ("LFAT5", 46), ("netscience", 5484)] {
        assert_eq!(
            load(
                &format!("formats/mtx/{name}.mtx"),
                ReadOptions::new().directed(true)
            )
            .num_edges(),
            edges
        );
    }
    for (name, others, edges) in [("pa", 7167, 13_407), ("ps", 60, 4019)] {
        let options = ReadOptions::new().node_types(["paper", "other"]);
        let data = load(&format!("hetero/acm/{name}.txt"), options);
        assert_eq!((data.num_nodes(), data.num_edges()), (4019 + others, edges));
    }
    assert_eq!(
        self_loops(&load("formats/snap/as20graph.txt", ReadOptions::new())),
        1323
    );
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn planetoid_matches_pyg_but_for_self_loops_and_missing_labels() {
    for (name, listed, kept, loops, unlabelled, training) in [
        ("cora", 10_858, 5278, 0, 0, 140),
        ("citeseer", 9464, 4552, 124, 15, 120),
    ] {
        let ours = load(&format!("planetoid/ind.{name}"), ReadOptions::new());
        let pyg = load(&format!("pyg/{name}.npz"), ReadOptions::new());
        assert_eq!(
            (ours.num_edges(), ours.num_merged_edges(), self_loops(&ours)),
            (kept + loops, listed - kept - loops, loops)
        );
        let pairs = |data: &GraphData| -> BTreeSet<_> {
            let listed = data.index().src().into_iter().zip(data.index().dst());
            listed
                .filter(|(a, b)| a != b)
                .map(|(a, b)| (a.min(b), a.max(b)))
                .collect()
        };
        assert!(pairs(&ours) == pairs(&pyg) && pyg.num_edges() == kept);
        assert!(entries(ours.nodes(), "x") == entries(pyg.nodes(), "x"));
        assert!(texts(ours.nodes(), "split") == texts(pyg.nodes(), "split"));
        assert_eq!(
            (split_sizes(ours.nodes()), count(ours.nodes(), "label", "")),
            ([training, 500, 1000], unlabelled)
        );
        let zero_for_blank = numbers(ours.nodes(), "label")
            .into_iter()
            .map(|class| class.max(0.0));
        assert!(zero_for_blank.eq(numbers(pyg.nodes(), "label")));
    }
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn the_incomplete_pubmed_names_its_missing_file() {
    let error = read_graphs(path("planetoid/ind.pubmed"), &ReadOptions::new()).unwrap_err();
    assert_mentions(&error.to_string(), &["ind.pubmed.allx", "missing"]);
    let error = read_graphs(path("planetoid"), &ReadOptions::new()).unwrap_err();
    assert_mentions(error.message(), &["ind.citeseer, ind.cora, ind.pubmed"]);
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn csr_archives_have_their_features_and_classes() {
    for (name, nodes, edges, features) in [
        ("cora", 2708, 5429, (1433, 49_216)),
        ("cora_ml", 2995, 8416, (2879, 151_171)),
    ] {
        let data = load(
            &format!("npz/{name}.npz"),
            ReadOptions::new().directed(true),
        );
        assert_eq!(
            (
                data.num_nodes(),
                data.num_edges(),
                block_size(data.nodes(), "attr")
            ),
            (nodes, edges, features)
        );
        assert_eq!(distinct(data.nodes(), "label"), 7);
    }
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn tables_join_with_their_features_and_classes() {
    let cora = load(
        "cora-linqs/cora.cites",
        ReadOptions::new().nodes(path("cora-linqs/cora.content")),
    );
    assert_eq!(
        (cora.num_nodes(), cora.num_edges(), cora.num_merged_edges()),
        (2708, 5278, 5429 - 5278)
    );
    assert_eq!(
        (
            cora.nodes().select("2..1434").unwrap().len(),
            distinct(cora.nodes(), "1435")
        ),
        (1433, 7)
    );

    let with = |nodes, bags| ReadOptions::new().nodes(path(nodes)).sparse(path(bags));
    let pages = load(
        "csv/facebook/facebook_edges.csv",
        with(
            "csv/facebook/facebook_target.csv",
            "csv/facebook/facebook.json",
        ),
    );
    assert_eq!(
        (pages.num_nodes(), pages.num_edges(), self_loops(&pages)),
        (22_470, 171_002, 179)
    );
    assert_eq!(
        (
            block_size(pages.nodes(), "sparse").0,
            distinct(pages.nodes(), "page_type")
        ),
        (4714, 4)
    );

    let twitch = load(
        "csv/twitch-engb/edges.csv",
        with("csv/twitch-engb/target.csv", "csv/twitch-engb/features.csv"),
    );
    assert_eq!(
        (
            twitch.num_nodes(),
            twitch.num_edges(),
            count(twitch.nodes(), "target", "1")
        ),
        (7126, 35_324, 3888)
    );
    let total: f32 = entries(twitch.nodes(), "sparse")
        .concat()
        .iter()
        .map(|entry| entry.1)
        .sum();
    assert_eq!(
        (block_size(twitch.nodes(), "sparse").0, total),
        (2545, 148_218.0)
    );
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn folders_of_many_graphs_have_their_published_counts() {
    let load = |name, graphs, nodes, edges| {
        let data = load(name, ReadOptions::new().as_listed(true));
        assert_eq!(
            (data.num_graphs(), data.num_nodes(), data.num_edges()),
            (graphs, nodes, edges),
            "{name}"
        );
        data
    };
    let mutag = load("tu/MUTAG", 188, 3371, 7442);
    assert_eq!(
        (
            distinct(mutag.nodes(), "node_label"),
            distinct(mutag.edges(), "edge_label")
        ),
        (7, 4)
    );
    assert_eq!(count(mutag.graphs(), "label", "-1"), 63);
    let proteins = load("tu/PROTEINS", 1113, 43_471, 162_088);
    assert_eq!(
        (
            block_size(proteins.nodes(), "node_attributes").0,
            count(proteins.graphs(), "label", "2")
        ),
        (1, 450)
    );

    let bace = load("csv/ogbg_molbace", 1513, 51_577, 55_768);
    assert_eq!(
        [bace.nodes(), bace.edges()].map(|table| named(table, Role::Categorical).len()),
        [9, 3]
    );
    assert_eq!(
        (
            split_sizes(bace.graphs()),
            count(bace.graphs(), "label", "1")
        ),
        ([1210, 151, 152], 691)
    );
    assert_eq!(
        split_sizes(load("csv/ogbg_molesol", 1128, 14_991, 15_428).graphs()),
        [902, 113, 113]
    );

    let topologic = load("csv/dgl-topologic", 640, 51_073, 249_830);
    assert_eq!(
        (
            distinct(topologic.graphs(), "label"),
            named(topologic.nodes(), Role::Numeric).len()
        ),
        (5, 5)
    );
    assert!(
        named(topologic.edges(), Role::Numeric).is_empty()
            && named(topologic.nodes(), Role::Split).is_empty()
    );

    let trees = 8544 + 1101 + 2210;
    let nodes = 318_582 + 41_447 + 82_600;
    let sst = load("trees/sst", trees, nodes, nodes - trees);
    assert_eq!(
        (split_sizes(sst.graphs()), distinct(sst.nodes(), "label")),
        ([8544, 1101, 2210], 5)
    );
}
