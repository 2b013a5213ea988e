//! PageRank by `update_all`, checked against a plain loop.

use sinew::graph::{Apply, Field, Graph, Message, Reduce};
use sinew::index::{GraphIndex, generate};
use sinew::{DType, Result, Tensor};

const DAMPING: f64 = 0.85;
const ROUNDS: usize = 50;

/// Every node needs an out-edge, or its rank would leak away.
fn pagerank(index: &GraphIndex) -> Result<Vec<f64>> {
    let mut g = Graph::from_index(index.clone())?;
    let even_share = 1.0 / g.num_nodes() as f64;
    g.set_node_field("rank", Tensor::full([g.num_nodes()], even_share)?)?;
    g.set_node_field("degree", g.topology().out_degrees(DType::F64)?)?;

    let share = Message::div(Field::src("rank"), Field::src("degree"), "share");
    let damp = Apply::new(move |nodes| {
        let received = (nodes.get("rank")? * DAMPING)?;
        Ok([("rank", (received + (1.0 - DAMPING) * even_share)?)])
    });
    let collect = Reduce::sum("share", "rank").then(damp);
    for _ in 0..ROUNDS {
        g.update_all(&share, &collect)?;
    }
    g.node_field("rank")?.to_vec()
}

fn plain_loop(index: &GraphIndex) -> Result<Vec<f64>> {
    let nodes = index.num_nodes();
    let degrees = index.out_degrees(0..nodes)?;
    let mut ranks = vec![1.0 / nodes as f64; nodes];
    for _ in 0..ROUNDS {
        let mut next = vec![(1.0 - DAMPING) / nodes as f64; nodes];
        index
            .edges()
            .for_each(|(src, dst)| next[dst] += DAMPING * ranks[src] / degrees[src] as f64);
        ranks = next;
    }
    Ok(ranks)
}

fn main() -> Result<()> {
    let (club, _) = generate::karate_club();
    let ranks = pagerank(&club)?;
    assert!(
        ranks
            .iter()
            .zip(plain_loop(&club)?)
            .all(|(ours, plain)| (ours - plain).abs() < 1e-12)
    );

    let mut members: Vec<_> = ranks.into_iter().enumerate().collect();
    members.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (member, rank) in &members[..5] {
        println!("member {member:2}: {rank:.4}");
    }
    Ok(())
}
