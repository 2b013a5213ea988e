//! Every size that a user chooses may be absurd. That is an error or harmless, and never an abort.

use sinew::function::{Function, Runtime, parameter, topology_parameter};
use sinew::graph::{Batch, Column, Frame, Graph, Initializer, Message, Reduce};
use sinew::index::{
    GraphIndex, Ids, LinkLoader, Loader, NegativeSampler, NeighbourSampler, generate,
};
use sinew::{DType, Result, Rng, Tensor};

const HUGE: [usize; 2] = [1 << 40, usize::MAX];

macro_rules! assert_refused {
    ($($call:expr),+ $(,)?) => {
        $(assert!($call.is_err(), "{} passed", stringify!($call));)+
    };
}

fn cycle() -> Result<GraphIndex> {
    GraphIndex::from_edges(4, [0, 1, 2, 3], [1, 2, 3, 0])
}

#[test]
fn an_index_refuses_counts_and_ranges_that_cannot_be() -> Result<()> {
    let mut graph = cycle()?;
    let rng = &mut Rng::new(0);
    for huge in HUGE {
        assert_refused!(
            Ids::from(0..huge).to_vec(),
            GraphIndex::from_edges(huge, 0, 0..huge),
            GraphIndex::bipartite(1, huge, 0, 0),
            GraphIndex::bipartite(1, 1, 0, 0)?.add_bipartite_nodes(huge, huge),
            graph.add_nodes(huge),
            graph.add_edges(0, 0..huge),
            graph.in_degrees(0..huge),
            graph.out_edges(0..huge),
            graph.edge_ends(0..huge),
            graph.has_edges(0..huge, 0..huge),
            graph.has_edge(huge, 0),
            graph.successors(huge),
            graph.node_subgraph(0..huge),
            graph.without_edges(0..huge),
            graph.bfs_nodes(0..huge),
            graph.split(&[huge, huge]),
            generate::power_law(huge, 1, rng),
            generate::power_law(1, huge, rng),
            generate::random_tree(huge, rng),
            generate::stochastic_block_model(&[huge], &[[0.0]], rng),
        );
        assert_eq!(graph.khop_subgraph(0, huge)?.node_ids().len(), 4);
    }
    let largest = GraphIndex::from_edges(u32::MAX as usize, 0, 0)?;
    assert_refused!(GraphIndex::join([&largest, &graph]));
    assert_eq!(graph, cycle()?);
    Ok(())
}

#[test]
fn samplers_refuse_huge_counts_and_take_huge_limits() -> Result<()> {
    let graph = cycle()?;
    let rng = &mut Rng::new(0);
    for huge in HUGE {
        let sampler = NeighbourSampler::new([huge, huge]);
        let negatives = NegativeSampler::new(&graph);
        let batches = Loader::new(0..4, huge)?.min_batch_size(huge);
        let links = LinkLoader::new(&graph, sampler.clone(), &graph, batches.clone())?;
        assert_refused!(
            sampler.sample(&graph, 0..huge, rng),
            sampler.sample_links(&graph, 0, 0..huge, rng),
            negatives.sample(huge, rng),
            negatives.sample_from(0, huge, rng),
            links
                .negatives(negatives, huge)?
                .epoch(rng)?
                .next()
                .unwrap(),
            graph.random_walks(0, huge, rng),
            Loader::new(0..huge, 1)?.epoch(rng),
            Loader::new(0..huge, 1)?.shard(0, 2),
        );
        assert_eq!(*sampler.sample(&graph, 0, rng)?.input_ids(), [0, 3, 2]);
        assert_eq!(
            (
                batches.epoch(rng)?.count(),
                graph.full_blocks(huge)?.count()
            ),
            (1, 1)
        );
        assert_eq!(batches.shard(1, huge)?.epoch(rng)?.next().unwrap(), [1]);
    }
    Ok(())
}

#[test]
fn frames_and_graphs_refuse_huge_row_counts_and_ranges() -> Result<()> {
    let wide = Tensor::zeros([4, 1 << 16], DType::F32)?;
    let row = wide.slice(0, ..1)?;
    let mut frame = Frame::from_fields([("h", &wide)])?;
    let mut g = Graph::from_frames(cycle()?, frame.clone(), Frame::with_rows(4))?;
    g.set_node_initializer(
        None,
        Initializer::new(|_, _, ids| panic!("asked for {} rows", ids.len())),
    );
    let message = Message::copy_src("h", "m");
    let reduce = Reduce::sum("m", "h");
    for huge in HUGE {
        assert_refused!(
            frame.add_rows(huge),
            frame.append(&Frame::with_rows(huge)),
            frame.rows(0..huge),
            Frame::with_rows(huge).rows(0..huge),
            Frame::with_rows(huge).write_rows(0, [("h", &row)]),
            Frame::with_rows(huge).append([("h", &row)]),
            Column::new(&wide)?.rows(0..huge),
            Graph::from_edges(huge, 0, 0),
            g.add_nodes(huge),
            g.add_edges(0..huge, 0),
            g.send(0..huge, &message),
            g.recv(0..huge, &reduce),
            g.pull(0..huge, &message, &reduce),
            g.prop_edges([0..1, 0..huge], &message, &reduce),
            g.remove_nodes(0..huge),
        );
    }
    assert_refused!(Batch::new(
        [&Graph::from_edges(u32::MAX as usize, 0, 0)?; 2]
    ));
    Ok(())
}

#[test]
fn a_function_of_huge_shapes_compiles_and_fails_when_called() -> Result<()> {
    let one = Tensor::ones([1, 1], DType::F32)?;
    for huge in HUGE {
        let x = parameter("x", [huge, huge]);
        let g = topology_parameter("g", huge, huge);
        let results = [&x.shape_tensor()?, &g.sum(&g.src(&x)?)?];
        let function = Function::from_json(&Function::new("f", &[&g, &x], &results)?.to_json()?)?;
        let small = sinew::Topology::from_edges(1, 0, 0)?;
        assert_refused!(Runtime::new().compile(&function)?.call(&[&small, &one]));

        let x = parameter("x", [1, 1]);
        let widen = || {
            let function = Function::new("f", &[&x], &[&x.broadcast([huge, 1 << 16])?.exp()?])?;
            Runtime::new().compile(&function)?.call(&[&one])
        };
        assert_refused!(widen());
    }
    Ok(())
}
