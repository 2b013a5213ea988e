mod batches;
mod model;
mod passing;
mod saving;
mod scripts;

use sinew_tensor::Tensor;

use crate::Graph;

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
