//! Parts of a typed graph.

use std::sync::Arc;

use sinew_storage::Result;

use super::by_name::ByName;
use super::{RelationEdges, TypeNodes, TypedIndex};
use crate::ids::{Ids, checked_ids};
use crate::incidence::Incidence;
use crate::index::{End, GraphIndex};
use crate::lists::ids_where;
use crate::numbering::Numbering;
use crate::subgraph::edges_among;

/// A part of a typed graph, with the old ids of its nodes and edges: the rows to gather from features.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedSubgraph {
    index: TypedIndex,
    node_ids: ByName<Ids>,
    edge_ids: Vec<Ids>,
}

impl TypedSubgraph {
    /// The new graph. It has the same schema, and its nodes and edges keep their times.
    pub fn index(&self) -> &TypedIndex {
        &self.index
    }

    /// The new graph alone.
    pub fn into_index(self) -> TypedIndex {
        self.index
    }

    /// For each type, the old id of each node.
    pub fn node_ids(&self) -> &ByName<Ids> {
        &self.node_ids
    }

    /// The old id of each edge of a relation.
    pub fn edge_ids(&self, relation: &str) -> Result<&Ids> {
        Ok(&self.edge_ids[self.index.schema.relation_position(relation)?])
    }
}

/// Subgraphs, whose nodes are numbered anew. Edges keep their order.
impl TypedIndex {
    /// The listed nodes of each type in the order listed, all nodes of the types that are not listed, and the edges
    /// among them. A repeated id counts once.
    ///
    /// ```
    /// # use sinew_index::{Ids, TypedIndex};
    /// let mut shop = TypedIndex::new();
    /// shop.add_node_type("user", 2)?;
    /// shop.add_node_type("item", 3)?;
    /// shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])?;
    /// let part = shop.node_subgraph(&[("item", Ids::from([2]))].into())?;
    /// assert!(part.index().relation("buys")?.edges().eq([(0, 0), (1, 0)]));
    /// assert_eq!(*part.edge_ids("buys")?, [0, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn node_subgraph(&self, nodes: &ByName<Ids>) -> Result<TypedSubgraph> {
        let mut kept = self.all_nodes();
        for (name, ids) in nodes.iter() {
            kept[self.schema.type_position(name)?] = ids.clone();
        }
        self.restricted(&kept, |_, _| true)
    }

    /// The graph as it was just before `time`: without the nodes and edges of that time or later.
    pub fn before(&self, time: i64) -> Result<TypedSubgraph> {
        let mut kept = self.all_nodes();
        for (kept, nodes) in kept.iter_mut().zip(&self.nodes) {
            if let Some(times) = &nodes.times {
                let earlier = ids_where(nodes.count, |node| times[node] < time)?;
                *kept = Ids::shared(nodes.count, earlier);
            }
        }
        self.restricted(&kept, |relation, edge| {
            let times = self.edges[relation].times.as_ref();
            times.is_none_or(|times| times[edge as usize] < time)
        })
    }

    /// All nodes, without the listed edges of some relations, such as those held out for a test. The same edges
    /// leave a relation's [reverse](Self::with_reverse_relations), where they would give the answers away.
    pub fn without_edges(&self, edges: &ByName<Ids>) -> Result<TypedSubgraph> {
        let mut removed = vec![Vec::new(); self.edges.len()];
        for (name, ids) in edges.iter() {
            let position = self.schema.relation_position(name)?;
            let ids = self.edges[position].index.checked_edges(ids);
            let ids = ids.map_err(|error| self.schema.relations()[position].add_context(error))?;
            for relation in self.reverse_of(position).into_iter().chain([position]) {
                removed[relation].extend_from_slice(&ids);
            }
        }
        removed.iter_mut().for_each(|ids| ids.sort_unstable());
        self.restricted(&self.all_nodes(), |relation, edge| {
            removed[relation].binary_search(&edge).is_err()
        })
    }

    fn all_nodes(&self) -> Vec<Ids> {
        let counts = self.nodes.iter().map(|nodes| nodes.count);
        counts.map(|count| Ids::from(0..count)).collect()
    }

    /// The `kept` nodes of each type, and the edges among them that pass, by relation's position and id.
    fn restricted(
        &self,
        kept: &[Ids],
        passes: impl Fn(usize, u32) -> bool,
    ) -> Result<TypedSubgraph> {
        let names = self.schema.node_types();
        let mut index = Self {
            schema: self.schema.clone(),
            ..Self::new()
        };
        let mut numberings = Vec::new();
        for ((name, nodes), kept) in names.iter().zip(&self.nodes).zip(kept) {
            let kept = checked_ids(kept, &format!("{name:?} node"), nodes.count)?;
            let numbering = Numbering::new(nodes.count, &kept)?;
            index.nodes.push(TypeNodes {
                count: numbering.old_ids().len(),
                times: times_of(&nodes.times, numbering.old_ids()),
            });
            numberings.push(numbering);
        }

        let mut edge_ids = Vec::new();
        for (position, (edges, &types)) in self.edges.iter().zip(self.schema.ends()).enumerate() {
            let nodes = types.map(|node_type| &numberings[node_type]);
            let mut ids = edges_among(&Incidence::of(&edges.index, End::Dst)?, nodes);
            ids.retain(|&edge| passes(position, edge));
            let new_ends = edges.index.renumbered_ends(&ids, nodes)?;
            index.edges.push(RelationEdges {
                index: GraphIndex::from_buffers(index.node_sets(types), new_ends),
                times: times_of(&edges.times, &ids),
            });
            edge_ids.push(Ids::below(edges.index.num_edges(), ids));
        }
        let node_ids = numberings.into_iter().map(Numbering::into_ids);
        Ok(TypedSubgraph {
            index,
            node_ids: names.iter().zip(node_ids).collect(),
            edge_ids,
        })
    }
}

fn times_of(times: &Option<Arc<[i64]>>, ids: &[u32]) -> Option<Arc<[i64]>> {
    let times = times.as_ref()?;
    Some(ids.iter().map(|&id| times[id as usize]).collect())
}
