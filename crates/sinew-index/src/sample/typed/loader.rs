//! Epochs of typed batches.

use std::sync::Arc;

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};

use super::TypedSampler;
use super::block::{TypedLinkSample, TypedSample};
use super::seeds::{Links, Seeds, check_exists, check_nodes, check_times, link_types};
use crate::ids::{Ids, IntoIds};
use crate::index::{End, GraphIndex, ends};
use crate::sample::loader::Loader;
use crate::sample::negatives::NegativeSampler;
use crate::sample::timeline::NodeOrder;
use crate::typed::TypedIndex;

/// Batches of seed nodes of one type, with their sampled blocks.
///
/// ```
/// # use sinew_index::{Loader, TypedIndex, TypedNodeLoader, TypedSampler};
/// # use sinew_storage::Rng;
/// let mut library = TypedIndex::new();
/// library.add_node_type("author", 3)?;
/// library.add_node_type("paper", 4)?;
/// library.add_relation(("author", "writes", "paper"), [0, 1, 2, 2], 0..4)?;
/// let loader = TypedNodeLoader::new(&library, TypedSampler::new([5]), "paper", Loader::new(0..4, 2)?)?;
/// for sample in loader.epoch(&mut Rng::new(0))? {
///     assert_eq!(sample?.seed_ids().get("paper")?.len(), 2);
/// }
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TypedNodeLoader {
    graph: TypedIndex,
    sampler: TypedSampler,
    node_type: String,
    /// The node and the time of each example. Without times, an example's id is its node's.
    timed: Option<(Ids, Arc<[i64]>)>,
    examples: Loader,
}

impl TypedNodeLoader {
    /// Samples a graph without times around each batch of `seeds`.
    ///
    /// # Errors
    /// If the type is unknown, a seed is no node of it, the sampler does not fit the graph, or the graph has times.
    pub fn new(
        graph: &TypedIndex,
        sampler: TypedSampler,
        node_type: &str,
        seeds: Loader,
    ) -> Result<Self> {
        sampler.check(graph)?;
        check_nodes(graph, node_type, &seeds.ids)?;
        check_times(graph, None, seeds.ids.len(), "seeds")?;
        Ok(Self {
            graph: graph.clone(),
            sampler,
            node_type: node_type.to_owned(),
            timed: None,
            examples: seeds,
        })
    }

    /// Samples a graph with times for each batch of `examples`. Example `i` is node `nodes[i]` as of `times[i]`, so one
    /// node can be in many. [`TypedSample::example_ids`] says which a batch has.
    ///
    /// # Errors
    /// If the graph has no times, the lists differ in length, or a node is dated after its example; otherwise as
    /// [`new`](Self::new).
    pub fn timed(
        graph: &TypedIndex,
        sampler: TypedSampler,
        node_type: &str,
        nodes: impl IntoIds,
        times: impl Into<Arc<[i64]>>,
        examples: Loader,
    ) -> Result<Self> {
        let nodes = nodes.into_ids()?;
        let times = times.into();
        sampler.check(graph)?;
        let position = check_nodes(graph, node_type, &nodes)?;
        check_times(graph, Some(&times), nodes.len(), "seeds")?;
        examples.ids.check("example", nodes.len())?;
        for example in &examples.ids {
            check_exists(graph, position, id_at(&nodes, example), times[example])?;
        }
        Ok(Self {
            graph: graph.clone(),
            sampler,
            node_type: node_type.to_owned(),
            timed: Some((nodes, times)),
            examples,
        })
    }

    /// One pass over the examples. A batch is sampled when the iterator reaches it.
    pub fn epoch(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Result<TypedSample>> + Send + use<>> {
        let loader = self.clone();
        let batches = self.examples.seeded_epoch(rng)?;
        Ok(batches.map(move |(ids, mut rng)| loader.batch(ids, &mut rng)))
    }

    fn batch(&self, example_ids: Ids, rng: &mut Rng) -> Result<TypedSample> {
        let seeds = match &self.timed {
            None => Seeds::of_nodes(&self.graph, &self.node_type, &example_ids, None)?,
            Some((nodes, times)) => {
                let nodes = example_ids
                    .iter()
                    .map(|example| id_at(nodes, example))
                    .collect();
                let times = times_at(times, &example_ids);
                Seeds::of_nodes(&self.graph, &self.node_type, &nodes, Some(&times))?
            }
        };
        Ok(TypedSample {
            example_ids,
            ..self.sampler.around(&self.graph, seeds, rng)?
        })
    }
}

fn id_at(ids: &Ids, position: usize) -> usize {
    ids.get(position).expect("the examples were checked")
}

fn times_at(times: &[i64], positions: &Ids) -> Vec<i64> {
    positions.iter().map(|position| times[position]).collect()
}

/// Batches of links to predict between two node types, with negatives and with blocks that do not hold the links
/// themselves.
///
/// ```
/// # use sinew_index::{Loader, NegativeSampler, TypedIndex, TypedLinkLoader, TypedSampler};
/// # use sinew_storage::Rng;
/// let mut shop = TypedIndex::new();
/// shop.add_node_type("user", 2)?;
/// shop.add_node_type("item", 9)?;
/// shop.add_relation(("user", "buys", "item"), [0, 0, 1, 1], [2, 1, 2, 7])?;
/// let shop = shop.with_reverse_relations()?;
/// let buys = shop.relation("buys")?;
/// let loader = TypedLinkLoader::new(&shop, TypedSampler::new([5, 5]), ("user", "item"), buys, Loader::new(0..4, 2)?)?
///     .negatives(NegativeSampler::new(buys), 1)?;
/// for batch in loader.epoch(&mut Rng::new(0))? {
///     assert_eq!(batch?.labels(), [1.0, 1.0, 0.0, 0.0]);
/// }
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TypedLinkLoader {
    graph: TypedIndex,
    sampler: TypedSampler,
    /// The positions of the sources' type and of the destinations'.
    types: [usize; 2],
    links: GraphIndex,
    times: Option<Arc<[i64]>>,
    link_ids: Loader,
    negatives: Option<(NegativeSampler, usize)>,
    /// If the destinations have times and there are negatives to draw.
    destinations: Option<Arc<NodeOrder>>,
}

impl TypedLinkLoader {
    /// Samples a graph without times around each batch of `link_ids`, which are ids of edges of `links`: one of the
    /// graph's relations, or other edges between the nodes of the two `types`, such as those held out.
    ///
    /// # Errors
    /// If a type is unknown, `links` has other nodes or lacks an id, the sampler does not fit, or the graph has times.
    pub fn new(
        graph: &TypedIndex,
        sampler: TypedSampler,
        types: (&str, &str),
        links: &GraphIndex,
        link_ids: Loader,
    ) -> Result<Self> {
        Self::checked(graph, sampler, types, links, None, link_ids)
    }

    /// As [`new`](Self::new) for a graph with times. Each edge of `links` is an example as of its entry in `times`.
    ///
    /// # Errors
    /// Also if the graph has no times, or the end of a link is dated after it.
    pub fn timed(
        graph: &TypedIndex,
        sampler: TypedSampler,
        types: (&str, &str),
        links: &GraphIndex,
        times: impl Into<Arc<[i64]>>,
        link_ids: Loader,
    ) -> Result<Self> {
        Self::checked(graph, sampler, types, links, Some(times.into()), link_ids)
    }

    fn checked(
        graph: &TypedIndex,
        sampler: TypedSampler,
        types: (&str, &str),
        links: &GraphIndex,
        times: Option<Arc<[i64]>>,
        link_ids: Loader,
    ) -> Result<Self> {
        sampler.check(graph)?;
        let types = link_types(graph, types)?;
        check_node_sets("the links", links, graph, types)?;
        check_times(graph, times.as_deref(), links.num_edges(), "links")?;
        link_ids.ids.check("edge", links.num_edges())?;
        if let Some(times) = &times {
            for (end, node_type) in End::BOTH.into_iter().zip(types) {
                for link in &link_ids.ids {
                    check_exists(
                        graph,
                        node_type,
                        ends(links, end)[link] as usize,
                        times[link],
                    )?;
                }
            }
        }
        Ok(Self {
            graph: graph.clone(),
            sampler,
            types,
            links: links.clone(),
            times,
            link_ids,
            negatives: None,
            destinations: None,
        })
    }

    /// Adds `per_link` negatives for each link, drawn anew each time: its source with different nodes of its
    /// destination's type. With times they belong to the link's example, and are nodes from before it. A batch fails if
    /// a source has too few left. By default there are none.
    ///
    /// # Errors
    /// If the sampler's graph has other nodes.
    pub fn negatives(self, sampler: NegativeSampler, per_link: usize) -> Result<Self> {
        check_node_sets("the negatives", &sampler.graph, &self.graph, self.types)?;
        let times = self.graph.nodes[self.types[1]].times.clone();
        Ok(Self {
            negatives: Some((sampler, per_link)),
            destinations: times.map(NodeOrder::new).transpose()?.map(Arc::new),
            ..self
        })
    }

    /// One pass over the links. A batch is sampled when the iterator reaches it.
    pub fn epoch(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Result<TypedLinkSample>> + Send + use<>> {
        let loader = self.clone();
        let batches = self.link_ids.seeded_epoch(rng)?;
        Ok(batches.map(move |(ids, mut rng)| loader.batch(ids, &mut rng)))
    }

    fn batch(&self, ids: Ids, rng: &mut Rng) -> Result<TypedLinkSample> {
        let (src, dst) = self.links.edge_ends(&ids)?;
        let times = self.times.as_ref().map(|times| times_at(times, &ids));
        let [src_type, dst_type] = self
            .types
            .map(|position| &*self.graph.schema().node_types()[position]);
        let mut links = Links::new(
            &self.graph,
            (src_type, dst_type),
            &src,
            &dst,
            times.as_deref(),
        )?;
        if let Some((sampler, per_link)) = &self.negatives {
            let earlier = self.destinations.as_deref().zip(times.as_deref());
            let drawn = sampler
                .sample_destinations(&src, *per_link, earlier, rng)
                .map_err(|error| {
                    error.context(format_args!("negatives from {src_type:?} to {dst_type:?}"))
                })?;
            for (place, (src, dst)) in drawn.edges().enumerate() {
                links.pairs.push((src as u32, dst as u32));
                links.examples.push((place / per_link) as u32);
            }
        }
        let mut batch = self.sampler.around_links(&self.graph, &links, rng)?;
        batch.sample.example_ids = ids;
        Ok(batch)
    }
}

/// Requires that `edges` run between the nodes of the types at these positions.
fn check_node_sets(
    what: &str,
    edges: &GraphIndex,
    graph: &TypedIndex,
    types: [usize; 2],
) -> Result<()> {
    let [num_src, num_dst] = types.map(|position| graph.nodes[position].count);
    let [src_type, dst_type] = types.map(|position| &graph.schema().node_types()[position]);
    ensure!(
        edges.num_src() == num_src && edges.num_dst() == num_dst,
        Shape,
        "{what} run from {} nodes to {}, but there are {num_src} of type {src_type:?} and {num_dst} of type {dst_type:?}",
        edges.num_src(),
        edges.num_dst()
    );
    ensure!(
        edges.is_bipartite() == (src_type != dst_type),
        Input,
        "{what} run from {src_type:?} to {dst_type:?}, so their graph must be bipartite exactly if those differ"
    );
    Ok(())
}
