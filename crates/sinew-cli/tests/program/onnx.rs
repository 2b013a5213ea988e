//! `run`, and `info` on an ONNX file, with a graph convolution that PyTorch exported and its own answer.

use serde_json::json;
use sinew::io::{read_npy, read_safetensors, write_npz, write_safetensors};
use sinew::{DType, Tensor};

use crate::sandbox::{Sandbox, assert_has, assert_holds};

const RUN: &str = "run gcn.onnx inputs.safetensors";

/// The model and its inputs in a sandbox, and the expected output.
fn gcn() -> (Sandbox, Tensor) {
    let oracles = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/oracles");
    let (sandbox, all) = (Sandbox::new(), read_safetensors(oracles.join("onnx.safetensors")).unwrap());
    let tensor = |name| (name, &all[&format!("gcn_dynamo_small/{name}")]);
    std::fs::copy(oracles.join("onnx/gcn_dynamo.onnx"), sandbox.path("gcn.onnx")).unwrap();
    write_safetensors(sandbox.path("inputs.safetensors"), ["x", "edge_index"].map(tensor)).unwrap();
    write_npz(sandbox.path("all.npz"), ["x", "edge_index", "out"].map(tensor)).unwrap();
    (sandbox, tensor("out").1.clone())
}

fn expect(sandbox: &Sandbox, tensor: sinew::Result<Tensor>) {
    write_safetensors(sandbox.path("want.safetensors"), [("out", tensor.unwrap())]).unwrap();
}

#[test]
fn info_describes_an_onnx_file() {
    let (sandbox, _) = gcn();
    let info = sandbox.json("info gcn.onnx");
    assert_has(&info, json!({ "kind": "onnx", "opset": 20, "ops": { "Gemm": 2 }, "unsupported": [] }));
    assert_eq!(info["inputs"][0], json!({ "name": "x", "dtype": "f32", "shape": ["num_nodes", 5] }));
    assert_holds(&sandbox.ok("info gcn.onnx").stdout, &["x: f32 [num_nodes, 5]", "Gemm 2"]);
}

#[test]
fn run_writes_the_outputs() {
    let (sandbox, expected) = gcn();
    assert_has(
        &sandbox.json(&format!("{RUN} -o out.safetensors")),
        json!({ "matches": null, "output": "out.safetensors" }),
    );
    sandbox.ok(&format!("{RUN} -o out.npy"));
    let named = read_safetensors(sandbox.path("out.safetensors")).unwrap().remove("out").unwrap();
    for written in [named, read_npy(sandbox.path("out.npy")).unwrap()] {
        assert_eq!(written.shape(), expected.shape());
        let pairs = written.to_vec::<f32>().unwrap().into_iter().zip(expected.to_vec::<f32>().unwrap());
        assert!(pairs.map(|(a, b)| (a - b).abs()).all(|gap| gap < 1e-4));
    }
}

#[test]
fn expect_passes_within_the_tolerance_and_a_mismatch_exits_with_3() {
    let ((sandbox, expected), line) = (gcn(), format!("{RUN} --expect want.safetensors"));
    assert_has(&sandbox.json("run gcn.onnx all.npz --expect all.npz"), json!({ "matches": true }));
    expect(&sandbox, &expected + 0.01);
    assert_holds(&sandbox.fails(&line, 3, &[]).stdout, &["differs in", "by up to 0.01"]);
    assert_has(&sandbox.fails(&format!("{line} --json"), 3, &[]).json(), json!({ "matches": false }));
    assert_holds(&sandbox.ok(&format!("{line} --atol 0.02")).stdout, &["matches"]);
}

#[test]
fn another_shape_or_type_is_a_mismatch() {
    let (sandbox, expected) = gcn();
    for other in [expected.unsqueeze(0), expected.convert(DType::F64)] {
        expect(&sandbox, other);
        assert_holds(
            &sandbox.fails(&format!("{RUN} --expect want.safetensors"), 3, &[]).stdout,
            &["differs: expected"],
        );
    }
}

#[test]
fn a_missing_tensor_is_an_error_that_names_it() {
    let (sandbox, expected) = gcn();
    sandbox.fails(&format!("{RUN} --expect inputs.safetensors"), 1, &["output \"out\"", "\"edge_index\""]);
    expect(&sandbox, Ok(expected));
    sandbox.fails("run gcn.onnx want.safetensors", 1, &["want.safetensors", "\"x\", \"edge_index\""]);
}

#[test]
fn a_model_that_is_cut_short_is_an_error() {
    let (sandbox, _) = gcn();
    sandbox.write("gcn.onnx", &sandbox.bytes("gcn.onnx")[..2000]);
    sandbox.fails(RUN, 1, &["gcn.onnx"]);
    sandbox.fails("info gcn.onnx", 1, &["gcn.onnx"]);
}
