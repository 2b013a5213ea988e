//! The operations on whole arrays.

use sinew_kernel::{AxisReduction, Backend, Binary, Primitive, Reduction, Resident, View};
use sinew_storage::internal::{Array, element_count};
use sinew_storage::{DType, Result};

use super::Schedule;
use super::multiply::{block_for, multiplied};
use super::reduce::{first_extremes, mark_extremes, reduce_within_rows};
use crate::driver::{Gpu, Word, Words};
use crate::lower::arrays::words_of;
use crate::wgsl::{self, Code, Element, Operand, Product, Shader};

/// As [`Backend::apply`]. Sorting, running sums and whatever has a size that depends on the data are declined.
pub(crate) fn primitive(
    gpu: &'static Gpu,
    primitive: &Primitive,
    inputs: &mut [Array],
    dtype: DType,
    dims: &[usize],
) -> Result<Option<Array>> {
    use Primitive as P;
    let has_indices = matches!(primitive, P::Gather { .. } | P::Scatter { .. });
    let is_held = |(position, input): (usize, &Array)| {
        gpu.holds(input.dtype()) || (has_indices && position == 1)
    };
    if !inputs.iter().enumerate().all(is_held) {
        return Ok(None);
    }
    match (primitive, &mut *inputs) {
        (&P::ArgExtreme(along), [x]) => return arg_extreme(gpu, along, x, dims).map(Some),
        _ if !gpu.holds(dtype) => return Ok(None),
        (&P::Scatter { axis, reduction }, [target, ids, values]) => {
            return scatter(gpu, target, axis, ids.data(), values, reduction).map(Some);
        }
        _ => {}
    }
    let len = element_count(dims)?;
    let operands: Vec<_> = inputs
        .iter()
        .map(|input| gpu.operand(input))
        .collect::<Result<_>>()?;
    // The element of an input at an index of the result, to which it is broadcast.
    let at = |shader: &mut Shader, input: usize, index: &str| {
        let place = shader.strided(&View::of(inputs[input].dims()).broadcast(dims), index);
        shader.load(&operands[input], place)
    };
    let each = |element: Element<1>| generate(gpu, len, element);
    let words = match *primitive {
        P::Zeros => each(&|_, _| "0f".into())?,
        P::Convert => each(&|shader, [index]| {
            let x = shader.load(&operands[0], index);
            match dtype {
                DType::Bool => shader.binary(Binary::NotEqual, &x, "0f"),
                _ => x,
            }
        })?,
        P::Unary(function) => each(&|shader, [index]| {
            let x = shader.load(&operands[0], index);
            shader.unary(function, &x)
        })?,
        P::Binary(function) => each(&|shader, [index]| {
            let [a, b] = [0, 1].map(|input| at(shader, input, index));
            shader.binary(function, &a, &b)
        })?,
        P::Select => each(&|shader, [index]| {
            let [condition, a, b] = [0, 1, 2].map(|input| at(shader, input, index));
            shader.select(&condition, &a, &b)
        })?,
        P::Dropout(draw) => each(&|shader, [index]| {
            let x = shader.load(&operands[0], index);
            shader.dropout(draw, &x, [index, "0u"], 1)
        })?,
        P::Copy(ref view) => each(&|shader, [index]| {
            let place = shader.strided(view, index);
            shader.load(&operands[0], place)
        })?,
        P::Gather { axis } => {
            let Operand::Words(ids) = &operands[1] else {
                unreachable!("indices are never passed as a number")
            };
            let [_, size, run] = around(inputs[0].dims(), axis);
            each(&|shader, [index]| {
                let [slice, within] = shader.split(index, run);
                let count = shader.number(ids.len());
                let size = shader.number(size);
                let id = shader.read(ids, format_args!("{slice} % {count}"));
                let slice = shader.name(format_args!("{slice} / {count} * {size} + {id}"));
                let place = shader.join(&slice, run, &within);
                shader.load(&operands[0], place)
            })?
        }
        P::Concat { axis } => concat(gpu, inputs, &operands, axis, dims)?,
        P::MatMul {
            transpose_left,
            transpose_right,
        } => matmul(
            gpu,
            inputs,
            &operands,
            [transpose_left, transpose_right],
            dims,
        )?,
        P::Reduce(along) => {
            let out = gpu.allocate(Word::Float, len)?;
            let shape = groups_of(along, len);
            reduce_within_rows(
                gpu,
                along,
                shape,
                &in_groups(along, &operands[0]),
                &|shader, [group, column], result| {
                    let index = shader.join(group, along.stride, column);
                    shader.write(&out, index, &result.value);
                },
            )?;
            out
        }
        P::FirstExtreme(along) => {
            let out = gpu.allocate(Word::Float, len)?;
            let shape = groups_of(along, len / along.len.max(1));
            mark_extremes(
                gpu,
                along,
                shape,
                &in_groups(along, &operands[0]),
                &|shader, [group, column], mark| {
                    let index = shader.join(group, along.len * along.stride, column);
                    shader.write(&out, index, mark);
                },
            )?;
            out
        }
        _ => return Ok(None),
    };
    gpu.array(words, dtype, dims).map(Some)
}

/// `len` floats, each given by its index.
pub(super) fn generate(gpu: &'static Gpu, len: usize, element: Element<1>) -> Result<Words> {
    let out = gpu.allocate(Word::Float, len)?;
    gpu.launch(wgsl::map(len, 1, &|shader, [index, _]| {
        let value = element(shader, [index]);
        shader.write(&out, index, value);
    }))?;
    Ok(out)
}

/// The numbers of elements before `axis`, along it and after it.
fn around(dims: &[usize], axis: usize) -> [usize; 3] {
    [&dims[..axis], &dims[axis..=axis], &dims[axis + 1..]].map(|dims| dims.iter().product())
}

/// The `len` results of a reduction, as a row for each group.
fn groups_of(along: AxisReduction, len: usize) -> [usize; 2] {
    [len / along.stride.max(1), along.stride]
}

/// The elements of `x` by their group in a reduction, and their place within it.
fn in_groups(along: AxisReduction, x: &Operand) -> impl Fn(&mut Shader, [&str; 2]) -> Code {
    move |shader, [group, column]| {
        let index = shader.join(group, along.len * along.stride, column);
        shader.load(x, index)
    }
}

/// Integers live on the host, so the positions are read back.
fn arg_extreme(
    gpu: &'static Gpu,
    along: AxisReduction,
    x: &Array,
    dims: &[usize],
) -> Result<Array> {
    let mut found = Array::dirty(DType::U32, dims)?;
    let shape = groups_of(along, found.len());
    let winners = first_extremes(gpu, along, shape, &in_groups(along, &gpu.operand(x)?))?;
    gpu.read(&winners, found.data_mut())?;
    let mut positions = Array::dirty(DType::I64, dims)?;
    for (wide, &position) in positions
        .data_mut::<i64>()
        .iter_mut()
        .zip(found.data::<u32>())
    {
        *wide = position.into();
    }
    Ok(positions)
}

fn concat(
    gpu: &'static Gpu,
    inputs: &[Array],
    parts: &[Operand],
    axis: usize,
    dims: &[usize],
) -> Result<Words> {
    let [rows, size, run] = around(dims, axis);
    let out = gpu.allocate(Word::Float, rows * size * run)?;
    let mut start = 0;
    for (input, part) in inputs.iter().zip(parts) {
        let width = input.dims()[axis] * run;
        gpu.launch(wgsl::map(rows, width, &|shader, [row, column]| {
            let from = shader.join(row, width, column);
            let value = shader.load(part, from);
            let column = shader.offset(column, start);
            let to = shader.join(row, size * run, &column);
            shader.write(&out, to, value);
        }))?;
        start += width;
    }
    Ok(out)
}

fn matmul(
    gpu: &'static Gpu,
    inputs: &[Array],
    sides: &[Operand],
    transposed: [bool; 2],
    dims: &[usize],
) -> Result<Words> {
    let matrix_of = |dims: &[usize]| [dims[dims.len() - 2], dims[dims.len() - 1]];
    let batch_dims = &dims[..dims.len() - 2];
    let [rows, columns] = matrix_of(dims);
    let depth = matrix_of(inputs[0].dims())[usize::from(!transposed[0])];
    let product = Product {
        batches: batch_dims.iter().product(),
        rows,
        columns,
        depth,
        block: block_for(depth, element_count(dims)?),
        runs_along_depth: [!transposed[0], transposed[1]],
        is_unrolled: !gpu.is_software,
    };
    let element = |side: usize, shader: &mut Shader, [batch, first, second]: [&str; 3]| {
        let own = inputs[side].dims();
        let [height, width] = matrix_of(own);
        let matrices = View::of(&own[..own.len() - 2]).broadcast(batch_dims);
        let matrix = shader.strided(&matrices, batch);
        let [row, column] = if transposed[side] {
            [second, first]
        } else {
            [first, second]
        };
        let height = shader.number(height);
        let width = shader.number(width);
        shader.load(
            &sides[side],
            format_args!("({matrix} * {height} + {row}) * {width} + {column}"),
        )
    };
    multiplied(
        gpu,
        product,
        &|shader, at| element(0, shader, at),
        &|shader, at| element(1, shader, at),
    )
}

/// The host sorts the indices, so that each place in the target has one owner.
fn scatter(
    gpu: &'static Gpu,
    target: &mut Array,
    axis: usize,
    ids: &[u32],
    values: &Array,
    reduction: Option<Reduction>,
) -> Result<Array> {
    if values.is_empty() {
        return Ok(target.clone());
    }
    let [outer, size, run] = around(target.dims(), axis);
    let (schedule, order) = Schedule::of_keys(gpu, ids, size)?;
    let values = gpu.operand(values)?;
    if target.is_shared() || Resident::of(target).is_none() {
        let old = gpu.operand(target)?;
        let copy = generate(gpu, target.len(), &|shader, [index]| {
            shader.load(&old, index)
        })?;
        *target = gpu.array(copy, target.dtype(), target.dims())?;
    }
    let out = words_of(target);
    // Where a column of the slice at `position` is, in an array with `count` slices along the axis.
    let place = |shader: &mut Shader, position: &str, count: usize, column: &str| {
        let [group, within] = shader.split(column, run);
        let count = shader.number(count);
        let slice = shader.name(format_args!("{group} * {count} + {position}"));
        shader.join(&slice, run, &within)
    };
    let value = |shader: &mut Shader, row: &str, column: &str| {
        let position = shader.read(&order, row);
        let index = place(shader, &position, ids.len(), column);
        shader.load(&values, index)
    };
    let width = outer * run;
    match reduction {
        Some(reduction) => schedule.reduce(
            gpu,
            (reduction, width),
            &|shader, [_, column, row]| value(shader, row, column),
            &|shader, [id, column], result| {
                let index = place(shader, id, size, column);
                let old = shader.read(&out, &index);
                let new = shader.combine(reduction, &old, &result.value);
                shader.write(&out, index, new);
            },
        )?,
        // The last row wins. Positive floats are ordered as their bits are, so a row's number can stand in for one.
        None => schedule.reduce(
            gpu,
            (Reduction::Max, width),
            &|shader, [_, _, row]| shader.name(format_args!("bitcast<f32>({row} + 0x800000u)")),
            &|shader, [id, column], last| {
                let new = value(shader, &last.position, column);
                let index = place(shader, id, size, column);
                shader.write(&out, index, new);
            },
        )?,
    }
    Ok(target.clone())
}
