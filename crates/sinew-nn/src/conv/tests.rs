//! A sample of each layer, with inputs for it.

use sinew_index::{GraphIndex, Ids, NeighbourSampler};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{GradientCheck, SparseMatrix, Tensor, Topology};

use crate::testing::{assert_close, values};
use crate::*;

mod every_layer;
mod formulas;
mod pairs;

const WIDTH: usize = 3;

/// A layer's inputs. Each layer reads the edge tensors that it needs.
struct Inputs {
    g: Topology,
    x: Tensor,
    edges: Tensor,
    relations: Tensor,
}

impl Inputs {
    fn new(index: &GraphIndex) -> Result<Self> {
        let rng = &mut Rng::new(1);
        let count = index.num_edges();
        Ok(Self {
            g: index.into(),
            x: Tensor::randn([index.num_nodes(), WIDTH], rng)?.convert(DType::F64)?,
            edges: (Tensor::rand([count, WIDTH], rng)? + 0.5)?.convert(DType::F64)?,
            relations: Tensor::new((0..count).map(|_| rng.below(2) as i64).collect::<Vec<_>>())?,
        })
    }

    fn weights(&self) -> Result<Tensor> {
        self.edges.sum(1)
    }
}

/// Self-loops, parallel edges, a node that only sends, and an isolated one.
fn messy() -> Result<GraphIndex> {
    GraphIndex::from_edges(6, [0, 1, 1, 2, 2, 3, 4, 0, 3], [1, 0, 0, 2, 3, 1, 3, 2, 3])
}

type Forward = Box<dyn Fn(&Inputs, &mut Context) -> Result<Tensor>>;

struct Layer {
    name: &'static str,
    parameters: Vec<Parameter>,
    forward: Forward,
}

fn layer<M: Module + 'static>(
    name: &'static str,
    mut module: M,
    forward: fn(&M, &Inputs, &mut Context) -> Result<Tensor>,
) -> Layer {
    module.convert(DType::F64).unwrap();
    let parameters = module
        .parameters()
        .into_iter()
        .map(|(_, p)| p.tied())
        .filter(Parameter::is_trainable)
        .collect();
    Layer {
        name,
        parameters,
        forward: Box::new(move |inputs, cx| forward(&module, inputs, cx)),
    }
}

macro_rules! plain {
    ($name:literal, $module:expr) => {
        layer($name, $module, |m, i, cx| m.forward(&i.g, &i.x, cx))
    };
}

macro_rules! with_edges {
    ($name:literal, $module:expr) => {
        layer($name, $module, |m, i, cx| {
            m.forward_with_edges(&i.g, &i.x, &i.edges, cx)
        })
    };
}

macro_rules! weighted {
    ($name:literal, $module:expr) => {
        layer($name, $module, |m, i, cx| {
            m.forward_weighted(&i.g, &i.x, &i.weights()?, cx)
        })
    };
}

fn one_hop_layers() -> Result<Vec<Layer>> {
    let rng = &mut Rng::new(0);
    let mlp = |inputs| {
        Mlp::new(&[inputs, 2, 2], &mut Rng::new(0)).map(|mlp| mlp.activation(Tensor::tanh))
    };
    Ok(vec![
        plain!("narrowing gcn", GcnConv::new(WIDTH, 2, rng)?),
        plain!(
            "widening gcn",
            GcnConv::new(WIDTH, 4, rng)?.without_self_loops()
        ),
        plain!(
            "improved gcn",
            GcnConv::new(WIDTH, 2, rng)?.self_loop_weight(2.0)
        ),
        weighted!(
            "unnormalised gcn",
            GcnConv::new(WIDTH, 2, rng)?.without_normalization()
        ),
        layer("propagation", None::<Linear>, |_, i, _| {
            gcn_propagate(&i.g, &i.x)
        }),
        plain!("sage", SageConv::new(WIDTH, 2, rng)?.with_unit_rows()),
        plain!(
            "max sage",
            SageConv::new(WIDTH, 2, rng)?.aggregation(Aggregation::Max)
        ),
        plain!("gat", GatConv::new(WIDTH, 2, 2, rng)?.dropout(0.3)),
        with_edges!(
            "gat with edges",
            GatConv::new(WIDTH, 2, 2, rng)?.with_edge_features(WIDTH, rng)?
        ),
        with_edges!(
            "gatv2",
            GatV2Conv::new(WIDTH, 2, 2, rng)?.with_edge_features(WIDTH, rng)?
        ),
        with_edges!(
            "transformer",
            TransformerConv::new(WIDTH, 2, 2, rng)?
                .with_edge_features(WIDTH, rng)?
                .with_gate(rng)?
                .with_averaged_heads(rng)?
        ),
        plain!("gin", GinConv::new(mlp(WIDTH)?)?.with_learned_epsilon(0.2)?),
        layer("gine", GineConv::new(mlp(WIDTH)?)?, |m, i, cx| {
            m.forward(&i.g, &i.x, &i.edges, cx)
        }),
        plain!("sgc", SgConv::new(WIDTH, 2, 1, rng)?),
        plain!("lg", LgConv::new()),
        plain!("residual gated", ResGatedGraphConv::new(WIDTH, 2, rng)?),
        with_edges!(
            "residual gated with edges",
            ResGatedGraphConv::new(WIDTH, 2, rng)?
                .without_root()
                .with_edge_features(WIDTH, rng)?
        ),
        layer(
            "gcn2",
            Gcn2Conv::new(WIDTH, 0.2, rng)?.with_separate_weights(rng)?,
            |m, i, cx| m.forward(&i.g, &i.x, &i.x.sin()?, cx),
        ),
        layer(
            "nn",
            NnConv::new(WIDTH, 2, Mlp::new(&[WIDTH, 2 * WIDTH], rng)?, rng)?,
            |m, i, cx| m.forward(&i.g, &i.x, &i.edges, cx),
        ),
        with_edges!(
            "pna",
            PnaConv::new(WIDTH, 2, &[1, 2, 3], rng)?.with_edge_features(WIDTH, rng)?
        ),
        plain!("appnp", Appnp::new(1, 0.1)?.dropout(0.3)),
        plain!("edge", EdgeConv::new(mlp(2 * WIDTH)?)?),
        weighted!("gated", GatedGraphConv::new(4, 1, rng)?),
        layer("rgcn", RgcnConv::new(WIDTH, 2, 2, rng)?, |m, i, cx| {
            m.forward(&i.g, &i.x, &i.relations, cx)
        }),
        layer(
            "rgcn with bases",
            RgcnConv::with_bases(WIDTH, 2, 2, 3, rng)?,
            |m, i, cx| m.forward(&i.g, &i.x, &i.relations, cx),
        ),
    ])
}

fn whole_graph_layers() -> Result<Vec<Layer>> {
    let rng = &mut Rng::new(0);
    Ok(vec![
        weighted!("weighted gcn", GcnConv::new(WIDTH, 2, rng)?),
        plain!("deep sgc", SgConv::new(WIDTH, 2, 2, rng)?),
        plain!("deep appnp", Appnp::new(3, 0.1)?),
        plain!("cheb", ChebConv::new(WIDTH, 2, 3, rng)?),
        weighted!("weighted cheb", ChebConv::new(WIDTH, 2, 3, rng)?),
        plain!("deep gated", GatedGraphConv::new(WIDTH, 2, rng)?),
    ])
}

fn all_layers() -> Result<impl Iterator<Item = Layer>> {
    Ok(one_hop_layers()?.into_iter().chain(whole_graph_layers()?))
}

fn rows(x: &Tensor, ids: &Ids) -> Result<Tensor> {
    x.gather(0, &Tensor::from_ids(ids)?)
}

fn on_block(index: &GraphIndex, whole: &Inputs, seeds: &Ids) -> Result<Inputs> {
    let sample =
        NeighbourSampler::new([NeighbourSampler::ALL]).sample(index, seeds, &mut Rng::new(0))?;
    let block = &sample.blocks()[0];
    Ok(Inputs {
        g: block.index().into(),
        x: rows(&whole.x, block.src_ids())?,
        edges: rows(&whole.edges, block.edge_ids())?,
        relations: rows(&whole.relations, block.edge_ids())?,
    })
}
