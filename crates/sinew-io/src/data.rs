//! The one type that every graph reader gives.

pub(crate) mod blocks;
pub(crate) mod column;
pub(crate) mod draft;
pub(crate) mod listed;
mod merge;
pub(crate) mod numbers;
pub(crate) mod options;
pub(crate) mod origin;
pub(crate) mod table;
pub(crate) mod texts;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sinew_index::GraphIndex;
use sinew_index::internal::{End, ends};
use sinew_storage::internal::{ensure, error, out_of_range};
use sinew_storage::{Error, Result};

use self::column::{DataColumn, Role};
use self::draft::Draft;
use self::listed::{EdgeColumns, EdgeEnds};
use self::options::ReadOptions;
use self::table::Table;

/// One graph or many, as a file describes them: edges, ids as text, and tables of nodes, edges and graphs.
///
/// Nodes and edges are numbered through all graphs, one graph after another. Nothing is scaled or encoded.
/// [`read_graphs`](crate::read_graphs) makes one from files, and [`from_tables`](Self::from_tables) from memory.
///
/// ```
/// # use sinew_io::{DataColumn, GraphData, ReadOptions, Table};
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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GraphData(#[serde(deserialize_with = "checked")] pub(crate) Parts);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "GraphData")]
pub(crate) struct Parts {
    index: GraphIndex,
    nodes: Table,
    edges: Table,
    graphs: Table,
    /// The first node and edge of each graph, and then the totals.
    starts: Vec<[usize; 2]>,
    directed: bool,
    trees: bool,
    #[serde(skip)]
    end_names: Option<[String; 2]>,
    #[serde(skip)]
    merged: usize,
    #[serde(skip)]
    warnings: Vec<String>,
}

impl GraphData {
    /// One graph from a table of edges and, if given, a table of nodes, as if both had been read from files.
    ///
    /// # Errors
    /// A blank or repeated id, an edge to a node that `nodes` lacks, an unknown column or a bad weight.
    pub fn from_tables(
        edges: &Table,
        nodes: Option<&Table>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let names: Vec<_> = edges.columns.iter().map(DataColumn::name).collect();
        let layout = EdgeColumns::find(&names, options)?;
        let [source, target] = layout.ends.map(|at| &edges.columns[at]);
        let mut listed = EdgeEnds::default();
        for (row, (from, to)) in source.texts()?.zip(target.texts()?).enumerate() {
            listed
                .push(&from, &to, 0)
                .map_err(|error| source.origin.locate(row, error))?;
        }
        let mut draft = listed.into_draft();
        draft.end_names = Some([source.name.clone(), target.name.clone()]);
        draft.edges.columns.extend(
            layout
                .others()
                .map(|at| layout.with_role(at, edges.columns[at].clone())),
        );
        draft.finish(nodes.cloned(), options)
    }

    /// Cuts one graph into many. The node column `column` names each node's graph, by the id in the first column of
    /// `graphs`, which becomes the table of graphs. Nodes and edges are reordered by graph.
    ///
    /// # Errors
    /// A repeated or unknown graph id, or an edge between two graphs.
    pub fn into_graphs(self, column: &str, graphs: &Table) -> Result<Self> {
        let mut graphs = graphs.clone();
        let ids = graphs.assign(Role::Id, None)?.unique_ids()?;
        let graph_of = draft::look_up(&ids, self.nodes().column(column)?, "the table of graphs")?;
        let Parts {
            directed, merged, ..
        } = self.0;
        let mut draft = Draft::from(self);
        draft.group(&graph_of, graphs)?;
        Ok(Self(Parts {
            merged,
            ..draft.into_parts(directed)?
        }))
    }

    /// The number of graphs.
    pub fn num_graphs(&self) -> usize {
        self.0.graphs.rows
    }

    /// The number of nodes in all graphs.
    pub fn num_nodes(&self) -> usize {
        self.0.nodes.rows
    }

    /// The number of edges in all graphs. An undirected edge counts once.
    pub fn num_edges(&self) -> usize {
        self.0.edges.rows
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
        let found = draft::look_up(&self.node_ids().unique_ids()?, ids, "the graph")?;
        Ok(found.into_iter().map(|node| node as usize).collect())
    }

    /// What the reader noticed and let pass, as sentences for the user. They are not saved.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub(crate) fn ends(&self) -> [&[u32]; 2] {
        [End::Src, End::Dst].map(|end| ends(&self.0.index, end))
    }
}

fn ids(table: &Table) -> &DataColumn {
    table
        .by_role(Role::Id)
        .next()
        .expect("tables of nodes and graphs have ids")
}

fn checked<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Parts, D::Error> {
    let data = GraphData(Parts::deserialize(deserializer)?);
    check(&data).map_err(|error: Error| serde::de::Error::custom(error))?;
    Ok(data.0)
}

fn check(data: &GraphData) -> Result<()> {
    let Parts {
        index,
        nodes,
        edges,
        graphs,
        starts,
        ..
    } = &data.0;
    let totals = [nodes.rows, edges.rows];
    let fits = !index.is_bipartite() && [index.num_nodes(), index.num_edges()] == totals;
    ensure!(
        fits,
        Format,
        "the tables do not have a row for each node and edge"
    );
    for table in [nodes, graphs] {
        table
            .by_role(Role::Id)
            .next()
            .ok_or_else(|| error!(Format, "a table has no ids"))?
            .check_single()?;
    }
    let spans =
        starts.len() == graphs.rows + 1 && starts[0] == [0, 0] && starts.last() == Some(&totals);
    let rises = starts.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]);
    ensure!(
        spans && rises,
        Format,
        "the graphs do not span the nodes and edges"
    );
    for graph in 0..graphs.rows {
        let nodes = data.graph_nodes(graph)?;
        let edges = data.graph_edges(graph)?;
        let inside = |ends: &&[u32]| {
            ends[edges.clone()]
                .iter()
                .all(|&node| nodes.contains(&(node as usize)))
        };
        ensure!(
            data.ends().iter().all(inside),
            Format,
            "an edge of graph {graph} leaves it"
        );
    }
    Ok(())
}
