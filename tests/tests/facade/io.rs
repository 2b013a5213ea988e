//! Saving, loading and foreign formats.

mod stored;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sinew::index::{GraphIndex, Ids};
use sinew::io::{self, ReadOptions, WriteOptions};
use sinew::{ErrorKind, Tensor};

#[derive(Serialize, Deserialize)]
struct Experiment {
    graphs: Vec<GraphIndex>,
    seeds: Ids,
    weights: BTreeMap<String, Tensor>,
}

#[test]
fn sinews_types_survive_as_fields_of_a_users_own_struct() -> sinew::Result<()> {
    let saved = Experiment {
        graphs: vec![
            GraphIndex::from_edges(5, [2, 0, 2], [0, 1, 0])?,
            GraphIndex::new(),
        ],
        seeds: (1..3).into(),
        weights: [("w".into(), Tensor::from_slice(&[i64::MIN, 7], [1, 2])?)].into(),
    };
    let mut bytes = Vec::new();
    io::save_to(&mut bytes, &saved)?;
    let loaded: Experiment = io::load_from(&bytes[..])?;
    assert_eq!((loaded.graphs, loaded.seeds), (saved.graphs, saved.seeds));
    assert_eq!(loaded.weights["w"].to_vec::<i64>()?, [i64::MIN, 7]);
    Ok(())
}

#[test]
fn a_file_of_another_type_says_what_it_holds() -> sinew::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    io::save(&file, &Tensor::from_slice(&[1f32], [1])?)?;
    let error = io::read_graphs(&file, &ReadOptions::new()).unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (
            ErrorKind::Format,
            "the file holds `Tensor`, not `GraphData`"
        )
    );
    Ok(())
}

#[test]
fn a_converted_graph_gives_its_features_as_a_tensor() -> sinew::Result<()> {
    let folder = tempfile::tempdir()?;
    let [edges, nodes, archive] = ["e.txt", "n.csv", "g.npz"].map(|name| folder.path().join(name));
    std::fs::write(&edges, "a b\n")?;
    std::fs::write(&nodes, "id,age\nb,4\na,3\n")?;
    let data = io::read_graphs(&edges, &ReadOptions::new().nodes(&nodes))?;
    io::write_graphs(&archive, &data, &WriteOptions::new())?;
    let arrays = io::read_npz(&archive)?;
    assert_eq!(arrays["edge_index"].to_vec::<i64>()?, [1, 0, 0, 1]);
    assert_eq!(arrays["node.age"].to_vec::<i64>()?, [4, 3]);
    Ok(())
}
