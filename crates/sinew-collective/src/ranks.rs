//! The one operation that a transport provides, and the typed exchanges that are built on it.

use std::fmt::Debug;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, ErrorKind, Result};

/// A transport between the ranks of a job. It only moves bytes: Sinew does every sum itself, in a fixed order.
///
/// [`Ranks::launched`] and [`Ranks::in_process`] bring their own. Implement it for any other, and call [`Ranks::new`].
pub trait Collective: Debug + Send + Sync {
    /// The number of this rank, from 0.
    fn rank(&self) -> usize;

    /// How many ranks there are.
    fn size(&self) -> usize;

    /// Sends `outgoing[r]` to each rank `r`, and returns what each rank sent to this one.
    ///
    /// All ranks make the same calls on a channel, in the same order. Two threads may use two channels at once.
    fn exchange(&self, channel: u8, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>>;
}

/// One rank's handle to all ranks of its job. Cloning it is cheap, and the default is a job of one rank.
///
/// Every rank must make the same calls in the same order, or the job waits forever.
///
/// ```
/// # use sinew_collective::Ranks;
/// let squares = Ranks::in_process(3, |ranks| ranks.all_gather(ranks.rank().pow(2)))?;
/// assert_eq!(squares, [[0, 1, 4]; 3]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    /// `None` for a rank that is alone.
    collective: Option<Arc<dyn Collective>>,
    channel: u8,
}

impl Ranks {
    /// A job of one rank.
    pub fn alone() -> Self {
        Self::default()
    }

    /// The ranks that a transport of your own joins.
    pub fn new(collective: Arc<dyn Collective>) -> Self {
        Self {
            collective: Some(collective).filter(|collective| collective.size() > 1),
            channel: 0,
        }
    }

    /// The number of this rank, from 0.
    pub fn rank(&self) -> usize {
        self.collective.as_deref().map_or(0, Collective::rank)
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.collective.as_deref().map_or(1, Collective::size)
    }

    /// Whether this is rank 0, which by custom is the one that prints and writes.
    pub fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// Sends `values[r]` to each rank `r`, and returns what each rank sent to this one.
    ///
    /// # Errors
    /// Unless there is one value for each rank; or if another rank has failed.
    pub fn all_to_all<T: Serialize + DeserializeOwned>(&self, values: Vec<T>) -> Result<Vec<T>> {
        let size = self.size();
        let count = values.len();
        ensure!(count == size, Shape, "{count} values for {size} ranks");
        let mut own = None;
        let mut outgoing = vec![Vec::new(); size];
        for (rank, value) in values.into_iter().enumerate() {
            if rank == self.rank() {
                own = Some(value);
            } else {
                outgoing[rank] = encode(&value)?;
            }
        }
        let outgoing = Vec::from_iter(outgoing.iter().map(Vec::as_slice));
        self.exchange_values(own, &outgoing)
    }

    /// The `value` of every rank, in their order.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        if self.size() == 1 {
            return Ok(vec![value]);
        }
        let bytes = encode(&value)?;
        let mut outgoing = vec![&bytes[..]; self.size()];
        outgoing[self.rank()] = &[];
        self.exchange_values(Some(value), &outgoing)
    }

    /// What `make` gives on the first rank. The others do not call it.
    pub fn broadcast<T: Serialize + DeserializeOwned>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let values = self.all_gather(self.is_first().then(make).transpose()?)?;
        values.into_iter().flatten().next().ok_or_else(out_of_step)
    }

    /// This rank's `own` value is never encoded.
    fn exchange_values<T: DeserializeOwned>(
        &self,
        mut own: Option<T>,
        outgoing: &[&[u8]],
    ) -> Result<Vec<T>> {
        let incoming = exchange_bytes(self, outgoing)?.into_iter().enumerate();
        let value = |(rank, bytes): (usize, Vec<u8>)| match own.take_if(|_| rank == self.rank()) {
            Some(own) => Ok(own),
            None => decode(&bytes),
        };
        incoming.map(value).collect()
    }
}

/// The same ranks, for exchanges that another thread makes meanwhile.
pub fn on_channel(ranks: &Ranks, channel: u8) -> Ranks {
    Ranks {
        channel,
        ..ranks.clone()
    }
}

/// As [`Ranks::all_to_all`], for what is too bulky to encode.
pub fn exchange_bytes(ranks: &Ranks, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    match &ranks.collective {
        Some(collective) => collective.exchange(ranks.channel, outgoing),
        None => Ok(outgoing.iter().map(|bytes| bytes.to_vec()).collect()),
    }
}

/// Fails on every rank unless all have the same `digest` of something. `what` is its plural.
pub fn check_same(ranks: &Ranks, what: &str, digest: u64) -> Result<()> {
    let digests = ranks.all_gather(digest)?;
    match digests.iter().position(|&other| other != digests[0]) {
        Some(rank) => Err(error!(
            Input,
            "ranks 0 and {rank} have different {what}; all need the same"
        )),
        None => Ok(()),
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|cause| {
        Error::caused_by(ErrorKind::Input, cause).context("cannot send a value to another rank")
    })
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(out_of_step()),
    }
}

fn out_of_step() -> Error {
    error!(
        Input,
        "the ranks are out of step; all must run the same program, with the same options and data"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rank_gets_what_was_addressed_to_it_in_the_order_of_the_senders() -> Result<()> {
        for size in 1..=4 {
            let received = Ranks::in_process(size, |ranks| {
                ranks.all_to_all((0..size).map(|to| (ranks.rank(), to)).collect())
            })?;
            for (to, letters) in received.into_iter().enumerate() {
                assert_eq!(letters, Vec::from_iter((0..size).map(|from| (from, to))));
            }
        }
        Ok(())
    }

    #[test]
    fn only_the_first_rank_makes_what_is_broadcast() -> Result<()> {
        let values = Ranks::in_process(3, |ranks| ranks.broadcast(|| Ok(ranks.rank() + 7)))?;
        assert_eq!(values, [7; 3]);
        Ok(())
    }

    #[test]
    fn channels_do_not_wait_for_each_other() -> Result<()> {
        let values = Ranks::in_process(2, |ranks| {
            std::thread::scope(|scope| {
                let aside = || on_channel(ranks, 1).all_gather("aside".to_owned());
                if ranks.is_first() {
                    let aside = scope.spawn(aside);
                    Ok((ranks.all_gather(1)?, aside.join().unwrap()?))
                } else {
                    let main = ranks.all_gather(2)?;
                    Ok((main, aside()?))
                }
            })
        })?;
        assert_eq!(values[0], (vec![1, 2], vec!["aside".to_owned(); 2]));
        Ok(())
    }

    #[test]
    fn ranks_that_send_different_types_get_an_error() {
        let result = Ranks::in_process(2, |ranks| match ranks.is_first() {
            true => ranks.all_gather(1u8).map(drop),
            false => ranks.all_gather([1u8; 3]).map(drop),
        });
        assert!(result.unwrap_err().to_string().contains("out of step"));
    }
}
