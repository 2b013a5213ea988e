//! Formats of several files: TU, OGB, DGL, Planetoid and tree folders.

use super::*;

pub const TU: &[(&str, &str)] = &[
    ("X_A.txt", "1, 3\n3, 1\n2, 4\n"),
    ("X_graph_indicator.txt", "2\n1\n2\n1\n"),
    ("X_graph_labels.txt", "-1\n1\n"),
    ("X_node_labels.txt", "5\n6\n7\n8\n"),
    ("X_node_attributes.txt", " 1.5, 0\n0, 2\n3, 0\n0, 4\n"),
    ("X_edge_labels.txt", "0\n0\n1\n"),
];

pub const OGB: &[(&str, &str)] = &[
    ("raw/num-node-list.csv", "2\n1\n2\n"),
    ("raw/num-edge-list.csv", "1\n0\n1\n"),
    ("raw/edge.csv", "0,1\n1,0\n"),
    ("raw/node-feat.csv", "1,0\n2,0\n3,0\n4,1\n5,1\n"),
    ("raw/edge-feat.csv", "0.5\n1\n"),
    ("raw/graph-label.csv", "1\n\"\"\n0\n"),
    ("split/scaffold/train.csv", "2\n"),
    ("split/scaffold/valid.csv", "0\n"),
    ("split/scaffold/test.csv", "1\n"),
];

pub const DGL: &[(&str, &str)] = &[
    (
        "meta.yaml",
        "dataset_name: x\nedge_data:\n- file_name: e.csv\n  src_id_field: from\nnode_data:\n- file_name: n.csv\ngraph_data:\n  file_name: g.csv\n",
    ),
    (
        "g.csv",
        "graph_id,label,train_mask,test_mask\nb,x,True,False\na,y,False,True\n",
    ),
    (
        "n.csv",
        "graph_id,node_id,feat\na,0,\"1, 0\"\nb,0,\"0, 2\"\na,1,\"3, 0\"\n",
    ),
    ("e.csv", "graph_id,from,dst_id\na,1,0\nb,0,0\n"),
];

/// Five nodes: one to train on, one to validate, two to test in reverse order, and a gap between those.
pub fn planetoid() -> Vec<(&'static str, Vec<u8>)> {
    let text = |text: &str| [&[b'U', text.len() as u8], text.as_bytes()].concat();
    let tuple = |numbers: &[u8]| {
        [
            &b"("[..],
            &numbers.iter().flat_map(|&n| [b'K', n]).collect::<Vec<_>>(),
            b"t",
        ]
        .concat()
    };
    let array = |dims: &[u8], values: &[u8]| {
        let start = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n\x85R(K\x01";
        let dtype = b"cnumpy\ndtype\nU\x02u1\x85R(K\x03U\x01|tb\x89U";
        [
            &start[..],
            &tuple(dims),
            dtype,
            &[values.len() as u8],
            values,
            b"tb",
        ]
        .concat()
    };
    let matrix = |columns: &[u8]| {
        let fields = [
            ("_shape", tuple(&[2, 3])),
            ("indptr", array(&[3], &[0, 1, 2])),
            ("indices", array(&[2], columns)),
            ("data", array(&[2], &[1, 1])),
        ];
        let fields = fields
            .map(|(name, value)| [text(name), value].concat())
            .concat();
        [
            &b"cscipy.sparse.csr\ncsr_matrix\n)\x81}q\x01("[..],
            &fields,
            b"ub",
        ]
        .concat()
    };
    let pickle = |body: Vec<u8>| [&b"\x80\x02"[..], &body, b"."].concat();
    let graph =
        b"ccollections\ndefaultdict\nc__builtin__\nlist\n\x85R(K\x00](K\x01K\x04eK\x01]K\x00au";
    vec![
        ("ind.x.allx", pickle(matrix(&[0, 1]))),
        ("ind.x.tx", pickle(matrix(&[2, 0]))),
        ("ind.x.y", pickle(array(&[1, 2], &[0, 1]))),
        ("ind.x.ally", pickle(array(&[2, 2], &[0, 1, 1, 0]))),
        ("ind.x.ty", pickle(array(&[2, 2], &[0, 1, 1, 0]))),
        ("ind.x.graph", pickle(graph.to_vec())),
        ("ind.x.test.index", b"4\n2\n".to_vec()),
    ]
}

fn changed(files: &[(&str, &str)], name: &str, text: &str) -> String {
    Files::new(&[files, &[(name, text)]].concat()).refusal("", ReadOptions::new())
}

#[test]
fn a_tu_folder_is_sorted_by_graph_with_its_columns() {
    let data = Files::new(TU).read("", ReadOptions::new()).unwrap();
    assert_eq!(
        (edges(&data).as_str(), data.graph_edges(1).unwrap()),
        ("2>4 1>3", 1..2)
    );
    assert_eq!(
        (
            texts(data.nodes(), "node_label").concat(),
            texts(data.edges(), "edge_label").concat()
        ),
        ("6857".into(), "10".into())
    );
    assert_eq!(entries(data.nodes(), "node_attributes")[2], [(0, 1.5)]);
    assert_eq!(texts(data.graphs(), "label"), ["-1", "1"]);
    assert_eq!(named(data.nodes(), Role::Categorical), ["node_label"]);
}

#[test]
fn a_data_set_is_found_one_folder_down() {
    let files = Files::new(&[
        ("X/X_A.txt", "1, 1"),
        ("X/X_graph_indicator.txt", "1"),
        ("other/notes.txt", ""),
    ]);
    assert_eq!(edges(&files.read("", ReadOptions::new()).unwrap()), "1>1");
    assert_mentions(&files.refusal("other", ReadOptions::new()), &["`nodes`"]);
}

#[test]
fn a_folder_whose_files_disagree_names_the_file() {
    assert_mentions(
        &changed(TU, "X_A.txt", "1, 3\n1, 9"),
        &["X_A.txt, line 2", "node 9", "1 to 4"],
    );
    assert_mentions(
        &changed(TU, "X_A.txt", "1, 2"),
        &["X_A.txt, line 1", "different graphs"],
    );
    assert_mentions(
        &changed(TU, "X_node_labels.txt", "1\n2"),
        &["X_node_labels.txt", "2 rows"],
    );
    assert_mentions(
        &changed(OGB, "raw/edge.csv", "0,1\n2,0"),
        &["edge.csv, line 2", "node 2"],
    );
    assert_mentions(
        &changed(OGB, "raw/num-node-list.csv", "2\n99999999999\n2"),
        &["limit"],
    );
    assert_mentions(
        &changed(OGB, "split/scaffold/test.csv", "2"),
        &["test.csv, line 1", "both"],
    );
    assert_mentions(
        &changed(DGL, "e.csv", "graph_id,from,dst_id\nb,1,0"),
        &["e.csv, line 2", r#""1""#],
    );
    assert_mentions(
        &changed(
            DGL,
            "meta.yaml",
            "node_data:\n- file_name: ../n.csv\nedge_data:\n- file_name: e.csv",
        ),
        &["outside"],
    );
}

#[test]
fn ogb_integer_features_are_categories_and_a_molecule_may_have_no_bonds() {
    let data = Files::new(OGB).read("", ReadOptions::new()).unwrap();
    assert_eq!(
        (edges(&data).as_str(), data.graph_edges(1).unwrap()),
        ("0>1 4>3", 1..1)
    );
    assert_eq!(named(data.nodes(), Role::Categorical), ["feat_0", "feat_1"]);
    assert_eq!(named(data.edges(), Role::Numeric), ["feat"]);
    assert_eq!(texts(data.graphs(), "label"), ["1", "", "0"]);
    assert_eq!(texts(data.graphs(), "split"), ["valid", "test", "train"]);
}

#[test]
fn directed_adds_the_reverse_edges_of_the_sets_that_ogb_lists_one_way() {
    let directed = |folder: &str, split: &str| {
        let paths: Vec<_> = OGB
            .iter()
            .map(|(name, _)| format!("{folder}/{}", name.replace("scaffold", split)))
            .collect();
        let files: Vec<_> = paths
            .iter()
            .zip(OGB)
            .map(|(path, file)| (path.as_str(), file.1))
            .collect();
        Files::new(&files)
            .read(folder, ReadOptions::new().directed(true))
            .unwrap()
    };
    for (folder, split) in [
        ("ogbl_collab", "time"),
        ("bace", "own"),
        ("renamed", "scaffold"),
    ] {
        let data = directed(folder, split);
        assert_eq!(edges(&data), "0>1 1>0 4>3 3>4", "{folder}");
        assert_eq!(
            entries(data.edges(), "feat"),
            [0.5, 0.5, 1.0, 1.0].map(|value| [(0, value)])
        );
    }
    for (folder, split) in [("ogbn_arxiv", "time"), ("renamed", "time")] {
        assert_eq!(edges(&directed(folder, split)), "0>1 4>3", "{folder}");
    }
}

#[test]
fn a_renamed_ogb_set_without_its_split_is_known_by_its_shape() {
    let directed = |nodes: &str, counts: &str, listed: &str, features: &[(&str, &str)]| {
        let structure = [
            ("raw/num-node-list.csv", nodes),
            ("raw/num-edge-list.csv", counts),
            ("raw/edge.csv", listed),
        ];
        let files = Files::new(&[&structure, features].concat());
        edges(&files.read("", ReadOptions::new().directed(true)).unwrap())
    };
    assert_eq!(directed("4267", "1", "0,1", &[]), "0>1 1>0");
    assert_eq!(directed("4268", "1", "0,1", &[]), "0>1");

    let atoms = "5,0,4,5,3,0,2,0,0\n".repeat(4);
    let features = [
        ("raw/node-feat.csv", atoms.as_str()),
        ("raw/edge-feat.csv", "0,0,1\n0,0,1"),
    ];
    assert_eq!(
        directed("2\n2", "1\n1", "0,1\n0,1", &features),
        "0>1 1>0 2>3 3>2"
    );
    assert_eq!(directed("2\n2", "2\n0", "0,1\n1,0", &features), "0>1 1>0");
}

#[test]
fn ogb_uses_its_official_split_and_reports_one_that_it_cannot_read() {
    let files = Files::new(&[OGB, &[("split/random/train.csv", "0")]].concat());
    let data = files.read("", ReadOptions::new()).unwrap();
    assert_eq!(texts(data.graphs(), "split"), ["valid", "test", "train"]);
    let files = Files::new(&[&OGB[..6], &[("split/time/train.pt", "")]].concat());
    assert_mentions(
        &files.read("", ReadOptions::new()).unwrap().warnings()[0],
        &["\"time\"", "not read"],
    );
}

#[test]
fn a_dgl_table_that_a_spreadsheet_saved_with_semicolons_is_read() {
    let files = Files::new(&[DGL, &[("e.csv", "graph_id;from;dst_id\r\na;1;0\r\n")]].concat());
    assert_eq!(edges(&files.read("", ReadOptions::new()).unwrap()), "1>0");
}

#[test]
fn dgl_masks_may_have_other_names_but_not_unclear_ones() {
    let graphs = |mask: &str| format!("graph_id,train_mask,{mask}\nb,1,0\na,0,1\n");
    let files = Files::new(&[DGL, &[("g.csv", &graphs("valid_mask"))]].concat());
    let data = files.read("", ReadOptions::new()).unwrap();
    assert_eq!(texts(data.graphs(), "split"), ["train", "valid"]);
    assert_mentions(
        &changed(DGL, "g.csv", &graphs("holdout_mask")),
        &["holdout_mask"],
    );
}

#[test]
fn a_bad_meta_yaml_is_refused_with_its_cause() {
    let meta = |edges: &str| {
        changed(
            DGL,
            "meta.yaml",
            &format!("node_data: [{{file_name: n.csv}}]\nedge_data: {edges}\n"),
        )
    };
    assert_mentions(&meta("7"), &["meta.yaml, line 2"]);
    assert_mentions(
        &meta("[{file_name: e.csv}, {file_name: f.csv}]"),
        &["own etype"],
    );
    assert_mentions(
        &meta("[{file_name: e.csv, etype: [user, buys, item]}]"),
        &["\"user\"", "ntype of no file"],
    );
}

#[test]
fn dgl_node_ids_are_local_to_their_graph() {
    let data = Files::new(DGL).read("", ReadOptions::new()).unwrap();
    assert_eq!(
        (
            Vec::from_iter(&data.index().src()),
            Vec::from_iter(&data.index().dst())
        ),
        (vec![0, 2], vec![0, 1])
    );
    assert_eq!(
        entries(data.nodes(), "feat"),
        [[(1, 2.0)], [(0, 1.0)], [(0, 3.0)]]
    );
    assert_eq!(texts(data.graphs(), "split"), ["train", "test"]);
    assert_eq!(named(data.graphs(), Role::Label), ["label"]);
}

#[test]
fn a_folder_of_train_dev_and_test_trees_is_one_data_set() {
    let files = Files::new(&[
        ("test.txt", "(3 c)"),
        ("dev.txt", "(2 b)"),
        ("train.txt", "(0 a)\n(1 a)"),
    ]);
    let data = files.read("", ReadOptions::new()).unwrap();
    assert_eq!(
        texts(data.graphs(), "split"),
        ["train", "train", "valid", "test"]
    );
    assert_eq!(numbers(data.graphs(), "label"), [0.0, 1.0, 2.0, 3.0]);
}

#[test]
fn missing_planetoid_test_rows_get_zero_features_and_no_label() {
    let files = Files::new(&planetoid());
    for path in ["ind.x", "ind.x.graph", ""] {
        let data = files.read(path, ReadOptions::new()).unwrap();
        assert_eq!(edges(&data), "0>1 0>4");
        assert_eq!(texts(data.nodes(), "label"), ["1", "0", "0", "", "1"]);
        assert_eq!(
            texts(data.nodes(), "split"),
            ["train", "valid", "test", "", "test"]
        );
        assert_eq!(
            entries(data.nodes(), "x")[2..],
            [vec![(0, 1.0)], vec![], vec![(2, 1.0)]]
        );
    }
}

#[test]
fn a_pickle_may_name_only_planetoids_six_globals() {
    let files = [
        planetoid(),
        vec![("ind.x.graph", b"\x80\x02cdatetime\ndate\n)R.".to_vec())],
    ]
    .concat();
    assert_mentions(
        &Files::new(&files).refusal("ind.x", ReadOptions::new()),
        &["ind.x.graph", "datetime.date"],
    );
}

#[test]
fn every_file_of_a_folder_is_listed_as_read() {
    let owned = |files: &[(&'static str, &str)]| {
        Vec::from_iter(files.iter().map(|&(name, text)| (name, Vec::from(text))))
    };
    let archive = |arrays: &[(&str, Vec<u8>)]| numpy::npz(zip::CompressionMethod::Stored, arrays);
    let one = || numpy::bytes("1,", &[1]);
    let structure = [
        ("num_nodes_list", one()),
        ("num_edges_list", one()),
        ("edge_index", numpy::bytes("2, 1", &[0, 0])),
    ];
    for contents in [
        owned(TU),
        owned(&[OGB, &[("raw/edge_year.csv", "1\n2")]].concat()),
        owned(DGL),
        owned(&[("train.txt", "(0 a)"), ("validation.txt", "(1 b)")]),
        planetoid(),
        vec![
            ("raw/data.npz", archive(&structure)),
            ("raw/node-label.npz", archive(&[("node_label", one())])),
        ],
    ] {
        let files = Files::new(&contents);
        let data = files.read("", ReadOptions::new()).unwrap();
        for (name, _) in contents {
            assert!(data.files().contains(&files.path(name)), "{name}");
        }
    }
}
