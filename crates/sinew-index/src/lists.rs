//! Lists of ids that are made from others, on all threads.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::try_filled;

use crate::id_buffer::{IdBuffer, take};
use crate::pieces::{fill_pieces, for_each, map_pieces, piece_len};

/// `len` ids. `fill` gets each piece and the position at which it starts.
pub(crate) fn tabulate(
    len: usize,
    fill: impl Fn(usize, &mut [u32]) + Sync,
) -> Result<Arc<IdBuffer>> {
    let mut ids = IdBuffer::dirty(len)?;
    fill_pieces(&mut ids, fill);
    Ok(Arc::new(ids))
}

/// `len` ids that count up from `first`.
pub(crate) fn counting(first: usize, len: usize) -> Result<Arc<IdBuffer>> {
    tabulate(len, |start, ids| {
        ids.iter_mut()
            .zip(first + start..)
            .for_each(|(id, next)| *id = next as u32)
    })
}

/// What `all` holds at each of `positions`.
pub(crate) fn gather(all: &[u32], positions: &[u32]) -> Result<Arc<IdBuffer>> {
    tabulate(positions.len(), |start, ids| {
        ids.iter_mut()
            .zip(&positions[start..])
            .for_each(|(id, &position)| *id = all[position as usize]);
    })
}

/// The lists one after the other, each with its number added to its ids.
pub(crate) fn concat(lists: &[(&[u32], u32)]) -> Result<Arc<IdBuffer>> {
    let mut starts = vec![0];
    lists
        .iter()
        .enumerate()
        .for_each(|(at, (list, _))| starts.push(starts[at] + list.len()));
    tabulate(starts[lists.len()], |start, mut rest| {
        let first = starts.partition_point(|&other| other <= start) - 1;
        let mut skipped = start - starts[first];
        for &(list, shift) in &lists[first..] {
            let list = &list[std::mem::take(&mut skipped)..];
            let len = list.len().min(rest.len());
            take(&mut rest, len)
                .iter_mut()
                .zip(list)
                .for_each(|(id, old)| *id = old + shift);
            if rest.is_empty() {
                break;
            }
        }
    })
}

/// The ids below `bound` that pass, ascending.
pub(crate) fn ids_where(
    bound: usize,
    passes: impl Fn(usize) -> bool + Sync,
) -> Result<Arc<IdBuffer>> {
    let piece = piece_len(bound);
    let passing =
        |start: usize| (start..bound.min(start.saturating_add(piece))).filter(|&id| passes(id));
    let counts = map_pieces(bound, (0..bound).step_by(piece), |start| {
        passing(start).count()
    });
    let mut ids = IdBuffer::dirty(counts.iter().sum())?;
    let mut rest = &mut *ids;
    let outputs = counts
        .iter()
        .map(|&count| take(&mut rest, count))
        .enumerate();
    for_each(bound, outputs, |(at, output)| {
        output
            .iter_mut()
            .zip(passing(at * piece))
            .for_each(|(slot, id)| *slot = id as u32);
    });
    Ok(Arc::new(ids))
}

/// The ids below `bound` that are not listed, ascending.
pub(crate) fn all_but(bound: usize, listed: &[u32]) -> Result<Arc<IdBuffer>> {
    let mut is_listed = try_filled(bound, false)?;
    listed.iter().for_each(|&id| is_listed[id as usize] = true);
    ids_where(bound, |id| !is_listed[id])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_right_across_pieces() {
        let all = counting(5, 3000).unwrap();
        assert!(all.iter().copied().eq(5..3005));
        let thirds = ids_where(3000, |id| id % 3 == 0 && !(500..1600).contains(&id)).unwrap();
        assert!(
            thirds
                .iter()
                .copied()
                .eq((0..500).step_by(3).chain((1602..3000).step_by(3)))
        );
        assert!(
            gather(&all, &thirds)
                .unwrap()
                .iter()
                .copied()
                .eq(thirds.iter().map(|id| id + 5))
        );

        let parts: [(&[u32], u32); 6] = [
            (&[], 9),
            (&all[..512], 0),
            (&[], 9),
            (&all, 1),
            (&all[..7], 100),
            (&[], 9),
        ];
        let shifted = parts
            .iter()
            .flat_map(|&(list, shift)| list.iter().map(move |id| id + shift));
        assert!(concat(&parts).unwrap().iter().copied().eq(shifted));
    }
}
