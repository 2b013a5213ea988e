use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{SelfLoops, SparseMatrix, Tensor, Topology};

use crate::{assert_close, floats, random};

/// Nodes 0 and 1 get two edges each, and node 2 none.
fn pairs() -> Result<Topology> {
    Topology::from_edges(3, [2, 2, 1, 0], [0, 1, 0, 1])
}

#[test]
fn a_node_without_in_edges_gets_zero_in_every_type() -> Result<()> {
    let g = pairs()?;
    for dtype in [DType::F32, DType::F64, DType::F16, DType::I8, DType::I64] {
        let messages = Tensor::new([-1, 4, -3, 2])?.convert(dtype)?;
        assert_eq!(floats(&g.sum(&messages)?), [-4.0, 6.0, 0.0]);
        assert_eq!(floats(&g.max(&messages)?), [-1.0, 4.0, 0.0]);
        assert_eq!(floats(&g.min(&messages)?), [-3.0, 2.0, 0.0]);
    }
    assert_eq!(
        floats(&g.mean(&Tensor::new([-1.0, 4.0, -3.0, 2.0])?)?),
        [-2.0, 3.0, 0.0]
    );
    Ok(())
}

#[test]
fn emptiness_is_decided_by_degree_not_by_value() -> Result<()> {
    let g = pairs()?;
    let messages = Tensor::new([f64::INFINITY, -0.1, f64::INFINITY, -0.3])?;
    for messages in [messages.tracked()?, messages] {
        assert_eq!(floats(&g.min(&messages)?), [f64::INFINITY, -0.3, 0.0]);
        assert_eq!(
            floats(&g.max(&(-&messages)?)?),
            [f64::NEG_INFINITY, 0.3, 0.0]
        );
        assert_eq!(floats(&g.max(&messages)?)[1], -0.1);
    }
    Ok(())
}

#[test]
fn the_lowest_edge_id_wins_a_tie_even_at_a_hub() -> Result<()> {
    let g = Topology::from_edges(1, vec![0usize; 10_000], 0)?;
    let messages = Tensor::arange(10_000)?
        .ge(5000)?
        .convert(DType::F32)?
        .tracked()?;
    for (result, winner) in [(g.max(&messages)?, 5000), (g.min(&messages)?, 0)] {
        assert_eq!(
            result
                .backward()?
                .get(&messages)
                .unwrap()
                .nonzero()?
                .to_vec::<i64>()?,
            [winner]
        );
    }
    Ok(())
}

#[test]
fn a_nan_message_reaches_its_node_alone() -> Result<()> {
    let g = pairs()?;
    let messages = Tensor::new([f32::NAN, 1.0, 2.0, 3.0])?;
    for messages in [messages.tracked()?, messages] {
        let found = floats(&g.max(&messages)?);
        assert!(found[0].is_nan() && found[1..] == [3.0, 0.0]);
    }
    Ok(())
}

#[test]
fn edge_softmax_subtracts_each_nodes_own_maximum() -> Result<()> {
    let softmax = |scores: [f32; 4]| pairs()?.softmax(&Tensor::new(scores)?)?.to_vec::<f32>();
    assert_eq!(
        softmax([1000.0, f32::NEG_INFINITY, 1000.0, 50.0])?,
        [0.5, 0.0, 0.5, 1.0]
    );
    assert_eq!(
        softmax([f32::NEG_INFINITY, -1e30, f32::NEG_INFINITY, -1e30])?,
        [0.0, 0.5, 0.0, 0.5]
    );
    Ok(())
}

#[test]
fn a_hub_whose_parts_are_masked_still_has_a_softmax() -> Result<()> {
    let g = Topology::from_edges(1, vec![0usize; 10_000], 0)?;
    let is_open = Tensor::arange(10_000)?.ge(9000)?;
    assert_close(
        &g.softmax(&is_open.select(-500, f32::NEG_INFINITY)?)?,
        &is_open.select(0.001, 0)?,
        1e-9,
    );
    assert_eq!(
        floats(&g.softmax(&Tensor::full([10_000], f32::NEG_INFINITY)?)?),
        vec![0.0; 10_000]
    );
    Ok(())
}

#[test]
fn edge_tensors_are_seen_in_the_order_of_edge_ids() -> Result<()> {
    let g = pairs()?;
    let x = Tensor::new([10.0f32, 20.0, 30.0])?;
    assert_eq!(
        floats(&(g.src(&x)? - g.dst(&x))?.store()?),
        [20.0, 10.0, 10.0, -10.0]
    );
    Ok(())
}

#[test]
fn an_expression_holds_a_snapshot_of_its_index() -> Result<()> {
    let mut index = pairs()?.index()?;
    let sources = Topology::from(&index).src(&Tensor::new([10.0f32, 20.0, 30.0])?)?;
    index.add_edges(0, 2)?;
    assert_eq!(floats(&sources), [30.0, 30.0, 20.0, 10.0]);
    Ok(())
}

#[test]
fn rows_must_match_the_topology() -> Result<()> {
    let error = pairs()?
        .sum(&Tensor::zeros([3, 8], DType::F32)?)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("[3, 8] does not have one row for each of the 4 edges")
    );
    Ok(())
}

#[test]
fn changed_weights_are_not_read_from_the_cache() -> Result<()> {
    let rng = &mut Rng::new(0);
    let dst: Vec<usize> = (0..70_000).map(|_| rng.below(50)).collect();
    let g = Topology::from_edges(50, 7, dst)?;
    let x = random([50, 2], rng);
    let mut weights = random([70_000, 1], rng);
    for _ in 0..3 {
        let expected = (g.sum(&weights)? * x.slice(0, 7..8))?;
        assert_close(&g.sum(&(&weights * g.src(&x))?)?, &expected, 1e-9);
        weights.scatter_in_place(
            0,
            &Tensor::new([5])?,
            &random([1, 1], rng),
            sinew_tensor::Combine::Add,
        )?;
    }
    Ok(())
}

#[test]
fn self_loops_are_changed_with_their_values() -> Result<()> {
    let g = Topology::from_edges(2, [1, 0], [1, 1])?;
    let edges = Tensor::new([1, 2])?;
    let loops = Tensor::new([30, 40])?;
    for (change, sources, values) in [
        (SelfLoops::Add, &[1, 0, 0, 1][..], &[1, 2, 30, 40][..]),
        (SelfLoops::AddMissing, &[1, 0, 0], &[1, 2, 30]),
        (SelfLoops::Replace, &[0, 0, 1], &[2, 30, 40]),
        (SelfLoops::Remove, &[0], &[2]),
    ] {
        assert_eq!(
            g.with_self_loops(change)?.src_ids()?.to_vec::<i64>()?,
            sources
        );
        assert_eq!(
            g.self_loop_values(change, &edges, &loops)?
                .to_vec::<i32>()?,
            values
        );
    }
    Ok(())
}

#[test]
fn a_sparse_matrix_acts_as_its_dense_form() -> Result<()> {
    let rng = &mut Rng::new(0);
    let dense = random([6, 9], rng).relu()?;
    let weights = random([9, 4], rng);
    let ids = Tensor::new([4, 0, 4])?;
    let sparse = SparseMatrix::from_dense(&dense)?;
    assert_close(&sparse.matmul(&weights)?, &dense.matmul(&weights)?, 1e-12);
    assert_close(
        &sparse.gather_rows(&ids)?.to_dense()?,
        &dense.gather(0, &ids)?,
        0.0,
    );
    let loaded: SparseMatrix =
        postcard::from_bytes(&postcard::to_stdvec(&sparse).unwrap()).unwrap();
    assert_close(&loaded.to_dense()?, &dense, 0.0);
    Ok(())
}

#[test]
fn explain_names_the_kernel_and_the_work_moved_to_nodes() -> Result<()> {
    let g = pairs()?;
    let rng = &mut Rng::new(0);
    let x = random([3, 2, 16], rng);
    let w = random([4, 2, 1], rng);
    assert!(
        (&w * g.src(&x))?
            .explain()
            .contains("tuned kernel for weighted rows")
    );
    assert!(
        (g.src(&x)? * g.dst(&x))?
            .explain()
            .contains("tile evaluator")
    );
    let moved = g.src(&x)?.matmul(&random([16, 5], rng))?.relu()?.explain();
    assert!(
        moved.contains("stored per node after MatMul, Relu") && moved.contains("plain rows"),
        "{moved}"
    );
    assert_eq!(x.explain(), "f64 [3, 2, 16] is stored");
    Ok(())
}

#[test]
fn threads_that_share_one_unfinished_expression_neither_deadlock_nor_differ() -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut ends = || Vec::from_iter((0..30_000).map(|_| rng.below(500)));
    let src = ends();
    let dst = ends();
    let x = random([500, 16], rng);
    let prepare = || {
        let g = Topology::from_edges(500, &src, &dst).unwrap();
        ((g.src(&x).unwrap() * g.dst(&x)).unwrap(), g)
    };
    let solve = |(messages, g): &(Tensor, Topology), task: usize| match task % 4 {
        0 => floats(&g.sum(messages).unwrap()),
        1 => floats(messages),
        2 => floats(&g.reversed().unwrap().max(messages).unwrap()),
        _ => floats(&messages.store().unwrap().sum(0).unwrap()),
    };
    let alone = [0, 1, 2, 3].map(|task| solve(&prepare(), task));
    for threads in [1, 2, 8] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let shared = prepare();
        let check = |task: usize| assert!(solve(&shared, task) == alone[task % 4]);
        std::thread::scope(|outside| {
            (0..4).for_each(|task| drop(outside.spawn(move || check(task))));
            pool.scope(|inside| (0..16).for_each(|task| inside.spawn(move |_| check(task))));
        });
    }
    Ok(())
}

#[test]
fn a_stored_operand_at_the_end_of_a_long_expression_is_not_stored_again() -> Result<()> {
    let g = Topology::from_edges(2, [0, 1, 1], [1, 0, 1])?;
    let zeros = Tensor::zeros([2, 16], DType::F32)?;
    let long = (0..130).try_fold((g.src(&zeros)? + g.dst(&zeros))?, |rows, _| rows.tanh())?;
    let stored = Tensor::zeros([3, 4096], DType::F32)?
        .exp()?
        .sum_keepdim(1)?;
    assert_eq!(floats(&stored), [4096.0; 3]);
    let sums = g.sum(&(long * Tensor::ones([3, 1], DType::F32)? + &stored)?)?;
    assert_eq!(floats(&sums.mean(1)?), [4096.0, 8192.0]);
    Ok(())
}
