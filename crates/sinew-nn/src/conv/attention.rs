//! What the attention layers share.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Result, Rng};
use sinew_tensor::{SelfLoops, Tensor, Topology};

use super::propagation::check_edge_rows;
use crate::features::check_matrix;
use crate::{Context, Linear, Parameter};

#[derive(Clone, Copy, Debug)]
pub(super) struct Heads {
    pub count: usize,
    pub width: usize,
    pub averaged: bool,
    pub dropout: f64,
}

impl Heads {
    pub fn new(count: usize, width: usize) -> Result<Self> {
        ensure!(count > 0, Input, "attention needs at least one head");
        Ok(Self { count, width, averaged: false, dropout: 0.0 })
    }

    /// The width of all heads side by side.
    pub fn total(self) -> usize {
        self.count.saturating_mul(self.width)
    }

    /// A learned vector for each head.
    pub fn vectors(self, rng: &mut Rng) -> Result<Parameter> {
        Parameter::glorot([1, self.count, self.width], rng)
    }

    /// `[rows, total]` as `[rows, count, width]`.
    pub fn split(self, x: Tensor) -> Result<Tensor> {
        x.unflatten(1, [self.count as isize, self.width as isize])
    }

    /// The graph to attend over, with one self-loop on each node if asked, and its edges' features by head.
    pub fn edges(
        self,
        g: &Topology,
        self_loops: bool,
        projection: Option<&Linear>,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<(Topology, Option<Tensor>)> {
        let mut projected = None;
        if let Some((lin, edges)) = edge_input(g, projection, edges)? {
            let edges = if self_loops { with_mean_loops(g, edges)? } else { edges.clone() };
            projected = Some(self.split(lin.forward(&edges, cx)?)?);
        }
        Ok((if self_loops { g.with_self_loops(SelfLoops::Replace)? } else { g.clone() }, projected))
    }

    /// The sum of `values` `[edges, count, width]` weighted by the softmax of `scores` `[edges, count, 1]`, with
    /// the heads joined.
    pub fn attend(self, g: &Topology, scores: &Tensor, values: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let heads = g.sum(&(cx.dropout(&g.softmax(scores)?, self.dropout)? * values)?)?;
        if self.averaged { heads.mean(1) } else { heads.flatten(1) }
    }
}

/// The edge features with the layer's projection of them, if the call and the layer agree on having any.
pub(super) fn edge_input<'a>(
    g: &Topology,
    projection: Option<&'a Linear>,
    edges: Option<&'a Tensor>,
) -> Result<Option<(&'a Linear, &'a Tensor)>> {
    match (projection, edges) {
        (Some(projection), Some(edges)) => {
            check_matrix("edge features", edges, projection.inputs())?;
            check_edge_rows(g, edges).map(|()| Some((projection, edges)))
        }
        (Some(_), None) => bail!(Input, "the layer was built for edge features; call `forward_with_edges`"),
        (None, Some(_)) => bail!(Input, "the layer takes no edge features; build it `with_edge_features`"),
        (None, None) => Ok(None),
    }
}

/// The features of `g`'s edges after [`SelfLoops::Replace`]: a loop gets the mean of its node's other in-edges.
fn with_mean_loops(g: &Topology, edges: &Tensor) -> Result<Tensor> {
    let is_other = g.src_ids()?.ne(g.dst_ids())?.unsqueeze(1)?;
    let counts = g.sum(&is_other.convert(edges.dtype())?)?.maximum(1)?;
    g.self_loop_values(SelfLoops::Replace, edges, &(g.sum(&is_other.select(edges, 0)?) / counts)?)
}
