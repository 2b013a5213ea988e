//! Arrays of random numbers. Each block has a stream of its own, so threads do not change them.

use sinew_storage::internal::{Array, Stream, for_each};
use sinew_storage::{DType, Result};

const BLOCK: usize = 4096;

fn fill(dims: &[usize], key: u64, draw: impl Fn(&mut Stream) -> f32 + Sync) -> Result<Array> {
    let mut out = Array::dirty(DType::F32, dims)?;
    for_each(
        out.len() * 8,
        out.data_mut::<f32>().chunks_mut(BLOCK).zip(0..),
        |(block, counter)| {
            let mut stream = Stream::new(key, counter);
            block.fill_with(|| draw(&mut stream));
        },
    );
    Ok(out)
}

/// `f32` numbers from 0 up to but not including 1.
pub(crate) fn uniform(dims: &[usize], key: u64) -> Result<Array> {
    fill(dims, key, |stream| {
        (stream.next_u64() >> 40) as f32 / (1 << 24) as f32
    })
}

/// `f32` numbers from the standard normal distribution.
pub(crate) fn normal(dims: &[usize], key: u64) -> Result<Array> {
    fill(dims, key, |stream| stream.normal() as f32)
}
