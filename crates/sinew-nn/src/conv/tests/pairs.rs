//! Layers between two sets of nodes, and on blocks that no sampler made.

use super::*;

/// A layer, and the input for each edge that it takes, if any.
type PairLayer = (Box<dyn Conv>, Option<Tensor>);

const SOURCES: [usize; 6] = [0, 1, 1, 2, 3, 0];
const DESTINATIONS: [usize; 6] = [0, 0, 0, 1, 1, 1];

fn between_sets() -> Result<Topology> {
    Topology::bipartite(4, 3, SOURCES, DESTINATIONS)
}

/// The layers whose destinations may be `width` wide.
fn layers_of_two_widths(width: usize, rng: &mut Rng) -> Result<Vec<PairLayer>> {
    let features = Some(Tensor::randn([6, WIDTH], rng)?);
    let sage = SageConv::new(WIDTH, 2, rng)?;
    let gat = GatConv::new(WIDTH, 2, 2, rng)?.without_self_loops();
    let gatv2 = GatV2Conv::new(WIDTH, 2, 2, rng)?.without_self_loops();
    let transformer = TransformerConv::new(WIDTH, 2, 2, rng)?.with_edge_features(WIDTH, rng)?;
    let rgcn = RgcnConv::new(WIDTH, 2, 2, rng)?;
    let edge_conditioned = NnConv::new(WIDTH, 2, Mlp::new(&[2, 2 * WIDTH], rng)?, rng)?;
    let relations = Some(Tensor::new([0, 1, 1, 0, 0, 1])?);
    Ok(vec![
        (Box::new(sage.with_destination_width(width, rng)?), None),
        (
            Box::new(GraphConv::new(WIDTH, 2, rng)?.with_destination_width(width, rng)?),
            Some(Tensor::rand([6], rng)?),
        ),
        (Box::new(gat.with_destination_width(width, rng)?), None),
        (Box::new(gatv2.with_destination_width(width, rng)?), None),
        (
            Box::new(transformer.with_destination_width(width, rng)?),
            features,
        ),
        (
            Box::new(rgcn.with_destination_width(width, rng)?),
            relations,
        ),
        (Box::new(GatedGraphConv::new(6, 1, rng)?), None),
        (
            Box::new(ResGatedGraphConv::new(WIDTH, 2, rng)?.with_destination_width(width, rng)?),
            None,
        ),
        (
            Box::new(edge_conditioned.with_destination_width(width, rng)?),
            Some(Tensor::randn([6, 2], rng)?),
        ),
    ])
}

fn run((conv, edges): &PairLayer, g: &Topology, x: Pair<'_>) -> Result<Tensor> {
    let cx = &mut Context::inference();
    match edges {
        Some(edges) => conv.forward_pair_with_edges(g, x, edges, cx),
        None => conv.forward_pair(g, x, cx),
    }
}

#[test]
fn a_papers_own_row_comes_from_the_papers() -> Result<()> {
    let mut conv = SageConv::new(1, 1, &mut Rng::new(0))?.without_bias();
    for (_, weight) in conv.parameters_mut() {
        weight.set(&Tensor::new([[1.0f32]])?)?;
    }
    let wrote = Topology::bipartite(2, 2, [0, 1], [1, 1])?;
    let authors = Tensor::new([[2.0f32], [4.0]])?;
    let papers = Tensor::new([[100.0f32], [200.0]])?;
    let h = conv.forward_pair(&wrote, (&authors, &papers), &mut Context::inference())?;
    assert_eq!(values(&h), [100.0, 203.0]);
    Ok(())
}

#[test]
fn sage_reads_edge_features_as_further_columns_of_the_neighbours() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = &Topology::from_edges(4, SOURCES, DESTINATIONS)?;
    let x = &Tensor::randn([4, WIDTH], rng)?;
    let edges = &Tensor::randn([6, 5], rng)?;
    for aggregation in [Aggregation::Mean, Aggregation::Max] {
        let conv = SageConv::new(WIDTH, 2, rng)?
            .aggregation(aggregation)
            .without_root();
        let conv = conv.with_edge_features(5, rng)?;
        let weights = conv.weights();
        let weight = Tensor::concat(&[&weights["lin_l.weight"], &weights["lin_edge.weight"]], 1)?;
        let joined = aggregation.reduce(g, &Tensor::concat(&[&g.src(x)?, edges], 1)?)?;
        let expected = (joined.matmul_transposed(&weight)? + &weights["lin_l.bias"])?;
        assert_close(&conv.forward_with_edges(g, x, edges, cx)?, &expected);
        assert!(conv.forward(g, x, cx).is_err());
    }
    Ok(())
}

#[test]
fn graph_conv_counts_an_edge_of_weight_two_as_two_edges() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let conv = GraphConv::new(WIDTH, 2, rng)?;
    let x = &Tensor::randn([3, WIDTH], rng)?;
    let once = Topology::from_edges(3, [0, 1], 2)?;
    let twice = Topology::from_edges(3, [0, 0, 1], 2)?;
    let weighted = conv.forward_weighted(&once, x, &Tensor::new([2f32, 1.0])?, cx)?;
    assert_close(&weighted, &conv.forward(&twice, x, cx)?);
    assert!(
        conv.forward_weighted(&once, x, &Tensor::new([2f32])?, cx)
            .is_err()
    );
    Ok(())
}

#[test]
fn a_pair_gives_what_the_ordinary_graph_of_both_sets_gives() -> Result<()> {
    let rng = &mut Rng::new(0);
    let cx = &mut Context::inference();
    let g = &between_sets()?;
    let joined = &Topology::from_edges(7, SOURCES, DESTINATIONS.map(|node| node + 4))?;
    let x = &Tensor::randn([7, WIDTH], rng)?;
    let sources = x.slice(0, ..4)?;
    let destinations = x.slice(0, 4..)?;
    let edges = &Tensor::randn([6, WIDTH], rng)?;
    let weights = &Tensor::rand([6], rng)?;
    let relations = &Tensor::new([0, 1, 1, 0, 0, 1])?;
    macro_rules! compare {
        ($conv:expr, $method:ident $(, $edges:ident)?) => {
            let conv = $conv;
            let expected = conv.$method(joined, x, $($edges,)? cx)?.slice(0, 4..)?;
            let layer: PairLayer = (Box::new(conv), None$(.or(Some($edges.clone())))?);
            assert_close(&run(&layer, g, (&sources, &destinations))?, &expected);
        };
    }
    let mlp = |inputs| Mlp::new(&[inputs, 4, 2], &mut Rng::new(1));
    let gat = GatConv::new(WIDTH, 2, 2, rng)?.without_self_loops();
    let gcn = GcnConv::new(WIDTH, 2, rng)?.without_self_loops();
    compare!(SageConv::new(WIDTH, 2, rng)?, forward);
    compare!(GraphConv::new(WIDTH, 2, rng)?, forward_weighted, weights);
    compare!(
        gat.with_edge_features(WIDTH, rng)?,
        forward_with_edges,
        edges
    );
    compare!(
        GatV2Conv::new(WIDTH, 2, 2, rng)?.without_self_loops(),
        forward
    );
    compare!(TransformerConv::new(WIDTH, 2, 2, rng)?, forward);
    compare!(GinConv::new(mlp(WIDTH)?)?.with_epsilon(0.5)?, forward);
    compare!(GineConv::new(mlp(WIDTH)?)?, forward, edges);
    compare!(EdgeConv::new(mlp(2 * WIDTH)?)?, forward);
    compare!(GatedGraphConv::new(4, 1, rng)?, forward_weighted, weights);
    compare!(RgcnConv::new(WIDTH, 2, 2, rng)?, forward, relations);
    compare!(ResGatedGraphConv::new(WIDTH, 2, rng)?, forward);
    compare!(
        NnConv::new(WIDTH, 2, Mlp::new(&[WIDTH, 2 * WIDTH], rng)?, rng)?,
        forward,
        edges
    );
    compare!(PnaConv::new(WIDTH, 2, &[1, 2], rng)?, forward);
    compare!(gcn.without_normalization(), forward_weighted, weights);
    Ok(())
}

#[test]
fn either_side_of_a_pair_may_be_sparse_and_of_its_own_width() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = &between_sets()?;
    let sources = Tensor::randn([4, WIDTH], rng)?.relu()?;
    let destinations = Tensor::randn([3, 5], rng)?.relu()?;
    let sparse_sources = SparseMatrix::from_dense(&sources)?;
    let sparse_destinations = SparseMatrix::from_dense(&destinations)?;
    for layer in &layers_of_two_widths(5, rng)? {
        let dense = run(layer, g, (&sources, &destinations))?;
        assert_close(&run(layer, g, (&sparse_sources, &destinations))?, &dense);
        assert_close(&run(layer, g, (&sources, &sparse_destinations))?, &dense);
    }
    Ok(())
}

#[test]
fn a_side_with_the_wrong_rows_is_refused() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = &between_sets()?;
    let sources = Tensor::randn([4, WIDTH], rng)?;
    let one_row = Tensor::randn([1, WIDTH], rng)?;
    let sparse_row = SparseMatrix::from_dense(&one_row)?;
    for layer in &layers_of_two_widths(WIDTH, rng)? {
        for wrong in [&one_row as &dyn Features, &sparse_row, &sources] {
            let error = run(layer, g, (&sources, wrong)).unwrap_err();
            assert!(error.to_string().contains("3 destination nodes"), "{error}");
        }
    }
    Ok(())
}

#[test]
fn one_tensor_on_two_node_sets_is_an_error_that_asks_for_a_pair() -> Result<()> {
    let index = messy()?;
    // With as many sources as destinations, no shape gives the mistake away.
    let inputs = Inputs {
        g: Topology::bipartite(6, 6, index.src(), index.dst())?,
        ..Inputs::new(&index)?
    };
    for Layer { name, forward, .. } in all_layers()? {
        let error = forward(&inputs, &mut Context::inference())
            .unwrap_err()
            .to_string();
        let expected = if name == "deep gated" {
            "a whole graph"
        } else {
            "a pair"
        };
        assert!(error.contains(expected), "{name}: {error}");
    }
    Ok(())
}

#[test]
fn attention_adds_no_self_loops_between_two_node_sets() -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = Topology::bipartite(2, 2, 0, 1)?;
    let x = Tensor::randn([2, WIDTH], rng)?;
    let error = run(
        &(Box::new(GatConv::new(WIDTH, 2, 1, rng)?), None),
        &g,
        (&x, &x),
    )
    .unwrap_err();
    assert!(error.to_string().contains("without_self_loops"), "{error}");
    Ok(())
}

#[test]
fn a_block_built_by_hand_or_loaded_gives_what_the_sampled_one_gives() -> Result<()> {
    let index = messy()?;
    let whole = Inputs::new(&index)?;
    let seeds = Ids::from([3, 0]);
    let sampled = on_block(&index, &whole, &seeds)?;
    let block = sampled.g.index()?;
    let by_hand = GraphIndex::block(block.num_src(), 2, block.src(), block.dst())?;
    let loaded: GraphIndex = postcard::from_bytes(&postcard::to_stdvec(&block).unwrap()).unwrap();
    let cx = &mut Context::inference();
    for copy in [by_hand, loaded] {
        let inputs = Inputs {
            g: copy.into(),
            ..on_block(&index, &whole, &seeds)?
        };
        for Layer { name, forward, .. } in one_hop_layers()? {
            let normalises = [
                "narrowing gcn",
                "widening gcn",
                "improved gcn",
                "propagation",
                "sgc",
                "appnp",
                "lg",
                "gcn2",
            ];
            if normalises.contains(&name) {
                let error = forward(&inputs, cx).unwrap_err().to_string();
                assert!(
                    error.contains("degrees of the whole graph"),
                    "{name}: {error}"
                );
            } else {
                assert_close(&forward(&inputs, cx)?, &forward(&sampled, cx)?);
            }
        }
    }
    Ok(())
}
