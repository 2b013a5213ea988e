//! Imported models against the answers of PyTorch and ONNX Runtime.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sinew::function::{Argument, Function, Runtime};
use sinew::onnx::{self, OnnxModel};
use sinew::{Result, Tensor};
use sinew_tests::oracle::{Case, cases, folder};

/// The cases that the scripts in `tests/onnx` recorded. Their `params` are models, which all give the same answer.
fn recorded(family: &str) -> Vec<Case> {
    cases(&format!("{}/onnx/{family}", env!("CARGO_MANIFEST_DIR")))
}

fn models(case: &Case) -> impl Iterator<Item = (&str, OnnxModel)> {
    let decode = |key| OnnxModel::from_bytes(case.tensor(key).to_vec::<u8>().unwrap()).unwrap();
    case.params
        .iter()
        .map(move |key| (key.as_str(), decode(key)))
}

/// Checks the function as it was recorded, compiled without the fusion of messages, and compiled with it.
fn check(case: &Case, function: &Function) -> Result<()> {
    let inputs: Vec<Tensor> = function
        .parameter_names()
        .map(|name| case.tensor(name))
        .collect();
    let arguments: Vec<&dyn Argument> = inputs.iter().map(|input| input as _).collect();
    let compiled = |fuse| {
        Runtime::new()
            .with_option("fuse_messages", fuse)?
            .compile(function)?
            .call(&arguments)
    };
    for results in [
        function.call(&arguments)?,
        compiled("false")?,
        compiled("true")?,
    ] {
        assert_eq!(results.len(), case.outputs.len(), "{}", case.name);
        case.outputs
            .iter()
            .zip(&results)
            .for_each(|(name, result)| case.check(name, result));
    }
    Ok(())
}

/// Goes on after a failure, since the pattern of many says more than the first.
fn check_recorded(family: &str) {
    let mut failures = Vec::new();
    for case in recorded(family) {
        for (key, model) in models(&case) {
            match catch_unwind(AssertUnwindSafe(|| check(&case, &model.to_function()?))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => failures.push(format!("{}, {key}: {error}", case.name)),
                Err(_) => failures.push(format!("{}, {key}: see the panic above", case.name)),
            }
        }
    }
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

fn count(function: &Function, op: &str) -> usize {
    function.ops().filter(|node| node.type_name() == op).count()
}

#[test]
fn exported_models_agree_with_pytorch_with_fusion_on_and_off() {
    for case in cases("onnx") {
        let checked = onnx::load(folder().join(case.text("file")))
            .and_then(|function| check(&case, &function));
        checked.unwrap_or_else(|error| panic!("{}: {error}", case.name));
    }
}

#[test]
fn exported_message_passing_runs_on_one_topology() -> Result<()> {
    for case in cases("onnx") {
        let compiled = Runtime::new().compile(&onnx::load(folder().join(case.text("file")))?)?;
        let counts = ["FromEdges", "FlatIndex"].map(|op| count(compiled.function(), op));
        assert_eq!(counts, [1, 0], "{}", case.name);
    }
    Ok(())
}

#[test]
fn other_convolutions_norms_and_poolings_agree_with_pytorch() {
    check_recorded("models");
}

#[test]
fn single_ops_agree_with_onnx_runtime() {
    check_recorded("ops");
}

#[test]
fn every_supported_op_has_recorded_cases() {
    let cases = recorded("ops");
    let recorded: BTreeSet<_> = cases.iter().map(|case| case.op.as_str()).collect();
    assert_eq!(Vec::from_iter(recorded), onnx::supported_ops());
}
