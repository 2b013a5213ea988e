//! The recipes for labels of nodes.
//!
//! No one network suits all graphs. Where neighbours are alike and labels few, a small one that smooths does best.
//! Where they differ, residual and normalised blocks do, and some labels can only be worked out over many hops.

use super::Job;
use crate::architectures::Architecture::{Appnp, Gat, Gcn, Sage};
use crate::names::{Effort, Norm, Part};
use crate::options::TrainOptions;

/// With fewer training rows than this for each class, residual blocks learn them by heart.
const MIN_ROWS_PER_CLASS: usize = 50;
/// From so many features on, such as words, each says little and most can be dropped in a step.
const MIN_WIDE_FEATURES: usize = 100;
/// The statistics of a smaller batch are too noisy to normalise by.
const MIN_NORMALISED_BATCH: usize = 32;

pub fn recipes(job: &Job) -> Vec<TrainOptions> {
    let features = &job.columns.features;
    let width: usize = features.iter().map(|(column, _)| column.width()).sum();
    let if_wide = |wide: f64, narrow: f64| {
        if width >= MIN_WIDE_FEATURES {
            wide
        } else {
            narrow
        }
    };
    let can_read_labels = job.target.num_labels() == 1;
    let has_small_batches = job
        .given
        .batch_size
        .is_some_and(|size| size < MIN_NORMALISED_BATCH);

    let base = TrainOptions::new().epochs(300).patience(50);
    // Labels as inputs leave half as many to learn from in a step, which only pays if there is nothing else to read.
    let plain = base
        .clone()
        .neighbour_labels(can_read_labels && features.is_empty())
        .input_dropout(if_wide(0.7, 0.0))
        .weight_decay(if_wide(0.01, 0.0005));
    let blocks = base
        .residual(true)
        .norm(if has_small_batches {
            Norm::Layer
        } else {
            Norm::Batch
        })
        .neighbour_labels(can_read_labels)
        .weight_decay(0.0);

    let plain_sage = plain.clone().architecture(Sage);
    let smooth = plain.clone().architecture(Appnp);
    let sage = blocks.clone().architecture(Sage).dropout(0.3);
    let gcn = blocks
        .clone()
        .architecture(Gcn)
        .layers(4)
        .dropout(if_wide(0.5, 0.3))
        .input_dropout(if_wide(0.5, 0.0));
    let gat = sage.clone().architecture(Gat).layers(3);
    let deep = sage.clone().layers(10).hidden(32).dropout(0.1);

    let mut recipes = if has_few_labels(job) {
        vec![plain_sage, smooth, sage.clone(), gcn.clone()]
    } else {
        vec![sage.clone(), smooth, gcn.clone(), deep.clone()]
    };
    // Of these, only attention reads the columns of edges.
    if !job.columns.edge_features.is_empty() {
        recipes.insert(1, gat.clone());
    }
    let thorough = [
        gat,
        plain.architecture(Gcn),
        sage.layers(3).hidden(256).learning_rate(0.003).dropout(0.5),
        gcn.clone().neighbour_labels(false),
        gcn.hidden(256).learning_rate(0.003),
        deep.layers(15).hidden(64).dropout(0.2),
    ];
    recipes.extend(thorough.map(|recipe| recipe.effort(Effort::Thorough)));
    recipes
}

/// The rows are not split yet, so this goes by the split column, or else by the share that a random split trains on.
fn has_few_labels(job: &Job) -> bool {
    let rows = match job.columns.split {
        Some(split) => {
            let parts = split.labels().into_iter().flatten().flatten();
            parts
                .filter(|part| matches!(part.parse(), Ok(Part::Train)))
                .count()
        }
        None => {
            let labels = job.columns.labels[0].labels();
            labels.into_iter().flatten().flatten().count() * 3 / 5
        }
    };
    rows < MIN_ROWS_PER_CLASS * job.target.classes().len().max(2)
}
