//! Graphs with several node types and relations, and optional times.

pub(crate) mod by_name;
mod join;
pub(crate) mod schema;
pub(crate) mod subgraph;
#[cfg(test)]
pub(crate) mod tests;
mod wire;

use std::fmt;
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use self::schema::{GraphSchema, Relation};
use crate::ids::IntoIds;
use crate::index::{GraphIndex, NodeSets, check_limit};

/// The structure of a graph with several node types, without any features.
///
/// Each type numbers its nodes from 0. Each [`Relation`] has a [`GraphIndex`] of its own: a bipartite one between two
/// types, and an ordinary one within a type. Nodes and edges may have times, in any unit, which limit what a
/// sampled example sees. A clone shares the edges and times.
///
/// ```
/// # use sinew_index::TypedIndex;
/// let mut shop = TypedIndex::new();
/// shop.add_node_type("user", 2)?;
/// shop.add_node_type("item", 3)?;
/// shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])?;
/// shop.set_edge_times("buys", [10, 20, 30])?;
/// let shop = shop.with_reverse_relations()?;
/// assert_eq!(shop.relation("rev_buys")?.in_degrees(0..2)?, [2, 1]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
#[doc(alias = "HeteroData", alias = "heterograph")]
pub struct TypedIndex {
    schema: GraphSchema,
    /// In the order of the schema's node types.
    pub(crate) nodes: Vec<TypeNodes>,
    /// In the order of the schema's relations.
    pub(crate) edges: Vec<RelationEdges>,
}

/// The nodes of one type.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct TypeNodes {
    pub(crate) count: usize,
    pub(crate) times: Option<Arc<[i64]>>,
}

/// The edges of one relation.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct RelationEdges {
    pub(crate) index: GraphIndex,
    pub(crate) times: Option<Arc<[i64]>>,
}

impl TypedIndex {
    /// A graph without node types.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type of `count` nodes.
    ///
    /// # Errors
    /// If the name is empty or taken.
    pub fn add_node_type(&mut self, name: &str, count: usize) -> Result<()> {
        check_limit("nodes", count)
            .map_err(|error| error.context(format_args!("node type {name:?}")))?;
        self.schema.add_node_type(name)?;
        self.nodes.push(TypeNodes { count, times: None });
        Ok(())
    }

    /// Adds the relation (source type, name, destination type), whose edge `i` runs from `src[i]` to `dst[i]`. A list
    /// of one id repeats against the other.
    ///
    /// # Errors
    /// If a type is unknown, the relation exists, an id is no node of its type, or the lists differ in length.
    pub fn add_relation(
        &mut self,
        relation: impl Into<Relation>,
        src: impl IntoIds,
        dst: impl IntoIds,
    ) -> Result<()> {
        let relation = relation.into();
        let build = || {
            let src_type = self.schema.type_position(relation.src_type())?;
            let dst_type = self.schema.type_position(relation.dst_type())?;
            let nodes = self.node_sets([src_type, dst_type]);
            GraphIndex::from_ids(nodes, &src.into_ids()?, &dst.into_ids()?)
        };
        let index = build().map_err(|error| relation.add_context(error))?;
        self.push_relation(relation, RelationEdges { index, times: None })
    }

    fn push_relation(&mut self, relation: Relation, edges: RelationEdges) -> Result<()> {
        self.schema.add_relation(relation)?;
        self.edges.push(edges);
        Ok(())
    }

    /// The nodes of a relation between the types at these positions.
    pub(crate) fn node_sets(&self, [src, dst]: [usize; 2]) -> NodeSets {
        if src == dst {
            NodeSets::Ordinary(self.nodes[src].count)
        } else {
            NodeSets::Bipartite(self.nodes[src].count, self.nodes[dst].count)
        }
    }

    /// Gives each node of a type the time from which it exists. A type without times has always existed.
    ///
    /// # Errors
    /// If the type is unknown, or has another number of nodes.
    pub fn set_node_times(&mut self, node_type: &str, times: impl Into<Arc<[i64]>>) -> Result<()> {
        let times = times.into();
        let position = self.schema.type_position(node_type)?;
        let count = self.nodes[position].count;
        self.check_times(&times, count, format_args!("nodes of type {node_type:?}"))?;
        self.nodes[position].times = Some(times);
        Ok(())
    }

    /// Gives each edge of a relation the time from which it exists. Without one, an edge is as old as its later end.
    /// A relation and its [reverse](Self::with_reverse_relations) get the same times.
    ///
    /// # Errors
    /// If the relation is unknown, or has another number of edges.
    pub fn set_edge_times(&mut self, relation: &str, times: impl Into<Arc<[i64]>>) -> Result<()> {
        let times = times.into();
        let position = self.schema.relation_position(relation)?;
        let count = self.edges[position].index.num_edges();
        self.check_times(&times, count, format_args!("edges of {relation:?}"))?;
        // A reverse without the times would show a sampler the future edges.
        if let Some(reverse) = self.reverse_of(position) {
            self.edges[reverse].times = Some(times.clone());
        }
        self.edges[position].times = Some(times);
        Ok(())
    }

    /// The relation that `with_reverse_relations` made from the one at `position`, or made that one from.
    fn reverse_of(&self, position: usize) -> Option<usize> {
        let relations = self.schema.relations();
        let own = &relations[position];
        (0..relations.len()).find(|&other| {
            (own.is_reversed_by(&relations[other]) || relations[other].is_reversed_by(own))
                && self.edges[other].index == self.edges[position].index.with_ends_swapped()
        })
    }

    /// Refuses times that are not one for each of `count` rows, and names the table that they would fit.
    fn check_times(&self, times: &[i64], count: usize, rows: fmt::Arguments<'_>) -> Result<()> {
        let given = times.len();
        if given == count {
            return Ok(());
        }
        let types = self.schema.node_types().iter().zip(&self.nodes);
        let types = types
            .filter(|(_, nodes)| nodes.count == given)
            .map(|(name, _)| format!("; they would fit the nodes of type {name:?}"));
        let relations = self
            .relations()
            .filter(|(_, index)| index.num_edges() == given)
            .map(|(relation, _)| format!("; they would fit the edges of {:?}", relation.key()));
        let hint = types.chain(relations).next().unwrap_or_default();
        bail!(
            Shape,
            "{given} times were given for the {count} {rows}{hint}"
        )
    }

    /// Adds, for each relation (a, name, b), the relation (b, rev_name, a), so that messages flow both ways. Its edges
    /// have the same ids and times, and share their memory.
    ///
    /// # Errors
    /// If such a relation exists.
    pub fn with_reverse_relations(&self) -> Result<Self> {
        let mut both = self.clone();
        for (relation, edges) in self.schema.relations().iter().zip(&self.edges) {
            let reverse = RelationEdges {
                index: edges.index.with_ends_swapped(),
                times: edges.times.clone(),
            };
            both.push_relation(relation.reversed(), reverse)?;
        }
        Ok(both)
    }

    /// The same nodes with only the named relations, in the order listed.
    ///
    /// # Errors
    /// If a relation is unknown or is listed twice.
    pub fn with_relations(&self, relations: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let mut part = Self {
            schema: self.schema.without_relations(),
            nodes: self.nodes.clone(),
            edges: Vec::new(),
        };
        for name in relations {
            let position = self.schema.relation_position(name.as_ref())?;
            let relation = self.schema.relations()[position].clone();
            part.push_relation(relation, self.edges[position].clone())?;
        }
        Ok(part)
    }

    /// The same graph without any time.
    #[must_use]
    pub fn without_times(&self) -> Self {
        let mut untimed = self.clone();
        for nodes in &mut untimed.nodes {
            nodes.times = None;
        }
        for edges in &mut untimed.edges {
            edges.times = None;
        }
        untimed
    }

    /// The names of the node types and relations.
    pub fn schema(&self) -> &GraphSchema {
        &self.schema
    }

    /// How many nodes a type has.
    pub fn num_nodes(&self, node_type: &str) -> Result<usize> {
        Ok(self.nodes[self.schema.type_position(node_type)?].count)
    }

    /// The edges of a relation, which is named as in [`GraphSchema::relation`].
    pub fn relation(&self, relation: &str) -> Result<&GraphIndex> {
        Ok(&self.edges[self.schema.relation_position(relation)?].index)
    }

    /// Each relation with its edges, in the order in which they were added.
    pub fn relations(&self) -> impl ExactSizeIterator<Item = (&Relation, &GraphIndex)> {
        let indexes = self.edges.iter().map(|edges| &edges.index);
        self.schema.relations().iter().zip(indexes)
    }

    /// The time of each node of a type, if it has times.
    pub fn node_times(&self, node_type: &str) -> Result<Option<&[i64]>> {
        let nodes = &self.nodes[self.schema.type_position(node_type)?];
        Ok(nodes.times.as_deref())
    }

    /// The time of each edge of a relation, if it has times.
    pub fn edge_times(&self, relation: &str) -> Result<Option<&[i64]>> {
        let edges = &self.edges[self.schema.relation_position(relation)?];
        Ok(edges.times.as_deref())
    }

    /// Whether any node type or relation has times.
    pub fn has_times(&self) -> bool {
        self.nodes.iter().any(|nodes| nodes.times.is_some())
            || self.edges.iter().any(|edges| edges.times.is_some())
    }

    /// A plain graph as the case of one node type and one relation.
    ///
    /// # Errors
    /// If the graph is bipartite, or a name is empty.
    pub fn from_plain(graph: &GraphIndex, node_type: &str, relation: &str) -> Result<Self> {
        ensure!(
            !graph.is_bipartite(),
            Input,
            "a bipartite graph has two node types; add them with `add_node_type`"
        );
        let mut typed = Self::new();
        typed.add_node_type(node_type, graph.num_nodes())?;
        let edges = RelationEdges {
            index: graph.clone(),
            times: None,
        };
        typed.push_relation((node_type, relation, node_type).into(), edges)?;
        Ok(typed)
    }
}

impl fmt::Debug for TypedIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timed = |times: &Option<_>| if times.is_some() { ", timed" } else { "" };
        f.write_str("TypedIndex ")?;
        let mut map = f.debug_map();
        for (name, nodes) in self.schema.node_types().iter().zip(&self.nodes) {
            let timed = timed(&nodes.times);
            map.entry(name, &format_args!("{} nodes{timed}", nodes.count));
        }
        for (relation, edges) in self.schema.relations().iter().zip(&self.edges) {
            let count = edges.index.num_edges();
            let timed = timed(&edges.times);
            map.entry(&relation.key(), &format_args!("{count} edges{timed}"));
        }
        map.finish()
    }
}
