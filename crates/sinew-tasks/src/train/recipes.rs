//! The settings that a training tries: an objective's recipes under the user's options, as far as they are affordable.

use sinew_formats::GraphData;
use sinew_storage::Result;

use super::sampling;
use crate::names::{Effort, Level};
use crate::objective::Job;
use crate::options::{Settings, TrainOptions};
use crate::prepare::Preparation;

/// The [`work`] that one epoch of all recipes together may take at normal effort: a few seconds on one core.
const NORMAL_WORK: f64 = 1e10;
const THOROUGH_WORK: f64 = 10.0 * NORMAL_WORK;

/// Deeper networks are for reaching distant nodes, and without edges there are none.
const MAX_EDGELESS_LAYERS: usize = 4;

/// One or more different settings, in the objective's order.
///
/// A recipe that does not fit the user's options or the data is left out. If none fits, the first one's error stands.
pub fn candidates(level: Level, job: &Job, preparation: Preparation) -> Result<Vec<Settings>> {
    let recipes = if preparation >= Preparation::V3 {
        level.objective().recipes(job)
    } else {
        vec![TrainOptions::new().effort(Effort::Quick)]
    };
    let given = job.given;
    let is_thorough = given.effort == Some(Effort::Thorough);
    let wanted = recipes
        .iter()
        .filter(|recipe| is_thorough || recipe.effort != Some(Effort::Thorough));
    let defaults = level.objective().defaults(job.data, job.target);
    let adapted = wanted.map(|recipe| {
        if preparation >= Preparation::V3 {
            sampling::adapt(recipe, level, job, given, &defaults)
        } else {
            recipe.clone()
        }
    });
    let mut fitting = successes(adapted.map(|recipe| resolve(level, job, &given.over(&recipe))))?;
    let has_batches = |settings: &Settings| settings.batch_size.is_some();
    if sampling::needs_batches(job) && fitting.iter().any(has_batches) {
        fitting.retain(has_batches);
    }
    Ok(affordable(distinct(fitting), job.data))
}

/// The settings that the network without edges tries. It gets the model's search, so that it is a fair opponent.
pub fn without_edges(candidates: &[Settings], has_features: bool) -> Vec<Settings> {
    let mut edgeless = candidates.to_vec();
    for settings in &mut edgeless {
        settings.neighbour_labels = false;
    }
    // Without features all rows look the same, and every recipe learns the same constant.
    if !has_features {
        edgeless.truncate(1);
    }
    let max_layers = edgeless[0].layers.max(MAX_EDGELESS_LAYERS);
    edgeless.retain(|settings| settings.layers <= max_layers);
    distinct(edgeless)
}

/// The values among `results`, or the first error if there is no value.
pub fn successes<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, errors): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    if values.is_empty() {
        values = errors;
    }
    values.into_iter().collect()
}

/// The settings of one recipe, with the defaults filled in.
fn resolve(level: Level, job: &Job, options: &TrainOptions) -> Result<Settings> {
    let defaults = level.objective().defaults(job.data, job.target);
    let settings = Settings::resolve(level, options, &defaults);
    let directed = job.data.is_directed();
    settings.architecture.check_direction(directed)?;
    settings.check(job.target)?;
    Ok(settings)
}

pub fn distinct(all: Vec<Settings>) -> Vec<Settings> {
    let mut kept = Vec::new();
    for settings in all {
        if !kept.contains(&settings) {
            kept.push(settings);
        }
    }
    kept
}

/// The first recipe, and each later one that still fits the effort's budget.
fn affordable(mut recipes: Vec<Settings>, data: &GraphData) -> Vec<Settings> {
    let budget = match recipes[0].effort {
        Effort::Quick => 0.0,
        Effort::Normal => NORMAL_WORK,
        Effort::Thorough => THOROUGH_WORK,
    };
    let mut spent = 0.0;
    recipes.retain(|settings| {
        let total = spent + work(settings, data);
        let is_kept = spent == 0.0 || total <= budget;
        if is_kept {
            spent = total;
        }
        is_kept
    });
    recipes
}

/// About how long an epoch takes, in numbers sent along an edge. It follows from sizes alone, so it always repeats.
fn work(settings: &Settings, data: &GraphData) -> f64 {
    /// A layer's products and norm cost a node about as much as so many messages for each hidden unit.
    const MESSAGES_PER_UNIT: f64 = 2.0;
    let hidden = settings.hidden as f64;
    let nodes = data.num_nodes().max(1) as f64;
    let edges = data.num_edges_across_ranks() as f64;
    let messages = if data.is_directed() {
        edges
    } else {
        2.0 * edges
    };
    let layer =
        |nodes: f64, messages: f64| hidden * (messages + nodes * hidden * MESSAGES_PER_UNIT);
    let Some(batch_size) = settings.batch_size.filter(|_| settings.samples()) else {
        return settings.layers as f64 * layer(nodes, messages);
    };

    let examples = if settings.level == Level::Node {
        nodes
    } else {
        edges.max(1.0)
    };
    let mut reached = examples.min(batch_size as f64);
    let batches = examples / reached;
    let mut of_batch = 0.0;
    for &fanout in &settings.fanouts {
        let sampled = reached * (messages / nodes).min(fanout as f64);
        of_batch += layer(reached, sampled);
        reached = nodes.min(reached + sampled);
    }
    batches * of_batch
}
