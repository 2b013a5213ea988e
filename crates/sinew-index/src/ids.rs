//! Lists of node or edge ids, and what they can be made from.

mod from;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use sinew_storage::internal::{bail, ensure, out_of_range, try_with_capacity};
use sinew_storage::{Error, Result};

use crate::id_buffer::{IdBuffer, NONE};
use crate::lists::{counting, tabulate};

/// A list of node or edge ids. Cloning it is O(1).
///
/// Functions take [`IntoIds`], so you rarely build one yourself; they return ids in this type.
///
/// ```
/// # use sinew_index::Ids;
/// let ids = Ids::from(2..5);
/// assert_eq!(ids, [2, 3, 4]);
/// assert_eq!(ids.iter().sum::<usize>(), 9);
/// assert!(Ids::try_from(vec![1i64, -1]).is_err());
/// ```
#[derive(Clone)]
pub struct Ids(pub(crate) IdsRepr);

#[derive(Clone)]
pub(crate) enum IdsRepr {
    Range(Range<usize>),
    /// Every id is below `bound`, which spares most checks a pass over the list.
    List {
        ids: Arc<IdBuffer>,
        bound: usize,
    },
    /// Holds an id that no graph has. It is kept so that the call it reaches can name the id and its bound.
    TooWide(Arc<[usize]>),
}

/// Anything that gives a list of ids: one `usize`, a range, an array of `usize`, a slice or vector of
/// `usize`, `u32`, `i32` or `i64`, an integer tensor, or [`Ids`].
pub trait IntoIds: sealed::Sealed {
    /// The list; an error if an id is negative.
    fn into_ids(self) -> Result<Ids>;
}

impl<T: TryInto<Ids, Error: Into<Error>>> IntoIds for T {
    fn into_ids(self) -> Result<Ids> {
        self.try_into().map_err(Into::into)
    }
}

mod sealed {
    pub trait Sealed {}
    impl<T: TryInto<super::Ids>> Sealed for T {}
}

impl Ids {
    /// How many ids there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            IdsRepr::Range(range) => range.len(),
            IdsRepr::List { ids, .. } => ids.len(),
            IdsRepr::TooWide(ids) => ids.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The id at `position`, if the list is that long.
    #[inline]
    pub fn get(&self, position: usize) -> Option<usize> {
        match &self.0 {
            IdsRepr::Range(range) => range.clone().nth(position),
            IdsRepr::List { ids, .. } => ids.get(position).map(|&id| id as usize),
            IdsRepr::TooWide(ids) => ids.get(position).copied(),
        }
    }

    /// The ids in order.
    pub fn iter(&self) -> IdsIter {
        self.clone().into_iter()
    }

    /// The ids in a vector.
    ///
    /// # Errors
    /// If they are a range too long to spell out in memory.
    pub fn to_vec(&self) -> Result<Vec<usize>> {
        let mut ids = try_with_capacity(self.len())?;
        ids.extend(self);
        Ok(ids)
    }

    /// A list whose ids the caller knows to be below `bound`.
    pub(crate) fn below(bound: usize, ids: Vec<u32>) -> Self {
        Self::shared(bound, Arc::new(IdBuffer::Growable(ids)))
    }

    /// As [`below`](Self::below), without a copy of ids that are held elsewhere too.
    pub(crate) fn shared(bound: usize, ids: Arc<IdBuffer>) -> Self {
        Self(IdsRepr::List { ids, bound })
    }

    /// Names the first id that is not below `bound`.
    pub(crate) fn check(&self, what: &str, bound: usize) -> Result<()> {
        let culprit = match &self.0 {
            IdsRepr::Range(range) => (range.start.max(bound)..range.end).next(),
            IdsRepr::List { bound: known, .. } if *known <= bound => None,
            IdsRepr::List { ids, .. } => ids.iter().map(|&id| id as usize).find(|&id| id >= bound),
            IdsRepr::TooWide(ids) => ids.iter().copied().find(|&id| id >= bound),
        };
        culprit.map_or(Ok(()), |id| Err(out_of_range(what, id, bound)))
    }

    /// The checked ids as `len` values, a single id repeating; a list is shared, not copied.
    pub(crate) fn to_buffer(&self, what: &str, bound: usize, len: usize) -> Result<Arc<IdBuffer>> {
        self.check(what, bound)?;
        match &self.0 {
            IdsRepr::List { ids, .. } if ids.len() == len => Ok(ids.clone()),
            IdsRepr::Range(range) if range.len() == len => counting(range.start, len),
            _ => {
                let id = checked_ids(self, what, bound)?[0];
                tabulate(len, |_, ids| ids.fill(id))
            }
        }
    }
}

/// How many pairs two lists make, where a list of one id repeats against the other.
pub(crate) fn pair_count(src: &Ids, dst: &Ids) -> Result<usize> {
    match (src.len(), dst.len()) {
        (1, count) | (count, 1) => Ok(count),
        (sources, destinations) => {
            ensure!(
                sources == destinations,
                Shape,
                "{sources} sources do not pair with {destinations} destinations: \
                 give as many of each, or a single one on either side"
            );
            Ok(sources)
        }
    }
}

/// The ids, all below `bound`; `what` is a singular noun for the error, such as "node".
pub fn checked_ids<'a>(ids: &'a Ids, what: &str, bound: usize) -> Result<Cow<'a, [u32]>> {
    ids.check(what, bound)?;
    if let IdsRepr::List { ids, .. } = &ids.0 {
        return Ok(Cow::Borrowed(ids));
    }
    if ids.check(what, NONE as usize).is_err() {
        bail!(Limit, "{what} ids must be below {NONE}");
    }
    let mut listed = try_with_capacity(ids.len())?;
    match &ids.0 {
        IdsRepr::Range(range) => listed.extend(range.clone().map(|id| id as u32)),
        _ => listed.extend(ids.iter().map(|id| id as u32)),
    }
    Ok(Cow::Owned(listed))
}

impl Default for Ids {
    fn default() -> Self {
        Self(IdsRepr::Range(0..0))
    }
}

impl PartialEq for Ids {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (IdsRepr::Range(ours), IdsRepr::Range(theirs)) => ours == theirs,
            (IdsRepr::List { ids: ours, .. }, IdsRepr::List { ids: theirs, .. }) => {
                ours[..] == theirs[..]
            }
            _ => self.iter().eq(other),
        }
    }
}

impl Eq for Ids {}

impl<const N: usize> PartialEq<[usize; N]> for Ids {
    fn eq(&self, other: &[usize; N]) -> bool {
        self.iter().eq(*other)
    }
}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 64;
        let mut list = f.debug_list();
        list.entries(self.iter().take(SHOWN));
        if self.len() > SHOWN {
            list.entry(&format_args!("and {} more", self.len() - SHOWN));
        }
        list.finish()
    }
}

/// The iterator over [`Ids`].
#[derive(Clone, Debug)]
pub struct IdsIter {
    ids: Ids,
    positions: Range<usize>,
}

impl Iterator for IdsIter {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.nth(0)
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<usize> {
        self.ids.get(self.positions.nth(skipped)?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}

impl DoubleEndedIterator for IdsIter {
    fn next_back(&mut self) -> Option<usize> {
        self.ids.get(self.positions.next_back()?)
    }
}

impl ExactSizeIterator for IdsIter {}

impl IntoIterator for Ids {
    type Item = usize;
    type IntoIter = IdsIter;

    fn into_iter(self) -> IdsIter {
        IdsIter {
            positions: 0..self.len(),
            ids: self,
        }
    }
}

impl IntoIterator for &Ids {
    type Item = usize;
    type IntoIter = IdsIter;

    fn into_iter(self) -> IdsIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(ids: impl IntoIds) -> Vec<usize> {
        ids.into_ids().unwrap().to_vec().unwrap()
    }

    fn refusal(ids: impl IntoIds, bound: usize) -> String {
        ids.into_ids()
            .and_then(|ids| checked_ids(&ids, "node", bound).map(drop))
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn id_lists_come_from_slices_ranges_and_single_ids() {
        let lists = [
            list([3, 4]),
            list(vec![3, 4]),
            list(3..5),
            list(3..=4),
            list(&[3u32, 4][..]),
        ];
        assert!(lists.iter().all(|ids| ids == &[3, 4]));
        assert_eq!(
            (list(3), list([]), list(&[7i64][..])),
            (vec![3], vec![], vec![7])
        );
        let long: Vec<usize> = (0..200_000).rev().collect();
        assert_eq!(list(&long), long);
        assert_eq!(
            refusal(&long, 199_999),
            "node 199999 is out of range: the count is 199999"
        );
    }

    #[test]
    fn an_id_out_of_range_is_an_error_that_names_the_id_and_the_bound() {
        assert_eq!(
            refusal([1, 9, 7], 5),
            "node 9 is out of range: the count is 5"
        );
        assert_eq!(
            refusal([1 << 32], 5),
            "node 4294967296 is out of range: the count is 5"
        );
        assert_eq!(
            refusal(2..usize::MAX, 5),
            "node 5 is out of range: the count is 5"
        );
        assert_eq!(
            refusal(usize::MAX, 5),
            format!("node {} is out of range: the count is 5", usize::MAX)
        );
        assert_eq!(
            refusal(vec![0i64, -3], 5),
            "id -3 at position 1 is negative"
        );
        assert_eq!(
            refusal([1 << 32], 1 << 40),
            "node ids must be below 4294967295"
        );
    }
}
