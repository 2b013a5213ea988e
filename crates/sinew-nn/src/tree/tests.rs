use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sinew_index::{GraphIndex, generate};
use sinew_storage::{DType, ErrorKind, Result, Rng};
use sinew_tensor::internal::Windows;
use sinew_tensor::{GradientCheck, SparseMatrix, Tensor, Topology};

use super::*;
use crate::testing::{assert_close, values};
use crate::{Context, Module};

const WIDTH: usize = 2;

fn random(shape: &[usize], seed: u64) -> Tensor {
    Tensor::randn(shape, &mut Rng::new(seed))
        .unwrap()
        .convert(DType::F64)
        .unwrap()
}

/// Several trees, with shuffled ids and edges.
fn forest(nodes: usize, seed: u64) -> GraphIndex {
    let rng = &mut Rng::new(seed);
    let mut ids = Vec::from_iter(0..nodes);
    let mut edges = Vec::from_iter(generate::random_tree(nodes, rng).unwrap().edges());
    edges.retain(|_| rng.below(6) > 0);
    rng.shuffle(&mut ids);
    rng.shuffle(&mut edges);
    let (parents, children): (Vec<_>, Vec<_>) =
        edges.iter().map(|&(a, b)| (ids[a], ids[b])).unzip();
    GraphIndex::from_edges(nodes, parents, children).unwrap()
}

fn chain(nodes: usize) -> Topology {
    Topology::from_edges(nodes, 0..nodes - 1, 1..nodes).unwrap()
}

fn children(trees: &GraphIndex, node: usize) -> Vec<usize> {
    trees
        .edges()
        .filter(|&(parent, _)| parent == node)
        .map(|(_, child)| child)
        .collect()
}

fn row(x: &Tensor, node: usize) -> Result<Tensor> {
    x.slice(0, node..=node)
}

/// The formula, one member at a time.
fn naive_conv(trees: &GraphIndex, x: &Tensor, filter: &Tensor, max_depth: usize) -> Result<Tensor> {
    let parts = filter.split(1, 3)?;
    let mut rows = Vec::new();
    for root in 0..trees.num_nodes() {
        let mut out = Tensor::zeros([1, filter.size(2)?], DType::F64)?;
        let mut waiting = vec![(root, 0, 0, 1)];
        while let Some((node, d, i, n)) = waiting.pop() {
            let s = d as f64 / max_depth as f64;
            let p = if n == 1 {
                0.5
            } else {
                i as f64 / (n - 1) as f64
            };
            for (part, weight) in parts.iter().zip([s * p, s * (1.0 - s * p), 1.0 - s]) {
                out = (row(x, node)?.matmul(&part.squeeze(1)?)? * weight + out)?;
            }
            let below = if d + 1 < max_depth {
                children(trees, node)
            } else {
                Vec::new()
            };
            waiting.extend(
                below
                    .iter()
                    .enumerate()
                    .map(|(i, &child)| (child, d + 1, i, below.len())),
            );
        }
        rows.push(out);
    }
    Tensor::concat(&rows, 0)
}

/// The state and the memory of `node`, by recursion.
fn naive_lstm(
    lstm: &TreeLstm,
    trees: &GraphIndex,
    x: &Tensor,
    node: usize,
) -> Result<(Tensor, Tensor)> {
    let weights = lstm.weights();
    let times = |x: &Tensor, name: &str| x.matmul_transposed(&weights[&format!("{name}.weight")]);
    let mut iou = (times(&row(x, node)?, "w_iou")? + &weights["w_iou.bias"])?;
    let forget = (times(&row(x, node)?, "w_f")? + &weights["w_f.bias"])?;
    let mut c = forget.zeros_like()?;
    for child in children(trees, node) {
        let (h, memory) = naive_lstm(lstm, trees, x, child)?;
        iou = (iou + times(&h, "u_iou"))?;
        c = ((&forget + times(&h, "u_f"))?.sigmoid()? * memory + c)?;
    }
    let [i, o, u] = <[Tensor; 3]>::try_from(iou.split(1, 3)?).unwrap();
    c = (i.sigmoid()? * u.tanh() + c)?;
    Ok(((o.sigmoid()? * c.tanh())?, c))
}

fn lstm() -> Result<TreeLstm> {
    let mut lstm = TreeLstm::new(WIDTH, 2, &mut Rng::new(0))?;
    lstm.convert(DType::F64).map(|()| lstm)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn forests_follow_the_formula_at_any_depth(nodes in 1..14usize, max_depth in 1..7usize, seed: u64) {
        let trees = forest(nodes, seed);
        let x = random(&[nodes, WIDTH], 1);
        let filter = random(&[WIDTH, 3, 4], 2);
        let out = tree_conv(&(&trees).into(), &x, &filter, max_depth)?;
        assert_close(&out, &naive_conv(&trees, &x, &filter, max_depth)?);
    }

    #[test]
    fn nodes_and_filter_have_gradients_at_any_depth(nodes in 1..8usize, max_depth in 1..5usize, seed: u64) {
        let trees = forest(nodes, seed).into();
        let x = random(&[nodes, WIDTH], 1);
        let filter = random(&[WIDTH, 3, 2, 2], 2);
        GradientCheck::new().run(&[&x, &filter], |given| tree_conv(&trees, &given[0], &given[1], max_depth))?;
    }

    #[test]
    fn a_tree_lstm_equals_its_recursion(nodes in 1..12usize, seed: u64) {
        let trees = forest(nodes, seed);
        let x = random(&[nodes, WIDTH], 1);
        let lstm = lstm()?;
        let states = (0..nodes).map(|node| Ok(naive_lstm(&lstm, &trees, &x, node)?.0));
        let expected = Tensor::concat(&states.collect::<Result<Vec<_>>>()?, 0)?;
        assert_close(&lstm.forward(&(&trees).into(), &x, &mut Context::inference())?, &expected);
        let sparse = SparseMatrix::from_dense(&x)?;
        assert_close(&lstm.forward(&trees.into(), &sparse, &mut Context::inference())?, &expected);
    }
}

#[test]
fn a_tree_lstm_has_gradients_for_its_input_and_every_parameter() -> Result<()> {
    let trees = Topology::from_edges(7, [0, 0, 2, 2, 5], [1, 2, 3, 4, 6])?;
    let lstm = lstm()?;
    let parameters = Vec::from_iter(
        lstm.parameters()
            .into_iter()
            .map(|(_, parameter)| parameter),
    );
    let x = random(&[7, WIDTH], 1);
    let inputs = Vec::from_iter(
        parameters
            .iter()
            .map(|parameter| parameter.as_ref())
            .chain([&x]),
    );
    GradientCheck::new().run(&inputs, |given| {
        let mut cx = Context::inference();
        parameters
            .iter()
            .zip(given)
            .try_for_each(|(parameter, value)| cx.update(parameter, value.clone()))?;
        lstm.forward(&trees, &given[parameters.len()], &mut cx)
    })
}

#[test]
fn the_layer_adds_its_bias_and_then_activates_in_both_layouts() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let conv = TreeConv::new(WIDTH, 4, 3, rng)?;
    let x = Tensor::randn([3, WIDTH], rng)?;
    let tree = chain(3);
    let weights = conv.weights();
    let plain = tree_conv(&tree, &x, &weights["weight"], 3)?;
    let activated = (&plain + &weights["bias"])?.tanh()?;
    assert_close(&conv.forward(&tree, &x, cx)?, &activated);
    let padded = conv.forward_padded(&Tensor::new([[[1, 2], [2, 3]]])?, &x.unsqueeze(0)?, cx)?;
    assert_close(&padded, &activated.unsqueeze(0)?);
    assert_close(
        &conv
            .without_bias()
            .without_activation()
            .forward(&tree, &x, cx)?,
        &plain,
    );
    Ok(())
}

#[test]
fn padding_rows_are_never_read_and_give_zeros() -> Result<()> {
    let x =
        Tensor::new([[[1.0], [2.0], [f64::NAN]], [[3.0], [f64::INFINITY], [7.0]]])?.tracked()?;
    let filter = Tensor::ones([1, 3, 1], DType::F64)?.tracked()?;
    let out = padded_tree_conv(
        &Tensor::new([[[2u8, 1], [0, 0]], [[0, 0], [0, 0]]])?,
        &x,
        &filter,
        2,
    )?;
    assert_eq!(values(&out), [1.0, 3.125, 0.0, 3.0, 0.0, 0.0]);
    let gradients = out.sum(..)?.backward()?;
    assert_eq!(
        values(gradients.get(&x).unwrap()),
        [2.125, 1.0, 0.0, 1.0, 0.0, 0.0]
    );
    assert_eq!(values(gradients.get(&filter).unwrap()), [0.25, 0.375, 6.5]);
    Ok(())
}

/// The error for `edges` as the second of two trees padded to 5 nodes.
fn padded_error(edges: [[i32; 2]; 4]) -> String {
    let edges = Tensor::new([[[1, 2], [0, 0], [0, 0], [0, 0]], edges]).unwrap();
    padded_tree_conv(&edges, &random(&[2, 5, 1], 0), &random(&[1, 3, 1], 0), 2)
        .unwrap_err()
        .to_string()
}

/// The error of both layers for `edges` among nodes 2 to 6, after a first tree with one edge.
fn forest_error(edges: &[(usize, usize)]) -> String {
    let (parents, children): (Vec<_>, Vec<_>) = [(0, 1)].iter().chain(edges).copied().unzip();
    let trees = Topology::from_edges(7, parents, children).unwrap();
    let x = random(&[7, WIDTH], 0);
    let error = lstm()
        .unwrap()
        .forward(&trees, &x, &mut Context::inference())
        .unwrap_err()
        .to_string();
    assert!(
        tree_conv(&trees, &x, &random(&[WIDTH, 3, 1], 0), 1)
            .unwrap_err()
            .to_string()
            .ends_with(&error)
    );
    error
}

#[test]
fn a_cycle_is_an_error_naming_tree_and_edge() {
    let error = padded_error([[2, 3], [3, 4], [4, 2], [4, 1]]);
    assert_eq!(
        error,
        "tree 1, edge 2 (parent 4, child 2): it closes a cycle"
    );
    let error = forest_error(&[(3, 4), (4, 3), (4, 2)]);
    assert_eq!(
        error,
        "tree 1, edge 2 (parent 4, child 3): it closes a cycle"
    );
    assert_eq!(
        forest_error(&[(2, 3), (4, 4)]),
        "tree 2, edge 2 (parent 4, child 4): it closes a cycle"
    );
}

#[test]
fn a_node_with_two_parents_is_an_error_naming_tree_and_edge() {
    let error = padded_error([[1, 3], [2, 3], [0, 0], [0, 0]]);
    assert_eq!(
        error,
        "tree 1, edge 1 (parent 2, child 3): node 3 already has the parent 1"
    );
    let error = forest_error(&[(2, 3), (2, 3)]);
    assert_eq!(
        error,
        "tree 1, edge 2 (parent 2, child 3): node 3 already has the parent 2"
    );
}

#[test]
fn an_id_past_the_node_count_is_an_error_naming_tree_and_edge() {
    assert_eq!(
        padded_error([[1, 2], [1, 3], [1, 4], [1, 6]]),
        "tree 1, edge 3 (parent 1, child 6): node 6 is out of range: the tree's nodes are 1 to 5"
    );
    assert_eq!(
        padded_error([[1, 2], [3, 4], [0, 0], [0, 0]]),
        "tree 1, edge 1 (parent 3, child 4): node 4 is out of range: the tree's nodes are 1 to 3, as it has 2 edges"
    );
    for id in [0, -1] {
        let error = padded_error([[id, 1], [0, 0], [0, 0], [0, 0]]);
        assert!(error.starts_with(&format!(
            "tree 1, edge 0 (parent {id}, child 1): node {id} is out of range"
        )));
    }
}

#[test]
fn a_real_edge_after_padding_is_an_error_naming_tree_and_edge() {
    let error = padded_error([[1, 2], [0, 0], [0, 0], [1, 3]]);
    assert_eq!(
        error,
        "tree 1, edge 3 (parent 1, child 3): it follows the padding that starts at edge 1"
    );
}

#[test]
fn a_chain_of_a_million_nodes_works() -> Result<()> {
    const NODES: usize = 1_000_000;
    let x = Tensor::ones([NODES, 1], DType::F32)?.tracked()?;
    let out = tree_conv(&chain(NODES), &x, &Tensor::ones([1, 3, 1], DType::F32)?, 2)?;
    let gradient = out.sum(..)?.backward()?.get(&x).unwrap().to_vec::<f32>()?;
    let out = out.to_vec::<f32>()?;
    assert!(
        out[..NODES - 1]
            .iter()
            .chain(&gradient[1..])
            .all(|&value| value == 2.125)
    );
    assert_eq!((out[NODES - 1], gradient[0]), (1.0, 1.0));
    Ok(())
}

#[test]
fn the_size_of_the_windows_is_limited_and_not_their_depth() -> Result<()> {
    let convolve = |nodes| {
        tree_conv(
            &chain(nodes),
            &random(&[nodes, 1], 0),
            &random(&[1, 3, 1], 0),
            usize::MAX,
        )
    };
    assert_eq!(convolve(5)?.shape(), [5, 1]);
    assert_eq!(convolve(60_000).unwrap_err().kind(), ErrorKind::Limit);
    Ok(())
}

#[test]
fn windows_are_cached_with_the_trees_for_each_depth() -> Result<()> {
    let tree = chain(3);
    let windows = |depth| Windows::of(&tree, depth)?.topology.index();
    assert!(sinew_index::internal::same_index(
        &windows(2)?,
        &windows(2)?
    ));
    assert_eq!([windows(1)?.num_edges(), windows(2)?.num_edges()], [3, 9]);
    Ok(())
}

#[test]
fn empty_axes_are_ordinary_input() -> Result<()> {
    for [trees, size, inputs, outputs] in [[0, 3, 2, 2], [2, 0, 2, 2], [2, 3, 0, 2], [2, 3, 2, 0]] {
        let x = random(&[trees, size, inputs], 0).tracked()?;
        let filter = random(&[inputs, 3, outputs], 0).tracked()?;
        let out = padded_tree_conv(&Tensor::zeros([trees, 0, 2], DType::I32)?, &x, &filter, 2)?;
        assert_eq!(out.shape(), [trees, size, outputs]);
        assert_eq!(
            out.sum(..)?.backward()?.get(&filter).unwrap().shape(),
            filter.shape()
        );
        let rows = trees * size;
        let cx = &mut Context::inference();
        let lone = Topology::from_edges(rows, 0..0, 0..0)?;
        let x = random(&[rows, inputs], 0);
        assert_eq!(tree_conv(&lone, &x, &filter, 2)?.shape(), [rows, outputs]);
        let lstm = TreeLstm::new(inputs, outputs, &mut Rng::new(0))?;
        assert_eq!(
            lstm.forward(&lone, &x.convert(DType::F32)?, cx)?.shape(),
            [rows, outputs]
        );
    }
    Ok(())
}

#[test]
fn arguments_that_do_not_fit_are_named() -> Result<()> {
    let tree = chain(3);
    let x = random(&[3, WIDTH], 0);
    let filter = random(&[WIDTH, 3, 1], 0);
    let edges = Tensor::new([[[1, 2]]])?;
    let padded = x.unsqueeze(0)?;
    let refusals = [
        (
            tree_conv(&tree, &x, &filter, 0),
            "max_depth must be at least 1",
        ),
        (
            padded_tree_conv(&edges, &padded, &filter, 0),
            "max_depth must be at least 1",
        ),
        (
            tree_conv(&chain(4), &x, &filter, 2),
            "each of the 4 source nodes",
        ),
        (
            tree_conv(&tree, &padded, &filter, 2),
            "must be [nodes, width]",
        ),
        (
            tree_conv(&tree, &x, &random(&[WIDTH, 2, 1], 0), 2),
            "not [2, 2, 1]",
        ),
        (
            tree_conv(&tree, &x, &random(&[5, 3, 1], 0), 2),
            "takes 5 features, not 2",
        ),
        (
            tree_conv(&tree, &x.convert(DType::F32)?, &filter, 2),
            "takes f64, not f32",
        ),
        (
            tree_conv(
                &tree,
                &x.convert(DType::I32)?,
                &filter.convert(DType::I32)?,
                2,
            ),
            "needs floats",
        ),
        (
            tree_conv(&Topology::bipartite(3, 3, 0, 1)?, &x, &filter, 2),
            "bipartite",
        ),
        (
            padded_tree_conv(&edges.squeeze(0)?, &padded, &filter, 2),
            "must be [trees, edges, 2]",
        ),
        (
            padded_tree_conv(&edges.convert(DType::F32)?, &padded, &filter, 2),
            "must be integers",
        ),
        (
            padded_tree_conv(&edges, &random(&[2, 3, WIDTH], 0), &filter, 2),
            "2 trees, but edges for 1",
        ),
        (
            lstm()?.forward(&chain(4), &x, &mut Context::inference()),
            "4 nodes, but the features have 3 rows",
        ),
    ];
    for (result, cause) in refusals {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}
