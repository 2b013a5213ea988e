//! Which side of a gather or a sum a matrix product is taken on.

use sinew_storage::{Result, Rng};
use sinew_tensor::internal::sparse_rows;
use sinew_tensor::{Tensor, Topology, explain};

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
            let pair = Tensor::concat(&[g.dst(&x)?, (g.src(&x)? - g.dst(&x))?], 1)?;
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
fn narrow_coordinates_are_subtracted_before_any_product_rounds_them() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = graph(rng)?;
    let far_away = (Tensor::randn([NODES, 3], rng)?.round()? + 1e7)?;
    let matrix = Tensor::randn([3, 256], rng)?;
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
