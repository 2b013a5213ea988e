//! The files of DGL's `save_graphs`: graphs with tensors on their nodes and edges, and a dictionary of labels.

mod columns;
mod layout;
mod matrix;
mod stream;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, TableExt, check_implied, excerpt};
use sinew_table::{DataColumn, Role, Table};
use sinew_tensor::internal::from_array;

use self::columns::{Columns, column, numbered};
use self::layout::{SavedFile, SavedGraph};
use self::stream::SavedTensor;
use crate::files;
use crate::split::SplitName;
use crate::typed::draft::{RelationDraft, TypeDraft, TypedDraft};

const MAGIC: [u8; 8] = 0xDD2E_4FF0_46B4_A13F_u64.to_le_bytes();

/// The names under which DGL's own data sets and guides save labels and features. The first that is there counts.
const LABELS: &[&str] = &["label", "labels", "glabel", "graph_label", "graph_labels"];
const FEATURES: &[&str] = &["feat", "feature", "features"];

/// Whether a file starts as those of `save_graphs` do.
pub fn has_magic(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    files::open_bytes(path)
        .is_ok_and(|mut file| file.read_exact(&mut start).is_ok() && start == MAGIC)
}

pub fn read(path: &Path) -> Result<TypedDraft> {
    let mut file = files::open_bytes(path)?;
    let mut bytes = Vec::new();
    file.by_ref()
        .take(MAGIC.len() as u64)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes == MAGIC,
        Format,
        "this is not a file of DGL's save_graphs, or its start is damaged"
    );
    file.read_to_end(&mut bytes)?;

    let SavedFile { graphs, labels } = layout::read(&bytes)?;
    // An id or a feature mostly takes four bytes or more.
    let mut draft = join(graphs, bytes.len() / 4)?;
    for (name, tensor) in labels {
        add_label(&mut draft, name, &tensor)
            .map_err(|error| error.context(format_args!("label {:?}", excerpt(name))))?;
    }
    for table in draft.tables_mut() {
        assign_first(table, LABELS, Role::Label);
        assign_first(table, FEATURES, Role::Numeric);
    }
    Ok(draft)
}

/// Joins the node types and relations of the same name in all graphs. The file holds about `num_values` numbers.
fn join(graphs: Vec<SavedGraph>, num_values: usize) -> Result<TypedDraft> {
    let counts = graphs
        .iter()
        .flat_map(|graph| &graph.node_types)
        .map(|nodes| nodes.count);
    check_implied("nodes", counts.fold(0, usize::saturating_add), num_values)?;
    let mut draft = TypedDraft {
        graphs: Table::of(DataColumn::numbered(0, graphs.len())),
        ..TypedDraft::default()
    };
    let mut type_positions = BTreeMap::new();
    let mut relation_positions = BTreeMap::new();
    let mut node_columns: Vec<Columns> = Vec::new();
    let mut edge_columns: Vec<Columns> = Vec::new();

    for (number, graph) in (0..).zip(graphs) {
        // For each of this graph's types, its position among all types, and the number of its first node.
        let mut places = Vec::new();
        for nodes in graph.node_types {
            let at = *type_positions.entry(nodes.name).or_insert_with(|| {
                draft.node_types.push(TypeDraft {
                    name: nodes.name.to_owned(),
                    table: Table::default(),
                    graph_of: Vec::new(),
                });
                node_columns.push(Columns::default());
                node_columns.len() - 1
            });
            places.push((at, node_columns[at].append(nodes.count, nodes.tensors)?));
            draft.node_types[at]
                .graph_of
                .extend(std::iter::repeat_n(number, nodes.count));
        }
        for relation in graph.relations {
            let types = relation.types.map(|own| places[own].0);
            let at = *relation_positions
                .entry((relation.name, types))
                .or_insert_with(|| {
                    draft.relations.push(RelationDraft {
                        name: relation.name.to_owned(),
                        types,
                        ends: Default::default(),
                        table: Table::default(),
                    });
                    edge_columns.push(Columns::default());
                    edge_columns.len() - 1
                });
            edge_columns[at].append(relation.edges.ends[0].len(), relation.tensors)?;
            for (end, nodes) in relation.edges.ends.into_iter().enumerate() {
                let (_, first) = places[relation.types[end]];
                draft.relations[at].ends[end].extend(nodes.into_iter().map(|node| first + node));
            }
        }
    }

    let blanks = node_columns
        .iter()
        .chain(&edge_columns)
        .map(Columns::num_blanks);
    check_implied(
        "blank cells",
        blanks.fold(0, usize::saturating_add),
        num_values,
    )?;
    for (nodes, columns) in draft.node_types.iter_mut().zip(node_columns) {
        nodes.table = numbered(columns.into_table(&mut draft.warnings)?);
    }
    for (edges, columns) in draft.relations.iter_mut().zip(edge_columns) {
        edges.table = columns.into_table(&mut draft.warnings)?;
    }
    Ok(draft)
}

/// Adds an entry of the dictionary to the table that it describes. It is meant for the graphs, but a file of one graph
/// often has the nodes' labels there: OGB saves them so, and by node type if there are several.
fn add_label(draft: &mut TypedDraft, name: &str, tensor: &SavedTensor) -> Result<()> {
    let is_one_graph = draft.graphs.num_rows() == 1;
    let is_one_type = draft.node_types.len() == 1;
    if let Some(SplitName::Indices(part)) = SplitName::parse(name)
        && (is_one_type || !is_one_graph)
    {
        let table = if is_one_graph {
            &mut draft.node_types[0].table
        } else {
            &mut draft.graphs
        };
        let mut mask = vec![0_u8; table.num_rows()];
        for row in tensor.ids("row", mask.len())? {
            mask[row as usize] = 1;
        }
        ensure!(
            table.column(part.mask_name()).is_err(),
            Format,
            "the {} set is given twice; keep one",
            part.name()
        );
        return table.push(DataColumn::from_numbers(part.mask_name(), mask));
    }

    let fits =
        |table: &Table| !tensor.bytes.is_empty() && tensor.num_rows() == Some(table.num_rows());
    let nodes = draft
        .node_types
        .iter_mut()
        .find(|nodes| is_one_type || nodes.name == name);
    let (table, column_name) = match nodes {
        _ if fits(&draft.graphs) => (&mut draft.graphs, name),
        Some(nodes) if is_one_graph && fits(&nodes.table) => {
            let column_name = if nodes.name == name { "labels" } else { name };
            (&mut nodes.table, column_name)
        }
        _ => {
            draft.warnings.push(format!(
                "the label {:?} is in no table, since its shape {:?} has no row for each graph",
                excerpt(name),
                tensor.dims
            ));
            draft
                .other_arrays
                .insert(name, from_array(tensor.to_array()?));
            return Ok(());
        }
    };
    table.push(column(
        column_name,
        tensor.to_array()?,
        &mut draft.warnings,
    )?)
}

fn assign_first(table: &mut Table, names: &[&str], role: Role) {
    let position = |name: &&str| {
        // Only one number in each row makes a label.
        let fits = |column: &DataColumn| role != Role::Label || !column.is_block();
        table
            .columns()
            .iter()
            .position(|column| column.name().eq_ignore_ascii_case(name) && fits(column))
    };
    if let Some(at) = names.iter().find_map(position) {
        table.columns_mut()[at].set_role(Some(role));
    }
}
