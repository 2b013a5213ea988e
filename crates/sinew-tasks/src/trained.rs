//! A model that was trained on a graph, and what it says about new data.

mod evaluate;
mod known_labels;
mod link_memory;
mod link_scoring;
mod links;
mod listed_rows;
mod membership;
mod predictions;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_formats::internal::GraphDataExt;
use sinew_formats::{GraphData, ReadOptions};
use sinew_nn::Module;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::DataColumn;
use sinew_table::internal::fold;

use self::known_labels::Readable;
use self::link_memory::LinkMemory;
pub use self::links::{Link, Links};
use self::membership::{Membership, link_keys};
pub use self::predictions::{Embeddings, Predictions};
use crate::batches::Inputs;
use crate::examples::{Examples, labelled};
use crate::footprint::Footprint;
use crate::listed::cells_of;
use crate::models::Network;
use crate::names::{Level, Task};
use crate::objective::{Predictor, Problem, link_parts};
use crate::options::Settings;
use crate::prepare::times::Times;
use crate::prepare::{Columns, Feature, Findings, Roles, Schema, Sides, Target, Thinning};

/// A [`Model`](crate::Model) of a graph. Its methods are documented there.
#[derive(Clone, Debug)]
pub struct GraphModel {
    pub settings: Settings,
    pub schema: Schema,
    pub target: Target,
    pub source: Source,
    pub network: Arc<Network>,
}

/// What is remembered of the training data, besides its features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    label: Option<String>,
    split: Option<String>,
    id: String,
    ends: Option<[String; 2]>,
    /// That of the run, from which the split follows.
    seed: u64,
    structure: u64,
    /// A model of the first release has none.
    #[serde(default)]
    membership: Option<Membership>,
    /// The reading options of the same names.
    #[serde(default)]
    unlabelled: Option<Vec<String>>,
    #[serde(default)]
    node_types: Vec<String>,
    #[serde(default)]
    relation: Option<String>,
    /// The types of node that had labels, if the graph has two.
    #[serde(default)]
    labelled_types: Vec<String>,
    /// The column that its molecules were read from.
    #[serde(default)]
    smiles: Option<String>,
    #[serde(default)]
    links: Option<LinkMemory>,
}

impl GraphModel {
    /// `target` is the problem's, with the thresholds of this network.
    pub(crate) fn new(
        problem: &Problem,
        target: Target,
        columns: &Columns,
        network: Network,
    ) -> Result<Self> {
        let data = problem.inputs.data;
        let name = |column: &DataColumn| column.name().to_owned();
        let membership =
            Membership::of(data, problem.settings.level, problem.target, problem.split)?;
        // A training that an older checkpoint began has the older split, and is scored as such models are.
        let is_link =
            problem.settings.level == Level::Link && problem.schema.mean_log_degree.is_some();
        let links = is_link.then(|| remember_links(problem, columns, &membership));
        let source = Source {
            links: links.transpose()?,
            label: columns.labels.first().copied().map(name),
            split: columns.split.map(name),
            id: name(data.node_ids()),
            ends: data.end_names().map(|names| names.map(str::to_owned)),
            seed: problem.seed,
            structure: data.structure_digest(),
            membership: Some(membership),
            unlabelled: data.unlabelled().map(<[String]>::to_vec),
            node_types: data.type_names().to_vec(),
            relation: data.relations().map(name),
            labelled_types: labelled_types(data, problem)?,
            smiles: data.smiles().map(name),
        };
        Ok(Self {
            settings: problem.settings.clone(),
            schema: problem.schema.clone(),
            target,
            source,
            network: Arc::new(network),
        })
    }

    fn level(&self) -> Level {
        self.settings.level
    }

    pub fn time(&self) -> Option<&str> {
        self.schema.time.as_deref()
    }

    pub fn label(&self) -> Option<&str> {
        self.source.label.as_deref()
    }

    pub fn features(&self) -> Vec<Feature> {
        let labelled = self.schema.labelled_edges.as_ref();
        let edges = labelled.map_or(&self.schema.edges, |edges| &edges.columns);
        self.schema
            .nodes
            .features(Level::Node)
            .chain(edges.features(Level::Link))
            .chain(
                self.schema
                    .graphs
                    .iter()
                    .flat_map(|it| it.features(Level::Graph)),
            )
            .collect()
    }

    pub fn is_directed(&self) -> bool {
        self.schema.directed
    }

    pub fn weight(&self) -> Option<&str> {
        self.schema.weight.as_deref()
    }

    pub fn num_parameters(&self) -> usize {
        self.network.num_parameters()
    }

    pub fn read_options(&self) -> ReadOptions {
        let source = &self.source;
        let mut options = ReadOptions::new()
            .directed(self.schema.directed)
            .as_listed(self.reads_rows())
            .prefer_id(&source.id);
        if let Some(column) = self.time() {
            options = options.time(column);
        }
        if let Some([from, to]) = &source.ends {
            options = options.prefer_ends(from, to);
        }
        if let Some(column) = self.weight() {
            options = options.weight(column);
        }
        if let Some(column) = &source.relation {
            options = options.relation(column);
        }
        if let Some(column) = &source.smiles {
            options = options.smiles(column);
        }
        if let Some(values) = &source.unlabelled {
            options = options.unlabelled(values);
        }
        if !source.node_types.is_empty() {
            options = options.node_types(&source.node_types);
        }
        options
    }

    /// Whether it was trained on every row of the edge table, with none merged.
    fn reads_rows(&self) -> bool {
        self.level() == Level::Edge || (self.level() == Level::Link && self.source.split.is_some())
    }

    /// The data with its edges merged or not, as they were in training.
    fn as_trained<'a>(&self, data: &'a GraphData) -> &'a GraphData {
        if self.reads_rows() {
            data.as_listed()
        } else {
            data
        }
    }

    /// `data` with all that this model needs of it on each rank, and with the labels and the split that it may read.
    pub fn fetch<'a>(&self, data: &'a GraphData, roles: &Roles) -> Result<Cow<'a, GraphData>> {
        let needs_all_edges = self.schema.edges.width() > 0
            || (self.weight().is_some() && data.weights().is_none())
            || self.schema.thinning == Thinning::InOrder;
        let mut labels = self.label_columns(data, roles).unwrap_or_default();
        labels.extend(self.split_column_candidates(data, roles));
        Footprint::of(&self.settings, data, needs_all_edges).fetch(data, &labels)
    }

    fn split_column_candidates<'a>(
        &self,
        data: &'a GraphData,
        roles: &Roles,
    ) -> impl Iterator<Item = &'a DataColumn> {
        let own = self
            .source
            .split
            .as_deref()
            .and_then(|name| data.nodes().column(name).ok());
        own.into_iter()
            .chain(roles.find_split(data, Level::Node).ok().flatten())
    }

    pub fn predict(&self, data: &GraphData) -> Result<Predictions> {
        self.check_predicts_rows()?;
        let (inputs, findings) = self.inputs(data)?;
        self.predictions(&inputs, self.rows_to_predict(data)?, findings)
    }

    fn check_predicts_rows(&self) -> Result<()> {
        ensure!(
            self.settings.task != Task::Link,
            Input,
            "this model scores links, so it has no prediction for a single node"
        );
        Ok(())
    }

    /// `None` is every row.
    fn predictions(
        &self,
        inputs: &Inputs,
        rows: Option<Examples>,
        findings: Findings,
    ) -> Result<Predictions> {
        let data = inputs.data;
        let output = self.predictor(inputs).outputs(rows.as_ref())?;
        if self.level() == Level::Edge {
            return Predictions::of_edges(data, &self.target, &output, findings);
        }
        let pick = |column: &DataColumn| match &rows {
            Some(examples) => cells_of(column, &examples.rows),
            None => Ok(column.clone()),
        };
        let ids = pick(self.level().objective().ids(data))?;
        let types = self
            .types(data)
            .filter(|_| self.source.labelled_types.len() != 1);
        Predictions::new(
            ids,
            types.map(pick).transpose()?,
            &self.target,
            &output,
            findings,
        )
    }

    pub fn embed(&self, data: &GraphData) -> Result<Embeddings> {
        let (inputs, findings) = self.inputs(data)?;
        Ok(Embeddings {
            ids: self.level().objective().ids(data).clone(),
            types: self.types(data).cloned(),
            times: None,
            values: self.predictor(&inputs).embeddings(None)?,
            warnings: findings.warnings,
        })
    }

    pub fn links(&self, data: &GraphData) -> Result<Links> {
        if self.settings.task != Task::Link {
            let remedy = Remedy::set("task")
                .to(Task::Link)
                .purpose("to train one that does");
            return Err(error!(Input, "this model does not score links").with_remedy(remedy));
        }
        self.check_sides(data)?;
        let sides = matches!(self.target, Target::Items)
            .then(|| Sides::required(data))
            .transpose()?;
        let (inputs, findings) = self.inputs(data)?;
        Links::new(
            data,
            sides,
            &self.predictor(&inputs).outputs(None)?,
            findings,
        )
    }

    /// The inputs with all edges, and the warnings about them.
    fn inputs<'a>(&self, data: &'a GraphData) -> Result<(Inputs<'a>, Findings)> {
        let data = self.as_trained(data);
        let mut findings = Findings::default();
        let encoded = self.schema.encode(data, &self.settings, &mut findings)?;
        let mut inputs = Inputs::new(data, &encoded, None, &self.settings)?;
        self.add_known_labels(&mut inputs, Readable::All, &mut findings.warnings)?;
        Ok((inputs, findings))
    }

    fn predictor<'a>(&'a self, inputs: &'a Inputs) -> Predictor<'a> {
        Predictor {
            network: &self.network,
            inputs,
            settings: &self.settings,
        }
    }

    /// The type of each row that the network gives, if its rows are nodes of two types.
    fn types<'a>(&self, data: &'a GraphData) -> Option<&'a DataColumn> {
        data.node_types().filter(|_| !self.level().pools())
    }

    /// The nodes of the types that had labels. `None` is every row.
    fn rows_to_predict(&self, data: &GraphData) -> Result<Option<Examples>> {
        let labelled = &self.source.labelled_types;
        let Some(types) = self.types(data).filter(|_| !labelled.is_empty()) else {
            return Ok(None);
        };
        let nodes = (0..).zip(types.texts()?);
        let nodes =
            nodes.filter(|(_, name)| labelled.iter().any(|known| fold(known) == fold(name)));
        let rows: Vec<u32> = nodes.map(|(node, _)| node).collect();
        ensure!(
            !rows.is_empty(),
            Input,
            "no node is of the type that the model predicts, {:?}",
            labelled[0]
        );
        Ok(Some(Examples {
            rows,
            ..Examples::default()
        }))
    }
}

fn remember_links(
    problem: &Problem,
    columns: &Columns,
    held_out: &Membership,
) -> Result<LinkMemory> {
    let data = problem.inputs.data;
    let features = problem
        .schema
        .nodes
        .encode_nodes(data, &mut Findings::default())?;
    let cuts = match Times::of(data)?.filter(|_| columns.split.is_none()) {
        Some(times) => link_parts::cuts_in_time(&times)?,
        None => Vec::new(),
    };
    let keys = link_keys(data, problem.target)?;
    let is_held_out = |key| held_out.part_of(key).is_some();
    LinkMemory::new(data, &keys, features.as_ref(), is_held_out, cuts)
}

fn labelled_types(data: &GraphData, problem: &Problem) -> Result<Vec<String>> {
    let Some(types) = data
        .node_types()
        .filter(|_| problem.settings.level == Level::Node)
    else {
        return Ok(Vec::new());
    };
    let nodes = labelled(problem.truth, problem.target.num_labels()).into_iter();
    let names = nodes.map(|node| types.text(node as usize));
    let names = names.collect::<Result<BTreeSet<_>>>()?;
    Ok(names.into_iter().map(Into::into).collect())
}
