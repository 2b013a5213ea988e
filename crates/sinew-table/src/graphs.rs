//! One graph or many, with tables of their nodes, edges and graphs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sinew_index::GraphIndex;
use sinew_index::internal::{End, ends};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::column::{ColumnExt, DataColumn, Role};
use crate::edge_columns::EdgeColumns;
use crate::table::Table;

/// What a `GraphData` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "GraphData")]
pub struct Graphs {
    /// The edges of all graphs.
    pub index: GraphIndex,
    /// A row for each node.
    pub nodes: Table,
    /// A row for each edge.
    pub edges: Table,
    /// A row for each graph.
    pub graphs: Table,
    /// The first node and edge of each graph, and then the totals.
    pub starts: Vec<[usize; 2]>,
    /// Whether edges have a direction.
    pub directed: bool,
    /// Whether the graphs are trees.
    pub trees: bool,
    /// How many events each edge stands for, if some stand for several.
    #[serde(default)]
    pub counts: Option<Vec<u32>>,
    /// The names of the node types, if there are known to be one or two.
    #[serde(default)]
    pub type_names: Vec<String>,
    /// The name of the graphs' column that they were parsed from, if they are molecules.
    #[serde(default)]
    pub smiles: Option<String>,
    /// The names of the two id columns that the edges came from.
    #[serde(skip)]
    pub end_names: Option<[String; 2]>,
    /// Where those two columns stood.
    #[serde(skip)]
    pub end_positions: Option<[usize; 2]>,
    /// How many listed edges were merged into others.
    #[serde(skip)]
    pub merged: usize,
    /// What the reader noticed and let pass.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Every file that was read.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

impl Graphs {
    /// The source and the destination of each edge.
    pub fn ends(&self) -> [&[u32]; 2] {
        [End::Src, End::Dst].map(|end| ends(&self.index, end))
    }

    /// The columns of the edges in a list such as `amount,5..7`.
    pub fn select_edge_columns(&self, list: &str) -> Result<Vec<&DataColumn>> {
        let columns = EdgeColumns {
            others: &self.edges,
            end_positions: self.end_positions,
            end_names: self.end_names.as_ref(),
        };
        let positions = columns.select(list)?.into_iter();
        Ok(positions.map(|at| &self.edges.columns[at]).collect())
    }

    /// The labels that the user said are none.
    pub fn unlabelled(&self) -> Option<&[String]> {
        ids(&self.nodes).conventions().unlabelled.as_deref()
    }

    /// Refuses stored data whose parts do not fit each other.
    pub fn check(&self) -> Result<()> {
        let Self {
            index,
            nodes,
            edges,
            graphs,
            starts,
            ..
        } = self;
        let totals = [nodes.rows, edges.rows];
        let counts_fit = self
            .counts
            .as_ref()
            .is_none_or(|counts| counts.len() == edges.rows);
        let fits =
            counts_fit && !index.is_bipartite() && [index.num_nodes(), index.num_edges()] == totals;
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
        let spans = starts.len() == graphs.rows + 1
            && starts[0] == [0, 0]
            && starts.last() == Some(&totals);
        let rises = starts.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]);
        ensure!(
            spans && rises,
            Format,
            "the graphs do not span the nodes and edges"
        );
        for (graph, bounds) in starts.windows(2).enumerate() {
            let nodes = bounds[0][0]..bounds[1][0];
            let edges = bounds[0][1]..bounds[1][1];
            let inside = |ends: &&[u32]| {
                ends[edges.clone()]
                    .iter()
                    .all(|&node| nodes.contains(&(node as usize)))
            };
            ensure!(
                self.ends().iter().all(inside),
                Format,
                "an edge of graph {graph} leaves it"
            );
        }
        Ok(())
    }
}

/// The ids of a table of nodes or graphs.
pub fn ids(table: &Table) -> &DataColumn {
    table
        .by_role(Role::Id)
        .next()
        .expect("tables of nodes and graphs have ids")
}
