//! Layers and optimisers against PyTorch Geometric's answers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::de::DeserializeOwned;
use sinew::function::{Argument, Function, Runtime, topology_parameter, typed_parameter};
use sinew::nn::*;
use sinew::{Dim, Gradients, Result, Rng, Shape, Tensor, Topology, grad};
use sinew_tests::oracle::Case;

use crate::cases;

pub(super) type Given<'a> = HashMap<&'a str, Tensor>;

/// PyG's cases use a `Sequential` where Sinew has an `Mlp`.
const RENAMES: [(&str, &str); 4] = [
    ("nn.0", "nn.lins.0"),
    ("nn.2", "nn.lins.1"),
    ("conv.nn.0", "conv.nn.lins.0"),
    ("conv.nn.2", "conv.nn.lins.1"),
];

enum Kind {
    Convolution,
    Pool,
    Norm,
    Optimizer,
    SecondOrder,
}

fn kind(case: &Case) -> Kind {
    match case.op.as_str() {
        op if op.ends_with("Conv") || op == "APPNP" => Kind::Convolution,
        op if op.ends_with("_pool") => Kind::Pool,
        "BatchNorm" | "LayerNorm" => Kind::Norm,
        "SGD" | "Adam" | "AdamW" => Kind::Optimizer,
        "force_matching" => Kind::SecondOrder,
        other => panic!("{}: unknown kind {other}", case.name),
    }
}

/// A case's settings. One that nothing reads fails the test, so that none is ignored.
pub(super) struct Attrs<'a> {
    pub(super) case: &'a Case,
    unread: BTreeSet<&'a str>,
}

impl<'a> Attrs<'a> {
    pub(super) fn read<T>(case: &'a Case, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut attrs = Self {
            case,
            unread: case
                .attrs
                .as_object()
                .unwrap()
                .keys()
                .map(String::as_str)
                .collect(),
        };
        let built = build(&mut attrs)?;
        assert!(
            attrs.unread.is_empty(),
            "{}: unknown settings {:?}",
            case.name,
            attrs.unread
        );
        Ok(built)
    }

    pub(super) fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Option<T> {
        self.unread.remove(name);
        self.case
            .attrs
            .get(name)
            .and_then(|value| serde_json::from_value(value.clone()).unwrap())
    }

    pub(super) fn get<T: DeserializeOwned>(&mut self, name: &str) -> T {
        self.optional(name)
            .unwrap_or_else(|| panic!("{}: no setting {name}", self.case.name))
    }

    pub(super) fn is(&mut self, name: &str, value: bool) -> bool {
        self.optional(name) == Some(value)
    }

    pub(super) fn aggregation(&mut self, default: Aggregation) -> Aggregation {
        match self.optional::<String>("aggr").as_deref() {
            None => default,
            Some("add" | "sum") => Aggregation::Sum,
            Some("mean") => Aggregation::Mean,
            Some("max") => Aggregation::Max,
            Some("min") => Aggregation::Min,
            Some(other) => panic!("unknown aggregation {other}"),
        }
    }
}

/// A builder's result, whether or not it can fail.
trait Built<L> {
    fn built(self) -> Result<L>;
}

impl<L: Module> Built<L> for L {
    fn built(self) -> Result<L> {
        Ok(self)
    }
}

impl<L: Module> Built<L> for Result<L> {
    fn built(self) -> Result<L> {
        self
    }
}

/// Calls each builder method whose condition holds.
macro_rules! configured {
    ($layer:expr, $($condition:expr => $method:ident($($argument:expr),*),)*) => {{
        let mut layer = $layer;
        $(if $condition {
            layer = layer.$method($($argument),*).built()?;
        })*
        layer
    }};
}

type Forward = Box<dyn Fn(&Topology, &Tensor, Option<&Tensor>, &mut Context) -> Result<Tensor>>;

/// A convolution with the case's weights, and its parameters under the case's names.
struct Convolution {
    parameters: BTreeMap<String, Parameter>,
    forward: Forward,
}

/// Loads the case's weights, strictly, and returns the parameters under the case's names.
pub(super) fn load(case: &Case, layer: &mut dyn Module) -> Result<BTreeMap<String, Parameter>> {
    layer.to_device(case.device)?;
    layer.load_weights_renamed(
        &case
            .params
            .iter()
            .map(|name| (name.clone(), case.tensor(name)))
            .collect(),
        &RENAMES,
    )?;
    let original = |name: String| {
        RENAMES
            .iter()
            .fold(name, |name, (old, new)| name.replace(new, old))
    };
    Ok(layer
        .parameters()
        .into_iter()
        .map(|(name, parameter)| (original(name), parameter.tied()))
        .collect())
}

/// A context in which each trainable parameter is the case's tracked tensor.
pub(super) fn tracking(
    mut cx: Context,
    parameters: &BTreeMap<String, Parameter>,
    given: &Given,
) -> Result<Context> {
    for (name, parameter) in parameters {
        let value = &given[name.as_str()];
        assert!(
            parameter.is_trainable() || !value.is_tracked(),
            "{name} is not trainable"
        );
        cx.update(parameter, value.clone())?;
    }
    Ok(cx)
}

fn convolution(a: &mut Attrs) -> Result<Convolution> {
    let case = a.case;
    let rng = &mut Rng::new(0);
    macro_rules! finish {
        ($layer:expr, |$conv:ident, $g:ident, $x:ident, $edges:ident, $cx:ident| $forward:expr) => {{
            let mut $conv = $layer;
            let parameters = load(case, &mut $conv)?;
            Ok(Convolution {
                parameters,
                forward: Box::new(move |$g, $x, $edges, $cx| $forward),
            })
        }};
        ($layer:expr) => {
            finish!($layer, |conv, g, x, edges, cx| {
                assert!(edges.is_none());
                conv.forward(g, x, cx)
            })
        };
        ($layer:expr, $with_edges:ident) => {
            finish!($layer, |conv, g, x, edges, cx| match edges {
                Some(edges) => conv.$with_edges(g, x, edges, cx),
                None => conv.forward(g, x, cx),
            })
        };
    }
    macro_rules! attention {
        ($type:ident) => {{
            let layer = $type::new(a.get("in_channels"), a.get("out_channels"), a.get("heads"), rng)?;
            let edge_dim = a.optional("edge_dim");
            configured!(layer, edge_dim.is_some() => with_edge_features(edge_dim.unwrap(), rng),)
        }};
    }
    macro_rules! gat {
        ($type:ident) => {
            finish!(
                configured!(
                    attention!($type).negative_slope(a.optional("negative_slope").unwrap_or(0.2)),
                    a.is("concat", false) => with_averaged_heads(),
                    a.is("add_self_loops", false) => without_self_loops(),
                ),
                forward_with_edges
            )
        };
    }
    macro_rules! gin {
        ($type:ident) => {{
            let layer = $type::new(Mlp::new(&a.get::<Vec<_>>("mlp"), rng)?)?;
            let eps = a.optional("eps").unwrap_or(0.0);
            if a.is("train_eps", true) {
                layer.with_learned_epsilon(eps)?
            } else {
                layer.with_epsilon(eps)?
            }
        }};
    }
    match case.op.as_str() {
        "GCNConv" => finish!(
            configured!(
                GcnConv::new(a.get("in_channels"), a.get("out_channels"), rng)?,
                a.is("improved", true) => self_loop_weight(2.0),
                a.is("bias", false) => without_bias(),
                a.is("normalize", false) => without_normalization(),
                // PyG adds loops only as part of normalising.
                a.is("add_self_loops", false) | a.is("normalize", false) => without_self_loops(),
            ),
            forward_weighted
        ),
        "SAGEConv" => finish!(configured!(
            SageConv::new(a.get("in_channels"), a.get("out_channels"), rng)?.aggregation(a.aggregation(Aggregation::Mean)),
            a.is("normalize", true) => with_unit_rows(),
            a.is("root_weight", false) => without_root(),
        )),
        "GATConv" => gat!(GatConv),
        "GATv2Conv" => gat!(GatV2Conv),
        "TransformerConv" => finish!(
            configured!(
                attention!(TransformerConv),
                a.is("beta", true) => with_gate(rng),
                a.is("concat", false) => with_averaged_heads(rng),
            ),
            forward_with_edges
        ),
        "GINConv" => finish!(gin!(GinConv)),
        "GINEConv" => {
            let edge_dim = a.optional("edge_dim");
            let layer = configured!(gin!(GineConv), edge_dim.is_some() => with_edge_features(edge_dim.unwrap(), rng),);
            finish!(layer, |conv, g, x, edges, cx| conv.forward(
                g,
                x,
                edges.unwrap(),
                cx
            ))
        }
        "SGConv" => finish!(
            SgConv::new(a.get("in_channels"), a.get("out_channels"), a.get("K"), rng)?,
            forward_weighted
        ),
        "APPNP" => finish!(Appnp::new(a.get("K"), a.get("alpha"))?, forward_weighted),
        "ChebConv" => finish!(
            ChebConv::new(a.get("in_channels"), a.get("out_channels"), a.get("K"), rng)?,
            forward_weighted
        ),
        "EdgeConv" => {
            finish!(
                EdgeConv::new(Mlp::new(&a.get::<Vec<_>>("mlp"), rng)?)?
                    .aggregation(a.aggregation(Aggregation::Max))
            )
        }
        "GatedGraphConv" => {
            finish!(
                GatedGraphConv::new(a.get("out_channels"), a.get("num_layers"), rng)?,
                forward_weighted
            )
        }
        "RGCNConv" => {
            let inputs = a.get("in_channels");
            let outputs = a.get("out_channels");
            let relations = a.get("num_relations");
            let layer = match a.optional("num_bases") {
                Some(bases) => RgcnConv::with_bases(inputs, outputs, relations, bases, rng)?,
                None => RgcnConv::new(inputs, outputs, relations, rng)?,
            };
            let layer = configured!(layer, a.aggregation(Aggregation::Mean) == Aggregation::Sum => without_normalization(),);
            finish!(layer, |conv, g, x, edges, cx| conv.forward(
                g,
                x,
                edges.unwrap(),
                cx
            ))
        }
        other => panic!("{}: unknown convolution {other}", case.name),
    }
}

/// The name of a convolution's per-edge input, if it has one.
fn edge_input(case: &Case) -> Option<&str> {
    assert!(
        case.inputs.len() <= 3 && case.inputs[..2] == ["x", "edge_index"],
        "{}",
        case.name
    );
    case.inputs.get(2).map(String::as_str)
}

fn run_convolution(a: &mut Attrs, given: &Given) -> Result<Vec<Tensor>> {
    let Convolution {
        parameters,
        forward,
    } = convolution(a)?;
    let g = Topology::from_edge_index(&given["edge_index"], &given["x"])?;
    let edges = edge_input(a.case).map(|name| &given[name]);
    Ok(vec![forward(
        &g,
        &given["x"],
        edges,
        &mut tracking(Context::inference(), &parameters, given)?,
    )?])
}

fn run_pool(a: &mut Attrs, given: &Given) -> Result<Vec<Tensor>> {
    let aggregation = match a.case.op.as_str() {
        "global_add_pool" => Aggregation::Sum,
        "global_mean_pool" => Aggregation::Mean,
        "global_max_pool" => Aggregation::Max,
        other => panic!("unknown pooling {other}"),
    };
    Ok(vec![aggregation.reduce(
        &Topology::from_groups(&given["batch"], a.get::<usize>("size"))?,
        &given["x"],
    )?])
}

fn run_norm(a: &mut Attrs, given: &Given) -> Result<Vec<Tensor>> {
    let case = a.case;
    let x = &given["x"];
    let cx = if a.is("training", true) {
        Context::training(&mut Rng::new(0))
    } else {
        Context::inference()
    };
    if case.op == "BatchNorm" {
        let mut norm = BatchNorm::new(a.get("in_channels"))?
            .epsilon(a.get("eps"))
            .momentum(a.get("momentum"));
        let mut cx = tracking(cx, &load(case, &mut norm)?, given)?;
        let out = norm.forward(x, &mut cx)?;
        cx.commit(&mut norm)?;
        let after = case.outputs[1..]
            .iter()
            .map(|name| norm.weights()[name.strip_prefix("after.").unwrap()].clone());
        return Ok([out].into_iter().chain(after).collect());
    }
    let mut norm = LayerNorm::new(a.get("in_channels"))?.epsilon(a.get("eps"));
    let cx = &mut tracking(cx, &load(case, &mut norm)?, given)?;
    Ok(vec![
        match (a.get::<String>("mode").as_str(), given.get("batch")) {
            ("node", _) => norm.forward(x, cx)?,
            ("graph", None) => norm.forward_graph(x, cx)?,
            ("graph", Some(batch)) => {
                norm.forward_batch(&Topology::from_groups(batch, batch.max(0)? + 1)?, x, cx)?
            }
            (other, _) => panic!("unknown mode {other}"),
        },
    ])
}

fn run_optimizer(a: &mut Attrs, given: &Given) -> Result<Vec<Tensor>> {
    let mut optimizer = match a.case.op.as_str() {
        "SGD" if a.is("nesterov", true) => Optimizer::sgd(a.get("lr")).nesterov(a.get("momentum")),
        "SGD" => Optimizer::sgd(a.get("lr")).momentum(a.get("momentum")),
        op => {
            let [first, second] = a.get("betas");
            let new = if op == "Adam" {
                Optimizer::adam
            } else {
                Optimizer::adamw
            };
            new(a.get("lr")).betas(first, second).epsilon(a.get("eps"))
        }
    }
    .weight_decay(a.get("weight_decay"));
    let mut parameter = Parameter::new(given["param"].clone())?;
    let mut values = Vec::new();
    for gradient in given["step_grads"].split(0, given["step_grads"].size(0)?)? {
        let mut gradients = Gradients::default();
        gradients.insert(&parameter, gradient.squeeze(0)?)?;
        optimizer.step(&mut parameter, &gradients, &Context::inference())?;
        values.push(parameter.value());
    }
    Ok(vec![Tensor::stack(&values, 0)?])
}

fn run_force_matching(a: &mut Attrs, t: &Given) -> Result<Vec<Tensor>> {
    let g = Topology::from_edge_index(&t["edge_index"], &t["h"])?;
    let pos = &t["pos"];
    let square = |x: Tensor| &x * &x;
    let dist = (square((g.src(pos)? - g.dst(pos))?)?.sum_keepdim(1)? + a.get::<f64>("softening"))?
        .sqrt()?;
    let basis = (square((dist - &t["centers"])?)? * -a.get::<f64>("gamma"))?.exp()?;
    let gate = (basis.matmul_transposed(&t["w1"]) + &t["b1"])?.tanh()?;
    let z = (&t["h"] + g.sum(&(g.src(&t["h"]) * gate)?))?;
    let energy = (z.matmul_transposed(&t["w2"]) + &t["b2"])?
        .silu()?
        .matmul(&t["w3"])?
        .sum(..)?;
    let slope = grad(&energy, &[pos])?.remove(0);
    let loss = loss::mse(&slope, &t["target"])?;
    Ok(vec![energy, slope, loss])
}

#[test]
fn layers_and_optimisers_match_in_outputs_and_gradients() {
    for case in cases("layers") {
        let run = match kind(&case) {
            Kind::Convolution => run_convolution,
            Kind::Pool => run_pool,
            Kind::Norm => run_norm,
            Kind::Optimizer => run_optimizer,
            Kind::SecondOrder => continue,
        };
        case.check_all(|given| Attrs::read(&case, |attrs| run(attrs, given)));
    }
}

#[test]
fn force_matching_has_second_derivatives() {
    let mut cases = cases("layers");
    cases.retain(|case| matches!(kind(case), Kind::SecondOrder));
    assert!(!cases.is_empty());
    for case in cases {
        case.check_all(|given| Attrs::read(&case, |attrs| run_force_matching(attrs, given)));
    }
}

fn check_compiled(case: &Case) -> Result<()> {
    let symbolic = |name: &str, rows: &str| {
        let tensor = case.tensor(name);
        let dims = [Dim::symbol(rows)]
            .into_iter()
            .chain(tensor.shape().dims()[1..].iter().copied());
        typed_parameter(name, tensor.dtype(), dims.collect::<Shape>())
    };
    fn arguments<'a>(
        g: &'a Topology,
        x: &'a Tensor,
        edges: &'a Option<Tensor>,
    ) -> Vec<&'a dyn Argument> {
        [g as &dyn Argument, x]
            .into_iter()
            .chain(edges.iter().map(|edges| edges as _))
            .collect()
    }
    let g = topology_parameter("g", "nodes", "edges");
    let x = symbolic("x", "nodes");
    let edges = edge_input(case).map(|name| symbolic(name, "edges"));
    let out = (Attrs::read(case, convolution)?.forward)(
        &g,
        &x,
        edges.as_ref(),
        &mut Context::inference(),
    )?;
    let compiled = Runtime::new().compile(&Function::new(
        &case.name,
        &arguments(&g, &x, &edges),
        &[&out],
    )?)?;

    let x = case.tensor("x");
    let edges = edge_input(case).map(|name| case.tensor(name));
    let g = Topology::from_edge_index(&case.tensor("edge_index"), &x)?;
    case.check("out", &compiled.call(&arguments(&g, &x, &edges))?[0]);
    Ok(())
}

#[test]
fn each_convolution_traces_into_a_compiled_function() {
    let mut cases = cases("layers");
    cases.retain(|case| matches!(kind(case), Kind::Convolution));
    assert!(!cases.is_empty());
    for case in cases {
        check_compiled(&case).unwrap_or_else(|error| panic!("{}: {error}", case.name));
    }
}
