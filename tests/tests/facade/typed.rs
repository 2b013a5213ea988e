//! Typed models on whole graphs, on sampled blocks, at times, and compiled.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sinew::function::{Argument, Function, Runtime, bipartite_parameter, parameter, shape};
use sinew::index::{ByName, GraphSchema, Ids, TypedIndex, TypedSample, TypedSampler};
use sinew::nn::*;
use sinew::{Result, Rng, SparseMatrix, Tensor};
use sinew_tests::oracle::{Tolerance, assert_close};

const ROUNDING: Tolerance = Tolerance {
    atol: 1e-4,
    rtol: 1e-4,
};
const WIDTH: usize = 4;
const USERS: usize = 5;
/// Times are below this, so that many are equal.
const END_OF_TIME: i64 = 8;

fn widths() -> ByName<usize> {
    [("user", 3), ("order", 2), ("item", WIDTH)].into()
}

/// A random multigraph with features. Orders have times, and so do the edges of `views` and `follows`.
fn shop(seed: u64) -> Result<(TypedIndex, ByName<Tensor>)> {
    let rng = &mut Rng::new(seed);
    let times = |count, rng: &mut Rng| {
        Vec::from_iter((0..count).map(|_| rng.below(END_OF_TIME as usize) as i64))
    };
    let mut graph = TypedIndex::new();
    graph.add_node_type("user", USERS)?;
    graph.add_node_type("order", 1 + rng.below(9))?;
    graph.add_node_type("item", 1 + rng.below(4))?;
    graph.set_node_times("order", times(graph.num_nodes("order")?, rng))?;
    for (relation, is_timed) in [
        (("user", "places", "order"), false),
        (("order", "holds", "item"), false),
        (("user", "views", "item"), true),
        (("user", "follows", "user"), true),
    ] {
        let count = rng.below(16);
        let mut ends = |nodes| Ids::from_iter((0..count).map(|_| rng.below(nodes)));
        let src = ends(graph.num_nodes(relation.0)?);
        let dst = ends(graph.num_nodes(relation.2)?);
        graph.add_relation(relation, src, dst)?;
        if is_timed {
            graph.set_edge_times(relation.1, times(count, rng))?;
        }
    }
    let x = widths().try_map(|name, &width| Tensor::randn([graph.num_nodes(name)?, width], rng))?;
    Ok((graph.with_reverse_relations()?, x))
}

/// Three layers: another kind for each relation, then HGT, then SAGE into the users with a residual connection.
struct Model {
    first: TypedConv<Box<dyn Conv>>,
    second: HgtConv,
    third: TypedConv<SageConv>,
}

module!(Model {
    first,
    second,
    third
});

impl Model {
    fn new(schema: &GraphSchema) -> Result<Self> {
        let rng = &mut Rng::new(0);
        let widths = widths();
        let first = TypedConv::new(schema.relations(), |relation| {
            let inputs = *widths.get(relation.src_type())?;
            let own = *widths.get(relation.dst_type())?;
            let layer: Box<dyn Conv> = match relation.name() {
                "follows" => Box::new(GatConv::new(inputs, WIDTH / 2, 2, rng)?),
                "views" => Box::new(
                    TransformerConv::new(inputs, WIDTH, 1, rng)?
                        .with_destination_width(own, rng)?,
                ),
                "holds" => {
                    Box::new(GraphConv::new(inputs, WIDTH, rng)?.with_destination_width(own, rng)?)
                }
                _ => Box::new(SageConv::new(inputs, WIDTH, rng)?.with_destination_width(own, rng)?),
            };
            Ok(layer)
        })?;
        Ok(Self {
            first,
            second: HgtConv::new(
                schema,
                &widths.try_map(|_, _| Ok(WIDTH))?,
                WIDTH / 2,
                2,
                rng,
            )?,
            third: TypedConv::new(schema.relations_to("user")?, |_| {
                SageConv::new(WIDTH, WIDTH, rng)
            })?,
        })
    }

    fn forward<F: Features>(
        &self,
        g: [&TypedTopology; 3],
        x: &ByName<F>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let h = self.first.forward(g[0], x, cx)?.try_map(|_, h| h.tanh())?;
        let h = self.second.forward(g[1], &h, cx)?;
        self.third.forward(g[2], &h, cx)?.get("user")? + g[2].dst_rows("user", h.get("user")?)?
    }

    fn on_graph<F: Features>(&self, graph: &TypedIndex, x: &ByName<F>) -> Result<Tensor> {
        self.forward([&graph.into(); 3], x, &mut Context::inference())
    }

    fn on_sample(&self, sample: &TypedSample, x: &ByName<Tensor>) -> Result<Tensor> {
        let x = gather(x, sample.input_ids())?;
        self.forward(blocks(sample).each_ref(), &x, &mut Context::inference())
    }
}

fn blocks(sample: &TypedSample) -> [TypedTopology; 3] {
    [0, 1, 2].map(|layer| (&sample.blocks()[layer]).into())
}

fn rows(x: &Tensor, ids: impl Into<Ids>) -> Result<Tensor> {
    x.gather(0, &Tensor::from_ids(ids.into())?)
}

fn gather(x: &ByName<Tensor>, ids: &ByName<Ids>) -> Result<ByName<Tensor>> {
    x.try_map(|name, x| rows(x, ids.get(name)?))
}

/// Users with times, among which the same user often comes at different times.
fn examples() -> impl Strategy<Value = (Vec<usize>, Vec<i64>)> {
    prop::collection::vec((0..USERS, 0..=END_OF_TIME), 1..5).prop_map(|all| all.into_iter().unzip())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn with_unlimited_fanout_blocks_give_the_outputs_and_gradients_of_the_whole_graph(seed: u64, (users, _) in examples()) {
        let (graph, x) = shop(seed)?;
        let graph = graph.without_times();
        let model = Model::new(graph.schema())?;
        let rng = &mut Rng::new(seed);
        let sample = TypedSampler::new([TypedSampler::ALL; 3]).sample(&graph, "user", &users, rng)?;
        let inputs = gather(&x, sample.input_ids())?;
        let sampled = model.forward(blocks(&sample).each_ref(), &inputs, &mut Context::training(rng))?;
        let whole = rows(&model.forward([&(&graph).into(); 3], &x, &mut Context::training(rng))?, users)?;
        assert_close("outputs", &sampled, &whole, ROUNDING);

        let sampled = sampled.square()?.sum(..)?.backward()?;
        let whole = whole.square()?.sum(..)?.backward()?;
        for (name, parameter) in model.parameters() {
            let zeros = parameter.as_ref().detach().zeros_like()?;
            let [found, expected] = [&sampled, &whole].map(|all| all.get(parameter).unwrap_or(&zeros));
            assert_close(&name, found, expected, ROUNDING);
        }
    }

    #[test]
    fn with_unlimited_fanout_each_example_gives_what_the_graph_before_its_time_gives(seed: u64, (users, times) in examples()) {
        let (graph, x) = shop(seed)?;
        let model = Model::new(graph.schema())?;
        let sample = TypedSampler::new([TypedSampler::ALL; 3]).sample_at(&graph, "user", &users, &times, &mut Rng::new(0))?;
        let sampled = model.on_sample(&sample, &x)?;
        for (example, (user, time)) in users.into_iter().zip(times).enumerate() {
            let past = graph.before(time)?;
            let whole = model.on_graph(past.index(), &gather(&x, past.node_ids())?)?;
            assert_close("outputs", &rows(&sampled, example)?, &rows(&whole, user)?, ROUNDING);
        }
    }

    #[test]
    fn deleting_the_future_changes_no_bit_of_any_output(seed: u64, (users, times) in examples(), latest: bool) {
        let (graph, x) = shop(seed)?;
        let model = Model::new(graph.schema())?;
        let sampler = TypedSampler::new([2, 1, 2]).latest(latest);
        let predict = |graph, x| {
            let sample = sampler.sample_at(graph, "user", &users, &times, &mut Rng::new(seed))?;
            model.on_sample(&sample, x)?.to_vec::<f32>()
        };
        let past = graph.before(*times.iter().max().unwrap())?;
        let past_x = gather(&x, past.node_ids())?;
        prop_assert_eq!(predict(&graph, &x)?, predict(past.index(), &past_x)?);
    }
}

#[test]
fn any_type_may_have_sparse_features() -> Result<()> {
    let (graph, x) = shop(1)?;
    let model = Model::new(graph.schema())?;
    let mixed = x.try_map(|name, x| match name {
        "item" => Ok(FeatureMatrix::from(x.clone())),
        _ => Ok(SparseMatrix::from_dense(x)?.into()),
    })?;
    assert_close(
        "whole",
        &model.on_graph(&graph, &mixed)?,
        &model.on_graph(&graph, &x)?,
        ROUNDING,
    );

    let sample =
        TypedSampler::new([2; 3]).sample_at(&graph, "user", [0, 3], &[4, 8], &mut Rng::new(0))?;
    let inputs = mixed.try_map(|name, x| x.gather_rows(sample.input_ids().get(name)?))?;
    let found = model.forward(
        blocks(&sample).each_ref(),
        &inputs,
        &mut Context::inference(),
    )?;
    assert_close("blocks", &found, &model.on_sample(&sample, &x)?, ROUNDING);
    Ok(())
}

#[test]
fn a_gcn_cannot_read_the_whole_graphs_degrees_from_a_timed_block() -> Result<()> {
    let (graph, x) = shop(2)?;
    let rng = &mut Rng::new(0);
    let conv = TypedConv::new([graph.schema().relation("follows")?], |_| {
        GcnConv::new(3, 2, rng)
    })?;
    let predict = |sample: TypedSample| {
        let g = TypedTopology::from(&sample.blocks()[0]);
        conv.forward(
            &g,
            &gather(&x, sample.input_ids())?,
            &mut Context::inference(),
        )
    };
    let sampler = TypedSampler::new([9]);
    predict(sampler.sample(&graph.without_times(), "user", 0, rng)?)?;
    let error = predict(sampler.sample_at(&graph, "user", 0, &[4], rng)?).unwrap_err();
    assert!(
        error.to_string().contains("the degrees of the whole graph"),
        "{error}"
    );
    Ok(())
}

/// The topologies of `layers` and then the features.
fn arguments<'a>(layers: &'a [TypedTopology], x: &'a ByName<Tensor>) -> Vec<&'a dyn Argument> {
    let topologies = layers.iter().flat_map(TypedTopology::topologies);
    let topologies = topologies.map(|g| g as &dyn Argument);
    topologies.chain(x.iter().map(|(_, x)| x as _)).collect()
}

/// A symbolic graph from the nodes that layer `from` reads to those that layer `to` reads.
fn symbolic_graph(schema: &GraphSchema, from: usize, to: usize) -> Result<TypedTopology> {
    TypedTopology::from_fn(schema, |relation| {
        Ok(bipartite_parameter(
            &format!("{relation} {from}"),
            &*format!("{}_{from}", relation.src_type()),
            &*format!("{}_{to}", relation.dst_type()),
            &*format!("{}_{from}", relation.name()),
        ))
    })
}

fn symbolic_features() -> Result<ByName<Tensor>> {
    widths().try_map(|name, &width| Ok(parameter(name, shape![&*format!("{name}_0"), width])))
}

#[test]
fn a_typed_model_traces_into_a_function_for_graphs_of_any_size() -> Result<()> {
    let schema = shop(0)?.0.schema().clone();
    let model = Model::new(&schema)?;
    let g = [symbolic_graph(&schema, 0, 0)?];
    let x = symbolic_features()?;
    let out = model.forward([&g[0]; 3], &x, &mut Context::inference())?;
    let function = Function::new("typed", &arguments(&g, &x), &[&out])?;
    let compiled = Runtime::new().compile(&Function::from_json(&function.to_json()?)?)?;
    for seed in 0..4 {
        let (graph, x) = shop(seed)?;
        let found = compiled.call(&arguments(&[(&graph).into()], &x))?;
        assert_close("outputs", &found[0], &model.on_graph(&graph, &x)?, ROUNDING);
    }
    Ok(())
}

#[test]
fn a_typed_model_traces_into_a_function_of_blocks() -> Result<()> {
    let schema = shop(0)?.0.schema().clone();
    let model = Model::new(&schema)?;
    let g = [0, 1, 2].map(|layer| {
        symbolic_graph(&schema, layer, layer + 1)
            .unwrap()
            .into_block()
    });
    let x = symbolic_features()?;
    let out = model.forward(g.each_ref(), &x, &mut Context::inference())?;
    let compiled = Runtime::new().compile(&Function::new("typed", &arguments(&g, &x), &[&out])?)?;
    for seed in 0..4 {
        let (graph, x) = shop(seed)?;
        let sample = TypedSampler::new([2; 3]).sample_at(
            &graph,
            "user",
            [0, 3],
            &[4, 8],
            &mut Rng::new(0),
        )?;
        let found = compiled.call(&arguments(
            &blocks(&sample),
            &gather(&x, sample.input_ids())?,
        ))?;
        assert_close(
            "outputs",
            &found[0],
            &model.on_sample(&sample, &x)?,
            ROUNDING,
        );
    }
    Ok(())
}

#[test]
fn hgt_is_finite_when_all_scores_are_far_from_zero_and_a_relation_has_no_edge() -> Result<()> {
    let mut graph = TypedIndex::new();
    graph.add_node_type("node", 2)?;
    graph.add_relation(("node", "some", "node"), 0, 1)?;
    graph.add_relation(("node", "none", "node"), 0..0, 0..0)?;
    let x = ByName::from([("node", Tensor::new([[1f32], [2.0]])?)]);
    let mut conv = HgtConv::new(
        graph.schema(),
        &[("node", 1)].into(),
        2,
        1,
        &mut Rng::new(0),
    )?;
    let mut outputs = Vec::new();
    for prior in [1.0, 1e6, -1e6] {
        let mut weights = conv.weights();
        weights.insert("p_rel.node__some__node".into(), Tensor::new([[prior]])?);
        conv.load_weights(&weights)?;
        let h = conv.forward(&(&graph).into(), &x, &mut Context::inference())?;
        outputs.push(h.get("node")?.clone());
    }
    // A node's only edge has all of its attention, whatever its score.
    assert_close("high", &outputs[1], &outputs[0], ROUNDING);
    assert_close("low", &outputs[2], &outputs[0], ROUNDING);
    Ok(())
}

#[test]
fn edge_inputs_reach_the_layer_of_their_relation() -> Result<()> {
    let (graph, x) = shop(1)?;
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = TypedTopology::from(&graph);
    let sage = SageConv::new(3, 2, rng)?.with_edge_features(6, rng)?;
    let conv = TypedConv::new([graph.schema().relation("follows")?], |_| Ok(sage.clone()))?;
    let edges = Tensor::randn([graph.relation("follows")?.num_edges(), 6], rng)?;
    let found = conv.forward_with_edges(&g, &x, &[("follows", edges.clone())].into(), cx)?;
    let expected = sage.forward_with_edges(g.relation("follows")?, x.get("user")?, &edges, cx)?;
    assert_close("outputs", found.get("user")?, &expected, ROUNDING);
    Ok(())
}

#[test]
fn a_wrong_type_a_missing_pair_and_wrong_rows_are_named() -> Result<()> {
    let (graph, x) = shop(1)?;
    let rng = &mut Rng::new(0);
    let typed = Model::new(graph.schema())?.first;
    let hgt = HgtConv::new(graph.schema(), &widths(), 2, 2, rng)?;
    let check = |graph: &TypedIndex, x: &ByName<Tensor>, parts: &[&str]| {
        let cx = &mut Context::inference();
        for result in [
            typed.forward(&graph.into(), x, cx),
            hgt.forward(&graph.into(), x, cx),
        ] {
            let message = result.unwrap_err().to_string();
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        }
    };
    let mut changed = x.clone();
    let orders = changed.remove("order").unwrap();
    check(
        &graph,
        &changed,
        &["relation \"order:", "lacks features for the type \"order\""],
    );
    changed.insert("orders", orders);
    check(&graph, &changed, &["no node type \"orders\""]);
    check(
        &graph.with_relations(["holds", "places"])?,
        &x,
        &["no relation \"", "the relations are"],
    );

    let mut changed = x.clone();
    changed.insert("user", Tensor::randn([USERS + 1, 3], rng)?);
    check(&graph, &changed, &["\"user", "6"]);
    changed.insert("user", Tensor::randn([USERS, 7], rng)?);
    check(&graph, &changed, &["\"user", "takes 3 features, not 7"]);

    let uneven = TypedConv::new(graph.schema().relations_to("item")?, |relation| {
        let outputs = if relation.name() == "holds" { 1 } else { 2 };
        SageConv::new(*widths().get(relation.src_type())?, outputs, rng)?
            .with_destination_width(WIDTH, rng)
    })?;
    let error = uneven
        .forward(&(&graph).into(), &x, &mut Context::inference())
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("that of \"order:holds:item\" gives"),
        "{error}"
    );
    Ok(())
}
