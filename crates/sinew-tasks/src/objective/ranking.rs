//! Recommendation: the loss that teaches a ranking of items, and how good a ranking is.

use std::collections::HashMap;
use std::sync::Arc;

use sinew_index::Ids;
use sinew_nn::loss::sampled_softmax;
use sinew_nn::metrics::TopK;
use sinew_storage::internal::map_pieces;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::{ExampleOutcome, finite_values};
use crate::device::beside;
use crate::examples::{Examples, Ranking};
use crate::matrix::gather;

/// The scores that are held at a time, unless one user has more.
pub const SCORES_AT_ONCE: usize = 1 << 22;
/// The users of a step share their negatives. There are as many as make about this many scores, within these bounds.
const SCORES_IN_STEP: usize = 1 << 20;
const MIN_NEGATIVES: usize = 128;
const MAX_NEGATIVES: usize = 2048;
/// Added to the logit of a negative that is none. Unlike minus infinity, it leaves the sum of such logits finite.
const LEFT_OUT: f32 = -1e4;

/// The users of one batch, and the items that theirs must beat.
pub struct Contest {
    /// All whose vectors it needs, sorted.
    pub nodes: Examples,
    users: Vec<u32>,
    /// Positions among the items.
    negatives: Vec<usize>,
}

impl ExampleOutcome {
    /// That of a user who is recommended `list`, of at most `top` items.
    pub fn of_list(list: impl Into<Ids>, relevant: impl Into<Ids>, top: usize) -> Result<Self> {
        let relevant = relevant.into();
        let count = relevant.len();
        let mut measures = TopK::new(top)?;
        measures.add_list(list.into(), relevant)?;
        Ok(Self {
            truth: count as f64,
            guess: measures.recall()?,
            rank: measures.ndcg()?,
            ..Self::BLANK
        })
    }
}

impl Ranking {
    /// The users that have a relevant item, or a random `max` of them. The truth of each is how many it has.
    pub fn into_examples(self, max: usize, rng: &mut Rng) -> Result<Examples> {
        let counts = self.relevant.out_degrees(&self.sides.users[..])?;
        let users = self.sides.users.iter().copied().zip(counts);
        let mut users = Vec::from_iter(users.filter(|&(_, count)| count > 0));
        if users.len() > max {
            rng.shuffle(&mut users);
            users.truncate(max);
            users.sort_unstable();
        }
        Ok(Examples {
            rows: users.iter().map(|&(user, _)| user).collect(),
            truth: users.iter().map(|&(_, count)| count as f64).collect(),
            ranking: Some(Arc::new(self)),
            ..Examples::default()
        })
    }

    /// The outcome of each of `users`, given a vector for every node, and the mean loss of their relevant items.
    pub fn of_vectors(
        &self,
        vectors: &Tensor,
        users: &[u32],
        top: usize,
    ) -> Result<(Vec<ExampleOutcome>, f64)> {
        finite_values(vectors)?;
        let items = gather(vectors, &self.sides.items[..])?.store()?;
        let width = self.sides.items.len();
        let mut outcomes = Vec::new();
        let mut loss = 0.0;
        for users in users.chunks((SCORES_AT_ONCE / width).max(1)) {
            let logits = gather(vectors, users)?.matmul_transposed(&items)?.store()?;
            let totals = logits.logsumexp(1)?.to_vec::<f32>()?;
            let mut logits = logits.to_vec::<f32>()?;
            for ((logits, &user), total) in logits.chunks(width).zip(users).zip(totals) {
                let relevant = self.relevant.successors(user as usize)?;
                let losses = relevant.iter().map(|item| f64::from(total - logits[item]));
                loss += losses.sum::<f64>();
            }
            let work = logits.len();
            let rows = logits.chunks_mut(width).zip(users);
            for outcome in map_pieces(work, rows, |(logits, &user)| self.rank(user, logits, top)) {
                outcomes.push(outcome?);
            }
        }
        let relevant: f64 = outcomes.iter().map(|outcome| outcome.truth).sum();
        Ok((outcomes, loss / relevant))
    }

    fn rank(&self, user: u32, scores: &mut [f32], top: usize) -> Result<ExampleOutcome> {
        for item in &self.known.successors(user as usize)? {
            scores[item] = f32::NAN;
        }
        self.outcome(user, largest(scores, top), top)
    }

    /// The outcome of each of `users` if all get the items in one `order`, but for those that they have.
    pub fn of_order(
        &self,
        order: &[usize],
        users: &[u32],
        top: usize,
    ) -> Result<Vec<ExampleOutcome>> {
        let outcome = |&user: &u32| {
            let mut known = self.known.successors(user as usize)?.to_vec()?;
            known.sort_unstable();
            let new = order
                .iter()
                .filter(|item| known.binary_search(item).is_err());
            self.outcome(user, new.copied().take(top).collect(), top)
        };
        users.iter().map(outcome).collect()
    }

    /// The items with the most users first.
    pub fn by_popularity(&self) -> Result<Vec<usize>> {
        let counts = self.known.in_degrees(0..self.sides.items.len())?;
        let mut order = self.at_random();
        order.sort_by_key(|&item| std::cmp::Reverse(counts[item]));
        Ok(order)
    }

    /// The items in an order that says nothing. That of the file would favour those that are listed often.
    pub fn at_random(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.sides.items.len());
        Rng::new(0).shuffle(&mut order);
        order
    }

    fn outcome(&self, user: u32, list: Vec<usize>, top: usize) -> Result<ExampleOutcome> {
        ExampleOutcome::of_list(list, self.relevant.successors(user as usize)?, top)
    }

    /// Draws the negatives for some relevant `links`, from users to items.
    pub fn draw(&self, links: &Examples, rng: &mut Rng) -> Contest {
        let users = distinct(links.rows.clone());
        let negatives = self.draw_negatives(users.len(), rng);
        let nodes = [&users[..], &links.partners, &self.nodes_of(&negatives)].concat();
        Contest {
            nodes: Examples {
                rows: distinct(nodes),
                ..Examples::default()
            },
            users,
            negatives,
        }
    }

    fn nodes_of(&self, items: &[usize]) -> Vec<u32> {
        items.iter().map(|&item| self.sides.items[item]).collect()
    }

    /// The sampled softmax of `links`. `vectors` has a row for each node of their contest.
    pub fn loss(&self, links: &Examples, contest: Contest, vectors: &Tensor) -> Result<Tensor> {
        let Contest {
            nodes,
            users,
            negatives,
        } = contest;
        let negative_nodes = self.nodes_of(&negatives);
        let of = |wanted: &[u32]| gather(vectors, places(&nodes.rows, wanted));

        let positives = (of(&links.rows)? * of(&links.partners)?)?.sum(1)?;
        let logits = of(&users)?.matmul_transposed(&of(&negative_nodes)?)?;
        let corrections = beside(&self.corrections(&users, &negatives)?, &logits)?;
        let logits = (logits + corrections)?;
        // A user's negatives are the same for all of its links, so their sum can stand for them as one.
        let totals = gather(&logits.logsumexp(1)?, places(&users, &links.rows))?;
        sampled_softmax(&positives, &totals.unsqueeze(1)?)
    }

    /// Different positions among the items.
    fn draw_negatives(&self, num_users: usize, rng: &mut Rng) -> Vec<usize> {
        let items = self.sides.items.len();
        let wanted = (SCORES_IN_STEP / num_users).clamp(MIN_NEGATIVES, MAX_NEGATIVES);
        if items <= wanted {
            return (0..items).collect();
        }
        distinct((0..wanted).map(|_| rng.below(items)).collect())
    }

    /// What to add to the logits `[users, negatives]`. Each negative stands for the items that were not drawn, and an
    /// item that the user has is none.
    fn corrections(&self, users: &[u32], negatives: &[usize]) -> Result<Tensor> {
        let width = negatives.len();
        let stands_for = (self.sides.items.len() as f32 / width as f32).ln();
        let columns: HashMap<usize, usize> = negatives.iter().copied().zip(0..).collect();
        let mut values = vec![stands_for; users.len() * width];
        for (row, &user) in values.chunks_mut(width).zip(users) {
            let own = self.relevant.successors(user as usize)?;
            for column in own.iter().filter_map(|item| columns.get(&item)) {
                row[*column] = LEFT_OUT;
            }
        }
        Tensor::from_slice(&values, [users.len(), width])
    }
}

fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values.dedup();
    values
}

/// Where each of `wanted` is in `sorted`.
fn places(sorted: &[u32], wanted: &[u32]) -> Vec<usize> {
    let place = |node: &u32| sorted.partition_point(|other| other < node);
    wanted.iter().map(place).collect()
}

/// The positions of the `k` largest values that are not NaN: the largest first, and of equals the earliest.
pub fn largest(values: &[f32], k: usize) -> Vec<usize> {
    let keep_largest = |kept: &mut Vec<usize>| {
        kept.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        kept.truncate(k);
    };
    let mut kept = Vec::new();
    let mut floor = f32::NEG_INFINITY;
    for (at, &value) in values.iter().enumerate() {
        if value > floor {
            kept.push(at);
            if kept.len() / 2 >= k {
                keep_largest(&mut kept);
                floor = kept.last().map_or(f32::INFINITY, |&least| values[least]);
            }
        }
    }
    keep_largest(&mut kept);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_values_are_those_of_a_full_sort_with_ties_in_order() {
        let values: Vec<f32> = (0..60)
            .map(|at| {
                if at % 9 == 0 {
                    f32::NAN
                } else {
                    (at * 7 % 13) as f32
                }
            })
            .collect();
        let mut sorted: Vec<usize> = (0..60).filter(|at| at % 9 > 0).collect();
        sorted.sort_by_key(|at| (13 - at * 7 % 13, *at));
        for k in [0, 1, 2, 7, 53, usize::MAX] {
            assert_eq!(largest(&values, k), sorted[..k.min(53)], "{k}");
        }
    }
}
