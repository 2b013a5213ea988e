//! What the attention layers share.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{SelfLoops, Tensor, Topology};

use super::edge_input;
use super::pair::has_two_node_sets;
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
        ensure!(
            isize::try_from(count).is_ok(),
            Limit,
            "{count} heads are more than a tensor can hold"
        );
        Ok(Self {
            count,
            width,
            averaged: false,
            dropout: 0.0,
        })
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
        ensure!(
            !(self_loops && has_two_node_sets(g)),
            Input,
            "there are no self-loops between two sets of nodes; build the layer `without_self_loops`"
        );
        let mut projected = None;
        if let Some((lin, edges)) = edge_input(g, projection, edges)? {
            let edges = if self_loops {
                with_mean_loops(g, edges)?
            } else {
                edges.clone()
            };
            projected = Some(self.split(lin.forward(&edges, cx)?)?);
        }
        let attended = if self_loops {
            g.with_self_loops(SelfLoops::Replace)?
        } else {
            g.clone()
        };
        Ok((attended, projected))
    }

    /// The sum of `values` `[edges, count, width]` weighted by the softmax of `scores` `[edges, count, 1]`, with
    /// the heads joined.
    pub fn attend(
        self,
        g: &Topology,
        scores: &Tensor,
        values: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let heads = g.sum(&(cx.dropout(&g.softmax(scores)?, self.dropout)? * values)?)?;
        if self.averaged {
            heads.mean(1)
        } else {
            heads.flatten(1)
        }
    }
}

/// The features of `g`'s edges after [`SelfLoops::Replace`]: a loop gets the mean of its node's other in-edges.
fn with_mean_loops(g: &Topology, edges: &Tensor) -> Result<Tensor> {
    let is_other = g.src_ids()?.ne(g.dst_ids())?.unsqueeze(1)?;
    let counts = g.sum(&is_other.convert(edges.dtype())?)?.maximum(1)?;
    g.self_loop_values(
        SelfLoops::Replace,
        edges,
        &(g.sum(&is_other.select(edges, 0)?) / counts)?,
    )
}

/// The methods of every attention layer. It needs the field `heads` and the method `convolve`.
macro_rules! attention_methods {
    () => {
        /// Sets the rate of dropout on the attention weights.
        #[must_use]
        pub fn dropout(mut self, dropout: f64) -> Self {
            self.heads.dropout = dropout;
            self
        }

        /// From `x` `[sources, inputs]` to `[destinations, heads * width]`, or `width` with averaged heads.
        pub fn forward(&self, g: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
            self.convolve(g, NodeInput::single(x)?, None, cx)
        }

        /// As [`Self::forward`], with a row of `edges` for each edge, for a layer built
        /// [`with_edge_features`](Self::with_edge_features).
        pub fn forward_with_edges(
            &self,
            g: &Topology,
            x: &dyn Features,
            edges: &Tensor,
            cx: &mut Context,
        ) -> Result<Tensor> {
            self.convolve(g, NodeInput::single(x)?, Some(edges), cx)
        }
    };
}
pub(super) use attention_methods;

/// The options of both GAT layers, on their fields `heads`, `bias`, `negative_slope` and `self_loops`.
macro_rules! gat_options {
    () => {
        /// Averages the heads, instead of putting them side by side.
        pub fn with_averaged_heads(mut self) -> Result<Self> {
            self.heads.averaged = true;
            self.bias = self
                .bias
                .map(|_| Parameter::zeros([self.heads.width]))
                .transpose()?;
            Ok(self)
        }

        /// Sets the slope of the leaky ReLU, 0.2 until then.
        #[must_use]
        pub fn negative_slope(self, negative_slope: f64) -> Self {
            Self {
                negative_slope,
                ..self
            }
        }

        /// Attends over the edges as they are. Otherwise each node has exactly one self-loop, whose edge features
        /// are the mean of those of the node's other in-edges.
        #[must_use]
        pub fn without_self_loops(self) -> Self {
            Self {
                self_loops: false,
                ..self
            }
        }
    };
}
pub(super) use gat_options;
