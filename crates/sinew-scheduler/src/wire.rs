//! The stored forms of graphs and batches, which loading checks.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use sinew_frame::Frame;
use sinew_frame::internal::{Name, check_distinct, in_field};
use sinew_index::{GraphIndex, Ids};
use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::attributes::GraphAttributes;
use crate::pending::{Pending, PendingField};
use crate::registered::Defaults;
use crate::{Batch, Graph};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Graph")]
struct GraphWire {
    index: GraphIndex,
    nodes: Frame,
    edges: Frame,
    pending: Vec<PendingFieldWire>,
    registered: Arc<Defaults>,
    attributes: Arc<GraphAttributes>,
}

/// A message field's name, the edge of each of its rows, and the rows. Without a list, row `i` is edge `i`'s.
/// Unlike a range of ids, neither form can make loading allocate more than the file holds.
type PendingFieldWire = (Name, Option<Vec<usize>>, Tensor);

impl GraphWire {
    fn of(graph: &Graph) -> Result<Self> {
        let Graph {
            index,
            nodes,
            edges,
            pending,
            defaults,
            attributes,
            partition: _,
        } = graph.clone();
        let field = |(name, sent): &(Name, PendingField)| {
            let edges = sent.edges();
            let listed = (edges != Ids::from(0..edges.len())).then(|| edges.iter().collect());
            sent.read(&edges)
                .map(|values| (name.clone(), listed, values))
        };
        let pending = pending.fields.iter().map(field).collect::<Result<_>>()?;
        Ok(Self {
            index,
            nodes,
            edges,
            pending,
            registered: defaults,
            attributes,
        })
    }

    fn into_graph(self) -> Result<Graph> {
        let graph = Graph::from_frames(self.index, self.nodes, self.edges)?;
        let sent = |edges: Option<Vec<usize>>, values: Tensor| {
            PendingField::new(
                &edges.map_or(Ids::from(0..values.size(0)?), Ids::from),
                &values,
                graph.num_edges(),
            )
        };
        let field = |(name, edges, values): PendingFieldWire| {
            Ok((name.clone(), sent(edges, values).map_err(in_field(&name))?))
        };
        let mut pending = Pending {
            fields: self.pending.into_iter().map(field).collect::<Result<_>>()?,
        };
        check_distinct(&pending.fields)?;
        pending.drop_if_received();
        Ok(Graph {
            pending: Arc::new(pending),
            defaults: self.registered,
            attributes: self.attributes,
            ..graph
        })
    }
}

/// Stores structure, fields, pending messages, initialisers, registered functions and attributes. A closure is
/// stored by its name, and one without a name is an error.
impl Serialize for Graph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        GraphWire::of(self)
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

/// Closures come back unbound: see [`Graph::bind`].
impl<'de> Deserialize<'de> for Graph {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        GraphWire::deserialize(deserializer)?
            .into_graph()
            .map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Batch")]
struct BatchWire {
    graph: Graph,
    node_counts: Vec<usize>,
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        BatchWire {
            graph: Graph::clone(self),
            node_counts: self.node_counts(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let BatchWire { graph, node_counts } = BatchWire::deserialize(deserializer)?;
        Self::from_counts(graph, node_counts).map_err(de::Error::custom)
    }
}
