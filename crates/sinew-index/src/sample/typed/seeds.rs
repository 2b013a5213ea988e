//! Where a typed sample starts, once the nodes, links and times of a call are checked.

use std::sync::Arc;

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use crate::id_buffer::IdBuffer;
use crate::ids::{Ids, checked_ids};
use crate::index::{GraphIndex, NodeSets, check_limit};
use crate::sample::exclusion::HiddenPair;
use crate::sample::frontier::{ExampleFrontier, Frontier, SharedFrontier};
use crate::typed::TypedIndex;

pub(super) struct Seeds {
    /// One for each node type.
    pub(super) frontiers: Vec<Frontier>,
    pub(super) num_examples: usize,
    /// The time of each example; none in a graph without times.
    pub(super) times: Vec<i64>,
    /// By the positions of a source type and a destination type, the pairs whose edges would give a link away.
    pub(super) hidden: HashMap<[usize; 2], Vec<HiddenPair>>,
}

/// Links to predict. Each that is no drawn negative is an example.
pub(super) struct Links {
    /// The positions of the sources' type and of the destinations'.
    pub(super) types: [usize; 2],
    pub(super) pairs: Vec<(u32, u32)>,
    /// For each pair, its example: for a negative, the link that it was drawn for.
    pub(super) examples: Vec<u32>,
    pub(super) num_examples: usize,
    pub(super) times: Option<Vec<i64>>,
}

impl Links {
    pub(super) fn new(
        graph: &TypedIndex,
        types: (&str, &str),
        src: &Ids,
        dst: &Ids,
        times: Option<&[i64]>,
    ) -> Result<Self> {
        let positions = link_types(graph, types)?;
        let nodes = GraphIndex::from_valid(graph.node_sets(positions), Vec::new(), Vec::new());
        let pairs = nodes.checked_pairs(src, dst).map_err(|error| {
            error.context(format_args!(
                "the links from {:?} to {:?}",
                types.0, types.1
            ))
        })?;
        check_limit("edges", pairs.len())?;
        check_times(graph, times, pairs.len(), "links")?;
        Ok(Self {
            types: positions,
            examples: (0..pairs.len() as u32).collect(),
            num_examples: pairs.len(),
            pairs,
            times: times.map(<[i64]>::to_vec),
        })
    }
}

/// The seeds of one type.
#[derive(Clone, Default)]
struct SeedList {
    nodes: Vec<u32>,
    examples: Vec<u32>,
}

impl Seeds {
    pub(super) fn of_nodes(
        graph: &TypedIndex,
        node_type: &str,
        nodes: &Ids,
        times: Option<&[i64]>,
    ) -> Result<Self> {
        let position = check_nodes(graph, node_type, nodes)?;
        check_limit("nodes", nodes.len())?;
        check_times(graph, times, nodes.len(), "seeds")?;
        let mut lists = vec![SeedList::default(); graph.nodes.len()];
        lists[position] = SeedList {
            nodes: checked_ids(nodes, "node", graph.nodes[position].count)?.into_owned(),
            examples: (0..nodes.len() as u32).collect(),
        };
        Self::new(graph, lists, nodes.len(), times)
    }

    /// The ends of the links, each once for all examples or, with times, once for each; and the links between their places.
    pub(super) fn of_links(graph: &TypedIndex, links: &Links) -> Result<(Self, GraphIndex)> {
        check_limit("nodes", 2 * links.pairs.len())?;
        let [src_type, dst_type] = links.types;
        let mut lists = vec![SeedList::default(); graph.nodes.len()];
        let mut places = HashMap::default();
        let mut place_of = |node_type: usize, example: u32, node: u32| {
            let owner = if links.times.is_some() { example } else { 0 };
            *places.entry((node_type, owner, node)).or_insert_with(|| {
                let list = &mut lists[node_type];
                list.nodes.push(node);
                list.examples.push(owner);
                list.nodes.len() as u32 - 1
            })
        };
        let (src_places, dst_places): (Vec<u32>, Vec<u32>) =
            (links.pairs.iter().zip(&links.examples))
                .map(|(&(src, dst), &example)| {
                    (
                        place_of(src_type, example, src),
                        place_of(dst_type, example, dst),
                    )
                })
                .unzip();

        let nodes = if src_type == dst_type {
            NodeSets::Ordinary(lists[src_type].nodes.len())
        } else {
            NodeSets::Bipartite(lists[src_type].nodes.len(), lists[dst_type].nodes.len())
        };
        let mut seeds = Self::new(graph, lists, links.num_examples, links.times.as_deref())?;
        let forward = links.pairs.iter().copied().zip(dst_places.iter().copied());
        let backward = links.pairs.iter().map(|&(src, dst)| (dst, src));
        let backward = backward.zip(src_places.iter().copied());
        seeds.hidden.insert([src_type, dst_type], forward.collect());
        seeds
            .hidden
            .entry([dst_type, src_type])
            .or_default()
            .extend(backward);
        Ok((seeds, GraphIndex::from_valid(nodes, src_places, dst_places)))
    }

    fn new(
        graph: &TypedIndex,
        lists: Vec<SeedList>,
        num_examples: usize,
        times: Option<&[i64]>,
    ) -> Result<Self> {
        let mut frontiers = Vec::with_capacity(lists.len());
        for (node_type, list) in lists.into_iter().enumerate() {
            frontiers.push(match times {
                Some(times) => {
                    for (&node, &example) in list.nodes.iter().zip(&list.examples) {
                        check_exists(graph, node_type, node as usize, times[example as usize])?;
                    }
                    Frontier::PerExample(ExampleFrontier::new(list.nodes, list.examples))
                }
                None => {
                    let nodes = Arc::new(IdBuffer::Growable(list.nodes));
                    Frontier::Shared(SharedFrontier::new(graph.nodes[node_type].count, nodes)?)
                }
            });
        }
        Ok(Self {
            frontiers,
            num_examples,
            times: times.unwrap_or_default().to_vec(),
            hidden: HashMap::default(),
        })
    }
}

/// The positions of the two types.
pub(super) fn link_types(graph: &TypedIndex, (src, dst): (&str, &str)) -> Result<[usize; 2]> {
    let schema = graph.schema();
    Ok([schema.type_position(src)?, schema.type_position(dst)?])
}

/// The position of a type that has all these nodes.
pub(super) fn check_nodes(graph: &TypedIndex, node_type: &str, nodes: &Ids) -> Result<usize> {
    let position = graph.schema().type_position(node_type)?;
    nodes.check(&format!("{node_type:?} node"), graph.nodes[position].count)?;
    Ok(position)
}

/// Requires a time for each of `count` examples if the graph has times, and none otherwise. Either slip would let
/// examples see their future.
pub(super) fn check_times(
    graph: &TypedIndex,
    times: Option<&[i64]>,
    count: usize,
    examples: &str,
) -> Result<()> {
    match (times.map(<[i64]>::len), graph.has_times()) {
        (None, true) => bail!(
            Input,
            "the graph has times, but the {examples} have none, and would see their future; give each a time, or \
             sample the graph `without_times`"
        ),
        (Some(_), false) => bail!(
            Input,
            "the {examples} have times, but the graph has none; set them with `set_node_times` or `set_edge_times`"
        ),
        (Some(given), true) if given != count => {
            bail!(Shape, "{given} times were given for {count} {examples}")
        }
        _ => Ok(()),
    }
}

/// Refuses a seed from its example's future. One of the same time is the row that the example is about.
pub(super) fn check_exists(
    graph: &TypedIndex,
    node_type: usize,
    node: usize,
    now: i64,
) -> Result<()> {
    let time = graph.nodes[node_type]
        .times
        .as_ref()
        .map_or(now, |times| times[node]);
    ensure!(
        time <= now,
        Input,
        "{:?} node {node} has the time {time}, so it does not exist yet for an example of the time {now}",
        graph.schema().node_types()[node_type]
    );
    Ok(())
}
