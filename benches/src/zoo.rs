//! Models as researchers write them. Each is defined once over [`EdgeOps`], so its two [`Form`]s do the same work.
//!
//! peers/models.py has the same models in PyTorch.

mod attention;
mod edge_ops;
mod gated;
mod messages;
mod painn;
mod typed;

use sinew::index::GraphIndex;
use sinew::nn::Optimizer;
use sinew::prelude::*;

pub use edge_ops::{EdgeOps, Form};
pub use gated::{Gated, GatedGcn};

use crate::{Work, repeated};

/// The width of node features, in all models but NNConv.
const WIDTH: usize = 64;
/// The width of edge features, in the models that only read them.
const EDGE_WIDTH: usize = 16;
const EDGE_TYPES: usize = 4;

/// What the layers read, and do not change.
struct Structure {
    edges: Box<dyn EdgeOps>,
    /// The type of each edge.
    types: Tensor,
    /// The edges of each type.
    relations: Vec<Box<dyn EdgeOps>>,
    /// A unit vector for each edge, `[edges, 3, 1]`.
    directions: Tensor,
}

/// What one layer hands to the next.
#[derive(Clone)]
struct State {
    nodes: Tensor,
    edges: Tensor,
    /// `[nodes, 3, width]`.
    vectors: Tensor,
}

trait Layer: Module {
    fn apply(&self, graph: &Structure, state: &mut State, cx: &mut Context) -> Result<()>;
}

/// A stack of layers of one kind.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// Its part of a benchmark's id.
    pub name: &'static str,
    depth: usize,
    width: usize,
    edge_width: usize,
    layer: fn(&mut Rng) -> Result<Box<dyn Layer>>,
}

/// Every model. Each has two layers, unless its name ends in another depth.
pub const MODELS: [Model; 16] = [
    Model::new("gat", attention::gat),
    Model::new("gatv2", attention::gatv2),
    Model::new("transformer", attention::transformer),
    Model::new("gated", gated::gated),
    Model::edge_state("edge_state_1", 1),
    Model::edge_state("edge_state_2", 2),
    Model::edge_state("edge_state_4", 4),
    Model::edge_state("edge_state_8", 8),
    Model::edge_state("edge_state_16", 16),
    Model::new("pna", messages::pna),
    Model::new("edge_conv", messages::edge_conv),
    Model {
        width: messages::NN_CONV_WIDTH,
        ..Model::new("nn_conv", messages::nn_conv)
    },
    Model::new("mpnn", messages::mpnn),
    Model::new("painn", painn::painn),
    Model::new("rgcn", typed::rgcn),
    Model::new("gine", typed::gine),
];

impl Model {
    const fn new(name: &'static str, layer: fn(&mut Rng) -> Result<Box<dyn Layer>>) -> Self {
        Self {
            name,
            depth: 2,
            width: WIDTH,
            edge_width: EDGE_WIDTH,
            layer,
        }
    }

    const fn edge_state(name: &'static str, depth: usize) -> Self {
        Self {
            depth,
            edge_width: WIDTH,
            ..Self::new(name, gated::gated_gcn)
        }
    }

    /// One Adam step at each call. Both forms start from the same weights and inputs.
    pub fn training_step(&self, index: &GraphIndex, form: Form) -> Result<Work> {
        let mut rng = Rng::new(0);
        let mut layers = repeated(self.depth, || (self.layer)(&mut rng))?;
        let (graph, state) = self.inputs(index, form, DType::F32)?;
        let mut adam = Optimizer::adam(0.001);
        Ok(Box::new(move || {
            adam.minimize(&mut layers, &mut rng, |layers, cx| {
                loss(layers, &graph, state.clone(), cx)
            })
            .map(drop)
        }))
    }

    fn inputs(&self, index: &GraphIndex, form: Form, dtype: DType) -> Result<(Structure, State)> {
        let rng = &mut Rng::new(1);
        let nodes = index.num_nodes();
        let edges = index.num_edges();
        let types = Vec::from_iter((0..edges).map(|_| rng.below(EDGE_TYPES)));
        let relations = (0..EDGE_TYPES).map(|relation| {
            let (src, dst): (Vec<usize>, Vec<usize>) = index
                .edges()
                .zip(&types)
                .filter_map(|(ends, &kind)| (kind == relation).then_some(ends))
                .unzip();
            form.edge_ops(&GraphIndex::from_edges(nodes, src, dst)?, dtype)
        });
        let mut random = |shape: &[usize]| Tensor::randn(shape, rng)?.convert(dtype)?.store();
        let offsets = random(&[edges, 3, 1])?;
        let graph = Structure {
            edges: form.edge_ops(index, dtype)?,
            relations: relations.collect::<Result<_>>()?,
            types: Tensor::from_ids(types)?,
            directions: (&offsets / offsets.norm_keepdim(1))?.store()?,
        };
        let state = State {
            nodes: random(&[nodes, self.width])?,
            edges: random(&[edges, self.edge_width])?,
            vectors: random(&[nodes, 3, self.width])?,
        };
        Ok((graph, state))
    }
}

/// The mean square of each part of the state that the layers change, so that none of the last layer's work is unused.
fn loss(
    layers: &[Box<dyn Layer>],
    graph: &Structure,
    mut state: State,
    cx: &mut Context,
) -> Result<Tensor> {
    for layer in layers {
        layer.apply(graph, &mut state, cx)?;
    }
    let mut total = state.nodes.square()?.mean(..)?;
    for part in [state.edges, state.vectors] {
        if part.is_tracked() {
            total = (total + part.square()?.mean(..))?;
        }
    }
    Ok(total)
}

#[cfg(test)]
mod tests {
    use sinew::index::generate;

    use super::*;

    /// The loss and then each gradient, by name. In `f64`, rounding is too small to hide a difference.
    fn results(model: &Model, index: &GraphIndex, form: Form) -> Result<Vec<(String, Vec<f64>)>> {
        let rng = &mut Rng::new(0);
        let mut layers = repeated(model.depth, || (model.layer)(rng))?;
        layers.convert(DType::F64)?;
        let (graph, state) = model.inputs(index, form, DType::F64)?;
        let loss = loss(&layers, &graph, state, &mut Context::training(rng))?;
        let gradients = loss.backward()?;
        let mut results = vec![("loss".to_owned(), loss.to_vec()?)];
        for (name, parameter) in layers.parameters() {
            if parameter.is_trainable() {
                let gradient = gradients.get(parameter).expect("every weight is used");
                results.push((name, gradient.to_vec()?));
            }
        }
        Ok(results)
    }

    #[test]
    fn both_forms_give_the_same_loss_and_gradients() -> Result<()> {
        let index = generate::power_law(20, 40, &mut Rng::new(0))?;
        for model in &MODELS {
            let natural = results(model, &index, Form::Natural)?;
            let plain = results(model, &index, Form::Plain)?;
            assert_eq!(natural.len(), plain.len());
            for ((name, natural), (_, plain)) in natural.iter().zip(&plain) {
                assert_eq!(natural.len(), plain.len());
                for (a, b) in natural.iter().zip(plain) {
                    let close = (a - b).abs() <= 1e-10 * (1.0 + b.abs());
                    assert!(close, "{}, {name}: {a} against {b}", model.name);
                }
            }
        }
        Ok(())
    }
}
