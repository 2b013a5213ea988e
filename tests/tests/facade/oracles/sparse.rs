//! DGL's answers for sparse products, edge softmax and segments.

use std::collections::HashMap;

use sinew::{DType, Result, Tensor, Topology};
use sinew_tests::oracle::Case;

use crate::cases;

fn binary(op: &str, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    // After the row, axes align at the end.
    let lift =
        |x: &Tensor| (x.rank()..a.rank().max(b.rank())).try_fold(x.clone(), |x, _| x.unsqueeze(1));
    let a = lift(a)?;
    let b = lift(b)?;
    match op {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "dot" => (a * b)?.sum_keepdim(-1),
        other => panic!("unknown operation {other}"),
    }
}

fn reduce(case: &Case, g: &Topology, messages: &Tensor) -> Result<Tensor> {
    match case.text("reduce") {
        "sum" => g.sum(messages),
        "mean" => g.mean(messages),
        "max" => g.max(messages),
        "min" => g.min(messages),
        other => panic!("unknown reducer {other}"),
    }
}

fn topology(case: &Case, given: &HashMap<&str, Tensor>) -> Result<Topology> {
    if let Some(lengths) = given.get("lengths") {
        let lengths = lengths.convert(DType::U64)?.to_vec::<u64>()?;
        return Topology::from_segments(
            &lengths
                .iter()
                .map(|&length| length as usize)
                .collect::<Vec<_>>(),
        );
    }
    let count = |attr: &str| case.attrs[attr].as_u64().unwrap() as usize;
    Topology::bipartite(
        count("num_src"),
        count("num_dst"),
        &given["src"],
        &given["dst"],
    )
}

fn compute(case: &Case, given: &HashMap<&str, Tensor>) -> Result<Tensor> {
    let g = topology(case, given)?;
    let per_edge = |target: &str, name: &str| match target {
        "u" => g.src(&given[name]),
        "v" => g.dst(&given[name]),
        "e" => Ok(given[name].clone()),
        other => panic!("unknown target {other}"),
    };
    match case.op.as_str() {
        "gspmm" => match case.text("message").split('_').collect::<Vec<_>>()[..] {
            ["copy", target] => reduce(case, &g, &per_edge(target, target)?),
            [a, op, b] => reduce(case, &g, &binary(op, &per_edge(a, a)?, &per_edge(b, b)?)?),
            ref other => panic!("unknown message {other:?}"),
        },
        "gsddmm" => {
            let a = per_edge(case.text("lhs_target"), "lhs")?;
            let b = per_edge(case.text("rhs_target"), "rhs")?;
            binary(case.text("binary"), &a, &b)
        }
        "edge_softmax" => match case.text("norm_by") {
            "dst" => g.softmax(&given["e"]),
            "src" => g.reversed()?.softmax(&given["e"]),
            other => panic!("unknown end {other}"),
        },
        "segment_reduce" => reduce(case, &g, &given["x"]),
        "segment_softmax" => g.softmax(&given["x"]),
        other => panic!("unknown kind of case {other}"),
    }
}

#[test]
fn values_and_gradients_match_dgl() {
    for case in cases("sparse") {
        case.check_all(|given| Ok(vec![compute(&case, given)?]));
    }
}
