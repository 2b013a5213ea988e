//! The folders of DGL's `CSVDataset`: tables of nodes, edges and graphs, which `meta.yaml` names.

mod meta;

use std::path::{Component, Path};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::{ColumnExt, Dense, Draft, Interner, TableExt, Texts, Values, look_up};
use sinew_table::{DataColumn, Role, Table};

use self::meta::{DglMeta, TableMeta};
use crate::ReadOptions;
use crate::detect::head;
use crate::numeric::required;
use crate::split::{SplitBuilder, SplitName, SplitPart};
use crate::text::lines::excerpt;
use crate::text::sheet::Sheet;

pub const META: &str = "meta.yaml";

pub fn read(folder: &Path, options: &ReadOptions) -> Result<Draft> {
    let meta_path = folder.join(META);
    let meta = DglMeta::read(&meta_path).map_err(|error| error.in_file(meta_path))?;
    let mut warnings = Vec::new();
    let mut table = |table| read_table(folder, table, meta.separator, options, &mut warnings);
    let mut nodes = table(&meta.nodes)?;
    let mut edges = table(&meta.edges)?;
    let listed_graphs = meta.graphs.as_ref().map(table).transpose()?;

    // A folder of one graph needs no columns of graph ids.
    let node_graphs = remove(&mut nodes, &meta.nodes.graph_id_field).ok();
    let edge_graphs = match node_graphs {
        Some(_) => Some(remove(&mut edges, &meta.edges.graph_id_field)?),
        None => None,
    };
    let mut graphs = match listed_graphs {
        Some(graphs) => graphs,
        None => mentioned_graphs(node_graphs.as_ref())?,
    };
    let id_field = meta
        .graphs
        .as_ref()
        .map(|graphs| graphs.graph_id_field.as_str());
    let graph_ids = graphs.assign(Role::Id, id_field)?.unique_ids()?;
    let graph_of = |column: Option<DataColumn>, rows| match column {
        Some(column) => look_up(&graph_ids, &column, "the table of graphs"),
        None if graph_ids.len() == 1 => Ok(vec![0; rows]),
        None => Err(error!(
            Format,
            "there are {} graphs, but the nodes have no graph_id column",
            graph_ids.len()
        )),
    };
    let graph_of_node = graph_of(node_graphs, nodes.num_rows())?;
    let graph_of_edge = graph_of(edge_graphs, edges.num_rows())?;

    let ids = nodes.assign(Role::Id, Some(&meta.nodes.node_id_field))?;
    let rows = NodeRows::new(ids, &graph_of_node)?;
    let src = rows.find(
        &remove(&mut edges, &meta.edges.src_id_field)?,
        &graph_of_edge,
    )?;
    let dst = rows.find(
        &remove(&mut edges, &meta.edges.dst_id_field)?,
        &graph_of_edge,
    )?;

    for table in [&mut nodes, &mut edges, &mut graphs] {
        assign_roles(table)?;
    }
    let mut draft = Draft::new(nodes, src, dst);
    draft.edges = edges;
    draft.warnings = warnings;
    draft.group(&graph_of_node, graphs)?;
    Ok(draft)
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
    table.map_err(|error| error.in_file(path))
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
fn mentioned_graphs(node_graphs: Option<&DataColumn>) -> Result<Table> {
    let Some(node_graphs) = node_graphs else {
        return Ok(Table::of(DataColumn::from_texts("graph_id", ["0"])));
    };
    let mut ids = Interner::default();
    for id in node_graphs.texts()? {
        ids.intern(&id)?;
    }
    Ok(Table::of(DataColumn::from_texts(
        "graph_id",
        ids.texts.iter(),
    )))
}

/// The row of each node, by its graph and its id, which is unique only within that graph.
struct NodeRows(Interner);

impl NodeRows {
    fn new(ids: &DataColumn, graph_of_node: &[u32]) -> Result<Self> {
        let mut keys = Interner::default();
        for (row, (id, graph)) in ids.texts()?.zip(graph_of_node).enumerate() {
            if let (first, false) = keys.intern(&format!("{graph} {id}"))? {
                return Err(ids.repeated_id(row, first as usize));
            }
        }
        Ok(Self(keys))
    }

    fn find(&self, ends: &DataColumn, graph_of_edge: &[u32]) -> Result<Vec<u32>> {
        let mut rows = Vec::new();
        for (edge, (id, graph)) in ends.texts()?.zip(graph_of_edge).enumerate() {
            let unknown =
                || ends.error_at(edge, format_args!("the node {id:?} is not in its graph"));
            rows.push(self.0.find(&format!("{graph} {id}")).ok_or_else(unknown)?);
        }
        Ok(rows)
    }
}

/// By DGL's custom, `label` is the label, `feat` holds the features, and three masks make the split.
fn assign_roles(table: &mut Table) -> Result<()> {
    let mut split = SplitBuilder::new(table.num_rows());
    let mut unclear_masks = Vec::new();
    for column in table.columns_mut() {
        if column.role().is_some() || column.is_block() {
            continue;
        }
        // Some writers emit every customary column, and leave the unused ones empty.
        let Some(first_filled) = column.texts()?.position(|cell| !cell.is_empty()) else {
            continue;
        };
        let name = column.name().to_lowercase();
        match SplitName::parse(column.name()) {
            Some(SplitName::Mask(part)) => read_mask(column, part, &mut split)?,
            Some(SplitName::Unclear) if name.contains("mask") => {
                unclear_masks.push(column.name().to_owned())
            }
            _ if name == "label" => column.set_role(Some(Role::Label)),
            _ if name == "feat" || name.starts_with("feat_") => {
                if column.cell(first_filled).contains([',', '[']) {
                    *column = flattened_lists(column, first_filled)?;
                }
                column.set_role(Some(Role::Numeric));
            }
            _ => {}
        }
    }
    for name in unclear_masks {
        split.check_can_ignore(&name)?;
    }
    table.columns_mut().extend(split.into_column());
    Ok(())
}

fn read_mask(column: &DataColumn, part: SplitPart, split: &mut SplitBuilder) -> Result<()> {
    for (row, cell) in column.texts()?.enumerate() {
        match cell.to_lowercase().as_str() {
            "true" | "1" | "1.0" => split
                .assign(row, part)
                .map_err(|error| column.error_at(row, error))?,
            "false" | "0" | "0.0" | "" => {}
            _ => {
                return Err(
                    column.error_at(row, format_args!("{:?} is not a boolean", excerpt(&cell)))
                );
            }
        }
    }
    Ok(())
}

/// A block from cells that are Python lists or tuples of numbers. Nested ones are flattened.
fn flattened_lists(column: &DataColumn, first_filled: usize) -> Result<DataColumn> {
    let cells: Texts = column
        .texts()?
        .map(|cell| cell.replace(['[', ']', '(', ')'], ""))
        .collect();
    let uneven = || {
        column.error_at(
            first_filled,
            "the cells from here on are not all lists of equally many numbers",
        )
    };
    let block = Dense::from_lists(&cells).ok_or_else(uneven)?;
    let block = DataColumn::block(column.name(), Values::Dense(block));
    let block = block.map_err(|error| column.origin().name_file(error))?;
    Ok(block.with_origin(column.origin().clone()))
}
