//! What a network reads: the graph that carries messages, its features, and batches cut from them.

use serde::{Deserialize, Serialize};
use sinew_formats::GraphData;
use sinew_index::{GraphIndex, Ids, Sample};
use sinew_nn::gcn_weights;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_table::{DataColumn, Role};
use sinew_tensor::{Tensor, Topology};

use crate::encode::{Encoder, Matrix, gather};
use crate::names::Architecture::{Appnp, Gat, Gcn, Gin, Sage, Tree};
use crate::roles::Columns;
use crate::settings::Settings;

/// All that a model knows about its data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub nodes: Encoder,
    pub edges: Encoder,
    pub weight: Option<String>,
    pub directed: bool,
}

/// The features of all nodes and edges.
pub struct Encoded {
    nodes: Option<Matrix>,
    edges: Option<Tensor>,
    weights: Option<Tensor>,
}

impl Schema {
    pub fn fit(
        data: &GraphData,
        columns: &Columns,
        settings: &Settings,
        [nodes, edges]: [&[u32]; 2],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let model = settings.architecture;
        let mut edge_features = columns.edge_features.clone();
        let reads_edges = matches!(model, Gat | Gin);
        edge_features.extend(
            data.weights()
                .filter(|_| reads_edges || model == Tree)
                .zip(Some(Role::Numeric)),
        );
        if let (false, Some((first, _))) = (reads_edges, edge_features.first()) {
            let name = first.name();
            warnings.push(format!(
                "--model {model} does not read edge columns such as {name:?}; gin and gat do"
            ));
            edge_features.clear();
        }
        let nodes = Encoder::fit(data.nodes(), &columns.features, nodes)?;
        // The words of a sentence differ in case for a reason.
        warnings.extend(nodes.doubtful_spellings().filter(|_| !data.is_trees()));
        Ok(Self {
            nodes,
            edges: Encoder::fit(data.edges(), &edge_features, edges)?,
            weight: data
                .weights()
                .filter(|_| model != Tree)
                .map(|weights| weights.name().to_owned()),
            directed: data.is_directed(),
        })
    }

    /// The width of a node's input. Without features it is a constant, and the degree in each direction.
    pub fn width(&self) -> usize {
        Some(self.nodes.width())
            .filter(|&width| width > 0)
            .unwrap_or(2 + usize::from(self.directed))
    }

    /// Whether messages are multiplied by a weight. A sampled GCN needs one to make up for the edges left out.
    pub fn weighs_messages(&self, settings: &Settings) -> bool {
        (self.weight.is_some() && matches!(settings.architecture, Gcn | Sage | Appnp))
            || (settings.architecture == Gcn && settings.samples())
    }

    pub fn encode(
        &self,
        data: &GraphData,
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<Encoded> {
        let (kind, flag) = if self.directed {
            ("a directed", "directed")
        } else {
            ("an undirected", "undirected")
        };
        let same = data.is_directed() == self.directed;
        ensure!(
            same,
            Input,
            "the model was trained on {kind} graph, so read this one with --{flag}"
        );
        let weights = match &self.weight {
            _ if !self.weighs_messages(settings) => None,
            Some(name) => {
                let column = data.weights().map_or_else(|| data.edges().column(name), Ok);
                Some(weights(
                    column.map_err(|error| error.context("the model needs edge weights"))?,
                    settings,
                )?)
            }
            None => Some(Tensor::ones([data.num_edges()], DType::F32)?),
        };
        Ok(Encoded {
            nodes: self.nodes.encode(data.nodes(), warnings)?,
            edges: self
                .edges
                .encode(data.edges(), warnings)?
                .map(Matrix::into_dense)
                .transpose()?,
            weights,
        })
    }
}

fn weights(column: &DataColumn, settings: &Settings) -> Result<Tensor> {
    let weights: Vec<f32> = column
        .numbers()?
        .into_iter()
        .map(|weight| weight as f32)
        .collect();
    if let Some(row) = weights.iter().position(|weight| !weight.is_finite()) {
        return Err(column.error_at(row, "the weight is blank or too large"));
    }
    if let (Gcn | Appnp, Some(row)) = (
        settings.architecture,
        weights.iter().position(|&weight| weight < 0.0),
    ) {
        let model = settings.architecture;
        return Err(column.error_at(
            row,
            format!("--model {model} takes no negative weight; sage, gat and gin do"),
        ));
    }
    Tensor::new(weights)
}

/// The edges that one layer passes messages along.
#[derive(Clone)]
pub struct Hop {
    pub g: Topology,
    /// `[edges]`.
    pub weights: Option<Tensor>,
    pub features: Option<Tensor>,
}

impl Hop {
    /// The edges `ids` of this one, which form `index`.
    fn part(&self, index: &GraphIndex, ids: &Ids) -> Result<Self> {
        let pick = |values: &Option<Tensor>| {
            values
                .as_ref()
                .map(|values| gather(values, ids))
                .transpose()
        };
        Ok(Self {
            g: index.into(),
            weights: pick(&self.weights)?,
            features: pick(&self.features)?,
        })
    }
}

pub struct Batch {
    pub x: Matrix,
    /// One for each layer, or one for all.
    pub hops: Vec<Hop>,
    /// From nodes to their graphs.
    pub readout: Option<Topology>,
}

pub struct Inputs<'a> {
    pub data: &'a GraphData,
    /// The edges that carry messages, in both directions if the graph has none.
    pub index: GraphIndex,
    x: Matrix,
    hop: Hop,
    sums_weights: bool,
}

impl<'a> Inputs<'a> {
    /// The inputs when only the edges `visible` are known, or all.
    pub fn new(
        data: &'a GraphData,
        encoded: &Encoded,
        visible: Option<&[u32]>,
        settings: &Settings,
    ) -> Result<Self> {
        let mut index = data.index().clone();
        let Encoded {
            nodes,
            edges,
            weights,
        } = encoded;
        let mut hop = Hop {
            g: (&index).into(),
            weights: weights.clone(),
            features: edges.clone(),
        };
        if let Some(visible) = visible {
            let (src, dst) = index.edge_ends(visible)?;
            index = GraphIndex::from_edges(data.num_nodes(), src, dst)?;
            hop = hop.part(&index, &visible.into())?;
        }
        if !data.is_directed() {
            let both_ways = index.with_reverse_edges()?;
            hop = hop.part(both_ways.index(), both_ways.edge_ids())?;
        }
        let x = nodes
            .clone()
            .map_or_else(|| degree_features(&hop.g, data.is_directed()), Ok)?;
        let sums_weights = matches!(settings.architecture, Gcn | Appnp);
        if let (true, Some(weights)) = (sums_weights, &hop.weights) {
            let (g, weights) = gcn_weights(&hop.g, weights)?;
            hop = Hop {
                g,
                weights: Some(weights),
                features: None,
            };
        }
        Ok(Self {
            data,
            index: hop.g.index()?,
            x,
            hop,
            sums_weights,
        })
    }

    pub fn whole(&self) -> Batch {
        Batch {
            x: self.x.clone(),
            hops: vec![self.hop.clone()],
            readout: None,
        }
    }

    pub fn of_graphs(&self, graphs: &[u32]) -> Result<Batch> {
        let spans = graphs
            .iter()
            .map(|&graph| self.data.graph_nodes(graph as usize))
            .collect::<Result<Vec<_>>>()?;
        let sizes: Vec<usize> = spans.iter().map(ExactSizeIterator::len).collect();
        let nodes: Ids = spans.into_iter().flatten().collect();
        let part = self.index.node_subgraph(&nodes)?;
        Ok(Batch {
            x: self.x.gather(&nodes)?,
            hops: vec![self.hop.part(part.index(), part.edge_ids())?],
            readout: Some(Topology::from_segments(&sizes)?),
        })
    }

    pub fn of_sample(&self, sample: &Sample) -> Result<Batch> {
        let hops = sample.blocks().iter().map(|block| {
            let mut hop = self.hop.part(block.index(), block.edge_ids())?;
            if let (true, Some(weights)) = (self.sums_weights, &hop.weights) {
                // Each sampled edge stands for those left out, so that the sum is the whole graph's on average.
                let all = self
                    .index
                    .in_degrees(block.dst_ids())?
                    .into_iter()
                    .map(|degree| degree as f32);
                let stands_for =
                    (Tensor::new(all.collect::<Vec<_>>())? / hop.g.in_degrees(DType::F32)?)?;
                hop.weights = Some((weights * hop.g.dst(&stands_for)?)?.store()?);
            }
            Ok(hop)
        });
        Ok(Batch {
            x: self.x.gather(sample.input_ids())?,
            hops: hops.collect::<Result<_>>()?,
            readout: None,
        })
    }
}

fn degree_features(g: &Topology, directed: bool) -> Result<Matrix> {
    let arriving = g.in_degrees(DType::F32)?;
    let mut columns = vec![arriving.ones_like()?, (arriving + 1)?.log()?];
    if directed {
        columns.push((g.out_degrees(DType::F32)? + 1)?.log()?);
    }
    Ok(Matrix::Dense(Tensor::stack(&columns, 1)?.store()?))
}
