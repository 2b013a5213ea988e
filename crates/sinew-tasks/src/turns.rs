//! Sharing batches among ranks: they take them in turn, and each prepares its next while it computes this one.

use std::sync::mpsc;
use std::thread;

use sinew_collective::Ranks;
use sinew_collective::internal::check_same;
use sinew_storage::Result;
use sinew_table::internal::Digest;
use sinew_tensor::Tensor;

use crate::examples::Examples;

/// Gives `consume` the `items`. With several ranks, making one waits for the others, so a second thread does that.
///
/// It stays exactly one item ahead. Ranks that stop at the same item have then made the same exchanges.
pub fn prefetched<T: Send, R>(
    ranks: &Ranks,
    mut items: impl Iterator<Item = Result<T>> + Send,
    consume: impl FnOnce(&mut dyn Iterator<Item = Result<T>>) -> Result<R>,
) -> Result<R> {
    if ranks.size() == 1 {
        return consume(&mut items);
    }
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::Builder::new().spawn_scoped(scope, move || {
            for item in items {
                let has_failed = item.is_err();
                if sender.send(item).is_err() || has_failed {
                    return;
                }
            }
        })?;
        consume(&mut receiver.into_iter())
    })
}

/// A row for each of `examples`, on every rank. They are cut into batches of `size`, whatever the number of ranks.
///
/// A rank that has no batch in the last turn prepares an empty one, since the others may need its data.
pub fn infer_in_turns<Batch: Send>(
    ranks: &Ranks,
    examples: &Examples,
    size: usize,
    prepare: impl Fn(Examples) -> Result<Batch> + Sync,
    infer: impl Fn(Batch) -> Result<Tensor>,
) -> Result<Tensor> {
    if ranks.size() > 1 {
        let mut digest = Digest::default();
        examples.rows.iter().for_each(|&row| digest.add(row.into()));
        examples
            .times
            .iter()
            .for_each(|&time| digest.add_number(time));
        check_same(ranks, "rows to predict", digest.finish())?;
    }
    let count = examples.len();
    // Without any example, one empty batch still gives the shape of the output.
    let num_batches = count.div_ceil(size).max(1);
    let start = |batch: usize| batch.saturating_mul(size).min(count);
    let turns = (0..num_batches).step_by(ranks.size()).map(|first| {
        let own = first + ranks.rank();
        let batch = prepare(examples.pick(start(own)..start(own + 1)))?;
        Ok((own < num_batches).then_some(batch))
    });
    let own: Vec<Tensor> = prefetched(ranks, turns, |batches| {
        batches
            .filter_map(Result::transpose)
            .map(|batch| infer(batch?))
            .collect()
    })?;
    let all = ranks.all_gather(own)?;
    if num_batches == 1 {
        return Ok(all[0][0].clone());
    }
    let piece = |batch: usize| all[batch % ranks.size()][batch / ranks.size()].clone();
    Tensor::concat(&Vec::from_iter((0..num_batches).map(piece)), 0)?.store()
}
