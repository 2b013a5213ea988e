//! What a reader finds, and the steps that all formats share: grouping, weights, direction and merging.

use std::sync::Arc;

use sinew_index::internal::from_parts;
use sinew_storage::Result;
use sinew_storage::internal::{bail, error};

use crate::column::{ColumnExt, DataColumn, Role, Values};
use crate::graphs::{Graphs, ids};
use crate::limits::next_number;
use crate::merge::Merged;
use crate::options::{GraphOptions, Merging};
use crate::rows::{new_rows, stable_order};
use crate::table::{Table, TableExt};
use crate::texts::Interner;
use crate::words::excerpt;

/// Graphs with their edges as listed.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The source of each edge, as a row of `nodes`.
    pub src: Vec<u32>,
    /// The target of each edge, as a row of `nodes`.
    pub dst: Vec<u32>,
    /// A row for each node, with a column of ids.
    pub nodes: Table,
    /// A row for each edge.
    pub edges: Table,
    /// A row for each graph, with a column of ids.
    pub graphs: Table,
    /// The first node and edge of each graph and then the totals, once there are several graphs.
    pub starts: Option<Vec<[usize; 2]>>,
    /// Whether the edges are directed, if the file says.
    pub declared: Option<bool>,
    /// Whether the graphs are trees.
    pub trees: bool,
    /// The names of the two id columns, if the edges came from a table with a header.
    pub end_names: Option<[String; 2]>,
    /// Where the two id columns stood, if the edges came from a table.
    pub end_positions: Option<[usize; 2]>,
    /// The names of the node types, if there are known to be one or two.
    pub type_names: Vec<String>,
    /// The name of the graphs' column that they were parsed from, if they are molecules.
    pub smiles: Option<String>,
    /// Whether this is a plain list of edges, whose only nodes are those that it mentions.
    pub is_edge_list: bool,
    /// Whether an edge that is listed twice happened twice. In an array of edges, it is only the other direction.
    pub repeats_are_events: bool,
    /// How many events each edge stands for, if edges have been merged before.
    pub counts: Option<Vec<u32>>,
    /// What the reader noticed and let pass.
    pub warnings: Vec<String>,
}

impl Draft {
    /// One graph, whose node table has a column of ids.
    pub fn new(nodes: Table, src: Vec<u32>, dst: Vec<u32>) -> Self {
        Self {
            nodes,
            edges: Table::with_rows(src.len()),
            graphs: Table::of(DataColumn::numbered(0, 1)),
            src,
            dst,
            starts: None,
            declared: None,
            trees: false,
            end_names: None,
            end_positions: None,
            type_names: Vec::new(),
            smiles: None,
            is_edge_list: false,
            repeats_are_events: true,
            counts: None,
            warnings: Vec::new(),
        }
    }

    /// The id of each node.
    pub fn node_ids(&self) -> &DataColumn {
        ids(&self.nodes)
    }

    /// Makes many graphs, given the row of `graphs` for each node, and puts nodes and edges in their order.
    pub fn group(&mut self, graph_of: &[u32], graphs: Table) -> Result<()> {
        let mut starts = vec![[0, 0]; graphs.rows + 1];
        for &graph in graph_of {
            starts[graph as usize + 1][0] += 1;
        }
        for (&src, &dst) in self.src.iter().zip(&self.dst) {
            if graph_of[src as usize] != graph_of[dst as usize] {
                let [src, dst] =
                    [src, dst].map(|node| excerpt(&self.node_ids().cell(node as usize)));
                bail!(
                    Format,
                    "the edge from {src:?} to {dst:?} joins two different graphs"
                );
            }
            starts[graph_of[src as usize] as usize + 1][1] += 1;
        }
        for graph in 0..graphs.rows {
            starts[graph + 1] = [0, 1].map(|part| starts[graph][part] + starts[graph + 1][part]);
        }

        if let Some(order) = stable_order(self.src.len(), |edge| graph_of[self.src[edge] as usize])
        {
            self.keep_edges(&order)?;
        }
        if let Some(order) = stable_order(graph_of.len(), |node| graph_of[node]) {
            self.renumber(&new_rows(&order, order.len()));
            self.nodes = self.nodes.take(&order)?;
        }
        self.graphs = graphs;
        self.starts = Some(starts);
        Ok(())
    }

    pub(crate) fn renumber(&mut self, new_of: &[u32]) {
        for node in self.src.iter_mut().chain(&mut self.dst) {
            *node = new_of[*node as usize];
        }
    }

    pub(crate) fn keep_edges(&mut self, kept: &[u32]) -> Result<()> {
        for values in [&mut self.src, &mut self.dst]
            .into_iter()
            .chain(&mut self.counts)
        {
            *values = kept.iter().map(|&edge| values[edge as usize]).collect();
        }
        self.edges = self.edges.take(kept)?;
        Ok(())
    }

    /// Applies the options that all formats share, and merges the edges of an undirected graph.
    ///
    /// If merging lost cells of the edge table, the same graphs with every row as listed come second.
    pub fn finish(mut self, options: &GraphOptions) -> Result<(Graphs, Option<Graphs>)> {
        let listed = next_number(self.src.len())? as usize;
        for table in [&mut self.nodes, &mut self.edges, &mut self.graphs] {
            table.apply_conventions(options);
        }
        self.name_types(options)?;
        // A list of edges has assigned these already, because positions in it count the two ends.
        let roles = [
            (Role::Weight, "weight", &options.weight),
            (Role::Relation, "relation", &options.relation),
        ];
        for (role, option, name) in roles {
            if let Some(name) = name.as_deref().filter(|_| !self.is_edge_list) {
                self.edges
                    .assign(role, Some(name))
                    .map_err(|error| error.in_option(option))?;
            }
        }
        self.parse_weights()?;
        if let Some(name) = &options.time {
            self.assign_times(name)
                .map_err(|error| error.in_option("time"))?;
        }
        let directed = options.directed.or(self.declared).unwrap_or(false);
        // With times nothing is merged, since a merged edge would count events from after its own time.
        let mut columns = self.edges.columns.iter().chain(&self.nodes.columns);
        let is_timed = columns.any(|column| column.role == Some(Role::Time));
        if directed || is_timed || options.merging == Merging::None {
            return Ok((self.into_graphs(directed)?, None));
        }
        let mut roles = self.edges.columns.iter().map(|column| column.role);
        let has_cells = roles.any(|role| !matches!(role, Some(Role::Weight | Role::Relation)));
        let as_listed =
            ((has_cells || options.keeps_listed) && self.repeats_are_events).then(|| self.clone());
        self.merge(options.merging)?;
        let merged = listed - self.src.len();
        let as_listed = as_listed.filter(|_| merged > 0);
        let as_listed = as_listed.map(|draft| draft.into_graphs(directed));
        let graphs = Graphs {
            merged,
            ..self.into_graphs(directed)?
        };
        Ok((graphs, as_listed.transpose()?))
    }

    fn name_types(&mut self, options: &GraphOptions) -> Result<()> {
        let names = options.type_names()?;
        if self.type_names.len() == 2 || names.is_empty() {
            return Ok(());
        }
        if names.len() == 2 {
            let error = error!(
                Input,
                "only the ends of an edge list or a matrix can be given two types"
            );
            return Err(error.in_option("node_types"));
        }
        self.type_names = vec![names[0].to_owned()];
        Ok(())
    }

    fn weight_column(&self) -> Option<usize> {
        self.edges
            .columns
            .iter()
            .position(|column| column.role == Some(Role::Weight))
    }

    fn parse_weights(&mut self) -> Result<()> {
        let Some(at) = self.weight_column() else {
            return Ok(());
        };
        let column = &mut self.edges.columns[at];
        let weights = column.quantities()?;
        if let Some(row) = weights.iter().position(|weight| weight.is_nan()) {
            return Err(column.error_at(row, "the weight is blank"));
        }
        column.values = Arc::new(Values::Numbers(weights));
        Ok(())
    }

    /// Makes one edge of all that have the same two ends and the same relation.
    fn merge(&mut self, merging: Merging) -> Result<()> {
        let mut merged = Merged::of(self.nodes.rows, &self.src, &self.dst);
        if let Some(relations) = self.edges.by_role(Role::Relation).next() {
            let mut names = Interner::default();
            let numbers = relations.texts()?.map(|name| Ok(names.intern(&name)?.0));
            merged = merged.split_by(&numbers.collect::<Result<Vec<_>>>()?);
        }
        if merged.kept.len() == self.src.len() {
            return Ok(());
        }
        let has_events = self.repeats_are_events && !merged.only_mirrors(&self.src, &self.dst);
        if merging == Merging::Lossless && (has_events || !self.merged_rows_agree(&merged)) {
            return Ok(());
        }

        let earlier_counts = self.counts.take();
        let means = self
            .weight_column()
            .and_then(|at| match self.edges.columns[at].values() {
                Values::Numbers(weights) => Some((at, merged.means(weights))),
                _ => None,
            });
        self.keep_edges(&merged.kept)?;
        if let Some((at, means)) = means {
            self.edges.columns[at].values = Arc::new(Values::Numbers(means));
        }
        for [_, first_edge] in self.starts.iter_mut().flatten() {
            *first_edge = merged
                .kept
                .partition_point(|&edge| (edge as usize) < *first_edge);
        }
        if has_events || earlier_counts.is_some() {
            self.counts = Some(merged.counts(earlier_counts.as_deref()));
        }
        Ok(())
    }

    /// Whether every edge has the same cells as the one that it would be merged into.
    fn merged_rows_agree(&self, merged: &Merged) -> bool {
        let agrees = |column: &DataColumn| {
            merged
                .twins()
                .all(|(edge, first)| column.rows_are_equal(edge, first))
        };
        self.edges.columns.iter().all(agrees)
    }

    pub(crate) fn into_graphs(self, directed: bool) -> Result<Graphs> {
        let totals = [self.nodes.rows, self.edges.rows];
        Ok(Graphs {
            index: from_parts(totals[0], totals[0], false, self.src, self.dst)?,
            nodes: self.nodes,
            edges: self.edges,
            graphs: self.graphs,
            starts: self.starts.unwrap_or_else(|| vec![[0, 0], totals]),
            directed,
            trees: self.trees,
            counts: self.counts,
            type_names: self.type_names,
            smiles: self.smiles,
            end_names: self.end_names,
            end_positions: self.end_positions,
            merged: 0,
            files: Vec::new(),
            warnings: self.warnings,
        })
    }
}

impl Graphs {
    /// Cuts one graph into the rows of `graphs`, whose ids the node column `column` holds.
    pub fn split(self, column: &str, graphs: &Table) -> Result<Self> {
        let mut graphs = graphs.clone();
        let ids = graphs.assign(Role::Id, None)?;
        ids.check_no_blank_id()?;
        let ids = ids.unique_ids()?;
        let graph_of = look_up(&ids, self.nodes.column(column)?, "the table of graphs")?;
        let Self {
            directed, merged, ..
        } = self;
        let files = self.files.clone();
        let mut draft = Draft::from(self);
        draft.group(&graph_of, graphs)?;
        Ok(Self {
            merged,
            files,
            ..draft.into_graphs(directed)?
        })
    }
}

impl From<Graphs> for Draft {
    fn from(data: Graphs) -> Self {
        let [src, dst] = data.ends().map(<[u32]>::to_vec);
        Self {
            edges: data.edges,
            graphs: data.graphs,
            starts: Some(data.starts),
            declared: Some(data.directed),
            trees: data.trees,
            end_names: data.end_names,
            end_positions: data.end_positions,
            type_names: data.type_names,
            smiles: data.smiles,
            counts: data.counts,
            warnings: data.warnings,
            ..Self::new(data.nodes, src, dst)
        }
    }
}

/// The number of each cell of `column` among `known`, the ids of `place`.
pub fn look_up(known: &Interner, column: &DataColumn, place: &str) -> Result<Vec<u32>> {
    let unknown = |row, id: &str| {
        column.error_at(
            row,
            format_args!("the id {:?} is not in {place}", excerpt(id)),
        )
    };
    let cells = column.texts()?.enumerate();
    cells
        .map(|(row, id)| known.find(&id).ok_or_else(|| unknown(row, &id)))
        .collect()
}
