//! The one type that every graph reader gives.
//!
//! Its data and rules are in `sinew-table`. The public type is here because it takes [`ReadOptions`], which name files.

mod placement;

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sinew_index::GraphIndex;
use sinew_storage::Result;
use sinew_storage::internal::out_of_range;
use sinew_table::internal::{ColumnExt, Draft, Graphs, ids, look_up};
use sinew_table::{DataColumn, Role, Table};

pub use self::placement::GraphDataExt;
use self::placement::Placement;
use crate::ReadOptions;

/// One graph or many, as a file describes them: edges, ids as text, and tables of nodes, edges and graphs.
///
/// Nodes and edges are numbered through all graphs, one graph after another. Nothing is scaled or encoded.
/// [`read_graphs`](crate::read_graphs) makes one from files, and [`from_tables`](Self::from_tables) from memory.
///
/// If a partition is read [across](ReadOptions::across) several ranks, each has all ids, but only the edges and the
/// other cells of its own nodes. Such data serves training and models, and cannot be saved.
///
/// ```
/// # use sinew_formats::{GraphData, ReadOptions};
/// # use sinew_table::{DataColumn, Table};
/// let edges = Table::new([
///     DataColumn::from_texts("from", ["ann", "bo"]),
///     DataColumn::from_texts("to", ["bo", "ann"]),
///     DataColumn::from_numbers("calls", [1, 4]),
/// ])?;
/// let nodes = Table::new([DataColumn::from_texts("user", ["cy", "bo", "ann"])])?;
/// let data = GraphData::from_tables(&edges, Some(&nodes), &ReadOptions::new().weight("calls"))?;
/// assert_eq!((data.num_nodes(), data.num_edges()), (3, 1));
/// assert_eq!(data.edges().column("calls")?.numbers()?, [2.5]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct GraphData(
    #[serde(deserialize_with = "checked")] pub(crate) Graphs,
    /// The same before merging, if that lost any cells.
    #[serde(skip)]
    pub(crate) Option<Box<Self>>,
    #[serde(skip)] Placement,
);

impl GraphData {
    pub(crate) fn from_draft(draft: Draft, options: &ReadOptions) -> Result<Self> {
        let (graphs, as_listed) = draft.finish(&options.for_graphs())?;
        let placement = Placement::on_each(&options.ranks);
        let as_listed = as_listed.map(|graphs| Box::new(Self(graphs, None, placement.clone())));
        Ok(Self(graphs, as_listed, placement))
    }

    /// Cuts one graph into many. The node column `column` names each node's graph, by the id in the first column of
    /// `graphs`, which becomes the table of graphs. Nodes and edges are reordered by graph.
    ///
    /// # Errors
    /// A repeated or unknown graph id, or an edge between two graphs.
    pub fn into_graphs(self, column: &str, graphs: &Table) -> Result<Self> {
        self.check_is_whole()?;
        let placement = Placement::on_each(self.ranks());
        let as_listed = self.1.map(|data| data.into_graphs(column, graphs));
        let as_listed = as_listed.transpose()?.map(Box::new);
        Ok(Self(self.0.split(column, graphs)?, as_listed, placement))
    }

    /// The number of graphs.
    pub fn num_graphs(&self) -> usize {
        self.0.graphs.num_rows()
    }

    /// The number of nodes in all graphs.
    pub fn num_nodes(&self) -> usize {
        self.0.nodes.num_rows()
    }

    /// The number of edges in all graphs. An undirected edge counts once.
    pub fn num_edges(&self) -> usize {
        self.0.edges.num_rows()
    }

    /// The edges, in the order of the file. An undirected edge is there once, in the direction first listed, so add
    /// the reverse edges before passing messages.
    pub fn index(&self) -> &GraphIndex {
        &self.0.index
    }

    /// Whether edges have a direction.
    pub fn is_directed(&self) -> bool {
        self.0.directed
    }

    /// Whether the graphs were read as trees. Each root is then the first node of its graph, and edges lead from
    /// parent to child, in the order of the children.
    pub fn is_trees(&self) -> bool {
        self.0.trees
    }

    /// How many listed edges were merged into an earlier one between the same two nodes.
    pub fn num_merged_edges(&self) -> usize {
        self.0.merged
    }

    /// A row for each node. The ids are one of its columns.
    pub fn nodes(&self) -> &Table {
        &self.0.nodes
    }

    /// A row for each edge, without the two ends. A merged edge has the mean weight, and otherwise its first row.
    pub fn edges(&self) -> &Table {
        &self.0.edges
    }

    /// The same data with an edge for each row of the edge table, if merging has lost some of its cells. Labels and
    /// splits of edges are read from this. It is not saved.
    pub fn as_listed(&self) -> &Self {
        self.1.as_deref().unwrap_or(self)
    }

    /// The columns of the edges in a list such as `amount,5..7`. As in their file, a position counts the two ends.
    ///
    /// # Errors
    /// If a column does not exist, or is an end.
    #[doc(hidden)]
    pub fn select_edge_columns(&self, list: &str) -> Result<Vec<&DataColumn>> {
        self.0.select_edge_columns(list)
    }

    /// A row for each graph. The ids are one of its columns.
    pub fn graphs(&self) -> &Table {
        &self.0.graphs
    }

    /// The id of each node, as written.
    pub fn node_ids(&self) -> &DataColumn {
        ids(&self.0.nodes)
    }

    /// The names of the two id columns, if the edges came from a table with a header. They are not saved.
    pub fn end_names(&self) -> Option<[&str; 2]> {
        self.0
            .end_names
            .as_ref()
            .map(|[source, target]| [source.as_str(), target])
    }

    /// The id of each graph.
    pub fn graph_ids(&self) -> &DataColumn {
        ids(&self.0.graphs)
    }

    /// The weight of each edge, if the options named a column for it.
    pub fn weights(&self) -> Option<&DataColumn> {
        self.0.edges.by_role(Role::Weight).next()
    }

    /// The type of each edge, if the options named a column for it.
    pub fn relations(&self) -> Option<&DataColumn> {
        self.0.edges.by_role(Role::Relation).next()
    }

    /// The time of each edge, if the options named a column of the edges for it.
    pub fn edge_times(&self) -> Option<&DataColumn> {
        self.0.edges.by_role(Role::Time).next()
    }

    /// The time of each node, if the options named a column of the nodes for it. A node without one has always existed.
    pub fn node_times(&self) -> Option<&DataColumn> {
        self.0.nodes.by_role(Role::Time).next()
    }

    /// How many rows of the file each edge stands for, if repeated rows were merged. A list that only gives every
    /// edge in both directions has no repeats.
    pub fn edge_counts(&self) -> Option<&[u32]> {
        self.0.counts.as_deref()
    }

    /// The type of each node, if the two ends of the edges are of two types. An id may then occur in both.
    pub fn node_types(&self) -> Option<&DataColumn> {
        self.0.nodes.by_role(Role::NodeType).next()
    }

    /// The node types that the options or the file named: the source's and the target's, or one for both, or none.
    pub fn type_names(&self) -> &[String] {
        &self.0.type_names
    }

    /// The SMILES of each graph, if they are molecules that were read from such a column.
    pub fn smiles(&self) -> Option<&DataColumn> {
        self.0.graphs.column(self.0.smiles.as_deref()?).ok()
    }

    /// The labels that mean "no label", if the options named them. They are not saved.
    pub fn unlabelled(&self) -> Option<&[String]> {
        self.0.unlabelled()
    }

    /// The nodes of one graph.
    pub fn graph_nodes(&self, graph: usize) -> Result<Range<usize>> {
        self.span(graph, 0)
    }

    /// The edges of one graph.
    pub fn graph_edges(&self, graph: usize) -> Result<Range<usize>> {
        self.span(graph, 1)
    }

    fn span(&self, graph: usize, part: usize) -> Result<Range<usize>> {
        let bounds = self.0.starts.windows(2).nth(graph);
        let bounds = bounds.ok_or_else(|| out_of_range("graph", graph, self.num_graphs()))?;
        Ok(bounds[0][part]..bounds[1][part])
    }

    /// The node that each cell of `ids` names. Costs one pass over all nodes.
    ///
    /// # Errors
    /// An unknown id, with its file and line; or if ids repeat, as they may from graph to graph.
    pub fn find_nodes(&self, ids: &DataColumn) -> Result<Vec<usize>> {
        let found = look_up(&self.node_ids().unique_ids()?, ids, "the graph")?;
        Ok(found.into_iter().map(|node| node as usize).collect())
    }

    /// Every file that was read for it, so that a program can refuse to overwrite them. They are not saved.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.files
    }

    /// What the reader noticed and let pass, as sentences for the user. They are not saved.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub(crate) fn ends(&self) -> [&[u32]; 2] {
        self.0.ends()
    }
}

impl Serialize for GraphData {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.check_is_whole().map_err(serde::ser::Error::custom)?;
        self.0.serialize(serializer)
    }
}

fn checked<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Graphs, D::Error> {
    let graphs = Graphs::deserialize(deserializer)?;
    graphs.check().map_err(serde::de::Error::custom)?;
    Ok(graphs)
}
