//! What lists of ids are made from.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result};

use super::{Ids, IdsRepr};
use crate::id_buffer::IdBuffer;
use crate::pieces::{map_pieces, piece_len};

/// Up to this many ids, cutting them into pieces would cost more than the loop.
const MAX_UNSPLIT: usize = 1 << 16;

fn bound_of(ids: &[u32]) -> usize {
    ids.iter()
        .copied()
        .max()
        .map_or(0, |id| (id as usize).saturating_add(1))
}

fn bound_in_pieces(ids: &[u32]) -> usize {
    if ids.len() <= MAX_UNSPLIT {
        return bound_of(ids);
    }
    map_pieces(ids.len(), ids.chunks(piece_len(ids.len())), bound_of)
        .into_iter()
        .fold(0, usize::max)
}

/// Copies ids to 32 bits each; `None` if one does not fit, which a negative one never does once widened.
fn narrow<T: Copy + Sync>(ids: &[T], widen: impl Fn(T) -> u64 + Sync) -> Option<Ids> {
    // Copying and finding the bound are separate loops, so that both vectorise.
    let copy = |(from, to): (&[T], &mut [u32])| {
        let mut all_bits = 0;
        for (&id, narrow) in from.iter().zip(&mut *to) {
            all_bits |= widen(id);
            *narrow = widen(id) as u32;
        }
        u32::try_from(all_bits).ok().map(|_| bound_of(to))
    };
    // `From` cannot fail, and the copy is no larger than what the caller holds.
    let mut buffer =
        IdBuffer::dirty(ids.len()).unwrap_or_else(|_| IdBuffer::Growable(vec![0; ids.len()]));
    let bound = if ids.len() <= MAX_UNSPLIT {
        copy((ids, &mut buffer))?
    } else {
        let piece = piece_len(ids.len());
        let bounds = map_pieces(
            ids.len(),
            ids.chunks(piece).zip(buffer.chunks_mut(piece)),
            copy,
        );
        bounds
            .into_iter()
            .try_fold(0, |all, bound| Some(bound?.max(all)))?
    };
    Some(Ids::shared(bound, Arc::new(buffer)))
}

fn from_signed<T: Copy + Sync + Into<i64>>(ids: &[T]) -> Result<Ids> {
    if let Some(ids) = narrow(ids, |id| id.into() as u64) {
        return Ok(ids);
    }
    let unsigned = |(position, &id): (usize, &T)| {
        let id = id.into();
        ensure!(
            id >= 0,
            OutOfRange,
            "id {id} at position {position} is negative"
        );
        Ok(usize::try_from(id).unwrap_or(usize::MAX))
    };
    ids.iter().enumerate().map(unsigned).collect()
}

impl From<&[usize]> for Ids {
    fn from(ids: &[usize]) -> Self {
        narrow(ids, |id| id as u64).unwrap_or_else(|| Self(IdsRepr::TooWide(ids.into())))
    }
}

impl From<&[u32]> for Ids {
    fn from(ids: &[u32]) -> Self {
        narrow(ids, u64::from).expect("32 bits fit in 32 bits")
    }
}

impl From<Vec<u32>> for Ids {
    fn from(ids: Vec<u32>) -> Self {
        Self::below(bound_in_pieces(&ids), ids)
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
        Self(IdsRepr::Range(if range.is_empty() { 0..0 } else { range }))
    }
}

impl From<RangeInclusive<usize>> for Ids {
    fn from(range: RangeInclusive<usize>) -> Self {
        match (*range.start(), *range.end()) {
            _ if range.is_empty() => Self::default(),
            (usize::MAX, _) => Self::from([usize::MAX]),
            // Saturating drops the id `usize::MAX`. The range is out of bounds for every graph with or without it.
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
