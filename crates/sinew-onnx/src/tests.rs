//! Models that no exporter writes: unusual, damaged and wrong ones. Agreement with peers is tested through the facade.

mod ops;

use std::fs;

use prost::Message;
use sinew_runtime::{Function, Runtime};
use sinew_storage::{Error, ErrorKind, Result};
use sinew_tensor::Tensor;

use crate::proto::*;
use crate::{OnnxModel, load, supported_ops};

const F32: i32 = 1;
const I64: i32 = 7;
const BOOL: i32 = 9;

/// Written `"y = Add a b"`. The node is named after its output, in capitals.
fn node(line: &str, attribute: impl Into<Vec<AttributeProto>>) -> NodeProto {
    let words = Vec::from_iter(line.split(' ').map(String::from));
    let name = words[0].to_uppercase();
    let op_type = words[2].clone();
    let output = words[..1].to_vec();
    let input = words[3..].to_vec();
    NodeProto {
        name,
        op_type,
        output,
        input,
        attribute: attribute.into(),
        ..NodeProto::default()
    }
}

fn int(name: &str, i: i64) -> AttributeProto {
    AttributeProto {
        name: name.into(),
        i,
        kind: AttributeType::Int as i32,
        ..AttributeProto::default()
    }
}

fn text(name: &str, s: &str) -> AttributeProto {
    AttributeProto {
        name: name.into(),
        s: s.into(),
        kind: AttributeType::String as i32,
        ..AttributeProto::default()
    }
}

fn branches(graphs: [GraphProto; 2]) -> Vec<AttributeProto> {
    let side = |(name, graph): (&str, _)| AttributeProto {
        name: name.into(),
        g: Some(Box::new(graph)),
        kind: AttributeType::Graph as i32,
        ..AttributeProto::default()
    };
    ["then_branch", "else_branch"]
        .into_iter()
        .zip(graphs)
        .map(side)
        .collect()
}

/// Each of `dims` is a number or a symbol.
fn input(name: &str, elem_type: i32, dims: &[&str]) -> ValueInfoProto {
    let dim = dims
        .iter()
        .map(|&dim| DimensionProto {
            dim_value: dim.parse().ok(),
            dim_param: dim.into(),
        })
        .collect();
    let tensor_type = Some(TensorTypeProto {
        elem_type,
        shape: Some(TensorShapeProto { dim }),
    });
    ValueInfoProto {
        name: name.into(),
        r#type: Some(TypeProto { tensor_type }),
    }
}

fn integers(name: &str, dims: &[i64], values: &[i64]) -> TensorProto {
    TensorProto {
        name: name.into(),
        dims: dims.into(),
        data_type: I64,
        int64_data: values.into(),
        ..TensorProto::default()
    }
}

/// Its output is `y`.
fn graph(
    input: impl Into<Vec<ValueInfoProto>>,
    weights: impl Into<Vec<TensorProto>>,
    node: impl Into<Vec<NodeProto>>,
) -> GraphProto {
    let output = vec![ValueInfoProto {
        name: "y".into(),
        r#type: None,
    }];
    GraphProto {
        input: input.into(),
        initializer: weights.into(),
        node: node.into(),
        output,
        ..GraphProto::default()
    }
}

fn of_x(weights: impl Into<Vec<TensorProto>>, nodes: impl Into<Vec<NodeProto>>) -> GraphProto {
    graph([input("x", F32, &["n", "2"])], weights, nodes)
}

fn encode(version: i64, graph: GraphProto) -> Vec<u8> {
    let opset_import = vec![OperatorSetIdProto {
        domain: String::new(),
        version,
    }];
    ModelProto {
        graph: Some(graph),
        opset_import,
        ..ModelProto::default()
    }
    .encode_to_vec()
}

fn import(opset: i64, graph: GraphProto) -> Result<Function> {
    OnnxModel::from_bytes(encode(opset, graph))?.to_function()
}

fn run(opset: i64, graph: GraphProto, x: &Tensor) -> Result<Tensor> {
    Ok(Runtime::new()
        .compile(&import(opset, graph)?)?
        .call(&[x])?
        .remove(0))
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, expected: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.message().contains(expected), "{error}");
    error
}

#[test]
fn unsupported_ops_are_all_named_at_once() {
    let foreign = NodeProto {
        domain: "com.example".into(),
        ..node("b = Relu a", [])
    };
    let inner = || graph([], [], [node("y = Loop b", [])]);
    let nodes = [
        node("a = Conv x", []),
        foreign,
        node("y = If a", branches([inner(), inner()])),
    ];
    let error = refused(
        import(20, of_x([], nodes)),
        "unsupported ops: Conv, Loop, com.example.Relu",
    );
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn opsets_before_11_are_refused() {
    refused(
        import(10, of_x([], [node("y = Relu x", [])])),
        "opset 10; export it with opset 11 or later",
    );
}

#[test]
fn opsets_newer_than_are_known_are_refused() {
    let relu = || of_x([], [node("y = Relu x", [])]);
    assert!(import(29, relu()).is_ok());
    let error = refused(import(30, relu()), "export it with opset 29 or earlier");
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn what_a_converter_does_not_read_is_refused() {
    let axes = || [integers("axes", &[1], &[0])];
    refused(
        import(11, of_x(axes(), [node("y = ReduceSum x axes", [])])),
        "it has 2 inputs, but takes 1",
    );
    refused(
        import(20, of_x([], [node("y = Relu x", [int("leak", 1)])])),
        r#"node "Y": Relu: the attribute "leak""#,
    );
    refused(
        import(20, of_x([], [node("y = Elu x", [int("alpha", 1)])])),
        "must be of the kind Float",
    );
    refused(
        import(20, of_x([], [node("y = Pad x", [text("mode", "edge")])])),
        r#"the mode "edge""#,
    );
    let two_outputs = NodeProto {
        output: vec!["y".into(), "z".into()],
        ..node("y = Relu x", [])
    };
    refused(
        import(20, of_x([], [two_outputs])),
        r#"does not give the output "z""#,
    );
}

#[test]
fn a_cycle_names_a_node_on_it() {
    let nodes = [
        node("y = Relu b", []),
        node("a = Add x b", []),
        node("b = Relu a", []),
    ];
    refused(import(20, of_x([], nodes)), r#"node "B" is on a cycle"#);
    let reads_outside = || GraphProto {
        output: vec![input("a", F32, &[])],
        ..GraphProto::default()
    };
    let nodes = [
        node("y = If x", branches([reads_outside(), reads_outside()])),
        node("a = Relu y", []),
    ];
    refused(import(20, of_x([], nodes)), r#"node "Y" is on a cycle"#);
}

#[test]
fn a_long_chain_in_reverse_order_is_sorted() -> Result<()> {
    let mut nodes = vec![node("y = Identity v20001", []), node("v0 = Identity x", [])];
    nodes.extend(
        (0..=20_000)
            .rev()
            .map(|at| node(&format!("v{} = Neg v{at}", at + 1), [])),
    );
    let negate = import(20, of_x([], nodes))?;
    assert_eq!(
        negate.call(&[&Tensor::new([[1.0f32, -2.0]])?])?[0].to_vec::<f32>()?,
        [-1.0, 2.0]
    );
    Ok(())
}

#[test]
fn missing_and_repeated_names_are_refused() {
    refused(
        import(20, of_x([], [node("y = Add x w", [])])),
        r#"node "Y": no input, weight or node gives the value "w""#,
    );
    refused(
        import(20, of_x([], [node("y = Add x", [])])),
        r#"node "Y": Add: input 1 is missing"#,
    );
    refused(
        import(20, of_x([], [node("y = Abs x", []), node("y = Neg x", [])])),
        r#"two values are named "y""#,
    );
    refused(import(20, of_x([], [])), r#"gives the value "y""#);
}

#[test]
fn bad_shapes_name_the_node() -> Result<()> {
    refused(
        import(20, of_x([], [node("y = Softmax x", [int("axis", 2)])])),
        r#"node "Y": Softmax: axis 2"#,
    );
    let square = || of_x([], [node("y = MatMul x x", [])]);
    assert_eq!(
        run(20, square(), &Tensor::full([2, 2], 1.0f32)?)?.shape(),
        [2, 2]
    );
    assert_eq!(
        refused(
            run(20, square(), &Tensor::full([3, 2], 1.0f32)?),
            r#"node "Y""#
        )
        .kind(),
        ErrorKind::Shape
    );
    Ok(())
}

#[test]
fn a_coordinate_past_its_own_axis_is_out_of_range() -> Result<()> {
    let model = of_x(
        [integers("at", &[2], &[0, 2])],
        [node("y = GatherND x at", [])],
    );
    let error = refused(
        run(20, model, &Tensor::full([3, 2], 1.0f32)?),
        r#"node "Y""#,
    );
    assert_eq!(error.kind(), ErrorKind::OutOfRange);
    Ok(())
}

#[test]
fn a_branch_on_a_fixed_size_may_change_the_rank() -> Result<()> {
    let weights = [integers("last", &[1], &[-1]), integers("one", &[1], &[1])];
    let squeezed = graph([], [], [node("y = Squeeze x last", [])]);
    let kept = graph([], [], [node("y = Identity x", [])]);
    let nodes = [
        node("shape = Shape x", []),
        node("size = Gather shape last", []),
        node("single = Equal size one", []),
        node("y = If single", branches([squeezed, kept])),
    ];
    for (width, shape) in [("1", "[n]"), ("2", "[n, 2]")] {
        let function = import(
            20,
            graph(
                [input("x", F32, &["n", width])],
                weights.clone(),
                nodes.clone(),
            ),
        )?;
        assert_eq!(
            function.outputs().next().unwrap().shape().to_string(),
            shape
        );
    }
    refused(
        import(20, graph([input("x", F32, &["n", "m"])], weights, nodes)),
        "differ in type or rank",
    );
    Ok(())
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| {
        let leaf = || graph([], [], [node("y = Not x", [])]);
        let body = (0..depth).fold(leaf(), |inner, _| {
            graph([], [], [node("y = If x", branches([inner, leaf()]))])
        });
        import(
            20,
            GraphProto {
                input: vec![input("x", BOOL, &[])],
                ..body
            },
        )
    };
    assert!(nested(16).is_ok());
    assert_eq!(nested(17).unwrap_err().kind(), ErrorKind::Limit);
    assert!(nested(100).is_err());
}

#[test]
fn inputs_and_outputs_are_checked() -> Result<()> {
    let relu = |x| graph([x], [], [node("y = Relu x", [])]);
    refused(
        import(20, relu(input("x", 8, &[]))),
        r#"the input "x" is not a tensor of"#,
    );
    assert_eq!(
        import(20, relu(input("x", F32, &["1"; 65])))
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    let declared = GraphProto {
        output: vec![input("y", I64, &[])],
        ..relu(input("x", F32, &[]))
    };
    refused(
        import(20, declared),
        r#"the output "y" is f32, but is declared i64"#,
    );
    let unknown = relu(input("x", F32, &["?", "?", "-1"]));
    assert_eq!(
        run(20, unknown, &Tensor::full([1, 2, 3], 1.0f32)?)?.shape(),
        [1, 2, 3]
    );
    Ok(())
}

#[test]
fn weights_that_do_not_fill_their_shape_are_refused_before_any_allocation() {
    for dims in [&[3][..], &[1 << 50], &[1 << 40, 1 << 40], &[-2]] {
        refused(
            import(20, graph([], [integers("y", dims, &[1, 2])], [])),
            r#"weight "y": "#,
        );
    }
}

#[test]
fn external_weights_are_read_only_from_the_models_own_folder() -> Result<()> {
    let root = tempfile::tempdir()?;
    let folder = root.path().join("model");
    let outside = root.path().join("outside.bin");
    fs::create_dir_all(folder.join("parts"))?;
    for path in [&outside, &folder.join("parts/w.bin")] {
        fs::write(path, [5i64, 6, 7].map(i64::to_le_bytes).as_flattened())?;
    }
    let model = |location: &str, offset: &str| {
        let entry = |(key, value): (&str, &str)| StringStringEntryProto {
            key: key.into(),
            value: value.into(),
        };
        let external_data = [("location", location), ("offset", offset)]
            .map(entry)
            .into();
        encode(
            20,
            graph(
                [],
                [TensorProto {
                    is_external: true,
                    external_data,
                    ..integers("y", &[2], &[])
                }],
                [],
            ),
        )
    };
    let read = |location: &str, offset| {
        fs::write(folder.join("m.onnx"), model(location, offset))?;
        load(folder.join("m.onnx"))?.call(&[])?[0].to_vec::<i64>()
    };
    assert_eq!(read("parts/w.bin", "8")?, [6, 7]);
    let files = crate::OnnxModel::read(folder.join("m.onnx"))?.external_files();
    assert_eq!(files, [folder.join("parts/w.bin")]);
    refused(read("parts/w.bin", "9"), "it is cut short");
    refused(read("parts/w.bin", "-8"), "no count of bytes");
    refused(read("parts", "0"), "not a plain file");
    refused(
        read("absent.bin", "0"),
        r#"weight "y": external file "absent.bin""#,
    );
    refused(read("../outside.bin", "0"), "own folder");
    refused(read(outside.to_str().unwrap(), "0"), "own folder");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link.bin"))?;
        refused(read("link.bin", "0"), "own folder");
    }
    refused(
        OnnxModel::from_bytes(model("parts/w.bin", "0"))?.to_function(),
        "has no folder",
    );
    Ok(())
}

#[test]
fn a_file_past_the_limit_is_refused_unread() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    file.as_file().set_len(3 << 30)?;
    assert_eq!(load(file.path()).unwrap_err().kind(), ErrorKind::Limit);
    Ok(())
}

/// Every op meets inputs of every kind that it does not expect.
#[test]
fn no_op_panics_on_wrong_inputs() {
    let inputs = [
        input("x", F32, &["n", "2"]),
        input("s", F32, &[]),
        input("k", I64, &["n"]),
    ];
    let weights = [
        integers("e", &[0], &[]),
        integers("w", &[2], &[i64::MIN, i64::MAX]),
        integers("z", &[1], &[0]),
    ];
    let arguments = [
        Tensor::full([1, 2], 1.0f32),
        Tensor::scalar(1.0f32),
        Tensor::new([-1i64]),
    ]
    .map(Result::unwrap);
    let mut refusals = 0;
    let names = ["x", "s", "k", "e", "w", "z"];
    for op in supported_ops() {
        let pairs = names
            .iter()
            .flat_map(|a| names.map(|b| [format!("{a} {b}"), format!("{a} {b} {b}")]))
            .flatten();
        for operands in pairs.chain(names.map(String::from)) {
            let model = graph(
                inputs.clone(),
                weights.clone(),
                [node(&format!("y = {op} {operands}"), [])],
            );
            let [x, s, k] = &arguments;
            let result = import(20, model)
                .and_then(|function| Runtime::new().compile(&function)?.call(&[x, s, k]));
            if let Err(error) = result {
                assert!(
                    error.message().starts_with(r#"node "Y""#),
                    "{op} {operands}: {error}"
                );
                refusals += 1;
            }
        }
    }
    assert!(refusals > 0);
}
