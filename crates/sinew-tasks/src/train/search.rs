//! Choosing among recipes by successive halving: all train a little, and the better ones go on.

use sinew_storage::Result;

use super::trainer::Fitted;
use crate::names::Effort;
use crate::options::Settings;
use crate::report::{Epoch, Recipe};

/// The recipe that won, and how all fared.
pub struct Found<Network> {
    pub position: usize,
    pub fitted: Fitted<Network>,
    pub recipes: Vec<Recipe>,
}

/// The epochs after which the worse half of the recipes is dropped, and then all but the best.
///
/// They depend neither on the clock nor on the number of epochs, so a longer training begins as a shorter one did.
fn rounds(settings: &Settings) -> [usize; 2] {
    // An epoch of batches makes many steps, and one of the whole graph only one.
    let epochs = match settings.batch_size {
        Some(_) => [8, 24],
        None => [40, 100],
    };
    match settings.effort {
        Effort::Thorough => epochs.map(|epoch| 2 * epoch),
        _ => epochs,
    }
}

/// `train` brings the recipe at a position up to an epoch, unless it stops sooner.
pub fn search<Network>(
    candidates: &[&Settings],
    mut train: impl FnMut(usize, usize) -> Result<Fitted<Network>>,
) -> Result<Found<Network>> {
    let metric = candidates[0].metric;
    let mut recipes: Vec<Option<Recipe>> = vec![None; candidates.len()];
    let mut left: Vec<usize> = (0..candidates.len()).collect();
    let [first, second] = rounds(candidates[0]);
    for (until, kept) in [(first, left.len().div_ceil(2)), (second, 1)] {
        if left.len() <= kept {
            continue;
        }
        let mut ranking: Vec<(usize, Epoch)> = Vec::new();
        for &position in &left {
            // A resumed training may be further on, and must not be judged on that.
            let mut curve = train(position, until)?.curve;
            curve.truncate(until);
            let recipe = Recipe::new(candidates[position], curve);
            let mut others = ranking.iter();
            let place = others.position(|(_, other)| recipe.best.beats(other, metric));
            ranking.insert(place.unwrap_or(ranking.len()), (position, recipe.best));
            recipes[position] = Some(recipe);
        }
        left = Vec::from_iter(ranking[..kept].iter().map(|&(position, _)| position));
        left.sort_unstable();
    }

    let position = left[0];
    let fitted = train(position, usize::MAX)?;
    recipes[position] = Some(Recipe {
        is_chosen: true,
        ..Recipe::new(candidates[position], fitted.curve.clone())
    });
    Ok(Found {
        position,
        fitted,
        recipes: recipes.into_iter().flatten().collect(),
    })
}

impl Recipe {
    fn new(settings: &Settings, curve: Vec<Epoch>) -> Self {
        let better = |best: Epoch, next: Epoch| {
            if next.beats(&best, settings.metric) {
                next
            } else {
                best
            }
        };
        let best = curve.iter().copied().reduce(better);
        Self {
            settings: settings.clone(),
            best: best.expect("there is at least one epoch"),
            curve,
            is_chosen: false,
        }
    }
}
