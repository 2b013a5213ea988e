//! Layers over edges of several types.

use sinew::nn::{Embedding, Linear, Mlp};
use sinew::prelude::*;

use super::{EDGE_TYPES, Layer, State, Structure, WIDTH};
use crate::repeated;

/// R-GCN: the mean over each type of edge has its own matrix.
struct Rgcn {
    own: Linear,
    relations: Vec<Linear>,
}

module!(Rgcn { own, relations });

pub(super) fn rgcn(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Rgcn {
        own: Linear::new(WIDTH, WIDTH, rng)?,
        relations: repeated(EDGE_TYPES, || {
            Ok(Linear::new(WIDTH, WIDTH, rng)?.without_bias())
        })?,
    }))
}

impl Layer for Rgcn {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let h = &state.nodes;
        let mut total = self.own.forward(h, cx)?;
        for (g, linear) in graph.relations.iter().zip(&self.relations) {
            total = (total + linear.forward(&g.mean(&g.src(h)?)?, cx))?;
        }
        state.nodes = total.relu()?;
        Ok(())
    }
}

/// GINE, with a learned row for each type of edge.
struct Gine {
    types: Embedding,
    update: Mlp,
}

module!(Gine { types, update });

pub(super) fn gine(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Gine {
        // PyTorch's Adam moves the whole table too.
        types: Embedding::new(EDGE_TYPES, WIDTH, rng)?.with_dense_updates(),
        update: Mlp::new(&[WIDTH; 3], rng)?,
    }))
}

impl Layer for Gine {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let h = &state.nodes;
        let messages = (g.src(h)? + self.types.forward(&graph.types, cx))?.relu()?;
        state.nodes = self.update.forward(&(h + g.sum(&messages))?, cx)?.relu()?;
        Ok(())
    }
}
