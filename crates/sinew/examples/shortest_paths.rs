//! Shortest paths by `push`, checked against petgraph's Dijkstra.
//!
//! Only the nodes whose distance has just fallen send, so a round costs their edges and not the whole graph.

use petgraph::graph::{DiGraph, NodeIndex};
use sinew::graph::{Field, Graph, Message, Reduce};
use sinew::index::{Ids, generate};
use sinew::{Result, Rng, Tensor};

/// The distance from `start` to every node, along the edge field `length`.
fn distances(mut g: Graph, start: usize) -> Result<Vec<f32>> {
    g.set_node_field("distance", Tensor::full([g.num_nodes()], f32::INFINITY)?)?;
    g.write_nodes(
        start,
        [
            ("distance", Tensor::new([0.0f32])?),
            ("fell", Tensor::new([true])?),
        ],
    )?;

    let offer = Message::add(Field::src("distance"), Field::edge("length"), "offer");
    let keep_best = Reduce::new(|mail| {
        let old = mail.node("distance")?;
        let offer = mail.min("offer")?;
        Ok([("fell", offer.lt(&old)?), ("distance", offer.minimum(old)?)])
    });
    let mut frontier = Ids::from(start);
    while !frontier.is_empty() {
        g.push(&frontier, &offer, &keep_best)?;
        let (_, reached) = g.index().edge_ends(g.index().out_edges(frontier)?)?;
        frontier = g.filter_nodes(reached, |nodes| nodes.get("fell"))?;
    }
    g.node_field("distance")?.to_vec()
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut g = Graph::from_index(generate::power_law(2000, 5000, rng)?)?;
    g.set_edge_field("length", Tensor::rand([g.num_edges()], rng)?)?;
    let (start, _) = g.index().edges().next().expect("the graph has edges");
    let found = distances(g.clone(), start)?;

    let lengths = g.edge_field("length")?.to_vec::<f32>()?;
    let edges = g
        .index()
        .edges()
        .zip(lengths)
        .map(|((src, dst), length)| (src as u32, dst as u32, length));
    let reference = DiGraph::<(), f32>::from_edges(edges);
    let expected = petgraph::algo::dijkstra(&reference, NodeIndex::new(start), None, |edge| {
        *edge.weight()
    });
    for (node, &distance) in found.iter().enumerate() {
        assert_eq!(
            distance,
            expected
                .get(&NodeIndex::new(node))
                .copied()
                .unwrap_or(f32::INFINITY)
        );
    }

    let farthest = found
        .iter()
        .copied()
        .filter(|distance| distance.is_finite())
        .fold(0.0, f32::max);
    println!(
        "node {start} reaches {} of {} nodes, the farthest at {farthest:.3}",
        expected.len(),
        found.len()
    );
    Ok(())
}
