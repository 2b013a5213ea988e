//! The trees' columns for whole graphs: sums over their nodes and edges.

use sinew_formats::GraphData;
use sinew_storage::{DType, Result};
use sinew_tensor::{Tensor, Topology};

use super::TreeInputs;
use super::columns::{NarrowFeatures, first_columns};
use crate::examples::Examples;
use crate::matrix::gather;
use crate::objective::Problem;

/// Each gives a sum and a mean.
const MAX_NODE_COLUMNS: usize = 64;
const MAX_NEIGHBOUR_COLUMNS: usize = 32;
/// The nodes of each degree up to this are counted, which covers the atoms of molecules.
const MAX_COUNTED_DEGREE: usize = 4;
/// The nodes of this many graphs choose the columns, and are held at once.
const GRAPHS_AT_ONCE: usize = 512;

pub struct GraphColumns<'a> {
    data: &'a GraphData,
    features: NarrowFeatures,
    edge_features: Option<&'a Tensor>,
}

impl<'a> GraphColumns<'a> {
    pub fn new(problem: &'a Problem) -> Result<Self> {
        let data = problem.inputs.data;
        let train = problem.split.train();
        // Each node takes the labels of its graph.
        let mut nodes = Examples::default();
        for at in (0..train.len()).step_by(train.len().div_ceil(GRAPHS_AT_ONCE)) {
            let graph = train.pick([at]);
            for node in data.graph_nodes(graph.rows[0] as usize)? {
                nodes.rows.push(node as u32);
                nodes.truth.extend(&graph.truth);
            }
        }
        let encoded = &problem.encoded;
        let x = encoded.nodes.as_ref();
        Ok(Self {
            data,
            features: NarrowFeatures::new(x, &nodes, problem.target, MAX_NODE_COLUMNS)?,
            edge_features: encoded.edges.as_ref(),
        })
    }

    /// Runs `summarise` on the nodes of a few graphs at a time, with the topology that pools them.
    fn of_graphs(
        &self,
        examples: &Examples,
        summarise: impl Fn(&[u32], &Topology) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let mut pieces = Vec::new();
        for graphs in examples.rows.chunks(GRAPHS_AT_ONCE) {
            let mut nodes = Vec::new();
            let mut sizes = Vec::new();
            for &graph in graphs {
                let span = self.data.graph_nodes(graph as usize)?;
                sizes.push(span.len());
                nodes.extend(span.map(|node| node as u32));
            }
            pieces.push(summarise(&nodes, &Topology::from_segments(&sizes)?)?.store()?);
        }
        Tensor::concat(&pieces, 0)
    }
}

impl TreeInputs for GraphColumns<'_> {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        self.of_graphs(examples, |nodes, pooling| {
            let x = self.features.of(nodes)?;
            let sizes = pooling.in_degrees(DType::F32)?.unsqueeze(1)?;
            Tensor::concat(&[sizes, pooling.sum(&x)?, pooling.mean(&x)?], 1)
        })
    }

    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        self.of_graphs(examples, |nodes, pooling| {
            let subgraph = self.data.index().node_subgraph(nodes)?;
            let edges = Topology::from(subgraph.index());
            let arriving = edges.in_degrees(DType::F32)?.unsqueeze(1)?;
            let degrees = (&arriving + edges.out_degrees(DType::F32)?.unsqueeze(1)?)?;
            let x = first_columns(&self.features.of(nodes)?, MAX_NEIGHBOUR_COLUMNS)?;
            let mut of_nodes = vec![
                // Edges less nodes counts the rings, which trees cannot work out from the two.
                (&arriving - 1)?,
                arriving,
                (&x * &degrees)?,
                // For a category, the edges whose ends both have it.
                edges.sum(&(edges.src(&x)? * edges.dst(&x)?)?)?,
            ];
            for degree in 1..=MAX_COUNTED_DEGREE {
                of_nodes.push(degrees.eq(degree as f64)?.convert(DType::F32)?);
            }
            if let Some(features) = self.edge_features {
                let features = gather(features, subgraph.edge_ids())?;
                of_nodes.push(edges.sum(&first_columns(&features, MAX_NEIGHBOUR_COLUMNS)?)?);
            }
            let means = pooling.mean(&degrees)?;
            Tensor::concat(&[pooling.sum(&Tensor::concat(&of_nodes, 1)?)?, means], 1)
        })
    }
}
