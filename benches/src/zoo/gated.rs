//! Layers that gate each message.

use sinew::nn::{BatchNorm, Linear};
use sinew::prelude::*;

use super::{EdgeOps, Layer, State, Structure, WIDTH};

/// PyG's `ResGatedGraphConv`.
#[derive(Debug)]
pub struct Gated {
    key: Linear,
    query: Linear,
    value: Linear,
    skip: Linear,
}

module!(Gated {
    key,
    query,
    value,
    skip
});

impl Gated {
    /// A layer between these widths.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            key: Linear::new(inputs, outputs, rng)?,
            query: Linear::new(inputs, outputs, rng)?,
            value: Linear::new(inputs, outputs, rng)?,
            skip: Linear::new(inputs, outputs, rng)?,
        })
    }

    /// The new node features.
    pub fn forward(&self, g: &dyn EdgeOps, h: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let queries = g.src(&self.query.forward(h, cx)?)?;
        let keys = g.dst(&self.key.forward(h, cx)?)?;
        let values = g.src(&self.value.forward(h, cx)?)?;
        g.sum(&((queries + keys)?.sigmoid() * values)?)? + self.skip.forward(h, cx)
    }
}

pub(super) fn gated(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Gated::new(WIDTH, WIDTH, rng)?))
}

impl Layer for Gated {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        state.nodes = self.forward(&*graph.edges, &state.nodes, cx)?.relu()?;
        Ok(())
    }
}

/// GatedGCN, which updates the edges as well as the nodes.
#[derive(Debug)]
pub struct GatedGcn {
    own: Linear,
    value: Linear,
    edge: Linear,
    at_dst: Linear,
    at_src: Linear,
    node_norm: BatchNorm,
    edge_norm: BatchNorm,
}

module!(GatedGcn {
    own,
    value,
    edge,
    at_dst,
    at_src,
    node_norm,
    edge_norm
});

impl GatedGcn {
    /// A layer whose nodes and edges are both `width` wide.
    pub fn new(width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            own: Linear::new(width, width, rng)?,
            value: Linear::new(width, width, rng)?,
            edge: Linear::new(width, width, rng)?,
            at_dst: Linear::new(width, width, rng)?,
            at_src: Linear::new(width, width, rng)?,
            node_norm: BatchNorm::new(width)?,
            edge_norm: BatchNorm::new(width)?,
        })
    }

    /// The new features of the nodes, `h`, and of the edges, `e`.
    pub fn forward(
        &self,
        g: &dyn EdgeOps,
        h: &Tensor,
        e: &Tensor,
        cx: &mut Context,
    ) -> Result<(Tensor, Tensor)> {
        let ends = g.dst(&self.at_dst.forward(h, cx)?)? + g.src(&self.at_src.forward(h, cx)?)?;
        let new = (ends? + self.edge.forward(e, cx))?;
        let gate = new.sigmoid()?;
        let total = g.sum(&(&gate * g.src(&self.value.forward(h, cx)?))?)?;
        let update = (self.own.forward(h, cx)? + total / (g.sum(&gate)? + 1e-6))?;
        Ok((
            (h + self.node_norm.forward(&update, cx)?.relu())?,
            (e + self.edge_norm.forward(&new, cx)?.relu())?,
        ))
    }
}

pub(super) fn gated_gcn(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(GatedGcn::new(WIDTH, rng)?))
}

impl Layer for GatedGcn {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        (state.nodes, state.edges) = self.forward(&*graph.edges, &state.nodes, &state.edges, cx)?;
        Ok(())
    }
}
