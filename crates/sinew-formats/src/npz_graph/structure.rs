//! The nodes and edges of an archive: a list of edges, or a sparse adjacency matrix.

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::{ColumnExt, Draft, TableExt, check_implied};
use sinew_table::{DataColumn, Role, Table};

use super::{LABELS, NODE_FEATURES, UNBOUNDED, column};
use crate::npy::positions;
use crate::npz::{NamedArrays, in_array};
use crate::sparse::CooMatrix;
use crate::text::lines::excerpt;

struct Adjacency {
    num_nodes: usize,
    src: Vec<u32>,
    dst: Vec<u32>,
    weights: Option<Vec<f64>>,
}

/// The edges, and the nodes with their ids.
pub fn read(arrays: &mut NamedArrays) -> Result<Draft> {
    let names = arrays
        .take("node_names")?
        .map(|names| column("id", &names))
        .transpose()?;
    let Adjacency {
        num_nodes,
        src,
        dst,
        weights,
    } = match arrays.first_key(&["edge_index", "edges"]) {
        Some(key) => from_edge_list(arrays, key, names.as_ref())?,
        None => from_matrix(arrays)?,
    };
    check_implied("nodes", num_nodes, arrays.num_values() + src.len())?;
    let ids = match names {
        Some(names) => {
            // Some published archives end each name with a line break.
            let trimmed = names
                .texts()?
                .map(|name| name.trim_end_matches('\n').to_owned());
            DataColumn::from_texts("id", trimmed)
        }
        None => DataColumn::numbered(0, num_nodes),
    };
    let mut nodes = Table::with_rows(num_nodes);
    nodes.push(ids.with_role(Role::Id))?;
    let mut draft = Draft::new(nodes, src, dst);
    if let Some(weights) = weights {
        draft
            .edges
            .push(DataColumn::from_numbers("weight", weights))?;
    }
    Ok(draft)
}

fn from_edge_list(
    arrays: &mut NamedArrays,
    key: &str,
    names: Option<&DataColumn>,
) -> Result<Adjacency> {
    let edges = arrays.require_numbers(key)?;
    let has_row_for_each_edge = match *edges.dims() {
        // Two edges fit both layouts, so each key keeps its customary one.
        [2, 2] => key == "edges",
        [2, _] => false,
        [_, 2] => true,
        _ => bail!(
            Shape,
            "{key:?} has the shape {:?}, not [2, edges] or [edges, 2]",
            edges.dims()
        ),
    };
    let declared = arrays.positions("num_nodes", "count", UNBOUNDED)?;
    let given = declared
        .and_then(|count| Some(*count.first()? as usize))
        .or(names.map(DataColumn::num_rows))
        .or_else(|| arrays.num_rows(NODE_FEATURES))
        .or_else(|| arrays.num_rows(&["batch"]));
    let mut ends = positions(&edges, "node", given.unwrap_or(UNBOUNDED))
        .map_err(|error| in_array(error, key))?;
    let num_nodes = given.unwrap_or_else(|| {
        // The last nodes may have labels but no edges.
        let num_labels = arrays.num_rows(LABELS).unwrap_or(0);
        ends.iter()
            .map(|&node| node as usize + 1)
            .fold(num_labels, usize::max)
    });
    let (src, dst) = if has_row_for_each_edge {
        ends.as_chunks()
            .0
            .iter()
            .map(|&[src, dst]| (src, dst))
            .unzip()
    } else {
        let dst = ends.split_off(ends.len() / 2);
        (ends, dst)
    };
    Ok(Adjacency {
        num_nodes,
        src,
        dst,
        weights: None,
    })
}

fn from_matrix(arrays: &mut NamedArrays) -> Result<Adjacency> {
    // SciPy's `save_npz` writes these two beside the parts. The second tells its two classes apart.
    let layout = arrays.texts("format");
    arrays.take("_is_array")?;
    let layout = layout.as_ref().map_or("csr", |layout| layout.get(0));
    let Some(matrix) = sparse_matrix(arrays, &["adj_", "adj_matrix.", ""], layout)? else {
        let keys: Vec<_> = arrays.keys().take(20).map(excerpt).collect();
        bail!(
            NotFound,
            "a graph needs \"edge_index\", \"edges\" or the parts of a sparse matrix, but the arrays are {keys:?}"
        );
    };
    ensure!(
        matrix.shape[0] == matrix.shape[1],
        Shape,
        "the matrix has the shape {:?}, so it is not the adjacency of a graph",
        matrix.shape
    );
    Ok(Adjacency {
        num_nodes: matrix.shape[0],
        src: matrix.rows,
        dst: matrix.columns,
        weights: Some(matrix.values),
    })
}

/// The first matrix whose parts have one of `prefixes` before their names. `layout` is SciPy's name for it.
pub fn sparse_matrix(
    arrays: &mut NamedArrays,
    prefixes: &[&str],
    layout: &str,
) -> Result<Option<CooMatrix>> {
    let telling_part = match layout {
        "csr" | "csc" | "bsr" => "indptr",
        "coo" => "row",
        "dia" => "offsets",
        _ => bail!(
            Unsupported,
            "{:?} is not one of SciPy's stored sparse formats",
            excerpt(layout)
        ),
    };
    let is_there = |prefix: &&&str| arrays.contains(&format!("{prefix}{telling_part}"));
    let Some(prefix) = prefixes.iter().find(is_there) else {
        return Ok(None);
    };
    let mut part = |name: &str| arrays.require_numbers(&format!("{prefix}{name}"));
    let [rows, columns] = positions(&part("shape")?, "size", UNBOUNDED)?[..] else {
        bail!(
            Format,
            "the array \"{prefix}shape\" does not hold two sizes"
        );
    };
    let shape = [rows as usize, columns as usize];
    let data = part("data")?;
    let matrix = match layout {
        "csr" => CooMatrix::from_csr(shape, &part("indptr")?, &part("indices")?, &data),
        "csc" => CooMatrix::from_csc(shape, &part("indptr")?, &part("indices")?, &data),
        "bsr" => CooMatrix::from_bsr(shape, &part("indptr")?, &part("indices")?, &data),
        "coo" => CooMatrix::from_coo(shape, &part("row")?, &part("col")?, &data),
        _ => CooMatrix::from_dia(shape, &part("offsets")?, &data),
    };
    matrix
        .map(Some)
        .map_err(|error| error.context(format_args!("arrays \"{prefix}*\"")))
}
