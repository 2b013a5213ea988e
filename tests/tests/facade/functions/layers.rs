//! Layers are traced once, with the topology as an input, and called on graphs of any size.

use sinew::function::{
    Function, Runtime, bipartite_parameter, parameter, shape, topology_parameter,
};
use sinew::index::generate::power_law;
use sinew::nn::{Context, GatConv, GcnConv, SageConv};
use sinew::{Result, Rng, Tensor, Topology};
use sinew_tests::on_threads;
use sinew_tests::oracle::{Tolerance, assert_close};

const ROUNDING: Tolerance = Tolerance {
    atol: 1e-5,
    rtol: 1e-4,
};

fn check_traced(model: impl Fn(&Topology, &Tensor) -> Result<Tensor> + Sync) -> Result<()> {
    let g = topology_parameter("graph", "nodes", "edges");
    let x = parameter("x", shape!["nodes", 16]);
    let compiled =
        Runtime::new().compile(&Function::new("model", &[&g, &x], &[&model(&g, &x)?])?)?;
    let rng = &mut Rng::new(1);
    let without_edges = |nodes| Topology::from_edges(nodes, 0..0, 0..0);
    let graphs = [
        power_law(12, 30, rng)?.into(),
        power_law(2000, 9000, rng)?.into(),
        without_edges(5)?,
        without_edges(0)?,
    ];
    let check = |g: &Topology| -> Result<()> {
        let x = Tensor::randn([g.num_src()?, 16], &mut Rng::new(2))?;
        let result = compiled.call(&[g, &x])?.remove(0);
        assert_close("traced", &result, &model(g, &x)?, ROUNDING);
        let alone = on_threads(1, || compiled.call(&[g, &x]))?.remove(0);
        assert_eq!(alone.to_vec::<f32>()?, result.to_vec::<f32>()?);
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = graphs
            .iter()
            .chain(&graphs)
            .map(|g| scope.spawn(|| check(g)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn a_traced_gcn_gives_the_direct_result_on_other_graphs_from_several_threads() -> Result<()> {
    let rng = &mut Rng::new(0);
    let first = GcnConv::new(16, 32, rng)?;
    let second = GcnConv::new(32, 4, rng)?;
    check_traced(|g, x| {
        let cx = &mut Context::inference();
        second.forward(g, &first.forward(g, x, cx)?.relu()?, cx)
    })
}

#[test]
fn so_does_graph_attention() -> Result<()> {
    let conv = GatConv::new(16, 8, 2, &mut Rng::new(0))?;
    check_traced(|g, x| conv.forward(g, x, &mut Context::inference()))
}

#[test]
fn a_layer_traced_on_a_bipartite_parameter_takes_blocks() -> Result<()> {
    let rng = &mut Rng::new(0);
    let conv = SageConv::new(4, 2, rng)?;
    let g = bipartite_parameter("block", "inputs", "outputs", "edges");
    let x = parameter("x", shape!["inputs", 4]);
    let function = Function::new(
        "sage",
        &[&g, &x],
        &[&conv.forward(&g, &x, &mut Context::inference())?],
    )?;
    let g = Topology::block(5, 2, [4, 3, 2], [0, 0, 1])?;
    let x = Tensor::randn([5, 4], rng)?;
    let direct = conv.forward(&g, &x, &mut Context::inference())?;
    assert_close(
        "block",
        &Runtime::new().compile(&function)?.call(&[&g, &x])?[0],
        &direct,
        ROUNDING,
    );
    Ok(())
}
