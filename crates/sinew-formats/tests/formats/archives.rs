//! Graphs in NumPy archives: other keys than PyG's, and splits.

use sinew_formats::{WriteOptions, read_npz, write_graphs};
use sinew_table::DataColumn;
use zip::CompressionMethod::Stored;

use super::numpy::{bytes, npy, npz, pyg_arrays};
use super::*;

/// A graph of 4 labelled nodes and 3 edges, with more arrays.
fn archive(more: &[(&'static str, Vec<u8>)]) -> Vec<u8> {
    npz(Stored, &[&pyg_arrays()[..3], more].concat())
}

fn mask(row: usize) -> Vec<u8> {
    bytes("4,", &[0, 1, 2, 3].map(|at| u8::from(at == row)))
}

fn objects() -> Vec<u8> {
    npy("|O", "False", "", b"\x80\x02N.")
}

#[test]
fn a_split_is_found_under_its_usual_names_as_masks_or_lists_of_rows() {
    let list = |row| bytes("1,", &[row]);
    let by_column = |row: usize| {
        bytes(
            "4, 2",
            &[0, 1, 2, 3].map(|at| [u8::from(at == row), 0]).concat(),
        )
    };
    for (arrays, num_warnings) in [
        (
            vec![
                ("train_mask", mask(3)),
                ("valid_mask", mask(0)),
                ("test_mask", mask(1)),
            ],
            0,
        ),
        (
            vec![
                ("TrainMask", mask(3)),
                ("mask_validation", mask(0)),
                ("testing-mask", mask(1)),
            ],
            0,
        ),
        (
            vec![
                ("idx_train", list(3)),
                ("idx_val", list(0)),
                ("idx_test", list(1)),
            ],
            0,
        ),
        (
            vec![("train", list(3)), ("dev", list(0)), ("is_test", mask(1))],
            0,
        ),
        (
            vec![
                ("train_mask", mask(3)),
                ("train_idx", list(3)),
                ("val_idx", list(0)),
                ("test_idx", list(1)),
            ],
            0,
        ),
        (
            vec![(
                "split",
                npy("|S5", "False", "4,", b"val\0\0Test\0\0\0\0\0\0train"),
            )],
            0,
        ),
        (
            vec![
                ("train_mask", by_column(3)),
                ("val_mask", by_column(0)),
                ("test_mask", mask(1)),
            ],
            1,
        ),
    ] {
        let data = read("g.npz", archive(&arrays));
        assert_eq!(
            texts(data.nodes(), "split"),
            ["valid", "test", "", "train"],
            "{}",
            arrays[0].0
        );
        assert_eq!(named(data.nodes(), Role::Split), ["split"]);
        assert_eq!(data.warnings().len(), num_warnings, "{:?}", data.warnings());
    }
}

#[test]
fn a_split_that_is_not_understood_is_refused() {
    for (arrays, cause) in [
        (
            vec![("train_mask", mask(0)), ("holdout_mask", mask(1))],
            "holdout_mask",
        ),
        (
            vec![("train_mask_0", mask(0)), ("test_mask_0", mask(1))],
            "train_mask_0",
        ),
        (
            vec![("val_mask", mask(0)), ("valid_mask", mask(1))],
            "different valid sets",
        ),
        (
            vec![("train_mask", bytes("4,", &[0, 1, 2, 3]))],
            "only 0 and 1",
        ),
        (vec![("train_idx", bytes("1,", &[4]))], "row 4"),
        (vec![("train_mask", objects())], "object array"),
    ] {
        assert_mentions(&refusal("g.npz", archive(&arrays)), &[cause]);
    }
}

#[test]
fn a_column_that_only_sounds_like_a_split_stays_a_column() {
    let data = read(
        "g.npz",
        archive(&[
            ("is_valid", mask(0)),
            ("test_score", mask(1)),
            ("mask", mask(2)),
        ]),
    );
    assert!(named(data.nodes(), Role::Split).is_empty() && data.warnings().is_empty());
    assert_eq!(numbers(data.nodes(), "is_valid"), [1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn the_heterophilous_benchmarks_keys_are_understood() {
    let arrays = [
        ("node_features", bytes("3, 2", &[1, 0, 0, 2, 3, 0])),
        ("node_labels", bytes("3,", &[1, 0, 1])),
        ("edges", bytes("2, 2", &[0, 2, 1, 2])),
        ("train_masks", bytes("2, 3", &[1, 0, 0, 0, 0, 1])),
        ("val_masks", bytes("2, 3", &[0, 0, 1, 0, 1, 0])),
        ("test_masks", bytes("2, 3", &[0, 1, 0, 1, 0, 0])),
    ];
    let data = read("g.npz", npz(Stored, &arrays));
    assert_eq!(edges(&data), "0>2 1>2");
    assert_eq!(named(data.nodes(), Role::Numeric), ["node_features"]);
    assert_eq!(named(data.nodes(), Role::Label), ["label"]);
    assert_eq!(texts(data.nodes(), "split"), ["train", "test", "valid"]);
    assert_eq!(
        data.warnings(),
        ["the archive holds 2 splits; the first is used"]
    );
}

#[test]
fn an_object_array_is_left_out_unless_the_graph_needs_it() {
    let data = read(
        "g.npz",
        archive(&[("notes", objects()), ("class_names", objects())]),
    );
    assert_eq!(numbers(data.nodes(), "label"), [1.0, 0.0, 1.0, 0.0]);
    assert_mentions(&data.warnings()[0], &["left out", "notes", "object array"]);
    assert_mentions(
        &refusal("g.npz", archive(&[("node_names", objects())])),
        &["node_names", "object array"],
    );
}

#[test]
fn an_array_with_a_row_for_each_edge_is_an_edge_column() {
    let data = read_with(
        "g.npz",
        archive(&[("cost", bytes("3,", &[7, 8, 9]))]),
        ReadOptions::new().directed(true),
    );
    assert_eq!(numbers(data.edges(), "cost"), [7.0, 8.0, 9.0]);
}

#[test]
fn sparse_features_are_written_as_pygs_x() -> Result<()> {
    let files = Files::new(&folders::planetoid());
    let data = files.read("ind.x", ReadOptions::new())?;
    write_graphs(files.path("g.npz"), &data, &WriteOptions::new())?;
    let x = &read_npz(files.path("g.npz"))?["x"];
    assert_eq!(x.shape(), [5, 3]);
    assert_eq!(
        x.to_vec::<f32>()?,
        data.nodes().column("x")?.to_tensor()?.to_vec::<f32>()?
    );
    Ok(())
}

#[test]
fn sparse_features_keep_their_names_and_stay_sparse_if_x_would_be_huge() -> Result<()> {
    for (num_nodes, key) in [(3, "x"), (5000, "attr")] {
        let ids = DataColumn::from_numbers("id", 0..num_nodes);
        let bags = DataColumn::from_bags(
            "words",
            (0..num_nodes).map(|node| [(format!("w{node}"), 2.0)]),
        )?;
        let nodes = Table::new([ids, bags.with_role(Role::Numeric)])?;
        let links = Table::new([
            DataColumn::from_numbers("source", [0]),
            DataColumn::from_numbers("target", [1]),
        ])?;
        let data = GraphData::from_tables(&links, Some(&nodes), &ReadOptions::new())?;
        let files = Files::new::<&str>(&[]);
        let warnings = write_graphs(files.path("g.npz"), &data, &WriteOptions::new())?;
        assert_eq!(warnings.len(), usize::from(key == "attr"));
        let back = files.read("g.npz", ReadOptions::new())?;
        assert_eq!(entries(back.nodes(), key), entries(&nodes, "words"));
        assert_eq!(
            back.nodes().column(key)?.feature_names().nth(2).unwrap(),
            "w2"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs the data sets in SINEW_DATA"]
fn the_heterophilous_benchmark_has_its_published_counts() {
    let folder = PathBuf::from(std::env::var_os("SINEW_DATA").unwrap()).join("heterophilous");
    for (name, counts) in [
        ("minesweeper", [10_000, 39_402, 7]),
        ("tolokers", [11_758, 519_000, 10]),
        ("chameleon_filtered", [890, 8_854, 2_325]),
        ("squirrel_filtered", [2_223, 46_998, 2_089]),
        ("actor", [7_600, 26_659, 932]),
    ] {
        let data = read_graphs(folder.join(format!("{name}.npz")), &ReadOptions::new()).unwrap();
        let width = data.nodes().column("node_features").unwrap().width();
        assert_eq!([data.num_nodes(), data.num_edges(), width], counts);
        if name == "minesweeper" {
            let split = texts(data.nodes(), "split");
            let sizes = ["train", "valid", "test"]
                .map(|part| split.iter().filter(|cell| *cell == part).count());
            assert_eq!(sizes, [5_000, 2_500, 2_500]);
        }
    }
}

#[test]
fn a_list_of_names_called_features_is_not_the_features() {
    let arrays = [
        pyg_arrays().remove(0),
        ("features", npy("|S1", "False", "2,", b"ab")),
    ];
    let data = read("g.npz", npz(Stored, &arrays));
    assert_eq!(
        (data.num_nodes(), named(data.nodes(), Role::Numeric).len()),
        (3, 0)
    );
}
