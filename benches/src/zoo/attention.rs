//! Three kinds of attention over neighbours.

use sinew::nn::{Linear, Parameter};
use sinew::prelude::*;

use super::{EdgeOps, Layer, State, Structure, WIDTH};

const HEADS: usize = 8;
const HEAD_WIDTH: usize = WIDTH / HEADS;
const SLOPE: f64 = 0.2;

/// A projection of `h`, as `[nodes, heads, head width]`.
fn heads(linear: &Linear, h: &Tensor, cx: &mut Context) -> Result<Tensor> {
    linear.forward(h, cx)?.unflatten(1, [HEADS as isize, -1])
}

/// The weighted sum of each head's values, with the heads side by side.
fn attend(g: &dyn EdgeOps, scores: &Tensor, values: &Tensor) -> Result<Tensor> {
    g.sum(&(g.softmax(scores)? * values)?)?.flatten(1)
}

struct Gat {
    value: Linear,
    at_src: Parameter,
    at_dst: Parameter,
}

module!(Gat {
    value,
    at_src,
    at_dst
});

pub(super) fn gat(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Gat {
        value: Linear::new(WIDTH, WIDTH, rng)?,
        at_src: Parameter::glorot([HEADS, HEAD_WIDTH], rng)?,
        at_dst: Parameter::glorot([HEADS, HEAD_WIDTH], rng)?,
    }))
}

impl Layer for Gat {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let z = heads(&self.value, &state.nodes, cx)?;
        let score = |vector| (&z * cx.read(vector))?.sum_keepdim(2);
        let scores = (g.src(&score(&self.at_src)?)? + g.dst(&score(&self.at_dst)?))?;
        state.nodes = attend(g, &scores.leaky_relu(SLOPE)?, &g.src(&z)?)?.relu()?;
        Ok(())
    }
}

struct GatV2 {
    value: Linear,
    query: Linear,
    attention: Parameter,
}

module!(GatV2 {
    value,
    query,
    attention
});

pub(super) fn gatv2(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(GatV2 {
        value: Linear::new(WIDTH, WIDTH, rng)?,
        query: Linear::new(WIDTH, WIDTH, rng)?,
        attention: Parameter::glorot([HEADS, HEAD_WIDTH], rng)?,
    }))
}

impl Layer for GatV2 {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let values = g.src(&heads(&self.value, &state.nodes, cx)?)?;
        let queries = g.dst(&heads(&self.query, &state.nodes, cx)?)?;
        let pairs = (&values + queries)?.leaky_relu(SLOPE)?;
        let scores = (pairs * cx.read(&self.attention))?.sum_keepdim(2)?;
        state.nodes = attend(g, &scores, &values)?.relu()?;
        Ok(())
    }
}

struct Transformer {
    query: Linear,
    key: Linear,
    value: Linear,
    skip: Linear,
}

module!(Transformer {
    query,
    key,
    value,
    skip
});

pub(super) fn transformer(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Transformer {
        query: Linear::new(WIDTH, WIDTH, rng)?,
        key: Linear::new(WIDTH, WIDTH, rng)?,
        value: Linear::new(WIDTH, WIDTH, rng)?,
        skip: Linear::new(WIDTH, WIDTH, rng)?,
    }))
}

impl Layer for Transformer {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let h = &state.nodes;
        let queries = g.dst(&heads(&self.query, h, cx)?)?;
        let keys = g.src(&heads(&self.key, h, cx)?)?;
        let values = g.src(&heads(&self.value, h, cx)?)?;
        let scores = ((queries * keys)?.sum_keepdim(2)? / (HEAD_WIDTH as f64).sqrt())?;
        state.nodes = (attend(g, &scores, &values)? + self.skip.forward(h, cx))?.relu()?;
        Ok(())
    }
}
