//! Paddle's answers for tree convolution.

use sinew::Combine;
use sinew::function::{Function, Runtime, shape, topology_parameter, typed_parameter};
use sinew::nn::tree::{padded_tree_conv, tree_conv};
use sinew::prelude::*;
use sinew_tests::oracle::{Case, assert_close};

use crate::cases;

fn max_depth(case: &Case) -> usize {
    case.attrs["max_depth"].as_u64().unwrap() as usize
}

#[test]
fn the_padded_form_gives_paddles_outputs_and_gradients() {
    for case in cases("tree_conv") {
        case.check_all(|given| {
            Ok(vec![padded_tree_conv(
                &given["edges"],
                &given["nodes"],
                &given["filter"],
                max_depth(&case),
            )?])
        });
    }
}

/// The case's trees side by side, and the row among the padded ones of each of their nodes.
fn without_padding(case: &Case) -> Result<(Topology, Tensor)> {
    let integers = |name| case.tensor(name).convert(DType::I64)?.to_vec::<i64>();
    let ids = integers("edges")?;
    let size = case.tensor("nodes").size(1)?;
    let mut parents = Vec::new();
    let mut children = Vec::new();
    let mut rows = Vec::new();
    for (tree, nodes) in integers("num_nodes")?.into_iter().enumerate() {
        for [parent, child] in &ids.as_chunks().0[tree * (size - 1)..][..nodes as usize - 1] {
            parents.push(rows.len() + *parent as usize - 1);
            children.push(rows.len() + *child as usize - 1);
        }
        rows.extend((tree * size..).take(nodes as usize));
    }
    Ok((
        Topology::from_edges(rows.len(), parents, children)?,
        Tensor::from_ids(rows)?,
    ))
}

fn join_trees(padded: &Tensor) -> Result<Tensor> {
    padded.reshape(Vec::from_iter(
        [-1].into_iter()
            .chain(padded.sizes()?[2..].iter().map(|&size| size as isize)),
    ))
}

fn real_rows(padded: &Tensor, rows: &Tensor) -> Result<Tensor> {
    join_trees(padded)?.gather(0, rows)
}

#[test]
fn a_batch_of_trees_of_different_sizes_gives_them_too() {
    for case in cases("tree_conv") {
        case.check_all(|given| {
            let (trees, rows) = without_padding(&case)?;
            let out = tree_conv(
                &trees,
                &real_rows(&given["nodes"], &rows)?,
                &given["filter"],
                max_depth(&case),
            )?;
            let padded = case.tensor("out");
            let zeros = join_trees(&padded.zeros_like()?)?;
            Ok(vec![
                zeros
                    .scatter(0, &rows, &out, Combine::Replace)?
                    .reshape_like(&padded)?,
            ])
        });
    }
}

#[test]
fn a_function_recorded_without_trees_and_stored_gives_them_too() -> Result<()> {
    for case in cases("tree_conv") {
        let filter = case.tensor("filter");
        let (trees, rows) = without_padding(&case)?;
        let g = topology_parameter("trees", "nodes", "edges");
        let x = typed_parameter("x", filter.dtype(), shape!["nodes", filter.size(0)?]);
        let function = Function::new(
            "conv",
            &[&g, &x],
            &[&tree_conv(&g, &x, &filter, max_depth(&case))?],
        )?;
        let function = Function::from_json(&function.to_json()?)?;
        let out = Runtime::new()
            .compile(&function)?
            .call(&[&trees, &real_rows(&case.tensor("nodes"), &rows)?])?;
        assert_close(
            &case.name,
            &out[0],
            &real_rows(&case.tensor("out"), &rows)?,
            case.tolerance,
        );
    }
    Ok(())
}
