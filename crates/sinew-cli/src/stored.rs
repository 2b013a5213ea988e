//! What a file that the library saved holds, if it is neither a data set nor a trained model.

use std::collections::BTreeMap;
use std::path::Path;

use sinew::function::Function;
use sinew::graph::{Batch, Column, Frame, Graph};
use sinew::index::GraphIndex;
use sinew::io::load;
use sinew::nn::Checkpoint;
use sinew::{DType, Result, Shape, Tensor};

/// What a file of `--checkpoint` says that it holds.
pub const CHECKPOINT: &str = "TrainingCheckpoint";

#[derive(Default)]
pub struct Contents {
    /// The name of the type.
    pub holds: String,
    pub bytes: u64,
    pub size: Option<Size>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub graphs: usize,
    pub nodes: usize,
    pub edges: usize,
}

/// A tensor, or an input or output of a function.
pub struct Entry {
    pub name: String,
    /// What it is part of: `nodes`, `edges`, `inputs` or `outputs`.
    pub group: Option<&'static str>,
    pub dtype: Option<DType>,
    pub shape: Shape,
}

impl Contents {
    /// Of a type that only its maker knows, it gives the name and the bytes.
    pub fn read(path: &Path, holds: &str) -> Result<Self> {
        let mut contents = Self {
            holds: holds.to_owned(),
            bytes: path.metadata()?.len(),
            ..Self::default()
        };
        match holds {
            "Graph" => contents.add_graph(1, &load(path)?),
            "Batch" => {
                let batch: Batch = load(path)?;
                contents.add_graph(batch.num_graphs(), &batch.into_graph());
            }
            "list of Graph" => {
                let graphs: Vec<Graph> = load(path)?;
                let total = |count: fn(&Graph) -> usize| graphs.iter().map(count).sum();
                let nodes = total(Graph::num_nodes);
                let edges = total(Graph::num_edges);
                contents.size = Some(Size {
                    graphs: graphs.len(),
                    nodes,
                    edges,
                });
            }
            "GraphIndex" => {
                let index: GraphIndex = load(path)?;
                let sources = if index.is_bipartite() {
                    index.num_src()
                } else {
                    0
                };
                contents.size = Some(Size {
                    graphs: 1,
                    nodes: sources + index.num_dst(),
                    edges: index.num_edges(),
                });
            }
            "Tensor" => contents.add(None, [("", &load::<Tensor>(path)?)]),
            "Column" => contents.add(None, [("", load::<Column>(path)?.tensor())]),
            "Frame" => contents.add(None, load::<Frame>(path)?.iter()),
            "Checkpoint" => contents.add(None, load::<Checkpoint>(path)?.weights()),
            // A map does not say what it maps to. Most are a module's weights.
            "map" => contents.add(
                None,
                &load::<BTreeMap<String, Tensor>>(path).unwrap_or_default(),
            ),
            "Function" => contents.add_function(&load(path)?),
            _ => {}
        }
        Ok(contents)
    }

    fn add<'a>(
        &mut self,
        group: Option<&'static str>,
        tensors: impl IntoIterator<Item = (impl Into<String>, &'a Tensor)>,
    ) {
        self.entries
            .extend(tensors.into_iter().map(|(name, tensor)| Entry {
                name: name.into(),
                group,
                dtype: Some(tensor.dtype()),
                shape: tensor.shape().clone(),
            }));
    }

    fn add_graph(&mut self, graphs: usize, graph: &Graph) {
        self.size = Some(Size {
            graphs,
            nodes: graph.num_nodes(),
            edges: graph.num_edges(),
        });
        self.add(Some("nodes"), graph.node_frame().iter());
        self.add(Some("edges"), graph.edge_frame().iter());
    }

    fn add_function(&mut self, function: &Function) {
        let inputs = function.parameters().map(|node| ("inputs", node));
        for (group, node) in inputs.chain(function.results().map(|node| ("outputs", node))) {
            self.entries.extend(node.output(0).map(|value| Entry {
                name: node.friendly_name(),
                group: Some(group),
                dtype: value.dtype(),
                shape: value.shape().clone(),
            }));
        }
    }
}
