//! Which side of a gather or a sum a matrix product is taken on.

use sinew_storage::{Result, Rng};
use sinew_tensor::internal::sparse_rows;
use sinew_tensor::{Tensor, Topology, explain, grad};

use crate::{assert_close, random};

const NODES: usize = 600;
const EDGES: usize = 3000;

type Layer<'a> = &'a dyn Fn(&dyn Fn(Tensor) -> Result<Tensor>) -> Result<Tensor>;

fn graph(rng: &mut Rng) -> Result<Topology> {
    let mut ends = || Vec::from_iter((0..EDGES).map(|_| rng.below(NODES)));
    Topology::from_edges(NODES, ends(), ends())
}

/// What runs for `layer`, forward and backward, once it is known to equal the same with every marked value stored.
fn checked_record(inputs: &[&Tensor], layer: Layer) -> Result<String> {
    let loss = |out: &Tensor| out.tanh()?.sum(..)?.backward();
    let written = layer(&Ok)?;
    let stored = layer(&|value| value.store())?;
    assert_close(&written, &stored, 1e-9);
    for input in inputs {
        assert_close(
            loss(&written)?.get(input).unwrap(),
            loss(&stored)?.get(input).unwrap(),
            1e-9,
        );
    }
    explain(|| loss(&layer(&Ok)?))
}

fn multiplies_per_edge(record: &str) -> bool {
    let mut over_edges = record
        .split("A pass over ")
        .filter(|pass| pass.starts_with(&format!("{EDGES} rows")));
    over_edges.any(|pass| pass.contains("= MatMul") || pass.contains("outer products"))
}

#[test]
fn the_first_and_last_layers_of_a_message_are_taken_per_node() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let mut tracked = |shape: &[usize]| (random(shape, rng) * 0.2)?.store()?.tracked();
    let x = tracked(&[NODES, 32])?;
    let first = tracked(&[24, 64])?;
    let last = tracked(&[24, 16])?;
    let bias = tracked(&[16])?;
    let weights = tracked(&[EDGES, 1])?;
    for is_weighted in [false, true] {
        let record = checked_record(&[&x, &first, &last, &bias], &|mark| {
            let pair = Tensor::concat(&[g.dst(&x)?, (g.src(&x)? + g.dst(&x))?], 1)?;
            let message = (mark(pair)?
                .matmul_transposed(&first)?
                .tanh()?
                .matmul(&last)?
                + &bias)?;
            g.sum(&mark(if is_weighted {
                (message * &weights)?
            } else {
                message
            })?)
        })?;
        assert!(!multiplies_per_edge(&record), "{record}");
    }
    Ok(())
}

#[test]
fn a_product_that_does_not_commute_stays_per_edge() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let x = random([NODES, 16], rng).tracked()?;
    let matrix = random([16, 16], rng).tracked()?;
    let per_column = random([EDGES, 16], rng);
    for finish in [|a: Tensor, b: &Tensor| a * b, |a: Tensor, b: &Tensor| a + b] {
        let record = checked_record(&[&x, &matrix], &|mark| {
            g.sum(&finish(
                mark((g.src(&x)? * g.dst(&x))?.matmul(&matrix)?)?,
                &per_column,
            )?)
        })?;
        assert!(
            record.contains("MatMul") && multiplies_per_edge(&record),
            "{record}"
        );
    }
    Ok(())
}

#[test]
fn in_inference_a_product_that_widens_moves_after_the_sum() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let x = random([NODES, 24], rng);
    let weights = random([EDGES, 1], rng);
    for (width, summed_width) in [(40, 24), (16, 16)] {
        let matrix = random([width, 24], rng);
        let record = checked_record(&[], &|mark| {
            g.sum(&(&weights * g.src(&mark(x.matmul_transposed(&matrix)?)?))?)
        })?;
        let gathered = record
            .lines()
            .rfind(|line| line.contains("gathered row"))
            .unwrap();
        assert!(
            gathered.ends_with(&format!("width {summed_width}")),
            "{record}"
        );
    }
    Ok(())
}

#[test]
fn near_values_are_subtracted_before_any_product_rounds_them() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let far_away = (Tensor::randn([NODES, 32], rng)?.round()? + 1e7)?;
    let matrix = Tensor::randn([32, 256], rng)?;
    let offsets = (g.src(&far_away)? - g.dst(&far_away))?;
    assert_close(
        &offsets.matmul(&matrix)?,
        &offsets.store()?.matmul(&matrix)?,
        0.0,
    );
    Ok(())
}

#[test]
fn a_product_of_looked_up_rows_leaves_the_gradient_of_a_table_sparse() -> Result<()> {
    let rng = &mut Rng::new(0);
    let table = random([5, 16], rng).tracked()?;
    let ids = Tensor::from_ids(Vec::from_iter((0..EDGES).map(|edge| 1 + edge % 2)))?;
    let loss = table
        .gather(0, &ids)?
        .matmul(&random([16, 16], rng))?
        .tanh()?
        .sum(..)?;
    let (rows, _) = sparse_rows(loss.backward()?.get(&table).unwrap())?.unwrap();
    assert_eq!(rows.to_vec::<i64>()?, [1, 2]);
    Ok(())
}

#[test]
fn grad_reaches_the_tensors_that_a_rewrite_passes_by() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let x = random([NODES, 32], rng).tracked()?;
    let first = (random([64, 32], rng) * 0.2)?.tracked()?;
    let last = random([32, 32], rng).tracked()?;
    let gradients = |mark: &dyn Fn(&Tensor) -> Result<Tensor>| {
        let source = g.src(&x)?;
        let both = (mark(&source)? + g.dst(&x))?;
        let pair = Tensor::concat(&[mark(&source)?, mark(&both)?], 1)?;
        let linear = mark(&pair)?.matmul(&first)?;
        let message = linear.tanh()?.matmul(&last)?;
        let loss = (g.sum(&mark(&message)?)?.tanh()?.sum(..)? + source.sum(..))?;
        let of_weights = grad(&loss, &[&first])?.remove(0);
        let mut all = grad(&loss, &[&source, &both, &pair, &linear, &message])?;
        all.extend(grad(&of_weights.sum(..)?, &[&source, &pair])?);
        Ok::<_, sinew_storage::Error>(all)
    };
    let stored = gradients(&Tensor::store)?;
    for (written, stored) in gradients(&|value| Ok(value.clone()))?.iter().zip(&stored) {
        assert_close(written, stored, 1e-8);
    }
    Ok(())
}

#[test]
fn a_row_that_is_never_looked_up_reaches_no_gradient() -> Result<()> {
    let rng = &mut Rng::new(0);
    let unread = Tensor::full([1, 16], f64::NAN)?;
    let table = Tensor::concat(&[random([2, 16], rng), unread], 0)?;
    let ids = Tensor::from_ids(Vec::from_iter((0..EDGES).map(|edge| edge % 2)))?;
    let matrix = random([16, 16], rng).tracked()?;
    let gradients = table
        .gather(0, &ids)?
        .matmul(&matrix)?
        .sum(..)?
        .backward()?;
    let values = gradients.get(&matrix).unwrap().to_vec::<f64>()?;
    assert!(values.iter().all(|value| value.is_finite()));
    Ok(())
}

#[test]
fn a_node_without_edges_sums_to_zero_and_passes_no_gradient() -> Result<()> {
    let ends = Vec::from_iter((0..EDGES).map(|edge| edge % 2));
    let g = Topology::from_edges(3, ends.clone(), ends)?;
    let x = Tensor::full([3, 2], 1.0f64)?;
    let matrix = Tensor::full([2, 2], 1.0f64)?.tracked()?;
    let sum_with = |bias: &Tensor| g.sum(&((g.src(&x)? * g.dst(&x))?.matmul(&matrix)? + bias)?);

    let masked = sum_with(&Tensor::new([0.0, f64::NEG_INFINITY])?)?;
    assert_eq!(masked.to_vec::<f64>()?[4..], [0.0, 0.0]);

    let bias = Tensor::full([2], 1.0f64)?.tracked()?;
    let degrees = g.in_degrees(x.dtype())?.unsqueeze(1)?;
    let means = degrees.gt(0)?.select(&(sum_with(&bias)? / &degrees)?, 0)?;
    let gradients = means.sum(..)?.backward()?;
    assert_eq!(gradients.get(&bias).unwrap().to_vec::<f64>()?, [2.0; 2]);
    assert_eq!(gradients.get(&matrix).unwrap().to_vec::<f64>()?, [2.0; 4]);
    Ok(())
}

#[test]
fn weights_that_were_computed_on_another_graph_do_not_stop_fusion() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let weights = graph(rng)?.src(&random([NODES, 1], rng))?;
    let x = random([NODES, 32], rng);
    let record = explain(|| g.sum(&(&weights * g.src(&x))?))?;
    let passes = record.split("A pass over ");
    let mut stores = passes.filter(|pass| pass.contains("store %"));
    assert!(stores.all(|pass| !pass.contains("width 32")), "{record}");
    Ok(())
}
