mod batches;
mod model;
mod passing;
mod rules;
mod saving;
mod scripts;

use sinew_tensor::Tensor;

use crate::{Apply, Graph, Message, Reduce};

fn floats(values: &[f32]) -> Tensor {
    Tensor::new(values).unwrap()
}

/// A graph whose nodes hold `h`.
fn graph(h: &[f32], edges: &[(usize, usize)]) -> Graph {
    let (src, dst): (Vec<_>, Vec<_>) = edges.iter().copied().unzip();
    let mut graph = Graph::from_edges(h.len(), src, dst).unwrap();
    graph.set_node_field("h", floats(h)).unwrap();
    graph
}

/// Node 0 has no in-edge, node 1 has one, and node 2 has three, two of them parallel.
fn fan() -> Graph {
    graph(&[1.0, 10.0, 100.0], &[(0, 2), (0, 1), (1, 2), (0, 2)])
}

fn copy() -> Message {
    Message::copy_src("h", "m")
}

fn sum() -> Reduce {
    Reduce::sum("m", "h")
}

fn double() -> Apply {
    Apply::new(|nodes| Ok([("h", (nodes.get("h")? * 2)?)]))
}

fn field(graph: &Graph, name: &str) -> Vec<f32> {
    graph.node_field(name).unwrap().to_vec().unwrap()
}

/// All that a graph holds, to compare it by.
fn bytes(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).unwrap()
}

fn reloaded<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    postcard::from_bytes(&bytes(value)).unwrap()
}
