//! Boosted trees as baselines: what an analyst would try before a network.

mod booster;
mod columns;
mod edges;
mod graphs;
mod links;
mod nodes;
mod timed;

use sinew_storage::internal::map_pieces;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use self::booster::Booster;
pub use self::columns::Goal;
use self::edges::EdgeColumns;
use self::graphs::GraphColumns;
use self::links::LinkColumns;
use self::nodes::NodeColumns;
use self::timed::TimedNodeColumns;
use crate::examples::Examples;
use crate::names::Level;
use crate::objective::{ExampleOutcome, Problem, Split};
use crate::prepare::Target;

/// Rows times columns times boosters in the sample, which a round of boosting reads a few times. This many take
/// seconds in all.
const MAX_CELLS: usize = 8_000_000;
/// Fewer rows would make a weak opponent, whatever they save.
const MIN_ROWS: usize = 2_000;
const MAX_ROWS: usize = 100_000;
/// Examples are turned into columns this many at a time, which bounds the memory that scoring takes.
const ROWS_AT_ONCE: usize = 4_096;
/// The logit of a class that has no booster, so that it is never predicted.
const NO_CHANCE: f32 = -1e4;

/// What the trees see of some examples. Each result is `[examples, columns]` of `f32`, with NaN where a value is
/// missing, and may have no columns.
pub trait TreeInputs {
    /// What is known without the structure.
    fn own(&self, examples: &Examples) -> Result<Tensor>;

    /// Counts and means over neighbours. Those of a training example must not hold its own label.
    fn neighbours(&self, examples: &Examples) -> Result<Tensor>;
}

/// What the trees see of a graph's examples, or `None` if no trees are to be fitted.
pub fn inputs<'a>(problem: &'a Problem) -> Result<Option<Box<dyn TreeInputs + 'a>>> {
    let inputs = &problem.inputs;
    Ok(Some(match problem.settings.level {
        Level::Node => match &inputs.timeline {
            Some(timeline) => Box::new(TimedNodeColumns::new(problem, timeline)?),
            None => Box::new(NodeColumns::new(problem)?),
        },
        Level::Edge => match &inputs.history {
            Some(history) => Box::new(EdgeColumns::new(problem, history)?),
            None => return Ok(None),
        },
        Level::Graph => Box::new(GraphColumns::new(problem)?),
        // Trees would have to score every item for every user.
        Level::Link if matches!(problem.target, Target::Items) => return Ok(None),
        Level::Link => Box::new(LinkColumns::new(problem)?),
    }))
}

/// The columns that one baseline reads.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub inputs: &'a dyn TreeInputs,
    pub sees_neighbours: bool,
}

impl View<'_> {
    fn columns(&self, examples: &Examples) -> Result<Tensor> {
        let mut pieces = Vec::new();
        for chunk in examples.chunks(ROWS_AT_ONCE) {
            let mut columns = self.inputs.own(&chunk)?;
            if self.sees_neighbours {
                columns = Tensor::concat(&[columns, self.inputs.neighbours(&chunk)?], 1)?;
            }
            pieces.push(columns.store()?);
        }
        Tensor::concat(&pieces, 0)
    }
}

/// A booster for each number or class that is predicted.
pub struct Trees<'a> {
    view: View<'a>,
    target: &'a Target,
    boosters: Vec<(Goal, Booster)>,
}

impl<'a> Trees<'a> {
    /// Fits on a sample of the training examples, and stops by a sample of the validation examples. `None` if there
    /// is no column to split on.
    pub fn fit(
        view: View<'a>,
        target: &'a Target,
        split: &Split,
        rng: &mut Rng,
    ) -> Result<Option<Self>> {
        let width = view.columns(&split.train().pick([0]))?.size(1)?;
        if width == 0 {
            return Ok(None);
        }
        let goals = Goal::all(target, split.train());
        let rows = (MAX_CELLS / (width * goals.len())).clamp(MIN_ROWS, MAX_ROWS);
        let train = sample(split.train(), target, rows, rng);
        let valid = sample(split.valid(), target, rows / 2, rng);
        let train_columns = view.columns(&train)?;
        let valid_columns = view.columns(&valid)?;
        let seed = rng.next_u64();
        let work = train.len() * width * goals.len();
        let boosters = map_pieces(work, goals.into_iter(), |goal| {
            let train = (&train_columns, goal.values(&train));
            let valid = (&valid_columns, goal.values(&valid));
            Ok((goal, Booster::fit(train, valid, goal.is_class(), seed)?))
        });
        Ok(Some(Self {
            view,
            target,
            boosters: boosters.into_iter().collect::<Result<_>>()?,
        }))
    }

    pub fn outcomes(&self, examples: &Examples) -> Result<Vec<ExampleOutcome>> {
        let mut outcomes = Vec::new();
        for chunk in examples.chunks(ROWS_AT_ONCE) {
            outcomes.extend(self.target.outcomes(&self.output(&chunk)?, &chunk.truth)?);
        }
        Ok(outcomes)
    }

    /// Logits or scaled numbers, laid out as a network's.
    fn output(&self, examples: &Examples) -> Result<Tensor> {
        let classes = self.target.each().map(|target| target.classes().len());
        let stride = classes.max().unwrap_or(0).max(1);
        let width = stride * self.target.num_labels();
        // Of two classes only the second has a booster, whose logit is set against 0.
        let unboosted = self.target.each().flat_map(|target| {
            let has_many = target.classes().len() > 2;
            std::iter::repeat_n(if has_many { NO_CHANCE } else { 0.0 }, stride)
        });
        let mut output = Vec::from_iter(unboosted).repeat(examples.len());
        let cells = booster::Cells::new(&self.view.columns(examples)?)?;
        for (goal, booster) in &self.boosters {
            let column = goal.label * stride + goal.class.unwrap_or(0);
            for (row, value) in booster.predict(&cells).into_iter().enumerate() {
                output[row * width + column] = value as f32;
            }
        }
        Tensor::from_slice(&output, [examples.len(), width])
    }
}

/// At most `count` examples, drawn at random. A rare class may fill half of them, or a sample could hold next to none
/// of it; its probabilities are calibrated afterwards.
fn sample(examples: &Examples, target: &Target, count: usize, rng: &mut Rng) -> Examples {
    let mut positions: Vec<usize> = (0..examples.len()).collect();
    rng.shuffle(&mut positions);
    let rare = target.decision().filter(|decision| decision.is_rare());
    let is_rare = |&at: &usize| rare.is_some_and(|it| examples.truth[at] == it.rarer() as f64);
    let (mut drawn, mut others): (Vec<_>, Vec<_>) = positions.into_iter().partition(is_rare);
    drawn.truncate(count / 2);
    others.truncate(count - drawn.len());
    drawn.append(&mut others);
    drawn.sort_unstable();
    examples.pick(drawn)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_bounded_and_keeps_a_rare_class() {
        let truth: Vec<f64> = (0..10_000).map(|row| f64::from(row % 500 == 0)).collect();
        let mut target = Target::Classes(vec![String::new(); 2].into());
        target.find_rarer_classes(&truth);
        let examples = Examples::of_rows((0..10_000).collect(), &truth, 1);
        let drawn = sample(&examples, &target, 100, &mut Rng::new(0));
        assert_eq!((drawn.len(), drawn.truth.iter().sum()), (100, 20.0));
    }
}
