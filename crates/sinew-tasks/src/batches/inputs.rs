//! The graph that carries messages, with its features. Every batch is cut from it.

use std::ops::Range;

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, Ids};
use sinew_nn::gcn_weights;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use super::thinning::Thinned;
use super::{Hop, KnownLabels};
use crate::models::EdgeWeights;
use crate::options::Settings;
use crate::prepare::{Encoded, Matrix, events, gather};

#[derive(Clone)]
pub struct Inputs<'a> {
    pub data: &'a GraphData,
    /// The edges that carry messages, in both directions if the graph has none.
    pub index: GraphIndex,
    /// `None` unless the network reads the labels of neighbours.
    pub labels: Option<KnownLabels>,
    /// If set, inference on some nodes reads only what lies within so many hops of them.
    pub reach: Option<usize>,
    pub(super) x: Matrix,
    /// The columns that follow `x`. With sampling they join it batch by batch, which spares a copy of all features.
    derived: Vec<Tensor>,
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
        let (mut hop, degrees) = if settings.sampling {
            sampled_edges(data, encoded, visible, &settings.fanouts)?
        } else {
            message_edges(data, encoded, visible)?
        };
        let mean = encoded.mean_log_degree.unwrap_or(0.0);
        let mut derived = Vec::new();
        if encoded.nodes.is_none() || encoded.mean_log_degree.is_some() {
            derived.push(degree_features(&degrees, mean)?);
        }
        if encoded.counts_events {
            derived.push(events::node_features(data, visible)?);
        }
        let mut x = match &encoded.nodes {
            Some(features) => features.clone(),
            None => Matrix::Dense(Tensor::ones([data.num_nodes(), 1], DType::F32)?),
        };
        if !settings.sampling {
            for columns in derived.drain(..) {
                x = x.with_columns(&columns)?;
            }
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
            labels: None,
            reach: None,
            x,
            derived,
            hop,
            has_normalised_weights: normalises,
        })
    }

    /// What the network reads of these nodes.
    pub(super) fn rows(&self, nodes: &Ids) -> Result<Matrix> {
        let append = |x: Matrix, columns| x.with_columns(&gather(columns, nodes)?);
        self.derived.iter().try_fold(self.x.gather(nodes)?, append)
    }

    /// These inputs with some columns dealt among the nodes at random.
    pub fn shuffle_node_columns(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            x: self.x.shuffle_columns(columns, rng)?,
            ..self.clone()
        })
    }

    /// These inputs with some columns dealt among the edges at random.
    pub fn shuffle_edge_columns(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        let mut inputs = self.clone();
        if let Some(features) = &mut inputs.hop.features {
            let shuffled = Matrix::Dense(features.clone()).shuffle_columns(columns, rng)?;
            *features = shuffled.into_dense()?;
        }
        Ok(inputs)
    }

    /// These inputs as if no label were known. `None` if the network reads none anyway.
    pub fn without_labels(&self) -> Option<Self> {
        Some(Self {
            labels: Some(self.labels.as_ref()?.forgotten()),
            ..self.clone()
        })
    }
}

/// The edges, and the degrees of the nodes in each direction that they have.
fn message_edges(
    data: &GraphData,
    encoded: &Encoded,
    visible: Option<&[u32]>,
) -> Result<(Hop, Vec<Tensor>)> {
    let mut index = data.index().clone();
    let mut hop = all_edges(data, encoded);
    if let Some(visible) = visible {
        let (sources, targets) = index.edge_ends(visible)?;
        index = GraphIndex::from_edges(data.num_nodes(), sources, targets)?;
        hop = hop.subset(&index, &visible.into())?;
    }
    if !data.is_directed() {
        let both_ways = index.with_reverse_edges()?;
        hop = hop.subset(both_ways.index(), both_ways.edge_ids())?;
    }
    let mut degrees = vec![hop.graph.in_degrees(DType::F32)?];
    if data.is_directed() {
        degrees.push(hop.graph.out_degrees(DType::F32)?);
    }
    Ok((hop, degrees))
}

/// As [`message_edges`], with only the edges that samples are drawn from. The degrees count all.
fn sampled_edges(
    data: &GraphData,
    encoded: &Encoded,
    visible: Option<&[u32]>,
    fanouts: &[usize],
) -> Result<(Hop, Vec<Tensor>)> {
    let has_values = encoded.weights.is_some() || encoded.edges.is_some();
    let thinned = Thinned::new(data, visible, fanouts, has_values)?;
    let hop = all_edges(data, encoded).subset(&thinned.index, &thinned.edge_ids.into())?;
    let directions = &thinned.degrees[..=usize::from(data.is_directed())];
    let as_floats =
        |degrees: &Vec<u32>| Tensor::new(Vec::from_iter(degrees.iter().map(|&it| it as f32)));
    Ok((
        hop,
        directions.iter().map(as_floats).collect::<Result<_>>()?,
    ))
}

fn all_edges(data: &GraphData, encoded: &Encoded) -> Hop {
    Hop {
        graph: data.index().into(),
        weights: encoded.weights.clone(),
        features: encoded.edges.clone(),
    }
}

/// `ln(1 + degree)` in each direction, less `mean`.
fn degree_features(degrees: &[Tensor], mean: f32) -> Result<Tensor> {
    ((Tensor::stack(degrees, 1)? + 1)?.log()? - f64::from(mean))?.store()
}

/// The mean of `ln(1 + degree)` over `nodes`, when only the edges `visible` are known.
pub fn mean_log_degree(data: &GraphData, nodes: &[u32], visible: Option<&[u32]>) -> Result<f32> {
    let mut degrees = vec![0u32; data.num_nodes()];
    let mut count = |(source, target): (usize, usize)| {
        degrees[source] += u32::from(!data.is_directed());
        degrees[target] += 1;
    };
    match visible {
        None => data.index().edges().for_each(count),
        Some(edges) => {
            let (sources, targets) = data.index().edge_ends(edges)?;
            sources.iter().zip(targets.iter()).for_each(&mut count);
        }
    }
    let logs = nodes
        .iter()
        .map(|&node| f64::from(degrees[node as usize]).ln_1p());
    Ok((logs.sum::<f64>() / nodes.len().max(1) as f64) as f32)
}
