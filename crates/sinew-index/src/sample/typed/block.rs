//! What typed sampling returns.

use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::ids::Ids;
use crate::index::{End, GraphIndex, ends};
use crate::sample::block::link_labels;
use crate::typed::TypedIndex;
use crate::typed::by_name::ByName;
use crate::typed::schema::{GraphSchema, Relation};

/// The edges that one layer of a typed model reads. Within each node type, the destinations are the nodes whose values
/// the layer computes, and they are also the first sources.
///
/// Every relation of the parent is here, with or without edges: a bipartite graph from the sources of one type to the
/// destinations of another, or a [block](GraphIndex::block) within a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedBlock {
    pub(super) schema: GraphSchema,
    /// For each relation, its edges and the parent's id of each.
    pub(super) edges: Vec<(GraphIndex, Ids)>,
    pub(super) src_ids: ByName<Ids>,
    pub(super) dst_ids: ByName<Ids>,
}

impl TypedBlock {
    /// The parent's schema.
    pub fn schema(&self) -> &GraphSchema {
        &self.schema
    }

    /// The edges of a relation, sorted by destination.
    pub fn relation(&self, relation: &str) -> Result<&GraphIndex> {
        Ok(&self.edges[self.schema.relation_position(relation)?].0)
    }

    /// Each relation with its edges, in the schema's order.
    pub fn relations(&self) -> impl ExactSizeIterator<Item = (&Relation, &GraphIndex)> {
        let indexes = self.edges.iter().map(|(index, _)| index);
        self.schema.relations().iter().zip(indexes)
    }

    /// For each type, the parent's id of each source.
    pub fn src_ids(&self) -> &ByName<Ids> {
        &self.src_ids
    }

    /// For each type, the parent's id of each destination.
    pub fn dst_ids(&self) -> &ByName<Ids> {
        &self.dst_ids
    }

    /// The parent's id of each edge of a relation.
    pub fn edge_ids(&self, relation: &str) -> Result<&Ids> {
        Ok(&self.edges[self.schema.relation_position(relation)?].1)
    }
}

/// The blocks that a typed model needs for some examples. Gather the features of [`input_ids`](Self::input_ids) and run
/// one layer on each block in turn: the result has one row for each seed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedSample {
    pub(super) seed_ids: ByName<Ids>,
    pub(super) blocks: Vec<TypedBlock>,
    pub(super) example_ids: Ids,
    pub(super) timed: Option<ExampleTimes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ExampleTimes {
    pub(super) graph: TypedIndex,
    /// For each type, the example of each input node.
    pub(super) examples: Vec<Ids>,
    /// The time of each example.
    pub(super) times: Vec<i64>,
}

impl ExampleTimes {
    /// How long before its example's time `then` is, as the input node at `place` of a type sees it.
    fn age(&self, node_type: usize, place: usize, then: i64) -> i64 {
        let example = self.examples[node_type].get(place);
        self.times[example.expect("each input node has an example")].saturating_sub(then)
    }
}

impl TypedSample {
    /// The first layer's block comes first. Each block's destinations are the next one's sources.
    pub fn blocks(&self) -> &[TypedBlock] {
        &self.blocks
    }

    /// For each type, the nodes whose features the first layer reads. With times, a node is listed once for each example
    /// that reaches it.
    pub fn input_ids(&self) -> &ByName<Ids> {
        self.blocks
            .first()
            .map_or(&self.seed_ids, TypedBlock::src_ids)
    }

    /// For each type, the nodes that the last layer computes.
    pub fn seed_ids(&self) -> &ByName<Ids> {
        &self.seed_ids
    }

    /// For each example, its id in a loader's list, by which to gather its label; or else its place in the call.
    pub fn example_ids(&self) -> &Ids {
        &self.example_ids
    }

    /// For each input node of a type, the place of the example that it belongs to.
    ///
    /// # Errors
    /// If the graph has no times, so that examples share their nodes.
    pub fn examples(&self, node_type: &str) -> Result<&Ids> {
        let timed = self.timed()?;
        Ok(&timed.examples[timed.graph.schema().type_position(node_type)?])
    }

    /// For each input node of a type, its example's time less its own.
    ///
    /// # Errors
    /// If the type has no times.
    pub fn ages(&self, node_type: &str) -> Result<Vec<i64>> {
        let timed = self.timed()?;
        let position = timed.graph.schema().type_position(node_type)?;
        let times = timed.graph.node_times(node_type)?;
        let times =
            times.ok_or_else(|| error!(Input, "the nodes of type {node_type:?} have no times"))?;
        let nodes = self.input_ids().get(node_type)?.iter().enumerate();
        Ok(nodes
            .map(|(place, node)| timed.age(position, place, times[node]))
            .collect())
    }

    /// For each edge of a relation in the block at position `block`, its example's time less its own.
    ///
    /// # Errors
    /// If there is no such block, or the relation has no times.
    pub fn edge_ages(&self, block: usize, relation: &str) -> Result<Vec<i64>> {
        let timed = self.timed()?;
        Ids::from(block).check("block", self.blocks.len())?;
        let schema = timed.graph.schema();
        let position = schema.relation_position(relation)?;
        let [_, dst_type] = schema.ends()[position];
        let times = timed.graph.edge_times(relation)?;
        let times =
            times.ok_or_else(|| error!(Input, "the edges of {relation:?} have no times"))?;
        let (index, ids) = &self.blocks[block].edges[position];
        let edges = ends(index, End::Dst).iter().zip(ids);
        Ok(edges
            .map(|(&dst, edge)| timed.age(dst_type, dst as usize, times[edge]))
            .collect())
    }

    fn timed(&self) -> Result<&ExampleTimes> {
        let timed = self.timed.as_ref();
        timed.ok_or_else(|| error!(Input, "the sample is from a graph without times"))
    }
}

/// Links to predict in a typed graph, and the blocks around their ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedLinkSample {
    pub(super) sample: TypedSample,
    pub(super) links: GraphIndex,
}

impl TypedLinkSample {
    /// The blocks. Their seeds are the ends of the links.
    pub fn sample(&self) -> &TypedSample {
        &self.sample
    }

    /// The links as a graph from the seeds of the one type to those of the other, that is, on the rows of the model's
    /// outputs. Drawn negatives come last: those of the first link, then those of the second, and so on.
    pub fn links(&self) -> &GraphIndex {
        &self.links
    }

    /// For each link but the drawn negatives, its id in a loader's graph of links, or else its place in the call.
    pub fn link_ids(&self) -> &Ids {
        self.sample.example_ids()
    }

    /// For each link, 0 if it is a drawn negative and otherwise 1.
    pub fn labels(&self) -> Vec<f32> {
        link_labels(&self.links, self.link_ids())
    }
}
