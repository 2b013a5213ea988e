//! Each example's own neighbourhood, as it was just before the example's time.

use std::sync::Arc;

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_index::{GraphIndex, Ids, TypedIndex, TypedSampler};
use sinew_storage::internal::error;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use super::ledger::Ledger;
use super::remote::{InEdges, ask_rows};
use super::{Batch, BatchSource, Inputs, Selection};
use crate::architectures::{Architecture, EdgeWeights, Hop, Sampling, Spec};
use crate::examples::Examples;
use crate::matrix::Matrix;
use crate::names::Level;
use crate::options::Settings;
use crate::prepare::times::{ALWAYS, Times};

const NODE: &str = "node";
const EDGE: &str = "edge";
/// The nodes that a batch of inference may reach, if it has more than one example.
const NODES_AT_ONCE: usize = 1 << 17;

/// The edges that carry messages, in the order of time.
pub struct Timeline {
    graph: TypedIndex,
    /// The edges into each node, and in a directed graph those out of it. One counts once its other end exists.
    degrees: Vec<Ledger>,
    /// When each node is an example, unless the example has a time of its own.
    node_times: Vec<f64>,
}

impl Timeline {
    /// `messages` has no edge, or all those of the data, in both directions if they have none.
    pub fn new(
        data: &GraphData,
        times: &Times,
        messages: &GraphIndex,
        settings: &Settings,
    ) -> Result<Self> {
        check(settings)?;
        // `times.edges` would hide from a node the edges that came with it, though their other ends are earlier.
        let own_times = data.edge_seconds()?;
        let own_times = own_times.unwrap_or_else(|| vec![ALWAYS; data.num_edges()]);
        let edge_times = if messages.num_edges() == 0 {
            Vec::new()
        } else if data.is_directed() {
            own_times
        } else {
            let both_ways = data.index().with_reverse_edges()?;
            both_ways
                .edge_ids()
                .iter()
                .map(|edge| own_times[edge])
                .collect()
        };

        let mut graph = TypedIndex::from_plain(messages, NODE, EDGE)?;
        graph.set_edge_times(EDGE, in_order(&edge_times))?;
        graph.set_node_times(NODE, in_order(&times.nodes))?;
        let degrees = |is_incoming: bool| {
            let entries = messages.edges().zip(&edge_times).map(|((src, dst), time)| {
                let (node, other) = if is_incoming { (dst, src) } else { (src, dst) };
                (node as u32, time.max(times.nodes[other]))
            });
            Ledger::new(data.num_nodes(), entries, &[], 0)
        };
        let directions = [true, false]
            .into_iter()
            .take(1 + usize::from(data.is_directed()));
        let as_example = |&time: &f64| match settings.level {
            Level::Node if time > ALWAYS => time,
            _ => f64::INFINITY,
        };
        Ok(Self {
            graph,
            degrees: directions.map(degrees).collect::<Result<_>>()?,
            node_times: times.nodes.iter().map(as_example).collect(),
        })
    }

    /// The degree in each direction of each node at its time.
    fn degrees_at(&self, nodes: &[(u32, f64)]) -> Result<Tensor> {
        let mut degrees = Vec::with_capacity(nodes.len() * self.degrees.len());
        for &(node, now) in nodes {
            for ledger in &self.degrees {
                degrees.push(ledger.times_before(node, now).len() as f32);
            }
        }
        Tensor::from_slice(&degrees, [nodes.len(), self.degrees.len()])
    }
}

fn check(settings: &Settings) -> Result<()> {
    let fits = |spec: &Spec| {
        spec.edge_weights != EdgeWeights::Normalised && spec.sampling != Sampling::Impossible
    };
    if !fits(&settings.architecture.spec()) {
        let others = Architecture::names_where(fits);
        let reason = format!(
            "needs the whole graph, and would see the future; these models do not: {others}"
        );
        return Err(settings.architecture.refusal(&reason));
    }
    if !settings.samples() {
        return Err(error!(Input, "data with times is always sampled").in_option("fanouts"));
    }
    Ok(())
}

/// Integers in the same order as the times, which is all that the sampler needs of them.
fn in_order(times: &[f64]) -> Vec<i64> {
    let key = |time: &f64| {
        let size = time.abs().to_bits() as i64;
        if *time < 0.0 { -size } else { size }
    };
    times.iter().map(key).collect()
}

pub struct TimedBatches {
    pub timeline: Arc<Timeline>,
    pub fanouts: Vec<usize>,
}

/// What some examples see.
struct Neighbourhoods {
    nodes: Ids,
    /// The example that reaches each node.
    examples: Ids,
    hops: Vec<Hop>,
}

impl BatchSource for TimedBatches {
    /// Each node takes its latest edges. That needs no draw, so a prediction follows from the row's past alone.
    fn training(&self, inputs: &Inputs, examples: &Examples, _: &mut Rng) -> Result<Batch> {
        let timeline = &self.timeline;
        let seeds = &examples.rows;
        let times = match &examples.times[..] {
            [] => Vec::from_iter(seeds.iter().map(|&node| timeline.node_times[node as usize])),
            times => times.to_vec(),
        };
        let owners = inputs.data.edge_owners();
        let Neighbourhoods {
            nodes,
            examples,
            hops,
        } = if owners.is_alone() {
            self.sample(inputs, seeds, &times, &self.fanouts)?
        } else {
            self.ask_owners(inputs, seeds, &times)?
        };

        let as_of = nodes.iter().zip(&examples);
        let as_of = Vec::from_iter(as_of.map(|(node, example)| (node as u32, times[example])));
        let degrees = if owners.is_alone() {
            timeline.degrees_at(&as_of)?
        } else {
            let question =
                |positions: &[usize]| Vec::from_iter(positions.iter().map(|&at| as_of[at]));
            ask_rows(owners, &nodes, question, |nodes| {
                timeline.degrees_at(&nodes)
            })?
        };
        let x = match &inputs.encoded.nodes {
            Some(features) => features.gather(&nodes)?,
            None => Matrix::Dense(Tensor::ones([nodes.len(), 1], DType::F32)?),
        };
        Ok(Batch {
            x: x.with_columns(&(degrees + 1)?.log()?.store()?)?,
            nodes: Some(nodes),
            votes: None,
            hops,
            pooling: None,
            selection: Selection::All,
        })
    }

    fn examples_at_once(&self, inputs: &Inputs) -> usize {
        let reach = self.fanouts.iter().fold(1usize, |reach, fanout| {
            reach.saturating_mul(fanout.saturating_add(1))
        });
        (NODES_AT_ONCE / reach.min(inputs.data.num_nodes().max(1))).max(1)
    }
}

impl TimedBatches {
    /// From the edges that this rank holds.
    fn sample(
        &self,
        inputs: &Inputs,
        seeds: &[u32],
        times: &[f64],
        fanouts: &[usize],
    ) -> Result<Neighbourhoods> {
        let sampler = TypedSampler::new(fanouts.iter().copied()).latest(true);
        let rng = &mut Rng::new(0);
        let sample = sampler.sample_at(&self.timeline.graph, NODE, seeds, &in_order(times), rng)?;
        let hop = |block: &sinew_index::TypedBlock| -> Result<Hop> {
            inputs
                .hop
                .subset(block.relation(EDGE)?, block.edge_ids(EDGE)?)
        };
        Ok(Neighbourhoods {
            nodes: sample.input_ids().get(NODE)?.clone(),
            examples: sample.examples(NODE)?.clone(),
            hops: sample.blocks().iter().map(hop).collect::<Result<_>>()?,
        })
    }

    /// As [`sample`](Self::sample), where each node's edges are with its owner.
    fn ask_owners(&self, inputs: &Inputs, seeds: &[u32], times: &[f64]) -> Result<Neighbourhoods> {
        let mut reached = Vec::from_iter(seeds.iter().copied().zip(0u32..));
        let mut hops = Vec::new();
        for &fanout in &self.fanouts {
            let nodes = Vec::from_iter(reached.iter().map(|&(node, _)| node));
            let question = |positions: &[usize]| {
                let asked = positions.iter().map(|&at| reached[at]);
                asked
                    .map(|(node, example)| (node, times[example as usize]))
                    .unzip()
            };
            let answer = |(nodes, times): (Vec<u32>, Vec<f64>)| {
                let mut sample = self.sample(inputs, &nodes, &times, &[fanout])?;
                InEdges::of(sample.hops.remove(0), &sample.nodes)
            };
            let edges = InEdges::ask(inputs.data.edge_owners(), &nodes, question, answer)?;
            hops.push(edges.into_hop_by_example(&mut reached)?);
        }
        hops.reverse();
        let (nodes, examples): (Vec<u32>, Vec<u32>) = reached.into_iter().unzip();
        Ok(Neighbourhoods {
            nodes: nodes.into(),
            examples: examples.into(),
            hops,
        })
    }
}
