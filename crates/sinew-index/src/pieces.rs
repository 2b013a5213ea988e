//! How loops over all nodes or edges are cut for threads.

#[cfg(not(test))]
pub(crate) use sinew_storage::internal::{for_each, for_each_with, map_pieces};

#[cfg(test)]
pub(crate) use self::tests::{for_each, for_each_with, map_pieces};

/// The length of a piece of work among `len` items: a power of two. 256 pieces keep any number of threads evenly
/// busy. Under 2⁹ items a piece is not worth handing out, and over 2¹⁶ it leaves the cache.
pub(crate) fn piece_len(len: usize) -> usize {
    1 << (len / 256).clamp(1 << 9, 1 << 16).ilog2()
}

/// Calls `fill` with each piece of `output` and the position at which it starts.
pub(crate) fn fill_pieces<T: Send>(output: &mut [T], fill: impl Fn(usize, &mut [T]) + Sync) {
    let len = output.len();
    let piece = piece_len(output.len());
    for_each(
        2 * len,
        output.chunks_mut(piece).enumerate(),
        |(at, output)| fill(at * piece, output),
    );
}

#[cfg(test)]
mod tests;
