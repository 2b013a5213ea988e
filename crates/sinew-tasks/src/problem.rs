//! One run's data: split, encoded, and served in batches.

use sinew_formats::GraphData;
use sinew_index::{Loader, NeighbourSampler};
use sinew_nn::Context;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use crate::encode::{Scale, gather};
use crate::inputs::{Encoded, Inputs, Schema};
use crate::links::{self, LinkSplit, Negatives};
use crate::names::Level;
use crate::network::{Blueprint, Network, link_logits};
use crate::roles::Columns;
use crate::settings::Settings;
use crate::split::{self, Examples, Split};
use crate::target::Target;

/// The generators of one run. They are apart, so that a saved model can make its split again.
pub struct Seeds {
    pub split: Rng,
    pub training: Rng,
    pub report: Rng,
}

impl Seeds {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        Self {
            split: rng.fork(),
            training: rng.fork(),
            report: rng.fork(),
        }
    }
}

pub struct Problem<'a> {
    pub settings: &'a Settings,
    pub seed: u64,
    pub schema: Schema,
    pub target: Target,
    /// Of every node or graph; empty for links.
    pub truth: Vec<f64>,
    pub parts: Split,
    pub inputs: Inputs<'a>,
    encoded: Encoded,
    negatives: Option<Negatives>,
}

impl<'a> Problem<'a> {
    pub fn new(
        data: &'a GraphData,
        columns: &Columns,
        mut target: Target,
        settings: &'a Settings,
        seed: u64,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let rng = &mut Seeds::new(seed).split;
        let truth = columns
            .label
            .map(|label| target.truth(label))
            .transpose()?
            .unwrap_or_default();
        let (parts, visible, negatives) = if settings.level == Level::Link {
            let LinkSplit {
                parts,
                visible,
                negatives,
            } = links::split(data, rng)?;
            (parts, Some(visible), Some(negatives))
        } else {
            (
                split::split(&truth, &target, columns.split, rng, warnings)?,
                None,
                None,
            )
        };
        split::check(&parts, &target, warnings)?;
        if let Target::Number(scale) = &mut target {
            *scale = Scale::standard(parts[0].truth.iter().copied());
        }

        let all = |count: usize| (0..count as u32).collect::<Vec<_>>();
        let of_training_graphs = |span: fn(&GraphData, usize) -> Result<std::ops::Range<usize>>| {
            let spans = parts[0]
                .rows
                .iter()
                .map(|&graph| span(data, graph as usize))
                .collect::<Result<Vec<_>>>()?;
            Result::<Vec<u32>>::Ok(spans.into_iter().flatten().map(|row| row as u32).collect())
        };
        let (nodes, edges) = match (settings.level, &visible) {
            (_, Some(visible)) => (all(data.num_nodes()), visible.clone()),
            (Level::Graph, _) => (
                of_training_graphs(GraphData::graph_nodes)?,
                of_training_graphs(GraphData::graph_edges)?,
            ),
            _ => (parts[0].rows.clone(), all(data.num_edges())),
        };
        let schema = Schema::fit(data, columns, settings, [&nodes, &edges], warnings)?;
        Blueprint {
            settings,
            schema: &schema,
            target: &target,
        }
        .check_size()?;
        let encoded = schema.encode(data, settings, warnings)?;
        let inputs = Inputs::new(data, &encoded, visible.as_deref(), settings)?;
        Ok(Self {
            settings,
            seed,
            schema,
            target,
            truth,
            parts,
            inputs,
            encoded,
            negatives,
        })
    }

    pub fn blueprint(&self) -> Blueprint<'_> {
        Blueprint {
            settings: self.settings,
            schema: &self.schema,
            target: &self.target,
        }
    }

    pub fn without_edges(&self) -> Result<Inputs<'a>> {
        Inputs::new(self.inputs.data, &self.encoded, Some(&[]), self.settings)
    }

    /// The batches of one epoch. Those of links have no negatives yet.
    pub fn batches(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Examples> + use<'_, 'a>> {
        let train = &self.parts[0];
        let count = if self.negatives.is_some() {
            train.truth.partition_point(|&is| is == 1.0)
        } else {
            train.len()
        };
        let size = self.settings.batch_size;
        let loader = Loader::new(0..count, size.unwrap_or(count))?
            .shuffle(size.is_some())
            .min_batch_size(2);
        Ok(loader.epoch(rng)?.map(|positions| train.pick(positions)))
    }

    /// The training loss of one batch.
    pub fn loss(
        &self,
        network: &Network,
        inputs: &Inputs,
        mut batch: Examples,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let rng = &mut cx.rng().expect("the context is for training").fork();
        if let Some(negatives) = &self.negatives {
            negatives.add_to(&mut batch, rng)?;
        }
        let rows = &batch.rows[..];
        let partners = &batch.partners[..];
        let directed = self.schema.directed;
        let sampler = self
            .settings
            .samples()
            .then(|| NeighbourSampler::new(self.settings.fanouts.iter().copied()));
        let mut run = |batch| network.forward(&batch, cx).map(|pass| pass.output);
        let output = match (self.settings.level, sampler) {
            (Level::Graph, _) => run(inputs.of_graphs(rows)?)?,
            (Level::Node, None) => gather(&run(inputs.whole())?, rows)?,
            (Level::Node, Some(sampler)) => {
                run(inputs.of_sample(&sampler.sample(&inputs.index, rows, rng)?)?)?
            }
            (Level::Link, None) => {
                link_logits(&run(inputs.whole())?, &pairs(inputs, &batch)?, directed)?
            }
            (Level::Link, Some(sampler)) => {
                let around = sampler.sample_links(&inputs.index, rows, partners, rng)?;
                link_logits(
                    &run(inputs.of_sample(around.sample())?)?,
                    &around.links().into(),
                    directed,
                )?
            }
        };
        self.target.loss(&output, &batch.truth)
    }
}

/// The network's output for each of `examples`, in inference.
pub fn outputs(
    network: &Network,
    inputs: &Inputs,
    level: Level,
    examples: &Examples,
) -> Result<Tensor> {
    if level != Level::Link {
        return Ok(network.infer(inputs, level, Some(&examples.rows))?.output);
    }
    let nodes = network.infer(inputs, level, None)?.output;
    link_logits(&nodes, &pairs(inputs, examples)?, inputs.data.is_directed())?.store()
}

fn pairs(inputs: &Inputs, links: &Examples) -> Result<Topology> {
    Topology::from_edges(
        inputs.data.num_nodes(),
        &links.rows[..],
        &links.partners[..],
    )
}
