//! What the planner stores, and how many passes a step takes.

use sinew_storage::{Result, Rng};
use sinew_tensor::internal::is_pending;
use sinew_tensor::{Combine, Tensor, Topology, explain};

use crate::{assert_close, floats, random};

fn random_graph(nodes: usize, edges: usize, rng: &mut Rng) -> Result<Topology> {
    let mut ends = || Vec::from_iter((0..edges).map(|_| rng.below(nodes)));
    Topology::from_edges(nodes, ends(), ends())
}

/// The passes over `rows` rows in a record of [`explain`].
fn passes(record: &str, rows: usize) -> Vec<&str> {
    let over_rows = format!("{rows} rows");
    record
        .split("A pass over ")
        .filter(|pass| pass.starts_with(&over_rows))
        .collect()
}

#[test]
fn a_product_still_in_use_is_stored_unless_it_is_bulky() -> Result<()> {
    let rng = &mut Rng::new(0);
    let sorted = Vec::from_iter((0..600).map(|row| row / 6));
    let shuffled = Vec::from_iter((0..600).map(|row| row % 100));
    let cases = [
        (Topology::bipartite(600, 100, 0..600, &sorted)?, 32, true),
        (Topology::bipartite(600, 100, 0..600, &shuffled)?, 32, true),
        (random_graph(100, 600, rng)?, 32, true),
        (random_graph(100, 40_000, rng)?, 32, false),
        (random_graph(100, 40_000, rng)?, 2, true),
    ];
    for (g, width, is_stored) in cases {
        let rows = (g.src(&random([g.num_src()?, 32], rng))? * g.dst(&random([100, 32], rng)))?;
        let hidden = rows.tanh()?.matmul(&random([32, width], rng))?;
        let pooled = g.sum(&hidden.exp()?)?;
        assert_eq!(!is_pending(&hidden), is_stored, "{g:?}, width {width}");
        let expected =
            pooled
                .zeros_like()?
                .scatter(0, &g.dst_ids()?, &hidden.exp()?, Combine::Add)?;
        assert_close(&pooled, &expected, 1e-12);
    }
    Ok(())
}

#[test]
fn plain_rows_that_a_pass_over_edges_needs_again_are_stored_in_their_own_order() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = random_graph(100, 600, rng)?;
    let features = random([600, 32], rng);
    let weight = random([32, 32], rng);
    let hidden = features.matmul(&weight)?;
    g.sum(&hidden.exp()?)?;
    assert!(!is_pending(&hidden));
    assert_eq!(floats(&hidden), floats(&features.matmul(&weight)?));
    Ok(())
}

#[test]
fn the_products_of_a_model_with_edge_state_grow_linearly_with_its_depth() -> Result<()> {
    let rng = &mut Rng::new(0);
    for edges in [600, 40_000] {
        let g = random_graph(100, edges, rng)?;
        let x = random([100, 32], rng).tracked()?;
        let weight = random([32, 32], rng).tracked()?;
        let products = |depth| {
            let step = explain(|| {
                let mut state = (g.src(&x)? * g.dst(&x))?;
                let mut h = x.clone();
                for _ in 0..depth {
                    state = (&state + (state.matmul(&weight)? + g.src(&h))?.tanh())?;
                    h = g.sum(&state)?.tanh()?;
                }
                h.sum(..)?.backward()
            });
            step.unwrap().matches("MatMul").count()
        };
        // Once the state is stored, a layer takes one product forward and one backward.
        assert_eq!(products(24) - products(8), 2 * 16, "on {edges} edges");
    }
    Ok(())
}

#[test]
fn backward_fills_all_gradients_of_a_message_in_one_pass_for_each_end() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = random_graph(100, 40_000, rng)?;
    let [query, key, value] = [(); 3].map(|()| random([100, 32], rng).tracked().unwrap());
    let weight = random([32, 32], rng).tracked()?;
    let bias = random([32], rng).tracked()?;
    let gate = ((g.src(&query)? + g.dst(&key))?.tanh()?.matmul(&weight)? + &bias)?.sigmoid()?;
    let loss = g.sum(&(gate * g.src(&value))?)?.tanh()?.sum(..)?;
    let record = explain(|| loss.backward())?;
    assert_eq!(passes(&record, 40_000).len(), 2, "{record}");
    Ok(())
}

#[test]
fn a_layers_weight_and_bias_get_their_gradients_in_one_pass() -> Result<()> {
    let rng = &mut Rng::new(0);
    let weight = random([32, 32], rng).tracked()?;
    let bias = random([32], rng).tracked()?;
    let loss = (random([999, 32], rng).matmul(&weight)? + &bias)?
        .tanh()?
        .sum(..)?;
    let record = explain(|| loss.backward())?;
    assert_eq!(passes(&record, 999).len(), 1, "{record}");
    Ok(())
}

#[test]
fn lookups_and_products_for_each_edge_or_head_fuse_and_store_no_matrix() -> Result<()> {
    let rng = &mut Rng::new(0);
    let edges = 40_000;
    let g = random_graph(100, edges, rng)?;
    let types = Tensor::from_ids(Vec::from_iter((0..edges).map(|_| rng.below(5))))?;
    let x = random([100, 2, 1, 16], rng).tracked()?;
    let by_type = random([6, 2, 16, 16], rng).tracked()?;
    let by_head = random([2, 16, 16], rng).tracked()?;
    let step = |settle: fn(&Tensor) -> Result<Tensor>| {
        let typed = settle(&g.src(&x)?.matmul(&settle(&by_type.gather(0, &types)?)?)?)?;
        g.sum(&settle(&typed.tanh()?)?.matmul(&by_head)?.tanh()?)?
            .sum(..)?
            .backward()
    };
    let record = explain(|| step(|x| Ok(x.clone())))?;
    for pass in passes(&record, edges) {
        let matrices = pass.lines().filter(|line| line.ends_with("width 512"));
        let mut slots = matrices.filter_map(|line| line.split_whitespace().next());
        assert!(
            slots.all(|slot| !pass.contains(&format!("store {slot}\n"))),
            "{pass}"
        );
    }
    assert!(
        !record.contains("MatMul alone") && !record.contains(&format!("[{edges}, ")),
        "{record}"
    );
    let fused = step(|x| Ok(x.clone()))?;
    let stored = step(|x| x.flatten(0)?.reshape_like(x))?;
    for input in [&x, &by_type, &by_head] {
        assert_close(fused.get(input).unwrap(), stored.get(input).unwrap(), 1e-9);
    }
    Ok(())
}
