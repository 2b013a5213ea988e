//! The layers of recent papers against PyTorch Geometric's answers.

use std::collections::BTreeMap;

use sinew::function::{
    Argument, Function, Runtime, bipartite_parameter, topology_parameter, typed_parameter,
};
use sinew::nn::*;
use sinew::{Dim, Result, Rng, Shape, Tensor, Topology};
use sinew_tests::oracle::Case;

use super::layers::{Attrs, Given, load, tracking};
use crate::cases;

/// What a layer is called with.
struct Inputs<'a> {
    g: Topology,
    groups: Topology,
    tensors: &'a Given<'a>,
}

type Forward = Box<dyn Fn(&Inputs, &mut Context) -> Result<Vec<Tensor>>>;

/// The case's layer with its weights: its parameters under the case's names, and its forward pass.
type Loaded = (BTreeMap<String, Parameter>, Forward);

fn loaded<L: Module + 'static>(
    case: &Case,
    mut layer: L,
    forward: fn(&L, &Inputs, &Tensor, &mut Context) -> Result<Tensor>,
) -> Result<Loaded> {
    let parameters = load(case, &mut layer)?;
    let forward = move |inputs: &Inputs, cx: &mut Context| {
        Ok(vec![forward(&layer, inputs, &inputs.tensors["x"], cx)?])
    };
    Ok((parameters, Box::new(forward)))
}

fn pna(a: &mut Attrs, rng: &mut Rng) -> Result<PnaConv> {
    let aggregations =
        a.get::<Vec<String>>("aggregators")
            .into_iter()
            .map(|name| match name.as_str() {
                "sum" => Aggregation::Sum,
                "mean" => Aggregation::Mean,
                "min" => Aggregation::Min,
                "max" => Aggregation::Max,
                "std" => Aggregation::Std,
                other => panic!("unknown aggregation {other}"),
            });
    let scalers = a
        .get::<Vec<String>>("scalers")
        .into_iter()
        .map(|name| match name.as_str() {
            "identity" => DegreeScaler::Identity,
            "amplification" => DegreeScaler::Amplification,
            "attenuation" => DegreeScaler::Attenuation,
            "linear" => DegreeScaler::Linear,
            "inverse_linear" => DegreeScaler::InverseLinear,
            other => panic!("unknown scaler {other}"),
        });
    let layer = PnaConv::new(
        a.get("in_channels"),
        a.get("out_channels"),
        &a.get::<Vec<_>>("deg"),
        rng,
    )?
    .with_aggregations(&Vec::from_iter(aggregations), &Vec::from_iter(scalers), rng)?;
    // Loading replaces the mean degrees, so they are compared first.
    for name in ["aggr_module.avg_deg_lin", "aggr_module.avg_deg_log"] {
        a.case.check(name, &layer.weights()[name]);
    }
    match a.optional("edge_dim") {
        Some(width) => layer.with_edge_features(width, rng),
        None => Ok(layer),
    }
}

fn top_k(a: &mut Attrs, rng: &mut Rng) -> Result<Loaded> {
    let mut layer = TopKPooling::new(a.get("in_channels"), a.get("ratio"), rng)?;
    let parameters = load(a.case, &mut layer)?;
    let forward = move |inputs: &Inputs, cx: &mut Context| {
        let pooled = layer.forward(&inputs.g, &inputs.groups, &inputs.tensors["x"], cx)?;
        let ends = Tensor::stack(&[pooled.graph.src_ids()?, pooled.graph.dst_ids()?], 0)?;
        Ok(vec![pooled.x, ends, pooled.groups.dst_ids()?, pooled.nodes])
    };
    Ok((parameters, Box::new(forward)))
}

fn layer(a: &mut Attrs) -> Result<Loaded> {
    let case = a.case;
    let rng = &mut Rng::new(0);
    match case.op.as_str() {
        "ResGatedGraphConv" => {
            let mut conv =
                ResGatedGraphConv::new(a.get("in_channels"), a.get("out_channels"), rng)?;
            if let Some(width) = a.optional("edge_dim") {
                conv = conv.with_edge_features(width, rng)?;
            }
            loaded(case, conv, |conv, inputs, x, cx| {
                match inputs.tensors.get("edge_attr") {
                    Some(edges) => conv.forward_with_edges(&inputs.g, x, edges, cx),
                    None => conv.forward(&inputs.g, x, cx),
                }
            })
        }
        "GCN2Conv" => {
            let conv = Gcn2Conv::new(a.get("channels"), a.get("alpha"), rng)?
                .with_identity_mapping(a.get("theta"), a.get("layer"))?;
            loaded(case, conv, |conv, inputs, x, cx| {
                conv.forward(&inputs.g, x, &inputs.tensors["x_0"], cx)
            })
        }
        "LGConv" => loaded(case, LgConv::new(), |conv, inputs, x, cx| {
            conv.forward(&inputs.g, x, cx)
        }),
        "NNConv" => {
            let mlp = Mlp::new(&a.get::<Vec<_>>("mlp"), rng)?;
            let conv = NnConv::new(a.get("in_channels"), a.get("out_channels"), mlp, rng)?
                .aggregation(a.aggregation(Aggregation::Sum));
            loaded(case, conv, |conv, inputs, x, cx| {
                conv.forward(&inputs.g, x, &inputs.tensors["edge_attr"], cx)
            })
        }
        "PNAConv" => loaded(case, pna(a, rng)?, |conv, inputs, x, cx| {
            match inputs.tensors.get("edge_attr") {
                Some(edges) => conv.forward_with_edges(&inputs.g, x, edges, cx),
                None => conv.forward(&inputs.g, x, cx),
            }
        }),
        "GPSConv" => {
            let local = GinConv::new(Mlp::new(&a.get::<Vec<_>>("mlp"), rng)?)?;
            let conv = GpsConv::new(a.get("channels"), local, a.get("heads"), rng)?;
            loaded(case, conv, |conv, inputs, x, cx| {
                conv.forward(&inputs.g, &inputs.groups, x, cx)
            })
        }
        "GraphNorm" => loaded(
            case,
            GraphNorm::new(a.get("in_channels"))?,
            |norm, inputs, x, cx| norm.forward(&inputs.groups, x, cx),
        ),
        "TopKPooling" => top_k(a, rng),
        other => panic!("{}: unknown layer {other}", case.name),
    }
}

/// A case without edges gets a graph without any, and one without `batch` is a single graph.
fn inputs<'a>(tensors: &'a Given<'a>) -> Result<Inputs<'a>> {
    let nodes = tensors["x"].size(0)?;
    Ok(Inputs {
        g: match tensors.get("edge_index") {
            Some(ends) => Topology::from_edge_index(ends, &tensors["x"])?,
            None => Topology::from_edges(nodes, 0..0, 0..0)?,
        },
        groups: match tensors.get("batch") {
            Some(batch) => Topology::from_groups(batch, batch.max(0)? + 1)?,
            None => Topology::from_segments(&[nodes])?,
        },
        tensors,
    })
}

#[test]
fn layers_match_in_outputs_and_gradients() {
    for case in cases("research") {
        case.check_all(|given| {
            let (parameters, forward) = Attrs::read(&case, layer)?;
            forward(
                &inputs(given)?,
                &mut tracking(Context::inference(), &parameters, given)?,
            )
        });
    }
}

fn check_compiled(case: &Case) -> Result<()> {
    let given = Given::from_iter(
        case.inputs
            .iter()
            .map(|name| (name.as_str(), case.tensor(name))),
    );
    let rows = [("x", "nodes"), ("x_0", "nodes"), ("edge_attr", "edges")];
    let rows = Vec::from_iter(
        rows.into_iter()
            .filter(|(name, _)| given.contains_key(name)),
    );
    let symbols = Given::from_iter(rows.iter().map(|&(name, count)| {
        let shape = Shape::from_iter([Dim::symbol(count), given[name].shape().dims()[1]]);
        (name, typed_parameter(name, given[name].dtype(), shape))
    }));
    fn arguments<'a>(inputs: &'a Inputs, rows: &[(&'a str, &str)]) -> Vec<&'a dyn Argument> {
        let tensors = rows
            .iter()
            .map(|(name, _)| &inputs.tensors[name] as &dyn Argument);
        [&inputs.g as &dyn Argument, &inputs.groups]
            .into_iter()
            .chain(tensors)
            .collect()
    }
    let symbolic = Inputs {
        g: topology_parameter("g", "nodes", "edges"),
        groups: bipartite_parameter("groups", "nodes", "graphs", "nodes"),
        tensors: &symbols,
    };
    let (_, forward) = Attrs::read(case, layer)?;
    let results = forward(&symbolic, &mut Context::inference())?;
    let function = Function::new(
        &case.name,
        &arguments(&symbolic, &rows),
        &Vec::from_iter(&results),
    )?;
    let results = Runtime::new()
        .compile(&function)?
        .call(&arguments(&inputs(&given)?, &rows))?;
    for (name, result) in case.outputs.iter().zip(&results) {
        case.check(name, result);
    }
    Ok(())
}

/// GPS pads to the largest graph, whose size a symbolic batch does not have.
#[test]
fn each_layer_but_gps_traces_into_a_compiled_function() {
    for case in cases("research").iter().filter(|case| case.op != "GPSConv") {
        check_compiled(case).unwrap_or_else(|error| panic!("{}: {error}", case.name));
    }
}
