//! Pooling that keeps the best nodes of each graph.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::internal::check_source_rows;
use sinew_tensor::{Combine, Tensor, Topology};

use crate::conv::check_whole_graph;
use crate::features::check_matrix;
use crate::{Context, Parameter, module};

/// Scores nodes by `tanh(x · w / |w|)`, and keeps the best of each graph with the edges between them. A kept row is
/// multiplied by its score, which is how `w` gets a gradient.
///
/// From Gao and Ji, "Graph U-Nets" (2019). Of nodes that tie, the first is kept. Parameter: `select.weight`
/// `[1, width]`.
///
/// ```
/// # use sinew_nn::{Context, TopKPooling};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(5, [0, 1, 3], [1, 2, 4])?;
/// let groups = Topology::from_segments(&[3, 2])?;
/// let pool = TopKPooling::new(8, 0.5, rng)?;
/// let pooled = pool.forward(&g, &groups, &Tensor::randn([5, 8], rng)?, &mut Context::inference())?;
/// assert_eq!(pooled.x.shape(), [2 + 1, 8]);
/// assert_eq!(pooled.groups.mean(&pooled.x)?.shape(), [2, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TopKPooling {
    weight: Parameter,
    width: usize,
    kept: Kept,
}

/// How many nodes of each graph stay.
#[derive(Clone, Copy, Debug)]
enum Kept {
    Share(f64),
    Count(usize),
}

module!(TopKPooling { weight as "select.weight", .. });

/// The smaller graphs that [`TopKPooling`] gives. Their nodes come graph by graph, the best first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PooledGraphs {
    /// The kept rows, times their scores.
    pub x: Tensor,
    /// The edges between kept nodes, in their old order.
    pub graph: Topology,
    /// Joins each kept node to its graph.
    pub groups: Topology,
    /// The old id of each node: PyG's `perm`.
    pub nodes: Tensor,
    /// The old id of each edge, to [`gather`](Tensor::gather) edge features by.
    pub edges: Tensor,
    /// The score of each node.
    pub scores: Tensor,
}

impl TopKPooling {
    /// A layer that keeps the share `ratio` of each graph's nodes, rounded up.
    pub fn new(width: usize, ratio: f64, rng: &mut Rng) -> Result<Self> {
        ensure!(
            ratio > 0.0 && ratio <= 1.0,
            Input,
            "the ratio is a share above 0 and at most 1, not {ratio}; `with_count` takes a number of nodes"
        );
        Self::keeping(width, Kept::Share(ratio), rng)
    }

    /// A layer that keeps `count` nodes of each graph, or all of a smaller one.
    pub fn with_count(width: usize, count: usize, rng: &mut Rng) -> Result<Self> {
        Self::keeping(width, Kept::Count(count), rng)
    }

    fn keeping(width: usize, kept: Kept, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            weight: Parameter::for_inputs([1, width], width, rng)?,
            width,
            kept,
        })
    }

    /// Pools `x`, `[nodes, width]`. `groups` joins each node to its graph, as [`Topology::from_groups`] does.
    pub fn forward(
        &self,
        g: &Topology,
        groups: &Topology,
        x: &Tensor,
        cx: &mut Context,
    ) -> Result<PooledGraphs> {
        check_matrix("node features", x, self.width)?;
        check_whole_graph(g, "top-k pooling")?;
        check_source_rows(g, x)?;
        let weight = cx.read(&self.weight).squeeze(0)?;
        let scores = (x.matmul(&weight)? / weight.norm(0))?.tanh()?;
        // In `f32`, as in PyG, so that both round alike.
        let sizes = groups.in_degrees(DType::F32)?;
        let nodes = match self.kept {
            Kept::Share(ratio) => {
                groups.topk(&scores, (&sizes * ratio)?.ceil()?.convert(DType::I64))?
            }
            Kept::Count(count) => groups.topk(&scores, count)?,
        };
        let scores = scores.gather(0, &nodes)?;
        let (graph, edges) = subgraph(g, &nodes)?;
        let graph_count = sizes.shape_tensor()?.squeeze(0)?;
        Ok(PooledGraphs {
            x: (x.gather(0, &nodes)? * scores.unsqueeze(1))?,
            graph,
            groups: Topology::from_groups(&groups.dst_ids()?.gather(0, &nodes)?, graph_count)?,
            nodes,
            edges,
            scores,
        })
    }
}

/// The graph on `nodes`, and the old ids of its edges. It is made of tensor operations, so it can be traced.
fn subgraph(g: &Topology, nodes: &Tensor) -> Result<(Topology, Tensor)> {
    let positions = (nodes.ones_like()?.cumsum(0)? - 1)?;
    let dropped = g.in_degrees(DType::I64)?.full_like(-1)?;
    let new_ids = dropped.scatter(0, nodes, &positions, Combine::Replace)?;
    let ends = Tensor::stack(&[g.src(&new_ids)?, g.dst(&new_ids)?], 0)?;
    let edges = ends.min(0)?.ge(0)?.nonzero()?.squeeze(1)?;
    Ok((
        Topology::from_edge_index(&ends.gather(1, &edges)?, nodes)?,
        edges,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_keeps_the_first_of_a_tie_and_all_of_a_smaller_graph() -> Result<()> {
        let mut pool = TopKPooling::with_count(1, 2, &mut Rng::new(0))?;
        pool.weight.set(&Tensor::new([[1.0f32]])?)?;
        let g = Topology::from_edges(4, [0, 1, 2, 3], [1, 2, 0, 3])?;
        let groups = Topology::from_segments(&[3, 0, 1])?;
        let x = Tensor::new([[0.5f32], [0.5], [0.9], [-1.0]])?;
        let pooled = pool.forward(&g, &groups, &x, &mut Context::inference())?;
        assert_eq!(pooled.nodes.to_vec::<i64>()?, [2, 0, 3]);
        assert_eq!(pooled.edges.to_vec::<i64>()?, [2, 3]);
        assert!(pooled.graph.index()?.edges().eq([(0, 1), (2, 2)]));
        assert_eq!(
            pooled.groups.in_degrees(DType::I64)?.to_vec::<i64>()?,
            [2, 0, 1]
        );
        Ok(())
    }
}
