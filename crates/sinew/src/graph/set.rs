//! From the graphs of a file to batches.

use std::ops::Range;

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, IntoIds};
use sinew_scheduler::{Batch, Graph};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, out_of_range};
use sinew_tensor::Tensor;

/// The graphs of a [`GraphData`] with fields of your choice, from which [`GraphSet::batch`] cuts batches.
///
/// An undirected edge is there in both directions, which share its row of each edge field.
///
/// ```
/// # use sinew::graph::GraphSet;
/// # use sinew::io::{DataColumn, GraphData, ReadOptions, Table};
/// let edges = Table::new([
///     DataColumn::from_texts("from", ["a"]),
///     DataColumn::from_texts("to", ["b"]),
///     DataColumn::from_numbers("length", [1.5]),
/// ])?;
/// let data = GraphData::from_tables(&edges, None, &ReadOptions::new())?;
/// let set = GraphSet::new(&data)?.with_edge_field("length", data.edges().column("length")?.to_tensor()?)?;
/// assert_eq!(set.batch([0])?.edge_field("length")?.to_vec::<f32>()?, [1.5, 1.5]);
/// # Ok::<(), sinew::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphSet {
    members: Vec<Member>,
    num_nodes: usize,
    num_edges: usize,
    node_fields: Vec<(String, Tensor)>,
    edge_fields: Vec<(String, Tensor)>,
}

/// One graph, without fields, and where its rows are in the data.
#[derive(Clone, Debug)]
struct Member {
    graph: Graph,
    node_rows: Range<usize>,
    edge_rows: Vec<usize>,
}

impl GraphSet {
    /// The graphs of `data`, in its order and without fields.
    pub fn new(data: &GraphData) -> Result<Self> {
        let mut edges = data.index().edges();
        let mut members = Vec::new();
        for id in 0..data.num_graphs() {
            let node_rows = data.graph_nodes(id)?;
            let listed = data.graph_edges(id)?;
            let local = |(src, dst): (usize, usize)| (src - node_rows.start, dst - node_rows.start);
            let (src, dst): (Vec<_>, Vec<_>) = edges.by_ref().take(listed.len()).map(local).unzip();
            let index = GraphIndex::from_edges(node_rows.len(), src, dst)?;
            let (index, edge_rows) = if data.is_directed() {
                (index, listed.collect())
            } else {
                let both_ways = index.with_reverse_edges()?;
                let rows = both_ways
                    .edge_ids()
                    .iter()
                    .map(|edge| listed.start + edge)
                    .collect();
                (both_ways.into_index(), rows)
            };
            members.push(Member {
                graph: Graph::from_index(index)?,
                node_rows,
                edge_rows,
            });
        }
        Ok(Self {
            members,
            num_nodes: data.num_nodes(),
            num_edges: data.num_edges(),
            node_fields: Vec::new(),
            edge_fields: Vec::new(),
        })
    }

    /// Adds a field with a row for each row of [`GraphData::nodes`].
    pub fn with_node_field(mut self, name: &str, values: impl AsRef<Tensor>) -> Result<Self> {
        self.node_fields
            .push(field(name, values.as_ref(), self.num_nodes, "nodes")?);
        Ok(self)
    }

    /// Adds a field with a row for each row of [`GraphData::edges`], where an undirected edge has one.
    pub fn with_edge_field(mut self, name: &str, values: impl AsRef<Tensor>) -> Result<Self> {
        self.edge_fields.push(field(
            name,
            values.as_ref(),
            self.num_edges,
            "listed edges",
        )?);
        Ok(self)
    }

    /// The number of graphs.
    pub fn num_graphs(&self) -> usize {
        self.members.len()
    }

    /// The graphs at these rows of [`GraphData::graphs`], in this order and with all fields.
    pub fn batch(&self, graphs: impl IntoIds) -> Result<Batch> {
        let member = |id| {
            self.members
                .get(id)
                .ok_or_else(|| out_of_range("graph", id, self.num_graphs()))
        };
        let members = graphs
            .into_ids()?
            .iter()
            .map(member)
            .collect::<Result<Vec<_>>>()?;
        let mut batch = Batch::new(members.iter().map(|member| &member.graph))?;
        let node_rows = members.iter().flat_map(|member| member.node_rows.clone());
        let node_rows = Tensor::from_ids(Vec::from_iter(node_rows))?;
        for (name, values) in &self.node_fields {
            batch.set_node_field(name, values.gather(0, &node_rows)?)?;
        }
        let edge_rows = members
            .iter()
            .flat_map(|member| member.edge_rows.iter().copied());
        let edge_rows = Tensor::from_ids(Vec::from_iter(edge_rows))?;
        for (name, values) in &self.edge_fields {
            batch.set_edge_field(name, values.gather(0, &edge_rows)?)?;
        }
        Ok(batch)
    }
}

fn field(name: &str, values: &Tensor, rows: usize, owners: &str) -> Result<(String, Tensor)> {
    ensure!(
        values.sizes()?.first() == Some(&rows),
        Shape,
        "the field {name:?} is {}, which is not one row for each of the {rows} {owners}",
        values.shape()
    );
    Ok((name.to_owned(), values.store()?))
}
