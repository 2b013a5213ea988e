//! Matrix products of any depth.

use sinew_storage::Result;

use super::reduce::sum_rows;
use crate::driver::{Gpu, Kernel, Word, Words};
use crate::wgsl::{self, Consumer, Element, Product};

/// The most depth that one workgroup takes. Its loops then stay below 65,535 turns, where some drivers end them.
pub(super) const MAX_BLOCK: usize = 8192;
const MIN_BLOCK: usize = 256;
/// A deep product is cut until its blocks' results have about this many elements, which keeps a large card busy.
const ELEMENTS_OF_BLOCKS: usize = 1 << 23;
/// Adding up more blocks than this would take longer than computing them.
const MAX_BLOCKS: usize = 1024;

/// The depth of a block, a power of two, for a product whose result has `elements`.
pub(super) fn block_for(depth: usize, elements: usize) -> usize {
    let blocks = (ELEMENTS_OF_BLOCKS / elements.max(1)).clamp(1, MAX_BLOCKS);
    let block = depth.div_ceil(blocks).next_power_of_two();
    block.clamp(MIN_BLOCK, MAX_BLOCK)
}

/// The kernel that writes the result of each block of `product` into `blocks`, one after another.
pub(super) fn into_blocks(
    product: Product,
    left: Element<3>,
    right: Element<3>,
    blocks: &Words,
) -> Kernel {
    product.kernel(left, right, &|shader, [block, batch, row, column], sum| {
        let batches = shader.number(product.batches);
        let rows = shader.number(product.rows);
        let columns = shader.size(product.columns);
        let index =
            format!("(({block} * {batches} + {batch}) * {rows} + {row}) * {columns} + {column}");
        shader.write(blocks, index, sum);
    })
}

/// The whole product, as `[batches, rows, columns]`.
pub(super) fn multiplied(
    gpu: &'static Gpu,
    product: Product,
    left: Element<3>,
    right: Element<3>,
) -> Result<Words> {
    let elements = product.batches * product.rows * product.columns;
    let blocks = gpu.allocate(Word::Float, product.blocks() * elements)?;
    gpu.launch(into_blocks(product, left, right, &blocks))?;
    sum_rows(gpu, blocks, elements)
}

/// Gives `finish` the whole product at each batch, row and column.
pub(super) fn multiply(
    gpu: &'static Gpu,
    product: Product,
    [left, right]: [Element<3>; 2],
    finish: Consumer<3>,
) -> Result<()> {
    if product.blocks() == 1 {
        return gpu.launch(
            product.kernel(left, right, &|shader, [_, batch, row, column], sum| {
                finish(shader, [batch, row, column], sum);
            }),
        );
    }
    let sums = multiplied(gpu, product, left, right)?;
    let Product {
        batches,
        rows,
        columns,
        ..
    } = product;
    gpu.launch(wgsl::map(
        batches * rows,
        columns,
        &|shader, [row, column]| {
            let index = shader.join(row, columns, column);
            let sum = shader.read(&sums, index);
            let [batch, row] = shader.split(row, rows);
            finish(shader, [&batch, &row, column], &sum);
        },
    ))
}
