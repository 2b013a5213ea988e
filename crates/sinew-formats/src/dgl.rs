//! The folders of DGL's `CSVDataset`: `meta.yaml` names the files of nodes, edges and graphs, and their id columns.

use std::collections::HashMap;
use std::path::{Component, Path};

use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::{ColumnExt, Draft, Interner, TableExt, look_up};
use sinew_table::{DataColumn, Role, Table};

use crate::ReadOptions;
use crate::split::SplitBuilder;
use crate::text::lines::{Lines, excerpt};
use crate::text::sheet::Sheet;

pub const META: &str = "meta.yaml";

/// The values under `node_data`, `edge_data` and `graph_data`, by section and key.
struct Meta(HashMap<(String, String), String>);

impl Meta {
    /// The file is a fixed, flat shape of YAML, so each line is a key with its value.
    fn read(path: &Path) -> Result<Self> {
        let mut values = HashMap::new();
        let mut section = String::new();
        Lines::for_each(path, |line, _| {
            let line = line.split(" #").next().unwrap_or(line);
            let Some((key, value)) = line.trim_start_matches(['-', ' ']).split_once(':') else {
                return Ok(());
            };
            let value = value.trim().trim_matches(['"', '\'']);
            if matches!(key, "node_data" | "edge_data" | "graph_data") {
                ensure!(
                    matches!(value, "" | "null"),
                    Unsupported,
                    "write {key} as a block, one key a line, not {:?}",
                    excerpt(value)
                );
                section = key.to_owned();
            } else if values
                .insert((section.clone(), key.to_owned()), value.to_owned())
                .is_some()
                && key == "file_name"
            {
                bail!(
                    Unsupported,
                    "{section} names several files; graphs with several node or edge types are not supported"
                );
            }
            Ok(())
        })?;
        Ok(Self(values))
    }

    fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.0
            .get(&(section.to_owned(), key.to_owned()))
            .map(String::as_str)
    }

    /// The name of the column that holds `id`, such as `src_id`.
    fn field<'a>(&'a self, section: &str, id: &'a str) -> &'a str {
        self.get(section, &format!("{id}_field")).unwrap_or(id)
    }
}

pub fn read(folder: &Path, options: &ReadOptions) -> Result<Draft> {
    let meta = Meta::read(&folder.join(META))?;
    let mut warnings = Vec::new();
    let mut table = |section: &str| {
        let name = meta
            .get(section, "file_name")
            .ok_or_else(|| error!(Format, "{META} names no file for {section}"))?;
        let stays_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            stays_inside,
            Format,
            "{META} names {name:?}, which is outside the folder"
        );
        let path = crate::numeric::required(folder.join(name))?;
        let table = Sheet::open_plain(&path, b',', options)
            .and_then(|sheet| sheet.into_table(&mut warnings));
        table.map_err(|error: Error| error.in_file(path))
    };
    let mut nodes = table("node_data")?;
    let mut edges = table("edge_data")?;
    let listed_graphs = meta
        .get("graph_data", "file_name")
        .map(|_| table("graph_data"))
        .transpose()?;

    let node_graphs = remove(&mut nodes, meta.field("node_data", "graph_id")).ok();
    let edge_graphs = node_graphs
        .as_ref()
        .map(|_| remove(&mut edges, meta.field("edge_data", "graph_id")))
        .transpose()?;
    let mut graphs = match (listed_graphs, &node_graphs) {
        (Some(graphs), _) => graphs,
        (None, Some(mentioned)) => {
            let mut ids = Interner::default();
            mentioned
                .texts()?
                .try_for_each(|id| ids.intern(&id).map(drop))?;
            Table::of(DataColumn::from_texts("graph_id", ids.texts.iter()))
        }
        (None, None) => Table::of(DataColumn::from_texts("graph_id", ["0"])),
    };
    let graph_ids = graphs
        .assign(Role::Id, Some(meta.field("graph_data", "graph_id")))?
        .unique_ids()?;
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

    // A node's id is unique only within its graph.
    let ids = nodes.assign(Role::Id, Some(meta.field("node_data", "node_id")))?;
    let mut known = Interner::default();
    for (row, (id, graph)) in ids.texts()?.zip(&graph_of_node).enumerate() {
        if let (first, false) = known.intern(&format!("{graph} {id}"))? {
            return Err(ids.repeated_id(row, first as usize));
        }
    }
    let [src, dst] = ["src_id", "dst_id"].map(|end| {
        let ends = remove(&mut edges, meta.field("edge_data", end))?;
        let find = |(row, graph): (usize, &u32)| {
            let id = ends.cell(row);
            known.find(&format!("{graph} {id}")).ok_or_else(|| {
                ends.error_at(row, format_args!("the node {id:?} is not in its graph"))
            })
        };
        graph_of_edge
            .iter()
            .enumerate()
            .map(find)
            .collect::<Result<Vec<_>>>()
    });

    [&mut nodes, &mut edges, &mut graphs]
        .into_iter()
        .try_for_each(assign_roles)?;
    let mut draft = Draft::new(nodes, src?, dst?);
    (draft.edges, draft.warnings) = (edges, warnings);
    draft.group(&graph_of_node, graphs)?;
    Ok(draft)
}

fn remove(table: &mut Table, name: &str) -> Result<DataColumn> {
    let at = table.position(name)?;
    Ok(table.columns_mut().remove(at))
}

/// By DGL's custom, `label` is the label, `feat` holds the features, and three masks make the split.
fn assign_roles(table: &mut Table) -> Result<()> {
    let mut split = SplitBuilder::new(table.num_rows());
    for column in table
        .columns_mut()
        .iter_mut()
        .filter(|column| column.role().is_none())
    {
        let Some(first) = column.texts()?.position(|cell| !cell.is_empty()) else {
            continue;
        };
        let name = column.name().to_lowercase();
        if let Some(part) = ["train_mask", "val_mask", "test_mask"]
            .iter()
            .position(|mask| *mask == name)
        {
            for (row, cell) in column.texts()?.enumerate() {
                match cell.to_lowercase().as_str() {
                    "true" | "1" | "1.0" => split
                        .assign(row, part)
                        .map_err(|error| column.error_at(row, error))?,
                    "false" | "0" | "0.0" | "" => {}
                    _ => {
                        return Err(column
                            .error_at(row, format_args!("{:?} is not a boolean", excerpt(&cell))));
                    }
                }
            }
        } else if name == "label" {
            column.set_role(Some(Role::Label));
        } else if name == "feat" || name.starts_with("feat_") {
            column.set_role(Some(Role::Numeric));
            if column.cell(first).contains([',', '[']) {
                let uneven = || {
                    column.error_at(
                        first,
                        "the cells from here on are not all lists of equally many numbers",
                    )
                };
                *column = column.lists_as_block().ok_or_else(uneven)?;
            }
        }
    }
    table.columns_mut().extend(split.into_column());
    Ok(())
}
