//! Functions of single elements, on ordinary and special values.

use sinew_kernel::{
    Arguments, Binary, Dropout, Instruction, Opcode, Operation, Placement, Program, RowMap, Sink,
    Unary,
};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::internal::apply_one;
use sinew_tensor::{Device, Tensor};

use crate::{bits, floats, on_device, random, random_graph};

/// Both signs of each.
fn values() -> Vec<f32> {
    let ordinary = [
        0.0, 1e-20, 1e-6, 0.01, 0.29, 0.34, 0.5, 0.71, 1.0, 1.5, 2.0, 2.5, 3.0, 6.0, 9.3, 30.0,
        80.0, 1000.0,
    ];
    let all = ordinary.into_iter().chain([f32::INFINITY, f32::NAN]);
    all.flat_map(|value| [value, -value]).collect()
}

/// Each element must have five right digits of its own, however small it is.
fn check(
    device: Device,
    name: &str,
    inputs: &[&Tensor],
    function: impl Fn(&[&Tensor]) -> Result<Tensor>,
) -> Result<()> {
    let moved: Vec<_> = inputs
        .iter()
        .map(|input| input.to_device(device))
        .collect::<Result<_>>()?;
    let got = floats(&function(&Vec::from_iter(&moved))?);
    for (at, (got, want)) in got.into_iter().zip(floats(&function(inputs)?)).enumerate() {
        // Cards flush the smallest floats to 0.
        let allowed = 1e-5 * want.abs() + f32::MIN_POSITIVE;
        let is_close = got == want
            || (got.is_nan() && want.is_nan())
            || (want.is_finite() && (got - want).abs() <= allowed);
        let arguments = || Vec::from_iter(inputs.iter().map(|input| floats(input)[at]));
        assert!(is_close, "{name} of {:?} is {got}, not {want}", arguments());
    }
    Ok(())
}

#[test]
fn functions_of_one_element_are_the_cpus_with_nan_and_infinities_too() {
    use Unary::*;
    on_device(|device| {
        let x = Tensor::new(values())?;
        let all = [
            Negate, Abs, Sign, Relu, Sqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tanh, Sigmoid,
            Softplus, Erf, Floor, Ceil, Round,
        ];
        for function in all {
            check(device, function.label(), &[&x], |x| apply_one(function, x))?;
        }
        check(device, "Not", &[&x], |x| {
            apply_one(Not, &[&x[0].convert(DType::Bool)?])
        })
    });
}

#[test]
fn functions_of_two_elements_are_the_cpus_with_nan_and_infinities_too() {
    use Binary::*;
    on_device(|device| {
        let values = values();
        let a = Tensor::new(values.repeat(values.len()))?;
        let b = a.reshape([values.len(); 2])?.transpose(0, 1)?.flatten(0)?;
        let all = [
            Add,
            Subtract,
            Multiply,
            Divide,
            DivideTruncating,
            Power,
            Gate,
            Maximum,
            Minimum,
            Equal,
            NotEqual,
            Less,
            LessEqual,
            Greater,
            GreaterEqual,
        ];
        for function in all {
            check(device, function.label(), &[&a, &b], |both| {
                apply_one(function, both)
            })?;
        }
        for function in [And, Or] {
            check(device, function.label(), &[&a, &b], |x| {
                apply_one(function, &[&x[0].gt(0)?, &x[1].gt(0)?])
            })?;
        }
        check(device, "times 0", &[&a], |x| x[0] * 0)?;
        check(device, "over itself", &[&a], |x| x[0] / x[0])?;
        check(device, "less itself", &[&a], |x| x[0] - x[0])
    });
}

#[test]
fn dropout_has_the_cpus_mask_on_rows_and_on_edges() {
    on_device(|device| {
        let g = random_graph(50, 400)?;
        let x = &random(&[&[50, 7]])?[0];
        let dropped = |device| {
            let x = x.to_device(device)?;
            let rng = &mut Rng::new(3);
            let wide = x.broadcast([50, 50, 7])?.reshape([1, -1])?;
            let messages = g.src(&x)?.dropout(0.3, rng)?.store()?;
            Ok::<_, sinew_storage::Error>(bits(&[
                x.dropout(0.5, rng)?,
                wide.dropout(0.1, rng)?,
                messages,
                x.dropout(1.0, rng)?,
            ]))
        };
        assert!(dropped(device)? == dropped(Device::CPU)?);
        Ok(())
    });
}

#[test]
fn dropout_has_the_cpus_mask_past_four_billion_elements() {
    on_device(|device| {
        let instructions = [
            Opcode::Scalar(0),
            Opcode::Apply(Operation::Dropout(0), [0].into_iter().collect()),
        ];
        let program = Program {
            float: DType::F32,
            ids: Some(0),
            instructions: instructions
                .map(|opcode| Instruction { opcode, width: 100 })
                .into(),
            sinks: [Sink::Store(1, DType::F32)].into_iter().collect(),
        };
        // The second row has the elements on both sides of 2^32.
        let ids = [7, 42_949_672, 3_000_000_000, u32::MAX];
        let backend = device.backend().unwrap();
        let resident = backend.upload(&Array::from_slice(&ids, &[4])?)?;
        let arguments = Arguments {
            rows: ids.len(),
            inputs: &[Array::from_slice(&[1f32], &[])?],
            maps: &[RowMap {
                rows: &ids,
                resident: Some(&resident),
                ascends: false,
            }],
            draws: &[Dropout {
                key: 0x0123_4567_89ab_cdef,
                rate: 0.5,
            }],
            segments: None,
            resident_segments: None,
        };
        let got = backend.download(&backend.run(&program, &arguments)?.unwrap()[0])?;
        assert_eq!(
            got.data::<f32>(),
            sinew_ops::CPU.execute(&program, &arguments)?[0].data::<f32>()
        );
        Ok(())
    });
}

#[test]
fn storing_a_value_changes_no_bit() {
    on_device(|device| {
        let inputs = random(&[&[300, 9], &[300, 9]])?;
        let [a, b] = [0, 1].map(|input| inputs[input].to_device(device).unwrap());
        let compute = |settle: fn(Result<Tensor>) -> Result<Tensor>| {
            let sum = settle(settle(settle(&a * &b)? + &a)? + 1000)?;
            settle(settle(settle(sum - 1000)?.exp())?.log()? * &b)?.sum(1)
        };
        assert!(bits(&[compute(|x| x)?]) == bits(&[compute(|x| x?.store())?]));
        Ok(())
    });
}
