//! Reductions whose results all have the same number of terms.

use sinew_kernel::{AxisReduction, Reduction};
use sinew_storage::Result;

use crate::driver::{Gpu, Word, Words};
use crate::wgsl::{self, Code, Consumer, Element, Fold, Partial, Shader};

/// The most terms that one thread combines. It bounds both the rounding error and the time that others wait.
pub(super) const MAX_CHAIN: usize = 128;

/// The results of blocks of terms, which a later kernel combines.
pub(super) struct Partials {
    values: Words,
    /// Only extremes have them.
    positions: Option<Words>,
}

impl Partials {
    pub(super) fn new(gpu: &'static Gpu, reduction: Reduction, len: usize) -> Result<Self> {
        let positions = reduction
            .is_extreme()
            .then(|| gpu.allocate(Word::Index, len));
        Ok(Self {
            values: gpu.allocate(Word::Float, len)?,
            positions: positions.transpose()?,
        })
    }

    pub(super) fn write(&self, shader: &mut Shader, index: &str, partial: &Partial) {
        shader.write(&self.values, index, &partial.value);
        if let Some(positions) = &self.positions {
            shader.write(positions, index, &partial.position);
        }
    }

    pub(super) fn read(&self, shader: &mut Shader, index: &str) -> Partial {
        let positions = self.positions.as_ref();
        Partial {
            value: shader.read(&self.values, index),
            position: positions.map_or_else(String::new, |positions| shader.read(positions, index)),
        }
    }
}

/// How many threads share a result whose `len` terms are `stride` apart. Threads that each walked along their own
/// run of memory would never read neighbouring words.
pub(super) fn lanes_for(len: usize, stride: usize) -> usize {
    match (len, stride) {
        (_, 8..) | (..16, _) => 1,
        (..256, _) => 8,
        _ => 32,
    }
}

/// The positions in `block`, when `len` of them are cut into blocks of `block_len`.
pub(super) fn block_span(
    shader: &mut Shader,
    block: &str,
    block_len: usize,
    len: usize,
) -> [Code; 2] {
    let block_len = shader.number(block_len);
    let len = shader.number(len);
    let start = shader.name(format_args!("{block} * {block_len}"));
    let end = shader.name(format_args!("min({start} + {block_len}, {len})"));
    [start, end]
}

/// Reduces `along.len` terms for each of `rows` and `width` columns. `term` gives one by its row, column and position.
pub(super) fn reduce(
    gpu: &'static Gpu,
    along: AxisReduction,
    [rows, width]: [usize; 2],
    term: Element<3, Partial>,
    finish: Consumer<2, Partial>,
) -> Result<()> {
    let AxisReduction {
        reduction,
        len,
        stride,
    } = along;
    let lanes = lanes_for(len, stride);
    let block_len = lanes * MAX_CHAIN;
    let blocks = len.div_ceil(block_len).max(1);
    let fold = Fold {
        reductions: &[reduction],
        rows: rows * blocks,
        width,
        lanes,
    };
    if blocks == 1 {
        return gpu.launch(fold.kernel(
            &|shader, _| ["0u".into(), shader.size(len)],
            &|shader, at| vec![term(shader, at)],
            &|shader, at, results| finish(shader, at, &results[0]),
        ));
    }
    let partials = Partials::new(gpu, reduction, rows * blocks * width)?;
    gpu.launch(fold.kernel(
        &|shader, [row]| {
            let [_, block] = shader.split(row, blocks);
            block_span(shader, &block, block_len, len)
        },
        &|shader, [row, column, at]| {
            let [row, _] = shader.split(row, blocks);
            vec![term(shader, [&row, column, at])]
        },
        &|shader, [row, column], results| {
            let index = shader.join(row, width, column);
            partials.write(shader, &index, &results[0]);
        },
    ))?;
    let over_blocks = AxisReduction {
        reduction,
        len: blocks,
        stride: width,
    };
    let partial = |shader: &mut Shader, [row, column, block]: [&str; 3]| {
        let row = shader.join(row, blocks, block);
        let index = shader.join(&row, width, column);
        partials.read(shader, &index)
    };
    reduce(gpu, over_blocks, [rows, width], &partial, finish)
}

/// The sum of the rows of `blocks`, which have `width`.
pub(super) fn sum_rows(gpu: &'static Gpu, blocks: Words, width: usize) -> Result<Words> {
    if blocks.len() == width {
        return Ok(blocks);
    }
    let sums = gpu.allocate(Word::Float, width)?;
    let along = AxisReduction {
        reduction: Reduction::Sum,
        len: blocks.len() / width,
        stride: width,
    };
    reduce_within_rows(
        gpu,
        along,
        [1, width],
        &|shader, [_, column]| shader.read(&blocks, column),
        &|shader, [_, column], sum| shader.write(&sums, column, &sum.value),
    )?;
    Ok(sums)
}

/// Reduces each row of `element`s to a row of the result, whose rows and width are `shape`.
pub(super) fn reduce_within_rows(
    gpu: &'static Gpu,
    along: AxisReduction,
    shape: [usize; 2],
    element: Element<2>,
    finish: Consumer<2, Partial>,
) -> Result<()> {
    let term = |shader: &mut Shader, [row, column, at]: [&str; 3]| {
        let [group, within] = shader.split(column, along.stride);
        let slice = shader.join(&group, along.len, at);
        let column = shader.join(&slice, along.stride, &within);
        Partial::new(element(shader, [row, &column]), at)
    };
    reduce(gpu, along, shape, &term, finish)
}

/// For each result of [`reduce_within_rows`], the position of its first extreme.
pub(super) fn first_extremes(
    gpu: &'static Gpu,
    along: AxisReduction,
    [rows, width]: [usize; 2],
    element: Element<2>,
) -> Result<Words> {
    let winners = gpu.allocate(Word::Index, rows * width)?;
    reduce_within_rows(
        gpu,
        along,
        [rows, width],
        element,
        &|shader, [row, column], found| {
            let index = shader.join(row, width, column);
            shader.write(&winners, index, &found.position);
        },
    )?;
    Ok(winners)
}

/// Gives `finish` a 1 for each of [`first_extremes`], and a 0 for every other element.
pub(super) fn mark_extremes(
    gpu: &'static Gpu,
    along: AxisReduction,
    [rows, width]: [usize; 2],
    element: Element<2>,
    finish: Consumer<2>,
) -> Result<()> {
    let winners = first_extremes(gpu, along, [rows, width], element)?;
    gpu.launch(wgsl::map(
        rows,
        width * along.len,
        &|shader, [row, column]| {
            let [slice, within] = shader.split(column, along.stride);
            let [group, position] = shader.split(&slice, along.len);
            let result = shader.join(&group, along.stride, &within);
            let index = shader.join(row, width, &result);
            let winner = shader.read(&winners, index);
            finish(
                shader,
                [row, column],
                &format!("f32({winner} == {position})"),
            );
        },
    ))
}
