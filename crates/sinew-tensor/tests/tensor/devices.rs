//! A second back end, written against `sinew-kernel` alone: a naive interpreter on ndarray, whose memory tensors
//! cannot see into.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array1, Array2, Axis};
use sinew_kernel::{
    Arguments, Backend, Binary, Costs, Counters, Device, Opcode, Operation, Placement, Primitive,
    Program, Reduction, Resident, Sink, Unary,
};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{Combine, Tensor, Topology};

use crate::{assert_close, random};

struct Interpreter {
    name: &'static str,
    programs_run: AtomicUsize,
    counters: Counters,
}

fn bytes_of(array: &Array) -> &[u8] {
    let Some(resident) = Resident::of(array) else {
        assert_eq!(array.len(), 1, "only single numbers stay on the host");
        return array.data();
    };
    &resident.memory.downcast_ref::<Vec<u8>>().unwrap()[array.byte_range()]
}

impl Interpreter {
    fn leak(name: &'static str) -> &'static Self {
        Box::leak(Box::new(Self {
            name,
            programs_run: AtomicUsize::new(0),
            counters: Counters::new(),
        }))
    }

    fn read<T: sinew_storage::Element>(&self, array: &Array) -> Vec<T> {
        self.download(array).unwrap().to_vec().unwrap()
    }

    fn matrix(&self, array: &Array) -> Array2<f64> {
        Array2::from_shape_vec((array.dims()[0], array.width()), self.read(array)).unwrap()
    }

    fn list(&self, resident: Option<&Array>) -> Vec<usize> {
        self.read::<u32>(resident.unwrap())
            .into_iter()
            .map(|row| row as usize)
            .collect()
    }

    /// The rows of each instruction, if all are among the few that this knows.
    fn values(&self, program: &Program, arguments: &Arguments) -> Option<Vec<Array2<f64>>> {
        let mut values: Vec<Array2<f64>> = Vec::new();
        for instruction in &program.instructions {
            let operand = |position: usize| &values[instruction.operands()[position]];
            let value = match instruction.opcode {
                Opcode::Load(read, DType::F64) => {
                    let rows = self.matrix(&arguments.inputs[read.input]);
                    let map = read.map.map(|map| self.list(arguments.maps[map].resident));
                    map.map_or(rows.clone(), |map| rows.select(Axis(0), &map))
                }
                Opcode::Constant(input) | Opcode::Scalar(input)
                    if arguments.inputs[input].dtype() == DType::F64 =>
                {
                    Array1::from(self.read(&arguments.inputs[input]))
                        .broadcast((arguments.rows, instruction.width))?
                        .to_owned()
                }
                Opcode::Apply(Operation::Unary(Unary::Tanh), _) => operand(0).tanh(),
                Opcode::Apply(Operation::Binary(Binary::Add), _) => operand(0) + operand(1),
                Opcode::Apply(Operation::Binary(Binary::Subtract), _) => operand(0) - operand(1),
                Opcode::Apply(Operation::Binary(Binary::Multiply), _) => operand(0) * operand(1),
                Opcode::Apply(
                    Operation::Product {
                        matrix,
                        shape,
                        heads: 1,
                    },
                    _,
                ) => {
                    let matrix = self.matrix(&arguments.inputs[matrix]);
                    operand(0).dot(&if shape.transposed {
                        matrix.t()
                    } else {
                        matrix.view()
                    })
                }
                _ => return None,
            };
            values.push(value);
        }
        Some(values)
    }

    fn drain(
        &self,
        sink: Sink,
        values: &[Array2<f64>],
        arguments: &Arguments,
    ) -> Option<Array2<f64>> {
        Some(match sink {
            Sink::Store(value, DType::F64) => values[value].clone(),
            Sink::Total(value) => values[value].sum_axis(Axis(0)).insert_axis(Axis(0)),
            Sink::Outer { a, b, heads: 1, .. } => values[a].t().dot(&values[b]),
            Sink::Segments(value, Reduction::Sum) => {
                let offsets = self.list(arguments.resident_segments);
                let sum = |(node, column)| {
                    (offsets[node]..offsets[node + 1])
                        .map(|edge| values[value][[edge, column]])
                        .sum()
                };
                Array2::from_shape_fn((offsets.len() - 1, values[value].ncols()), sum)
            }
            _ => return None,
        })
    }
}

impl Backend for Interpreter {
    fn name(&self) -> &str {
        self.name
    }

    fn costs(&self) -> &Costs {
        &Costs {
            cache_bytes: 0,
            cached_byte: 1.0,
            memory_byte: 1.0,
            simple_element: 1.0,
            transcendental_element: 1.0,
            multiply_add: 1.0,
        }
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn upload(&'static self, array: &Array) -> Result<Array> {
        let memory = Box::new(array.to_le_bytes().to_vec());
        Resident {
            backend: self,
            memory,
        }
        .into_array(array.dtype(), array.dims())
    }

    fn download(&self, array: &Array) -> Result<Array> {
        Array::from_le_bytes(array.dtype(), array.dims(), bytes_of(array))
    }

    fn apply(
        &'static self,
        _: &Primitive,
        _: &mut [Array],
        _: DType,
        _: &[usize],
    ) -> Result<Option<Array>> {
        Ok(None)
    }

    fn run(&'static self, program: &Program, arguments: &Arguments) -> Result<Option<Vec<Array>>> {
        let values = self.values(program, arguments);
        let drain_all = |values: Vec<_>| {
            program
                .sinks
                .iter()
                .map(|&sink| self.drain(sink, &values, arguments))
                .collect()
        };
        let Some(results): Option<Vec<_>> = values.and_then(drain_all) else {
            return Ok(None);
        };
        self.programs_run.fetch_add(1, Ordering::Relaxed);
        let upload = |rows: &Array2<f64>| {
            self.upload(&Array::from_slice(
                &Vec::from_iter(rows.iter().copied()),
                rows.shape(),
            )?)
        };
        results.iter().map(upload).collect::<Result<_>>().map(Some)
    }

    fn lowering(&self, _: &Program) -> &'static str {
        "the interpreter"
    }
}

#[test]
fn a_second_back_end_runs_what_it_knows_and_the_host_does_the_rest_and_is_counted() -> Result<()> {
    let interpreter = Interpreter::leak("the interpreter");
    let device = Device::new(interpreter);
    let rng = &mut Rng::new(0);
    let mut ends = || Vec::from_iter((0..1500).map(|_| rng.below(300)));
    let g = Topology::from_edges(300, ends(), ends())?;
    let on_host = [random([300, 32], rng), random([32, 32], rng)];
    let upstream = random([300, 32], rng);
    let on_device = [on_host[0].to_device(device)?, on_host[1].to_device(device)?];
    let check = |layer: &dyn Fn(&Tensor, &Tensor) -> Result<Tensor>| {
        let step = |[x, weight]: &[Tensor; 2]| {
            let x = x.tracked()?;
            let weight = weight.tracked()?;
            let out = layer(&x, &weight)?;
            let gradients = out.backward_with(&upstream)?;
            Ok([
                out,
                gradients.get(&x).unwrap().clone(),
                gradients.get(&weight).unwrap().clone(),
            ])
        };
        let results: Result<_> = step(&on_device);
        results?
            .iter()
            .zip(&step(&on_host)?)
            .for_each(|(got, want)| assert_close(got, want, 1e-9));
        Ok::<_, sinew_storage::Error>(())
    };

    check(&|x, weight| {
        g.sum(&((g.src(x)? + g.dst(x))?.tanh()?.matmul(weight)?.tanh()? * g.src(x))?)
    })?;
    assert_eq!(device.host_fallbacks(), 0);
    assert!(interpreter.programs_run.load(Ordering::Relaxed) >= 3);

    check(&|x, weight| {
        let attention = g.softmax(&(g.src(x)? * g.dst(x))?.sum_keepdim(1)?)?;
        let pooled =
            g.max(&(attention * g.src(&x.matmul(weight)?))?.dropout(0.5, &mut Rng::new(1))?)?;
        let first = Tensor::new([0, 0, 7])?;
        pooled
            .scatter(0, &first, &x.slice(0, 5..8)?.relu()?, Combine::Add)?
            .log_softmax(0)
    })?;
    assert!(device.host_fallbacks() > 0);
    assert_eq!(on_device[1].to_string(), on_host[1].to_string());

    let elsewhere = on_host[1].to_device(Device::new(Interpreter::leak("another")))?;
    let error = (&on_device[1] + elsewhere).unwrap_err().to_string();
    assert!(
        error.contains("two devices, the interpreter and another"),
        "{error}"
    );
    Ok(())
}
