//! The two versions of the file. Both start with a header of 4 KiB, and hold the labels before the graphs.

use std::collections::BTreeSet;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::excerpt;

use super::matrix::{SavedEdges, read_csr_arrays, read_metagraph, read_relation};
use super::stream::{NamedTensors, Stream};
use crate::typed::draft::{PLAIN_RELATION, PLAIN_TYPE};

const HEADER_BYTES: usize = 4096;
const TYPED_GRAPH_MAGIC: u64 = 0xDD58_9FBE_3522_4ABF;

/// The arguments of `save_graphs`.
pub struct SavedFile<'a> {
    pub graphs: Vec<SavedGraph<'a>>,
    pub labels: NamedTensors<'a>,
}

pub struct SavedGraph<'a> {
    pub node_types: Vec<SavedType<'a>>,
    pub relations: Vec<SavedRelation<'a>>,
}

pub struct SavedType<'a> {
    pub name: &'a str,
    pub count: usize,
    pub tensors: NamedTensors<'a>,
}

pub struct SavedRelation<'a> {
    pub name: &'a str,
    /// The positions of the source's type and the destination's.
    pub types: [usize; 2],
    pub edges: SavedEdges,
    pub tensors: NamedTensors<'a>,
}

/// Reads a whole file, whose magic has been checked.
pub fn read(bytes: &[u8]) -> Result<SavedFile<'_>> {
    let mut stream = Stream::new(bytes);
    let mut header = Stream::new(stream.take(HEADER_BYTES)?);
    header.word()?;
    let version = header.word()?;
    // The kind of graph, which the version settles.
    header.word()?;
    let file = match version {
        1 => read_version_1(&mut stream)?,
        2 => read_version_2(&mut stream, header.size()?)?,
        _ => bail!(
            Unsupported,
            "this is version {version} of DGL's format, and only 1 and 2 are read"
        ),
    };
    ensure!(
        stream.remaining() == 0,
        Format,
        "the file is damaged: {} bytes follow its end",
        stream.remaining()
    );
    ensure!(!file.graphs.is_empty(), Format, "the file holds no graph");
    Ok(file)
}

/// Before DGL 0.5: plain graphs, each with the edges into each node.
fn read_version_1<'a>(stream: &mut Stream<'a>) -> Result<SavedFile<'a>> {
    let count = stream.size()?;
    let listed_starts = stream.list(Stream::size)?;
    let node_counts = stream.list(Stream::size)?;
    let edge_counts = stream.list(Stream::size)?;
    ensure!(
        node_counts.len() == count && edge_counts.len() == count,
        Format,
        "the file is damaged: it does not list the size of each of its {count} graphs"
    );
    let labels = stream.named_tensors()?;
    let (graphs, starts) = read_each(stream, count, |stream, graph| {
        let edges = read_csr_arrays(stream, [node_counts[graph]; 2])?.transposed();
        ensure!(
            edges.ends[0].len() == edge_counts[graph],
            Format,
            "the file is damaged: it declares {} edges, but there are {}",
            edge_counts[graph],
            edges.ends[0].len()
        );
        let nodes = SavedType {
            name: PLAIN_TYPE,
            count: node_counts[graph],
            tensors: stream.named_tensors()?,
        };
        let relation = SavedRelation {
            name: PLAIN_RELATION,
            types: [0, 0],
            edges,
            tensors: stream.named_tensors()?,
        };
        Ok(SavedGraph {
            node_types: vec![nodes],
            relations: vec![relation],
        })
    })?;
    check_starts(&starts, &listed_starts)?;
    Ok(SavedFile { graphs, labels })
}

fn read_version_2<'a>(stream: &mut Stream<'a>, count: usize) -> Result<SavedFile<'a>> {
    // Where the labels end.
    stream.word()?;
    let labels = stream.named_tensors()?;
    let (graphs, starts) = read_each(stream, count, |stream, _| read_typed_graph(stream))?;
    // The list of starts has its size in bytes on both sides.
    stream.word()?;
    let listed_starts = stream.list(Stream::size)?;
    stream.word()?;
    check_starts(&starts, &listed_starts)?;
    Ok(SavedFile { graphs, labels })
}

/// `count` graphs, and the byte at which each starts.
fn read_each<'a>(
    stream: &mut Stream<'a>,
    count: usize,
    read_graph: impl Fn(&mut Stream<'a>, usize) -> Result<SavedGraph<'a>>,
) -> Result<(Vec<SavedGraph<'a>>, Vec<usize>)> {
    let read = |at| {
        let start = stream.position();
        match read_graph(stream, at).and_then(SavedGraph::checked) {
            Ok(graph) => Ok((graph, start)),
            Err(error) => Err(error.context(format_args!("graph {at}"))),
        }
    };
    (0..count).map(read).collect()
}

fn check_starts(found: &[usize], listed: &[usize]) -> Result<()> {
    ensure!(
        found == listed,
        Format,
        "the file is damaged: its graphs are not where it lists them"
    );
    Ok(())
}

fn read_typed_graph<'a>(stream: &mut Stream<'a>) -> Result<SavedGraph<'a>> {
    stream.expect_magic(TYPED_GRAPH_MAGIC, "a graph")?;
    let metagraph = read_metagraph(stream)?;
    let edges = stream.list(read_relation)?;
    let counts = stream.list(Stream::size)?;
    let node_tensors = stream.list(Stream::named_tensors)?;
    let edge_tensors = stream.list(Stream::named_tensors)?;
    let type_names = stream.list(Stream::name)?;
    let relation_names = stream.list(Stream::name)?;

    let [src_types, dst_types] = &metagraph.ends;
    ensure!(
        metagraph.shape == [counts.len(); 2]
            && [node_tensors.len(), type_names.len()] == [counts.len(); 2]
            && [edges.len(), edge_tensors.len(), relation_names.len()] == [src_types.len(); 3],
        Format,
        "the file is damaged: its parts disagree on the number of node types or relations"
    );
    ensure!(!edges.is_empty(), Format, "there is no relation");
    let node_types = node_tensors
        .into_iter()
        .enumerate()
        .map(|(at, tensors)| SavedType {
            name: type_names[at],
            count: counts[at],
            tensors,
        });
    let relations = edges.into_iter().zip(edge_tensors).enumerate();
    let relations = relations.map(|(at, (edges, tensors))| SavedRelation {
        name: relation_names[at],
        types: [src_types[at] as usize, dst_types[at] as usize],
        edges,
        tensors,
    });
    Ok(SavedGraph {
        node_types: node_types.collect(),
        relations: relations.collect(),
    })
}

impl SavedGraph<'_> {
    /// Refuses a graph whose names repeat, or whose edges and tensors do not fit its nodes.
    fn checked(self) -> Result<Self> {
        let mut names = BTreeSet::new();
        for nodes in &self.node_types {
            let name = excerpt(nodes.name);
            ensure!(
                names.insert(nodes.name),
                Format,
                "two node types are called {name:?}"
            );
            check_rows(&nodes.tensors, nodes.count, "nodes", &name)?;
        }
        let mut keys = BTreeSet::new();
        for relation in &self.relations {
            let name = excerpt(relation.name);
            ensure!(
                keys.insert((relation.name, relation.types)),
                Format,
                "two relations between the same types are called {name:?}"
            );
            let counts = relation.types.map(|at| self.node_types[at].count);
            ensure!(
                relation.edges.shape == counts,
                Format,
                "the file is damaged: the relation {name:?} is among {:?} nodes, but its types have {counts:?}",
                relation.edges.shape
            );
            check_rows(
                &relation.tensors,
                relation.edges.ends[0].len(),
                "edges",
                &name,
            )?;
        }
        Ok(self)
    }
}

fn check_rows(tensors: &NamedTensors, count: usize, what: &str, owner: &str) -> Result<()> {
    for (name, tensor) in tensors {
        ensure!(
            tensor.num_rows() == Some(count),
            Shape,
            "the tensor {:?} has the shape {:?}, but {owner:?} has {count} {what}",
            excerpt(name),
            tensor.dims
        );
    }
    Ok(())
}
