//! PaiNN, whose nodes carry vectors as well as scalars. The edge features stand for its radial basis.

use sinew::nn::{Linear, Mlp};
use sinew::prelude::*;

use super::{EDGE_WIDTH, Layer, State, Structure, WIDTH};

struct Painn {
    filter: Linear,
    message: Mlp,
    /// Both of the paper's maps of the vectors, `U` and `V`.
    mix: Linear,
    update: Mlp,
}

module!(Painn {
    filter,
    message,
    mix,
    update
});

pub(super) fn painn(rng: &mut Rng) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Painn {
        filter: Linear::new(EDGE_WIDTH, 3 * WIDTH, rng)?,
        message: Mlp::new(&[WIDTH, WIDTH, 3 * WIDTH], rng)?.activation(Tensor::silu),
        mix: Linear::new(WIDTH, 2 * WIDTH, rng)?.without_bias(),
        update: Mlp::new(&[2 * WIDTH, WIDTH, 3 * WIDTH], rng)?.activation(Tensor::silu),
    }))
}

/// `N` equal parts of the last axis.
fn parts<const N: usize>(x: &Tensor) -> Result<[Tensor; N]> {
    Ok(x.split(-1, N)?.try_into().expect("split gives N parts"))
}

impl Painn {
    /// The paper sums the messages. Means keep the values finite at the hubs of a power-law graph.
    fn pass_messages(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        let g = &*graph.edges;
        let sources = g.src(&self.message.forward(&state.nodes, cx)?)?;
        let [scalars, of_vectors, of_directions] =
            parts(&(sources * self.filter.forward(&state.edges, cx))?)?;
        let carried = (g.src(&state.vectors)? * of_vectors.unsqueeze(1))?;
        let vectors = (carried + &graph.directions * of_directions.unsqueeze(1))?;
        state.nodes = (&state.nodes + g.mean(&scalars))?;
        state.vectors = (&state.vectors + g.mean(&vectors))?;
        Ok(())
    }

    fn update_nodes(&self, state: &mut State, cx: &mut Context) -> Result<()> {
        let rows = state.vectors.reshape([-1, WIDTH as isize])?;
        let [u, v] = parts(&self.mix.forward(&rows, cx)?.unflatten(0, [-1, 3])?)?;
        let lengths = (v.square()?.sum(1)? + 1e-8)?.sqrt()?;
        let inputs = Tensor::concat(&[&state.nodes, &lengths], 1)?;
        let [scalars, of_products, of_vectors] = parts(&self.update.forward(&inputs, cx)?)?;
        state.nodes = ((&state.nodes + scalars)? + of_products * (&u * v)?.sum(1))?;
        state.vectors = (&state.vectors + u * of_vectors.unsqueeze(1))?;
        Ok(())
    }
}

impl Layer for Painn {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()> {
        self.pass_messages(graph, state, cx)?;
        self.update_nodes(state, cx)
    }
}
