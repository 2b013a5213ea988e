//! Tensor operations against OpenVINO and NumPy: run directly, and through compiled functions.

use serde::de::DeserializeOwned;
use sinew::function::{Argument, Function, Runtime, constant, typed_parameter};
use sinew::{Result, Tensor};
use sinew_tests::oracle::{Case, cases};

fn attr<T: DeserializeOwned>(case: &Case, name: &str) -> T {
    T::deserialize(&case.attrs[name])
        .unwrap_or_else(|error| panic!("{}: {name}: {error}", case.name))
}

fn broadcast(case: &Case, x: &Tensor) -> Result<Tensor> {
    let shape: Vec<usize> = attr(case, "shape");
    match case.text("mode") {
        "numpy" => x.broadcast(shape),
        "bidirectional" => x.broadcast_bidirectional(shape),
        "explicit" => x.broadcast_explicit(shape, &attr::<Vec<_>>(case, "axes_mapping")),
        other => panic!("{}: there is no broadcast mode {other}", case.name),
    }
}

fn reduce(case: &Case, x: &Tensor) -> Result<Tensor> {
    let axes = &attr::<Vec<isize>>(case, "axes")[..];
    match (case.op.as_str(), attr(case, "keep_dims")) {
        ("reduce_sum", false) => x.sum(axes),
        ("reduce_sum", true) => x.sum_keepdim(axes),
        ("reduce_mean", false) => x.mean(axes),
        ("reduce_mean", true) => x.mean_keepdim(axes),
        ("reduce_max", false) => x.max(axes),
        ("reduce_max", true) => x.max_keepdim(axes),
        ("reduce_min", false) => x.min(axes),
        ("reduce_min", true) => x.min_keepdim(axes),
        ("reduce_prod", false) => x.prod(axes),
        ("reduce_prod", true) => x.prod_keepdim(axes),
        (other, _) => panic!("{}: there is no reduction {other}", case.name),
    }
}

fn matmul(case: &Case, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let a = if attr(case, "transpose_a") {
        a.transpose(-1, -2)?
    } else {
        a.clone()
    };
    if attr(case, "transpose_b") {
        a.matmul_transposed(b)
    } else {
        a.matmul(b)
    }
}

fn reshape(case: &Case, x: &Tensor) -> Result<Tensor> {
    let mut sizes: Vec<isize> = attr(case, "shape");
    for (size, &own) in sizes.iter_mut().zip(x.sizes()?) {
        if *size == 0 && attr(case, "special_zero") {
            *size = own as isize;
        }
    }
    x.reshape(sizes)
}

fn compute(case: &Case, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let axis = || attr(case, "axis");
    let result = match (case.op.as_str(), inputs) {
        ("split", [x]) => return x.split(axis(), attr(case, "num_splits")),
        ("variadic_split", [x]) => {
            return x.split_lengths(axis(), &attr::<Vec<_>>(case, "lengths"));
        }
        ("add", [a, b]) => a + b,
        ("subtract", [a, b]) => a - b,
        ("multiply", [a, b]) => a * b,
        ("divide", [a, b]) => a / b,
        ("broadcast", [x]) => broadcast(case, x),
        ("concat", parts) => Tensor::concat(parts, axis()),
        ("convert", [x]) => x.convert(attr(case, "to")),
        ("gather", [x, indices]) => x.gather(axis(), indices),
        ("matmul", [a, b]) => matmul(case, a, b),
        ("reshape", [x]) => reshape(case, x),
        ("softmax", [x]) => x.softmax(axis()),
        ("transpose", [x]) => x.permute(&attr::<Vec<_>>(case, "order")),
        (op, [x]) if op.starts_with("reduce_") => reduce(case, x),
        (op, _) => panic!(
            "{}: there is no op {op} of {} inputs",
            case.name,
            inputs.len()
        ),
    };
    Ok(vec![result?])
}

fn check_every_case(run: impl Fn(&Case, &[Tensor]) -> Result<Vec<Tensor>>) {
    for case in cases("ops") {
        case.check_all(|given| {
            run(
                &case,
                &Vec::from_iter(case.inputs.iter().map(|name| given[&**name].clone())),
            )
        });
    }
}

fn arguments(tensors: &[Tensor]) -> Vec<&dyn Argument> {
    tensors.iter().map(|tensor| tensor as _).collect()
}

#[test]
fn every_case_passes_directly() {
    check_every_case(compute);
}

#[test]
fn every_case_passes_compiled_with_its_inputs_as_parameters() {
    check_every_case(|case, inputs| {
        let named = case.inputs.iter().zip(inputs);
        let parameters: Vec<_> = named
            .map(|(name, x)| typed_parameter(name, x.dtype(), x.shape()))
            .collect();
        let results = compute(case, &parameters)?;
        let function = Function::new(
            &case.name,
            &arguments(&parameters),
            &Vec::from_iter(&results),
        )?;
        Runtime::new().compile(&function)?.call(&arguments(inputs))
    });
}

#[test]
fn every_case_passes_compiled_with_its_inputs_as_constants() {
    check_every_case(|case, inputs| {
        let results = compute(
            case,
            &inputs.iter().map(constant).collect::<Result<Vec<_>>>()?,
        )?;
        assert!(
            results.iter().all(Tensor::is_symbolic),
            "{} ran before it was compiled",
            case.name
        );
        Runtime::new()
            .compile(&Function::new(&case.name, &[], &Vec::from_iter(&results))?)?
            .call(&[])
    });
}
