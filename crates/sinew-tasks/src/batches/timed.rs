//! Each example's own neighbourhood, as it was just before the example's time.

use std::sync::Arc;

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, Ids, TypedIndex, TypedSampler};
use sinew_storage::internal::error;
use sinew_storage::{DType, Result, Rng};
use sinew_table::internal::seconds;
use sinew_tensor::Tensor;

use super::ledger::Ledger;
use super::{Batch, BatchSource, Hop, InferenceBatches, Inputs, Selection};
use crate::models::{Architecture, EdgeWeights, Sampling, Spec};
use crate::names::Level;
use crate::objective::Examples;
use crate::options::Settings;
use crate::prepare::Matrix;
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
        let own_times = match data.edge_times() {
            Some(column) => seconds(column)?,
            None => vec![ALWAYS; data.num_edges()],
        };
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

    /// `ln(1 + degree)` in each direction, of each node at its time.
    fn degree_features(&self, nodes: &Ids, times: impl Iterator<Item = f64>) -> Result<Tensor> {
        let mut degrees = Vec::with_capacity(nodes.len() * self.degrees.len());
        for (node, now) in nodes.iter().zip(times) {
            for ledger in &self.degrees {
                degrees.push(ledger.times_before(node as u32, now).len() as f32);
            }
        }
        let degrees = Tensor::from_slice(&degrees, [nodes.len(), self.degrees.len()])?;
        (degrees + 1)?.log()?.store()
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

#[derive(Clone)]
pub struct TimedBatches {
    pub timeline: Arc<Timeline>,
    pub fanouts: Vec<usize>,
}

impl BatchSource for TimedBatches {
    fn training(&self, inputs: &Inputs, examples: &Examples, _: &mut Rng) -> Result<Batch> {
        self.batch(inputs, &examples.rows, &examples.times)
    }

    fn inference<'a>(
        &self,
        inputs: &'a Inputs,
        examples: Option<&'a Examples>,
    ) -> InferenceBatches<'a> {
        let all = || Vec::from_iter(0..inputs.data.num_nodes() as u32);
        let nodes = examples.map_or_else(all, |examples| examples.rows.clone());
        let times = examples.map_or(&[][..], |examples| &examples.times);
        let hops = self.fanouts.iter();
        let reach = hops.fold(1usize, |reach, fanout| {
            reach.saturating_mul(fanout.saturating_add(1))
        });
        let size = (NODES_AT_ONCE / reach.min(inputs.data.num_nodes().max(1))).max(1);
        let source = self.clone();
        // Without any node, one empty batch still gives the shape of the output.
        Box::new((0..nodes.len().max(1)).step_by(size).map(move |start| {
            let range = start..nodes.len().min(start + size);
            source.batch(
                inputs,
                &nodes[range.clone()],
                times.get(range).unwrap_or_default(),
            )
        }))
    }
}

impl TimedBatches {
    /// Each node takes its latest edges. That needs no draw, so a prediction follows from the row's past alone.
    fn batch(&self, inputs: &Inputs, nodes: &[u32], times: &[f64]) -> Result<Batch> {
        let timeline = &self.timeline;
        let times = match times {
            [] => Vec::from_iter(nodes.iter().map(|&node| timeline.node_times[node as usize])),
            times => times.to_vec(),
        };
        let sampler = TypedSampler::new(self.fanouts.iter().copied()).latest(true);
        let rng = &mut Rng::new(0);
        let sample = sampler.sample_at(&timeline.graph, NODE, nodes, &in_order(&times), rng)?;

        let reached = sample.input_ids().get(NODE)?;
        let as_of = sample.examples(NODE)?.iter().map(|example| times[example]);
        let x = match &inputs.encoded.nodes {
            Some(features) => features.gather(reached)?,
            None => Matrix::Dense(Tensor::ones([reached.len(), 1], DType::F32)?),
        };
        let hop = |block: &sinew_index::TypedBlock| -> Result<Hop> {
            inputs
                .hop
                .subset(block.relation(EDGE)?, block.edge_ids(EDGE)?)
        };
        Ok(Batch {
            x: x.with_columns(&timeline.degree_features(reached, as_of)?)?,
            nodes: Some(reached.clone()),
            votes: None,
            hops: sample.blocks().iter().map(hop).collect::<Result<_>>()?,
            pooling: None,
            selection: Selection::All,
        })
    }
}
