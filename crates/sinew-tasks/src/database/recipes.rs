//! The settings that a training on a database tries.

use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::architectures::Architecture;
use crate::names::{Effort, Level, Norm, Task};
use crate::options::{Defaults, Settings, TrainOptions};
use crate::prepare::Target;
use crate::train::recipes::distinct;

const DEFAULT_TOP: usize = 20;
/// From this many training examples on, batches are larger.
const MANY_EXAMPLES: usize = 100_000;

/// One or more different settings. The first suits any data.
pub fn candidates(
    given: &TrainOptions,
    target: &Target,
    num_examples: usize,
) -> Result<Vec<Settings>> {
    let common = TrainOptions::new()
        .residual(true)
        .averaging(0.8)
        .epochs(100)
        .patience(8)
        .sampling(true);
    // Few examples, or examples from other times, want little more than a linear model of the summaries.
    let careful = common
        .clone()
        .dropout(0.3)
        .input_dropout(0.2)
        .weight_decay(0.003);
    let free = common.dropout(0.1).weight_decay(0.0001);
    let mut recipes = vec![careful.clone()];
    if given.effort != Some(Effort::Quick) {
        recipes.extend([free.clone(), careful.clone().layers(3)]);
    }
    if given.effort == Some(Effort::Thorough) {
        recipes.extend([
            careful.dropout(0.5).input_dropout(0.4).weight_decay(0.01),
            free.clone().layers(3).hidden(128).norm(Norm::Layer),
            free.layers(1),
        ]);
    }

    let defaults = Defaults {
        task: target.task(),
        architecture: Architecture::Sage,
        layers: 2,
        learning_rate: 0.003,
        dropout: 0.0,
        weight_decay: 0.0,
        batch_size: Some(if num_examples < MANY_EXAMPLES {
            128
        } else {
            512
        }),
        metric: target.metrics()[0],
    };
    let resolve = |mut recipe: TrainOptions| {
        let layers = given.over(&recipe).layers.unwrap_or(defaults.layers);
        // The number of layers has not been checked yet, and must not size an allocation.
        recipe = recipe.fanouts([16].into_iter().chain([4; 255]).take(layers));
        let level = match target {
            Target::Items => {
                // Decay would wipe out the vectors of all but the commonest items.
                recipe = recipe.top(DEFAULT_TOP).weight_decay(0.0);
                Level::Link
            }
            _ => {
                recipe = recipe.neighbour_labels(true);
                Level::Node
            }
        };
        let settings = Settings::resolve(level, &given.over(&recipe), &defaults);
        check(&settings, target)?;
        Ok(settings)
    };
    if given.task.is_some_and(|task| task != target.task()) {
        let advice = if given.task == Some(Task::Link) {
            "; to recommend, predict a list"
        } else {
            ""
        };
        return Err(error!(
            Input,
            "this question sets the task to {}{advice}",
            target.task()
        )
        .in_option("task"));
    }
    recipes
        .into_iter()
        .map(resolve)
        .collect::<Result<_>>()
        .map(distinct)
}

/// Refuses settings that make no sense for a database.
pub fn check(settings: &Settings, target: &Target) -> Result<()> {
    if settings.architecture != Architecture::Sage {
        return Err(settings
            .architecture
            .refusal("is not for databases, whose model is sage"));
    }
    if settings.norm == Norm::Batch {
        let error = error!(
            Input,
            "a batch norm would mix examples of different times; use layer or none"
        );
        return Err(error.in_option("norm"));
    }
    if !settings.sampling {
        let error = error!(
            Input,
            "a database is always sampled, since each example has its own past"
        );
        return Err(error.in_option("sampling"));
    }
    settings.check(target)
}
