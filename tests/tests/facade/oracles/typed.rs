//! Layers on pairs and on typed graphs against PyTorch Geometric's answers.

use std::collections::BTreeMap;

use sinew::index::{ByName, TypedIndex};
use sinew::nn::*;
use sinew::{Result, Rng, Tensor, Topology};
use sinew_tests::oracle::Case;

use super::layers::{Attrs, Given, load, tracking};
use crate::cases;

/// The sources and the destinations of an `edge_index`.
fn ends(edge_index: &Tensor) -> Result<(Vec<i64>, Vec<i64>)> {
    let mut src = edge_index.to_vec::<i64>()?;
    let dst = src.split_off(src.len() / 2);
    Ok((src, dst))
}

/// Gives `layer` the case's weights, and returns a context that tracks them.
fn prepare(case: &Case, layer: &mut dyn Module, given: &Given) -> Result<Context> {
    tracking(Context::inference(), &load(case, layer)?, given)
}

fn pair_layer(case: &Case, a: &mut Attrs) -> Result<Box<dyn Conv>> {
    let rng = &mut Rng::new(0);
    let [inputs, own]: [usize; 2] = a.get("in_channels");
    let outputs = a.get("out_channels");
    macro_rules! gat {
        ($type:ident) => {{
            assert!(a.is("add_self_loops", false));
            let layer = $type::new(inputs, outputs, a.get("heads"), rng)?;
            Box::new(
                layer
                    .without_self_loops()
                    .with_destination_width(own, rng)?,
            )
        }};
    }
    Ok(match case.op.as_str() {
        "SAGEConv" => {
            let layer =
                SageConv::new(inputs, outputs, rng)?.aggregation(a.aggregation(Aggregation::Mean));
            Box::new(layer.with_destination_width(own, rng)?)
        }
        "GraphConv" => {
            let layer =
                GraphConv::new(inputs, outputs, rng)?.aggregation(a.aggregation(Aggregation::Sum));
            Box::new(layer.with_destination_width(own, rng)?)
        }
        "GATConv" => gat!(GatConv),
        "GATv2Conv" => gat!(GatV2Conv),
        "TransformerConv" => {
            let layer = TransformerConv::new(inputs, outputs, a.get("heads"), rng)?;
            Box::new(layer.with_destination_width(own, rng)?)
        }
        other => panic!("{}: unknown layer {other}", case.name),
    })
}

fn run_pair(case: &Case, a: &mut Attrs, given: &Given) -> Result<Vec<Tensor>> {
    let sources = &given["x_src"];
    let destinations = &given["x_dst"];
    let (src, dst) = ends(&given["edge_index"])?;
    let g = Topology::bipartite(sources.size(0)?, destinations.size(0)?, src, dst)?;
    let mut layer = pair_layer(case, a)?;
    let cx = &mut prepare(case, &mut layer, given)?;
    Ok(vec![layer.forward_pair(&g, (sources, destinations), cx)?])
}

fn run_typed(case: &Case, a: &mut Attrs, given: &Given) -> Result<Vec<Tensor>> {
    let rng = &mut Rng::new(0);
    let widths = ByName::from(a.get::<BTreeMap<String, usize>>("in_channels"));
    let outputs: usize = a.get("out_channels");
    let x = widths.try_map(|name, _| Ok(given[&*format!("x.{name}")].clone()))?;
    let mut graph = TypedIndex::new();
    for (name, x) in x.iter() {
        graph.add_node_type(name, x.size(0)?)?;
    }
    for [src_type, name, dst_type] in a.get::<Vec<[String; 3]>>("relations") {
        let (src, dst) = ends(&given[&*format!("edge_index.{name}")])?;
        graph.add_relation((&*src_type, &*name, &*dst_type), src, dst)?;
    }

    let g = TypedTopology::from(&graph);
    let h = if case.op == "HGTConv" {
        let heads: usize = a.get("heads");
        let mut layer = HgtConv::new(graph.schema(), &widths, outputs / heads, heads, rng)?;
        let cx = &mut prepare(case, &mut layer, given)?;
        layer.forward(&g, &x, cx)?
    } else {
        let layer = TypedConv::new(graph.schema().relations(), |relation| {
            SageConv::new(*widths.get(relation.src_type())?, outputs, rng)?
                .with_destination_width(*widths.get(relation.dst_type())?, rng)
        })?;
        let mut layer = layer.aggregation(a.aggregation(Aggregation::Sum));
        let cx = &mut prepare(case, &mut layer, given)?;
        layer.forward(&g, &x, cx)?
    };
    assert_eq!(h.names().len(), case.outputs.len(), "{}", case.name);
    let output = |name: &String| h.get(name.strip_prefix("out.").unwrap()).cloned();
    case.outputs.iter().map(output).collect()
}

#[test]
fn pairs_and_typed_layers_match_in_outputs_and_gradients() {
    for case in cases("typed") {
        let run = match case.op.as_str() {
            "HeteroConv" | "HGTConv" => run_typed,
            _ => run_pair,
        };
        case.check_all(|given| Attrs::read(&case, |attrs| run(&case, attrs, given)));
    }
}
