//! What each node reads, and so the order in which nodes can be computed.

use std::collections::{HashMap, HashSet};

use sinew_storage::Result;
use sinew_storage::internal::bail;

use crate::proto::{GraphProto, NodeProto};

/// The names that `graph` reads from the graphs around it, each once.
pub(crate) fn captures(graph: &GraphProto) -> Vec<&str> {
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
        .flat_map(input_names)
        .chain(outputs)
        .filter(|name| seen.insert(name))
        .collect()
}

/// The names that `node` reads, itself or through its subgraphs.
fn input_names(node: &NodeProto) -> Vec<&str> {
    let inputs = node
        .input
        .iter()
        .map(String::as_str)
        .filter(|name| !name.is_empty());
    inputs.chain(node.subgraphs().flat_map(captures)).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Unvisited,
    InProgress,
    Done,
}

/// The nodes, each after those that it reads. The format asks for that order, but edited models
/// often lack it.
pub(crate) fn topological_sort(graph: &GraphProto) -> Result<Vec<&NodeProto>> {
    let nodes = &graph.node;
    let mut producers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        producers.extend(node.output.iter().map(|name| (name.as_str(), index)));
    }
    let dependencies = |node: usize| {
        let names = input_names(&nodes[node]).into_iter();
        names.filter_map(|name| producers.get(name).copied())
    };

    // A depth-first search with its own stack, as a long chain would overflow the thread's.
    let mut visits = vec![Visit::Unvisited; nodes.len()];
    let mut order = Vec::new();
    let mut stack = Vec::new();
    for root in 0..nodes.len() {
        if visits[root] == Visit::Unvisited {
            visits[root] = Visit::InProgress;
            stack.push((root, dependencies(root)));
        }
        while let Some((node, remaining)) = stack.last_mut() {
            let Some(dependency) = remaining.next() else {
                visits[*node] = Visit::Done;
                order.push(&nodes[*node]);
                stack.pop();
                continue;
            };
            match visits[dependency] {
                Visit::Done => {}
                Visit::InProgress => bail!(
                    Format,
                    "node {:?} is on a cycle: it depends on its own output",
                    nodes[dependency].label()
                ),
                Visit::Unvisited => {
                    visits[dependency] = Visit::InProgress;
                    stack.push((dependency, dependencies(dependency)));
                }
            }
        }
    }
    Ok(order)
}
