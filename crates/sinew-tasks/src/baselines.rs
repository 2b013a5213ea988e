//! Predictors that need no training, scored on the test rows.

use sinew_index::GraphIndex;
use sinew_storage::Result;

use crate::names::{Baseline, Level};
use crate::problem::Problem;
use crate::score::{Outcome, argmax};
use crate::target::Target;

pub fn untrained(problem: &Problem) -> Result<Vec<(Baseline, Vec<Outcome>)>> {
    let [train, _, test] = &problem.parts;
    let prior = vote(&problem.target, &train.truth);
    let constant = test
        .truth
        .iter()
        .map(|&truth| Outcome { truth, ..prior })
        .collect();
    let mut baselines = vec![(Baseline::Constant, constant)];
    let index = &problem.inputs.index;
    let neighbours = |node| neighbours(index, node, problem.schema.directed);
    match problem.settings.level {
        Level::Node => {
            let mut known = vec![None; index.num_nodes()];
            train
                .rows
                .iter()
                .zip(&train.truth)
                .for_each(|(&node, &truth)| known[node as usize] = Some(truth));
            let outcomes = test.rows.iter().zip(&test.truth).map(|(&node, &truth)| {
                let votes: Vec<f64> = neighbours(node)?
                    .into_iter()
                    .filter_map(|other| known[other])
                    .collect();
                Ok(Outcome {
                    truth,
                    ..if votes.is_empty() {
                        prior
                    } else {
                        vote(&problem.target, &votes)
                    }
                })
            });
            baselines.push((Baseline::NeighbourVote, outcomes.collect::<Result<_>>()?));
        }
        Level::Link => {
            let lists = (0..index.num_nodes() as u32)
                .map(neighbours)
                .collect::<Result<Vec<_>>>()?;
            let outcomes = (0..test.len()).map(|at| {
                let mut ends = [test.rows[at], test.partners[at]].map(|node| &lists[node as usize]);
                ends.sort_by_key(|list| list.len());
                let shared = ends[0]
                    .iter()
                    .filter(|node| ends[1].binary_search(node).is_ok())
                    .count();
                Outcome {
                    truth: test.truth[at],
                    guess: f64::from(shared > 0),
                    rank: shared as f64,
                }
            });
            baselines.push((Baseline::CommonNeighbours, outcomes.collect()));
        }
        Level::Graph => {}
    }
    Ok(baselines)
}

/// The commonest class of some labels, or their mean.
fn vote(target: &Target, labels: &[f64]) -> Outcome {
    let mean = labels.iter().sum::<f64>() / labels.len() as f64;
    let guess = if let Target::Classes(classes) = target {
        let mut counts = vec![0usize; classes.len()];
        labels.iter().for_each(|&class| counts[class as usize] += 1);
        argmax(&counts) as f64
    } else {
        mean
    };
    Outcome {
        truth: f64::NAN,
        guess,
        rank: mean,
    }
}

/// The other nodes that share an edge with `node` in either direction, sorted.
fn neighbours(index: &GraphIndex, node: u32, directed: bool) -> Result<Vec<usize>> {
    let node = node as usize;
    let mut others = Vec::from_iter(&index.predecessors(node)?);
    if directed {
        others.extend(index.successors(node)?);
    }
    others.retain(|&other| other != node);
    others.sort_unstable();
    others.dedup();
    Ok(others)
}
