//! The kernels that carry a program's values to its sinks.

use sinew_kernel::{Binary, Program, Reduction, Sink, Slot, Unary};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use super::stages::in_run;
use super::{Cuts, Pass};
use crate::driver::{Word, Words};
use crate::lower::arrays::memory_of;
use crate::lower::multiply::{MAX_BLOCK, block_for, into_blocks};
use crate::lower::reduce::{MAX_CHAIN, block_span, lanes_for, sum_rows};
use crate::lower::schedule::{Schedule, SegmentFold};
use crate::wgsl::{self, Element, Fold, Partial, Product, Shader};

/// A block of a sum by key has a table of its own, so it takes this many rows for each key.
const ROWS_PER_KEY: usize = 16;
const MIN_BLOCK_OF_KEYS: usize = 4096;

/// Whether one row of every outer product fits in a block.
pub(super) fn are_supported(program: &Program) -> bool {
    program.sinks.iter().all(|&sink| match sink {
        Sink::Outer { a, left, heads, .. } => {
            program.instructions[a].width / left / heads <= 2 * MAX_BLOCK
        }
        _ => true,
    })
}

/// The rows and the width of a sink's result.
fn shape_of(pass: &Pass, sink: Sink) -> [usize; 2] {
    let nodes = || {
        pass.arguments
            .segments
            .map_or(0, |segments| segments.num_nodes())
    };
    match sink {
        Sink::Store(value, _) | Sink::Softmax(value) => [pass.arguments.rows, pass.width(value)],
        Sink::Segments(value, _) | Sink::Argmax(value, _) => [nodes(), pass.width(value)],
        Sink::Total(value) => [1, pass.width(value)],
        Sink::SumByKey { value, keys, .. } => [keys, pass.width(value)],
        Sink::Outer {
            left, right, heads, ..
        } => [heads * left, right],
    }
}

/// For a sum over all rows, how many of them make one block. It is a power of two.
pub(super) fn block_len(pass: &Pass, sink: Sink) -> Option<usize> {
    let rows = pass.arguments.rows;
    Some(match sink {
        Sink::Total(value) => lanes_for(rows, pass.width(value)) * MAX_CHAIN,
        Sink::SumByKey { keys, .. } => (keys * ROWS_PER_KEY)
            .next_power_of_two()
            .max(MIN_BLOCK_OF_KEYS),
        Sink::Outer {
            a,
            left,
            right,
            heads,
            ..
        } => {
            let runs = pass.width(a) / left / heads;
            1 << (block_for(rows * runs, heads * left * right) / runs)
                .max(1)
                .ilog2()
        }
        _ => return None,
    })
}

/// What each sink writes: its result, or for a sum over all rows, a result for each block.
pub(super) fn allocate(pass: &Pass) -> Result<Vec<Words>> {
    let output = |&sink: &Sink| {
        let word = if matches!(sink, Sink::Argmax(..)) {
            Word::Index
        } else {
            Word::Float
        };
        let blocks = block_len(pass, sink).map_or(1, |len| pass.arguments.rows.div_ceil(len));
        let [rows, width] = shape_of(pass, sink);
        pass.gpu
            .allocate(word, (blocks * rows).saturating_mul(width))
    };
    pass.program.sinks.iter().map(output).collect()
}

fn schedule_of<'a>(pass: &Pass<'a>) -> &'a Schedule {
    memory_of(
        pass.arguments
            .resident_segments
            .expect("the rows are sorted edges"),
    )
}

/// A sink that takes one value, with what it writes.
#[derive(Clone, Copy)]
struct Target<'a> {
    sink: Sink,
    value: Slot,
    output: &'a Words,
}

/// The sinks of a program. Those of one kind and width share a kernel, and so their reads.
pub(super) struct Sinks<'a> {
    outputs: &'a [Words],
    stores: Vec<Vec<Target<'a>>>,
    by_node: Vec<(Vec<Target<'a>>, SegmentFold<'a>)>,
}

impl<'a> Sinks<'a> {
    pub(super) fn new<'p: 'a>(pass: &Pass<'p>, cuts: &Cuts, outputs: &'a [Words]) -> Result<Self> {
        let mut stores: Vec<Vec<Target>> = Vec::new();
        let mut by_node = Vec::new();
        for (number, (&sink, output)) in pass.program.sinks.iter().zip(outputs).enumerate() {
            let (groups, value) = match sink {
                // The kernel at a cut writes straight into the first sink that stores its value.
                Sink::Store(value, _)
                    if cuts.is_at(value) && pass.store_of(value) == Some(number) =>
                {
                    continue;
                }
                Sink::Store(value, _) | Sink::Softmax(value) => (&mut stores, value),
                Sink::Segments(value, _) | Sink::Argmax(value, _) => (&mut by_node, value),
                _ => continue,
            };
            let has_room = |group: &&mut Vec<Target>| {
                let values: Vec<_> = group
                    .iter()
                    .map(|target| target.value)
                    .chain([value])
                    .collect();
                let results = 2 * group.len() * output.num_shards();
                pass.width(values[0]) == pass.width(value) && cuts.fit(&values, results)
            };
            let target = Target {
                sink,
                value,
                output,
            };
            match groups.iter_mut().find(has_room) {
                Some(group) => group.push(target),
                None => groups.push(vec![target]),
            }
        }
        let with_fold = |group: Vec<Target<'a>>| {
            let reductions = group.iter().map(|target| match target.sink {
                Sink::Segments(_, reduction) | Sink::Argmax(_, reduction) => reduction,
                _ => unreachable!("these sinks reduce by node"),
            });
            let width = pass.width(group[0].value);
            let fold = SegmentFold::new(pass.gpu, schedule_of(pass), reductions.collect(), width)?;
            Ok((group, fold))
        };
        Ok(Self {
            outputs,
            stores,
            by_node: by_node.into_iter().map(with_fold).collect::<Result<_>>()?,
        })
    }

    /// Gives every sink the rows of the chunk.
    pub(super) fn drain(&self, pass: &Pass) -> Result<()> {
        for group in &self.stores {
            store(pass, group)?;
        }
        // The nodes after the last edge start at the end of the rows.
        let is_last = pass.chunk.end == pass.arguments.rows;
        let starts = pass.chunk.start..pass.chunk.end + usize::from(is_last);
        for (group, fold) in &self.by_node {
            let terms: Element<3, _> = &|shader, [_, column, position]| {
                let mut row = pass.row(position);
                let term =
                    |target: &Target| Partial::new(row.at(shader, target.value, column), position);
                group.iter().map(term).collect()
            };
            fold.run(&starts, terms, &|shader, at, results| {
                write_nodes(pass, group, shader, at, results)
            })?;
        }
        for (&sink, output) in pass.program.sinks.iter().zip(self.outputs) {
            if let Some(len) = block_len(pass, sink) {
                let elements: usize = shape_of(pass, sink).iter().product();
                let blocks =
                    pass.chunk.start / len * elements..pass.chunk.end.div_ceil(len) * elements;
                sum_blocks(pass, sink, len, &output.slice(blocks))?;
            }
        }
        Ok(())
    }

    /// The result of each sink, once all rows have been drained.
    pub(super) fn finish(self, pass: &Pass) -> Result<Vec<Array>> {
        for (group, fold) in &self.by_node {
            fold.finish_hubs(&|shader, at, results| write_nodes(pass, group, shader, at, results))?;
        }
        let result = |(&sink, output): (&Sink, &Words)| {
            let [rows, width] = shape_of(pass, sink);
            let (words, dtype) = match sink {
                Sink::Store(_, dtype) => (output.clone(), dtype),
                Sink::Segments(..) => (output.clone(), DType::F32),
                Sink::Argmax(..) => (output.clone(), DType::U32),
                Sink::Softmax(_) => (normalise(pass, output, width)?, DType::F32),
                _ => (
                    sum_rows(pass.gpu, output.clone(), rows * width)?,
                    DType::F32,
                ),
            };
            pass.gpu.array(words, dtype, &[rows, width])
        };
        pass.program
            .sinks
            .iter()
            .zip(self.outputs)
            .map(result)
            .collect()
    }
}

fn store(pass: &Pass, group: &[Target]) -> Result<()> {
    let width = pass.width(group[0].value);
    pass.gpu.launch(wgsl::map(
        pass.chunk.len(),
        width,
        &|shader, [row, column]| {
            let position = shader.offset(row, pass.chunk.start);
            let index = shader.join(&position, width, column);
            let mut row = pass.row(&position);
            for target in group {
                let value = row.at(shader, target.value, column);
                shader.write(target.output, &index, value);
            }
        },
    ))
}

fn write_nodes(
    pass: &Pass,
    group: &[Target],
    shader: &mut Shader,
    [node, column]: [&str; 2],
    results: &[Partial],
) {
    let index = shader.join(node, pass.width(group[0].value), column);
    for (target, result) in group.iter().zip(results) {
        if matches!(target.sink, Sink::Segments(..)) {
            shader.write(target.output, &index, &result.value);
            continue;
        }
        let winner = shader.variable("0u");
        shader.line(format_args!("if {} {{", result.exists()));
        let id = pass.row(&result.position).id(shader);
        shader.line(format_args!("{winner} = {id}; }}"));
        shader.write(target.output, &index, winner);
    }
}

/// Writes into `blocks` the sum of each `block_len` rows of the chunk.
fn sum_blocks(pass: &Pass, sink: Sink, block_len: usize, blocks: &Words) -> Result<()> {
    let gpu = pass.gpu;
    let rows = pass.chunk.len();
    let write = |shader: &mut Shader, [row, column]: [&str; 2], width: usize, sum: &Partial| {
        let index = shader.join(row, width, column);
        shader.write(blocks, index, &sum.value);
    };
    match sink {
        Sink::Total(value) => {
            let fold = Fold {
                reductions: &[Reduction::Sum],
                rows: rows.div_ceil(block_len),
                width: pass.width(value),
                lanes: block_len / MAX_CHAIN,
            };
            gpu.launch(fold.kernel(
                &|shader, [block]| block_span(shader, block, block_len, rows),
                &|shader, [_, column, row]| {
                    vec![Partial::new(
                        pass.element(shader, value, [row, column]),
                        row,
                    )]
                },
                &|shader, at, sums| write(shader, at, fold.width, &sums[0]),
            ))
        }
        Sink::Outer {
            a,
            b,
            left,
            right,
            heads,
        } => {
            let runs = pass.width(a) / left / heads;
            let product = Product {
                batches: heads,
                rows: left,
                columns: right,
                depth: rows * runs,
                block: block_len * runs,
                runs_along_depth: [false, false],
                is_unrolled: !gpu.is_software,
            };
            let side = |shader: &mut Shader, value: Slot, at: [&str; 3], len: usize| {
                let [row, column] = in_run(shader, at, [heads, runs, len]);
                pass.element(shader, value, [&row, &column])
            };
            gpu.launch(into_blocks(
                product,
                &|shader, [head, at, run]| side(shader, a, [head, run, at], left),
                &|shader, at| side(shader, b, at, right),
                blocks,
            ))
        }
        Sink::SumByKey { value, map, keys } => {
            let width = pass.width(value);
            let own_keys = pass.arguments.maps[map].rows[pass.chunk.clone()]
                .iter()
                .enumerate();
            let places = own_keys.map(|(row, &key)| (row / block_len * keys) as u32 + key);
            let (schedule, order) =
                Schedule::of_keys(gpu, &Vec::from_iter(places), blocks.len() / width)?;
            gpu.launch(wgsl::map(blocks.len(), 1, &|shader, [index, _]| {
                shader.write(blocks, index, "0f")
            }))?;
            schedule.reduce(
                gpu,
                (Reduction::Sum, width),
                &|shader, [_, column, at]| {
                    let row = shader.read(&order, at);
                    pass.element(shader, value, [&row, column])
                },
                &|shader, at, sum| write(shader, at, width, sum),
            )
        }
        _ => unreachable!("{sink:?} has no blocks"),
    }
}

/// Turns `scores` into their softmax over each node's edges, in place.
fn normalise(pass: &Pass, scores: &Words, width: usize) -> Result<Words> {
    let gpu = pass.gpu;
    let schedule = schedule_of(pass);
    let nodes = pass
        .arguments
        .segments
        .map_or(0, |segments| segments.num_nodes());
    let shifts = gpu.allocate(Word::Float, nodes * width)?;
    let divisors = gpu.allocate(Word::Float, nodes * width)?;
    let read = |shader: &mut Shader, words: &Words, row: &str, column: &str| {
        let index = shader.join(row, width, column);
        shader.read(words, index)
    };
    let write = |shader: &mut Shader, words: &Words, [row, column]: [&str; 2], value: &str| {
        let index = shader.join(row, width, column);
        shader.write(words, index, value);
    };
    let replaced = |shader: &mut Shader, value: &str, special: f32, by: &str| {
        let special = shader.float(special);
        let is_special = shader.binary(Binary::Equal, value, &special);
        shader.select(&is_special, by, value)
    };
    let power: Element<3> = &|shader, [node, column, edge]| {
        let score = read(shader, scores, edge, column);
        let shift = read(shader, &shifts, node, column);
        let shifted = shader.binary(Binary::Subtract, &score, &shift);
        shader.unary(Unary::Exp, &shifted)
    };
    // A node whose scores are all `-inf` gets zeros.
    schedule.reduce(
        gpu,
        (Reduction::Max, width),
        &|shader, [_, column, edge]| read(shader, scores, edge, column),
        &|shader, at, maximum| {
            let shift = replaced(shader, &maximum.value, f32::NEG_INFINITY, "0f");
            write(shader, &shifts, at, &shift);
        },
    )?;
    schedule.reduce(gpu, (Reduction::Sum, width), power, &|shader, at, sum| {
        let divisor = replaced(shader, &sum.value, 0.0, "1f");
        write(shader, &divisors, at, &divisor);
    })?;
    schedule.for_each_row(gpu, width, &|shader, [node, column, edge]| {
        let power = power(shader, [node, column, edge]);
        let divisor = read(shader, &divisors, node, column);
        let weight = shader.binary(Binary::Divide, &power, &divisor);
        write(shader, scores, [edge, column], &weight);
    })?;
    Ok(scores.clone())
}
