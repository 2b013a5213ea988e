//! `sinew run`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sinew::function::{Argument, Function, Runtime};
use sinew::io::{
    read_npy, read_npz, read_safetensors, stored_type, write_npy, write_npz, write_safetensors,
};
use sinew::onnx::OnnxModel;
use sinew::{Device, Error, ErrorKind, Result, Tensor};

use crate::args::Run;
use crate::compare::{Agreement, Output, Tolerance};
use crate::console::{Console, Outcome};
use crate::status::Status;
use crate::{files, interrupt, json, text};

type Tensors = BTreeMap<String, Tensor>;

pub fn run(args: &Run, console: &Console) -> Result<Outcome> {
    let function = open_function(args)?;
    let input_names: Vec<_> = function.parameter_names().map(String::from).collect();
    let output_names: Vec<_> = function
        .results()
        .map(|result| result.friendly_name())
        .collect();
    let formats: &[&str] = match output_names.len() {
        1 => &["safetensors", "npz", "npy"],
        _ => &["safetensors", "npz"],
    };
    files::check_extension("-o", args.output.as_deref(), formats)?;

    let inputs = pick(&read(&args.inputs)?, &input_names, "input");
    let inputs = inputs.map_err(|error| error.in_file(&args.inputs))?;
    let expected = match &args.expect {
        Some(path) => read_expected(path, &output_names, console)?,
        None => Tensors::new(),
    };
    let (values, seconds) = timed_call(&function, &inputs, args.device.kind.open()?)?;
    let outputs = compare(args, output_names, values, &expected)?;
    if let Some(path) = &args.output {
        interrupt::deferred(|| write(path, &outputs))?;
        console.note(format_args!("Wrote the outputs to {}", path.display()));
    }

    let mut comparisons = outputs.iter().flat_map(|output| &output.comparison);
    let matches = args
        .expect
        .is_some()
        .then(|| comparisons.all(Agreement::matches));
    let text = text::onnx::outputs(&outputs, seconds)?;
    let json = json::run(&outputs, matches, seconds, args.output.as_deref())?;
    let mut outcome = Outcome::new(text, json);
    if matches == Some(false) {
        outcome.status = Status::Mismatch;
    }
    Ok(outcome)
}

/// Imports the model, unless the output would replace a file that is read.
fn open_function(args: &Run) -> Result<Function> {
    let named = [&*args.model, &args.inputs]
        .into_iter()
        .chain(args.expect.as_deref());
    files::check_outputs(args.output.as_deref(), named)?;
    if args.model.is_file() && stored_type(&args.model).is_ok_and(|holds| holds == "Model") {
        let advice =
            "this command takes an ONNX model; for one from `sinew train` use `sinew predict`";
        return Err(Error::new(ErrorKind::Input, advice).in_file(&args.model));
    }
    let model = OnnxModel::read(&args.model)?;
    let weights = model.external_files();
    files::check_outputs(args.output.as_deref(), weights.iter().map(PathBuf::as_path))?;
    model.to_function()
}

/// The results, and the seconds that they took without compiling.
fn timed_call(
    function: &Function,
    inputs: &[Tensor],
    device: Device,
) -> Result<(Vec<Tensor>, f64)> {
    let compiled = Runtime::new().compile(function)?.to_device(device)?;
    let arguments: Vec<_> = inputs.iter().map(|input| input as &dyn Argument).collect();
    let start = Instant::now();
    // Results may be lazy, and storing them does the work.
    let values = compiled
        .call(&arguments)?
        .iter()
        .map(|result| result.store()?.to_device(Device::CPU))
        .collect::<Result<_>>()?;
    Ok((values, start.elapsed().as_secs_f64()))
}

fn compare(
    args: &Run,
    names: Vec<String>,
    values: Vec<Tensor>,
    expected: &Tensors,
) -> Result<Vec<Output>> {
    let tolerance = Tolerance {
        absolute: args.atol,
        relative: args.rtol,
    };
    let mut outputs = Vec::new();
    for (name, value) in names.into_iter().zip(values) {
        let comparison = expected
            .get(&name)
            .map(|expected| tolerance.compare(&value, expected));
        outputs.push(Output {
            comparison: comparison.transpose()?,
            name,
            value,
        });
    }
    Ok(outputs)
}

fn read(path: &Path) -> Result<Tensors> {
    match files::extension(path).as_str() {
        "npz" => read_npz(path),
        "npy" => {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            Ok([(name.into(), read_npy(path)?)].into())
        }
        _ => read_safetensors(path),
    }
}

fn write(path: &Path, outputs: &[Output]) -> Result<()> {
    let named = outputs.iter().map(|output| (&output.name, &output.value));
    match (files::extension(path).as_str(), outputs) {
        ("npz", _) => write_npz(path, named),
        ("npy", [only]) => write_npy(path, &only.value),
        _ => write_safetensors(path, named),
    }
}

/// The tensors of these names. Where one is wanted and one is there, its name does not matter.
fn pick(tensors: &Tensors, names: &[String], what: &str) -> Result<Vec<Tensor>> {
    if names.len() == 1 && tensors.len() == 1 {
        return Ok(tensors.values().cloned().collect());
    }
    let missing: Vec<_> = names
        .iter()
        .filter(|name| !tensors.contains_key(*name))
        .collect();
    if !missing.is_empty() {
        let missing = text::quoted_list(missing);
        let held = text::quoted_list(tensors.keys());
        let message =
            format!("there is no tensor for the model's {what} {missing}; the file holds {held}");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok(names.iter().map(|name| tensors[name].clone()).collect())
}

/// The file may leave out some outputs, but not all: a comparison of nothing would always pass.
fn read_expected(path: &Path, names: &[String], console: &Console) -> Result<Tensors> {
    let tensors = read(path)?;
    let (held, absent): (Vec<_>, Vec<_>) = names
        .iter()
        .cloned()
        .partition(|name| tensors.contains_key(name));
    if !held.is_empty() && !absent.is_empty() {
        let absent = text::quoted_list(absent);
        console.warn(&[format!(
            "{}: not compared, because the file lacks them: {absent}",
            path.display()
        )]);
    }
    let names = if held.is_empty() { names } else { &held };
    let picked = pick(&tensors, names, "output").map_err(|error| error.in_file(path))?;
    Ok(names.iter().cloned().zip(picked).collect())
}
