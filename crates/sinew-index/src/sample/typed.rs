//! Neighbourhoods in a typed graph, with or without times.

pub(crate) mod block;
pub(crate) mod loader;
mod seeds;
#[cfg(test)]
mod tests;

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};

use self::block::{ExampleTimes, TypedBlock, TypedLinkSample, TypedSample};
use self::seeds::{Links, Seeds};
use super::exclusion::excluded_edges;
use super::expansion::{RelationHop, expand};
use super::frontier::Frontier;
use super::picker::{EdgePicker, Excluded};
use super::timeline::Timeline;
use crate::ids::{Ids, IntoIds};
use crate::index::GraphIndex;
use crate::typed::TypedIndex;
use crate::typed::by_name::ByName;

/// What [`NeighbourSampler`](crate::NeighbourSampler) is for a plain graph: one [`TypedBlock`] for each layer of a model.
/// In each, a node takes up to the fan-out of in-edges from every relation that ends at its type.
///
/// In a graph with times, each example has a time, and **sees only the nodes and edges that are strictly earlier**, at
/// every hop, and its own seeds. It gets its own copy of each node that it reaches, so examples never share anything.
/// The cost is a binary search for each node and relation, plus the edges taken; a relation is sorted by time once.
///
/// The same generator gives the same blocks on any number of threads. With times, what a node draws depends on its past
/// and not on its id, so a graph without the future gives the same edges even if its nodes are numbered anew.
///
/// ```
/// # use sinew_index::{TypedIndex, TypedSampler};
/// # use sinew_storage::Rng;
/// let mut shop = TypedIndex::new();
/// shop.add_node_type("user", 1)?;
/// shop.add_node_type("order", 4)?;
/// shop.add_relation(("order", "by", "user"), 0..4, 0)?;
/// shop.set_node_times("order", [10, 20, 30, 40])?;
///
/// // The same user at two times, each with its two latest orders.
/// let sampler = TypedSampler::new([2]).latest(true);
/// let sample = sampler.sample_at(&shop, "user", [0, 0], &[20, 35], &mut Rng::new(0))?;
/// assert_eq!(*sample.input_ids().get("order")?, [0, 1, 2]);
/// assert_eq!(*sample.examples("order")?, [0, 1, 1]);
/// assert_eq!(sample.ages("order")?, [10, 15, 5]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TypedSampler {
    fanouts: Vec<usize>,
    relation_fanouts: Vec<(String, Vec<usize>)>,
    latest: bool,
}

impl TypedSampler {
    /// The fan-out that keeps every edge.
    pub const ALL: usize = usize::MAX;

    /// One fan-out for each layer, **from the seeds outward**, which each relation has to itself.
    pub fn new(fanouts: impl IntoIterator<Item = usize>) -> Self {
        Self {
            fanouts: fanouts.into_iter().collect(),
            relation_fanouts: Vec::new(),
            latest: false,
        }
    }

    /// Gives one relation other fan-outs; 0 leaves it out of a layer. Sampling fails unless the graph has the relation
    /// and there is a fan-out for each layer.
    #[must_use]
    pub fn relation_fanouts(
        mut self,
        relation: &str,
        fanouts: impl IntoIterator<Item = usize>,
    ) -> Self {
        let fanouts = fanouts.into_iter().collect();
        self.relation_fanouts.push((relation.to_owned(), fanouts));
        self
    }

    /// Whether a node takes its latest edges, the highest ids among equals, and not random ones. Edges without a time of
    /// their own or of their source are still drawn. The default is false.
    #[must_use]
    pub fn latest(self, latest: bool) -> Self {
        Self { latest, ..self }
    }

    /// The blocks for `seeds`, which are nodes of one type. A repeated seed is a repeated destination.
    ///
    /// # Errors
    /// If the type is unknown, a seed is no node of it, or the graph has times: see [`sample_at`](Self::sample_at).
    pub fn sample(
        &self,
        graph: &TypedIndex,
        node_type: &str,
        seeds: impl IntoIds,
        rng: &mut Rng,
    ) -> Result<TypedSample> {
        self.around(
            graph,
            Seeds::of_nodes(graph, node_type, &seeds.into_ids()?, None)?,
            rng,
        )
    }

    /// The blocks for one example for each seed: node `seeds[i]` as of `times[i]`.
    ///
    /// # Errors
    /// If the graph has no times, or a seed is dated after its example; otherwise as [`sample`](Self::sample).
    pub fn sample_at(
        &self,
        graph: &TypedIndex,
        node_type: &str,
        seeds: impl IntoIds,
        times: &[i64],
        rng: &mut Rng,
    ) -> Result<TypedSample> {
        self.around(
            graph,
            Seeds::of_nodes(graph, node_type, &seeds.into_ids()?, Some(times))?,
            rng,
        )
    }

    /// The blocks for predicting links from `src[i]` to `dst[i]`, nodes of the two `types`. No block has an edge between
    /// the ends of a link, in any relation or direction, so the model cannot read the answer.
    pub fn sample_links(
        &self,
        graph: &TypedIndex,
        types: (&str, &str),
        src: impl IntoIds,
        dst: impl IntoIds,
        rng: &mut Rng,
    ) -> Result<TypedLinkSample> {
        let links = Links::new(graph, types, &src.into_ids()?, &dst.into_ids()?, None)?;
        self.around_links(graph, &links, rng)
    }

    /// As [`sample_links`](Self::sample_links), with each link an example as of `times[i]`. Edges between its ends that
    /// have an earlier time of their own stay, since they are history.
    pub fn sample_links_at(
        &self,
        graph: &TypedIndex,
        types: (&str, &str),
        src: impl IntoIds,
        dst: impl IntoIds,
        times: &[i64],
        rng: &mut Rng,
    ) -> Result<TypedLinkSample> {
        let links = Links::new(
            graph,
            types,
            &src.into_ids()?,
            &dst.into_ids()?,
            Some(times),
        )?;
        self.around_links(graph, &links, rng)
    }

    /// The fan-outs of each relation of a graph that this sampler fits.
    fn check(&self, graph: &TypedIndex) -> Result<Vec<&[usize]>> {
        ensure!(
            !self.latest || graph.has_times(),
            Input,
            "the sampler takes the latest edges, but the graph has no times"
        );
        let mut all = vec![&self.fanouts[..]; graph.edges.len()];
        for (relation, fanouts) in &self.relation_fanouts {
            ensure!(
                fanouts.len() == self.fanouts.len(),
                Shape,
                "the relation {relation:?} has {} fan-outs, but the sampler has {} layers",
                fanouts.len(),
                self.fanouts.len()
            );
            all[graph.schema().relation_position(relation)?] = fanouts;
        }
        Ok(all)
    }

    fn around_links(
        &self,
        graph: &TypedIndex,
        links: &Links,
        rng: &mut Rng,
    ) -> Result<TypedLinkSample> {
        let (seeds, between_seeds) = Seeds::of_links(graph, links)?;
        Ok(TypedLinkSample {
            sample: self.around(graph, seeds, rng)?,
            links: between_seeds,
        })
    }

    fn around(&self, graph: &TypedIndex, mut seeds: Seeds, rng: &mut Rng) -> Result<TypedSample> {
        let fanouts = self.check(graph)?;
        let mut relations = Vec::new();
        for (position, fanouts) in fanouts.into_iter().enumerate() {
            let timeline = Timeline::of(graph, position)?;
            relations.push(SampledRelation {
                parent: &graph.edges[position].index,
                types: graph.schema().ends()[position],
                fanouts,
                excluded: exclude(graph, position, &timeline, &seeds)?,
                timeline,
            });
        }

        let seed_ids = reached(graph, &seeds.frontiers);
        let mut blocks: Vec<TypedBlock> = Vec::new();
        for layer in 0..self.fanouts.len() {
            let edges = self.hop(&relations, layer, &mut seeds, rng)?;
            blocks.push(TypedBlock {
                schema: graph.schema().clone(),
                edges,
                src_ids: reached(graph, &seeds.frontiers),
                dst_ids: blocks.last().map_or(&seed_ids, TypedBlock::src_ids).clone(),
            });
        }
        blocks.reverse();

        let examples = seeds.frontiers.iter().filter_map(Frontier::examples);
        let examples =
            Vec::from_iter(examples.map(|ids| Ids::shared(seeds.times.len(), ids.clone())));
        Ok(TypedSample {
            seed_ids,
            blocks,
            example_ids: (0..seeds.num_examples).into(),
            timed: graph.has_times().then(|| ExampleTimes {
                graph: graph.clone(),
                examples,
                times: seeds.times,
            }),
        })
    }

    /// Takes the edges of one `layer` from every relation, which adds their sources to the frontiers of `seeds`.
    fn hop(
        &self,
        relations: &[SampledRelation<'_>],
        layer: usize,
        seeds: &mut Seeds,
        rng: &mut Rng,
    ) -> Result<Vec<(GraphIndex, Ids)>> {
        // The frontiers grow during the hop, so the pickers read these snapshots.
        let examples = seeds
            .frontiers
            .iter()
            .map(|nodes| nodes.examples().cloned());
        let examples = Vec::from_iter(examples);
        let mut hops = Vec::with_capacity(relations.len());
        for relation in relations {
            let [_, dst_type] = relation.types;
            let timeline = &relation.timeline;
            let past = examples[dst_type]
                .as_ref()
                .map(|examples| timeline.past(examples, &seeds.times, self.latest));
            hops.push(RelationHop {
                parent: relation.parent,
                types: relation.types,
                picker: EdgePicker {
                    incoming: &timeline.incoming,
                    fanout: relation.fanouts[layer],
                    weights: None,
                    past,
                    excluded: &relation.excluded,
                    key: rng.next_u64(),
                },
            });
        }
        expand(&mut seeds.frontiers, &hops)
    }
}

/// What all the hops of one sample need of a relation.
struct SampledRelation<'a> {
    parent: &'a GraphIndex,
    /// The positions of the sources' type and of the destinations'.
    types: [usize; 2],
    fanouts: &'a [usize],
    timeline: Timeline,
    excluded: Vec<Excluded>,
}

/// The edges that the seeds must not take from the relation at `position`.
fn exclude(
    graph: &TypedIndex,
    position: usize,
    timeline: &Timeline,
    seeds: &Seeds,
) -> Result<Vec<Excluded>> {
    let edges = &graph.edges[position];
    let [src_type, dst_type] = graph.schema().ends()[position];
    let hidden = seeds.hidden.get(&[src_type, dst_type]);
    // If the edges have times, a link is hidden by its own time already. Earlier edges between its ends are history,
    // and stay.
    let Some(hidden) = hidden.filter(|_| edges.times.is_none()) else {
        return Ok(Vec::new());
    };
    let examples = seeds.frontiers[dst_type].examples();
    let past = examples.map(|examples| timeline.past(examples, &seeds.times, false));
    let timed = past.zip(graph.nodes[src_type].times.as_deref());
    excluded_edges(&edges.index, &timeline.incoming, timed, hidden)
}

/// For each type, the parent's ids of the nodes reached so far.
fn reached(graph: &TypedIndex, frontiers: &[Frontier]) -> ByName<Ids> {
    let ids = graph.nodes.iter().zip(frontiers);
    let ids = ids.map(|(nodes, frontier)| Ids::shared(nodes.count, frontier.nodes().clone()));
    graph.schema().node_types().iter().zip(ids).collect()
}
