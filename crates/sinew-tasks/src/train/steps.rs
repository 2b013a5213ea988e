//! Dealing the batches of an epoch to the steps of the optimiser, and those of a step to the ranks.

use sinew_collective::Ranks;
use sinew_nn::Context;
use sinew_storage::Rng;

use crate::examples::Examples;

/// As many batches of one step as there are ranks, or the rest of them.
pub struct Turn<Batch> {
    /// That of this rank.
    pub batch: Batch,
    pub cx: Context,
    /// The batch's share of the step's examples. A rank that is left over has none, but still makes a batch, since the
    /// others may need its data.
    pub weight: Option<f64>,
    /// Set in the last turn of a step.
    pub ends: Option<StepSize>,
}

#[derive(Clone, Copy)]
pub struct StepSize {
    pub batches: usize,
    pub examples: usize,
}

/// A batch's random numbers follow from its place in the epoch, and not from the rank that takes it.
pub fn turns<'a>(
    mut batches: impl Iterator<Item = Examples> + Send + 'a,
    accumulate: usize,
    ranks: &'a Ranks,
    rng: &'a mut Rng,
) -> impl Iterator<Item = Turn<Examples>> + Send + 'a {
    let steps = std::iter::from_fn(move || {
        let step = Vec::from_iter(batches.by_ref().take(accumulate));
        (!step.is_empty()).then(|| turns_of_step(step, ranks, rng))
    });
    steps.flatten()
}

fn turns_of_step(batches: Vec<Examples>, ranks: &Ranks, rng: &mut Rng) -> Vec<Turn<Examples>> {
    let size = StepSize {
        batches: batches.len(),
        examples: batches.iter().map(Examples::len).sum(),
    };
    let num_turns = size.batches.div_ceil(ranks.size());
    let stand_in = batches[size.batches - 1].pick([0]);
    let mut turns = Vec::new();
    for (position, batch) in batches.into_iter().enumerate() {
        let cx = Context::training(rng);
        if position % ranks.size() == ranks.rank() {
            turns.push(Turn {
                weight: Some(batch.len() as f64 / size.examples as f64),
                batch,
                cx,
                ends: None,
            });
        }
    }
    if turns.len() < num_turns {
        turns.push(Turn {
            batch: stand_in,
            cx: Context::training(&mut Rng::new(0)),
            weight: None,
            ends: None,
        });
    }
    turns[num_turns - 1].ends = Some(size);
    turns
}
