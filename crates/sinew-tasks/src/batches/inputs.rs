//! The graph that carries messages, with its features. Every batch is cut from it.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_index::{GraphIndex, Ids};
use sinew_nn::internal::normalise_weights;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use super::thinning::Thinned;
use super::timed::{TimedBatches, Timeline};
use super::{BatchSource, EdgeHistory, GraphBatches, KnownLabels, SampledBatches, WholeGraph};
use crate::architectures::{EdgeWeights, Hop};
use crate::examples::Examples;
use crate::matrix::{Matrix, gather};
use crate::names::Level;
use crate::options::Settings;
use crate::prepare::times::Times;
use crate::prepare::{Encoded, FeatureRows, Schema, events};

#[derive(Clone)]
pub struct Inputs<'a> {
    pub data: &'a GraphData,
    /// The edges that carry messages, in both directions if the graph has none.
    pub index: GraphIndex,
    /// `None` unless the network reads the labels of neighbours.
    pub labels: Option<KnownLabels>,
    /// If set, inference on some nodes reads only what lies within so many hops of them.
    pub reach: Option<usize>,
    /// `None` unless the network labels edges.
    pub history: Option<Arc<EdgeHistory>>,
    /// `None` unless nodes or edges are labelled, and have times.
    pub timeline: Option<Arc<Timeline>>,
    pub encoded: Encoded,
    /// Whether these are the inputs of the baseline without edges.
    pub is_edgeless: bool,
    pub(super) x: FeatureRows,
    /// The columns that follow `x`. With sampling they join it batch by batch, which spares a copy of all features.
    derived: Vec<Tensor>,
    pub(super) hop: Hop,
    pub(super) has_normalised_weights: bool,
    /// What [`seen_by`](Self::seen_by) made last, and from which edges.
    last_view: Arc<Mutex<Option<View>>>,
}

/// Some edges, and the features and messages that follow from them.
#[derive(Clone)]
struct View {
    edges: Arc<[u32]>,
    x: FeatureRows,
    derived: Vec<Tensor>,
    hop: Hop,
}

impl<'a> Inputs<'a> {
    /// The inputs when only the edges `visible` are known. `None` is all edges.
    pub fn new(
        data: &'a GraphData,
        encoded: &Encoded,
        visible: Option<&[u32]>,
        settings: &Settings,
    ) -> Result<Self> {
        let times = match settings.level {
            Level::Node | Level::Edge => Times::of(data)?,
            _ => None,
        };
        // Thinning follows the degrees of the whole graph, which count the future.
        let (mut hop, degrees) = if settings.sampling && times.is_none() {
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
        derived.extend(encoded.id_codes.clone());
        let mut x = match &encoded.nodes {
            Some(features) => features.clone(),
            None => FeatureRows::Whole(Matrix::Dense(Tensor::ones(
                [data.num_nodes(), 1],
                DType::F32,
            )?)),
        };
        if !settings.sampling && times.is_none() {
            for columns in derived.drain(..) {
                x = FeatureRows::Whole(x.whole()?.with_columns(&columns)?);
            }
        }
        // The normalisation needs the degrees of the whole graph, so it comes before any batch is cut.
        let normalises = settings.architecture.spec().edge_weights == EdgeWeights::Normalised;
        if let (true, Some(weights)) = (normalises, &hop.weights) {
            let complete = |scales| data.edge_owners().complete_rows(scales);
            let (graph, weights) = normalise_weights(&hop.graph, weights, complete)?;
            hop = Hop {
                graph,
                weights: Some(weights),
                features: None,
            };
        }
        let index = hop.graph.index()?;
        let timeline = times.map(|times| Timeline::new(data, &times, &index, settings));
        Ok(Self {
            data,
            index,
            labels: None,
            reach: None,
            history: None,
            timeline: timeline.transpose()?.map(Arc::new),
            encoded: encoded.clone(),
            is_edgeless: visible.is_some_and(<[u32]>::is_empty),
            x,
            derived,
            hop,
            has_normalised_weights: normalises,
            last_view: Arc::default(),
        })
    }

    /// What the network reads of these nodes.
    pub(super) fn rows(&self, nodes: &Ids) -> Result<Matrix> {
        if self.derived.is_empty() {
            return self.x.gather(nodes);
        }
        let derived = self.derived.iter().map(|columns| gather(columns, nodes));
        self.x.gather_beside(
            nodes,
            &Tensor::concat(&derived.collect::<Result<Vec<_>>>()?, 1)?,
        )
    }

    /// These inputs with some columns dealt among the nodes at random.
    pub fn shuffle_node_columns(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        let mut inputs = self.clone();
        // Batches with times take their features from those that were encoded.
        let x = match &mut inputs.encoded.nodes {
            Some(features) if self.timeline.is_some() => features,
            _ => &mut inputs.x,
        };
        *x = x.shuffle_columns(columns, rng)?;
        Ok(inputs)
    }

    /// These inputs with the `columns` that come from the graph dealt among the nodes at random.
    pub fn shuffle_degrees(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        if self.derived.is_empty() {
            return self.shuffle_node_columns(columns, rng);
        }
        let mut inputs = self.clone();
        for derived in &mut inputs.derived {
            let all = 0..derived.size(1)?;
            *derived = Matrix::Dense(derived.clone())
                .shuffle_columns(&all, rng)?
                .into_dense()?;
        }
        Ok(inputs)
    }

    /// These inputs with some columns dealt among the edges at random.
    pub fn shuffle_edge_columns(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        let mut inputs = self.clone();
        if let Some(own) = &mut inputs.encoded.edge_columns {
            *own = own.shuffle_columns(columns, rng)?;
        } else if let Some(features) = &mut inputs.hop.features {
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

    /// Lets a network that labels edges read the labels of the edges `known`.
    pub fn add_history(&mut self, schema: &Schema, known: &Examples) -> Result<()> {
        if let Some(edges) = &schema.labelled_edges {
            let history = EdgeHistory::new(self.data, &edges.history, known, self.is_edgeless)?;
            self.history = Some(Arc::new(history));
        }
        Ok(())
    }

    /// The inputs of links that have their own edges for messages. `None` if these inputs serve them.
    pub fn seen_by(&self, links: &Examples, settings: &Settings) -> Result<Option<Self>> {
        let Some(visible) = links.visible.as_ref().filter(|_| !self.is_edgeless) else {
            return Ok(None);
        };
        let mut last = self
            .last_view
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let view = match last.take().filter(|view| Arc::ptr_eq(&view.edges, visible)) {
            Some(view) => view,
            None => {
                let new = Self::new(self.data, &self.encoded, Some(visible), settings)?;
                View {
                    edges: visible.clone(),
                    x: new.x,
                    derived: new.derived,
                    hop: new.hop,
                }
            }
        };
        *last = Some(view.clone());
        Ok(Some(Self {
            index: view.hop.graph.index()?,
            x: view.x,
            derived: view.derived,
            hop: view.hop,
            ..self.clone()
        }))
    }

    /// Where the batches of these inputs come from.
    pub fn batch_source(&self, settings: &Settings) -> Box<dyn BatchSource> {
        match &self.timeline {
            Some(timeline) => Box::new(TimedBatches {
                timeline: timeline.clone(),
                fanouts: settings.fanouts.clone(),
            }),
            None if settings.level.pools() => Box::new(GraphBatches),
            None if settings.samples() => Box::new(SampledBatches::new(settings)),
            None => Box::new(WholeGraph),
        }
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
    if encoded.both_ways {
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
    let thinned = Thinned::new(
        data,
        encoded.both_ways,
        visible,
        fanouts,
        has_values,
        encoded.thinning,
    )?;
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
    data.edge_owners().complete(&mut degrees, 1)?;
    let logs = nodes
        .iter()
        .map(|&node| f64::from(degrees[node as usize]).ln_1p());
    Ok((logs.sum::<f64>() / nodes.len().max(1) as f64) as f32)
}
