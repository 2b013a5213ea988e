use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::ser::SerializeTupleStruct;
use serde::{Deserialize, Serialize, Serializer};
use sinew::graph::{
    All, Apply, Batch, Column, Frame, Graph, Initializer, Message, Reduce, Registered, Registry,
};
use sinew::index::{GraphIndex, Ids};
use sinew::io::{load, load_from, save, save_to, stored_type};
use sinew::{Result, Tensor};

fn stored(kind: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("stored/{kind}.sinew"))
}

fn open<T: DeserializeOwned>(kind: &str, type_name: &str) -> Result<T> {
    assert_eq!(stored_type(stored(kind))?, type_name);
    load(stored(kind))
}

fn bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    save_to(&mut file, value).map(|()| file)
}

fn negate() -> Apply {
    Apply::new(|nodes| Ok([("h", (-nodes.get("h")?)?)])).named("negate")
}

#[test]
fn stored_ids_indexes_tensors_columns_and_frames_open() -> Result<()> {
    assert_eq!(open::<Ids>("ids", "Ids")?, [4, 0, 300]);
    assert_eq!(
        open::<GraphIndex>("index", "GraphIndex")?,
        GraphIndex::bipartite(2, 5, [1, 0], [4, 4])?
    );
    let tensor: Tensor = open("tensor", "Tensor")?;
    assert_eq!(
        (tensor.sizes()?, tensor.to_vec::<f32>()?),
        (&[2, 2][..], vec![1.5, -2.0, 0.0, f32::INFINITY])
    );
    assert_eq!(
        open::<Column>("column", "Column")?
            .tensor()
            .to_vec::<i64>()?,
        [i64::MIN, 7]
    );
    let mut frame: Frame = open("frame", "Frame")?;
    frame.add_rows(1)?;
    assert_eq!(frame.get("weight")?.to_vec::<f64>()?, [0.5, 2.0, -1.0]);
    assert_eq!(frame.get("seen")?.to_vec::<bool>()?, [true, false, false]);
    Ok(())
}

#[test]
fn a_stored_graph_keeps_fields_messages_initializers_attributes_and_functions() -> Result<()> {
    let mut g = open::<Graph>("graph", "Graph")?;
    let mut registry = Registry::new();
    assert!(g.index().edges().eq([(0, 1), (1, 2), (0, 2)]));
    assert_eq!(g.node_field("h")?.to_vec::<f32>()?, [1.0, 10.0, 100.0]);
    assert_eq!(g.edge_field("w")?.to_vec::<f32>()?, [2.0, 3.0, 2.0]);
    assert_eq!(
        g.attribute::<(String, u32)>("source")?,
        ("survey".into(), 2024)
    );
    assert_eq!(g.pending_edges(), [1, 2]);
    assert!(
        g.recv(All, Registered)
            .unwrap_err()
            .message()
            .contains("call `bind`")
    );
    registry.add(&negate())?;
    g.bind(&registry)?;
    g.recv(All, Registered)?;
    assert_eq!(g.node_field("h")?.to_vec::<f32>()?, [-7.0, -7.0, -32.0]);
    g.update_all(Registered, Registered)?;
    assert_eq!(g.node_field("h")?.to_vec::<f32>()?, [-7.0, 14.0, 35.0]);
    Ok(())
}

#[test]
fn a_stored_batch_unbatches_into_the_stored_collection() -> Result<()> {
    let batch: Batch = open("batch", "Batch")?;
    let graphs: Vec<Graph> = open("graphs", "list of Graph")?;
    assert_eq!(
        (batch.node_counts(), batch.edge_counts()?),
        (vec![2, 0, 1], vec![1, 0, 0])
    );
    assert_eq!(batch.node_field("x")?.to_vec::<u8>()?, [1, 2, 3]);
    assert_eq!(bytes(&batch.unbatch()?)?, bytes(&graphs)?);
    Ok(())
}

#[test]
fn everything_survives_as_a_field_of_a_users_struct_in_any_format() -> Result<()> {
    #[derive(Serialize, Deserialize)]
    struct Study {
        graph: Graph,
        batch: Batch,
        empty: (Frame, Graph),
    }
    let study = Study {
        graph: load(stored("graph"))?,
        batch: load(stored("batch"))?,
        empty: Default::default(),
    };
    let file = bytes(&study)?;
    let json = serde_json::to_string(&study).unwrap();
    assert_eq!(bytes(&load_from::<Study>(&file[..])?)?, file);
    assert_eq!(bytes(&serde_json::from_str::<Study>(&json).unwrap())?, file);
    Ok(())
}

#[test]
fn saving_a_nameless_closure_says_what_to_do_and_leaves_the_old_file_whole() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut graphs = [Graph::new(), Graph::new()];
    let path = folder.path().join("graph.sinew");
    save(&path, &Graph::from_edges(2, 0, 1)?)?;
    graphs[0].register_message(Message::new(|edges| Ok([("m", edges.src("h")?)])));
    graphs[1].set_edge_initializer(
        None,
        Initializer::new(|shape, dtype, _| Tensor::ones(shape, dtype)),
    );
    for g in graphs {
        assert!(
            save(&path, &g)
                .unwrap_err()
                .message()
                .contains("give it one with `named`")
        );
    }
    assert_eq!(load::<Graph>(&path)?.num_edges(), 1);
    Ok(())
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() -> Result<()> {
    let file = std::fs::read(stored("graph"))?;
    for position in 0..file.len() {
        let mut changed = file.clone();
        changed[position] ^= 0x10;
        assert!(
            load_from::<Graph>(&file[..position]).is_err()
                && load_from::<Graph>(&changed[..]).is_err()
        );
    }
    Ok(())
}

/// Any bytes as the body of a file that claims to hold a type of this name, with a valid checksum.
struct Forged<'a>(&'static str, &'a [u8]);

impl Serialize for Forged<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut body = serializer.serialize_tuple_struct(self.0, self.1.len())?;
        self.1
            .iter()
            .try_for_each(|byte| body.serialize_field(byte))?;
        body.end()
    }
}

fn body(kind: &str, type_name: &'static str) -> Result<Vec<u8>> {
    const CHECKSUM: usize = 4;
    let file = std::fs::read(stored(kind))?;
    let header = bytes(&Forged(type_name, &[]))?.len() - CHECKSUM;
    Ok(file[header..file.len() - CHECKSUM].to_vec())
}

#[test]
fn a_valid_checksum_does_not_pass_ids_out_of_range_or_absurd_lengths() -> Result<()> {
    let body = body("graph", "Graph")?;
    let forge = |position: usize, with: &[u8]| {
        load_from::<Graph>(
            &bytes(&Forged(
                "Graph",
                &[&body[..position], with, &body[position + 1..]].concat(),
            ))?[..],
        )
    };
    // The body starts with two counts of fields, two node counts, a flag, the number of edges, and their sources.
    assert!(forge(6, &[2]).is_ok());
    assert!(
        forge(6, &[3])
            .unwrap_err()
            .message()
            .contains("node 3 is out of range")
    );
    assert!(forge(5, &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]).is_err());
    Ok(())
}

#[test]
fn a_forged_body_is_refused_or_gives_a_graph_that_works() -> Result<()> {
    let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    let mut loaded = 0;
    for (kind, type_name) in [("graph", "Graph"), ("batch", "Batch")] {
        let body = body(kind, type_name)?;
        for position in 0..body.len() {
            for with in [&[0][..], &[1], &[2], &[9], &huge] {
                let file = bytes(&Forged(
                    type_name,
                    &[&body[..position], with, &body[position + 1..]].concat(),
                ))?;
                let batch = load_from::<Batch>(&file[..]).inspect(|batch| drop(batch.unbatch()));
                let Ok(mut g) = batch
                    .map(Batch::into_graph)
                    .or_else(|_| load_from(&file[..]))
                else {
                    continue;
                };
                assert!(g.pending_edges().iter().all(|edge| edge < g.num_edges()));
                // These may fail, as a field may now have another name, but they must not panic.
                drop((
                    g.recv(All, Reduce::sum("m", "h").then(negate())),
                    g.send(All, Registered),
                ));
                drop((g.add_nodes(1), g.add_edges(0, 0), g.remove_nodes(0)));
                bytes(&g)?;
                loaded += 1;
            }
        }
    }
    assert!(loaded > 100, "only {loaded} forgeries loaded");
    Ok(())
}
