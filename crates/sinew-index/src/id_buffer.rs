//! The memory behind every list of ids.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, error, try_with_capacity};

/// No node or edge has this id, so it can mark an absence.
pub(crate) const NONE: u32 = u32::MAX;

/// Ids in a vector, which can grow, or in pooled memory, which costs no page faults.
#[derive(Debug)]
pub(crate) enum IdBuffer {
    Growable(Vec<u32>),
    Pooled(Pooled<u32>),
}

impl IdBuffer {
    /// `len` arbitrary ids, for a caller that overwrites them all.
    pub(crate) fn dirty(len: usize) -> Result<Self> {
        // Below this, a plain allocation costs less than a trip to the pool.
        const MAX_UNPOOLED: usize = 1 << 12;
        Ok(if len <= MAX_UNPOOLED {
            Self::Growable(vec![0; len])
        } else {
            Self::Pooled(Pooled::dirty(len)?)
        })
    }

    /// Makes room for `more` ids in `shared`, which moves to a vector of its own unless it is one.
    pub(crate) fn reserve(shared: &mut Arc<Self>, more: usize) -> Result<&mut Vec<u32>> {
        if !matches!(Arc::get_mut(shared), Some(Self::Growable(_))) {
            let mut copy = try_with_capacity(shared.len() + more)?;
            copy.extend_from_slice(shared);
            *shared = Self::Growable(copy).into();
        }
        let Some(Self::Growable(ids)) = Arc::get_mut(shared) else {
            unreachable!("the buffer was just made unique and growable")
        };
        ids.try_reserve(more)
            .map_err(|_| error!(OutOfMemory, "cannot allocate {more} more ids"))?;
        Ok(ids)
    }
}

impl Deref for IdBuffer {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        match self {
            Self::Growable(ids) => ids,
            Self::Pooled(ids) => ids,
        }
    }
}

impl DerefMut for IdBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u32] {
        match self {
            Self::Growable(ids) => ids,
            Self::Pooled(ids) => ids,
        }
    }
}

/// Cuts the next `len` values off an output that is being shared out.
#[inline]
pub(crate) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len)
        .expect("the counts add up to the length")
}
