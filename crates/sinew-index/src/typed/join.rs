//! Many typed graphs as one.

use std::borrow::Borrow;
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, try_with_capacity};

use super::{RelationEdges, TypeNodes, TypedIndex};
use crate::index::{GraphIndex, check_limit};

impl TypedIndex {
    /// Sets graphs side by side: within each type and relation, the nodes and edges of a graph follow those of the
    /// one before. So features are joined along their rows, type by type.
    ///
    /// # Errors
    /// If the graphs differ in their schemas, or in which types and relations have times.
    pub fn join(graphs: impl IntoIterator<Item: Borrow<Self>>) -> Result<Self> {
        let graphs = Vec::from_iter(graphs);
        Self::join_all(&Vec::from_iter(graphs.iter().map(Borrow::borrow)))
    }

    fn join_all(graphs: &[&Self]) -> Result<Self> {
        let Some(schema) = graphs.first().map(|graph| graph.schema()) else {
            return Ok(Self::new());
        };
        if let Some(other) = graphs.iter().position(|graph| graph.schema() != schema) {
            let found = graphs[other].schema();
            bail!(
                Input,
                "graph {other} has {found:?}, but graph 0 has {schema:?}"
            );
        }
        let mut joined = Self {
            schema: schema.clone(),
            ..Self::new()
        };
        for (position, name) in schema.node_types().iter().enumerate() {
            let parts = graphs.iter().map(|graph| &graph.nodes[position]);
            let count = parts.clone().map(|nodes| nodes.count).sum();
            check_limit("nodes", count)?;
            let times = join_times(name, count, parts.map(|nodes| &nodes.times))?;
            joined.nodes.push(TypeNodes { count, times });
        }
        for (position, relation) in schema.relations().iter().enumerate() {
            let parts = graphs.iter().map(|graph| &graph.edges[position]);
            let count = parts.clone().map(|edges| edges.index.num_edges()).sum();
            check_limit("edges", count)?;
            let nodes = joined.node_sets(schema.ends()[position]);
            let index = GraphIndex::side_by_side(nodes, parts.clone().map(|edges| &edges.index))?;
            let times = join_times(relation.key(), count, parts.map(|edges| &edges.times))?;
            joined.edges.push(RelationEdges { index, times });
        }
        Ok(joined)
    }
}

/// The `count` times that the graphs together have for the type or relation `name`, if they have any.
fn join_times<'a>(
    name: &str,
    count: usize,
    parts: impl Iterator<Item = &'a Option<Arc<[i64]>>> + Clone,
) -> Result<Option<Arc<[i64]>>> {
    let Some(timed) = parts.clone().position(Option::is_some) else {
        return Ok(None);
    };
    let mut times = try_with_capacity(count)?;
    for (graph, part) in parts.enumerate() {
        ensure!(
            part.is_some(),
            Input,
            "{name:?} has times in graph {timed}, but none in graph {graph}"
        );
        times.extend_from_slice(part.as_deref().unwrap_or_default());
    }
    Ok(Some(times.into()))
}
