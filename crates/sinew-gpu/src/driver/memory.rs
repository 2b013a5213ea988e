//! Arrays of 32-bit words on the device, and the pool of buffers that they take turns in.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sinew_storage::Result;
use sinew_storage::internal::ensure;

use super::{Gpu, lock, out_of_memory};

/// The bytes in a word.
pub(crate) const WORD: usize = 4;
/// Shaders count in 32 bits, and a dispatch may start a few more threads than there are elements.
const MAX_WORDS: usize = u32::MAX as usize - (1 << 24);
/// Smaller buffers are all made this size, so that any of them serves.
const MIN_BUFFER_BYTES: usize = 256;
/// A buffer that so many submissions have not needed is freed. A training step takes far fewer.
const MAX_IDLE_BATCHES: u64 = 256;

/// What a shader reads a word as. A `bool` is the float 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    Float,
    Index,
}

/// A run of words in the device's memory. Cloning shares them.
#[derive(Clone)]
pub(crate) struct Words {
    allocation: Arc<Allocation>,
    range: Range<usize>,
    pub(crate) word: Word,
}

struct Allocation {
    gpu: &'static Gpu,
    /// Each but the last holds `shard_len` words.
    shards: Vec<wgpu::Buffer>,
}

impl Drop for Allocation {
    /// Kernels run in order, so a later one can have these buffers before the earlier ones have run.
    fn drop(&mut self) {
        let mut pool = lock(&self.gpu.pool);
        self.shards.drain(..).for_each(|buffer| pool.give(buffer));
    }
}

impl Words {
    pub(crate) fn len(&self) -> usize {
        self.range.len()
    }

    pub(crate) fn slice(&self, part: Range<usize>) -> Self {
        Self {
            range: self.range.start + part.start..self.range.start + part.end,
            ..self.clone()
        }
    }

    /// Whether both are the same words in memory.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation) && self.range == other.range
    }

    pub(crate) fn shard_len(&self) -> usize {
        self.allocation.gpu.shard_len
    }

    /// Where the first word is in its shard.
    pub(crate) fn start(&self) -> usize {
        self.range.start % self.shard_len()
    }

    pub(crate) fn num_shards(&self) -> usize {
        self.shards().len()
    }

    /// The buffers that hold these words, each with its part of them.
    pub(super) fn shards(&self) -> impl ExactSizeIterator<Item = (&wgpu::Buffer, Range<usize>)> {
        let len = self.shard_len();
        let Range { start, end } = self.range;
        let shards = if start == end {
            0..0
        } else {
            start / len..end.div_ceil(len)
        };
        shards.map(move |shard| {
            let base = shard * len;
            let own = start.max(base) - base..end.min(base + len) - base;
            (&self.allocation.shards[shard], own)
        })
    }
}

pub(super) struct Pool {
    /// By size, the buffers that no array has, each with the batch in which it was last held. The latest is last.
    idle: BTreeMap<usize, Vec<(u64, wgpu::Buffer)>>,
    /// The bytes of all buffers, idle or not.
    bytes: usize,
    limit: usize,
    /// The number of the batch that is being filled.
    batch: u64,
}

impl Pool {
    pub(super) fn new(limit: Option<usize>) -> Self {
        Self {
            idle: BTreeMap::new(),
            bytes: 0,
            limit: limit.unwrap_or(usize::MAX),
            batch: 0,
        }
    }

    fn give(&mut self, buffer: wgpu::Buffer) {
        let same_size = self.idle.entry(buffer.size() as usize).or_default();
        same_size.push((self.batch, buffer));
    }

    /// An idle buffer of at least `bytes`, and at most half as much again.
    ///
    /// An upload is carried out before the kernels of its batch, so it cannot have a buffer that they may use.
    fn take(&mut self, bytes: usize, is_upload: bool) -> Option<wgpu::Buffer> {
        let batch = self.batch;
        let is_free = |(held_in, _): &(u64, _)| !is_upload || *held_in < batch;
        let mut sizes = self.idle.range_mut(bytes..=bytes + bytes / 2);
        sizes.find_map(|(_, buffers)| Some(buffers.remove(buffers.iter().rposition(is_free)?).1))
    }

    /// Frees the idle buffers that were last held before `batch`.
    fn release(&mut self, batch: u64) {
        self.idle.retain(|size, buffers| {
            let old = buffers.partition_point(|(held_in, _)| *held_in < batch);
            self.bytes -= size * buffers.drain(..old).len();
            !buffers.is_empty()
        });
    }

    pub(super) fn start_batch(&mut self) {
        self.batch += 1;
        self.release(self.batch.saturating_sub(MAX_IDLE_BATCHES));
    }
}

/// Sizes go up in sixteenths of a power of two, so that batches of similar sizes can have the same buffers.
fn size_class(bytes: usize) -> usize {
    let bytes = bytes.max(MIN_BUFFER_BYTES);
    bytes.next_multiple_of(1 << (bytes.ilog2() - 4))
}

impl Gpu {
    /// `len` arbitrary words, for kernels that write them all.
    pub(crate) fn allocate(&'static self, word: Word, len: usize) -> Result<Words> {
        self.allocate_shards(word, len, false)
    }

    pub(super) fn allocate_for_upload(&'static self, word: Word, len: usize) -> Result<Words> {
        self.allocate_shards(word, len, true)
    }

    fn allocate_shards(&'static self, word: Word, len: usize, is_upload: bool) -> Result<Words> {
        self.check()?;
        ensure!(
            len <= MAX_WORDS,
            Limit,
            "a tensor on a GPU has at most {MAX_WORDS} elements, not {len}; use smaller batches, or the cpu"
        );
        let mut allocation = Allocation {
            gpu: self,
            shards: Vec::new(),
        };
        for start in (0..len).step_by(self.shard_len) {
            let bytes = size_class(self.shard_len.min(len - start) * WORD);
            allocation.shards.push(self.buffer(bytes, is_upload)?);
        }
        Ok(Words {
            allocation: Arc::new(allocation),
            range: 0..len,
            word,
        })
    }

    fn buffer(&self, bytes: usize, is_upload: bool) -> Result<wgpu::Buffer> {
        let idle = lock(&self.pool).take(bytes, is_upload);
        if let Some(buffer) = idle.or_else(|| self.new_buffer(bytes)) {
            return Ok(buffer);
        }
        // The driver frees a buffer only once the kernels that use it have run.
        lock(&self.pool).release(u64::MAX);
        self.finish()?;
        self.new_buffer(bytes).ok_or_else(|| {
            let held = lock(&self.pool).bytes;
            let cause = format_args!("{bytes} more bytes are needed beside the {held} in use");
            out_of_memory(&self.name, cause)
        })
    }

    fn new_buffer(&self, bytes: usize) -> Option<wgpu::Buffer> {
        use wgpu::BufferUsages as Usage;
        let mut pool = lock(&self.pool);
        if bytes > pool.limit - pool.bytes {
            return None;
        }
        let buffer = self.if_memory_allows(|| {
            self.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: bytes as u64,
                usage: Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
                mapped_at_creation: false,
            })
        })?;
        pool.bytes += bytes;
        let peak = &self.counters.peak_bytes;
        peak.fetch_max(pool.bytes, Ordering::Relaxed);
        Some(buffer)
    }
}
