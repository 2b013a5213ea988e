//! The graph that carries messages, with its features. Every batch is cut from it.

use sinew_formats::GraphData;
use sinew_index::GraphIndex;
use sinew_nn::gcn_weights;
use sinew_storage::{DType, Result};
use sinew_tensor::{Tensor, Topology};

use super::Hop;
use crate::models::EdgeWeights;
use crate::options::Settings;
use crate::prepare::{Encoded, Matrix, events};

pub struct Inputs<'a> {
    pub data: &'a GraphData,
    /// The edges that carry messages, in both directions if the graph has none.
    pub index: GraphIndex,
    pub(super) x: Matrix,
    pub(super) hop: Hop,
    pub(super) has_normalised_weights: bool,
}

impl<'a> Inputs<'a> {
    /// The inputs when only the edges `visible` are known. `None` is all edges.
    pub fn new(
        data: &'a GraphData,
        encoded: &Encoded,
        visible: Option<&[u32]>,
        settings: &Settings,
    ) -> Result<Self> {
        let mut hop = message_edges(data, encoded, visible)?;
        let mut x = match &encoded.nodes {
            Some(features) => features.clone(),
            None => degree_features(&hop.graph, data.is_directed())?,
        };
        if encoded.counts_events {
            x = x.with_columns(&events::node_features(data, visible)?)?;
        }
        // The normalisation needs the degrees of the whole graph, so it comes before any batch is cut.
        let normalises = settings.architecture.spec().edge_weights == EdgeWeights::Normalised;
        if let (true, Some(weights)) = (normalises, &hop.weights) {
            let (graph, weights) = gcn_weights(&hop.graph, weights)?;
            hop = Hop {
                graph,
                weights: Some(weights),
                features: None,
            };
        }
        Ok(Self {
            data,
            index: hop.graph.index()?,
            x,
            hop,
            has_normalised_weights: normalises,
        })
    }
}

fn message_edges(data: &GraphData, encoded: &Encoded, visible: Option<&[u32]>) -> Result<Hop> {
    let mut index = data.index().clone();
    let mut hop = Hop {
        graph: (&index).into(),
        weights: encoded.weights.clone(),
        features: encoded.edges.clone(),
    };
    if let Some(visible) = visible {
        let (sources, targets) = index.edge_ends(visible)?;
        index = GraphIndex::from_edges(data.num_nodes(), sources, targets)?;
        hop = hop.subset(&index, &visible.into())?;
    }
    if data.is_directed() {
        return Ok(hop);
    }
    let both_ways = index.with_reverse_edges()?;
    hop.subset(both_ways.index(), both_ways.edge_ids())
}

/// For nodes without features: a constant, and `ln(1 + degree)` in each direction.
fn degree_features(graph: &Topology, directed: bool) -> Result<Matrix> {
    let arriving = graph.in_degrees(DType::F32)?;
    let mut columns = vec![arriving.ones_like()?, (arriving + 1)?.log()?];
    if directed {
        columns.push((graph.out_degrees(DType::F32)? + 1)?.log()?);
    }
    Ok(Matrix::Dense(Tensor::stack(&columns, 1)?.store()?))
}
