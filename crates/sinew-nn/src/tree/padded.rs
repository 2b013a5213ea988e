//! Paddle's layout: trees padded to one size.

use sinew_index::internal::from_parts;
use sinew_storage::internal::{bail, ensure, try_filled, try_with_capacity};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Forest, Place};

/// One forest with a node for each of the `trees * size` rows, and whether each row is padding.
pub(super) fn unpad(edges: &Tensor, trees: usize, size: usize) -> Result<(Forest, Vec<bool>)> {
    let &[listed, slots, 2] = edges.sizes()? else {
        bail!(
            Shape,
            "padded edges must be [trees, edges, 2], not {}",
            edges.shape()
        )
    };
    ensure!(
        listed == trees,
        Shape,
        "there are nodes for {trees} trees, but edges for {listed}"
    );
    ensure!(
        edges.dtype().is_integer(),
        DType,
        "edges must be integers, not {}",
        edges.dtype()
    );
    let rows = trees.saturating_mul(size);
    ensure!(
        rows < u32::MAX as usize,
        Limit,
        "{trees} trees of {size} nodes are more than a graph can hold"
    );

    let ids = edges.convert(DType::I64)?.to_vec::<i64>()?;
    let pairs = ids.as_chunks::<2>().0;
    let mut parents = try_with_capacity(pairs.len())?;
    let mut children = try_with_capacity(pairs.len())?;
    let mut is_padding = try_filled(rows, true)?;
    let mut first_edges = try_with_capacity(trees)?;
    for tree in 0..trees {
        let real = real_edges(&pairs[tree * slots..][..slots], tree, size)?;
        let row = |id: i64| (tree * size + id as usize - 1) as u32;
        first_edges.push(parents.len());
        parents.extend(real.iter().map(|&[parent, _]| row(parent)));
        children.extend(real.iter().map(|&[_, child]| row(child)));
        is_padding[tree * size..][..size.min(real.len() + 1)].fill(false);
    }
    let forest = Forest::with_places(
        from_parts(rows, rows, false, parents, children)?,
        &|_, edge| {
            let tree = first_edges.partition_point(|&first| first <= edge) - 1;
            Ok(Place {
                tree,
                edge: edge - first_edges[tree],
                first_node: 1 - (tree * size) as i64,
            })
        },
    )?;
    Ok((forest, is_padding))
}

/// The edges of one tree before its padding, once their ids are known to be its nodes.
fn real_edges(pairs: &[[i64; 2]], tree: usize, size: usize) -> Result<&[[i64; 2]]> {
    let is_padding = |&[parent, child]: &[i64; 2]| parent == 0 && child == 0;
    let place = |edge: usize| {
        let [parent, child] = pairs[edge];
        format!("tree {tree}, edge {edge} (parent {parent}, child {child})")
    };
    let real = pairs.iter().position(is_padding).unwrap_or(pairs.len());
    if let Some(edge) = (real..pairs.len()).find(|&edge| !is_padding(&pairs[edge])) {
        bail!(
            Input,
            "{}: it follows the padding that starts at edge {real}",
            place(edge)
        );
    }
    let count = size.min(real + 1);
    for (edge, pair) in pairs[..real].iter().enumerate() {
        if let Some(id) = pair.iter().find(|&&id| id < 1 || id > count as i64) {
            let reason = if count < size {
                format!(", as it has {real} edges")
            } else {
                String::new()
            };
            bail!(
                OutOfRange,
                "{}: node {id} is out of range: the tree's nodes are 1 to {count}{reason}",
                place(edge)
            );
        }
    }
    Ok(&pairs[..real])
}
