//! Tree convolution: a weighted sum over windows, and one matrix product.

use sinew_storage::Result;
use sinew_storage::internal::{bail, element_count, ensure};
use sinew_tensor::internal::{PARTS, Windows};
use sinew_tensor::{Tensor, Topology};

use super::padded::unpad;

/// The convolution of Mou et al., "Convolutional Neural Networks over Tree Structures for Programming Language
/// Processing" (2016), with Paddle's weights, on any number of trees of any sizes.
///
/// `trees` has edges from parent to child. `nodes` is `[nodes, inputs]` and `filter` is `[inputs, 3, ..]`, which
/// gives `[nodes, ..]`. Both get gradients.
///
/// The window of node `r` is `r` and its descendants at a depth `d < max_depth`. For a member that is child `i`,
/// from 0 and in the order of the edges, of `n` siblings:
///
/// ```text
/// s = d / max_depth        p = i / (n - 1), or 0.5 if n = 1
/// w = [s * p,  s * (1 - s * p),  1 - s]
/// out[r] = sum over members m and k in 0..3 of  w[k] * nodes[m] @ filter[:, k]
/// ```
///
/// The sum costs at most `3 * max_depth` rows for each node. The windows are cached with `trees`.
///
/// # Errors
/// A cycle or a node with two parents; the error names the edge and its tree, counting trees from 0 in the order of
/// their lowest nodes. A `max_depth` of 0, shapes or types that do not fit, or windows with 2³² weights or more.
///
/// ```
/// # use sinew_nn::tree::tree_conv;
/// # use sinew_tensor::{Tensor, Topology};
/// let tree = Topology::from_edges(3, [0, 0], [1, 2])?;
/// let nodes = Tensor::new([[1.0f32], [10.0], [100.0]])?;
/// let each_part = Tensor::new([[[1.0f32, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]])?;
/// let out = tree_conv(&tree, &nodes, &each_part, 2)?;
/// assert_eq!(out.to_vec::<f32>()?, [50.0, 30.0, 56.0, 0.0, 0.0, 10.0, 0.0, 0.0, 100.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn tree_conv(
    trees: &Topology,
    nodes: &Tensor,
    filter: &Tensor,
    max_depth: usize,
) -> Result<Tensor> {
    ensure!(
        nodes.rank() == 2,
        Shape,
        "node features must be [nodes, width], not {}",
        nodes.shape()
    );
    let (matrix, outputs) = as_matrix(filter, nodes)?;
    convolve(&Windows::of(trees, max_depth)?, nodes, &matrix)?.unflatten(1, signed(outputs))
}

/// [`tree_conv`] in the layout of Paddle's `tree_conv`, where all trees are padded to one size.
///
/// `nodes` is `[trees, size, inputs]`. `edges` is `[trees, any, 2]`: integer pairs of parent and child, counted from
/// 1, and then `(0, 0)` as padding. `filter` is `[inputs, 3, ..]`, which gives `[trees, size, ..]`.
///
/// A tree with `e` edges has the nodes 1 to `e + 1`, and any of them may be its root. Its other rows are padding:
/// they are never read, and their outputs and gradients are 0.
///
/// # Errors
/// A cycle, a node with two parents, an id that is no node of its tree, or an edge after padding; the error names
/// the tree and the edge, both counted from 0. Otherwise as [`tree_conv`].
///
/// ```
/// # use sinew_nn::tree::padded_tree_conv;
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let rng = &mut Rng::new(0);
/// let edges = Tensor::new([[[1, 2], [1, 3]], [[2, 1], [0, 0]]])?;
/// let nodes = Tensor::randn([2, 3, 5], rng)?;
/// let filter = Tensor::randn([5, 3, 6, 1], rng)?;
/// assert_eq!(padded_tree_conv(&edges, &nodes, &filter, 2)?.shape(), [2, 3, 6, 1]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn padded_tree_conv(
    edges: &Tensor,
    nodes: &Tensor,
    filter: &Tensor,
    max_depth: usize,
) -> Result<Tensor> {
    let &[trees, size, width] = nodes.sizes()? else {
        bail!(
            Shape,
            "padded nodes must be [trees, size, width], not {}",
            nodes.shape()
        )
    };
    let (matrix, outputs) = as_matrix(filter, nodes)?;
    let (forest, is_padding) = unpad(edges, trees, size)?;
    let windows = Windows::build(&forest, max_depth, &|row| is_padding[row])?;
    let rows = nodes.reshape(signed(&[trees * size, width]))?;
    convolve(&windows, &rows, &matrix)?.reshape(signed(&[&[trees, size], outputs].concat()))
}

fn convolve(
    Windows { topology, weights }: &Windows,
    nodes: &Tensor,
    matrix: &Tensor,
) -> Result<Tensor> {
    let weights = weights.convert(nodes.dtype())?.unsqueeze(1)?;
    let sums = topology.sum(&(weights * topology.src(nodes))?)?;
    let rows = nodes.size(0).map_or(-1, |rows| rows as isize);
    sums.reshape([rows, matrix.size(0)? as isize])?
        .matmul(matrix)
}

/// `filter` with its three parts stacked, as a node's three sums lie side by side; and the shape of one output.
fn as_matrix<'a>(filter: &'a Tensor, nodes: &Tensor) -> Result<(Tensor, &'a [usize])> {
    let (inputs, outputs) = match filter.sizes()? {
        [inputs, PARTS, outputs @ ..] if !outputs.is_empty() => (*inputs, outputs),
        _ => bail!(
            Shape,
            "a filter must be [inputs, 3, outputs, ..], not {}",
            filter.shape()
        ),
    };
    let width = nodes.size(-1).unwrap_or(inputs);
    let dtype = nodes.dtype();
    ensure!(
        width == inputs,
        Shape,
        "the filter takes {inputs} features, not {width}"
    );
    ensure!(
        dtype.is_float(),
        DType,
        "a tree convolution needs floats, not {dtype}; convert them first"
    );
    ensure!(
        dtype == filter.dtype(),
        DType,
        "the filter takes {}, not {dtype}; convert the input",
        filter.dtype()
    );
    let sizes = [element_count(&[PARTS, inputs])?, element_count(outputs)?];
    Ok((filter.transpose(0, 1)?.reshape(signed(&sizes))?, outputs))
}

fn signed(sizes: &[usize]) -> Vec<isize> {
    sizes.iter().map(|&size| size as isize).collect()
}
