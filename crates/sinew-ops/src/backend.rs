//! The CPU as a [`Backend`].

use sinew_kernel::{Arguments, Backend, Costs, Counters, Primitive, Program};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use crate::lowering::Lowering;
use crate::{convert, elementwise, gather, layout, matmul, random, reduce, scan, sequence, sort};

/// The host. It declines nothing, and runs on the caller's rayon pool.
#[derive(Debug)]
pub struct Cpu {
    costs: Costs,
}

/// The one host. Its costs are cycles of one AVX2 core, rounded.
pub static CPU: Cpu = Cpu {
    costs: Costs {
        cache_bytes: 8 << 20,
        cached_byte: 0.1,
        memory_byte: 0.25,
        simple_element: 0.2,
        transcendental_element: 1.0,
        multiply_add: 1.0 / 15.0,
    },
};

impl Backend for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn costs(&self) -> &Costs {
        &self.costs
    }

    fn counters(&self) -> &Counters {
        static NOTHING: Counters = Counters::new();
        &NOTHING
    }

    fn upload(&self, array: &Array) -> Result<Array> {
        Ok(array.clone())
    }

    fn download(&self, array: &Array) -> Result<Array> {
        Ok(array.clone())
    }

    fn apply(
        &self,
        primitive: &Primitive,
        inputs: &mut [Array],
        dtype: DType,
        dims: &[usize],
    ) -> Result<Option<Array>> {
        self.compute(primitive, inputs, dtype, dims).map(Some)
    }

    fn run(&self, program: &Program, arguments: &Arguments) -> Result<Option<Vec<Array>>> {
        self.execute(program, arguments).map(Some)
    }

    fn lowering(&self, program: &Program) -> &'static str {
        Lowering::of(program).label()
    }
}

impl Cpu {
    /// As [`Backend::run`], which the host never declines.
    pub fn execute(&self, program: &Program, arguments: &Arguments) -> Result<Vec<Array>> {
        Lowering::of(program).run(arguments)
    }

    /// As [`Backend::apply`], which the host never declines.
    pub fn compute(
        &self,
        primitive: &Primitive,
        inputs: &mut [Array],
        dtype: DType,
        dims: &[usize],
    ) -> Result<Array> {
        use Primitive::*;
        match (primitive, inputs) {
            (Zeros, []) => Array::zeros(dtype, dims),
            (&Scalar(number), []) => convert::scalar(number, dtype),
            (&Uniform { key }, []) => random::uniform(dims, key),
            (&Normal { key }, []) => random::normal(dims, key),
            (Range, [start, limit, step]) => sequence::range(start, limit, step),

            (Convert, [x]) => convert::convert(x, dtype),
            (&Unary(function), [x]) => elementwise::unary(function, x),
            (&Binary(function), [a, b]) => elementwise::binary(function, a, b, dims),
            (Select, [condition, a, b]) => elementwise::select(condition, a, b, dims),
            (&Dropout(draw), [x]) => elementwise::dropout(draw, x),

            (Copy(view), [x]) => Ok(layout::materialise(x, view)?.reshaped(dims)),
            (&Concat { axis }, parts) => layout::concat(parts, axis, dims),
            (&Gather { axis }, [x, ids]) => gather::gather(x, axis, ids, dims),
            (&Scatter { axis, reduction }, [target, ids, values]) => {
                gather::scatter(target, axis, ids, values, reduction).map(|()| target.clone())
            }
            (&Positions { bound }, [ids]) => gather::positions_array(ids, bound, dtype),
            (FlatIndex { axis, dims }, [ids]) => gather::flat_index(dims, *axis, ids),
            (NonZero, [x]) => gather::nonzero(x),

            (
                &MatMul {
                    transpose_left,
                    transpose_right,
                },
                [a, b],
            ) => matmul::multiply(a, transpose_left, b, transpose_right, dims),
            (&Reduce(along), [x]) => reduce::reduce(along, x, dims),
            (&FirstExtreme(along), [x]) => reduce::first_extreme(along, x),
            (&ArgExtreme(along), [x]) => reduce::arg_extreme(along, x, dims),
            (&CumSum { axis }, [x]) => scan::cumsum(x, axis),
            (&ArgSort { axis, descending }, [x]) => sort::argsort(x, axis, descending, dims),
            (_, inputs) => unreachable!("{primitive:?} does not take {} inputs", inputs.len()),
        }
    }
}
