//! Reading and writing at listed positions.

use std::sync::atomic::{AtomicBool, Ordering};

use sinew_kernel::Reduction;
use sinew_storage::internal::{Array, Pooled, for_each, map_pieces, out_of_range, prefetch};
use sinew_storage::{DType, Result};

use crate::arithmetic::{Arithmetic, widened, with_working_type};
use crate::convert::convert;
use crate::memory::CACHE_LINE;
use crate::reduce::with_combiner;
use crate::rows::copy_runs;

const IDS_PER_PIECE: usize = 1 << 14;
const BLOCK_BYTES: usize = 1 << 16;
/// What finding a run by its index costs, in bytes copied.
const BYTES_PER_INDEX: usize = 128;
/// The most parts that the target of a scatter, and its indices, are cut into.
const MAX_OWNERS: usize = 128;

/// Integers of any type as `i64`.
pub(crate) fn signed_ids(ids: &Array) -> Result<Array> {
    if ids.dtype() == DType::U64
        && let Some(id) = ids
            .data::<u64>()
            .iter()
            .find(|&&id| i64::try_from(id).is_err())
    {
        return Err(out_of_range("index", id, isize::MAX as usize));
    }
    convert(ids, DType::I64)
}

/// Sets `out` to the positions below `bound` that `ids` name. Negative ones count from the end.
fn write_positions<P: Send>(
    ids: &Array,
    bound: usize,
    out: &mut [P],
    cast: impl Fn(u64) -> P + Sync,
) -> Result<()> {
    let ids = signed_ids(ids)?;
    let ids = ids.data::<i64>();
    let wrap = |id: i64| id.wrapping_add(if id < 0 { bound as i64 } else { 0 }) as u64;
    let has_stray = AtomicBool::new(false);
    for_each(
        ids.len(),
        ids.chunks(IDS_PER_PIECE).zip(out.chunks_mut(IDS_PER_PIECE)),
        |(ids, out)| {
            let mut all_fit = true;
            for (out, &id) in out.iter_mut().zip(ids) {
                all_fit &= wrap(id) < bound as u64;
                *out = cast(wrap(id));
            }
            has_stray.fetch_or(!all_fit, Ordering::Relaxed);
        },
    );
    let stray = has_stray
        .into_inner()
        .then(|| ids.iter().find(|&&id| wrap(id) >= bound as u64));
    stray
        .flatten()
        .map_or(Ok(()), |id| Err(out_of_range("index", id, bound)))
}

fn positions(ids: &Array, bound: usize) -> Result<Pooled<usize>> {
    let mut positions = Pooled::dirty(ids.len())?;
    write_positions(ids, bound, &mut positions, |position| position as usize)?;
    Ok(positions)
}

/// The positions that `ids` name, as `i64` or `u32`.
pub(crate) fn positions_array(ids: &Array, bound: usize, dtype: DType) -> Result<Array> {
    let mut out = Array::dirty(dtype, ids.dims())?;
    match dtype {
        DType::U32 => write_positions(ids, bound, out.data_mut(), |position| position as u32)?,
        _ => write_positions(ids, bound, out.data_mut(), |position| position)?,
    }
    Ok(out)
}

/// The number of elements at one position of `axis`, within one position of the axes before it.
fn run_len(x: &Array, axis: usize) -> usize {
    x.dims()[axis + 1..].iter().product()
}

/// The slices of `x` at `ids` along `axis`, as `dims`.
pub(crate) fn gather(x: &Array, axis: usize, ids: &Array, dims: &[usize]) -> Result<Array> {
    let ids = positions(ids, x.dims()[axis])?;
    let mut out = Array::dirty(x.dtype(), dims)?;
    if out.is_empty() {
        return Ok(out);
    }
    let len = run_len(x, axis) * x.dtype().size();
    let runs = out.len() / run_len(x, axis);
    let per_block = BLOCK_BYTES.div_ceil(len + BYTES_PER_INDEX);
    let groups = x
        .data::<u8>()
        .chunks(x.dims()[axis] * len)
        .zip(out.data_mut::<u8>().chunks_mut(ids.len() * len));
    let blocks = groups.flat_map(|(from, out)| {
        ids.chunks(per_block)
            .zip(out.chunks_mut(per_block * len))
            .map(move |(ids, out)| (from, ids, out))
    });
    let ahead = (4096 / len).clamp(2, 32);
    for_each(
        runs * (len + BYTES_PER_INDEX) / 4,
        blocks,
        |(from, ids, out)| {
            let start = |run: usize| {
                if let Some(later) = ids.get(run + ahead) {
                    (0..len.min(1024))
                        .step_by(CACHE_LINE)
                        .for_each(|at| prefetch(from, later * len + at));
                }
                ids[run] * len
            };
            copy_runs(from, start, out, len, len, ids.len());
        },
    );
    Ok(out)
}

/// Calls `write` with each run of `target` that `ids` names, and its run of `values`, in the order of `ids`.
/// Each piece of work owns some positions, so that order holds at any number of threads.
fn write_runs<T: Send + Sync>(
    target: &mut [T],
    size: usize,
    ids: &[usize],
    values: &[T],
    len: usize,
    write: impl Fn(&mut [T], &[T]) + Sync,
) -> Result<()> {
    let groups = target
        .chunks_mut(size * len)
        .zip(values.chunks(ids.len() * len));
    let cost = len * size_of::<T>() + BYTES_PER_INDEX;
    let work = values.len() / len * cost / 4;
    let owners = (ids.len() * cost / (4 * BLOCK_BYTES)).min(MAX_OWNERS);
    if owners < 2 {
        for_each(work, groups, |(target, values)| {
            for (&id, value) in ids.iter().zip(values.chunks_exact(len)) {
                write(&mut target[id * len..][..len], value);
            }
        });
        return Ok(());
    }
    let shift = size
        .div_ceil(owners.next_power_of_two())
        .next_power_of_two()
        .ilog2();
    let mut order = Pooled::dirty(ids.len())?;
    let per_block = ids.len().div_ceil(owners);
    let blocks = ids
        .chunks(per_block)
        .zip(order.chunks_mut(per_block))
        .enumerate();
    let sorted = map_pieces(8 * ids.len(), blocks, |(block, (ids, order))| {
        (sort_by_owner(ids, shift, block * per_block, order), &*order)
    });
    let pieces = groups.flat_map(|(target, values)| {
        target
            .chunks_mut(len << shift)
            .enumerate()
            .map(move |(owner, owned)| (owner, owned, values))
    });
    for_each(work, pieces, |(owner, owned, values)| {
        for &at in sorted
            .iter()
            .flat_map(|(starts, order)| &order[starts[owner]..starts[owner + 1]])
        {
            write(
                &mut owned[(ids[at] - (owner << shift)) * len..][..len],
                &values[at * len..][..len],
            );
        }
    });
    Ok(())
}

/// Sorts the positions of `ids`, counted from `first`, stably by `id >> shift`. Returns where each owner's start.
fn sort_by_owner(
    ids: &[usize],
    shift: u32,
    first: usize,
    order: &mut [usize],
) -> [usize; MAX_OWNERS + 1] {
    let mut starts = [0; MAX_OWNERS + 1];
    ids.iter().for_each(|&id| starts[(id >> shift) + 1] += 1);
    (0..MAX_OWNERS).for_each(|owner| starts[owner + 1] += starts[owner]);
    let mut next = starts;
    for (at, &id) in (first..).zip(ids) {
        order[next[id >> shift]] = at;
        next[id >> shift] += 1;
    }
    starts
}

/// Writes `values` into `target` at `ids` along `axis`, replacing or else combining by `reduction`.
/// `target` is copied first if it is shared, and is unchanged on failure.
pub(crate) fn scatter(
    target: &mut Array,
    axis: usize,
    ids: &Array,
    values: &Array,
    reduction: Option<Reduction>,
) -> Result<()> {
    let ids = positions(ids, target.dims()[axis])?;
    scatter_at(target, axis, &ids, values, reduction)
}

fn scatter_at(
    target: &mut Array,
    axis: usize,
    ids: &[usize],
    values: &Array,
    reduction: Option<Reduction>,
) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let dtype = target.dtype();
    let size = target.dims()[axis];
    let len = run_len(target, axis);
    let Some(reduction) = reduction else {
        target.make_unique()?;
        let bytes = len * dtype.size();
        return write_runs::<u8>(
            target.data_mut(),
            size,
            ids,
            values.data(),
            bytes,
            <[u8]>::copy_from_slice,
        );
    };
    let values = widened(values)?;
    if values.dtype() != dtype {
        let mut wide = widened(target)?.into_owned();
        scatter_at(&mut wide, axis, ids, &values, Some(reduction))?;
        *target = convert(&wide, dtype)?;
        return Ok(());
    }
    target.make_unique()?;
    with_working_type!(dtype, T => {
        let write: fn(&mut [T], &[T]) = with_combiner!(reduction, combine => |old, new| {
            old.iter_mut().zip(new).for_each(|(old, &new)| *old = combine(*old, new));
        });
        write_runs(target.data_mut(), size, ids, values.data(), len, write)
    })
}

/// Steps `coordinates` to the next element of a row-major array of `dims`.
fn advance(coordinates: &mut [usize], dims: &[usize]) {
    for (coordinate, &size) in coordinates.iter_mut().zip(dims).rev() {
        *coordinate += 1;
        if *coordinate < size {
            return;
        }
        *coordinate = 0;
    }
}

/// For each of `ids`, the position in a flattened array of `dims` that has that id on `axis`, and the id's
/// own coordinates elsewhere.
pub(crate) fn flat_index(dims: &[usize], axis: usize, ids: &Array) -> Result<Array> {
    let mut out = Array::dirty(DType::I64, ids.dims())?;
    let mut coordinates = vec![0; dims.len()];
    for (out, &id) in out
        .data_mut::<i64>()
        .iter_mut()
        .zip(positions(ids, dims[axis])?.iter())
    {
        let place = |at: usize| if at == axis { id } else { coordinates[at] };
        *out = dims
            .iter()
            .enumerate()
            .fold(0, |flat, (at, size)| flat * size + place(at)) as i64;
        advance(&mut coordinates, ids.dims());
    }
    Ok(out)
}

/// The coordinates of the elements that are not 0, as `i64 [count, rank]`.
pub(crate) fn nonzero(x: &Array) -> Result<Array> {
    let flags = convert(x, DType::Bool)?;
    let rank = x.dims().len();
    let count = flags.data::<u8>().iter().filter(|&&flag| flag != 0).count();
    let mut out = Array::dirty(DType::I64, &[count, rank])?;
    let found = flags
        .data::<u8>()
        .iter()
        .enumerate()
        .filter(|(_, flag)| **flag != 0);
    for (coordinates, (mut flat, _)) in out
        .data_mut::<i64>()
        .chunks_exact_mut(rank.max(1))
        .zip(found)
    {
        for (coordinate, size) in coordinates.iter_mut().zip(x.dims()).skip(1).rev() {
            *coordinate = (flat % size) as i64;
            flat /= size;
        }
        coordinates[0] = flat as i64;
    }
    Ok(out)
}
