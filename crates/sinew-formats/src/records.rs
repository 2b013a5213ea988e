//! Nodes and edges that come one at a time, each with attributes of its own choosing, as in GraphML and JSON.

use std::path::Path;
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::{
    ColumnExt, Draft, Interner, Notation, Origin, TableExt, Texts, check_implied, next_number,
};
use sinew_table::{DataColumn, Role, Table};

use crate::limits::MAX_COLUMNS;
use crate::text::lines::excerpt;

#[derive(Default)]
pub struct Attribute {
    pub default: String,
    /// Whether some value was anything but a boolean.
    is_mixed: bool,
    rows: Vec<u32>,
    cells: Texts,
}

/// The attributes of the nodes, the edges or the graphs.
pub struct Attributes {
    names: Interner,
    columns: Vec<Attribute>,
    origin: Origin,
    pub rows: usize,
    values: usize,
}

impl Attributes {
    fn new(path: &Path) -> Self {
        Self {
            names: Interner::default(),
            columns: Vec::new(),
            origin: Origin::new(path),
            rows: 0,
            values: 0,
        }
    }

    pub fn add_row(&mut self, line: u64) -> Result<u32> {
        self.origin.push(line);
        self.rows += 1;
        next_number(self.rows - 1)
    }

    pub fn column(&mut self, name: &str) -> Result<&mut Attribute> {
        let (at, is_new) = self.names.intern(name)?;
        ensure!(
            self.names.len() <= MAX_COLUMNS,
            Limit,
            "there are more than {MAX_COLUMNS} different attributes"
        );
        self.columns.extend(is_new.then(Attribute::default));
        Ok(&mut self.columns[at as usize])
    }

    pub fn set(&mut self, row: u32, name: &str, cell: &str, is_boolean: bool) -> Result<()> {
        self.values += 1;
        let column = self.column(name)?;
        column.is_mixed |= !is_boolean && !cell.is_empty();
        column.rows.push(row);
        column.cells.push(cell);
        Ok(())
    }

    fn into_table(self, ids: Option<Texts>) -> Result<Table> {
        let Self {
            names,
            columns,
            origin,
            rows,
            values,
        } = self;
        // Every row gets a copy of the default, so a long default counts as several cells.
        let cells_per_row: usize = columns
            .iter()
            .map(|column| 1 + column.default.len() / 64)
            .sum();
        check_implied("cells", rows.saturating_mul(cells_per_row), rows + values)?;
        let origin = Arc::new(origin);
        let has_ids = ids.is_some();
        let mut table = Table::with_rows(rows);
        table.columns_mut().extend(
            ids.map(|ids| DataColumn::written("id", ids, Notation::Point).with_role(Role::Id)),
        );
        for (name, attribute) in names.texts.iter().zip(&columns) {
            let mut cells = vec![attribute.default.as_str(); rows];
            attribute
                .rows
                .iter()
                .zip(attribute.cells.iter())
                .for_each(|(&row, cell)| cells[row as usize] = cell);
            let has_lists = cells
                .iter()
                .all(|cell| cell.is_empty() || cell.starts_with('['));
            let name = if has_ids && name == "id" {
                "data.id"
            } else {
                name
            };
            let notation = if attribute.is_mixed {
                Notation::Unknown
            } else {
                Notation::Boolean
            };
            let column = DataColumn::written(name, cells.into_iter().collect(), notation);
            table.columns_mut().push(
                has_lists
                    .then(|| column.lists_as_block())
                    .flatten()
                    .unwrap_or(column),
            );
        }
        table
            .columns_mut()
            .iter_mut()
            .for_each(|column| column.set_origin(origin.clone()));
        Ok(table)
    }
}

/// Graphs one after another. Within each, edges may come before the nodes that they join.
pub struct Records {
    pub nodes: Attributes,
    pub edges: Attributes,
    pub graphs: Attributes,
    node_ids: Texts,
    graph_ids: Texts,
    graph_of: Vec<u32>,
    src: Vec<u32>,
    dst: Vec<u32>,
    current_nodes: Interner,
    /// The ids that the current graph's edges name, and each edge's ends as positions among them.
    end_ids: Interner,
    current_edges: Vec<[u32; 2]>,
}

impl Records {
    pub fn new(path: &Path) -> Self {
        let [nodes, edges, graphs] = [path; 3].map(Attributes::new);
        Self {
            nodes,
            edges,
            graphs,
            node_ids: Texts::default(),
            graph_ids: Texts::default(),
            graph_of: Vec::new(),
            src: Vec::new(),
            dst: Vec::new(),
            current_nodes: Interner::default(),
            end_ids: Interner::default(),
            current_edges: Vec::new(),
        }
    }

    pub fn begin_graph(&mut self, id: Option<&str>, line: u64) -> Result<u32> {
        let row = self.graphs.add_row(line)?;
        self.graph_ids.push(id.unwrap_or(&row.to_string()));
        Ok(row)
    }

    pub fn add_node(&mut self, id: &str, line: u64) -> Result<u32> {
        let first_row = self.nodes.rows - self.current_nodes.len();
        let (local, is_new) = self.current_nodes.intern(id)?;
        let first = || self.nodes.origin.describe(first_row + local as usize);
        ensure!(
            is_new,
            Format,
            "the id {id:?} is repeated; it is also on {}",
            first()
        );
        self.node_ids.push(id);
        self.graph_of.push(self.graphs.rows as u32 - 1);
        self.nodes.add_row(line)
    }

    pub fn add_edge(&mut self, source: &str, target: &str, line: u64) -> Result<u32> {
        let ends = [
            self.end_ids.intern(source)?.0,
            self.end_ids.intern(target)?.0,
        ];
        self.current_edges.push(ends);
        self.edges.add_row(line)
    }

    /// The ids of the current graph's nodes.
    pub fn node_ids(&self) -> &Interner {
        &self.current_nodes
    }

    /// The different ends of the current graph's edges, as they are written.
    pub fn end_ids(&self) -> impl Iterator<Item = &str> {
        self.end_ids.texts.iter()
    }

    /// Ends a graph whose edges name nodes by their ids.
    pub fn end_graph(&mut self) -> Result<()> {
        self.end_graph_with(Interner::find)
    }

    /// Ends a graph. `find` gives the position among its nodes of the one that an edge names.
    pub fn end_graph_with(&mut self, find: impl Fn(&Interner, &str) -> Option<u32>) -> Result<()> {
        let nodes = std::mem::take(&mut self.current_nodes);
        let end_ids = std::mem::take(&mut self.end_ids).texts;
        let first_row = (self.nodes.rows - nodes.len()) as u32;
        let positions: Vec<_> = end_ids.iter().map(|id| find(&nodes, id)).collect();
        for ends in std::mem::take(&mut self.current_edges) {
            let edge = self.src.len();
            for (end, list) in ends.into_iter().zip([&mut self.src, &mut self.dst]) {
                let Some(position) = positions[end as usize] else {
                    let id = excerpt(end_ids.get(end as usize));
                    let error = error!(
                        NotFound,
                        "an edge names the node {id:?}, which the graph does not list"
                    );
                    return Err(self.edges.origin.locate(edge, error));
                };
                list.push(first_row + position);
            }
        }
        Ok(())
    }

    /// After the last graph has ended. Each edge in `mirrored` is added once more, reversed.
    pub fn into_draft(mut self, mirrored: &[u32]) -> Result<Draft> {
        let mut edges = self.edges.into_table(None)?;
        let mut rows: Vec<u32> = (0..self.src.len() as u32).collect();
        for &edge in mirrored {
            let src = self.src[edge as usize];
            let dst = self.dst[edge as usize];
            if src != dst {
                self.src.push(dst);
                self.dst.push(src);
                rows.push(edge);
            }
        }
        if rows.len() > edges.num_rows() {
            edges = edges.take(&rows)?;
        }
        let mut draft = Draft::new(
            self.nodes.into_table(Some(self.node_ids))?,
            self.src,
            self.dst,
        );
        draft.edges = edges;
        draft.group(
            &self.graph_of,
            self.graphs.into_table(Some(self.graph_ids))?,
        )?;
        Ok(draft)
    }
}
