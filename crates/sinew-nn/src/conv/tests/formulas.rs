//! What the options of single layers compute.

use super::*;

#[test]
fn weights_normalised_on_the_whole_graph_serve_blocks() -> Result<()> {
    let whole = Inputs::new(&messy()?)?;
    let seeds = Ids::from([3, 0]);
    let cx = &mut Context::inference();
    let mut conv = GcnConv::new(WIDTH, 2, &mut Rng::new(0))?;
    conv.convert(DType::F64)?;
    let expected = rows(
        &conv.forward_weighted(&whole.g, &whole.x, &whole.weights()?, cx)?,
        &seeds,
    )?;
    let (g, edges) = gcn_weights(&whole.g, &whole.weights()?)?;
    let block = on_block(
        &g.index()?,
        &Inputs {
            relations: edges.clone(),
            edges,
            g,
            x: whole.x,
        },
        &seeds,
    )?;
    let conv = conv.without_self_loops().without_normalization();
    assert_close(
        &conv.forward_weighted(&block.g, &block.x, &block.edges, cx)?,
        &expected,
    );
    Ok(())
}

#[test]
fn a_gcn_with_a_negative_weighted_degree_is_an_error_and_degree_zero_gives_zero() -> Result<()> {
    let g = Topology::from_edges(3, [0, 1], [1, 2])?;
    let x = Tensor::ones([3, 1], DType::F32)?;
    let conv = GcnConv::new(1, 1, &mut Rng::new(0))?;
    let cx = &mut Context::inference();
    let error = conv
        .forward_weighted(&g, &x, &Tensor::new([1.0f32, -3.0])?, cx)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the weighted degree of node 2 is -2"),
        "{error}"
    );

    let weights = Tensor::new([1.0f32, 0.0])?.tracked()?;
    let out = conv
        .without_self_loops()
        .forward_weighted(&g, &x, &weights, cx)?;
    assert_eq!(values(&out), [0.0; 3]);
    assert_eq!(
        values(out.sum(..)?.backward()?.get(&weights).unwrap()),
        [0.0; 2]
    );
    Ok(())
}

#[test]
fn self_loops_and_normalisation_are_separate_options() -> Result<()> {
    let g = Topology::from_edges(2, [0, 1], [1, 0])?;
    let x = Tensor::new([[2.0f32], [10.0]])?;
    let mut conv = GcnConv::new(1, 1, &mut Rng::new(0))?.without_bias();
    conv.parameters_mut()[0].1.set(&Tensor::new([[1.0f32]])?)?;
    for (conv, expected) in [
        (conv.clone(), [[6.0], [6.0]]),
        (conv.clone().without_normalization(), [[12.0], [12.0]]),
        (conv.clone().without_self_loops(), [[10.0], [2.0]]),
        (conv.self_loop_weight(3.0), [[4.0], [8.0]]),
    ] {
        assert_close(
            &conv.forward(&g, &x, &mut Context::inference())?,
            &Tensor::new(expected)?,
        );
    }
    Ok(())
}

#[test]
fn a_chebyshev_weight_of_two_counts_as_two_edges() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let conv = ChebConv::new(WIDTH, 2, 3, rng)?;
    let x = Tensor::randn([3, WIDTH], rng)?;
    let single = Topology::from_edges(3, [0, 0, 1, 2, 2], [1, 2, 2, 2, 0])?;
    let weights = Tensor::new([2, 1, 1, 5, 1])?;
    let doubled = Topology::from_edges(3, [0, 0, 0, 1, 2], [1, 1, 2, 2, 0])?;
    assert_close(
        &conv.forward_weighted(&single, &x, &weights, cx)?,
        &conv.forward(&doubled, &x, cx)?,
    );
    Ok(())
}

#[test]
fn appnp_without_normalization_adds_no_self_loops() -> Result<()> {
    let g = Topology::from_edges(2, [0], [1])?;
    let x = Tensor::new([[2.0f32], [10.0]])?;
    let conv = Appnp::new(1, 0.5)?.without_normalization();
    assert_eq!(
        values(&conv.forward(&g, &x, &mut Context::inference())?),
        [1.0, 6.0]
    );
    Ok(())
}

#[test]
fn gcn2_with_two_equal_weights_is_gcn2_with_one() -> Result<()> {
    let rng = &mut Rng::new(0);
    let Inputs { g, x, .. } = Inputs::new(&messy()?)?;
    let x = x.convert(DType::F32)?;
    let shared = Gcn2Conv::new(WIDTH, 0.2, rng)?.with_identity_mapping(0.5, 2)?;
    let mut separate = shared.clone().with_separate_weights(rng)?;
    let weight = &shared.weights()["weight1"];
    separate.load_weights(
        &["weight1", "weight2"]
            .map(|name| (name.to_owned(), weight.clone()))
            .into(),
    )?;
    let run = |conv: &Gcn2Conv| conv.forward(&g, &x, &x.sin()?, &mut Context::inference());
    assert_close(&run(&separate)?, &run(&shared)?);
    Ok(())
}

#[test]
fn pna_scales_by_a_nodes_degree_over_the_mean_degree() -> Result<()> {
    let rng = &mut Rng::new(0);
    // Node 0 has four neighbours, and the mean degree is 2.
    let star = Topology::from_edges(5, 1..5, 0)?;
    for (scaler, factor) in [
        (DegreeScaler::Linear, 2.0),
        (DegreeScaler::InverseLinear, 0.5),
    ] {
        let mut conv = PnaConv::new(1, 1, &[0, 0, 7], rng)?.with_aggregations(
            &[Aggregation::Mean],
            &[scaler],
            rng,
        )?;
        for (name, parameter) in conv
            .parameters_mut()
            .into_iter()
            .filter(|(_, p)| p.is_trainable())
        {
            parameter.set(
                &parameter
                    .value()
                    .full_like(i32::from(name.ends_with("weight")))?,
            )?;
        }
        let h = conv.forward(
            &star,
            &Tensor::new([[0.0f32], [3.0], [3.0], [3.0], [3.0]])?,
            &mut Context::inference(),
        )?;
        assert_eq!(values(&h)[0], 3.0 * factor);
    }
    Ok(())
}
