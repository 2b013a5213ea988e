//! Sinew's side of peers/serve_onnx.py: `serve_onnx MODEL INPUTS OUTPUT CALLS` prints the seconds of each call,
//! then the peak resident kilobytes.

use std::time::Instant;

use sinew::function::Runtime;
use sinew::io::{read_safetensors, write_safetensors};
use sinew::{Error, Result};

fn main() -> Result<()> {
    let [model, inputs, output, calls] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err(Error::custom("usage: serve_onnx MODEL INPUTS OUTPUT CALLS"));
    };
    let model = Runtime::new().compile(&sinew::onnx::load(model)?)?;
    let inputs = read_safetensors(inputs)?;
    let mut last = None;
    for _ in 0..calls.parse().map_err(Error::custom)? {
        drop(last.take());
        let start = Instant::now();
        last = Some(model.call(&[&inputs["x"], &inputs["edge_index"]])?[0].store()?);
        println!("{}", start.elapsed().as_secs_f64());
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status
        .split_whitespace()
        .skip_while(|&word| word != "VmHWM:")
        .nth(1);
    println!(
        "{}",
        peak.ok_or_else(|| Error::custom("the system reports no peak memory"))?
    );
    write_safetensors(output, last.map(|out| ("out", out)))
}
