//! All that a model knows about its data, and the features that it makes of any data like it.

use serde::{Deserialize, Serialize};
use sinew_collective::Ranks;
use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::internal::error;
use sinew_storage::{DType, Remedy, Result};
use sinew_table::{DataColumn, Role};
use sinew_tensor::Tensor;

use super::coding::CodingRules;
use super::encoder::Encoder;
use super::{Columns, FeatureRows, Findings, Preparation, Scale, Sides, events, id_codes, times};
use crate::architectures::{Architecture, EdgeWeights};
use crate::matrix::{Matrix, gather};
use crate::names::Level;
use crate::options::Settings;

/// From this many sparse features on, updating all their weights costs a sampled step more than its batch does.
const MIN_TABLE_FEATURES: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub nodes: Encoder,
    pub edges: Encoder,
    /// The name of the column of edge weights.
    pub weight: Option<String>,
    pub directed: bool,
    /// Whether it reads how many events each edge stands for.
    #[serde(default)]
    pub counts_events: bool,
    /// Whether the features go through a table whose rows are updated one by one.
    #[serde(default)]
    pub has_feature_table: bool,
    /// What is taken from the logarithm of each degree. Without it, only nodes that have no features get degrees.
    #[serde(default)]
    pub mean_log_degree: Option<f32>,
    /// The training mean of each column of the labels that it reads; none if it reads no labels.
    #[serde(default)]
    pub label_means: Vec<f32>,
    /// The columns of whole graphs. Each node gets those of its graph after its own.
    #[serde(default)]
    pub graphs: Option<Encoder>,
    /// The name of the column of times.
    #[serde(default)]
    pub time: Option<String>,
    /// For a recommender, the sorted keys of the items that have an input of their own.
    #[serde(default)]
    pub items: Vec<u64>,
    #[serde(default)]
    pub labelled_edges: Option<EdgeSchema>,
    /// What is added to the output for each class: the logarithm of its share of the training rows.
    #[serde(default)]
    pub log_priors: Vec<f32>,
    /// The width of the nodes' [`id_codes`], or 0.
    #[serde(default)]
    pub code_width: u8,
    #[serde(default)]
    pub thinning: Thinning,
}

/// How the edges that a hub keeps for sampling are drawn. A stored model's predictions follow from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Thinning {
    /// By one generator, edge after edge, so it needs all edges in one place.
    #[default]
    InOrder,
    /// By each edge's number in the whole graph, so all ranks that hold an edge draw the same.
    ByEdge,
}

/// What a model that labels edges reads of the edge itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EdgeSchema {
    pub columns: Encoder,
    pub history: HistoryCoding,
}

/// How labels and times become inputs. It is fitted on the training rows, and stored with the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryCoding {
    pub columns: Vec<LabelColumn>,
    /// The length of the training period, if the edges have times.
    pub period: Option<f64>,
}

/// A label that is a number, or one class of a label.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelColumn {
    pub label: usize,
    pub class: Option<usize>,
    pub scale: Scale,
}

/// The rows that scaling and vocabularies are fitted on.
#[derive(Default)]
pub struct FittingRows {
    pub nodes: Vec<u32>,
    pub edges: Vec<u32>,
    pub graphs: Vec<u32>,
}

/// The features of all nodes and edges.
#[derive(Clone)]
pub struct Encoded {
    pub nodes: Option<FeatureRows>,
    pub edges: Option<Tensor>,
    pub weights: Option<Tensor>,
    pub counts_events: bool,
    pub mean_log_degree: Option<f32>,
    pub id_codes: Option<Tensor>,
    /// The columns of the edges whose labels are predicted.
    pub edge_columns: Option<Matrix>,
    /// Whether messages go both ways along an edge. Between users and items they always do.
    pub both_ways: bool,
    pub thinning: Thinning,
}

impl Schema {
    /// The encoder of the nodes, which is the same for every recipe.
    pub fn fit_nodes(
        data: &GraphData,
        columns: &Columns,
        rows: &FittingRows,
        preparation: Preparation,
    ) -> Result<Encoder> {
        let rules = coding_rules(data, preparation);
        Encoder::fit(data.nodes(), &columns.features, &rows.nodes, rules)
    }

    pub fn fit(
        nodes: Encoder,
        data: &GraphData,
        columns: &Columns,
        settings: &Settings,
        rows: &FittingRows,
        preparation: Preparation,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let architecture = settings.architecture;
        // An edge's own label is predicted from its columns, whether or not messages read them.
        let dropped_warnings = &mut Vec::new();
        let warnings = if settings.level == Level::Edge {
            dropped_warnings
        } else {
            warnings
        };
        let edge_features = edge_features(data, columns, architecture, warnings);
        let is_current = preparation != Preparation::V1;
        let rules = coding_rules(data, preparation);
        let is_wide = nodes.is_sparse() && nodes.width() >= MIN_TABLE_FEATURES;
        let reads_weights = architecture.spec().edge_weights != EdgeWeights::Ignored;
        let weights = data.weights().filter(|_| reads_weights);
        let time = times::column(data).map(|column| column.name().to_owned());
        Ok(Self {
            nodes,
            edges: Encoder::fit(data.edges(), &edge_features, &rows.edges, rules)?,
            weight: weights.map(|weights| weights.name().to_owned()),
            directed: data.is_directed(),
            // Counts that came with a saved graph have no times.
            counts_events: is_current && time.is_none() && events::are_informative(data)?,
            has_feature_table: is_current && is_wide && settings.samples(),
            mean_log_degree: None,
            label_means: Vec::new(),
            graphs: (!columns.graph_features.is_empty())
                .then(|| Encoder::fit(data.graphs(), &columns.graph_features, &rows.graphs, rules))
                .transpose()?,
            time,
            items: Vec::new(),
            labelled_edges: None,
            log_priors: Vec::new(),
            code_width: 0,
            thinning: Thinning::ByEdge,
        })
    }

    /// Gives an input of its own to each item that these edges lead to.
    pub fn add_items(&mut self, data: &GraphData, edges: &[u32]) -> Result<()> {
        self.items = Sides::required(data)?.keys_of_items(data, edges)?;
        self.has_feature_table = true;
        Ok(())
    }

    /// Lets the head that labels edges read their columns and their history.
    pub fn add_labelled_edges(
        &mut self,
        data: &GraphData,
        columns: &Columns,
        rows: &FittingRows,
        history: HistoryCoding,
    ) -> Result<()> {
        let mut features = columns.edge_features.clone();
        features.extend(data.weights().zip(Some(Role::Numeric)));
        let rules = coding_rules(data, Preparation::CURRENT);
        let columns = Encoder::fit(data.edges(), &features, &rows.edges, rules)?;
        self.labelled_edges = Some(EdgeSchema { columns, history });
        Ok(())
    }

    /// The width of a node's input. A node without features has a constant in their place.
    pub fn width(&self) -> usize {
        let degrees = 1 + usize::from(self.directed);
        let own = match self.nodes.width() + self.items.len() {
            0 => 1 + degrees,
            width => width + usize::from(self.mean_log_degree.is_some()) * degrees,
        };
        own + self.graphs.as_ref().map_or(0, Encoder::width)
            + usize::from(self.counts_events) * events::NODE_FEATURES
            + usize::from(self.code_width)
    }

    /// The width of an edge's features.
    pub fn edge_width(&self, settings: &Settings) -> usize {
        self.edges.width() + usize::from(self.has_count_feature(settings))
    }

    /// Whether messages are multiplied by a weight.
    pub fn weighs_messages(&self, settings: &Settings) -> bool {
        let has_weights = self.weight.is_some() || self.counts_events;
        match settings.architecture.spec().edge_weights {
            EdgeWeights::Multiplied => has_weights,
            // A sample lacks the degrees of the whole graph, so the normalisation reaches it as weights.
            EdgeWeights::Normalised => has_weights || settings.samples(),
            EdgeWeights::Ignored | EdgeWeights::Feature => false,
        }
    }

    fn has_count_feature(&self, settings: &Settings) -> bool {
        self.counts_events && settings.architecture.spec().edge_weights == EdgeWeights::Feature
    }

    pub fn encode(
        &self,
        data: &GraphData,
        settings: &Settings,
        findings: &mut Findings,
    ) -> Result<Encoded> {
        if data.is_directed() != self.directed {
            let kind = if self.directed {
                "a directed"
            } else {
                "an undirected"
            };
            let remedy = Remedy::set("directed")
                .to(self.directed)
                .purpose("to read this one so");
            return Err(error!(Input, "the model was trained on {kind} graph").with_remedy(remedy));
        }
        match (&self.time, times::column(data)) {
            (Some(name), None) => {
                let remedy = Remedy::set("time").to(name.as_str());
                return Err(error!(Input, "the model was trained with times").with_remedy(remedy));
            }
            (None, Some(_)) => {
                let error = error!(
                    Input,
                    "the model was trained without times, so leave this out"
                );
                return Err(error.in_option("time"));
            }
            _ => {}
        }
        let nodes = self.nodes.encode_nodes(data, findings)?;
        self.encode_beside(nodes, data, settings, findings)
    }

    /// As [`encode`](Self::encode), given the features of the nodes.
    pub fn encode_beside(
        &self,
        nodes: Option<FeatureRows>,
        data: &GraphData,
        settings: &Settings,
        findings: &mut Findings,
    ) -> Result<Encoded> {
        let weights = self.message_weights(data, settings)?;
        let mut nodes = match (nodes, self.encode_graphs(data, findings)?) {
            (Some(own), Some(shared)) => {
                Some(FeatureRows::Whole(own.whole()?.with_columns(&shared)?))
            }
            (nodes, _) => nodes,
        };
        if !self.items.is_empty() {
            let sides = Sides::required(data)?;
            let warnings = &mut findings.warnings;
            nodes = Some(sides.with_item_columns(data, nodes.as_ref(), &self.items, warnings)?);
        }
        let edge_columns = match &self.labelled_edges {
            Some(edges) => edges.columns.encode(data.edges(), findings)?,
            None => None,
        };
        Ok(Encoded {
            edge_columns,
            thinning: self.thinning,
            both_ways: !self.directed || !self.items.is_empty(),
            nodes,
            edges: self.encode_edges(data, settings, findings)?,
            weights,
            counts_events: self.counts_events,
            mean_log_degree: self.mean_log_degree,
            id_codes: (self.code_width > 0)
                .then(|| id_codes::of_nodes(data, self.code_width))
                .transpose()?,
        })
    }

    /// For each node, the features of its graph.
    fn encode_graphs(&self, data: &GraphData, findings: &mut Findings) -> Result<Option<Tensor>> {
        let Some(encoder) = &self.graphs else {
            return Ok(None);
        };
        for feature in encoder.features(Level::Graph) {
            let column = data.graphs().column(feature.name());
            column.map_err(|error| {
                error.context("the model needs every feature that it was trained on")
            })?;
        }
        let mut graph_of_node = Vec::with_capacity(data.num_nodes());
        for graph in 0..data.num_graphs() {
            graph_of_node.extend(data.graph_nodes(graph)?.map(|_| graph as u32));
        }
        let features = encoder.encode(data.graphs(), findings)?;
        features
            .map(|features| gather(&features.into_dense()?, graph_of_node))
            .transpose()
    }

    fn encode_edges(
        &self,
        data: &GraphData,
        settings: &Settings,
        findings: &mut Findings,
    ) -> Result<Option<Tensor>> {
        let mut features = self.edges.encode(data.edges(), findings)?;
        if self.has_count_feature(settings) {
            let counts = Tensor::new(events::counts(data))?
                .log()?
                .unsqueeze(1)?
                .store()?;
            features = Some(match features {
                Some(features) => features.with_columns(&counts)?,
                None => Matrix::Dense(counts),
            });
        }
        features.map(Matrix::into_dense).transpose()
    }

    /// A merged edge has the mean weight of its events, so with their count it weighs what they would together.
    fn message_weights(&self, data: &GraphData, settings: &Settings) -> Result<Option<Tensor>> {
        if !self.weighs_messages(settings) {
            return Ok(None);
        }
        let weights = match &self.weight {
            None => Tensor::ones([data.num_edges()], DType::F32)?,
            Some(name) => {
                let column = data.weights().map_or_else(|| data.edges().column(name), Ok);
                let column =
                    column.map_err(|error| error.context("the model needs edge weights"))?;
                let weights = checked_weights(column, settings.architecture);
                Tensor::new(fail_together(data.edge_owners().ranks(), weights)?)?
            }
        };
        if !self.counts_events {
            return Ok(Some(weights));
        }
        (weights * Tensor::new(events::counts(data))?)?
            .store()
            .map(Some)
    }
}

fn coding_rules(data: &GraphData, preparation: Preparation) -> CodingRules {
    CodingRules {
        // The words of a sentence differ in case for a reason.
        folds: preparation >= Preparation::V2 && !data.is_trees(),
        tames_tails: preparation >= Preparation::V3,
    }
}

/// The columns of the edges that the architecture reads as features.
fn edge_features<'a>(
    data: &'a GraphData,
    columns: &Columns<'a>,
    architecture: Architecture,
    warnings: &mut Vec<String>,
) -> Vec<(&'a DataColumn, Role)> {
    let use_of_weights = architecture.spec().edge_weights;
    let mut features = columns.edge_features.clone();
    if matches!(use_of_weights, EdgeWeights::Feature | EdgeWeights::Ignored) {
        features.extend(data.weights().zip(Some(Role::Numeric)));
    }
    if use_of_weights == EdgeWeights::Feature {
        return features;
    }
    if let Some((first, _)) = features.first() {
        let name = first.name();
        let others = Architecture::names_where(|spec| spec.edge_weights == EdgeWeights::Feature);
        warnings.push(format!(
            "{architecture} does not read edge columns such as {name:?}; these models do: {others}"
        ));
    }
    Vec::new()
}

/// A recipe that cannot read the weights is left out, and must be on every rank if one of them has such a weight.
fn fail_together<T>(ranks: &Ranks, result: Result<T>) -> Result<T> {
    let failures = ranks.all_gather(result.as_ref().err().map(ToString::to_string))?;
    match failures.into_iter().flatten().next() {
        Some(message) if result.is_ok() => Err(error!(Format, "{message}")),
        _ => result,
    }
}

fn checked_weights(column: &DataColumn, architecture: Architecture) -> Result<Vec<f32>> {
    let weights: Vec<f32> = column
        .quantities()?
        .into_iter()
        .map(|weight| weight as f32)
        .collect();
    if let Some(row) = weights.iter().position(|weight| !weight.is_finite()) {
        return Err(column.error_at(row, "the weight is blank or too large"));
    }
    if architecture.spec().edge_weights == EdgeWeights::Normalised
        && let Some(row) = weights.iter().position(|&weight| weight < 0.0)
    {
        let others = Architecture::names_where(|spec| {
            matches!(
                spec.edge_weights,
                EdgeWeights::Multiplied | EdgeWeights::Feature
            )
        });
        let cause = format!("{architecture} takes no negative weight; these models do: {others}");
        return Err(column.error_at(row, cause));
    }
    Ok(weights)
}
