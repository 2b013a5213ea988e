//! An equivariant network, after Satorras et al., "E(n) Equivariant Graph Neural Networks" (2021), whose forces
//! are the gradient of its energy.

use sinew::grad;
use sinew::nn::{Embedding, Mlp, Optimizer, loss};
use sinew::prelude::*;
use sinew_tests::oracle::{Tolerance, assert_close};

const WIDTH: usize = 8;
const ATOMS: usize = 4;

struct Molecules {
    g: Topology,
    elements: Tensor,
    positions: Tensor,
}

impl Molecules {
    /// Every atom is joined to all of its molecule, itself included: a distance of 0 must do no harm.
    fn random(count: usize, rng: &mut Rng) -> Result<Self> {
        let atoms = count * ATOMS;
        let pairs = (0..atoms)
            .flat_map(|atom| (0..ATOMS).map(move |other| (atom, atom / ATOMS * ATOMS + other)));
        let (src, dst): (Vec<usize>, Vec<usize>) = pairs.unzip();
        Ok(Self {
            g: Topology::from_edges(atoms, src, dst)?,
            elements: Tensor::from_ids(Vec::from_iter((0..atoms).map(|_| rng.below(2))))?,
            positions: Tensor::rand([atoms, 3], rng)?,
        })
    }

    /// The forces of springs between all atoms, stiffer with each end of element 1.
    fn spring_forces(&self) -> Result<Tensor> {
        let g = &self.g;
        let stiffness = (0.5 + self.elements.convert(DType::F32)?)?.unsqueeze(1)?;
        g.sum(
            &((g.src(&self.positions)? - g.dst(&self.positions))?
                * (g.src(&stiffness)? + g.dst(&stiffness)))?,
        )
    }
}

struct Layer {
    message: Mlp,
    shift: Mlp,
    update: Mlp,
}

module!(Layer {
    message,
    shift,
    update
});

fn mlp(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Mlp> {
    Ok(Mlp::new(&[inputs, WIDTH, outputs], rng)?.activation(Tensor::silu))
}

impl Layer {
    fn new(rng: &mut Rng) -> Result<Self> {
        let message = mlp(2 * WIDTH + 1, WIDTH, rng)?;
        Ok(Self {
            message,
            shift: mlp(WIDTH, 1, rng)?,
            update: mlp(2 * WIDTH, WIDTH, rng)?,
        })
    }

    fn forward(
        &self,
        g: &Topology,
        [h, positions]: [Tensor; 2],
        cx: &mut Context,
    ) -> Result<[Tensor; 2]> {
        let offsets = (g.dst(&positions)? - g.src(&positions))?;
        let pairs = Tensor::concat(&[g.dst(&h)?, g.src(&h)?, offsets.norm_keepdim(1)?], 1)?;
        let messages = self.message.forward(&pairs, cx)?;
        let moved = (positions + g.mean(&(offsets * self.shift.forward(&messages, cx))?))?;
        Ok([
            (&h + self
                .update
                .forward(&Tensor::concat(&[&h, &g.sum(&messages)?], 1)?, cx))?,
            moved,
        ])
    }
}

struct Egnn {
    elements: Embedding,
    layers: [Layer; 2],
    energy: Mlp,
}

module!(Egnn {
    elements,
    layers,
    energy
});

impl Egnn {
    fn forces(&self, molecules: &Molecules, cx: &mut Context) -> Result<Tensor> {
        let positions = molecules.positions.tracked()?;
        let mut state = [
            self.elements.forward(&molecules.elements, cx)?,
            positions.clone(),
        ];
        for layer in &self.layers {
            state = layer.forward(&molecules.g, state, cx)?;
        }
        -grad(&self.energy.forward(&state[0], cx)?.sum(..)?, &[&positions])?.remove(0)
    }
}

#[test]
fn a_network_trained_on_forces_predicts_new_ones_and_turns_with_the_molecule() -> Result<()> {
    let rng = &mut Rng::new(0);
    let train = Molecules::random(16, rng)?;
    let test = Molecules::random(8, rng)?;
    let layers = [Layer::new(rng)?, Layer::new(rng)?];
    let mut net = Egnn {
        elements: Embedding::new(2, WIDTH, rng)?,
        layers,
        energy: mlp(WIDTH, 1, rng)?,
    };
    let error = |net: &Egnn, molecules: &Molecules, cx: &mut Context| {
        loss::mse(&net.forces(molecules, cx)?, &molecules.spring_forces()?)
    };
    let cx = &mut Context::inference();
    let before = error(&net, &test, cx)?.to_scalar::<f32>()?;
    let mut adam = Optimizer::adam(0.02);
    for _ in 0..80 {
        adam.minimize(&mut net, rng, |net, cx| error(net, &train, cx))?;
    }
    let after = error(&net, &test, cx)?.to_scalar::<f32>()?;
    assert!(
        after < before / 10.0,
        "the error went from {before} to {after}"
    );

    let turn = (Tensor::new([[2.0f32, -1.0, 2.0], [2.0, 2.0, -1.0], [-1.0, 2.0, 2.0]])? / 3)?;
    let expected = net.forces(&test, cx)?.matmul(&turn)?;
    let moved = Molecules {
        positions: (test.positions.matmul(&turn) + Tensor::new([1.0f32, -2.0, 0.5])?)?,
        ..test
    };
    assert_close(
        "forces",
        &net.forces(&moved, cx)?,
        &expected,
        Tolerance {
            atol: 1e-4,
            rtol: 1e-4,
        },
    );
    Ok(())
}
