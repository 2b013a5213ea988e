//! `run`, and `info` on an ONNX file, with a model that is written here and an answer worked out by hand.

use serde_json::json;
use sinew::io::{read_npy, read_safetensors, write_npz, write_safetensors};
use sinew::{DType, Tensor};

use crate::sandbox::{Sandbox, assert_has, assert_holds};

const RUN: &str = "run net.onnx inputs.safetensors";

/// A field of a protobuf message that holds at most 16,383 bytes.
fn field(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [
        &[
            tag << 3 | 2,
            body.len() as u8 | 0x80,
            (body.len() >> 7) as u8,
        ],
        &body[..],
    ]
    .concat()
}

/// `out = op(x + shift)`, where `x` and `out` are `[rows, 2]` and `shift` is `[2]`.
pub fn shifted(op: &str) -> Vec<u8> {
    let text = |tag, text: &str| field(tag, &[text.as_bytes()]);
    let rows = field(1, &[&text(2, "rows")]);
    let two = field(1, &[&[0x08, 2]]);
    let floats = |tag, name, dims: &[&[u8]]| {
        field(
            tag,
            &[
                &text(1, name),
                &field(2, &[&field(1, &[&[0x08, 1], &field(2, dims)])]),
            ],
        )
    };
    let graph = [
        field(
            1,
            &[
                &text(1, "x"),
                &text(1, "shift"),
                &text(2, "sum"),
                &text(4, "Add"),
            ],
        ),
        field(1, &[&text(1, "sum"), &text(2, "out"), &text(4, op)]),
        floats(11, "x", &[&rows, &two]),
        floats(11, "shift", &[&two]),
        floats(12, "out", &[&rows, &two]),
    ];
    [
        vec![0x08, 9],
        field(7, &[&graph.concat()]),
        field(8, &[&[0x10, 20]]),
    ]
    .concat()
}

/// Puts `net.onnx` and its inputs in the sandbox, and gives the expected output.
pub fn add_network(sandbox: &Sandbox) -> Tensor {
    let x = Tensor::new([[1.0f32, -2.0], [-3.0, 4.0]]).unwrap();
    let shift = Tensor::new([0.5f32, 1.0]).unwrap();
    let out = Tensor::new([[1.5f32, 0.0], [0.0, 5.0]]).unwrap();
    sandbox.write("net.onnx", shifted("Relu"));
    write_safetensors(
        sandbox.path("inputs.safetensors"),
        [("x", &x), ("shift", &shift)],
    )
    .unwrap();
    write_npz(
        sandbox.path("all.npz"),
        [("x", &x), ("shift", &shift), ("out", &out)],
    )
    .unwrap();
    out
}

fn network() -> (Sandbox, Tensor) {
    let sandbox = Sandbox::new();
    let expected = add_network(&sandbox);
    (sandbox, expected)
}

fn expect(sandbox: &Sandbox, tensor: sinew::Result<Tensor>) {
    write_safetensors(sandbox.path("want.safetensors"), [("out", tensor.unwrap())]).unwrap();
}

#[test]
fn info_describes_an_onnx_file() {
    let (sandbox, _) = network();
    let info = sandbox.json("info net.onnx");
    assert_has(
        &info,
        json!({ "kind": "onnx", "opset": 20, "ops": { "Add": 1 }, "unsupported": [] }),
    );
    assert_eq!(
        info["inputs"][0],
        json!({ "name": "x", "dtype": "f32", "shape": ["rows", 2] })
    );
    assert_holds(
        &sandbox.ok("info net.onnx").stdout,
        &["x: f32 [rows, 2]", "Add 1"],
    );
}

#[test]
fn run_writes_the_outputs() {
    let (sandbox, expected) = network();
    assert_has(
        &sandbox.json(&format!("{RUN} -o out.safetensors")),
        json!({ "matches": null, "output": "out.safetensors" }),
    );
    sandbox.ok(&format!("{RUN} -o out.npy"));
    sandbox.fails(
        &format!("{RUN} -o out.csv"),
        1,
        &["-o writes .safetensors or .npz or .npy"],
    );
    let named = read_safetensors(sandbox.path("out.safetensors"))
        .unwrap()
        .remove("out")
        .unwrap();
    for written in [named, read_npy(sandbox.path("out.npy")).unwrap()] {
        assert_eq!(written.shape(), expected.shape());
        let pairs = written
            .to_vec::<f32>()
            .unwrap()
            .into_iter()
            .zip(expected.to_vec::<f32>().unwrap());
        assert!(pairs.map(|(a, b)| (a - b).abs()).all(|gap| gap < 1e-4));
    }
}

#[test]
fn expect_passes_within_the_tolerance_and_a_mismatch_exits_with_3() {
    let (sandbox, expected) = network();
    let line = format!("{RUN} --expect want.safetensors");
    assert_has(
        &sandbox.json("run net.onnx all.npz --expect all.npz"),
        json!({ "matches": true }),
    );
    expect(&sandbox, &expected + 0.01);
    assert_holds(
        &sandbox.fails(&line, 3, &[]).stdout,
        &["differs in", "by up to 0.01"],
    );
    assert_has(
        &sandbox.fails(&format!("{line} --json"), 3, &[]).json(),
        json!({ "matches": false }),
    );
    assert_holds(
        &sandbox.ok(&format!("{line} --atol 0.02")).stdout,
        &["matches"],
    );
}

#[test]
fn another_shape_or_type_is_a_mismatch() {
    let (sandbox, expected) = network();
    for other in [expected.unsqueeze(0), expected.convert(DType::F64)] {
        expect(&sandbox, other);
        assert_holds(
            &sandbox
                .fails(&format!("{RUN} --expect want.safetensors"), 3, &[])
                .stdout,
            &["differs: expected"],
        );
    }
}

#[test]
fn a_missing_tensor_is_an_error_that_names_it() {
    let (sandbox, expected) = network();
    sandbox.fails(
        &format!("{RUN} --expect inputs.safetensors"),
        1,
        &["output \"out\"", "\"shift\""],
    );
    expect(&sandbox, Ok(expected));
    sandbox.fails(
        "run net.onnx want.safetensors",
        1,
        &["want.safetensors", "\"x\", \"shift\""],
    );
}

#[test]
fn a_model_that_is_cut_short_is_an_error() {
    let (sandbox, _) = network();
    sandbox.write("net.onnx", &sandbox.bytes("net.onnx")[..60]);
    sandbox.fails(RUN, 1, &["net.onnx"]);
    sandbox.fails("info net.onnx", 1, &["net.onnx"]);
}
