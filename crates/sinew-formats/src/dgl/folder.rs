//! The folders of DGL's `CSVDataset`: tables of nodes, edges and graphs, which `meta.yaml` names.

use std::path::{Component, Path};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::{ColumnExt, Interner, TableExt, look_up};
use sinew_table::{DataColumn, Role, Table};

use super::META;
use super::meta::{DglMeta, TableMeta};
use crate::ReadOptions;
use crate::numeric::required;
use crate::text::head;
use crate::text::sheet::Sheet;
use crate::typed::draft::{RelationDraft, TypeDraft, TypedDraft};

pub fn read(folder: &Path, options: &ReadOptions) -> Result<TypedDraft> {
    let meta_path = folder.join(META);
    let meta = DglMeta::read(&meta_path).map_err(|error| error.in_file(meta_path))?;
    let mut warnings = Vec::new();
    let mut read = |table| read_table(folder, table, meta.separator, options, &mut warnings);

    let mut node_tables = Vec::new();
    let mut node_graphs = Vec::new();
    for (_, file) in &meta.node_types {
        let mut table = read(file)?;
        // A folder of one graph needs no columns of graph ids.
        node_graphs.push(remove(&mut table, &file.graph_id_field).ok());
        node_tables.push(table);
    }
    let mut graphs = match &meta.graphs {
        Some(file) => read(file)?,
        None => mentioned_graphs(&node_graphs)?,
    };
    let id_field = meta
        .graphs
        .as_ref()
        .map(|graphs| graphs.graph_id_field.as_str());
    let graph_ids = graphs.assign(Role::Id, id_field)?.unique_ids()?;
    let graph_of = |column: Option<&DataColumn>, rows, file: &TableMeta| match column {
        Some(column) => look_up(&graph_ids, column, "the table of graphs"),
        None if graph_ids.len() == 1 => Ok(vec![0; rows]),
        None => Err(error!(
            Format,
            "there are {} graphs, but the nodes have no {} column in the first row",
            graph_ids.len(),
            file.graph_id_field
        )
        .in_file(folder.join(&file.file_name))),
    };

    let mut node_types = Vec::new();
    let mut node_rows = Vec::new();
    for (at, mut table) in node_tables.into_iter().enumerate() {
        let (name, file) = &meta.node_types[at];
        let graph_of = graph_of(node_graphs[at].as_ref(), table.num_rows(), file)?;
        let ids = table.assign(Role::Id, Some(&file.node_id_field))?;
        node_rows.push(NodeRows::new(ids, &graph_of, &file.file_name)?);
        node_types.push(TypeDraft {
            name: name.clone(),
            table,
            graph_of,
        });
    }

    let mut relations = Vec::new();
    for relation in &meta.relations {
        let file = &relation.file;
        let [src_type, dst_type] = relation.types;
        let mut table = read(file)?;
        let has_graph_ids = node_graphs[src_type].is_some();
        let edge_graphs = has_graph_ids
            .then(|| remove(&mut table, &file.graph_id_field))
            .transpose()?;
        let graph_of = graph_of(edge_graphs.as_ref(), table.num_rows(), file)?;
        let src = node_rows[src_type].find(&remove(&mut table, &file.src_id_field)?, &graph_of)?;
        let dst = node_rows[dst_type].find(&remove(&mut table, &file.dst_id_field)?, &graph_of)?;
        relations.push(RelationDraft {
            name: relation.name.clone(),
            types: relation.types,
            ends: [src, dst],
            table,
        });
    }
    Ok(TypedDraft {
        node_types,
        relations,
        graphs,
        warnings,
        ..TypedDraft::default()
    })
}

fn read_table(
    folder: &Path,
    meta: &TableMeta,
    separator: Option<u8>,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let name = &meta.file_name;
    ensure!(
        !name.is_empty(),
        Format,
        "a table in {META} has no file_name"
    );
    let stays_inside = Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(
        stays_inside,
        Format,
        "{META} names {name:?}, which is outside the folder"
    );
    let path = required(folder.join(name))?;
    let separator = separator.unwrap_or_else(|| header_separator(&path));
    let sheet = Sheet::open_plain(&path, separator, options);
    let table = sheet.and_then(|sheet| sheet.into_table(warnings));
    match table {
        Ok(table) if table.columns().is_empty() => {
            Err(error!(Format, "the file is empty").in_file(path))
        }
        table => table.map_err(|error| error.in_file(path)),
    }
}

/// DGL's default is the comma, but a spreadsheet may have saved the file again with its own separator.
fn header_separator(path: &Path) -> u8 {
    let head = head(path);
    let header = head.lines().next().unwrap_or_default();
    header
        .bytes()
        .find(|byte| b",;\t|".contains(byte))
        .unwrap_or(b',')
}

fn remove(table: &mut Table, name: &str) -> Result<DataColumn> {
    let at = table.position(name)?;
    Ok(table.columns_mut().remove(at))
}

/// A table of the graphs that the nodes name, or of one graph if they name none.
fn mentioned_graphs(node_graphs: &[Option<DataColumn>]) -> Result<Table> {
    if node_graphs.iter().all(Option::is_none) {
        return Ok(Table::of(DataColumn::from_texts("graph_id", ["0"])));
    }
    let mut ids = Interner::default();
    for column in node_graphs.iter().flatten() {
        for id in column.texts()? {
            ids.intern(&id)?;
        }
    }
    Ok(Table::of(DataColumn::from_texts(
        "graph_id",
        ids.texts.iter(),
    )))
}

/// The row of each node, by its graph and its id, which is unique only within that graph.
struct NodeRows<'a> {
    keys: Interner,
    file_name: &'a str,
}

impl<'a> NodeRows<'a> {
    fn new(ids: &DataColumn, graph_of_node: &[u32], file_name: &'a str) -> Result<Self> {
        let mut keys = Interner::default();
        for (row, (id, graph)) in ids.texts()?.zip(graph_of_node).enumerate() {
            if let (first, false) = keys.intern(&format!("{graph} {id}"))? {
                return Err(ids.repeated_id(row, first as usize));
            }
        }
        Ok(Self { keys, file_name })
    }

    fn find(&self, ends: &DataColumn, graph_of_edge: &[u32]) -> Result<Vec<u32>> {
        let mut rows = Vec::new();
        for (edge, (id, graph)) in ends.texts()?.zip(graph_of_edge).enumerate() {
            let unknown = || {
                ends.error_at(
                    edge,
                    format_args!("the node {id:?} is not in its graph in {}", self.file_name),
                )
            };
            rows.push(
                self.keys
                    .find(&format!("{graph} {id}"))
                    .ok_or_else(unknown)?,
            );
        }
        Ok(rows)
    }
}
