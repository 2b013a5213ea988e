//! GCNII, from Chen et al., "Simple and Deep Graph Convolutional Networks" (2020).

use sinew::index::generate::karate_club;
use sinew::nn::{Linear, Optimizer, gcn_propagate, loss, metrics};
use sinew::prelude::*;

const WIDTH: usize = 16;
/// The share of the first layer's output that each layer mixes back in.
const ALPHA: f64 = 0.1;

struct Gcnii {
    input: Linear,
    layers: Vec<Linear>,
    output: Linear,
}

module!(Gcnii {
    input,
    layers,
    output
});

impl Gcnii {
    fn new(inputs: usize, depth: usize, rng: &mut Rng) -> Result<Self> {
        let layers = (0..depth).map(|_| Ok(Linear::glorot(WIDTH, WIDTH, rng)?.without_bias()));
        let layers = layers.collect::<Result<_>>()?;
        Ok(Self {
            input: Linear::new(inputs, WIDTH, rng)?,
            layers,
            output: Linear::new(WIDTH, 2, rng)?,
        })
    }

    fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let first = self.input.forward(x, cx)?.relu()?;
        let mut h = first.clone();
        for (layer, depth) in self.layers.iter().zip(1..) {
            let mixed =
                (((1.0 - ALPHA) * gcn_propagate(g, &cx.dropout(&h, 0.1)?)?)? + ALPHA * &first)?;
            let beta = (0.5 / f64::from(depth)).ln_1p();
            h = (((1.0 - beta) * &mixed)? + beta * layer.forward(&mixed, cx)?)?.relu()?;
        }
        self.output.forward(&h, cx)
    }
}

#[test]
fn sixteen_layers_of_gcnii_split_the_club_from_its_two_leaders() -> Result<()> {
    let (club, sides) = karate_club();
    let g = Topology::from(club);
    let x = Tensor::eye(34, DType::F32)?;
    let sides = Tensor::from_ids(sides)?;
    let members = Tensor::arange(34)?;
    let is_leader = members.eq(0)?.logical_or(members.eq(33))?;
    let known = is_leader.select(&sides, -1)?;
    let hidden = is_leader.select(-1, &sides)?;

    let rng = &mut Rng::new(0);
    let mut net = Gcnii::new(34, 16, rng)?;
    let mut adam = Optimizer::adam(0.01)
        .weight_decay(5e-4)
        .weight_decay_of("layers", 0.01);
    for _ in 0..60 {
        adam.minimize(&mut net, rng, |net, cx| {
            loss::cross_entropy(&net.forward(&g, &x, cx)?, &known)
        })?;
    }
    let accuracy = metrics::accuracy(&net.forward(&g, &x, &mut Context::inference())?, &hidden)?;
    assert!(accuracy > 0.9, "{accuracy}");
    Ok(())
}
