//! Predictors that need no training, scored on the test examples.

use sinew_storage::Result;

use crate::batches::Inputs;
use crate::objective::{ExampleOutcome, Examples, Split, argmax};
use crate::prepare::Target;

/// The commonest training class, or the training mean, for every example.
pub fn constant(target: &Target, split: &Split) -> Vec<ExampleOutcome> {
    let prior = vote(target, &split.train().truth);
    let truths = split.test().truth.iter();
    truths
        .map(|&truth| ExampleOutcome { truth, ..prior })
        .collect()
}

/// The vote of each node's neighbours in the training set, or of all training nodes if it has none.
pub fn neighbour_vote(
    inputs: &Inputs,
    target: &Target,
    split: &Split,
) -> Result<Vec<ExampleOutcome>> {
    let train = split.train();
    let test = split.test();
    let prior = vote(target, &train.truth);
    let mut known = vec![None; inputs.index.num_nodes()];
    for (&node, &truth) in train.rows.iter().zip(&train.truth) {
        known[node as usize] = Some(truth);
    }
    let mut outcomes = Vec::new();
    for (&node, &truth) in test.rows.iter().zip(&test.truth) {
        let others = neighbours(inputs, node)?.into_iter();
        let votes: Vec<f64> = others.filter_map(|other| known[other]).collect();
        let outcome = if votes.is_empty() {
            prior
        } else {
            vote(target, &votes)
        };
        outcomes.push(ExampleOutcome { truth, ..outcome });
    }
    Ok(outcomes)
}

/// Ranks pairs by the number of neighbours that their ends share.
pub fn common_neighbours(inputs: &Inputs, pairs: &Examples) -> Result<Vec<ExampleOutcome>> {
    let lists = (0..inputs.index.num_nodes() as u32)
        .map(|node| neighbours(inputs, node))
        .collect::<Result<Vec<_>>>()?;
    let outcomes = (0..pairs.len()).map(|at| {
        let mut ends = [pairs.rows[at], pairs.partners[at]].map(|node| &lists[node as usize]);
        // Searching the longer list keeps a pair with a hub cheap.
        ends.sort_by_key(|list| list.len());
        let [shorter, longer] = ends;
        let shared = shorter
            .iter()
            .filter(|node| longer.binary_search(node).is_ok())
            .count();
        ExampleOutcome {
            truth: pairs.truth[at],
            guess: f64::from(shared > 0),
            rank: shared as f64,
            label: 0,
        }
    });
    Ok(outcomes.collect())
}

/// The commonest class of some labels, or their mean.
fn vote(target: &Target, labels: &[f64]) -> ExampleOutcome {
    let mean = labels.iter().sum::<f64>() / labels.len() as f64;
    let guess = if let Target::Classes(classes) = target {
        let mut counts = vec![0usize; classes.len()];
        labels.iter().for_each(|&class| counts[class as usize] += 1);
        argmax(&counts) as f64
    } else {
        mean
    };
    ExampleOutcome {
        truth: f64::NAN,
        guess,
        rank: mean,
        label: 0,
    }
}

/// The other nodes that share an edge with `node` in either direction, sorted.
fn neighbours(inputs: &Inputs, node: u32) -> Result<Vec<usize>> {
    let node = node as usize;
    let mut others = Vec::from_iter(&inputs.index.predecessors(node)?);
    if inputs.data.is_directed() {
        others.extend(inputs.index.successors(node)?);
    }
    others.retain(|&other| other != node);
    others.sort_unstable();
    others.dedup();
    Ok(others)
}
