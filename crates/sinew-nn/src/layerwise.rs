//! Inference in bounded memory.

use sinew_index::GraphIndex;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Combine, Tensor, Topology};

/// Applies a one-hop `layer` to a whole graph, in blocks of at most `block_size` destinations and edges together.
///
/// The result is that of `layer` on the whole graph, without gradients. Beside `x` and the result, only one
/// block's rows are in memory. Call it once for each layer of a model that was trained on sampled blocks.
///
/// ```
/// # use sinew_index::generate::karate_club;
/// # use sinew_nn::{Context, SageConv, apply_in_blocks};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let rng = &mut Rng::new(0);
/// let graph = karate_club().0;
/// let x = Tensor::randn([34, 8], rng)?;
/// let conv = SageConv::new(8, 4, rng)?;
/// let h = apply_in_blocks(&graph, &x, 10, |block, x| conv.forward(block, x, &mut Context::inference())?.relu())?;
/// assert_eq!(h.shape(), [34, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn apply_in_blocks(
    graph: &GraphIndex,
    x: &Tensor,
    block_size: usize,
    mut layer: impl FnMut(&Topology, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    apply(graph, &x.detach(), block_size, &mut layer)
}

fn apply(
    graph: &GraphIndex,
    x: &Tensor,
    block_size: usize,
    layer: &mut dyn FnMut(&Topology, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let nodes = graph.num_src();
    ensure!(
        x.size(0)? == nodes,
        Shape,
        "the shape {} does not have one row for each of {nodes} nodes",
        x.shape()
    );
    let mut whole = None;
    for block in graph.full_blocks(block_size)? {
        let block = block?;
        let inputs = x.gather(0, &Tensor::from_ids(block.src_ids())?)?;
        let rows = layer(&block.index().into(), &inputs)?.detach();
        let count = block.dst_ids().len();
        ensure!(
            rows.size(0)? == count,
            Shape,
            "the layer gave {} for {count} destinations",
            rows.shape()
        );
        let whole = match &mut whole {
            Some(whole) => whole,
            None => whole.insert(Tensor::zeros(
                [&[graph.num_dst()], &rows.sizes()?[1..]].concat(),
                rows.dtype(),
            )?),
        };
        whole.scatter_in_place(
            0,
            &Tensor::from_ids(block.dst_ids())?,
            &rows,
            Combine::Replace,
        )?;
    }
    // A graph without nodes has no blocks, and only the layer knows the width of its result.
    whole.map_or_else(|| Ok(layer(&graph.into(), x)?.detach()), Ok)
}
