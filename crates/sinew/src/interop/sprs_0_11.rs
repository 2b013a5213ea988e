//! Graphs to and from the sparse matrices of `sprs` 0.11.
//!
//! The entry at row `i` and column `j` is an edge from node `i` to node `j`, and its value is the edge's row of
//! one field. Every stored entry is an edge, explicit zeros too.
//!
//! ```
//! use sinew::interop::sprs_0_11::{from_compressed, to_coo};
//!
//! let matrix = sprs::CsMat::new((2, 2), vec![0, 2, 2], vec![0, 1], vec![0.0f32, 2.5]);
//! let g = from_compressed(matrix.view(), "w")?;
//! assert!(g.index().edges().eq([(0, 0), (0, 1)]));
//! assert_eq!(to_coo::<f32>(&g, "w")?.data(), [0.0, 2.5]);
//! # Ok::<(), sinew::Error>(())
//! ```

use sinew_frame::internal::in_field;
use sinew_scheduler::Graph;
use sinew_storage::internal::{ensure, try_filled};
use sinew_storage::{Element, Result};
use sinew_tensor::Tensor;
use sprs::{CsMat, CsMatViewI, SpIndex, TriMat, TriMatViewI};

/// The graph of a square matrix of triplets, with the edges in their order and the values in `field`. Repeated
/// entries are parallel edges.
pub fn from_coo<T: Element, I: SpIndex>(
    matrix: TriMatViewI<'_, T, I>,
    field: &str,
) -> Result<Graph> {
    let ids = |ids: &[I]| ids.iter().map(|id| id.index()).collect();
    from_entries(
        matrix.shape(),
        (ids(matrix.row_inds()), ids(matrix.col_inds())),
        matrix.data(),
        field,
    )
}

/// The graph of a square CSR or CSC matrix, with the edges in stored order and the values in `field`.
pub fn from_compressed<T: Element, I: SpIndex, P: SpIndex>(
    matrix: CsMatViewI<'_, T, I, P>,
    field: &str,
) -> Result<Graph> {
    let ends = matrix
        .iter()
        .map(|(_, (row, column))| (row.index(), column.index()))
        .unzip();
    from_entries(matrix.shape(), ends, matrix.data(), field)
}

fn from_entries<T: Element>(
    (rows, columns): (usize, usize),
    (src, dst): (Vec<usize>, Vec<usize>),
    values: &[T],
    field: &str,
) -> Result<Graph> {
    ensure!(
        rows == columns,
        Shape,
        "the matrix of a graph is square, not {rows} by {columns}"
    );
    let mut graph = Graph::from_edges(rows, src, dst)?;
    graph.set_edge_field(field, Tensor::from_slice(values, [values.len()])?)?;
    Ok(graph)
}

/// A triplet for each edge, in the order of edge ids. `field` must hold one `T` for each edge.
pub fn to_coo<T: Element>(graph: &Graph, field: &str) -> Result<TriMat<T>> {
    let index = graph.index();
    let size = graph.num_nodes();
    let src = index.src().to_vec()?;
    let dst = index.dst().to_vec()?;
    Ok(TriMat::from_triplets(
        (size, size),
        src,
        dst,
        values(graph, field)?,
    ))
}

/// An entry for each edge, sorted by source and then by destination. `field` must hold one `T` for each edge.
///
/// # Errors
/// If there are parallel edges, which this format cannot hold.
pub fn to_csr<T: Element>(graph: &Graph, field: &str) -> Result<CsMat<T>> {
    let values = values(graph, field)?;
    let order = graph.index().edges_by_src()?;
    let size = graph.num_nodes();
    let (src, dst) = graph.index().edge_ends(&order)?;
    let mut offsets = try_filled(size + 1, 0)?;
    let mut previous = None;
    for (src, dst) in src.iter().zip(&dst) {
        ensure!(
            previous.replace((src, dst)) != Some((src, dst)),
            Input,
            "CSR cannot hold the parallel edges from node {src} to node {dst}: merge them, or use `to_coo`"
        );
        offsets[src + 1] += 1;
    }
    (0..size).for_each(|row| offsets[row + 1] += offsets[row]);
    Ok(CsMat::new(
        (size, size),
        offsets,
        dst.to_vec()?,
        order.iter().map(|edge| values[edge]).collect(),
    ))
}

fn values<T: Element>(graph: &Graph, field: &str) -> Result<Vec<T>> {
    let values = graph.edge_field(field)?;
    let is_single = values.sizes()?[1..].iter().all(|&size| size == 1);
    ensure!(
        is_single,
        Shape,
        "an entry is one number, but the field {field:?} is {}",
        values.shape()
    );
    values.to_vec().map_err(in_field(field))
}
