//! The kernels that compute the values at the cuts of a program.

use sinew_kernel::{AxisReduction, MatrixShape, Opcode, Operation, Reduction, Slot};
use sinew_storage::Result;

use super::Pass;
use crate::lower::multiply::{MAX_BLOCK, multiply};
use crate::lower::reduce::{mark_extremes, reduce, reduce_within_rows};
use crate::wgsl::{self, Consumer, Element, Partial, Product, Shader};

/// If the program is cut at `slot`, computes that value for the rows of the chunk.
pub(super) fn compute(pass: &Pass, slot: Slot) -> Result<()> {
    let (Some(place), Opcode::Apply(operation, operands)) =
        (&pass.places[slot], &pass.program.instructions[slot].opcode)
    else {
        return Ok(());
    };
    let gpu = pass.gpu;
    let rows = pass.chunk.len();
    let width = pass.width(slot);
    let first: Element<2> = &|shader, at| pass.element(shader, operands[0], at);
    let write: Consumer<2> = &|shader, [row, column], value| {
        let position = shader.offset(row, pass.chunk.start);
        let index = pass.row(&position).index_in(shader, place, slot, column);
        shader.write(&place.words, index, value);
    };
    let write_result: Consumer<2, Partial> = &|shader, at, result| write(shader, at, &result.value);
    match *operation {
        Operation::Reduce(along) => {
            reduce_within_rows(gpu, along, [rows, width], first, write_result)
        }
        Operation::FirstExtreme(along) => {
            mark_extremes(gpu, along, [rows, width / along.len], first, write)
        }
        Operation::Product {
            matrix,
            shape,
            heads,
        } => {
            let MatrixShape {
                depth,
                columns,
                transposed,
            } = shape;
            let runs = width / columns / heads;
            let product = Product {
                batches: heads,
                rows: rows * runs,
                columns,
                depth,
                // The blocks may not depend on the rows, whose number follows the size of a chunk.
                block: MAX_BLOCK,
                runs_along_depth: [true, transposed],
                is_unrolled: !gpu.is_software,
            };
            let left: Element<3> = &|shader, [head, run, at]| {
                let [row, column] = in_run(shader, [head, run, at], [heads, runs, depth]);
                first(shader, [&row, &column])
            };
            let right: Element<3> = &|shader, at| {
                let index = in_matrix(shader, at, shape);
                shader.load(&pass.inputs[matrix], index)
            };
            multiply(gpu, product, [left, right], &|shader, at, sum| {
                let [row, column] = in_run(shader, at, [heads, runs, columns]);
                write(shader, [&row, &column], sum);
            })
        }
        Operation::RowProduct {
            rows: height,
            shape,
        } => {
            let along = AxisReduction {
                reduction: Reduction::Sum,
                len: shape.depth,
                stride: shape.columns,
            };
            let term: Element<3, Partial> = &|shader, [row, column, at]| {
                let [line, column] = shader.split(column, shape.columns);
                let [matrix, _] = shader.split(&line, height);
                let left = shader.join(&line, shape.depth, at);
                let right = in_matrix(shader, [&matrix, at, &column], shape);
                let a = first(shader, [row, &left]);
                let b = pass.element(shader, operands[1], [row, &right]);
                Partial::new(shader.combine(Reduction::Product, &a, &b), at)
            };
            reduce(gpu, along, [rows, width], term, write_result)
        }
        Operation::Concat { groups } => {
            let mut start = 0;
            for &part in operands {
                let run = pass.width(part) / groups;
                gpu.launch(wgsl::map(
                    rows,
                    pass.width(part),
                    &|shader, [row, column]| {
                        let value = pass.element(shader, part, [row, column]);
                        let [group, within] = shader.split(column, run);
                        let within = shader.offset(&within, start);
                        let column = shader.join(&group, width / groups, &within);
                        write(shader, [row, &column], &value);
                    },
                ))?;
                start += run;
            }
            Ok(())
        }
        _ => gpu.launch(wgsl::map(rows, width, &|shader, [row, column]| {
            let position = shader.offset(row, pass.chunk.start);
            let value = pass.row(&position).compute(shader, slot, column);
            write(shader, [row, column], &value);
        })),
    }
}

/// The row and the column of an element of a `run`, among all of one `head`. A row has `runs` runs of `len` elements
/// for each of `heads`, which take turns.
pub(super) fn in_run(
    shader: &mut Shader,
    [head, run, at]: [&str; 3],
    [heads, runs, len]: [usize; 3],
) -> [String; 2] {
    let [row, turn] = shader.split(run, runs);
    let run = shader.join(&turn, heads, head);
    [row, shader.join(&run, len, at)]
}

/// Where an element is among matrices of `shape`.
fn in_matrix(
    shader: &mut Shader,
    [matrix, depth, column]: [&str; 3],
    shape: MatrixShape,
) -> String {
    let [(outer, height), (inner, width)] = match shape.transposed {
        true => [(column, shape.columns), (depth, shape.depth)],
        false => [(depth, shape.depth), (column, shape.columns)],
    };
    let line = shader.join(matrix, height, outer);
    shader.join(&line, width, inner)
}
