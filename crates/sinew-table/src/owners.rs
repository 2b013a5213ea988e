//! Which rank of a job holds which nodes.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinew_collective::Ranks;
use sinew_collective::internal::on_channel;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

/// Data is asked for on a channel of its own, so that the next batch can be fetched while gradients are exchanged.
const DATA_CHANNEL: u8 = 1;

/// Nodes are cut into shares of consecutive numbers, which are dealt to the ranks in turn. By default one rank holds all.
///
/// The methods that return a `Result` exchange data, so all ranks must call them together.
#[derive(Clone, Debug)]
pub struct Owners {
    ranks: Ranks,
    share_size: usize,
}

impl Default for Owners {
    fn default() -> Self {
        Self::new(&Ranks::alone(), usize::MAX)
    }
}

impl Owners {
    /// Every share but the last has `share_size` nodes.
    pub fn new(ranks: &Ranks, share_size: usize) -> Self {
        Self {
            ranks: on_channel(ranks, DATA_CHANNEL),
            share_size,
        }
    }

    /// The ranks, for exchanges of data.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// Whether this rank holds everything.
    pub fn is_alone(&self) -> bool {
        self.ranks.size() == 1
    }

    /// The rank that holds a node.
    pub fn owner(&self, node: usize) -> usize {
        node / self.share_size % self.ranks.size()
    }

    /// Whether this rank holds a node.
    pub fn owns(&self, node: usize) -> bool {
        self.is_alone() || self.owner(node) == self.ranks.rank()
    }

    /// Where a node is among those of its owner.
    pub fn place(&self, node: usize) -> usize {
        let earlier_shares = node / self.share_size / self.ranks.size();
        earlier_shares * self.share_size + node % self.share_size
    }

    /// The nodes of each share, of `count` in all.
    pub fn shares(&self, count: usize) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let size = self.share_size;
        let starts = (0..count).step_by(size);
        starts.map(move |start| start..count.min(start.saturating_add(size)))
    }

    /// The nodes that this rank holds, of `count` in all.
    pub fn own_nodes(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let shares = self.shares(count).skip(self.ranks.rank());
        shares.step_by(self.ranks.size()).flatten()
    }

    /// For each rank, the positions in `nodes` of those that it holds.
    pub fn positions_by_owner(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut positions = vec![Vec::new(); self.ranks.size()];
        for (position, node) in nodes.into_iter().enumerate() {
            positions[self.owner(node)].push(position);
        }
        positions
    }

    /// Puts one of the `questions` to each rank, answers those of all ranks, and returns the answer of each.
    pub fn ask<Question, Answer>(
        &self,
        questions: impl IntoIterator<Item = Question>,
        answer: impl Fn(Question) -> Result<Answer>,
    ) -> Result<Vec<Answer>>
    where
        Question: Serialize + DeserializeOwned,
        Answer: Serialize + DeserializeOwned,
    {
        let asked = self.ranks.all_to_all(questions.into_iter().collect())?;
        let answers = asked.into_iter().map(answer).collect::<Result<_>>()?;
        self.ranks.all_to_all(answers)
    }

    /// `values` has `width` for each node. Those of other ranks' nodes are replaced by what their owners have.
    pub fn complete<T>(&self, values: &mut [T], width: usize) -> Result<()>
    where
        T: Copy + Serialize + DeserializeOwned,
    {
        if self.is_alone() || width == 0 {
            return Ok(());
        }
        // One share from each rank at a time, which bounds the copies.
        let share_len = self.share_size * width;
        for round in values.chunks_mut(share_len * self.ranks.size()) {
            let own = round.chunks(share_len).nth(self.ranks.rank());
            let all = self.ranks.all_gather(own.unwrap_or_default().to_vec())?;
            for (share, received) in round.chunks_mut(share_len).zip(all) {
                ensure!(
                    share.len() == received.len(),
                    Input,
                    "the ranks have different data"
                );
                share.copy_from_slice(&received);
            }
        }
        Ok(())
    }

    /// As [`complete`](Self::complete), for `[nodes, width]` of `f32`.
    pub fn complete_rows(&self, rows: Tensor) -> Result<Tensor> {
        if self.is_alone() {
            return rows.store();
        }
        let mut values = rows.to_vec::<f32>()?;
        self.complete(&mut values, rows.size(1)?)?;
        Tensor::from_slice(&values, rows.sizes()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_has_one_owner_whose_value_all_ranks_get() -> Result<()> {
        for (size, share_size) in [(1, 4), (2, 4), (3, 1), (4, 7), (3, 50)] {
            let results = Ranks::in_process(size, |ranks| {
                let owners = Owners::new(ranks, share_size);
                let mut values = vec![0; 2 * 23];
                for (place, node) in owners.own_nodes(23).enumerate() {
                    assert!(owners.owns(node) && owners.place(node) == place);
                    values[2 * node..][..2].copy_from_slice(&[2 * node, 2 * node + 1]);
                }
                owners.complete(&mut values, 2)?;
                Ok(values)
            })?;
            assert_eq!(results, vec![Vec::from_iter(0..46); size]);
        }
        Ok(())
    }
}
