//! Training steps of layers that a user writes, and the library does not know.

use sinew::grad;
use sinew::nn::{Linear, Mlp, Optimizer, loss};
use sinew::prelude::*;

use super::{Site, Step, full_graph};
use crate::zoo::{Gated, GatedGcn};
use crate::{molecules, repeated};

const WIDTH: usize = 64;

pub fn gated(site: Site, mut rng: Rng) -> Result<Step> {
    let layers = vec![
        Gated::new(128, 64, &mut rng)?,
        Gated::new(64, 40, &mut rng)?,
    ];
    full_graph(site, layers, |layer, g, h, cx| layer.forward(g, h, cx), rng)
}

/// Eight GatedGCN layers on a batch of 128 molecules.
pub fn edge_state(site: Site, mut rng: Rng) -> Result<Step> {
    let g = Topology::from(&molecules(site.count(128)));
    let x = Tensor::randn([g.num_dst()?, WIDTH], &mut rng)?.to_device(site.device)?;
    let state = Tensor::randn([g.num_edges()?, WIDTH], &mut rng)?.to_device(site.device)?;
    let mut layers = repeated(8, || GatedGcn::new(WIDTH, &mut rng))?;
    layers.to_device(site.device)?;
    let mut adam = Optimizer::adam(0.001);
    Ok(Box::new(move || {
        adam.minimize(&mut layers, &mut rng, |layers, cx| {
            let (h, _) = layers
                .iter()
                .try_fold((x.clone(), state.clone()), |(h, e), layer| {
                    layer.forward(&g, &h, &e, cx)
                })?;
            h.square()?.mean(..)
        })
    }))
}

/// How many Gaussians expand a distance.
const BASIS: usize = 20;

/// A continuous-filter convolution of SchNet.
struct Interaction {
    filter: Mlp,
    value: Linear,
    update: Mlp,
}

module!(Interaction {
    filter,
    value,
    update
});

impl Interaction {
    fn new(rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            filter: mlp(BASIS, WIDTH, rng)?,
            value: Linear::new(WIDTH, WIDTH, rng)?,
            update: mlp(WIDTH, WIDTH, rng)?,
        })
    }

    fn forward(
        &self,
        g: &Topology,
        h: &Tensor,
        basis: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let messages = (g.src(&self.value.forward(h, cx)?)? * self.filter.forward(basis, cx))?;
        h + self.update.forward(&g.sum(&messages)?, cx)
    }
}

fn mlp(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Mlp> {
    Ok(Mlp::new(&[inputs, WIDTH, outputs], rng)?.activation(Tensor::silu))
}

/// Clusters in which every atom sends to every other.
fn clusters(count: usize, atoms: usize) -> Result<Topology> {
    let (src, dst): (Vec<usize>, Vec<usize>) = (0..count * atoms)
        .flat_map(|from| {
            let first = from - from % atoms;
            (first..first + atoms).map(move |to| (from, to))
        })
        .filter(|(from, to)| from != to)
        .unzip();
    Topology::from_edges(count * atoms, src, dst)
}

/// Three SchNet layers trained on forces, which takes second derivatives.
pub fn forces(site: Site, mut rng: Rng) -> Result<Step> {
    let g = clusters(site.count(32), 27)?;
    let atoms = g.num_dst()?;
    let places = Tensor::randn([atoms, 3], &mut rng)?.to_device(site.device)?;
    let x = Tensor::randn([atoms, WIDTH], &mut rng)?.to_device(site.device)?;
    let target = Tensor::randn([atoms, 3], &mut rng)?.to_device(site.device)?;
    let centres = Tensor::new(Vec::from_iter(
        (0..BASIS).map(|k| 5.0 * k as f32 / (BASIS - 1) as f32),
    ))?
    .to_device(site.device)?;
    let mut model = (
        repeated(3, || Interaction::new(&mut rng))?,
        mlp(WIDTH, 1, &mut rng)?,
    );
    model.to_device(site.device)?;
    let mut adam = Optimizer::adam(0.001);
    Ok(Box::new(move || {
        adam.minimize(&mut model, &mut rng, |(layers, head), cx| {
            let at = places.tracked()?;
            let distance = (g.src(&at)? - g.dst(&at))?.norm_keepdim(1)?;
            let basis = (-(distance - &centres)?.square()?)?.exp()?;
            let h = layers
                .iter()
                .try_fold(x.clone(), |h, layer| layer.forward(&g, &h, &basis, cx))?;
            let energy = head.forward(&h, cx)?.sum(..)?;
            let forces = (-grad(&energy, &[&at])?.remove(0))?;
            loss::mse(&forces, &target)
        })
    }))
}
