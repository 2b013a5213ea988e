//! Moving elements without looking at them: broadcast, transpose, slice and concat.

use bytemuck::Pod;
use sinew_kernel::View;
use sinew_storage::Result;
use sinew_storage::internal::{Array, Dims, for_each};

use crate::rows::copy_strided;
use crate::strided;

const BLOCK: usize = 1 << 14;

/// The elements of `view` into `x`, as an array of their own.
pub(crate) fn materialise(x: &Array, view: &View) -> Result<Array> {
    fn read<T: Pod + Send + Sync>(x: &Array, view: &View, out: &mut Array) {
        let work = out.len();
        let blocks = out.data_mut::<T>().chunks_mut(BLOCK).enumerate();
        for_each(work, blocks, |(block, out)| {
            strided::read(view, x.data(), block * BLOCK, out)
        });
    }
    let mut out = Array::dirty(
        x.dtype(),
        &view.axes.iter().map(|axis| axis.size).collect::<Dims>(),
    )?;
    match x.dtype().size() {
        1 => read::<u8>(x, &view.merged(), &mut out),
        2 => read::<u16>(x, &view.merged(), &mut out),
        4 => read::<f32>(x, &view.merged(), &mut out),
        _ => read::<f64>(x, &view.merged(), &mut out),
    }
    Ok(out)
}

/// `x` repeated to `dims`, by NumPy's rule.
pub(crate) fn broadcast(x: &Array, dims: &[usize]) -> Result<Array> {
    materialise(x, &View::of(x.dims()).broadcast(dims))
}

/// `parts` joined along `axis`, into `dims`.
pub(crate) fn concat(parts: &[Array], axis: usize, dims: &[usize]) -> Result<Array> {
    let mut out = Array::dirty(parts[0].dtype(), dims)?;
    if out.is_empty() {
        return Ok(out);
    }
    let work = out.len();
    let groups = dims[..axis].iter().product::<usize>();
    let bytes = out.data_mut::<u8>();
    let group_bytes = bytes.len() / groups;
    let per_block = (4 * BLOCK).div_ceil(group_bytes);
    for_each(
        work,
        bytes.chunks_mut(per_block * group_bytes).enumerate(),
        |(block, out)| {
            let first = block * per_block;
            let count = out.len() / group_bytes;
            let mut at = 0;
            for part in parts {
                let len = part.data::<u8>().len() / groups;
                copy_strided(
                    &part.data()[first * len..],
                    len,
                    &mut out[at..],
                    group_bytes,
                    len,
                    count,
                );
                at += len;
            }
        },
    );
    Ok(out)
}
