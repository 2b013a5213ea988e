//! What each node reads, and so the order in which nodes can be computed.

use std::collections::{HashMap, HashSet};

use sinew_storage::Result;
use sinew_storage::internal::bail;

use crate::proto::{Graph, Node};

/// The names that `graph` reads from the graphs around it, each once.
pub(crate) fn captures(graph: &Graph) -> Vec<&str> {
    let inputs = graph.input.iter().map(|input| &input.name);
    let weights = graph.initializer.iter().map(|weight| &weight.name);
    let computed = graph.node.iter().flat_map(|node| &node.output);
    let mut seen: HashSet<_> = inputs
        .chain(weights)
        .chain(computed)
        .map(String::as_str)
        .collect();
    let outputs = graph.output.iter().map(|output| output.name.as_str());
    graph
        .node
        .iter()
        .flat_map(reads)
        .chain(outputs)
        .filter(|name| seen.insert(name))
        .collect()
}

fn reads(node: &Node) -> Vec<&str> {
    let inputs = node
        .input
        .iter()
        .map(String::as_str)
        .filter(|name| !name.is_empty());
    inputs.chain(node.subgraphs().flat_map(captures)).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Waiting,
    Placed,
}

/// The nodes, each after those that it reads. The format asks for that order, but edited models often lack it.
pub(crate) fn sorted(graph: &Graph) -> Result<Vec<&Node>> {
    let nodes = &graph.node;
    let outputs = nodes
        .iter()
        .enumerate()
        .flat_map(|(at, node)| node.output.iter().map(move |name| (&**name, at)));
    let producers: HashMap<&str, usize> = outputs.collect();
    let mut states = vec![State::Unseen; nodes.len()];
    let mut order = Vec::new();
    // The path starts at a stand-in that reads every node.
    let mut path = vec![(None, Vec::from_iter(0..nodes.len()).into_iter())];
    while let Some((waiting, sources)) = path.last_mut() {
        match sources.next().map(|source| (source, states[source])) {
            Some((_, State::Placed)) => {}
            Some((source, State::Waiting)) => {
                bail!(
                    Format,
                    "node {:?} is on a cycle: it depends on its own output",
                    nodes[source].label()
                )
            }
            Some((source, State::Unseen)) => {
                states[source] = State::Waiting;
                let sources = reads(&nodes[source])
                    .into_iter()
                    .filter_map(|name| producers.get(name).copied());
                path.push((Some(source), Vec::from_iter(sources).into_iter()));
            }
            None => {
                if let Some(node) = *waiting {
                    states[node] = State::Placed;
                    order.push(&nodes[node]);
                }
                path.pop();
            }
        }
    }
    Ok(order)
}
