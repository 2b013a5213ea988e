//! A service: one compiled model, shared by threads that each answer requests for graphs of any size.
//!
//! `cargo run --release --example service [MODEL.onnx]`. A model takes `x` `[nodes, 8]` and `edge_index`, as the
//! one that docs/rust/onnx.md exports. Without a file, an untrained GCN stands in.

use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;

use sinew::function::{Compiled, Function, Runtime, parameter, shape, typed_parameter};
use sinew::nn::GcnConv;
use sinew::prelude::*;

const WIDTH: usize = 8;
const WORKERS: usize = 4;

struct Request {
    features: Tensor,
    edge_index: Tensor,
    reply: Sender<Result<Vec<i64>>>,
}

/// The class of each node. A call takes `&self`, and a bad request is an error that leaves the model as it was.
fn classify(model: &Compiled, request: &Request) -> Result<Vec<i64>> {
    let outputs = model.call_named(&[
        ("x", &request.features),
        ("edge_index", &request.edge_index),
    ])?;
    outputs[0].argmax(1)?.to_vec()
}

/// A ring, whose last edge leads to `closing`.
fn ring(nodes: usize, closing: i64) -> Result<Tensor> {
    let ids = 0..nodes as i64;
    Tensor::from_slice(
        &Vec::from_iter(ids.clone().chain(ids.skip(1)).chain([closing])),
        [2, nodes],
    )
}

fn main() -> Result<()> {
    let function = std::env::args()
        .nth(1)
        .map_or_else(record, |path| load(&path))?;
    let model = Runtime::new().compile(&function)?;
    let (requests, queue) = mpsc::channel::<Request>();
    let queue = Mutex::new(queue);
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv();

    thread::scope(|scope| {
        // The workers stop when this is dropped.
        let requests = requests;
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while let Ok(request) = next() {
                    request.reply.send(classify(&model, &request)).ok();
                }
            });
        }

        let rng = &mut Rng::new(0);
        let mut replies = Vec::new();
        for (nodes, closing) in [(4, 0), (6, 0), (5, 99), (12, 0), (9, 0)] {
            let (reply, answer) = mpsc::channel();
            let features = Tensor::randn([nodes, WIDTH], rng)?;
            let edge_index = ring(nodes, closing)?;
            requests
                .send(Request {
                    features,
                    edge_index,
                    reply,
                })
                .map_err(sinew::Error::custom)?;
            replies.push((nodes, answer));
        }
        for (nodes, answer) in replies {
            match answer.recv().map_err(sinew::Error::custom)? {
                Ok(classes) => println!("{nodes:2} nodes: {classes:?}"),
                Err(error) => println!("{nodes:2} nodes: refused: {error}"),
            }
        }
        Ok(())
    })
}

fn record() -> Result<Function> {
    let x = parameter("x", shape!["nodes", WIDTH]);
    let edge_index = typed_parameter("edge_index", DType::I64, shape![2, "edges"]);
    let g = Topology::from_edge_index(&edge_index, &x)?;
    let logits =
        GcnConv::new(WIDTH, 3, &mut Rng::new(0))?.forward(&g, &x, &mut Context::inference())?;
    Function::new("gcn", &[&x, &edge_index], &[&logits])
}

fn load(path: &str) -> Result<Function> {
    #[cfg(feature = "onnx")]
    return sinew::onnx::load(path);
    #[cfg(not(feature = "onnx"))]
    Err(sinew::Error::custom(format!(
        "reading {path} needs the feature onnx"
    )))
}
