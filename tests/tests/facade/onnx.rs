//! Serving an exported model.

use std::fs;
use std::path::PathBuf;

use sinew::function::{Compiled, Function, Runtime};
use sinew::onnx::{self, OnnxModel};
use sinew::{DType, ErrorKind, Result, Rng, Tensor};
use sinew_tests::on_threads;
use sinew_tests::oracle::{Tolerance, assert_close, folder};

/// Those whose inputs are `x` and `edge_index`.
const MODELS: [&str; 7] = [
    "gcn_dynamo",
    "gcn_legacy",
    "sage_dynamo",
    "sage_legacy",
    "gat_legacy",
    "gat_no_loops_dynamo",
    "gat_no_loops_legacy",
];

fn path(model: &str) -> PathBuf {
    folder().join("onnx").join(model).with_extension("onnx")
}

fn compile(function: &Function, fuse: bool) -> Result<Compiled> {
    Runtime::new()
        .with_option("fuse_messages", &fuse.to_string())?
        .compile(function)
}

/// Features of the model's width, and an edge list.
fn random_graph(function: &Function, nodes: usize, edges: usize) -> Result<[Tensor; 2]> {
    let x = function.parameters().next().unwrap().output(0).unwrap();
    let width = x.shape().dims()[1].size().unwrap();
    let rng = &mut Rng::new(7);
    Ok([
        Tensor::randn([nodes, width], rng)?,
        (Tensor::rand([2, edges], rng)? * nodes)?.convert(DType::I64)?,
    ])
}

#[test]
fn a_file_is_described_and_its_names_are_kept() -> Result<()> {
    let model = OnnxModel::read(path("gcn_dynamo"))?;
    let inputs = Vec::from_iter(model.inputs().iter().map(ToString::to_string));
    assert_eq!(
        inputs,
        ["x: f32 [num_nodes, 5]", "edge_index: i64 [2, num_edges]"]
    );
    assert_eq!(model.outputs()[0].to_string(), "out: f32 [num_nodes, 4]");
    assert_eq!(
        (model.opset(), model.op_counts()["ScatterElements"]),
        (20, 3)
    );
    assert!(model.producer().starts_with("pytorch 2."));
    let function = model.to_function()?;
    assert_eq!(
        Vec::from_iter(function.parameter_names()),
        ["x", "edge_index"]
    );
    assert_eq!(function.results().next().unwrap().friendly_name(), "out");
    // Two layers of a matrix and a bias: 6 to 12 to 6 columns, with two attention vectors each.
    assert_eq!(
        OnnxModel::read(path("gat_legacy"))?.num_parameters(),
        (72 + 12 + 24) + (72 + 3 + 12)
    );
    Ok(())
}

#[test]
fn fusion_changes_nothing_on_empty_and_on_large_graphs() -> Result<()> {
    for model in MODELS {
        let function = onnx::load(path(model))?;
        let [plain, fused] = [compile(&function, false)?, compile(&function, true)?];
        for (nodes, edges) in [(0, 0), (1, 0), (4, 0), (1, 3), (3_000, 20_000)] {
            let [x, edge_index] = random_graph(&function, nodes, edges)?;
            let what = format!("{model} on {nodes} nodes and {edges} edges");
            let call = |model: &Compiled| {
                model
                    .call(&[&x, &edge_index])
                    .map_err(|error| error.context(&what))
            };
            let got = call(&fused)?.remove(0);
            let want = call(&plain)?.remove(0);
            assert_eq!(got.size(0)?, nodes);
            assert_close(
                &what,
                &got,
                &want,
                Tolerance {
                    atol: 1e-4,
                    rtol: 1e-4,
                },
            );
        }
    }
    Ok(())
}

#[test]
fn threads_share_one_compiled_model_and_get_the_same_bits() -> Result<()> {
    let function = onnx::load(path("gat_legacy"))?;
    let model = compile(&function, true)?;
    let [x, edge_index] = random_graph(&function, 3_000, 40_000)?;
    let call = |threads| {
        on_threads(threads, || {
            model.call(&[&x, &edge_index])?[0].to_vec::<f32>()
        })
    };
    let answers = std::thread::scope(|scope| {
        [1, 2, 3]
            .map(|threads| scope.spawn(move || call(threads)))
            .map(|caller| caller.join().unwrap().unwrap())
    });
    assert!(answers[0] == answers[1] && answers[0] == answers[2]);
    Ok(())
}

#[test]
fn an_index_out_of_range_names_the_node_and_the_id() -> Result<()> {
    for (model, fuse) in MODELS
        .into_iter()
        .flat_map(|model| [(model, false), (model, true)])
    {
        let function = onnx::load(path(model))?;
        let [x, _] = random_graph(&function, 5, 0)?;
        for edge_index in [[[0i64, 77], [1, 2]], [[0, 1], [77, 2]]] {
            let error = compile(&function, fuse)?
                .call(&[&x, &Tensor::new(edge_index)?])
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfRange, "{model}: {error}");
            let node = error.message().split('"').nth(1).unwrap_or_default();
            let file = String::from_utf8_lossy(&fs::read(path(model))?).into_owned();
            assert!(
                !node.is_empty() && file.contains(node) && error.message().contains("77"),
                "{model}: {error}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_truncated_file_is_refused_and_names_the_last_whole_node() -> Result<()> {
    let bytes = fs::read(path("gcn_legacy"))?;
    for length in (0..bytes.len()).step_by(37).chain([bytes.len() - 1]) {
        assert_eq!(
            OnnxModel::from_bytes(&bytes[..length]).unwrap_err().kind(),
            ErrorKind::Format,
            "{length}"
        );
    }
    let half = tempfile::NamedTempFile::new()?;
    fs::write(&half, &bytes[..bytes.len() / 2])?;
    let error = onnx::load(&half).unwrap_err();
    assert!(
        error
            .message()
            .contains(r#"cut short or damaged after node "/conv"#),
        "{error}"
    );
    assert_eq!(error.file(), Some(half.path()));
    Ok(())
}

#[test]
fn an_altered_byte_gives_an_error_or_a_result_but_no_panic() -> Result<()> {
    let bytes = fs::read(path("sage_legacy"))?;
    let [x, edge_index] = random_graph(&onnx::load(path("sage_legacy"))?, 5, 9)?;
    let is_refused = |&at: &usize| {
        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 2);
        let function = OnnxModel::from_bytes(altered).and_then(|model| model.to_function());
        function
            .and_then(|function| compile(&function, true)?.call(&[&x, &edge_index]))
            .is_err()
    };
    assert!((0..bytes.len()).step_by(29).filter(is_refused).count() > 25);
    Ok(())
}

#[test]
fn an_imported_function_survives_a_round_trip() -> Result<()> {
    let function = onnx::load(path("gat_legacy"))?;
    let file = tempfile::NamedTempFile::new()?;
    sinew::io::save(&file, &function)?;
    let [x, edge_index] = random_graph(&function, 5, 9)?;
    let call =
        |function: &Function| compile(function, true)?.call(&[&x, &edge_index])?[0].to_vec::<f32>();
    assert_eq!(call(&sinew::io::load(&file)?)?, call(&function)?);
    Ok(())
}

#[test]
fn the_manual_lists_exactly_the_supported_ops() -> Result<()> {
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rust/onnx.md"))?;
    let table = manual
        .lines()
        .skip_while(|line| *line != "| Family | Ops |")
        .skip(2);
    let cells = table.map_while(|row| row.split('|').nth(2));
    let mut listed = Vec::from_iter(cells.flat_map(|cell| cell.split(',').map(str::trim)));
    listed.sort_unstable();
    assert_eq!(listed, onnx::supported_ops());
    Ok(())
}
