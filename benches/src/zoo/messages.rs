//! Layers that compute each message with a network.

use sinew::nn::{Linear, Mlp};
use sinew::prelude::*;

use super::{EDGE_WIDTH, Layer, State, Structure, WIDTH};

/// Principal neighbourhood aggregation: four aggregates, each at three scales that depend on the degree.
struct Pna {
    message: Linear,
    update: Linear,
}

module!(Pna { message, update });

pub(super) fn pna(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Pna {
        message: Linear::new(2 * WIDTH, WIDTH, rng)?,
        update: Linear::new((1 + 4 * 3) * WIDTH, WIDTH, rng)?,
    }))
}

impl Layer for Pna {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let h = &state.nodes;
        let pairs = Tensor::concat(&[g.dst(h)?, g.src(h)?], 1)?;
        let messages = self.message.forward(&pairs, cx)?;
        let mean = g.mean(&messages)?;
        let variance = (g.mean(&messages.square()?)? - mean.square())?;
        let deviation = (variance.relu()? + 1e-5)?.sqrt()?;
        let aggregates =
            Tensor::concat(&[mean, g.min(&messages)?, g.max(&messages)?, deviation], 1)?;
        let log_degrees = g.in_degrees(h.dtype())?.log1p()?.align_rows(h)?;
        let scale = (&log_degrees / log_degrees.mean(..))?;
        let amplified = (&aggregates * &scale)?;
        let attenuated = (&aggregates / &scale)?;
        let all = Tensor::concat(&[h, &aggregates, &amplified, &attenuated], 1)?;
        state.nodes = self.update.forward(&all, cx)?.relu()?;
        Ok(())
    }
}

struct EdgeConv {
    message: Mlp,
}

module!(EdgeConv { message });

pub(super) fn edge_conv(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(EdgeConv {
        message: Mlp::new(&[2 * WIDTH, WIDTH, WIDTH], rng)?,
    }))
}

impl Layer for EdgeConv {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let centres = g.dst(&state.nodes)?;
        let offsets = (g.src(&state.nodes)? - &centres)?;
        let pairs = Tensor::concat(&[centres, offsets], 1)?;
        state.nodes = g.max(&self.message.forward(&pairs, cx)?)?.relu()?;
        Ok(())
    }
}

/// Narrower than the other models, since each edge gets a matrix of this size squared.
pub(super) const NN_CONV_WIDTH: usize = 16;

/// Multiplies each source's row by a matrix that is computed from the edge's features.
struct NnConv {
    matrix: Mlp,
    own: Linear,
}

module!(NnConv { matrix, own });

pub(super) fn nn_conv(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(NnConv {
        matrix: Mlp::new(&[EDGE_WIDTH, 32, NN_CONV_WIDTH * NN_CONV_WIDTH], rng)?,
        own: Linear::new(NN_CONV_WIDTH, NN_CONV_WIDTH, rng)?,
    }))
}

impl Layer for NnConv {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let h = &state.nodes;
        let matrices = self
            .matrix
            .forward(&state.edges, cx)?
            .unflatten(1, [NN_CONV_WIDTH as isize, -1])?;
        let messages = g.src(h)?.unsqueeze(1)?.matmul(&matrices)?.squeeze(1)?;
        state.nodes = (g.mean(&messages)? + self.own.forward(h, cx))?.relu()?;
        Ok(())
    }
}

/// Sums an MLP of both ends and the edge.
struct Mpnn {
    message: Mlp,
    update: Linear,
}

module!(Mpnn { message, update });

pub(super) fn mpnn(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Mpnn {
        message: Mlp::new(&[2 * WIDTH + EDGE_WIDTH, WIDTH, WIDTH], rng)?,
        update: Linear::new(2 * WIDTH, WIDTH, rng)?,
    }))
}

impl Layer for Mpnn {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let h = &state.nodes;
        let inputs = Tensor::concat(&[&g.dst(h)?, &g.src(h)?, &state.edges], 1)?;
        let total = g.sum(&self.message.forward(&inputs, cx)?)?;
        state.nodes = self
            .update
            .forward(&Tensor::concat(&[h, &total], 1)?, cx)?
            .relu()?;
        Ok(())
    }
}
