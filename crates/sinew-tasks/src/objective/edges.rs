//! A class or a number for each edge.

use std::collections::HashMap;

use sinew_formats::GraphData;
use sinew_index::Ids;
use sinew_nn::Context;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Device, Tensor};

use super::split::{split_by_key, split_rows};
use super::time_split::{rows_up_to, split_by_time};
use super::{Job, Labels, Objective, Predictor, Split, all_rows};
use crate::architectures::Architecture;
use crate::batches::{EdgeHistory, Inputs};
use crate::matrix::gather;
use crate::models::{EdgeInput, Network, Pass};
use crate::names::Effort;
use crate::options::{Defaults, Settings, TrainOptions};
use crate::prepare::times::{self, Times};
use crate::prepare::{FittingRows, Preparation, Target, digest};

/// The edges that go through the head at a time in inference, which bounds its memory.
const EDGES_AT_ONCE: usize = 1 << 14;

pub struct EdgeObjective;

impl Objective for EdgeObjective {
    fn defaults(&self, _: &GraphData, target: &Target) -> Defaults {
        Defaults {
            task: target.task(),
            architecture: Architecture::Sage,
            layers: 2,
            learning_rate: 0.01,
            dropout: 0.2,
            weight_decay: 0.0005,
            batch_size: None,
            metric: target.metrics()[0],
        }
    }

    fn recipes(&self, job: &Job) -> Vec<TrainOptions> {
        let plain = TrainOptions::new();
        if times::column(job.data).is_none() {
            return vec![plain.clone(), plain.layers(1)];
        }
        // Every edge has neighbourhoods of its own, so a second hop costs several times the first.
        let timed = plain.batch_size(256).learning_rate(0.003).patience(10);
        vec![
            timed.clone().layers(1).fanouts([10]),
            timed.layers(2).fanouts([10]).effort(Effort::Thorough),
        ]
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        if settings.architecture.spec().needs_parents {
            return Err(settings.architecture.refusal("cannot label edges"));
        }
        Ok(())
    }

    fn split(
        &self,
        data: &GraphData,
        labels: &Labels,
        rng: &mut Rng,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        match Times::of(data)? {
            Some(times) => {
                split_by_time(labels, &times.edges, &data.edges().columns()[0], warnings)
            }
            None if labels.split.is_some() => split_rows(labels, rng, warnings),
            // A network could otherwise learn a pair's label by heart from one edge, and be tested on its reverse.
            None => {
                let pairs = data.index().edges().map(|(a, b)| (a.min(b), a.max(b)));
                split_by_key(&Vec::from_iter(pairs), labels, rng, warnings)
            }
        }
    }

    fn fitting_rows(&self, data: &GraphData, split: &Split, _: Preparation) -> Result<FittingRows> {
        Ok(match Times::of(data)? {
            Some(times) => {
                let training = split.train().rows.iter();
                rows_up_to(
                    data,
                    &times,
                    training.map(|&edge| times.edges[edge as usize]),
                )
            }
            None => FittingRows {
                nodes: all_rows(data.num_nodes()),
                edges: all_rows(data.num_edges()),
                graphs: all_rows(data.num_graphs()),
            },
        })
    }

    /// An edge is known by its two ends, its time, and how many such edges are listed before it.
    fn row_keys(&self, data: &GraphData) -> Result<Vec<u64>> {
        let nodes = digest::of_node_ids(data)?;
        let times = Times::of(data)?;
        let mut seen = HashMap::<u64, u64>::new();
        let key = |(edge, (source, target)): (usize, (usize, usize))| {
            let time = times
                .as_ref()
                .map_or(0, |times| times.edges[edge].to_bits());
            let key = digest::of_words([nodes[source], nodes[target], time]);
            let earlier = seen.entry(key).or_default();
            *earlier += 1;
            digest::of_words([key, *earlier])
        };
        Ok(data.index().edges().enumerate().map(key).collect())
    }

    /// The vectors of nodes that the head reads.
    fn embedding(&self, pass: Pass) -> Tensor {
        pass.output
    }
}

impl Predictor<'_> {
    pub(super) fn edge_outputs(&self, history: &EdgeHistory, edges: &[u32]) -> Result<Tensor> {
        // Without times a node has one vector for all of its edges.
        let is_timed = self.inputs.timeline.is_some();
        let of_nodes = (!is_timed).then(|| self.embeddings(None)).transpose()?;
        let mut pieces = Vec::new();
        for start in (0..edges.len().max(1)).step_by(EDGES_AT_ONCE) {
            let edges = &edges[start..edges.len().min(start + EDGES_AT_ONCE)];
            let ends = history.ends(edges);
            let ends = match &of_nodes {
                Some(vectors) => gather(vectors, &ends.rows[..])?,
                None => self.embeddings(Some(&ends))?,
            };
            let cutoffs = Vec::from_iter(edges.iter().map(|&edge| history.scoring_cutoff(edge)));
            let cx = &mut Context::inference();
            pieces.push(
                head(
                    self.network,
                    self.inputs,
                    history,
                    edges,
                    &cutoffs,
                    ends,
                    cx,
                )?
                .store()?
                .to_device(Device::CPU)?,
            );
        }
        Tensor::concat(&pieces, 0)
    }
}

/// The outputs of `edges`, from the vectors of their `ends` and the labels before their `cutoffs`.
pub fn head(
    network: &Network,
    inputs: &Inputs,
    history: &EdgeHistory,
    edges: &[u32],
    cutoffs: &[f64],
    ends: Tensor,
    cx: &mut Context,
) -> Result<Tensor> {
    let columns = inputs.encoded.edge_columns.as_ref();
    let columns_of = |ids: &Ids| columns.map(|all| all.gather(ids)).transpose();
    let latest = history.latest(edges, cutoffs)?;
    let input = EdgeInput {
        ends,
        history: history.features(edges, cutoffs)?,
        columns: columns_of(&edges.into())?,
        latest_columns: latest.as_ref().map_or(Ok(None), |it| columns_of(&it.ids))?,
        latest,
    };
    let head = network
        .edge_head
        .as_ref()
        .expect("a network that labels edges has their head");
    head.forward(&input, cx)
}
