//! Which inputs mattered: how much worse the validation metric gets when each is shuffled or taken away.

use std::collections::BTreeMap;
use std::ops::Range;

use sinew_formats::internal::GraphDataExt;
use sinew_storage::{Result, Rng};

use crate::batches::Inputs;
use crate::examples::Examples;
use crate::models::Network;
use crate::names::{InputKind, Level, Metric};
use crate::objective::{ExampleOutcome, Problem};
use crate::prepare::{Encoder, Target};
use crate::record::record;

/// Each input costs a pass of inference, so that this many cost about as much as 20 epochs.
const MAX_PASSES: usize = 60;
/// On a graph of more nodes and edges, a pass also takes long to prepare.
const LARGE_GRAPH: usize = 2_000_000;
const MAX_PASSES_IF_LARGE: usize = 8;
/// Few columns are each shuffled this often, which steadies their figures.
const MAX_SHUFFLES: usize = 3;
const MAX_EXAMPLES: usize = 5_000;

record! {
    /// How much the model relies on one input. Inputs that can stand in for each other each seem to matter little.
    pub struct Importance {
        /// What sort of input it is.
        kind: InputKind,
        /// That of the column or relation. Of very many columns, those side by side go together, as in `f1..f30`.
        name: String => &str,
        /// How much worse the validation metric is without it. It is positive if the input helps, for errors too.
        value: f64,
    }
}

/// The most important first. There are none if the validation examples have no metric.
pub fn importances(problem: &Problem, network: &Network, rng: &mut Rng) -> Result<Vec<Importance>> {
    let Problem { inputs, schema, .. } = problem;
    let valid = problem.split.valid();
    let examples = valid.pick((0..valid.len()).step_by(valid.len().div_ceil(MAX_EXAMPLES)));
    let Some(whole) = merit(problem, network, inputs, &examples)? else {
        return Ok(Vec::new());
    };
    let loss = |changed: Inputs| -> Result<f64> {
        Ok(whole - merit(problem, network, &changed, &examples)?.unwrap_or(whole))
    };
    let passes = if inputs.data.num_nodes() + inputs.data.num_edges_across_ranks() > LARGE_GRAPH {
        MAX_PASSES_IF_LARGE
    } else {
        MAX_PASSES
    };

    let mut columns = groups(&schema.nodes, InputKind::NodeColumn, 0, passes);
    let mut end = schema.nodes.width();
    if let Some(graphs) = &schema.graphs {
        columns.extend(groups(graphs, InputKind::GraphColumn, end, passes / 4));
        end += graphs.width();
    }
    // Degrees and id codes follow the columns. With times, each batch counts its own degrees, so none are shuffled.
    end += schema.items.len();
    if end < schema.width() && inputs.timeline.is_none() {
        let name = if schema.code_width > 0 {
            "degree and id"
        } else {
            "degree"
        };
        columns.push((InputKind::Degree, name.into(), end..schema.width()));
    }
    let labelled = schema.labelled_edges.as_ref();
    let of_edges = labelled.map_or(&schema.edges, |edges| &edges.columns);
    columns.extend(groups(of_edges, InputKind::EdgeColumn, 0, passes / 4));
    let shuffles = (passes / columns.len().max(1)).clamp(1, MAX_SHUFFLES);

    let mut all = Vec::new();
    let mut add = |kind, name, value| all.push(Importance { kind, name, value });
    for (kind, name, columns) in columns {
        let mut total = 0.0;
        for _ in 0..shuffles {
            total += loss(match kind {
                InputKind::EdgeColumn => inputs.shuffle_edge_columns(&columns, rng)?,
                InputKind::Degree => inputs.shuffle_degrees(&columns, rng)?,
                _ => inputs.shuffle_node_columns(&columns, rng)?,
            })?;
        }
        add(kind, name, total / shuffles as f64);
    }
    if let Some(unlabelled) = inputs.without_labels() {
        let name = "neighbours' labels".into();
        add(InputKind::NeighbourLabels, name, loss(unlabelled)?);
    }
    if inputs.history.is_some() {
        let mut unlabelled = inputs.clone();
        unlabelled.add_history(schema, &Examples::default())?;
        let name = "other edges' labels".into();
        add(InputKind::NeighbourLabels, name, loss(unlabelled)?);
    }
    // A timeline and a history of labelled edges cannot leave out one relation.
    let can_drop_edges = inputs.timeline.is_none() && inputs.history.is_none();
    for (name, others) in without_each_relation(problem, usize::from(can_drop_edges) * passes / 4)?
    {
        let mut fewer = Inputs::new(
            inputs.data,
            &problem.encoded,
            Some(&others),
            problem.settings,
        )?;
        fewer.labels = inputs.labels.clone();
        add(InputKind::Relation, name, loss(fewer)?);
    }
    all.sort_by(|a, b| b.value.total_cmp(&a.value));
    Ok(all)
}

fn merit(
    problem: &Problem,
    network: &Network,
    inputs: &Inputs,
    examples: &Examples,
) -> Result<Option<f64>> {
    let metric = problem.settings.metric;
    let predictor = problem.predictor(network, inputs);
    let outcomes = predictor.outcomes(problem.target, examples)?;
    problem.target.tuned_merit(metric, outcomes)
}

impl Target {
    /// The metric, with the sign that makes higher better.
    pub fn tuned_merit(
        &self,
        metric: Metric,
        outcomes: Vec<ExampleOutcome>,
    ) -> Result<Option<f64>> {
        // Accuracy and F1 of a rare class say nothing at the threshold 0.5.
        let target = self.tuned(&outcomes);
        let value = target.measure(metric, &target.decide(outcomes))?;
        Ok(value.map(|value| metric.merit(value)))
    }
}

/// At most `count` runs of an encoder's columns, each with its name and the inputs that it becomes, from `start` on.
fn groups(
    encoder: &Encoder,
    kind: InputKind,
    mut start: usize,
    count: usize,
) -> Vec<(InputKind, String, Range<usize>)> {
    let features = Vec::from_iter(encoder.features(Level::Node));
    let mut groups = Vec::new();
    for group in features.chunks(features.len().div_ceil(count).max(1)) {
        let name = match group {
            [first, .., last] => format!("{}..{}", first.name(), last.name()),
            _ => group[0].name().to_owned(),
        };
        let end = start + group.iter().map(|feature| feature.width()).sum::<usize>();
        groups.push((kind, name, start..end));
        start = end;
    }
    groups
}

/// For each of the `count` commonest relations, its name and the visible edges of all others.
fn without_each_relation(
    problem: &Problem,
    count: usize,
) -> Result<impl Iterator<Item = (String, Vec<u32>)>> {
    let data = problem.inputs.data;
    let owners = data.edge_owners();
    let mut edges_of: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    // Two ranks may hold an edge, and the owner of its target counts it.
    let mut own_counts: BTreeMap<_, usize> = BTreeMap::new();
    if let Some(relations) = data.relations() {
        let visible = problem.split.visible_edges.as_deref();
        let edges = (0..).zip(data.index().edges()).zip(relations.texts()?);
        for ((edge, (_, target)), name) in edges {
            if visible.is_none_or(|visible| visible.binary_search(&edge).is_ok()) {
                *own_counts.entry(name.clone()).or_default() += usize::from(owners.owns(target));
                edges_of.entry(name).or_default().push(edge);
            }
        }
    }
    let own_counts = own_counts
        .into_iter()
        .map(|(name, count)| (name.into_owned(), count));
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for (name, count) in owners
        .ranks()
        .all_gather(Vec::from_iter(own_counts))?
        .concat()
    {
        *counts.entry(name).or_default() += count;
    }
    let mut relations = Vec::from_iter(counts);
    relations.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    Ok(relations.into_iter().take(count).map(move |(left_out, _)| {
        let others = edges_of.iter().filter(|(name, _)| **name != left_out);
        let mut edges = Vec::from_iter(others.flat_map(|(_, edges)| edges).copied());
        edges.sort_unstable();
        (left_out, edges)
    }))
}
