//! Stored functions hold every op, and every value that an op's attributes can have, under its lasting name.

use serde_json::Value;
use sinew::function::{
    Function, Runtime, bipartite_parameter, branch, parameter, shape, topology_parameter,
};
use sinew::nn::tree::TreeConv;
use sinew::nn::{Context, gcn_weights};
use sinew::{Topology, grad};

use super::*;

/// `g` is a tree of three nodes, and `x` is `[3, 2]` and positive.
type Family = fn(g: &Topology, x: &Tensor) -> Result<Vec<Tensor>>;

const FAMILIES: [(&str, Family); 4] = [
    ("elements", elements),
    ("shapes", shapes),
    ("messages", messages),
    ("orders", orders),
];

fn elements(_: &Topology, x: &Tensor) -> Result<Vec<Tensor>> {
    use Tensor as T;
    let y = (x - 2)?;
    let big = x.gt(2)?;
    let signed = [
        T::abs,
        T::sign,
        T::relu,
        T::floor,
        T::ceil,
        T::round,
        T::sin,
        T::cos,
        T::tanh,
        T::erf,
    ];
    let positive = [
        T::sqrt,
        T::exp,
        T::expm1,
        T::log,
        T::log1p,
        T::sigmoid,
        T::softplus,
    ];
    let others = [
        -x,
        x + &y,
        x * &y,
        &y / x,
        y.div_trunc(x),
        x.pow(&y),
        y.maximum(1).and_then(|y| y.minimum(2)),
        x.eq(3),
        x.ne(3),
        x.lt(3),
        x.le(3),
        x.ge(3),
        big.logical_not(),
        big.logical_and(x.lt(4)?),
        big.logical_or(x.lt(1)?),
        big.select(x, &y),
        x.convert(DType::I16),
        x.dropout(0.5, &mut Rng::new(1)),
        Ok(x.detach()),
        Ok(grad(&y.relu()?.sum(..)?, &[x])?.remove(0)),
    ];
    signed
        .map(|op| op(&y))
        .into_iter()
        .chain(positive.map(|op| op(x)))
        .chain(others)
        .collect()
}

fn shapes(_: &Topology, x: &Tensor) -> Result<Vec<Tensor>> {
    let at = Tensor::new([2i64, 0, 2])?;
    let sizes = x.shape_tensor()?;
    let row = x.sum(0)?;
    let slope = |y: Result<Tensor>| Ok(grad(&y?.sin()?.sum(..)?, &[x])?.remove(0));
    let scatter = |combine| x.scatter(0, &at, &x.sin()?, combine);
    let one = Tensor::scalar(1i64)?;
    let y = parameter("y", shape!["n", 2]);
    let sides = [
        Function::new("a", &[&y], &[&y])?,
        Function::new("b", &[&y], &[&(-&y)?])?,
    ];
    [
        x.prod(0),
        x.min(1),
        x.argmax(0),
        slope(x.max(0)),
        slope(x.matmul_transposed(x)),
        slope(x * &row),
        slope(row.broadcast_dynamic(&sizes)),
        slope(x.reshape_dynamic(&sizes) * x),
        slope(Tensor::concat(&[x, &x.cos()?], 0)),
        slope(scatter(Combine::Replace)),
        slope(x.gather(0, &at)),
        scatter(Combine::Multiply),
        scatter(Combine::Max),
        scatter(Combine::Min),
        x.gather_elements(1, &Tensor::new([[1i64], [0], [1]])?),
        row.broadcast([2, 2]),
        row.broadcast_like(x),
        row.broadcast_dynamic(&sizes),
        x.flatten(0)?.reshape_dynamic(&sizes),
        x.flatten(0)?.reshape_like(x),
        x.transpose(0, 1),
        x.slice_step(0, 2, 0, -1),
        Ok(x.split(1, 2)?.remove(1)),
        Ok(x.split_lengths(0, &[1, -1])?.remove(1)),
        x.gt(2)?.nonzero(),
        Tensor::range(&one, &sizes.sum(..)?, &one),
        Ok(branch(&x.sum(..)?.lt(0)?, &sides[0], &sides[1], &[x])?.remove(0)),
    ]
    .into_iter()
    .collect()
}

fn messages(g: &Topology, x: &Tensor) -> Result<Vec<Tensor>> {
    let slope = |y: Result<Tensor>| Ok(grad(&y?.sin()?.sum(..)?, &[x])?.remove(0));
    let rows = (g.src(x)? * g.dst(x)?)?;
    let listed = Topology::from_edge_index(&Tensor::stack(&[g.dst_ids()?, g.src_ids()?], 0)?, x)?;
    let fixed = Topology::from_edges(3, [0, 1], [2, 2])?;
    let weights = rows.sum(1)?;
    let loops = [
        SelfLoops::Add,
        SelfLoops::AddMissing,
        SelfLoops::Replace,
        SelfLoops::Remove,
    ];
    let results = [
        slope(g.max(&rows)),
        g.min(&rows),
        g.softmax(&rows),
        g.out_degrees(DType::F32),
        listed.sum(&listed.src(x)?),
        fixed.mean(&fixed.src(x)?),
        g.self_loop_values(SelfLoops::Add, &weights, &x.sum(1)?),
        Ok(gcn_weights(g, &weights)?.1),
        slope(TreeConv::new(2, 2, 2, &mut Rng::new(0))?.forward(g, x, &mut Context::inference())),
    ];
    results
        .into_iter()
        .chain(loops.map(|change| g.with_self_loops(change)?.src_ids()))
        .collect()
}

fn orders(g: &Topology, x: &Tensor) -> Result<Vec<Tensor>> {
    let slope = |y: Result<Tensor>| Ok(grad(&y?.sin()?.sum(..)?, &[x])?.remove(0));
    let at = Tensor::new([2i64, 0, 2])?;
    let unique = x.floor()?.unique()?;
    [
        x.argsort(0),
        slope(Ok(x.sort_descending(1)?.0)),
        slope(Ok(x.topk(2, 0)?.0)),
        slope(x.cumsum(0)),
        Ok(unique.values),
        Ok(unique.inverse),
        Ok(unique.counts),
        slope(x.masked_select(&x.gt(2)?)),
        slope(x.compress(0, &x.sum(1)?.lt(5)?)),
        slope(x.pad(0, 1, 2, 7)?.pad(1, 0, 1, 0)),
        slope(x.var(0)),
        slope(x.std(..)),
        slope(x.logsumexp(0)),
        slope((x - 2)?.prelu(&x.mean(0)?)),
        slope(x.scatter(0, &at, &(x.cos()? + 3)?, Combine::Max)),
        g.reversed()?.topk(&g.dst(&x.sum(1)?)?, 1),
        slope(g.dst_rows(x)),
    ]
    .into_iter()
    .collect()
}

fn record(name: &str, family: Family) -> Result<Function> {
    let g = topology_parameter("g", "n", "e");
    let x = parameter("x", shape!["n", 2]).tracked()?;
    Function::new(name, &[&g, &x], &Vec::from_iter(&family(&g, &x)?))
}

#[test]
fn stored_functions_compute_what_their_ops_do_today() -> Result<()> {
    let g = Topology::from_edges(3, [0, 0], [1, 2])?;
    let x = Tensor::new([[0.5f32, 3.0], [1.25, 4.5], [2.75, 1.0]])?;
    for (name, family) in FAMILIES {
        let write_json = |path: &Path| Ok(fs::write(path, record(name, family)?.to_json()?)?);
        let json = fs::read_to_string(stored_file(&format!("function-{name}.json"), write_json)?)?;
        let expected = family(&g, &x.tracked()?)?;
        for function in [
            Function::from_json(&json)?,
            stored(&format!("function-{name}"), || record(name, family))?,
        ] {
            let results = Runtime::new().compile(&function)?.call(&[&g, &x])?;
            assert_eq!(results.len(), expected.len());
            for (at, (got, want)) in results.iter().zip(&expected).enumerate() {
                assert_close(&format!("{name}, result {at}"), got, want, ROUNDING);
            }
        }
    }
    Ok(())
}

#[test]
fn a_stored_function_takes_the_first_rows_of_a_block_and_refuses_two_node_sets() -> Result<()> {
    let write = |path: &Path| {
        let g = bipartite_parameter("g", "sources", "destinations", "edges");
        let x = parameter("x", shape!["sources"]);
        let function = Function::new("block", &[&g, &x], &[&g.dst_rows(&x)?])?;
        Ok(fs::write(path, function.to_json()?)?)
    };
    let json = fs::read_to_string(stored_file("function-block.json", write)?)?;
    let own_rows = Runtime::new().compile(&Function::from_json(&json)?)?;
    let x = Tensor::new([5f32, 6.0, 7.0])?;
    let rows = own_rows.call(&[&Topology::block(3, 2, 2, 0)?, &x])?;
    assert_eq!(rows[0].to_vec::<f32>()?, [5.0, 6.0]);
    let refusal = own_rows.call(&[&Topology::bipartite(3, 2, 2, 0)?, &x]);
    assert!(refusal.unwrap_err().to_string().contains("a pair"));
    Ok(())
}

#[test]
fn a_function_with_one_node_count_refuses_two_node_sets_only_where_it_needs_one() -> Result<()> {
    let g = topology_parameter("g", "n", "e");
    let x = parameter("x", shape!["n"]);
    let compile = |result: Tensor| {
        let json = Function::new("f", &[&g, &x], &[&result])?.to_json()?;
        Runtime::new().compile(&Function::from_json(&json)?)
    };
    let own_rows = compile(g.dst_rows(&x)?)?;
    let neighbours = compile(g.sum(&g.src(&x)?)?)?;
    let x = Tensor::new([5f32, 6.0])?;
    let square = Topology::bipartite(2, 2, 1, 0)?;
    let refusal = own_rows.call(&[&square, &x]).unwrap_err();
    assert!(refusal.to_string().contains("a pair"), "{refusal}");
    assert_eq!(
        neighbours.call(&[&square, &x])?[0].to_vec::<f32>()?,
        [6.0, 0.0]
    );
    let rows = own_rows.call(&[&Topology::block(2, 2, 1, 0)?, &x])?;
    assert_eq!(rows[0].to_vec::<f32>()?, [5.0, 6.0]);
    Ok(())
}

#[test]
fn a_constant_block_in_a_stored_function_is_still_a_block() -> Result<()> {
    let write = |path: &Path| {
        let g = bipartite_parameter("g", 3, 2, 1);
        let x = parameter("x", [3]);
        let side = Function::new("own rows", &[&g, &x], &[&g.dst_rows(&x)?])?;
        let block = Topology::block(3, 2, 2, 0)?;
        let rows = branch(&x.sum(0)?.gt(0)?, &side, &side, &[&block, &x])?;
        Ok(fs::write(
            path,
            Function::new("f", &[&x], &[&rows[0]])?.to_json()?,
        )?)
    };
    let json = fs::read_to_string(stored_file("function-block-constant.json", write)?)?;
    let rewritten = Function::from_json(&json)?.to_json()?;
    let rows = Function::from_json(&rewritten)?.call(&[&Tensor::new([5f32, 6.0, 7.0])?])?;
    assert_eq!(rows[0].to_vec::<f32>()?, [5.0, 6.0]);
    Ok(())
}

/// Only the ONNX importer records this op.
#[test]
fn a_stored_slice_by_values_opens() -> Result<()> {
    let slice = Function::from_json(&fs::read_to_string(folder().join("function-slice.json"))?)?;
    let part = slice
        .call(&[&Tensor::new([5i64, 6, 7, 8])?, &Tensor::scalar(3i64)?])?
        .remove(0);
    assert_eq!(part.to_vec::<i64>()?, [6, 7]);
    Ok(())
}

/// Each name in `value`, a key or a string, with a copy of `value` in which it is misspelt.
fn misspellings(value: &Value) -> Vec<(String, Value)> {
    match value {
        Value::String(name) => vec![(name.clone(), "?".into())],
        Value::Object(fields) => Vec::from_iter(fields.iter().flat_map(|(key, inner)| {
            let with = |(name, wrong)| {
                let mut copy = value.clone();
                copy[key] = wrong;
                (name, copy)
            };
            let own = (fields.len() == 1).then(|| (key.clone(), serde_json::json!({"?": inner})));
            Vec::from_iter(misspellings(inner).into_iter().map(with).chain(own))
        })),
        _ => Vec::new(),
    }
}

/// The ops are private, but the error for an unknown name lists all that could stand in its place.
#[test]
fn every_name_of_an_op_or_an_attribute_is_in_a_stored_function() -> Result<()> {
    let mut used = BTreeSet::new();
    let files = fs::read_dir(folder())?.map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.is_file()) {
        let Ok(document) = serde_json::from_slice::<Value>(&fs::read(path)?) else {
            continue;
        };
        for op in document["ops"].as_array().unwrap() {
            for (name, details) in misspellings(&op["details"]) {
                let mut op = op.clone();
                op["details"] = details;
                let text = serde_json::json!({"format": 1, "name": "", "ops": [op]}).to_string();
                let Err(error) = Function::from_json(&text) else {
                    continue;
                };
                if let Some((_, choices)) = error.message().split_once("unknown variant `?`") {
                    used.insert((
                        Vec::from_iter(choices.split('`').skip(1).step_by(2).map(str::to_owned)),
                        name,
                    ));
                }
            }
        }
    }
    assert!(
        used.iter().any(|(_, name)| name == "Aggregate"),
        "the error has another form"
    );
    let known = used
        .iter()
        .flat_map(|(choices, _)| choices.iter().map(|name| (choices.clone(), name.clone())));
    let missing = BTreeSet::from_iter(
        known
            .filter(|known| !used.contains(known))
            .map(|(_, name)| name),
    );
    // Only the native form keeps tensors beside the document.
    assert_eq!(
        Vec::from_iter(missing),
        ["beside"],
        "the others are in no stored function"
    );
    Ok(())
}
