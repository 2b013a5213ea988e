//! A layer of one's own: written once, it is fused, differentiated, checked and trained like a built-in one.

use sinew::GradientCheck;
use sinew::index::generate::karate_club;
use sinew::nn::{Linear, Optimizer, Parameter, loss, metrics};
use sinew::prelude::*;

/// Each node adds up its neighbours' values, each let through by a gate that looks at both ends of the edge.
#[derive(Clone)]
struct GatedConv {
    key: Linear,
    query: Linear,
    value: Linear,
    bias: Parameter,
}

module!(GatedConv {
    key,
    query,
    value,
    bias
});

impl GatedConv {
    fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let mut linear = || Linear::new(inputs, outputs, rng);
        Ok(Self {
            key: linear()?,
            query: linear()?,
            value: linear()?,
            bias: Parameter::zeros([outputs])?,
        })
    }

    fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        // `dst_rows` lets the layer run on sampled blocks too.
        let query = self.query.forward(&g.dst_rows(x)?, cx)?;
        // These tensors have a row for each edge, but `sum` computes them on the fly: they never fill memory.
        let gate = (g.src(&self.key.forward(x, cx)?)? + g.dst(&query))?.sigmoid()?;
        g.sum(&(gate * g.src(&self.value.forward(x, cx)?))?)? + cx.read(&self.bias)
    }
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let (club, sides) = karate_club();
    let g = Topology::from(club);
    let x = Tensor::randn([34, 16], rng)?;
    let sides = Tensor::from_ids(sides)?;
    let mut layer = GatedConv::new(16, 2, rng)?;

    let mut precise = layer.clone();
    precise.convert(DType::F64)?;
    GradientCheck::new().run(&[&x], |x| {
        precise.forward(&g, &x[0], &mut Context::inference())
    })?;
    println!("the gradients agree with finite differences");

    let mut adam = Optimizer::adam(0.05);
    for _ in 0..50 {
        adam.minimize(&mut layer, rng, |layer, cx| {
            loss::cross_entropy(&layer.forward(&g, &x, cx)?, &sides)
        })?;
    }
    let logits = layer.forward(&g, &x, &mut Context::inference())?;
    println!(
        "training accuracy {:.2}",
        metrics::accuracy(&logits, &sides)?
    );
    Ok(())
}
