//! One graph or many, with tables of their nodes, edges and graphs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sinew_index::GraphIndex;
use sinew_index::internal::{End, ends};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::column::{ColumnExt, DataColumn, Role};
use crate::draft::{Draft, look_up};
use crate::table::{Table, TableExt};

/// What a `GraphData` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "GraphData")]
pub struct Graphs {
    pub index: GraphIndex,
    pub nodes: Table,
    pub edges: Table,
    pub graphs: Table,
    /// The first node and edge of each graph, and then the totals.
    pub starts: Vec<[usize; 2]>,
    pub directed: bool,
    pub trees: bool,
    #[serde(skip)]
    pub end_names: Option<[String; 2]>,
    #[serde(skip)]
    pub merged: usize,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

impl Graphs {
    /// The source and the destination of each edge.
    pub fn ends(&self) -> [&[u32]; 2] {
        [End::Src, End::Dst].map(|end| ends(&self.index, end))
    }

    /// Cuts one graph into the rows of `graphs`, whose ids the node column `column` holds.
    pub fn split(self, column: &str, graphs: &Table) -> Result<Self> {
        let mut graphs = graphs.clone();
        let ids = graphs.assign(Role::Id, None)?.unique_ids()?;
        let graph_of = look_up(&ids, self.nodes.column(column)?, "the table of graphs")?;
        let Self {
            directed, merged, ..
        } = self;
        let mut draft = Draft::from(self);
        draft.group(&graph_of, graphs)?;
        Ok(Self {
            merged,
            ..draft.into_graphs(directed)?
        })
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
