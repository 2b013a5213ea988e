//! Measures of lists of recommendations.

use std::collections::BTreeSet;

use sinew_index::{GraphIndex, IntoIds};
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_tensor::Tensor;

use super::{check_score, mean, numbers};

/// Recall, precision, nDCG and MAP of the first K items recommended to each user. Each is a mean over the users that have
/// a relevant item; the others are left out.
///
/// ```
/// # use sinew_nn::metrics::TopK;
/// let mut top = TopK::new(2)?;
/// top.add_list([7, 3, 9], [3, 4, 9, 5])?;
/// assert_eq!((top.recall()?, top.precision()?, top.mean_average_precision()?), (0.25, 0.5, 0.25));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TopK {
    k: usize,
    users: Vec<UserMeasures>,
}

#[derive(Clone, Copy, Debug)]
struct UserMeasures {
    recall: f64,
    precision: f64,
    ndcg: f64,
    average_precision: f64,
}

impl TopK {
    /// No users yet.
    ///
    /// # Errors
    /// If `k` is 0.
    pub fn new(k: usize) -> Result<Self> {
        ensure!(
            k > 0,
            Input,
            "a list of recommendations has at least 1 item"
        );
        Ok(Self {
            k,
            users: Vec::new(),
        })
    }

    /// Adds one user: the items recommended, best first, and the relevant ones. A relevant item that is repeated counts once.
    ///
    /// # Errors
    /// If an item is among the first K twice.
    pub fn add_list(&mut self, recommended: impl IntoIds, relevant: impl IntoIds) -> Result<()> {
        let recommended = Vec::from_iter(recommended.into_ids()?.iter().take(self.k));
        let mut seen = BTreeSet::new();
        if let Some(item) = recommended.iter().find(|&&item| !seen.insert(item)) {
            bail!(Input, "item {item} is recommended twice");
        }
        self.push(&recommended, relevant.into_ids()?.to_vec()?);
        Ok(())
    }

    /// Adds the users `users`, with `scores` `[users, items]`. `relevant` has an edge from each user to each of its relevant
    /// items. The items that `known` links it to, such as those of the training period, are never recommended. Among equal
    /// scores the lowest id comes first.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// # use sinew_nn::metrics::TopK;
    /// # use sinew_tensor::Tensor;
    /// let earlier = GraphIndex::bipartite(9, 3, 5, 0)?;
    /// let later = GraphIndex::bipartite(9, 3, 5, 2)?;
    /// let mut top = TopK::new(1)?;
    /// top.add(5, &Tensor::new([[0.9f32, 0.1, 0.5]])?, &later, Some(&earlier))?;
    /// assert_eq!(top.ndcg()?, 1.0);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn add(
        &mut self,
        users: impl IntoIds,
        scores: &Tensor,
        relevant: &GraphIndex,
        known: Option<&GraphIndex>,
    ) -> Result<()> {
        let users = users.into_ids()?;
        let items = relevant.num_dst();
        ensure!(
            scores.shape() == [users.len(), items],
            Shape,
            "the scores are {}, but there are {} users and {items} items",
            scores.shape(),
            users.len()
        );
        if let Some(known) = known {
            ensure!(
                known.num_src() == relevant.num_src() && known.num_dst() == items,
                Shape,
                "the known links are between {} users and {} items, but the relevant ones between {} and {items}",
                known.num_src(),
                known.num_dst(),
                relevant.num_src()
            );
        }
        let scores = numbers(scores)?;
        scores.iter().copied().try_for_each(check_score)?;

        // The users join only once all have passed, so that a failure changes nothing.
        let mut batch = Self::new(self.k)?;
        for (row, user) in users.iter().enumerate() {
            let mut is_known = vec![false; items];
            if let Some(known) = known {
                known
                    .successors(user)?
                    .iter()
                    .for_each(|item| is_known[item] = true);
            }
            let candidates = (0..items).filter(|&item| !is_known[item]).collect();
            let best = best_first(candidates, &scores[row * items..][..items], self.k);
            batch.push(&best, relevant.successors(user)?.to_vec()?);
        }
        self.users.append(&mut batch.users);
        Ok(())
    }

    /// `recommended` has at most K different items.
    fn push(&mut self, recommended: &[usize], mut relevant: Vec<usize>) {
        relevant.sort_unstable();
        relevant.dedup();
        if relevant.is_empty() {
            return;
        }
        let gain = |rank: usize| (rank as f64 + 1.0).log2().recip();
        let mut hits = 0.0;
        let mut gains = 0.0;
        let mut precisions = 0.0;
        for (rank, item) in (1..).zip(recommended) {
            if relevant.binary_search(item).is_ok() {
                hits += 1.0;
                gains += gain(rank);
                precisions += hits / rank as f64;
            }
        }
        let possible = relevant.len().min(self.k);
        self.users.push(UserMeasures {
            recall: hits / relevant.len() as f64,
            precision: hits / self.k as f64,
            ndcg: gains / (1..=possible).map(gain).sum::<f64>(),
            average_precision: precisions / possible as f64,
        });
    }

    /// The share of a user's relevant items that are recommended.
    pub fn recall(&self) -> Result<f64> {
        self.mean_of(|user| user.recall)
    }

    /// The relevant items recommended, over K.
    pub fn precision(&self) -> Result<f64> {
        self.mean_of(|user| user.precision)
    }

    /// The sum of `1 / log2(rank + 1)` over the relevant items recommended, over that of the best possible list.
    pub fn ndcg(&self) -> Result<f64> {
        self.mean_of(|user| user.ndcg)
    }

    /// The sum of the precisions up to each relevant item recommended, over K or the number of relevant items, whichever is less.
    #[doc(alias = "map")]
    pub fn mean_average_precision(&self) -> Result<f64> {
        self.mean_of(|user| user.average_precision)
    }

    fn mean_of(&self, measure: impl Fn(&UserMeasures) -> f64) -> Result<f64> {
        mean(self.users.iter().map(measure).sum(), self.users.len())
    }
}

/// The `k` of `items` with the highest `scores`, none of which is NaN.
fn best_first(mut items: Vec<usize>, scores: &[f64], k: usize) -> Vec<usize> {
    // Adding 0 makes -0 equal to 0.
    let order = |&a: &usize, &b: &usize| {
        (scores[b] + 0.0)
            .total_cmp(&(scores[a] + 0.0))
            .then(a.cmp(&b))
    };
    if k < items.len() {
        items.select_nth_unstable_by(k, order);
        items.truncate(k);
    }
    items.sort_unstable_by(order);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measures(top: &TopK) -> Result<[f64; 4]> {
        Ok([
            top.recall()?,
            top.precision()?,
            top.ndcg()?,
            top.mean_average_precision()?,
        ])
    }

    #[test]
    fn each_measure_matches_its_definition() -> Result<()> {
        let mut top = TopK::new(3)?;
        top.add_list([5, 1, 7, 2], [7, 5, 2, 9, 7])?;
        top.add_list([4, 6], [6])?;
        top.add_list([1, 2, 3], 0..0)?;
        let second = 3f64.log2().recip();
        let sums = [
            2.0 / 4.0 + 1.0,
            2.0 / 3.0 + 1.0 / 3.0,
            1.5 / (1.5 + second) + second,
            (1.0 + 2.0 / 3.0) / 3.0 + 0.5,
        ];
        for (found, sum) in measures(&top)?.into_iter().zip(sums) {
            assert!((found - sum / 2.0).abs() < 1e-12, "{found}");
        }
        Ok(())
    }

    #[test]
    fn scores_recommend_the_best_items_that_are_not_known() -> Result<()> {
        let scores = Tensor::new([[9.0f32, 1.0, 5.0, 5.0, 7.0], [-0.0, 0.0, -1.0, 3.0, -2.0]])?;
        let known = GraphIndex::bipartite(3, 5, 2, 0)?;
        let relevant = GraphIndex::bipartite(3, 5, [2, 2, 0], [2, 3, 0])?;
        let mut scored = TopK::new(2)?;
        scored.add([2, 0], &scores, &relevant, Some(&known))?;
        let mut listed = TopK::new(2)?;
        listed.add_list([4, 2], [2, 3])?;
        listed.add_list([3, 0], [0])?;
        assert_eq!(measures(&scored)?, measures(&listed)?);
        Ok(())
    }

    #[test]
    fn bad_input_is_refused_and_adds_no_user() -> Result<()> {
        let relevant = GraphIndex::bipartite(2, 1, 0, 0)?;
        let mut top = TopK::new(2)?;
        assert!(top.add_list([1, 1], [1]).is_err());
        assert!(
            top.add([0, 2], &Tensor::new([[1f32], [1.0]])?, &relevant, None)
                .is_err()
        );
        assert!(
            top.add(0, &Tensor::new([[f32::NAN]])?, &relevant, None)
                .is_err()
        );
        assert!(
            top.add(0, &Tensor::new([[1f32, 2.0]])?, &relevant, None)
                .is_err()
        );
        assert!(top.recall().is_err() && TopK::new(0).is_err());
        Ok(())
    }
}
