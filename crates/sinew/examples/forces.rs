//! Learns forces with SchNet (Schütt et al., 2017). The network gives an energy, and the forces are minus its
//! gradient, so training on them takes second derivatives.
//!
//! The data is made up: clusters of two elements, whose atoms interact in pairs by a Morse potential.

use std::f64::consts::{LN_2, PI};

use sinew::nn::{Embedding, Linear, Mlp, Optimizer, Schedule, loss, radius_graph};
use sinew::prelude::*;
use sinew::{Error, grad};

const WIDTH: usize = 16;
const GAUSSIANS: usize = 12;
const CUTOFF: f64 = 2.0;
const STEPS: usize = 200;

struct Clusters {
    elements: Tensor,
    positions: Tensor,
    /// Joins the atoms of a cluster that are within the cutoff.
    pairs: Topology,
}

impl Clusters {
    /// Eight atoms each, near the corners of a cube.
    fn random(count: usize, rng: &mut Rng) -> Result<Self> {
        let atoms = 8 * count;
        let corner = |atom: usize| [1, 2, 4].map(|bit| f32::from(atom & bit != 0));
        let corners = Tensor::new(Vec::from_iter((0..atoms).map(corner)))?;
        let positions = (corners + Tensor::randn([atoms, 3], rng)? * 0.1)?;
        let clusters = Topology::from_segments(&vec![8; count])?;
        Ok(Self {
            elements: Tensor::from_ids(Vec::from_iter((0..atoms).map(|_| rng.below(2))))?,
            pairs: radius_graph(&positions, CUTOFF, Some(&clusters))?,
            positions,
        })
    }

    /// The force on each atom, given the total `energy` as a function of the pairs' distances, `[pairs, 1]`.
    fn forces(&self, energy: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        let positions = self.positions.tracked()?;
        let distances =
            (self.pairs.src(&positions)? - self.pairs.dst(&positions))?.norm_keepdim(1)?;
        -grad(&energy(&distances)?, &[&positions])?.remove(0)
    }

    /// The forces to learn. Element 1 binds twice as strongly as element 0.
    fn true_forces(&self) -> Result<Tensor> {
        let strength = (self.elements.convert(DType::F32)? + 1)?.unsqueeze(1)?;
        let depth = (self.pairs.src(&strength)? * self.pairs.dst(&strength))?;
        let forces = self.forces(|distances| {
            let well = ((1.0 - (1.0 - distances)?.exp()?)?.square()? - 1)?;
            (depth * well * envelope(distances)?)?.sum(..)
        })?;
        Ok(forces.detach())
    }
}

/// Falls smoothly to 0 at the cutoff, so that the energy does not jump when a pair crosses it.
fn envelope(distances: &Tensor) -> Result<Tensor> {
    ((distances * (PI / CUTOFF))?.cos()? + 1)? / 2
}

fn mlp(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Mlp> {
    Ok(Mlp::new(&[inputs, WIDTH, outputs], rng)?.activation(|x| x.softplus()? - LN_2))
}

/// A continuous-filter convolution: each pair's distance decides how much of each feature passes.
struct Interaction {
    filter: Mlp,
    before: Linear,
    after: Mlp,
}

module!(Interaction {
    filter,
    before,
    after
});

struct SchNet {
    elements: Embedding,
    interactions: Vec<Interaction>,
    energy: Mlp,
}

module!(SchNet {
    elements,
    interactions,
    energy
});

impl SchNet {
    fn new(rng: &mut Rng) -> Result<Self> {
        let mut interaction = || -> Result<_> {
            Ok(Interaction {
                filter: mlp(GAUSSIANS, WIDTH, rng)?,
                before: Linear::new(WIDTH, WIDTH, rng)?.without_bias(),
                after: mlp(WIDTH, WIDTH, rng)?,
            })
        };
        Ok(Self {
            interactions: vec![interaction()?, interaction()?],
            elements: Embedding::new(2, WIDTH, rng)?,
            energy: mlp(WIDTH, 1, rng)?,
        })
    }

    fn forces(&self, clusters: &Clusters, cx: &mut Context) -> Result<Tensor> {
        let g = &clusters.pairs;
        clusters.forces(|distances| {
            let spacing = CUTOFF / GAUSSIANS as f64;
            let offsets =
                (distances / spacing - Tensor::arange(GAUSSIANS)?.convert(DType::F32)?)?;
            let basis = (offsets.square()? * -0.5)?.exp()?;
            let envelope = envelope(distances)?;
            let mut h = self.elements.forward(&clusters.elements, cx)?;
            for layer in &self.interactions {
                let filter = (layer.filter.forward(&basis, cx)? * &envelope)?;
                let received = g.sum(&(g.src(&layer.before.forward(&h, cx)?)? * filter)?)?;
                h = (h + layer.after.forward(&received, cx))?;
            }
            self.energy.forward(&h, cx)?.sum(..)
        })
    }
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut model = SchNet::new(rng)?;
    let mut adam = Optimizer::adam(0.02).schedule(Schedule::cosine(STEPS));
    for step in 1..=STEPS {
        let clusters = Clusters::random(4, rng)?;
        let target = clusters.true_forces()?;
        let loss = adam.minimize(&mut model, rng, |model, cx| {
            loss::mse(&model.forces(&clusters, cx)?, &target)
        })?;
        if step % 50 == 0 {
            println!("step {step}: loss {:.4}", loss.to_scalar::<f32>()?);
        }
    }

    let test = Clusters::random(100, rng)?;
    let target = test.true_forces()?;
    let error =
        loss::l1(&model.forces(&test, &mut Context::inference())?, &target)?.to_scalar::<f32>()?;
    let of_zero = target.abs()?.mean(..)?.to_scalar::<f32>()?;
    println!(
        "on new clusters the forces are off by {error:.3} on average; predicting 0 is off by {of_zero:.3}"
    );
    if error < of_zero / 2.0 {
        Ok(())
    } else {
        Err(Error::custom("the network did not learn"))
    }
}
