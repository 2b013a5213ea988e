use sinew_index::{GraphIndex, Ids, NeighbourSampler};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{GradientCheck, SparseMatrix, Tensor, Topology};

use crate::testing::{assert_close, values};
use crate::*;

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

#[test]
fn gradients_of_inputs_and_parameters_match_finite_differences() -> Result<()> {
    let inputs = Inputs::new(&messy()?)?;
    for Layer {
        name,
        parameters,
        forward,
    } in all_layers()?
    {
        let varied: Vec<&Tensor> = [&inputs.x, &inputs.edges]
            .into_iter()
            .chain(parameters.iter().map(AsRef::as_ref))
            .collect();
        let check = GradientCheck::new().run(&varied, |varied| {
            let mut cx = Context::training(&mut Rng::new(0));
            parameters
                .iter()
                .zip(&varied[2..])
                .try_for_each(|(parameter, value)| cx.update(parameter, value.clone()))?;
            let g = inputs.g.clone();
            let relations = inputs.relations.clone();
            forward(
                &Inputs {
                    g,
                    x: varied[0].clone(),
                    edges: varied[1].clone(),
                    relations,
                },
                &mut cx,
            )
        });
        check.map_err(|error| error.context(name))?;
    }
    Ok(())
}

#[test]
fn with_unlimited_fan_out_every_one_hop_layer_gives_on_blocks_what_it_gives_on_the_whole_graph()
-> Result<()> {
    let index = messy()?;
    let cx = &mut Context::inference();
    let whole = Inputs::new(&index)?;
    for seeds in [Ids::from([3, 5, 0]), Ids::from([2, 1, 2])] {
        let block = on_block(&index, &whole, &seeds)?;
        for Layer { name, forward, .. } in one_hop_layers()? {
            println!("{name} at {seeds:?}");
            assert_close(&forward(&block, cx)?, &rows(&forward(&whole, cx)?, &seeds)?);
        }
    }
    Ok(())
}

#[test]
fn layers_that_need_the_whole_graph_refuse_a_block() -> Result<()> {
    let index = messy()?;
    // Both sides of this block have the same count, so no shape gives it away.
    let block = on_block(&index, &Inputs::new(&index)?, &Ids::from(0..6))?;
    for Layer { name, forward, .. } in whole_graph_layers()? {
        assert!(
            forward(&block, &mut Context::inference()).is_err(),
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn weights_normalised_on_the_whole_graph_serve_blocks() -> Result<()> {
    let whole = Inputs::new(&messy()?)?;
    let seeds = Ids::from([3, 0]);
    let cx = &mut Context::inference();
    let mut conv = GcnConv::new(WIDTH, 2, &mut Rng::new(0))?;
    conv.convert(DType::F64)?;
    let expected = rows(
        &conv.forward_weighted(&whole.g, &whole.x, &whole.weights()?, cx)?,
        &seeds,
    )?;
    let (g, edges) = gcn_weights(&whole.g, &whole.weights()?)?;
    let block = on_block(
        &g.index()?,
        &Inputs {
            relations: edges.clone(),
            edges,
            g,
            x: whole.x,
        },
        &seeds,
    )?;
    let conv = conv.without_self_loops().without_normalization();
    assert_close(
        &conv.forward_weighted(&block.g, &block.x, &block.edges, cx)?,
        &expected,
    );
    Ok(())
}

#[test]
fn inference_in_blocks_gives_the_whole_graphs_result() -> Result<()> {
    let rng = &mut Rng::new(0);
    let conv = GcnConv::new(WIDTH, 2, rng)?;
    let forward = |g: &Topology, x: &Tensor| conv.forward(g, x, &mut Context::inference());
    for index in [messy()?, GraphIndex::from_edges(0, 0..0, 0..0)?] {
        let x = Tensor::randn([index.num_nodes(), WIDTH], rng)?;
        assert_close(
            &apply_in_blocks(&index, &x, 4, forward)?,
            &forward(&index.into(), &x)?,
        );
    }
    Ok(())
}

#[test]
fn zero_nodes_and_zero_edges_are_ordinary_input() -> Result<()> {
    for nodes in [0, 2] {
        let inputs = Inputs::new(&GraphIndex::from_edges(nodes, 0..0, 0..0)?)?;
        for Layer { name, forward, .. } in all_layers()? {
            let out = forward(&inputs, &mut Context::training(&mut Rng::new(0)))
                .map_err(|error| error.context(name))?;
            assert!(
                out.size(0)? == nodes && values(&out).iter().all(|x| x.is_finite()),
                "{name}"
            );
            let gradients = out
                .sum(..)?
                .backward()
                .map_err(|error| error.context(name))?;
            assert!(
                gradients
                    .iter()
                    .flat_map(|(_, gradient)| values(gradient))
                    .all(f64::is_finite),
                "{name}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_single_row_is_not_stretched_over_nodes_or_edges() -> Result<()> {
    let cx = &mut Context::inference();
    let inputs = || Inputs::new(&messy()?);
    let one_node = Inputs {
        x: inputs()?.x.slice(0, ..1)?,
        ..inputs()?
    };
    let one_edge = Inputs {
        edges: inputs()?.edges.slice(0, ..1)?,
        relations: Tensor::new([0])?,
        ..inputs()?
    };
    for Layer { name, forward, .. } in all_layers()? {
        assert!(forward(&one_node, cx).is_err(), "{name}");
        // Only a layer that reads no edge tensor may accept it.
        if let Ok(out) = forward(&one_edge, cx) {
            assert_eq!(values(&out), values(&forward(&inputs()?, cx)?), "{name}");
        }
    }
    Ok(())
}

#[test]
fn a_gcn_with_a_negative_weighted_degree_is_an_error_and_degree_zero_gives_zero() -> Result<()> {
    let g = Topology::from_edges(3, [0, 1], [1, 2])?;
    let x = Tensor::ones([3, 1], DType::F32)?;
    let conv = GcnConv::new(1, 1, &mut Rng::new(0))?;
    let cx = &mut Context::inference();
    let error = conv
        .forward_weighted(&g, &x, &Tensor::new([1.0f32, -3.0])?, cx)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the weighted degree of node 2 is -2"),
        "{error}"
    );

    let weights = Tensor::new([1.0f32, 0.0])?.tracked()?;
    let out = conv
        .without_self_loops()
        .forward_weighted(&g, &x, &weights, cx)?;
    assert_eq!(values(&out), [0.0; 3]);
    assert_eq!(
        values(out.sum(..)?.backward()?.get(&weights).unwrap()),
        [0.0; 2]
    );
    Ok(())
}

#[test]
fn self_loops_and_normalisation_are_separate_options() -> Result<()> {
    let g = Topology::from_edges(2, [0, 1], [1, 0])?;
    let x = Tensor::new([[2.0f32], [10.0]])?;
    let mut conv = GcnConv::new(1, 1, &mut Rng::new(0))?.without_bias();
    conv.parameters_mut()[0].1.set(&Tensor::new([[1.0f32]])?)?;
    for (conv, expected) in [
        (conv.clone(), [[6.0], [6.0]]),
        (conv.clone().without_normalization(), [[12.0], [12.0]]),
        (conv.clone().without_self_loops(), [[10.0], [2.0]]),
        (conv.self_loop_weight(3.0), [[4.0], [8.0]]),
    ] {
        assert_close(
            &conv.forward(&g, &x, &mut Context::inference())?,
            &Tensor::new(expected)?,
        );
    }
    Ok(())
}

#[test]
fn a_chebyshev_weight_of_two_counts_as_two_edges() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let conv = ChebConv::new(WIDTH, 2, 3, rng)?;
    let x = Tensor::randn([3, WIDTH], rng)?;
    let single = Topology::from_edges(3, [0, 0, 1, 2, 2], [1, 2, 2, 2, 0])?;
    let weights = Tensor::new([2, 1, 1, 5, 1])?;
    let doubled = Topology::from_edges(3, [0, 0, 0, 1, 2], [1, 1, 2, 2, 0])?;
    assert_close(
        &conv.forward_weighted(&single, &x, &weights, cx)?,
        &conv.forward(&doubled, &x, cx)?,
    );
    Ok(())
}

#[test]
fn sparse_features_give_what_dense_ones_give() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = &messy()?.into();
    let dense = Tensor::randn([6, WIDTH], rng)?.relu()?;
    let sparse = SparseMatrix::from_dense(&dense)?;
    macro_rules! compare {
        ($($conv:expr),+) => {$(
            let conv = $conv;
            assert_close(&conv.forward(g, &sparse, cx)?, &conv.forward(g, &dense, cx)?);
        )+};
    }
    compare!(
        GcnConv::new(WIDTH, 4, rng)?,
        SageConv::new(WIDTH, 4, rng)?,
        SageConv::new(WIDTH, 4, rng)?.aggregation(Aggregation::Min),
        SgConv::new(WIDTH, 4, 2, rng)?,
        GatConv::new(WIDTH, 2, 2, rng)?,
        GatV2Conv::new(WIDTH, 2, 2, rng)?,
        TransformerConv::new(WIDTH, 2, 2, rng)?,
        GinConv::new(Mlp::new(&[WIDTH, 4, 2], rng)?)?
    );
    Ok(())
}

#[test]
fn sparse_input_features_stay_sparse_through_the_first_layer_dropout_included() -> Result<()> {
    // Dense, these features would take 160 GB.
    let size = 200_000;
    let rng = &mut Rng::new(0);
    let x = SparseMatrix::from_entries(size, size, 0..100, 0..100, &Tensor::full([100], 1.0f32)?)?;
    let g = Topology::from_edges(size, 0..10, 1..11)?;
    let conv = GcnConv::new(size, 1, rng)?;
    let mut cx = Context::training(rng);
    let dropped = cx.dropout(&x, 0.5)?;
    let gradients = conv.forward(&g, &dropped, &mut cx)?.sum(..)?.backward()?;
    let gradient = values(gradients.get(conv.parameters()[1].1).unwrap());
    let used = |values: &[f64]| {
        (0..values.len())
            .filter(|&at| values[at] != 0.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(used(&gradient), used(&values(dropped.values())));
    assert!((30..70).contains(&used(&gradient).len()));
    Ok(())
}

#[test]
fn a_size_that_cannot_be_allocated_is_an_error() {
    type Build = fn(usize, usize, &mut Rng) -> Result<()>;
    let builds: [Build; 17] = [
        |a, b, rng| Linear::new(a, b, rng).map(drop),
        |a, b, rng| Mlp::new(&[2, a, b], rng).map(drop),
        |a, b, rng| Embedding::new(a, b, rng).map(drop),
        |a, b, rng| GruCell::new(a, b, rng).map(drop),
        |a, b, _| BatchNorm::new(a).and(LayerNorm::new(b)).map(drop),
        |a, b, rng| GcnConv::new(a, b, rng).map(drop),
        |a, b, rng| SageConv::new(a, b, rng).map(drop),
        |a, b, rng| SgConv::new(a, b, 1, rng).map(drop),
        |a, b, rng| GatConv::new(2, a, b, rng).map(drop),
        |a, b, rng| {
            GatV2Conv::new(a, 2, 2, rng)?
                .with_edge_features(b, rng)
                .map(drop)
        },
        |a, b, rng| TransformerConv::new(2, a, b, rng).map(drop),
        |a, b, rng| ChebConv::new(2, a, b, rng).map(drop),
        |a, b, rng| GatedGraphConv::new(a, b, rng).map(drop),
        |a, b, rng| RgcnConv::new(2, a, b, rng).map(drop),
        |a, b, rng| RgcnConv::with_bases(2, 2, a, b, rng).map(drop),
        |a, b, rng| tree::TreeConv::new(a, b, 2, rng).map(drop),
        |a, b, rng| tree::TreeLstm::new(a, b, rng).map(drop),
    ];
    for (position, build) in builds.iter().enumerate() {
        assert!(build(2, 2, &mut Rng::new(0)).is_ok());
        for (a, b) in [1 << 40, usize::MAX]
            .into_iter()
            .flat_map(|huge| [(huge, 2), (2, huge), (huge, huge)])
        {
            assert!(
                build(a, b, &mut Rng::new(0)).is_err(),
                "layer {position} with {a} and {b}"
            );
        }
    }
}

#[test]
fn edge_features_are_never_ignored_or_assumed() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = Topology::from_edges(1, [0], [0])?;
    let x = Tensor::ones([1, 1], DType::F32)?;
    let conv = GatConv::new(1, 1, 1, rng)?;
    assert!(conv.forward_with_edges(&g, &x, &x, cx).is_err());
    assert!(
        conv.with_edge_features(1, rng)?
            .forward(&g, &x, cx)
            .is_err()
    );
    let error = RgcnConv::new(1, 1, 2, rng)?
        .forward(&g, &x, &Tensor::new([2])?, cx)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "relation 2 is out of range: the count is 2"
    );
    Ok(())
}

#[test]
fn appnp_without_normalization_adds_no_self_loops() -> Result<()> {
    let g = Topology::from_edges(2, [0], [1])?;
    let x = Tensor::new([[2.0f32], [10.0]])?;
    let conv = Appnp::new(1, 0.5)?.without_normalization();
    assert_eq!(
        values(&conv.forward(&g, &x, &mut Context::inference())?),
        [1.0, 6.0]
    );
    Ok(())
}

#[test]
fn gcn2_with_two_equal_weights_is_gcn2_with_one() -> Result<()> {
    let rng = &mut Rng::new(0);
    let Inputs { g, x, .. } = Inputs::new(&messy()?)?;
    let x = x.convert(DType::F32)?;
    let shared = Gcn2Conv::new(WIDTH, 0.2, rng)?.with_identity_mapping(0.5, 2)?;
    let mut separate = shared.clone().with_separate_weights(rng)?;
    let weight = &shared.weights()["weight1"];
    separate.load_weights(
        &["weight1", "weight2"]
            .map(|name| (name.to_owned(), weight.clone()))
            .into(),
    )?;
    let run = |conv: &Gcn2Conv| conv.forward(&g, &x, &x.sin()?, &mut Context::inference());
    assert_close(&run(&separate)?, &run(&shared)?);
    Ok(())
}

#[test]
fn pna_scales_by_a_nodes_degree_over_the_mean_degree() -> Result<()> {
    let rng = &mut Rng::new(0);
    // Node 0 has four neighbours, and the mean degree is 2.
    let star = Topology::from_edges(5, 1..5, 0)?;
    for (scaler, factor) in [
        (DegreeScaler::Linear, 2.0),
        (DegreeScaler::InverseLinear, 0.5),
    ] {
        let mut conv = PnaConv::new(1, 1, &[0, 0, 7], rng)?.with_aggregations(
            &[Aggregation::Mean],
            &[scaler],
            rng,
        )?;
        for (name, parameter) in conv
            .parameters_mut()
            .into_iter()
            .filter(|(_, p)| p.is_trainable())
        {
            parameter.set(
                &parameter
                    .value()
                    .full_like(i32::from(name.ends_with("weight")))?,
            )?;
        }
        let h = conv.forward(
            &star,
            &Tensor::new([[0.0f32], [3.0], [3.0], [3.0], [3.0]])?,
            &mut Context::inference(),
        )?;
        assert_eq!(values(&h)[0], 3.0 * factor);
    }
    Ok(())
}
