//! What all layers have in common: gradients, blocks, sparse features and bad input.

use super::*;

#[test]
fn gradients_of_inputs_and_parameters_match_finite_differences() -> Result<()> {
    let inputs = Inputs::new(&messy()?)?;
    for Layer {
        name,
        parameters,
        forward,
    } in all_layers()?
    {
        let varied: Vec<&Tensor> = [&inputs.x, &inputs.edges]
            .into_iter()
            .chain(parameters.iter().map(AsRef::as_ref))
            .collect();
        let check = GradientCheck::new().run(&varied, |varied| {
            let mut cx = Context::training(&mut Rng::new(0));
            parameters
                .iter()
                .zip(&varied[2..])
                .try_for_each(|(parameter, value)| cx.update(parameter, value.clone()))?;
            let g = inputs.g.clone();
            let relations = inputs.relations.clone();
            forward(
                &Inputs {
                    g,
                    x: varied[0].clone(),
                    edges: varied[1].clone(),
                    relations,
                },
                &mut cx,
            )
        });
        check.map_err(|error| error.context(name))?;
    }
    Ok(())
}

#[test]
fn with_unlimited_fan_out_every_one_hop_layer_gives_on_blocks_what_it_gives_on_the_whole_graph()
-> Result<()> {
    let index = messy()?;
    let cx = &mut Context::inference();
    let whole = Inputs::new(&index)?;
    for seeds in [Ids::from([3, 5, 0]), Ids::from([2, 1, 2])] {
        let block = on_block(&index, &whole, &seeds)?;
        for Layer { name, forward, .. } in one_hop_layers()? {
            println!("{name} at {seeds:?}");
            assert_close(&forward(&block, cx)?, &rows(&forward(&whole, cx)?, &seeds)?);
        }
    }
    Ok(())
}

#[test]
fn layers_that_need_the_whole_graph_refuse_a_block() -> Result<()> {
    let index = messy()?;
    // Both sides of this block have the same count, so no shape gives it away.
    let block = on_block(&index, &Inputs::new(&index)?, &Ids::from(0..6))?;
    for Layer { name, forward, .. } in whole_graph_layers()? {
        assert!(
            forward(&block, &mut Context::inference()).is_err(),
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn inference_in_blocks_gives_the_whole_graphs_result() -> Result<()> {
    let rng = &mut Rng::new(0);
    let conv = GcnConv::new(WIDTH, 2, rng)?;
    let forward = |g: &Topology, x: &Tensor| conv.forward(g, x, &mut Context::inference());
    for index in [messy()?, GraphIndex::from_edges(0, 0..0, 0..0)?] {
        let x = Tensor::randn([index.num_nodes(), WIDTH], rng)?;
        assert_close(
            &apply_in_blocks(&index, &x, 4, forward)?,
            &forward(&index.into(), &x)?,
        );
    }
    Ok(())
}

#[test]
fn zero_nodes_and_zero_edges_are_ordinary_input() -> Result<()> {
    for nodes in [0, 2] {
        let inputs = Inputs::new(&GraphIndex::from_edges(nodes, 0..0, 0..0)?)?;
        for Layer { name, forward, .. } in all_layers()? {
            let out = forward(&inputs, &mut Context::training(&mut Rng::new(0)))
                .map_err(|error| error.context(name))?;
            assert!(
                out.size(0)? == nodes && values(&out).iter().all(|x| x.is_finite()),
                "{name}"
            );
            let gradients = out
                .sum(..)?
                .backward()
                .map_err(|error| error.context(name))?;
            assert!(
                gradients
                    .iter()
                    .flat_map(|(_, gradient)| values(gradient))
                    .all(f64::is_finite),
                "{name}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_single_row_is_not_stretched_over_nodes_or_edges() -> Result<()> {
    let cx = &mut Context::inference();
    let inputs = || Inputs::new(&messy()?);
    let one_node = Inputs {
        x: inputs()?.x.slice(0, ..1)?,
        ..inputs()?
    };
    let one_edge = Inputs {
        edges: inputs()?.edges.slice(0, ..1)?,
        relations: Tensor::new([0])?,
        ..inputs()?
    };
    for Layer { name, forward, .. } in all_layers()? {
        assert!(forward(&one_node, cx).is_err(), "{name}");
        // Only a layer that reads no edge tensor may accept it.
        if let Ok(out) = forward(&one_edge, cx) {
            assert_eq!(values(&out), values(&forward(&inputs()?, cx)?), "{name}");
        }
    }
    Ok(())
}

#[test]
fn sparse_features_give_what_dense_ones_give() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = &messy()?.into();
    let dense = Tensor::randn([6, WIDTH], rng)?.relu()?;
    let sparse = SparseMatrix::from_dense(&dense)?;
    macro_rules! compare {
        ($($conv:expr),+) => {$(
            let conv = $conv;
            assert_close(&conv.forward(g, &sparse, cx)?, &conv.forward(g, &dense, cx)?);
        )+};
    }
    compare!(
        GcnConv::new(WIDTH, 4, rng)?,
        SageConv::new(WIDTH, 4, rng)?,
        SageConv::new(WIDTH, 4, rng)?.aggregation(Aggregation::Min),
        SgConv::new(WIDTH, 4, 2, rng)?,
        GatConv::new(WIDTH, 2, 2, rng)?,
        GatV2Conv::new(WIDTH, 2, 2, rng)?,
        TransformerConv::new(WIDTH, 2, 2, rng)?,
        GinConv::new(Mlp::new(&[WIDTH, 4, 2], rng)?)?
    );
    Ok(())
}

#[test]
fn sparse_input_features_stay_sparse_through_the_first_layer_dropout_included() -> Result<()> {
    // Dense, these features would take 160 GB.
    let size = 200_000;
    let rng = &mut Rng::new(0);
    let x = SparseMatrix::from_entries(size, size, 0..100, 0..100, &Tensor::full([100], 1.0f32)?)?;
    let g = Topology::from_edges(size, 0..10, 1..11)?;
    let conv = GcnConv::new(size, 1, rng)?;
    let mut cx = Context::training(rng);
    let dropped = cx.dropout(&x, 0.5)?;
    let gradients = conv.forward(&g, &dropped, &mut cx)?.sum(..)?.backward()?;
    let gradient = values(gradients.get(conv.parameters()[1].1).unwrap());
    let used = |values: &[f64]| {
        (0..values.len())
            .filter(|&at| values[at] != 0.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(used(&gradient), used(&values(dropped.values())));
    assert!((30..70).contains(&used(&gradient).len()));
    Ok(())
}

#[test]
fn a_size_that_cannot_be_allocated_is_an_error() {
    type Build = fn(usize, usize, &mut Rng) -> Result<()>;
    let builds: [Build; 17] = [
        |a, b, rng| Linear::new(a, b, rng).map(drop),
        |a, b, rng| Mlp::new(&[2, a, b], rng).map(drop),
        |a, b, rng| Embedding::new(a, b, rng).map(drop),
        |a, b, rng| GruCell::new(a, b, rng).map(drop),
        |a, b, _| BatchNorm::new(a).and(LayerNorm::new(b)).map(drop),
        |a, b, rng| GcnConv::new(a, b, rng).map(drop),
        |a, b, rng| SageConv::new(a, b, rng).map(drop),
        |a, b, rng| SgConv::new(a, b, 1, rng).map(drop),
        |a, b, rng| GatConv::new(2, a, b, rng).map(drop),
        |a, b, rng| {
            GatV2Conv::new(a, 2, 2, rng)?
                .with_edge_features(b, rng)
                .map(drop)
        },
        |a, b, rng| TransformerConv::new(2, a, b, rng).map(drop),
        |a, b, rng| ChebConv::new(2, a, b, rng).map(drop),
        |a, b, rng| GatedGraphConv::new(a, b, rng).map(drop),
        |a, b, rng| RgcnConv::new(2, a, b, rng).map(drop),
        |a, b, rng| RgcnConv::with_bases(2, 2, a, b, rng).map(drop),
        |a, b, rng| tree::TreeConv::new(a, b, 2, rng).map(drop),
        |a, b, rng| tree::TreeLstm::new(a, b, rng).map(drop),
    ];
    for (position, build) in builds.iter().enumerate() {
        assert!(build(2, 2, &mut Rng::new(0)).is_ok());
        for (a, b) in [1 << 40, usize::MAX]
            .into_iter()
            .flat_map(|huge| [(huge, 2), (2, huge), (huge, huge)])
        {
            assert!(
                build(a, b, &mut Rng::new(0)).is_err(),
                "layer {position} with {a} and {b}"
            );
        }
    }
}

#[test]
fn edge_features_are_never_ignored_or_assumed() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = Topology::from_edges(1, [0], [0])?;
    let x = Tensor::ones([1, 1], DType::F32)?;
    let conv = GatConv::new(1, 1, 1, rng)?;
    assert!(conv.forward_with_edges(&g, &x, &x, cx).is_err());
    assert!(
        conv.with_edge_features(1, rng)?
            .forward(&g, &x, cx)
            .is_err()
    );
    let error = RgcnConv::new(1, 1, 2, rng)?
        .forward(&g, &x, &Tensor::new([2])?, cx)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "relation 2 is out of range: the count is 2"
    );
    Ok(())
}
