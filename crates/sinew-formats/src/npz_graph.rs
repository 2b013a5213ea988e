//! Graphs in NumPy archives: PyG's keys and their kin, or the parts of SciPy's sparse matrices.

mod splits;
mod structure;
pub mod write;

use std::path::Path;

use sinew_storage::internal::{Array, ensure};
use sinew_storage::{DType, Result};
use sinew_table::internal::{
    ColumnExt, Dense, Draft, Notation, Sparse, TableExt, Texts, Values, check_implied,
};
use sinew_table::{DataColumn, Role, Table};

use crate::ReadOptions;
use crate::npy::{Npy, elements};
use crate::npz::NamedArrays;

/// The usual keys of each thing, PyG's first. Only the first that an archive has gets the role.
const NODE_FEATURES: &[&str] = &[
    "x",
    "attr_matrix",
    "node_features",
    "node_feat",
    "features",
    "feat",
];
const EDGE_FEATURES: &[&str] = &["edge_attr", "edge_features", "edge_feat"];
const LABELS: &[&str] = &["y", "labels", "node_labels", "node_label", "label"];

/// As a bound on positions: any that fits in 32 bits.
const UNBOUNDED: usize = usize::MAX;

pub fn read(path: &Path, options: &ReadOptions) -> Result<Draft> {
    let arrays = NamedArrays::read_spilling(path, NODE_FEATURES, options.spill.as_ref())?;
    from_arrays(arrays, path)
}

/// `path` is what warnings call the arrays.
pub fn from_arrays(mut arrays: NamedArrays, path: &Path) -> Result<Draft> {
    let mut draft = structure::read(&mut arrays)?;
    draft.declared = arrays
        .positions("directed", "flag", 2)?
        .map(|flag| flag == [1]);
    read_features(&mut arrays, &mut draft)?;

    let num_nodes = draft.nodes.num_rows();
    let batch = arrays.positions("batch", "graph", UNBOUNDED)?;
    let mut graphs = read_graph_ids(&mut arrays, batch.as_deref(), num_nodes)?;
    let label = read_label(&mut arrays)?;
    // Where the number of labels fits both the nodes and the graphs, a batch decides for the graphs.
    let is_of_graphs = match label.as_ref().map(DataColumn::num_rows) {
        Some(rows) => rows == graphs.num_rows() && (batch.is_some() || rows != num_nodes),
        None => batch.is_some(),
    };
    let labelled = if is_of_graphs {
        &mut graphs
    } else {
        &mut draft.nodes
    };
    let split = splits::read(&mut arrays, labelled.num_rows(), &mut draft.warnings)?;
    for column in label.into_iter().chain(split) {
        labelled.push(column)?;
    }

    for (key, array) in arrays.into_remaining() {
        if let Err(cause) =
            array.and_then(|array| add_column(&key, &array, &mut draft, &mut graphs))
        {
            draft.warnings.push(format!(
                "{}: left out the array {key:?}: {}",
                path.display(),
                cause.message()
            ));
        }
    }
    let graph_of = batch.unwrap_or_else(|| vec![0; num_nodes]);
    ensure!(
        graph_of.len() == num_nodes,
        Shape,
        "\"batch\" does not have an entry for each node"
    );
    draft.group(&graph_of, graphs)?;
    Ok(draft)
}

/// Adds an array without a role to the table that its key names, or else that its length fits.
fn add_column(key: &str, array: &Npy, draft: &mut Draft, graphs: &mut Table) -> Result<()> {
    let rows = array.num_rows();
    let fits_only_edges =
        rows == Some(draft.edges.num_rows()) && rows != Some(draft.nodes.num_rows());
    let (table, name) = match key.split_once('.') {
        Some(("edge", name)) => (&mut draft.edges, name),
        Some(("graph", name)) => (graphs, name),
        Some(("node", name)) => (&mut draft.nodes, name),
        _ if key.starts_with("edge_") || fits_only_edges => (&mut draft.edges, key),
        _ => (&mut draft.nodes, key),
    };
    table.push(column(name, array)?)
}

/// Text, numbers or a dense block, as the array's type and shape suggest.
pub fn column(name: &str, array: &Npy) -> Result<DataColumn> {
    let array = match array {
        Npy::Text(cells) => return Ok(DataColumn::from_texts(name, cells.iter())),
        Npy::Spilled(values) => return DataColumn::block(name, values.clone()),
        Npy::Numbers(array) if array.width() != 1 => return dense(name, array),
        Npy::Numbers(array) => array,
    };
    Ok(match array.dtype() {
        DType::Bool => {
            let cells = elements(array, |value| if value == 0.0 { "false" } else { "true" });
            DataColumn::written(name, cells.into_iter().collect(), Notation::Boolean)
        }
        DType::F32 => {
            // Widening through text keeps 0.1 from becoming 0.10000000149.
            let widen = |value: f64| (value as f32).to_string().parse().unwrap_or(value);
            DataColumn::from_numbers(name, elements(array, widen))
        }
        _ => DataColumn::from_numbers(name, elements(array, |value| value)),
    })
}

pub fn dense(name: &str, array: &Array) -> Result<DataColumn> {
    let block = Dense {
        width: array.width(),
        values: elements(array, |value| value as f32),
    };
    DataColumn::block(name, Values::Dense(block))
}

fn sparse(
    name: &str,
    shape: [usize; 2],
    triples: Vec<(u32, u32, f32)>,
    names: Option<Texts>,
) -> Result<DataColumn> {
    let block = Sparse {
        names,
        ..Sparse::from_triples(shape[0], shape[1], triples)
    };
    DataColumn::block(name, Values::Sparse(block))
}

fn read_features(arrays: &mut NamedArrays, draft: &mut Draft) -> Result<()> {
    let attributes = structure::sparse_matrix(arrays, &["attr_", "attr_matrix."], "csr")?;
    let first_key = arrays.first_non_text_key(NODE_FEATURES);
    if let Some((key, values)) = first_key.and_then(|key| Some((key, arrays.spilled(key)?))) {
        let block = DataColumn::block(key, values)?;
        draft.nodes.push(block.with_role(Role::Numeric))?;
    } else if let Some((key, features)) = arrays.first_numbers(NODE_FEATURES)? {
        let names = if attributes.is_none() {
            arrays.texts("attr_names")
        } else {
            None
        };
        let width = features.width();
        let block = match names {
            _ if width == 0 => None,
            // Only a sparse block has names for its features.
            Some(names) => {
                let values = elements(&features, |value| value as f32)
                    .into_iter()
                    .enumerate();
                let entries = values.filter(|&(_, value)| value != 0.0);
                let triples =
                    entries.map(|(at, value)| ((at / width) as u32, (at % width) as u32, value));
                Some(sparse(
                    key,
                    [features.len() / width, width],
                    triples.collect(),
                    Some(names),
                )?)
            }
            None => Some(dense(key, &features)?),
        };
        if let Some(block) = block {
            draft.nodes.push(block.with_role(Role::Numeric))?;
        }
    }
    if let Some(matrix) = attributes {
        let names = arrays.texts("attr_names");
        let block = sparse("attr", matrix.shape, matrix.triples().collect(), names)?;
        draft.nodes.push(block.with_role(Role::Numeric))?;
    }
    if let Some((key, features)) = arrays.first_numbers(EDGE_FEATURES)?
        && features.width() > 0
    {
        draft
            .edges
            .push(dense(key, &features)?.with_role(Role::Numeric))?;
    }
    if let Some(weights) = arrays.take("edge_weight")? {
        draft.edges.push(column("weight", &weights)?)?;
    }
    Ok(())
}

/// The table of graphs, with only their ids. `batch` gives the graph of each node.
fn read_graph_ids(
    arrays: &mut NamedArrays,
    batch: Option<&[u32]>,
    num_nodes: usize,
) -> Result<Table> {
    let num_graphs = match batch {
        Some(batch) => batch.iter().max().map_or(0, |&last| last as usize + 1),
        None => 1,
    };
    check_implied("graphs", num_graphs, num_nodes)?;
    let ids = match arrays.take("graph_names")? {
        Some(names) => column("id", &names)?,
        None => DataColumn::numbered(0, num_graphs),
    };
    ids.check_single()?;
    ensure!(
        ids.num_rows() >= num_graphs,
        Format,
        "\"graph_names\" does not name each of {num_graphs} graphs"
    );
    Ok(Table::of(ids.with_role(Role::Id)))
}

/// The labels, by the names in `class_names` if there are any. With names, a negative class is no label.
fn read_label(arrays: &mut NamedArrays) -> Result<Option<DataColumn>> {
    let Some(key) = arrays.first_key(LABELS) else {
        return Ok(None);
    };
    let array = arrays.require(key)?;
    let label = column("label", &array)?;
    if label.is_block() {
        return Ok(Some(label));
    }
    let (Npy::Numbers(classes), Some(names)) = (&array, arrays.texts("class_names")) else {
        return Ok(Some(label.with_role(Role::Label)));
    };
    let name = |class: f64| {
        ensure!(
            class < names.len() as f64 && class.fract() == 0.0,
            OutOfRange,
            "class {class} is out of range: there are {} class names",
            names.len()
        );
        Ok(if class < 0.0 {
            ""
        } else {
            names.get(class as usize)
        })
    };
    let cells = elements(classes, name)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    Ok(Some(
        DataColumn::from_texts("label", cells).with_role(Role::Label),
    ))
}
