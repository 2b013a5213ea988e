//! Lists of node or edge ids, and what they can be made from.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use sinew_storage::internal::{
    Pooled, bail, ensure, map_pieces, out_of_range, try_filled, try_with_capacity,
};
use sinew_storage::{Error, Result};

use crate::id_buffer::{IdBuffer, NONE};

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
pub struct Ids(pub(crate) Repr);

#[derive(Clone)]
pub(crate) enum Repr {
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
            Repr::Range(range) => range.len(),
            Repr::List { ids, .. } => ids.len(),
            Repr::TooWide(ids) => ids.len(),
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
            Repr::Range(range) => range.clone().nth(position),
            Repr::List { ids, .. } => ids.get(position).map(|&id| id as usize),
            Repr::TooWide(ids) => ids.get(position).copied(),
        }
    }

    /// The ids in order.
    pub fn iter(&self) -> IdsIter {
        self.clone().into_iter()
    }

    /// The ids in a vector. A range is spelled out, so check [`len`](Self::len) first if it came from a file.
    pub fn to_vec(&self) -> Vec<usize> {
        self.iter().collect()
    }

    /// A list whose ids the caller knows to be below `bound`.
    pub(crate) fn below(bound: usize, ids: Vec<u32>) -> Self {
        Self::shared(bound, Arc::new(IdBuffer::Growable(ids)))
    }

    /// As [`below`](Self::below), without a copy of ids that are held elsewhere too.
    pub(crate) fn shared(bound: usize, ids: Arc<IdBuffer>) -> Self {
        Self(Repr::List { ids, bound })
    }

    /// Names the first id that is not below `bound`.
    pub(crate) fn check(&self, what: &str, bound: usize) -> Result<()> {
        let culprit = match &self.0 {
            Repr::Range(range) => (range.start.max(bound)..range.end).next(),
            Repr::List { bound: known, .. } if *known <= bound => None,
            Repr::List { ids, .. } => ids.iter().map(|&id| id as usize).find(|&id| id >= bound),
            Repr::TooWide(ids) => ids.iter().copied().find(|&id| id >= bound),
        };
        culprit.map_or(Ok(()), |id| Err(out_of_range(what, id, bound)))
    }

    /// The checked ids as `len` values, a single id repeating; a list is shared, not copied.
    pub(crate) fn to_buffer(&self, what: &str, bound: usize, len: usize) -> Result<Arc<IdBuffer>> {
        self.check(what, bound)?;
        let ids = match &self.0 {
            Repr::List { ids, .. } if ids.len() == len => return Ok(ids.clone()),
            _ if self.len() == 1 => try_filled(len, checked_ids(self, what, bound)?[0])?,
            _ => checked_ids(self, what, bound)?.into_owned(),
        };
        Ok(Arc::new(IdBuffer::Growable(ids)))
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

/// A list of ids that are held as they are.
pub fn ids_from_u32(ids: Vec<u32>) -> Ids {
    Ids::below(bound_of(&ids), ids)
}

fn bound_of(ids: &[u32]) -> usize {
    ids.iter().copied().max().map_or(0, |id| (id as usize).saturating_add(1))
}

/// The ids, all below `bound`; `what` is a singular noun for the error, such as "node".
pub fn checked_ids<'a>(ids: &'a Ids, what: &str, bound: usize) -> Result<Cow<'a, [u32]>> {
    ids.check(what, bound)?;
    if let Repr::List { ids, .. } = &ids.0 {
        return Ok(Cow::Borrowed(ids));
    }
    if ids.check(what, NONE as usize).is_err() {
        bail!(Limit, "{what} ids must be below {NONE}");
    }
    let mut listed = try_with_capacity(ids.len())?;
    match &ids.0 {
        Repr::Range(range) => listed.extend(range.clone().map(|id| id as u32)),
        _ => listed.extend(ids.iter().map(|id| id as u32)),
    }
    Ok(Cow::Owned(listed))
}

/// Copies ids to 32 bits each; `None` if one does not fit, which a negative one never does once widened.
fn narrow<T: Copy + Sync>(ids: &[T], widen: impl Fn(T) -> u64 + Sync) -> Option<Ids> {
    const PIECE: usize = 1 << 16;
    // Two plain loops vectorise; the second finds the piece in the cache.
    let copy = |(from, to): (&[T], &mut [u32])| {
        let mut all_bits = 0;
        for (&id, narrow) in from.iter().zip(&mut *to) {
            all_bits |= widen(id);
            *narrow = widen(id) as u32;
        }
        u32::try_from(all_bits).ok().map(|_| bound_of(to))
    };
    let (buffer, bound) = match (ids.len() > PIECE).then(|| Pooled::dirty(ids.len())) {
        Some(Ok(mut buffer)) => {
            let bounds = map_pieces(ids.len(), ids.chunks(PIECE).zip(buffer.chunks_mut(PIECE)), copy);
            (IdBuffer::Pooled(buffer), bounds.into_iter().try_fold(0, |all, bound| Some(bound?.max(all)))?)
        }
        _ => {
            let mut buffer = vec![0; ids.len()];
            let bound = copy((ids, &mut buffer))?;
            (IdBuffer::Growable(buffer), bound)
        }
    };
    Some(Ids::shared(bound, Arc::new(buffer)))
}

fn from_signed<T: Copy + Sync + Into<i64>>(ids: &[T]) -> Result<Ids> {
    if let Some(ids) = narrow(ids, |id| id.into() as u64) {
        return Ok(ids);
    }
    let unsigned = |(position, &id): (usize, &T)| {
        let id = id.into();
        ensure!(id >= 0, OutOfRange, "id {id} at position {position} is negative");
        Ok(usize::try_from(id).unwrap_or(usize::MAX))
    };
    ids.iter().enumerate().map(unsigned).collect()
}

impl From<&[usize]> for Ids {
    fn from(ids: &[usize]) -> Self {
        narrow(ids, |id| id as u64).unwrap_or_else(|| Self(Repr::TooWide(ids.into())))
    }
}

impl From<&[u32]> for Ids {
    fn from(ids: &[u32]) -> Self {
        narrow(ids, u64::from).expect("32 bits fit in 32 bits")
    }
}

impl From<Vec<u32>> for Ids {
    fn from(ids: Vec<u32>) -> Self {
        ids_from_u32(ids)
    }
}

macro_rules! through_slice {
    ($($list:ty $(where $len:ident)?),*) => {$(
        impl$(<const $len: usize>)? From<$list> for Ids {
            fn from(ids: $list) -> Self {
                Self::from(&ids[..])
            }
        }
    )*};
}
through_slice!(Vec<usize>, &Vec<usize>, &Vec<u32>, [usize; N] where N, &[usize; N] where N);

// `i32` is here because `vec![0, 1]` falls back to it.
macro_rules! signed {
    ($($list:ty),*) => {$(
        impl TryFrom<$list> for Ids {
            type Error = Error;

            fn try_from(ids: $list) -> Result<Self> {
                from_signed(&ids[..])
            }
        }
    )*};
}
signed!(&[i64], Vec<i64>, &Vec<i64>, &[i32], Vec<i32>, &Vec<i32>);

impl From<usize> for Ids {
    fn from(id: usize) -> Self {
        Self::from(id..=id)
    }
}

impl From<Range<usize>> for Ids {
    fn from(range: Range<usize>) -> Self {
        Self(Repr::Range(if range.is_empty() { 0..0 } else { range }))
    }
}

impl From<RangeInclusive<usize>> for Ids {
    fn from(range: RangeInclusive<usize>) -> Self {
        match (*range.start(), *range.end()) {
            _ if range.is_empty() => Self::default(),
            (usize::MAX, _) => Self::from([usize::MAX]),
            // A range that loses `usize::MAX` here is past every bound without it.
            (first, last) => Self::from(first..last.saturating_add(1)),
        }
    }
}

impl From<&Ids> for Ids {
    fn from(ids: &Ids) -> Self {
        ids.clone()
    }
}

impl FromIterator<usize> for Ids {
    fn from_iter<I: IntoIterator<Item = usize>>(ids: I) -> Self {
        Self::from(Vec::from_iter(ids))
    }
}

impl Default for Ids {
    fn default() -> Self {
        Self(Repr::Range(0..0))
    }
}

impl PartialEq for Ids {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Range(ours), Repr::Range(theirs)) => ours == theirs,
            (Repr::List { ids: ours, .. }, Repr::List { ids: theirs, .. }) => ours[..] == theirs[..],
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
        IdsIter { positions: 0..self.len(), ids: self }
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
        ids.into_ids().unwrap().to_vec()
    }

    fn refusal(ids: impl IntoIds, bound: usize) -> String {
        ids.into_ids().and_then(|ids| checked_ids(&ids, "node", bound).map(drop)).unwrap_err().to_string()
    }

    #[test]
    fn id_lists_come_from_slices_ranges_and_single_ids() {
        let lists = [list([3, 4]), list(vec![3, 4]), list(3..5), list(3..=4), list(&[3u32, 4][..])];
        assert!(lists.iter().all(|ids| ids == &[3, 4]));
        assert_eq!((list(3), list([]), list(&[7i64][..])), (vec![3], vec![], vec![7]));
        let long: Vec<usize> = (0..200_000).rev().collect();
        assert_eq!(list(&long), long);
        assert_eq!(refusal(&long, 199_999), "node 199999 is out of range: the count is 199999");
    }

    #[test]
    fn an_id_out_of_range_is_an_error_that_names_the_id_and_the_bound() {
        assert_eq!(refusal([1, 9, 7], 5), "node 9 is out of range: the count is 5");
        assert_eq!(refusal([1 << 32], 5), "node 4294967296 is out of range: the count is 5");
        assert_eq!(refusal(2..usize::MAX, 5), "node 5 is out of range: the count is 5");
        assert_eq!(refusal(usize::MAX, 5), format!("node {} is out of range: the count is 5", usize::MAX));
        assert_eq!(refusal(vec![0i64, -3], 5), "id -3 at position 1 is negative");
        assert_eq!(refusal([1 << 32], 1 << 40), "node ids must be below 4294967295");
    }
}
